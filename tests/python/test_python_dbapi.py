"""DB-API 2.0: connections, cursors, parameters, transactions and errors."""

import datetime
import subprocess
import sys
import warnings

import pyarrow as pa
import pytest

import fletchdb


def test_the_module_has_what_the_specification_lists():
    assert (fletchdb.apilevel, fletchdb.threadsafety, fletchdb.paramstyle) == ("2.0", 2, "qmark")
    assert all(hasattr(fletchdb, name) for name in fletchdb.__all__)
    assert issubclass(fletchdb.InterfaceError, fletchdb.Error) and not issubclass(fletchdb.Warning, fletchdb.Error)
    for name in ("Data", "Operational", "Integrity", "Internal", "Programming", "NotSupported"):
        assert issubclass(getattr(fletchdb, f"{name}Error"), fletchdb.DatabaseError)
    ticks = datetime.datetime(2024, 2, 29, 13, 45, 30).timestamp()
    assert fletchdb.DateFromTicks(ticks) == fletchdb.Date(2024, 2, 29)
    assert fletchdb.TimeFromTicks(ticks) == fletchdb.Time(13, 45, 30)
    assert fletchdb.TimestampFromTicks(ticks) == fletchdb.Timestamp(2024, 2, 29, 13, 45, 30)


def test_a_query_imports_no_other_library():
    code = """if True:
        import sys
        before = set(sys.modules)
        import fletchdb
        assert fletchdb.sql("SELECT ? + 1, 'a'", [1]).fetchall() == [(2, "a")]
        print(*(set(sys.modules) - before))"""
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not imported & {"pyarrow", "pandas", "polars", "numpy", "typing", "re", "decimal", "threading"}


def test_description_gives_names_and_types(db):
    cursor = db.cursor()
    assert (cursor.description, cursor.rowcount) == (None, -1)
    cursor.execute("SELECT 1.50 AS price, 'a' AS s, 'a'::BLOB AS b, now() AS t, [1.5] AS l")
    assert cursor.description[0] == ("price", "DECIMAL(3,2)", None, None, 3, 2, None)
    groups = [fletchdb.NUMBER, fletchdb.STRING, fletchdb.BINARY, fletchdb.DATETIME]
    assert [[column[1] == group for group in groups].count(True) for column in cursor.description] == [1, 1, 1, 1, 0]
    assert [column[1] for column in cursor.description[:4]] == groups
    assert cursor.execute("CREATE TABLE t (a INTEGER)").description is None


@pytest.mark.parametrize(
    "name",
    "BOOLEAN TINYINT UBIGINT HUGEINT DECIMAL(38,0) FLOAT JSON VARIANT UUID BLOB DATE TIME TIMESTAMP_S TIMESTAMP_NS "
    "TIMESTAMPTZ INTERVAL INTEGER[][] MAP(VARCHAR,HUGEINT)".split()
    + ['STRUCT(a JSON, "b c" DATE[])'],
)
def test_types_are_named_as_typeof_names_them(db, name):
    cursor = db.execute(f"SELECT NULL::{name}, typeof(NULL::{name})")
    assert cursor.types[0] == cursor.fetchone()[1]


def test_fetches_go_on_from_each_other(db):
    cursor = db.execute("FROM range(100000)")
    assert cursor.fetchone() == (0,)
    assert cursor.fetchmany() == [(1,)]
    cursor.arraysize = 2
    assert cursor.fetchmany() == [(2,), (3,)]
    assert cursor.fetchmany(0) == []
    assert next(iter(cursor)) == (4,)
    assert cursor.fetchmany(50000) == [(i,) for i in range(5, 50005)]
    assert cursor.fetchall() == [(i,) for i in range(50005, 100000)]
    assert (cursor.fetchone(), cursor.fetchmany(), cursor.fetchall(), list(cursor)) == (None, [], [], [])
    with pytest.raises(fletchdb.ProgrammingError):
        cursor.fetchmany(-1)


def test_cursors_have_results_of_their_own(db):
    first, second = db.execute("FROM range(10000000)"), db.execute("FROM range(5, 10000000)")
    assert [first.fetchone(), second.fetchone(), first.fetchone(), db.fetchone()] == [(0,), (5,), (1,), (6,)]


