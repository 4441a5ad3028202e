"""Python objects as tables, results as frames, and relations."""

import itertools
from datetime import timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import fletchdb

DATA = {"region": ["north", "south", "north"], "amount": [10, 5, 7]}
ROWS = list(zip(*DATA.values(), strict=True))
shadowed = pa.table({"scope": ["global"]})


class OnlyStream:
    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(DATA).__arrow_c_stream__()


class OnlyArray:
    def __arrow_c_array__(self, requested_schema=None):
        return pa.record_batch(DATA).__arrow_c_array__()


MAKERS = {
    "table": lambda: pa.table(DATA),
    "batch": lambda: pa.record_batch(DATA),
    "reader": lambda: pa.table(DATA).to_reader(1),
    "dataset": lambda: pyarrow.dataset.dataset(pa.table(DATA)),
    "pandas": lambda: pd.DataFrame(DATA, index=[7, 3, 9]),
    "pandas index": lambda: pd.DataFrame(DATA).set_index("amount"),
    "polars": lambda: pl.DataFrame(DATA),
    "lazy polars": lambda: pl.LazyFrame(DATA),
    "stream": OnlyStream,
    "array": OnlyArray,
    "relation": lambda: fletchdb.from_arrow(pa.table(DATA)),
    "cursor": lambda: fletchdb.execute("FROM (VALUES ('north', 10), ('south', 5), ('north', 7)) t(region, amount)"),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_objects_are_tables(db, make):
    orders = make()
    assert db.execute("FROM orders").fetchall() == ROWS
    orders = make()
    assert db.sql("FROM orders").fetchall() == ROWS
    del orders
    db.register("orders", make())
    assert [db.table("orders").fetchall() for _ in range(2)] == [ROWS, ROWS]
    db.unregister("orders")
    with pytest.raises(fletchdb.ProgrammingError, match="orders"):
        db.execute("FROM orders")


def test_names_are_found_innermost_first(db):
    assert (lambda: db.execute("FROM shadowed").fetchall())() == [("global",)]

    def query(shadowed):
        return [db.execute("FROM shadowed").fetchone() for _ in range(1)] + db.sql("FROM shadowed").fetchall()

    assert query(pa.table({"scope": ["local"]})) == [("local",), ("local",)]
    with pytest.raises(fletchdb.ProgrammingError, match="shadowed"):
        query(5)
    db.execute("CREATE TABLE shadowed AS SELECT 'database'")
    assert query(shadowed) == [("database",), ("database",)]


def test_a_relation_keeps_the_tables_of_the_time_it_was_made(db):
    def make():
        numbers = pa.table({"n": [1]})
        for _ in range(3):
            numbers = db.sql("SELECT n * 2 AS n FROM numbers")
        return numbers

    relation = make()
    assert relation.fetchall() == relation.fetchall() == [(8,)]


def test_a_used_reader_is_an_error_and_not_an_empty_table(db):
    reader = pa.table(DATA).to_reader()  # noqa: F841
    relation = db.sql("FROM reader")
    assert (relation.columns, relation.fetchall()) == (list(DATA), ROWS)
    with pytest.raises(fletchdb.Error, match="read already"):
        relation.fetchall()


def test_a_failed_producer_is_the_cause(db):
    failure = KeyError("the disk is gone")

    def batches():
        yield pa.record_batch(DATA)
        raise failure

    class Broken:
        def __arrow_c_stream__(self, requested_schema=None):
            raise failure

    for table in (pa.RecordBatchReader.from_batches(pa.table(DATA).schema, batches()), Broken()):
        with pytest.raises(fletchdb.CallbackError, match="the disk is gone") as caught:
            db.from_arrow(table).fetchall()
        assert caught.value.__cause__ is failure
    with pytest.raises(fletchdb.ProgrammingError, match="not a table"):
        db.register("t", [1])
    assert db.execute("SELECT 1").fetchall() == [(1,)]


def test_an_endless_producer_is_read_only_as_far_as_needed(db):
    batch = pa.record_batch(DATA)
    endless = pa.RecordBatchReader.from_batches(batch.schema, itertools.repeat(batch))
    assert db.from_arrow(endless).limit(4).fetchall() == [*ROWS, ROWS[0]]


def test_columns_come_back_at_the_same_addresses(db):
    table = pa.table({"n": range(300000)})
    column = db.from_arrow(table).to_arrow()["n"]
    assert column.equals(table["n"])
    assert column.chunk(0).buffers()[1].address == table["n"].chunk(0).buffers()[1].address


def test_results_convert(db):
    relation = db.from_arrow(pa.table(DATA))
    assert relation.to_arrow() == relation.arrow() == pa.table(relation) == pa.table(DATA)
    assert relation.to_polars().equals(pl.DataFrame(DATA)) and pl.DataFrame(relation).equals(relation.pl())
    pd.testing.assert_frame_equal(relation.to_pandas(), pd.DataFrame(DATA))
    empty = relation.filter("false")
    assert (empty.to_arrow().shape, empty.to_polars().shape, empty.df().shape) == ((0, 2),) * 3


def test_pandas_gets_exact_integers(db):
    frame = db.sql(f"""
        SELECT n, n::HUGEINT AS h, 1::HUGEINT AS small, {10**30}::HUGEINT AS large, n > 0 AS b, [n, NULL] AS l
        FROM (VALUES ({2**53 + 1}), (NULL)) t(n)""").to_pandas()
    assert list(map(str, frame.dtypes)) == ["Int64", "Int64", "int64", "object", "boolean", "object"]
    assert [*frame.iloc[0, :5], frame.l[0][0]] == [2**53 + 1, 2**53 + 1, 1, 10**30, True, 2**53 + 1]


def test_frames_get_types_that_they_compute_on(db):
    relation = db.sql("""
        SELECT n::HUGEINT AS total, INTERVAL '1 day' * n + INTERVAL '1 second' AS span, (n, 'a') AS pair,
            1::DECIMAL(38) AS d
        FROM (VALUES (9), (-2), (NULL)) t(n)""")
    relation.fetchone()
    frame = relation.to_polars()
    assert (frame["total"].dtype, frame["span"].dtype, frame["d"].dtype) == (pl.Int64, pl.Duration, pl.Decimal)
    assert frame.rows() == [(-2, timedelta(-2, 1), {"v1": -2, "v2": "a"}, 1), (None, None, {"v1": None, "v2": "a"}, 1)]
    assert relation.to_pandas()["span"].max() == timedelta(9, 1)
    assert db.sql("SELECT INTERVAL 1 MONTH AS m").df()["m"][0].months == 1
    assert db.sql(f"SELECT {2**63}::HUGEINT").pl().item() == 2**63


def test_arrow_reads_go_on_from_fetches(db):
    cursor = db.execute("SELECT range AS n, nullif(range % 2, 0) AS odd, NULL AS nothing FROM range(6)")
    cursor.fetchmany(3)
    rest = pa.table(cursor)
    rest.validate(full=True)
    assert rest.to_pydict() == {"n": [3, 4, 5], "odd": [1, None, 1], "nothing": [None] * 3}
    with pytest.raises(fletchdb.InterfaceError, match="already"):
        cursor.fetchall()


def test_batches_stream(db):
    batches = list(db.sql("FROM range(2500000)").batches(1000000))
    assert [(batch[0][0].as_py(), len(batch)) for batch in batches] == [(0, 10**6), (10**6, 10**6), (2 * 10**6, 500000)]
    assert db.execute("FROM range(1000000000000)").batches(3).read_next_batch().to_pydict() == {"range": [0, 1, 2]}
    with pytest.raises(fletchdb.DataError):
        list(db.sql("SELECT (range + 2140000000)::INTEGER FROM range(8000000)").batches())


def test_relations_compose(db):
    orders = db.sql("SELECT range % 3 AS k, range AS v FROM range(?) -- ten\n;", [10])
    totals = orders.filter("v > 0 -- not zero").aggregate("k, sum(v) AS total").order("total DESC")
    assert totals.fetchall() == [(0, 18), (2, 15), (1, 12)]
    assert list(totals.limit(1, offset=1).select("k", "total + 1")) == [(2, 16)]
    assert orders.aggregate("count(*)", "k").order("1").distinct().order("1").fetchall() == [(3,), (4,)]
    assert orders.aggregate("max(v)").fetchall() == [(9,)]
    assert (totals.fetchone(), totals.fetchmany(1), totals.fetchall()) == ((0, 18), [(2, 15)], [(1, 12)])
    assert totals.types == ["BIGINT", "HUGEINT"]
    with pytest.raises(fletchdb.ProgrammingError):
        orders.filter("true; DROP TABLE t")
    assert db.sql("CREATE TABLE t AS FROM totals") is None
    assert db.sql("DELETE FROM t WHERE k = 0 RETURNING total").fetchall() == [(18,)]
    assert db.sql('UPDATE t SET k = k WHERE k = 1 RETURNING total AS "Count"').fetchall() == [(12,)]
    db.sql("PREPARE touch AS UPDATE t SET k = k; PREPARE look AS UPDATE t SET k = k WHERE k = 1 RETURNING k")
    assert db.sql("EXECUTE touch") is None and db.sql("EXECUTE look").fetchall() == [(1,)]
    assert db.table("t").filter("t.k = 1").fetchall() == [(1, 12)]


def test_a_preview_reads_little_and_escapes(db):
    assert repr(db.sql("SELECT 10 AS n, '日\n' AS s, NULL::BOOLEAN AS b")).splitlines() == [
        "┌─────────┬─────────┬─────────┐",
        "│       n │ s       │ b       │",
        "│ INTEGER │ VARCHAR │ BOOLEAN │",
        "├─────────┼─────────┼─────────┤",
        "│      10 │ 日\\n    │ NULL    │",
        "└─────────┴─────────┴─────────┘",
        "1 row",
    ]
    endless = """SELECT range, '<script>' AS "<b>" FROM range(1000000000000)"""
    for result in (db.sql(endless), db.execute(endless)):
        html = result._repr_html_()
        assert "&lt;script&gt;" in html and "&lt;b&gt;" in html and "<script>" not in html and "<b>" not in html
        assert repr(result).endswith("the first 20 rows")
        assert result.fetchone() == (0, "<script>")
    assert "plan" in repr(db.sql("EXPLAIN SELECT 1"))
    assert repr(db.cursor()) == "<fletchdb.Cursor with no result>"
