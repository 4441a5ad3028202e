#!/usr/bin/env python3
"""Time the whole command on a 100-line file beside DuckDB's, and show how memory and time grow with the input."""

import argparse
import itertools
import os
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import duckdb

import datasets
import engines
import run

SMALL_QUERIES = {
    "logs": "SELECT level, count(*) FROM {} GROUP BY 1",
    "orders": "SELECT region, sum(amount) FROM {} GROUP BY 1",
}
GROWING_QUERIES = [("json", "latency_by_service"), ("csv", "revenue_by_region"), ("parquet", "schools")]


def median_ms(command: list[str]) -> float:
    times = []
    for _ in range(50):
        start = time.perf_counter()
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def time_small_files(fletch: str, peer: str) -> None:
    for table, query in SMALL_QUERIES.items():
        source = Path(engines.FILES[table])
        small = source.with_stem("hundred")
        with source.open("rb") as lines:
            small.write_bytes(b"".join(itertools.islice(lines, 100)))
        sql = query.format(f"'{small}'")
        ours, theirs = median_ms([fletch, sql]), median_ms([peer, "-csv", "-c", sql])
        print(f"{small!s:<20} fletch {ours:.2f} ms, duckdb {duckdb.__version__} {theirs:.2f} ms: {theirs / ours:.1f}x")


def analyze(fletch: str, sql: str, copies: int) -> tuple[float, float]:
    """Milliseconds and peak megabytes, by the engine's own count, with each file named `copies` times."""
    sql = engines.expand(sql, lambda table: str([engines.FILES[table]] * copies))
    plan = subprocess.run([fletch, f"EXPLAIN ANALYZE {sql}"], capture_output=True, text=True, check=True).stdout
    total = re.search(r"Total: ([\d.]+) ms, ([\d.]+) MB", plan)
    assert total is not None
    return float(total[1]), float(total[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fletch", type=Path, required=True)
    parser.add_argument("--duckdb", default=shutil.which("duckdb"), help="DuckDB's own binary, not a Python wrapper")
    datasets.add_arguments(parser)
    args = parser.parse_args()
    fletch, folder = str(args.fletch.resolve()), datasets.folder_of(args)
    queries = {
        name: run.load_suite(suite, name, folder, args.scale, args.seed)[name][""] for suite, name in GROWING_QUERIES
    }
    os.chdir(folder)
    time_small_files(fletch, args.duckdb)
    for name, sql in queries.items():
        once, tenfold = (min(analyze(fletch, sql, copies) for _ in range(args.runs)) for copies in (1, 10))
        print(f"{name:<20} {once[0]:.0f} ms, {once[1]:.1f} MB; tenfold: {tenfold[0]:.0f} ms, {tenfold[1]:.1f} MB")


if __name__ == "__main__":
    main()
