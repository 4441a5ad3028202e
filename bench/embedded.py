#!/usr/bin/env python3
"""Time the Python package beside DuckDB's and Polars', and check every answer against DuckDB's.

Each engine lives in a process of its own, under a memory cap, and keeps it from case to case, as an application would.
Inputs are pyarrow tables. Polars computes on its own frames, so it is timed taking over the columns that a query names.
"""

import argparse
import functools
import importlib
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import datasets
import engines
import run

Action = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    """`prepare` is given an engine's name and does what is not timed. It returns the action that is, or None if the
    engine has no such thing. `answer` makes a small table of what the action returns."""

    group: str
    prepare: Callable[[str], Action | None]
    answer: Callable[[Any], pa.Table] = lambda result: result


def connect(engine: str) -> Any:
    if engine == "duckdb":
        return engines.connect_duckdb()
    import fletchdb

    return fletchdb.connect()


def query_to_arrow(name: str, load: Callable[[], pa.Table], sql: str, engine: str) -> Action:
    table = load()
    if engine == "polars":
        import polars as pl

        used = table.select([column for column in table.column_names if re.search(rf"\b{column}\b", sql)])

        def action() -> pa.Table:
            context = pl.SQLContext({name: pl.DataFrame(pl.from_arrow(used, rechunk=False))})
            return context.execute(sql).collect(engine="streaming").to_arrow()

        return action
    db = connect(engine)
    db.register(name, table)
    return lambda: pa.table(db.sql(sql))


@functools.cache
def hits() -> pa.Table:
    return pq.read_table(engines.FILES["hits"])


def hits_cases() -> dict[str, Case]:
    return {
        name: Case("hits", functools.partial(query_to_arrow, "hits", hits, engines.expand(query[""], str)))
        for name, query in run.read_suite("parquet").items()
        if engines.tables_in(query[""]) == {"hits"}
    }


@functools.cache
def sales() -> pa.Table:
    """Half of the rows have a quantity above 5."""
    rng, count = np.random.default_rng(1), 20_000_000
    cities = pa.array([f"city number {number}" for number in range(1000)])
    return pa.table(
        {
            "id": np.arange(count),
            "quantity": rng.integers(1, 11, count, dtype=np.int32),
            "price": rng.random(count) * 100,
            "city": cities.take(rng.integers(0, len(cities), count)),
        }
    )


def checksums(result: pa.Table) -> pa.Table:
    """Each value is weighted by its place, so that the order of the rows counts."""
    weights = np.arange(len(result)) % 1009 + 1.0
    numbers = [
        column if pa.types.is_primitive(column.type) else pc.binary_length(column.cast(pa.large_string()))
        for column in result.columns
    ]
    return pa.table({"sum": [float(len(result)), *(float(column.to_numpy() @ weights) for column in numbers)]})


def result_cases() -> dict[str, Case]:
    queries = {
        "numbers_to_arrow": "SELECT id, quantity + 1 AS more, price * quantity AS total FROM sales WHERE quantity > 5",
        "text_to_arrow": "SELECT id, city, price * quantity AS total FROM sales WHERE quantity > 5",
    }
    return {
        name: Case("results", functools.partial(query_to_arrow, "sales", sales, sql), checksums)
        for name, sql in queries.items()
    }


def one_row(engine: str) -> Action:
    """A thousand queries, so that milliseconds read as microseconds for each."""
    if engine == "polars":
        import polars as pl

        return lambda: [pl.select(pl.lit(number) + 1).row(0) for number in range(1000)]
    db = connect(engine)
    return lambda: [db.execute("SELECT ? + 1", [number]).fetchone() for number in range(1000)]


def first_query(engine: str) -> Action:
    if engine == "polars":
        import polars as pl

        return lambda: pl.SQLContext().execute("SELECT 42 AS answer").collect().rows()
    module = importlib.import_module("duckdb" if engine == "duckdb" else "fletchdb")
    return lambda: module.connect().execute("SELECT 42 AS answer").fetchall()


def first_query_of_process(engine: str) -> Action:
    """It includes starting Python, and the import."""
    code = {
        "duckdb": "import duckdb; print(duckdb.connect().execute('SELECT 42').fetchall())",
        "polars": "import polars; print(polars.sql('SELECT 42').collect().rows())",
        "fletch": "import fletchdb; print(fletchdb.connect().execute('SELECT 42').fetchall())",
    }[engine]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return lambda: [(subprocess.check_output([sys.executable, "-c", code], env=env, text=True),)]


@functools.cache
def orders() -> pa.Table:
    rng, count = np.random.default_rng(2), 1_000_000
    return pa.table(
        {
            "id": np.arange(count),
            "quantity": pa.array(rng.integers(1, 11, count, dtype=np.int32), mask=rng.random(count) < 0.1),
            "price": rng.random(count) * 100,
            "country": pa.array([f"country {number}" for number in range(200)]).take(rng.integers(0, 200, count)),
            "email": [f"customer{number}@example.com" for number in rng.integers(0, 10**9, count)],
            "day": pa.array(rng.integers(19000, 20000, count, dtype=np.int32), pa.date32()),
            "placed": pa.array(rng.integers(16 * 10**14, 17 * 10**14, count), pa.timestamp("us")),
        }
    )