def test_parameter_styles(db):
    assert db.execute("SELECT ?, ?", (1, "a")).fetchall() == [(1, "a")]
    assert db.execute("SELECT $2, $1, $2", [1, "a"]).fetchall() == [("a", 1, "a")]
    assert db.execute("SELECT $b, $a, $b", {"a": 1, "b": None}).fetchall() == [(None, 1, None)]
    assert db.execute(f"SELECT {'+'.join('?' * 50)}", range(50)).fetchall() == [(1225,)]
    assert db.execute("SELECT DATE '2024-01-02' > ?", ["2024-01-01"]).fetchall() == [(True,)]


@pytest.mark.parametrize(
    ("sql", "parameters", "message"),
    [
        ("SELECT ?", None, "takes 1"),
        ("SELECT ?", [1, 2], "given 2"),
        ("SELECT 1", [1], "takes 0"),
        ("SELECT ?", "a", "not str"),
        ("SELECT ?", 1, "not int"),
        ("SELECT $a", {"b": 1}, r"\$a"),
        ("SELECT $a", [1], "mapping"),
        ("SELECT ?", [object()], "cannot convert"),
        ("SELECT 1\0, 2", None, "NUL"),
    ],
)
def test_wrong_parameters_leave_the_connection_usable(db, sql, parameters, message):
    with pytest.raises(fletchdb.ProgrammingError, match=message):
        db.execute(sql, parameters)
    assert db.execute("SELECT ?", [1]).fetchall() == [(1,)]


def test_scripts(db):
    script = "CREATE OR REPLACE TABLE t (a VARCHAR); INSERT INTO t VALUES (';'); SELECT a || ? FROM t; -- done"
    assert [db.execute(script, [end]).fetchall() for end in "xy"] == [[(";x",)], [(";y",)]]
    with pytest.raises(fletchdb.ProgrammingError):
        db.execute("DROP TABLE t; SELEC 1")
    assert db.execute("FROM t").fetchall() == [(";",)]
    assert db.execute(" -- nothing").description is None


def test_executemany(db):
    db.execute("CREATE TABLE t (a INTEGER, b VARCHAR)")
    insert = "INSERT INTO t VALUES (?, ?)"
    assert db.executemany(insert, ((i, str(i) if i % 2 else None) for i in range(5000))).rowcount == 5000
    assert db.execute("SELECT sum(a), count(b) FROM t").fetchall() == [(12497500, 2500)]
    assert db.execute("DELETE FROM t").rowcount == 5000
    db.executemany(insert, [])
    db.executemany("INSERT INTO t VALUES ($a, $b)", [{"b": "x", "a": 1}])
    db.executemany(insert, pa.table({"a": [2], "b": ["y"]}))
    assert db.executemany(insert, [(3, 1), ("4", 2.5)]).rowcount == 2
    db.executemany(insert, [(5, 1), (6, 2.5)])
    assert db.execute("FROM t").fetchall() == [(1, "x"), (2, "y"), (3, "1"), (4, "2.5"), (5, "1"), (6, "2.5")]


def test_executemany_means_what_each_execute_would(db):
    rows = [("1", 2), ("x", None), (None, 300)]
    for values in ("(TRY_CAST($1 AS INTEGER), $2, 'c')", "($2, $1::VARCHAR, $2)", "($2 + 1, $1, DEFAULT)"):
        for name in ("many", "each"):
            db.execute(f"CREATE OR REPLACE TABLE {name} (a INTEGER, b VARCHAR, c VARCHAR DEFAULT 'd')")
        assert db.executemany(f"INSERT INTO many VALUES {values}", rows).rowcount == 3
        for row in rows:
            db.execute(f"INSERT INTO each VALUES {values}", row)
        assert db.execute("FROM many").fetchall() == db.execute("FROM each").fetchall()
    assert db.executemany("UPDATE many SET b = ? WHERE a > ?", [("y", 0), ("z", 100)]).rowcount == 3


@pytest.mark.parametrize("last", [(2**40,), ("x",), (1, 2)])
def test_executemany_changes_all_rows_or_none(db, last):
    db.execute("CREATE TABLE t (a INTEGER)")
    with pytest.raises(fletchdb.DatabaseError):
        db.executemany("INSERT INTO t VALUES (?)", [(1,), (2,), last])
    assert (db.execute("FROM t").fetchall(), db.in_transaction) == ([], False)


