"""Grouping, sorting and limits against DuckDB, on inputs large enough to fill tables, partitions and sort ranges."""

import duckdb
import pytest

from fletch_cli import error_of, rows, table

SOURCE = """(SELECT i, (i * 7919) % 100003 AS many, i // 5 AS runs, CASE WHEN i % 11 > 0 THEN i % 13 END AS few,
    'a rather long prefix ' || ((i * 31) % 40009)::VARCHAR AS words, ((i * 17) % 1009 - 500) / 4 AS fraction,
    [i % 3, i % 2] AS pair FROM range(400000) t(i))"""

QUERIES = [
    "SELECT many, count(*), sum(i), min(words) FROM {} GROUP BY many ORDER BY many",
    "SELECT runs, few, count(*) FROM {} GROUP BY ALL ORDER BY ALL",
    "SELECT words, max(i), count(few) FROM {} GROUP BY words ORDER BY words DESC",
    "SELECT few, count(DISTINCT many), count(DISTINCT words), sum(fraction) FROM {} GROUP BY few ORDER BY few",
    "SELECT count(DISTINCT runs), count(DISTINCT pair), count(DISTINCT fraction) FILTER (WHERE few = 1) FROM {}",
    "SELECT DISTINCT pair, few FROM {} ORDER BY pair DESC, few NULLS FIRST",
    "SELECT i, words, pair FROM {} ORDER BY words, fraction DESC, i",
    "SELECT i FROM {} ORDER BY few DESC NULLS FIRST, fraction, words DESC, i LIMIT 1000 OFFSET 5",
    "SELECT i, few FROM {} ORDER BY i DESC LIMIT 70000",
    "SELECT many, list(i ORDER BY i DESC) FROM {} WHERE many < 50 OR few IS NULL GROUP BY 1 ORDER BY 1",
    "SELECT e, count(*), sum(i) FROM (SELECT i, unnest(pair) AS e FROM {}) GROUP BY e ORDER BY e",
]


@pytest.mark.parametrize("query", QUERIES)
def test_agrees_with_duckdb(query):
    sql = query.format(SOURCE)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        expected = db.sql(sql).to_arrow_table()
    for threads in (1, 3):
        got = table(sql, threads=threads)
        assert got.num_columns == expected.num_columns
        for ours, theirs in zip(got.columns, expected.columns, strict=True):
            assert ours.cast(theirs.type).equals(theirs)


def test_memory_follows_the_count_of_groups_and_not_of_rows():
    sql = "SELECT count(*), min(n) FROM (SELECT count(*) AS n FROM range(12000000) t(i) GROUP BY i % 200000)"
    assert rows(sql, memory_limit="130MB", threads=2) == [(200_000, 60)]


def test_a_query_past_the_memory_limit_names_the_limit():
    assert "the limit is 10.0 MB" in error_of("SELECT len(list(i)) FROM range(5000000) t(i)", memory_limit="10MB")


def test_filters_and_limits_are_pushed_down(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": {"b": 1, "c": 2}, "d": 3, "e": 4}')
    sql = "SELECT x FROM (SELECT a.b + 1 AS x, d, e FROM 'a.jsonl') WHERE d > 2 ORDER BY x LIMIT 5"
    plan = [line for (line,) in rows(f"EXPLAIN {sql}", cwd=tmp_path)]
    assert plan == [
        "Limit 5",
        "  Top 5 by x",
        "    Compute (a.b + 1)",
        "      Scan 'a.jsonl' reading a.b, d where (d > 2)",
    ]
    analyzed = [line for (line,) in rows(f"EXPLAIN ANALYZE {sql}", cwd=tmp_path)]
    assert all("[1 rows" in line for line in analyzed[:-1])
    assert analyzed[-1].startswith("Total:")
