#!/usr/bin/env python3
"""Time whole tables going from one format to another, into a file or a pipe, beside the peers.

An output counts only if DuckDB finds the input's number of rows in it. Parquet is written with snappy by all.
"""

import argparse
import contextlib
import functools
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

import datasets
import engines

# A conversion is (table, format, whether it goes into a pipe).
CONVERSIONS = {
    "json_to_pipe": ("logs", "jsonl", True),
    "csv_to_pipe": ("orders", "csv", True),
    "json_to_parquet": ("logs", "parquet", False),
    "csv_to_parquet": ("orders", "parquet", False),
    "parquet_to_csv": ("hits", "csv", False),
    "parquet_to_json": ("hits", "jsonl", False),
}


def copy_statement(table: str, target: str) -> str:
    return f"COPY (FROM '{engines.FILES[table]}') TO '{target}' (FORMAT {engines.format_of(target).removesuffix('l')})"


def with_fletch(table: str, target: str) -> None:
    if not Path(target).is_fifo():
        subprocess.run([os.environ["FLETCH"], copy_statement(table, target)], stdout=subprocess.DEVNULL, check=True)
        return
    with open(target, "wb") as pipe:
        command = [
            os.environ["FLETCH"],
            "--format",
            engines.format_of(target),
            f"SELECT * FROM '{engines.FILES[table]}'",
        ]
        subprocess.run(command, stdout=pipe, check=True)


def with_duckdb(table: str, target: str) -> None:
    with engines.connect_duckdb() as db:
        db.execute(copy_statement(table, target).removesuffix(")") + ", USE_TMP_FILE false)")


def with_clickhouse(table: str, target: str) -> None:
    import chdb

    name = {"jsonl": "JSONEachRow", "csv": "CSVWithNames", "parquet": "Parquet"}[engines.format_of(target)]
    options = f"max_threads = {engines.THREADS}, output_format_parquet_compression_method = 'snappy'"
    source = f"SELECT * FROM file('{engines.FILES[table]}')"
    chdb.query(f"INSERT INTO FUNCTION file('{target}', {name}) {source} SETTINGS {options}")


def with_polars(table: str, target: str) -> None:
    frame = engines.scan_with_polars(engines.FILES[table])
    snappy = functools.partial(frame.sink_parquet, compression="snappy")
    {"jsonl": frame.sink_ndjson, "csv": frame.sink_csv, "parquet": snappy}[engines.format_of(target)](target)


WRITERS = {"duckdb": with_duckdb, "clickhouse": with_clickhouse, "polars": with_polars, "fletch": with_fletch}


def count_rows(path: str) -> int:
    with engines.connect_duckdb() as db:
        return int(db.sql(f"SELECT count(*) FROM '{path}'").fetchall()[0][0])


@contextlib.contextmanager
def drained(path: str) -> Iterator[Callable[[], int]]:
    """A named pipe that `wc` empties. What is yielded gives its count of lines."""
    os.mkfifo(path)
    with subprocess.Popen(["wc", "-l", path], stdout=subprocess.PIPE) as counter:
        try:
            yield lambda: int(counter.communicate(timeout=10)[0].split()[0])
        finally:
            counter.kill()


def convert(engine: str, name: str) -> engines.Timed:
    """The time, and a table with the output's rows and bytes."""
    table, extension, is_piped = CONVERSIONS[name]
    target = Path(f"converted.{extension}")
    target.unlink(missing_ok=True)
    with drained(str(target)) if is_piped else contextlib.nullcontext() as count_lines:
        start = time.perf_counter()
        WRITERS[engine](table, str(target))
        seconds = time.perf_counter() - start
        rows = count_lines() - (extension == "csv") if count_lines else count_rows(str(target))
    size = target.stat().st_size
    target.unlink()
    return seconds, pa.table({"rows": [rows], "bytes": [size]})


def measure(run: Callable[[str], engines.Timed], name: str, runs: int) -> tuple[float, int] | None:
    try:
        results = [run(name) for _ in range(runs)]
    except (KeyboardInterrupt, ImportError):
        raise
    except BaseException:  # Polars panics derive from BaseException
        return None
    (output,) = results[-1][1].to_pylist()
    is_whole = output["rows"] == count_rows(engines.FILES[CONVERSIONS[name][0]])
    return (min(seconds for seconds, _ in results), output["bytes"]) if is_whole else None


def describe(result: tuple[float, int] | None) -> str:
    return "error" if result is None else f"{result[0]:.3f}" + (f" {result[1] / 1e6:.0f}MB" if result[1] else "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fletch", type=Path, required=True)
    parser.add_argument("--peers", default="duckdb,clickhouse,polars", help="comma-separated")
    parser.add_argument("--only", default="", help="a regular expression for conversions")
    datasets.add_arguments(parser)
    args = parser.parse_args()
    os.environ["FLETCH"] = str(args.fletch.resolve())
    names = [name for name in CONVERSIONS if re.search(args.only, name)]
    for name in names:
        datasets.ensure(datasets.folder_of(args), engines.FILES[CONVERSIONS[name][0]], args.scale, args.seed)
    os.chdir(datasets.folder_of(args))
    runners = {
        engine: engines.Peer(functools.partial(convert, engine)) for engine in [*args.peers.split(","), "fletch"]
    }
    print(f"{'convert':<18}" + "".join(f"{title:>16}" for title in [*runners, "speed-up"]))
    speedups = []
    for name in names:
        *peers, ours = results = [measure(run, name, args.runs) for run in runners.values()]
        if ours is None:
            print(f"{name}: fletch failed or lost rows")
            return 1
        speedups.append(min(peer[0] for peer in peers if peer) / ours[0])
        cells = [*map(describe, results), f"{speedups[-1]:.2f}x"]
        print(f"{name:<18}" + "".join(f"{cell:>16}" for cell in cells), flush=True)
    print(f"\nconvert: speed-up {statistics.geometric_mean(speedups):.2f}x, worst {min(speedups):.2f}x")
    return 0


if __name__ == "__main__":
    sys.exit(main())
