"""Joins, groupings and buffered rows that go to disk: their answers, and their temporary files."""

import contextlib
import os
import random
import re
import resource
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

from fletch_cli import FLETCH, error_of, output_of, rows

LARGE = "SELECT count(*) FROM (SELECT DISTINCT range * 7 FROM range({}))"
CONDITIONS = [
    "l.k = r.k",
    "l.s = r.s AND l.v < r.v",
    "l.k IS NOT DISTINCT FROM r.k AND (l.v + r.v) % 3 = 0",
    "l.k + 1 = r.k - 1 AND l.v > 10",
    "[l.k] = [r.k] AND l.k IS NOT NULL",
    "l.v > r.v + 35",
    "l.v + r.v = 7",
]
UNORDERED = [
    *(
        f"SELECT l.id, l.a, r.id, r.s, r.a FROM l {kind} JOIN r ON {condition}"
        for kind in ("INNER", "LEFT", "RIGHT", "FULL")
        for condition in CONDITIONS
    ),
    *(f"SELECT id, s FROM l {kind} JOIN r ON {condition}" for kind in ("SEMI", "ANTI") for condition in CONDITIONS),
    *(f"SELECT id, EXISTS (FROM r WHERE {condition}) FROM l" for condition in CONDITIONS),
    *(
        f"SELECT l.id, r.v FROM l ASOF {kind} JOIN r ON {keys} l.v {op} r.v"
        for kind in ("", "LEFT")
        for keys in ("", "l.k = r.k AND")
        for op in (">=", "<")
    ),
    "SELECT id, k IN (SELECT k FROM r), k NOT IN (SELECT k FROM r WHERE k > 2) FROM l",
    "SELECT id, (SELECT s FROM r WHERE r.id = l.v), (SELECT r.id FROM r WHERE r.id + l.v = 50) FROM l",
    """SELECT k, s, count(*), sum(v) FILTER (v % 2 = 0), min(a[1]), list(id ORDER BY id), string_agg(s, '-'),
       median(v), count(DISTINCT v), sum(DISTINCT v) FILTER (id > 30), list(DISTINCT v ORDER BY v)
       FROM l GROUP BY ALL""",
    "SELECT v % 3, max(s), count(DISTINCT s), quantile_disc(id, 0.5) FROM l GROUP BY 1",
    "SELECT count(DISTINCT s), count(DISTINCT a) FROM l",
    "SELECT DISTINCT k, a FROM l",
    *(f"SELECT k, s FROM l {op} SELECT k, s FROM r" for op in ("UNION", "EXCEPT ALL", "INTERSECT ALL")),
]
ORDERED = [
    "SELECT id, k IN (SELECT k FROM r), (SELECT count(*) FROM r WHERE r.s = l.s AND r.v < l.v) FROM l",
    "SELECT id FROM l SEMI JOIN r ON l.k = r.k AND l.v > r.v",
    "SELECT l.id, x.id FROM l, LATERAL (FROM r WHERE r.k = l.k AND r.v > l.v) x",
    "SELECT list(l.id), list(r.id) FROM l LEFT JOIN r ON l.k = r.k AND l.v < r.v",
    *(f"SELECT l.id, r.id FROM l ASOF LEFT JOIN r ON l.k = r.k AND l.v {op} r.v" for op in (">=", ">", "<=", "<")),
    "SELECT l.id, r.id FROM l ASOF FULL JOIN r ON l.v >= r.v ORDER BY ALL",
    "SELECT k, first(id), last(s), list(v) FROM l GROUP BY k ORDER BY k",
    "WITH w AS MATERIALIZED (SELECT id, a FROM l) FROM w UNION ALL FROM w",
]


def random_table(rng, name, count):
    """Half of the rows have one key, which no split can part."""

    def key():
        return rng.choice([3, 3, 3, 3, "NULL", *(rng.randrange(25) for _ in range(3))])

    values = [
        f"({i}, {key()}::INT, {rng.randrange(45)}, 'text that is long ' || {key()}, ['element number ' || {key()}])"
        for i in range(count)
    ]
    return f"CREATE TABLE {name} AS FROM (VALUES {', '.join(values)}) t(id, k, v, s, a);"


def results(setup, queries, **settings):
    """The rows of each query, as text."""
    script = setup + "".join(f"SELECT q::VARCHAR AS row FROM ({query}) q;" for query in queries)
    text = output_of(script, output="tsv", **settings).decode()
    return [part.splitlines() for part in re.split(r"^row\n", text, flags=re.M)[1:]]


