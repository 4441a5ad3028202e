"""Runs random queries here, under several settings, and in DuckDB, and shrinks those on which they differ.

PYTHONPATH=build/python python tests/python/compare_queries.py FIRST_SEED COUNT
"""

import faulthandler
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import duckdb

import fletchdb
from random_queries import PARQUET_COPIES, random_query, table_statements

QUERIES_PER_TABLES = 250
TIME_LIMIT_SECONDS = 10
MAX_SHRINKING_STEPS = 400
DEFAULTS = {"threads": 2, "optimizer": True, "batch_rows": 2048, "force_spill": False}
CONFIGURATIONS = {
    "defaults": {},
    "no optimizer": {"threads": 1, "optimizer": False},
    "tiny batches": {"threads": 4, "batch_rows": 5},
    "forced spilling": {"threads": 3, "batch_rows": 100, "force_spill": True},
}


deadlines = {}


def interrupt_slow_queries():
    while True:
        time.sleep(1)
        for connection, deadline in list(deadlines.items()):
            if time.monotonic() > deadline:
                connection.interrupt()


def answer(connection, sql):
    """The rows in any order, or the error's message."""
    deadlines[connection] = time.monotonic() + TIME_LIMIT_SECONDS
    try:
        return Counter(map(repr, connection.execute(sql).fetchall()))
    except (duckdb.Error, fletchdb.Error) as error:
        return str(error)
    finally:
        del deadlines[connection]


class Engines:
    """Both engines, with the same tables."""

    def __init__(self, seed, folder):
        self.seed, self.folder = seed, folder
        self.ours = fletchdb.connect()
        self.ours.execute("SET memory_limit = '2GB'")
        self.open_theirs()
        self.fill(self.ours)

    def open_theirs(self):
        settings = {"autoinstall_known_extensions": False, "threads": 1, "memory_limit": "2GB", "temp_directory": ""}
        self.theirs = duckdb.connect(config=settings)
        self.fill(self.theirs)

    def fill(self, connection):
        for statement in table_statements(self.seed):
            connection.execute(statement)
        for copy, table in PARQUET_COPIES.items():
            path = self.folder / f"{copy}_{self.seed}.parquet"
            if not path.exists():
                connection.execute(f"COPY {table} TO '{path}' (ROW_GROUP_SIZE 2048)")
            connection.execute(f"CREATE VIEW {copy} AS FROM '{path}'")

    def close(self):
        self.ours.close()
        self.theirs.close()

    def our_answer(self, sql, configuration):
        for name, value in (DEFAULTS | CONFIGURATIONS[configuration]).items():
            self.ours.execute(f"SET {name} = {value}")
        return answer(self.ours, sql)

    def their_answer(self, sql, optimizes=True):
        self.theirs.execute("PRAGMA enable_optimizer" if optimizes else "PRAGMA disable_optimizer")
        result = answer(self.theirs, sql)
        if isinstance(result, str) and result.startswith(("INTERNAL", "FATAL")):
            self.open_theirs()
        return result

    def judge(self, sql, configurations=CONFIGURATIONS):
        """An outcome, and the configuration that it is about. Only one that starts with "wrong" is a failure."""
        expected = self.their_answer(sql)
        answers = {name: self.our_answer(sql, name) for name in {"defaults": 0, **dict.fromkeys(configurations)}}
        errors = {name: got for name, got in answers.items() if isinstance(got, str)}
        if any("cancel" in error or "interrupt" in error for error in errors.values()):
            return "too slow", None
        if errors and (len(errors) < len(answers) or not isinstance(expected, str)):
            name, error = next(iter(errors.items()))
            return f"wrong: {error[:30]}", name
        if errors:
            return "both refuse", None
        for name, got in answers.items():
            if got != answers["defaults"]:
                return "wrong: depends on the settings", name
        if isinstance(expected, str):
            return "only DuckDB refuses", None
        if answers["defaults"] == expected:
            return "agree" if expected else "agree on no rows", None
        if answers["defaults"] == self.their_answer(sql, optimizes=False):
            return "agree without DuckDB's optimizer", None
        return "wrong: differs from DuckDB", "defaults"

    def shrink(self, query, verdict):
        tried = {str(query)}
        while True:
            for smaller in query.simpler():
                if str(smaller) in tried or len(tried) > MAX_SHRINKING_STEPS:
                    continue
                tried.add(str(smaller))
                if self.judge(str(smaller), [verdict[1]]) == verdict:
                    query = smaller
                    break
            else:
                return query

    def describe(self, sql, configuration):
        ours = self.our_answer(sql, configuration)
        theirs = self.their_answer(sql) if configuration == "defaults" else self.our_answer(sql, "defaults")
        if not isinstance(ours, str) and not isinstance(theirs, str):
            ours, theirs = ours - theirs, theirs - ours
        other = "in DuckDB" if configuration == "defaults" else "by default"
        return f"{sql}\n  only with {configuration}: {str(ours)[:200]}\n  only {other}: {str(theirs)[:200]}"


def compare(seeds, folder):
    """Yields each seed, its outcome, and a report if that is a failure."""
    engines = None
    for seed in seeds:
        if not engines or engines.seed != seed // QUERIES_PER_TABLES:
            if engines:
                engines.close()
            engines = Engines(seed // QUERIES_PER_TABLES, folder)
        query = random_query(seed)
        outcome, configuration = verdict = engines.judge(str(query))
        report = configuration and engines.describe(str(engines.shrink(query, verdict)), configuration)
        yield seed, outcome, report
    engines.close()


def main(first_seed, count):
    faulthandler.enable()
    threading.Thread(target=interrupt_slow_queries, daemon=True).start()
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed, outcome, report in compare(range(first_seed, first_seed + count), Path(folder)):
            outcomes[outcome] += 1
            print(seed, end="\r", file=sys.stderr, flush=True)  # After a crash, the next seed is the cause.
            if report or outcome == "too slow":
                print(f"seed {seed}, {outcome}\n  {report or ''}", flush=True)
    print(dict(outcomes))
    return any(outcome.startswith("wrong") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