def fetch_all(columns: str, engine: str) -> Action:
    table, sql = orders(), f"SELECT {columns} FROM orders"
    if engine == "polars":
        import polars as pl

        context = pl.SQLContext(orders=pl.DataFrame(table))
        return lambda: context.execute(sql).collect().rows()
    db = connect(engine)
    db.register("orders", table)
    return lambda: db.execute(sql).fetchall()


def insert_many(engine: str) -> Action:
    """Polars has no such statement, so it makes a frame of the same tuples."""
    table = orders().select(["id", "quantity", "price", "email"])[:20_000]
    rows = list(zip(*table.to_pydict().values(), strict=True))
    if engine == "polars":
        import polars as pl

        schema = pl.DataFrame(table).schema
        return lambda: pl.DataFrame(rows, schema=schema, orient="row")
    db = connect(engine)

    def action() -> Any:
        db.execute("CREATE OR REPLACE TABLE t (id BIGINT, quantity INTEGER, price DOUBLE, email VARCHAR)")
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
        return db

    return action


def inserted_rows(done: Any) -> pa.Table:
    return sampled_rows(done.rows() if hasattr(done, "rows") else done.execute("FROM t").fetchall())


def sampled_rows(rows: list[tuple[Any, ...]]) -> pa.Table:
    return pa.table({"row": [str(len(rows)), *map(repr, rows[::97])]})


def call_cases() -> dict[str, Case]:
    fetches = {"fetchall_numbers": "id, quantity, price", "fetchall_text": "id, country, email", "fetchall_all": "*"}
    return {
        "1000_one_row_queries": Case("calls", one_row, sampled_rows),
        "connect_and_query": Case("calls", first_query, sampled_rows),
        "process_and_query": Case("calls", first_query_of_process, sampled_rows),
        **{name: Case("rows", functools.partial(fetch_all, items), sampled_rows) for name, items in fetches.items()},
        "executemany": Case("rows", insert_many, inserted_rows),
    }


CASES = hits_cases() | result_cases() | call_cases()


def resident_growth_bytes() -> int:
    """Over ten thousand different queries, after a thousand that fill the caches."""
    db, process = connect("fletch"), psutil.Process()
    db.register("orders", orders()[:5000])

    def resident_bytes_after(numbers: range) -> int:
        for number in numbers:
            sql = f"SELECT country, sum(price), max(email) FROM orders WHERE id > ? - {number} GROUP BY ALL ORDER BY 2"
            result = db.execute(sql, [number])
            (result.fetchall, result.fetchone, result.to_arrow)[number % 3]()
        return int(process.memory_info().rss)

    before = resident_bytes_after(range(1000))
    return resident_bytes_after(range(1000, 11_000)) - before


def time_case(engine: str, runs: int, name: str) -> engines.Timed:
    """The best time and the last answer. Runs in the engine's process."""
    case = CASES[name]
    action = case.prepare(engine)
    if action is None:
        return float("inf"), pa.table({})
    seconds = []
    for _ in range(runs):
        result = None  # Freeing the last one is not timed.
        start = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - start)
    return min(seconds), case.answer(result)


def measure(runner: run.Runner, name: str, reference: pa.Table) -> float | str:
    """The time, or the word for why there is none."""
    try:
        seconds, answer = runner(name)
    except (KeyboardInterrupt, ImportError):  # a missing peer would flatter the speed-up
        raise
    except BaseException as error:  # Polars panics derive from BaseException
        print(f"{name}: {error}".strip(), file=sys.stderr)
        return "error"
    if seconds == float("inf"):
        return "-"
    return seconds if run.same_table(answer, reference) else "WRONG"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names of cases or their groups")
    datasets.add_arguments(parser)
    args = parser.parse_args()
    cases = {name: case for name, case in CASES.items() if re.search(args.only, f"{name} {case.group}")}
    folder = datasets.folder_of(args)
    if any(case.group == "hits" for case in cases.values()):
        datasets.ensure(folder, engines.FILES["hits"], args.scale, args.seed)
    if folder.exists():
        os.chdir(folder)

    names = ["duckdb", "polars", "fletch"]
    duckdb, polars, fletch = (engines.Peer(functools.partial(time_case, engine, args.runs)) for engine in names)
    print(f"{'milliseconds':<22}" + "".join(f"{name:>12}" for name in [*names, "speed-up"]))
    speedups: dict[str, dict[str, float]] = {}
    for name, case in cases.items():
        duckdb_seconds, reference = duckdb(name)
        *peers, ours = times = [duckdb_seconds, measure(polars, name, reference), measure(fletch, name, reference)]
        cells = [f"{1000 * t:.3f}" if isinstance(t, float) else t for t in times]
        if isinstance(ours, float):
            speedup = min(t for t in peers if isinstance(t, float)) / ours
            speedups.setdefault(case.group, {})[name] = speedup
            cells.append(f"{speedup:.2f}x")
        print(f"{name:<22}" + "".join(f"{cell:>12}" for cell in cells), flush=True)
    print()
    for group, by_name in speedups.items():
        worst = min(by_name, key=by_name.__getitem__)
        mean = statistics.geometric_mean(by_name.values())
        print(f"{group}: speed-up {mean:.2f}x (geometric mean), worst {by_name[worst]:.2f}x ({worst})")
    if re.search(args.only, "memory"):
        print(f"memory: 10,000 queries change the resident size by {resident_growth_bytes() / 1e6:+.2f} MB")
    return 0 if sum(map(len, speedups.values())) == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