def with_plain_names(peer, query):
    names = ", ".join(f"c{i}" for i in range(len(peer.sql(query).columns)))
    return f"FROM ({query}) t({names})"


@pytest.mark.parametrize(("seed", "left_count", "right_count"), [(1, 90, 70), (2, 15, 120), (3, 120, 9)])
def test_forced_spilling_changes_no_answer(seed, left_count, right_count):
    rng = random.Random(seed)
    setup = random_table(rng, "l", left_count) + random_table(rng, "r", right_count)
    forced = {"force_spill": True, "threads": 3, "batch_rows": rng.choice([4, 9])}
    peer = duckdb.connect()
    peer.execute(setup)
    queries = [with_plain_names(peer, query) for query in UNORDERED]
    for query, got in zip(queries, results(setup, queries, **forced), strict=True):
        assert sorted(got) == sorted(row for (row,) in peer.sql(f"SELECT q::VARCHAR FROM ({query}) q").fetchall()), (
            query
        )
    queries = [with_plain_names(peer, query) for query in ORDERED]
    for query, got, expected in zip(queries, results(setup, queries, **forced), results(setup, queries), strict=True):
        assert got == expected, query


def test_a_second_match_in_another_piece_is_an_error():
    sql = "SELECT (SELECT b.range FROM range(200) b WHERE b.range % 199 + a.range = 0) FROM range(3) a"
    assert "more than one row" in error_of(sql, force_spill=True, batch_rows=8)


NUMBERS = "(SELECT range * 7919 % 500000 AS i, 'a text that is not short ' || range AS s FROM range(500000))"


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT count(*), max(s), sum(n) FROM (SELECT s, sum(i) n FROM {NUMBERS} GROUP BY s)",
        f"SELECT sum(len(a)), max(a[3]) FROM (SELECT list(s ORDER BY i) a FROM {NUMBERS} GROUP BY i % 997)",
        f"SELECT count(DISTINCT s), sum(DISTINCT i) FROM {NUMBERS}",
        f"SELECT count(*), min(a.s || b.s) FROM {NUMBERS} a FULL JOIN {NUMBERS} b ON a.i = b.i + 1000",
        f"SELECT count(*), max(b.s) FROM range(3) a FULL JOIN {NUMBERS} b ON a.range = b.i // 10000000",
        f"SELECT sum(b.i), max(b.s) FROM range(0, 600000, 1000) a ASOF JOIN {NUMBERS} b ON a.range > b.i",
        f"WITH w AS MATERIALIZED {NUMBERS} SELECT (SELECT max(s) FROM w), (SELECT sum(i) FROM w)",
    ],
)
def test_data_several_times_the_limit(sql):
    assert rows(sql, memory_limit="10MB", threads=2) == duckdb.sql(sql).fetchall()


def test_explain_analyze_counts_the_bytes():
    sql = "EXPLAIN ANALYZE " + LARGE.format(500_000)
    assert b"spilled" not in output_of(sql)
    (size,) = re.findall(rb"Aggregate.* (\d+) bytes spilled", output_of(sql, memory_limit="6MB", threads=2))
    assert 8 * 500_000 <= int(size) < 20 * 500_000


def test_a_missing_folder_matters_only_to_a_query_that_spills(tmp_path):
    folder = tmp_path / "missing"
    assert rows(LARGE.format(1000), temp_directory=folder) == [(1000,)]
    message = error_of(LARGE.format(1000), temp_directory=folder, force_spill=True)
    assert "cannot create a temporary file" in message
    assert "temp_directory" in message


def test_a_write_that_fails_is_an_error(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [FLETCH, "--set=force_spill=true", f"--set=temp_directory={tmp_path}", LARGE.format(500_000)]
    done = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 1
    assert "cannot write a temporary file" in done.stderr
    assert not list(tmp_path.iterdir())


def open_files(pid, folder):
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith(str(folder)):
                found.append(link.stat())
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_files_are_private_and_go_with_a_killed_process(tmp_path):
    command = [FLETCH, "--memory-limit=8MB", "--threads=2", LARGE.format(10**9)]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as child:
        try:
            deadline = time.monotonic() + 60
            while not any(file.st_size > 10**6 for file in open_files(child.pid, tmp_path)):
                assert child.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.01)
            files = open_files(child.pid, tmp_path)
        finally:
            child.kill()
    assert 1 <= len(files) <= 2
    assert {(stat.S_IMODE(file.st_mode), file.st_nlink) for file in files} == {(0o600, 0)}
    assert not list(tmp_path.iterdir())
