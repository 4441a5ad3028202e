"""What the optimizer makes of joins, as EXPLAIN shows it; and generated SQL that is very large."""

import re

import pyarrow as pa
import pytest

import fletchdb


@pytest.fixture
def shop(db):
    db.executescript("""
        CREATE TABLE sales AS SELECT i AS id, i % 1000 AS item, i % 7 AS amount, (i % 9)::VARCHAR AS note
            FROM range(50000) t(i);
        CREATE TABLE items AS SELECT i AS item, i % 10 AS kind FROM range(1000) t(i);
        CREATE TABLE kinds AS SELECT i AS kind, 'kind ' || i AS name FROM range(10) t(i);
    """)
    return db


def plan_of(db, sql):
    """One line for each operator that is no mere computation, without the estimates."""
    lines = [re.sub(r"  \(about .*", "", line).strip() for (line,) in db.execute(f"EXPLAIN {sql}").fetchall()]
    return [line for line in lines if not line.startswith("Compute")]


def test_each_condition_reaches_its_scan_and_the_smaller_side_is_the_table(shop):
    assert plan_of(shop, "SELECT id FROM items i, sales s WHERE i.item = s.item AND amount > 2 AND kind = 3") == [
        "Inner join on item = item",
        "Scan sales reading id, item, amount where (amount > 2) with join filters on item",
        "Scan items reading item, kind where (kind = 3)",
    ]


def test_the_order_of_joins_is_not_the_written_one(shop):
    sql = "SELECT id FROM kinds k, sales s, items i WHERE i.item = s.item AND i.kind = k.kind AND name = 'kind 3'"
    assert [" ".join(line.split()[:2]) for line in plan_of(shop, sql)] == [
        "Inner join",
        "Scan sales",
        "Inner join",
        "Scan items",
        "Scan kinds",
    ]


@pytest.mark.parametrize(
    ("sql", "join"),
    [
        ("FROM sales LEFT JOIN items USING (item)", "Left join"),
        ("FROM items LEFT JOIN sales USING (item)", "Right join"),
        ("FROM sales LEFT JOIN items USING (item) WHERE kind > 1", "Inner join"),
        ("FROM sales s FULL JOIN items i ON s.item = i.item WHERE amount > 1", "Left join"),
        ("FROM sales WHERE item IN (SELECT item FROM items)", "Semi join"),
        ("SELECT count(*) FROM items WHERE item IN (SELECT item FROM sales)", "Right semi join"),
        ("FROM sales s WHERE NOT EXISTS (FROM items WHERE item = s.item)", "Anti join"),
        ("FROM sales WHERE item NOT IN (SELECT item FROM items)", "Mark join"),
    ],
)
def test_kinds_and_sides(shop, sql, join):
    assert [line for line in plan_of(shop, sql) if " on item = " in line] == [f"{join} on item = item"]


def test_the_kept_side_of_an_outer_join_gets_neither_its_conditions_nor_its_filters(shop):
    assert plan_of(
        shop, "SELECT kind FROM sales s LEFT JOIN items i ON s.item = i.item AND amount > 2 AND kind > 3"
    ) == [
        "Left join on item = item if (amount > 2)",
        "Scan sales reading item, amount",
        "Scan items reading item, kind where (kind > 3)",
    ]


def test_a_cast_that_can_fail_is_tried_in_the_scan_and_checked_after_the_join(shop):
    check, _, scan, _ = plan_of(shop, "SELECT id FROM sales JOIN items USING (item) WHERE note::INTEGER > 7")
    assert check.startswith("Filter") and "note" in check
    assert scan.startswith("Scan sales") and "where tentative(" in scan


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM once a JOIN once b ON a.n = b.n + 1", 5999),
        ("SELECT count(*) FROM once WHERE n > (SELECT avg(n) FROM once)", 3000),
        ("SELECT count(*) FROM (FROM once UNION ALL FROM once WHERE n < 10)", 6010),
        ("WITH w AS (FROM once WHERE n < 3) SELECT count(*) FROM w a, w b", 9),
        ("WITH RECURSIVE r(m) AS (SELECT 0 UNION SELECT n FROM r JOIN once ON n = m + 1000) SELECT count(*) FROM r", 6),
    ],
)
def test_a_stream_that_can_be_read_once_is_used_twice(db, sql, expected):
    table = pa.table({"n": range(6000)})
    db.register("once", pa.RecordBatchReader.from_batches(table.schema, table.to_batches(1000)), read_once=True)
    assert db.execute(sql).fetchall() == [(expected,)]


def chain(template, separator, count):
    return separator.join(template.format(i=i, before=i - 1) for i in range(1, count + 1))


LARGE = {
    "joins": ("SELECT sum(t200.a) FROM t t0 " + chain("JOIN t t{i} ON t{i}.a = t{before}.a", " ", 200), 3),
    "outer joins": ("SELECT sum(a) FROM t " + chain("FULL JOIN t t{i} USING (a)", " ", 200), 3),
    "values": ("SELECT sum(" + chain("(SELECT count(*) FROM t WHERE a < o.a)", " + ", 200) + ") FROM t o", 600),
    "tests": ("SELECT sum(a) FROM t WHERE " + chain("a NOT IN (SELECT a + {i} + 1 FROM t)", " AND ", 200), 1),
    "branches": ("SELECT sum(a) FROM (" + chain("SELECT a + {i} AS a FROM t", " UNION ALL ", 2000) + ")", 6_009_000),
    "keys": ("SELECT sum(c3000 - C7) FROM (SELECT DISTINCT " + chain("a + {i} AS c{i}", ", ", 3000) + " FROM t)", 8979),
    "sums": ("SELECT c3000 - c7 FROM (SELECT " + chain("sum(a + {i}) AS c{i}", ", ", 3000) + " FROM t)", 8979),
}


@pytest.mark.parametrize("shape", LARGE)
def test_large_generated_queries(db, shape):
    sql, expected = LARGE[shape]
    db.execute("CREATE TABLE t AS FROM range(3) r(a)")
    assert db.execute(sql).fetchall() == [(expected,)]


@pytest.mark.parametrize(
    "more",
    [chain("JOIN t t{i} USING (a)", " ", 600), "WHERE " + chain("a IN (FROM t)", " AND ", 600)],
    ids=["joins", "subqueries"],
)
def test_views_cannot_pile_up_joins_without_end(db, more):
    db.executescript(f"CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS FROM t t0 {more}")
    with pytest.raises(fletchdb.Error, match="nested more than 1000 deep"):
        db.execute(f"FROM v {more}")