def test_transactions(db):
    other = db.duplicate()
    db.execute("CREATE TABLE t AS SELECT 1 AS a")
    db.rollback()
    db.begin()
    db.cursor().execute("INSERT INTO t VALUES (2)")
    assert (len(db.execute("FROM t").fetchall()), len(other.execute("FROM t").fetchall())) == (2, 1)
    db.rollback()
    db.execute("BEGIN; INSERT INTO t VALUES (3)")
    db.commit()
    with db.duplicate() as third:
        third.execute("BEGIN; INSERT INTO t VALUES (4)")
    with pytest.raises(KeyError), db.duplicate() as third:
        third.execute("BEGIN; INSERT INTO t VALUES (5)")
        raise KeyError
    assert other.execute("FROM t").fetchall() == [(1,), (3,), (4,)]


def test_closed_handles_are_errors(db):
    with db.cursor() as closed:
        with pytest.raises(fletchdb.InterfaceError, match="no result"):
            closed.fetchone()
    cursor, relation, stream = db.execute("SELECT 1"), db.sql("SELECT 1"), db.sql("FROM range(5000000)")
    reader = pa.RecordBatchReader.from_stream(stream)
    db.close()
    db.close()
    for action in (
        *(closed.fetchall, lambda: closed.execute("SELECT 1"), cursor.fetchall, lambda: cursor.execute("SELECT 1")),
        *(db.cursor, db.commit, db.duplicate, db.fetchall, relation.fetchall, lambda: db.sql("SELECT 1")),
        *(lambda: db.register("t", pa.table({"a": [1]})), lambda: db.create_function("f", abs, [int], int)),
    ):
        with pytest.raises(fletchdb.InterfaceError, match="closed"):
            action()
    assert reader.read_all().num_rows == 5000000


def test_errors_are_typed(db, tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"a": 1}\n{"a": \n')
    db.execute("CREATE TABLE t (a INTEGER NOT NULL)")
    for sql, kind in {
        "SELECT 'x'::INTEGER": fletchdb.DataError,
        f"FROM '{tmp_path}/bad.jsonl'": fletchdb.DataError,
        f"FROM '{tmp_path}/none.csv'": fletchdb.OperationalError,
        "INSERT INTO t VALUES (NULL)": fletchdb.IntegrityError,
        "FROM nowhere": fletchdb.ProgrammingError,
    }.items():
        with pytest.raises(kind):
            db.execute(sql).fetchall()
    with pytest.raises(fletchdb.ProgrammingError) as caught:
        db.execute("SELECT 'é', nothing")
    assert caught.value.position == 12
    with pytest.raises(fletchdb.OutOfMemoryError) as caught:
        fletchdb.connect(memory_limit="20MB").execute("SELECT list(range) FROM range(100000000)")
    assert "memory_limit" in caught.value.hint
    with pytest.raises(fletchdb.ProgrammingError, match="no_such"):
        fletchdb.connect(config={"no_such": 1})


@pytest.mark.parametrize("read", [fletchdb.Cursor.fetchall, fletchdb.Cursor.fetchone, pa.table])
def test_notices_are_warnings(db, tmp_path, read):
    (tmp_path / "a.jsonl").write_text('{"name": 1}\n')
    with pytest.warns(fletchdb.Notice, match="nmae") as caught:
        read(db.execute(f"SELECT nmae FROM '{tmp_path}/a.jsonl'"))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_statement_that_is_not_fetched_gives_its_notices(db, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}\n{"a": \n{"a": 2}\n')
    with pytest.warns(fletchdb.Notice, match="skipped"):
        db.execute(f"CREATE TABLE t AS FROM read_json('{tmp_path}/a.jsonl', ignore_errors = true)")


def test_a_notice_can_be_made_an_error(db, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"name": 1}\n')
    with warnings.catch_warnings(action="error"), pytest.raises(fletchdb.Notice):
        db.sql(f"SELECT nmae FROM '{tmp_path}/a.jsonl'").to_arrow()
