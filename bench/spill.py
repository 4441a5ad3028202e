#!/usr/bin/env python3
"""Run queries over data five times the memory limit beside DuckDB, and compare answers, time and resident memory."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DATA_TO_LIMIT = 5
MAX_RESIDENT_TO_LIMIT = 1.25
ROW_BYTES = 64  # Three 8-byte numbers and 40 bytes of text.
# Both multipliers are prime, so `id` and `other` each take every value once, in no order.
TABLE = """SELECT i * 2654435761 % {count} * 1009 AS id, i * 2246822519 % {count} * 1009 AS other, i % 1000 AS amount,
    'note ' || md5(i::VARCHAR) || 'end' AS note FROM range({count}) numbers(i)"""
# Each gives one row, which depends on all that the operator under test makes.
QUERIES = {
    "group_by": """SELECT count(*), sum(n), sum(total), sum(id % 7 * last), max(note) FROM
        (SELECT id, note, count(*) n, sum(amount) total, max(other) AS last FROM {table} GROUP BY id, note)""",
    "group_by_lists": """SELECT count(*), sum(len(notes)), max(notes[1]) FROM
        (SELECT id // 4000, list(note ORDER BY other) notes FROM {table} GROUP BY 1)""",
    "count_distinct": "SELECT count(DISTINCT note), count(DISTINCT id) FROM {table}",
    "join": """SELECT count(*), sum(a.amount * b.amount), max(a.note), max(b.note), sum(a.other % 7 * b.id)
        FROM {table} a JOIN {table} b ON a.id = b.other""",
    "sort": """SELECT count(*), sum(n % 7 * id), max(note) FROM
        (SELECT *, row_number() OVER () AS n FROM (FROM {table} ORDER BY other))""",
    "window": """SELECT count(*), sum(total % 7 * id), max(before) FROM (SELECT id, lag(note) OVER w AS before,
        sum(id) OVER w AS total FROM {table} WINDOW w AS (PARTITION BY amount ORDER BY other))""",
    "one_partition": """SELECT count(*), sum(total % 7 * id), max(before), sum(recent) FROM (SELECT id,
        lag(note) OVER w AS before, sum(id) OVER w AS total, max(amount) OVER (w ROWS 99 PRECEDING) AS recent
        FROM {table} WINDOW w AS (ORDER BY other))""",
}


class Outcome(NamedTuple):
    seconds: float
    resident_mb: float
    answer: str


def measure(command: list[str]) -> Outcome:
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        assert child.stdout
        lines = child.stdout.read().decode().strip().splitlines()
        _, status, usage = os.wait4(child.pid, 0)
    answer = lines[-1] if status == 0 else f"failed: {lines[:1]}"
    return Outcome(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, answer)


def make_table(duckdb: str, folder: Path, limit_mb: int) -> Path:
    count = DATA_TO_LIMIT * limit_mb * 10**6 // ROW_BYTES
    path = folder / f"spill_{count}.parquet"
    if not path.exists():
        subprocess.run([duckdb, "-c", f"COPY ({TABLE.format(count=count)}) TO '{path}'"], check=True)
    return path


def compare(name: str, table: Path, args: argparse.Namespace) -> bool:
    sql = QUERIES[name].format(table=f"'{table}'")
    with tempfile.TemporaryDirectory() as folder:
        script = f"SET memory_limit = '{args.limit}MB'; SET temp_directory = '{folder}'; {sql}"
        commands = [args.fletch, "--format", "csv", script], [args.duckdb, "-csv", "-c", script]
        rounds = [[measure(command) for command in commands] for _ in range(args.repeat)]
    ours, theirs = (min(outcomes) for outcomes in zip(*rounds, strict=True))
    peak_mb = max(outcome.resident_mb for outcome, _ in rounds)
    has_peer = not theirs.answer.startswith("failed")
    expected = theirs.answer if has_peer else measure([args.duckdb, "-csv", "-c", sql]).answer
    faults = [f"{ours.answer} is not {expected}"] if ours.answer != expected else []
    faults += ["over the limit"] if peak_mb > MAX_RESIDENT_TO_LIMIT * args.limit else []
    faults += ["slower"] if has_peer and ours.seconds > theirs.seconds else []
    peer = f"{theirs.seconds:6.2f} s {theirs.resident_mb:5.0f} MB {theirs.seconds / ours.seconds:5.1f}x"
    print(f"{name:<16} fletch {ours.seconds:6.2f} s {peak_mb:5.0f} MB   duckdb", peer if has_peer else "fails", *faults)
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", default=list(QUERIES), help=f"any of {', '.join(QUERIES)}")
    parser.add_argument("--limit", type=int, default=200, help="the memory limit, in MB")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()), help="where the input is kept")
    parser.add_argument("--fletch", default=os.environ.get("FLETCH", "build/fletch"))
    parser.add_argument("--duckdb", default=shutil.which("duckdb") or str(Path(sys.executable).with_name("duckdb")))
    args = parser.parse_args()
    table = make_table(args.duckdb, args.data, args.limit)
    failures = [name for name in args.queries if not compare(name, table, args)]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
