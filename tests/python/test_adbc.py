"""The ADBC driver, through the real driver manager, its DB-API, pandas and Polars."""

import datetime as dt
import decimal
import threading
import time
from pathlib import Path

import adbc_driver_manager as adbc
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from adbc_driver_manager import AdbcStatusCode as Code
from adbc_driver_manager import dbapi

import fletchdb.adbc
from fletch_cli import FLETCH, ROOT

LIBRARY = str(FLETCH.parent / "libfletch.so")
ENDLESS = "FROM range(1000000000000000)"


@pytest.fixture
def connection():
    with dbapi.connect(driver=LIBRARY, autocommit=True) as opened:
        yield opened


@pytest.fixture
def cursor(connection):
    with connection.cursor() as opened:
        yield opened


def rows(connection, sql, parameters=None):
    with connection.cursor() as cursor:
        return cursor.execute(sql, parameters).fetchall()


def fails(code, text, call, *arguments, **options):
    with pytest.raises(adbc.Error) as caught:
        call(*arguments, **options)
    assert caught.value.status_code == code and text in str(caught.value)
    return caught.value


def reader(*batches):
    return pa.RecordBatchReader.from_batches(batches[0].schema, batches)


def failing_reader():
    def batches():
        yield pa.record_batch({"a": [7]})
        raise ValueError("the source dried up")

    return pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches())


# ---- Statements ----


@pytest.mark.parametrize("entrypoint", ["AdbcDriverInit", "AdbcFletchInit"])
def test_each_entry_point_serves(entrypoint):
    with dbapi.connect(driver=LIBRARY, entrypoint=entrypoint, uri=":memory:") as connection:
        assert rows(connection, "SELECT 6 * 7") == [(42,)]


def test_the_package_connects_with_settings():
    assert Path(fletchdb.adbc.driver_path()).samefile(LIBRARY)
    with fletchdb.adbc.connect(threads=1, optimizer=False) as connection:
        assert connection.adbc_database.get_option_int("fletch.threads") == 1
        assert rows(connection, "SELECT 6 * 7") == [(42,)]


def test_parameters_of_many_types_come_back(connection):
    values = (True, 2**40, 0.5, "it's", b"\0\xff", None, dt.date(2026, 1, 2), decimal.Decimal("1.50"), [1, None])
    assert rows(connection, f"SELECT {', '.join('?' * len(values))}", values) == [values]
    assert rows(connection, "SELECT $2 - $1, $2", (1, 10)) == [(9, 10)]
    assert rows(connection, "SELECT ? + ?, left('abc', ?)", (dt.date(2026, 1, 2), 1, 2)) == [
        (dt.date(2026, 1, 3), "ab")
    ]


def test_parameters_bind_by_name(connection, cursor):
    assert rows(connection, "SELECT $a - $b, $a", {"b": 1, "unused": "x", "$A": 10}) == [(9, 10)]
    cursor.execute("CREATE TABLE t (a BIGINT, b VARCHAR)")
    cursor.executemany("INSERT INTO t VALUES ($a, $b)", [{"b": "x", "a": 1}, {"b": "y", "a": 2}])
    assert rows(connection, "FROM t") == [(1, "x"), (2, "y")]
    fails(Code.INVALID_ARGUMENT, "no value is bound for $b", cursor.execute, "SELECT $a, $b", {"a": 1})
    fails(Code.INVALID_ARGUMENT, "has no name", cursor.execute, "SELECT ?", {"a": 1})


def test_a_wrong_parameter_count_leaves_the_cursor_usable(cursor):
    fails(Code.INVALID_ARGUMENT, "has 1 parameter, but was given 2", cursor.execute, "SELECT ?", (1, 2))
    assert cursor.execute("SELECT ?", (1,)).fetchall() == [(1,)]
    fails(Code.INVALID_STATE, "nothing is bound", cursor.execute, "SELECT ?")


def test_rows_of_parameters_concatenate_results(connection):
    counts = pa.record_batch({"n": [9, 2, 0, None, 2**40, 3000]})
    stream = reader(counts.slice(1, 2), counts.slice(0, 0), counts.slice(3))
    expected = [(n, i) for n in (2, 2**40, 3000) for i in range(min(n, 2500))]
    assert rows(connection, "SELECT $1, range FROM range(2500) WHERE range < $1", stream) == expected


def test_no_rows_of_parameters_give_an_empty_result(cursor):
    result = cursor.execute(
        "SELECT 'a' AS x WHERE ? > 0", pa.table({"n": pa.array([], pa.int64())})
    ).fetch_arrow_table()
    assert result.equals(pa.table({"x": pa.array([], pa.string())}))


def test_results_of_different_types_are_not_concatenated(cursor, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    (tmp_path / "b.csv").write_text("x\nword\n")
    paths = pa.table({"path": [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]})
    fails(Code.INVALID_DATA, "other types", cursor.execute, "FROM read_csv(?)", paths)


def test_changed_rows_are_counted(connection, cursor):
    assert cursor.execute("CREATE TABLE t (a BIGINT PRIMARY KEY)").rowcount == -1
    assert cursor.execute("INSERT INTO t FROM range(?)", (5,)).rowcount == 5
    cursor.executemany("INSERT INTO t VALUES (?)", [(10,), (11,), (12,)])
    assert cursor.rowcount == 3
    cursor.execute("DELETE FROM t WHERE a < ?", pa.table({"a": [1, 3]}))
    assert (cursor.rowcount, cursor.fetchall()) == (3, [(3,)])
    cursor.execute("INSERT INTO t VALUES (?) RETURNING a + 1", pa.table({"a": [20, 30]}))
    assert (cursor.rowcount, cursor.fetchall()) == (2, [(21,), (31,)])
    assert cursor.execute("FROM t").rowcount == -1


@pytest.mark.parametrize(
    "sql", ["INSERT INTO t VALUES (?)", "INSERT INTO t SELECT ?", "INSERT INTO t SELECT ? RETURNING a"]
)
def test_rows_of_parameters_write_all_or_nothing(connection, cursor, sql):
    cursor.execute("CREATE TABLE t (a BIGINT PRIMARY KEY)")
    assert fails(Code.INTEGRITY, "", cursor.execute, sql, pa.table({"a": [1, 2, 1]})).sqlstate == "23000"
    fails(Code.UNKNOWN, "dried up", cursor.execute, sql, failing_reader())
    assert rows(connection, "FROM t") == []
    connection.adbc_connection.set_autocommit(False)
    cursor.execute("INSERT INTO t VALUES (7)")
    fails(Code.INTEGRITY, "", cursor.execute, sql, pa.table({"a": [1, 2, 1]}))
    connection.adbc_connection.commit()
    assert rows(connection, "FROM t") == [(7,)]


def test_schemas_are_known_without_running(cursor):
    assert cursor.adbc_execute_schema("SELECT error('ran')::INTEGER AS a") == pa.schema({"a": pa.int32()})
    assert cursor.adbc_execute_schema("SELECT ? AS a", (0.5,)) == pa.schema({"a": pa.float64()})
    assert cursor.execute("SELECT 1").fetchall() == [(1,)]
    assert cursor.adbc_prepare("SELECT $b, $a, $b") == pa.schema({"b": pa.null(), "a": pa.null()})
    assert cursor.adbc_prepare("SELECT ?, ?") == pa.schema([("", pa.null())] * 2)


@pytest.mark.parametrize(
    ("sql", "types"),
    [
        ("FROM u WHERE id IN (?, ?) AND ? < day LIMIT ?", [pa.int32(), pa.int32(), pa.date32(), pa.int64()]),
        ("FROM u WHERE $1 IS NULL OR mood = $1", [pa.string()]),
        ("SELECT upper(?), ?::FLOAT, ?", [pa.string(), pa.float32(), pa.null()]),
        ("INSERT INTO u VALUES (?, ?, ?, ?)", [pa.int32(), pa.date32(), pa.decimal128(9, 2), pa.string()]),
        ("INSERT INTO u (id) VALUES (1) ON CONFLICT DO UPDATE SET day = ?", [pa.date32()]),
        ("UPDATE u SET price = ? WHERE id = ?", [pa.decimal128(9, 2), pa.int32()]),
        ("CREATE TABLE copied AS FROM u WHERE id = ?", [pa.int32()]),
        ("FROM read_csv(?)", [pa.null()]),
    ],
)
def test_a_parameter_has_the_type_of_what_it_meets(cursor, sql, types):
    cursor.execute("CREATE TABLE u (id INT PRIMARY KEY, day DATE, price DECIMAL(9, 2), mood ENUM('sad', 'glad'))")
    assert cursor.adbc_prepare(sql).types == types
    assert cursor.execute("SELECT (FROM u SELECT count(*)), count(*) FROM (SHOW TABLES)").fetchall() == [(0, 1)]


def test_a_returned_column_is_not_taken_for_the_count(cursor):
    cursor.execute("CREATE TABLE u (id BIGINT)")
    cursor.execute('INSERT INTO u VALUES (?) RETURNING id AS "Count"', pa.record_batch({"id": [7, 8]}))
    assert cursor.fetchall() == [(7,), (8,)]


def test_errors_have_a_state_and_details(cursor):
    error = fails(Code.INVALID_ARGUMENT, "uper", cursor.execute, "SELECT uper('a')")
    details = dict(error.details)
    assert (error.sqlstate, details[b"fletch.sql_offset"]) == ("42000", b"7")
    assert b"upper" in details[b"fletch.hint"]
    assert fails(Code.INVALID_DATA, "12x", cursor.execute, "SELECT '12x'::INTEGER").sqlstate == "22000"
    assert fails(Code.IO, "absent.csv", cursor.execute, "FROM 'absent.csv'").sqlstate == "58030"
    fails(Code.NOT_IMPLEMENTED, "Substrait", cursor.execute, b"plan")
    fails(Code.NOT_IMPLEMENTED, "partitioned", cursor.adbc_execute_partitions, "SELECT 1")


def test_a_result_that_fails_midway_keeps_its_status(cursor):
    cursor.execute("SELECT CASE WHEN i < 4000000 THEN i ELSE error('late') END FROM range(5000000) t(i)")
    assert fails(Code.INVALID_DATA, "late", cursor.fetch_arrow_table).sqlstate == "22000"


def cancel_when_running(cancel):
    def keep_trying():
        for _ in range(1000):
            time.sleep(0.02)
            try:
                return cancel()
            except adbc.ProgrammingError:
                continue

    thread = threading.Thread(target=keep_trying)
    thread.start()
    return thread


def test_cancelling_a_statement_spares_the_others(connection, cursor):
    fails(Code.INVALID_STATE, "nothing to cancel", cursor.adbc_cancel)
    with connection.cursor() as other:
        other.execute("FROM range(5000000)")
        thread = cancel_when_running(cursor.adbc_cancel)
        fails(Code.CANCELLED, "", cursor.execute, f"SELECT sum(range % 7) {ENDLESS}")
        thread.join()
        assert other.fetch_arrow_table().num_rows == 5000000
    assert cursor.execute("SELECT 1").fetchall() == [(1,)]


def test_cancelling_stops_many_short_runs(connection, cursor):
    rows(connection, "CREATE TABLE t AS FROM range(10000)")
    thread = cancel_when_running(cursor.adbc_cancel)
    fails(Code.CANCELLED, "", cursor.executemany, "UPDATE t SET range = ?", pa.table({"a": pa.repeat(1, 100000)}))
    thread.join()
    assert rows(connection, "SELECT max(range) FROM t") == [(9999,)]


def test_cancelling_a_connection_stops_its_results(connection, cursor):
    cursor.execute(ENDLESS)
    connection.adbc_cancel()
    fails(Code.CANCELLED, "", cursor.fetch_arrow_table)


# ---- Transactions and options ----


def test_a_transaction_is_seen_only_once_it_commits(connection):
    with connection.adbc_clone() as writer, writer.cursor() as cursor:
        cursor.adbc_ingest("t", pa.table({"a": [1]}))
        fails(Code.NOT_FOUND, "", connection.adbc_get_table_schema, "t")
        writer.commit()
        cursor.execute("INSERT INTO t VALUES (2)")
        writer.rollback()
        cursor.execute("INSERT INTO t VALUES (3)")
        assert rows(connection, "FROM t") == [(1,)]
        writer.adbc_connection.set_autocommit(True)
        writer.adbc_connection.set_autocommit(False)
        cursor.execute("INSERT INTO t VALUES (4)")
    assert rows(connection, "FROM t") == [(1,), (3,)]
    fails(Code.INVALID_STATE, "autocommit", connection.adbc_connection.commit)
    fails(Code.INVALID_STATE, "autocommit", connection.adbc_connection.rollback)


def test_the_second_of_two_rival_commits_fails(connection, cursor):
    cursor.execute("CREATE TABLE t AS SELECT 1 AS a")
    with connection.adbc_clone() as rival:
        rows(rival, "UPDATE t SET a = 2")
        cursor.execute("UPDATE t SET a = 3")
        assert fails(Code.INTEGRITY, "", rival.commit).sqlstate == "40001"
        assert rows(rival, "FROM t") == [(3,)]


def test_settings_pass_through():
    key = "fletch.memory_limit"

    def expect_limit(connection, megabytes):
        fails(Code.INTERNAL, f"limit is {megabytes}.0 MB", rows, connection, "SELECT repeat('x', 100000000)")

    with dbapi.connect(driver=LIBRARY, db_kwargs={key: "7MB", "fletch.threads": "1"}) as connection:
        expect_limit(connection, 7)
        assert connection.adbc_database.get_option_int("fletch.threads") == 1
        options = connection.adbc_connection
        for value in (3000000, 4e6, "5000000", b"6000000"):
            options.set_options(**{key: value})
            expect_limit(connection, int(value) // 10**6)
            assert options.get_option_float(key) == int(value)
        fails(Code.INVALID_ARGUMENT, "1'; --", options.set_options, **{key: "1'; --"})
        fails(Code.INVALID_ARGUMENT, "threads", options.set_options, **{"fletch.thread": "1"})
        fails(Code.NOT_IMPLEMENTED, "colour", options.set_options, colour="red")
        fails(Code.NOT_FOUND, "colour", options.get_option, "colour")
        assert options.get_option_bytes(key) == b"6000000"
    with dbapi.connect(driver=LIBRARY, conn_kwargs={key: "2MB"}) as connection:
        expect_limit(connection, 2)
    fails(Code.INVALID_ARGUMENT, "threads must be", dbapi.connect, LIBRARY, db_kwargs={"fletch.threads": "0"})


def test_the_standard_options(connection, cursor):
    options = connection.adbc_connection
    assert (connection.adbc_current_catalog, connection.adbc_current_db_schema) == ("memory", "main")
    level, isolation = "adbc.connection.transaction.isolation_level", "adbc.connection.transaction.isolation."
    options.set_options(**{level: isolation + "read_committed"})
    fails(Code.NOT_IMPLEMENTED, "serializable", options.set_options, **{level: isolation + "serializable"})
    fails(Code.INVALID_ARGUMENT, "maybe", options.set_options, **{"adbc.connection.autocommit": "maybe"})
    options.set_options(**{"adbc.connection.readonly": "true"})
    assert fails(Code.INVALID_STATE, "read-only", cursor.execute, "CREATE TABLE t (a INTEGER)").sqlstate == "25006"
    fails(Code.INVALID_STATE, "read-only", cursor.adbc_ingest, "t", pa.table({"a": [1]}))
    assert cursor.execute("SELECT 1").fetchall() == [(1,)]
    assert cursor.adbc_statement.get_option_float("adbc.statement.exec.progress") == 1


def test_notices_are_those_of_the_last_statement(connection):
    rows(connection, "SELECT count(ulr) FROM read_json(?)", (str(ROOT / "examples/logs/*.jsonl"),))
    assert 'no record has a field "ulr"' in connection.adbc_connection.get_option("fletch.notices")
    rows(connection, "SELECT 1")
    assert connection.adbc_connection.get_option("fletch.notices") == ""


# ---- Ingest ----


def test_each_mode_of_ingest(connection, cursor):
    first, second = pa.table({"a": [1], "b": ["x"]}), pa.record_batch({"B": ["y", None], "a": [2, 3]})
    fails(Code.NOT_FOUND, '"t"', cursor.adbc_ingest, "t", first, "append")
    assert cursor.adbc_ingest("t", first, "create_append") == 1
    fails(Code.ALREADY_EXISTS, '"T"', cursor.adbc_ingest, "T", first, "create")
    assert cursor.adbc_ingest("t", second, "append") == 2
    assert cursor.adbc_ingest("t", pa.table({"a": pa.array([4], pa.int8()), "b": [None]}), "create_append") == 1
    assert rows(connection, "FROM t") == [(1, "x"), (2, "y"), (3, None), (4, None)]
    for mode in ("append", "create_append"):
        fails(Code.ALREADY_EXISTS, 'no column "c"', cursor.adbc_ingest, "t", pa.table({"c": [1]}), mode)
        fails(Code.ALREADY_EXISTS, "BIGINT, not DOUBLE", cursor.adbc_ingest, "t", pa.table({"a": [0.5]}), mode)
    assert cursor.adbc_ingest("t", pa.table({"c": [0.5]}), "replace") == 1
    assert rows(connection, "FROM t") == [(0.5,)]
    assert cursor.adbc_ingest("empty", first.slice(0, 0), "replace") == 0
    assert connection.adbc_get_table_schema("empty") == first.schema


@pytest.mark.parametrize(("table", "mode"), [("u", "create"), ("t", "append"), ("t", "replace")])
def test_a_failed_ingest_changes_nothing(connection, cursor, table, mode):
    cursor.adbc_ingest("t", pa.table({"a": [1]}))
    fails(Code.UNKNOWN, "dried up", cursor.adbc_ingest, table, failing_reader(), mode)
    assert (rows(connection, "SHOW TABLES"), rows(connection, "FROM t")) == ([("t",)], [(1,)])


def test_ingest_lets_go_of_batches_as_it_reads(cursor):
    held = []

    def batches():
        for start in range(100):
            held.append(pa.total_allocated_bytes())
            yield pa.record_batch({"a": pa.repeat(start, 10000)})

    assert cursor.adbc_ingest("t", pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches())) == 10**6
    assert max(held) - held[0] < 4 * 10**6


@pytest.mark.parametrize(
    "name", ['a"; DROP TABLE kept; --', "it's", "x.y", "data.csv", "select", "École %_", "rows for t"]
)
def test_names_stay_text(connection, cursor, name):
    quoted = '"' + name.replace('"', '""') + '"'
    cursor.execute("CREATE TABLE kept AS SELECT 1")
    cursor.execute(f"CREATE SCHEMA {quoted}")
    data = pa.table({name: [1]})
    for mode in ("create", "replace", "append"):
        cursor.adbc_ingest(name, data, mode, db_schema_name=name)
    assert rows(connection, f"SELECT {quoted} FROM {quoted}.{quoted}") == [(1,), (1,)]
    assert connection.adbc_get_table_schema(name, db_schema_filter=name) == data.schema
    assert row_counts(connection) == {("main", "kept"): 1, (name, name): 2}


def test_a_temporary_table_is_apart_from_its_namesake(connection, cursor):
    for mode in ("create", "append"):
        cursor.adbc_ingest("t", pa.table({"temporary": [1]}), mode, temporary=True)
        cursor.adbc_ingest("t", pa.table({"lasting": [2]}), mode)
    assert rows(connection, "FROM t") == [(1,), (1,)]
    assert connection.adbc_get_table_schema("t").names == ["temporary"]
    assert connection.adbc_get_table_schema("t", catalog_filter="memory").names == ["lasting"]
    with connection.adbc_clone() as other:
        assert rows(other, "FROM t") == [(2,), (2,)]
    data = pa.table({"a": [1]})
    fails(Code.INVALID_STATE, "temporary", cursor.adbc_ingest, "u", data, db_schema_name="main", temporary=True)


def test_a_result_can_be_ingested_on_its_own_connection(connection, cursor):
    with connection.cursor() as source:
        assert cursor.adbc_ingest("t", source.execute("FROM range(3000000)").fetch_arrow()) == 3000000


# ---- Metadata ----


def required(name, kind):
    return pa.field(name, kind, nullable=False)


def list_of(*fields):
    return pa.list_(pa.struct(fields))


TEXT, SHORT, INT = pa.string(), pa.int16(), pa.int32()
XDBC = {
    **{"data_type": SHORT, "type_name": TEXT, "column_size": INT, "decimal_digits": SHORT, "num_prec_radix": SHORT},
    **{"nullable": SHORT, "column_def": TEXT, "sql_data_type": SHORT, "datetime_sub": SHORT, "char_octet_length": INT},
    **{"is_nullable": TEXT, "scope_catalog": TEXT, "scope_schema": TEXT, "scope_table": TEXT},
    **{"is_autoincrement": pa.bool_(), "is_generatedcolumn": pa.bool_()},
}
COLUMNS = list_of(
    required("column_name", TEXT),
    ("ordinal_position", INT),
    ("remarks", TEXT),
    *((f"xdbc_{name}", kind) for name, kind in XDBC.items()),
)
USAGE = list_of(
    ("fk_catalog", TEXT), ("fk_db_schema", TEXT), required("fk_table", TEXT), required("fk_column_name", TEXT)
)
CONSTRAINTS = list_of(
    ("constraint_name", TEXT),
    required("constraint_type", TEXT),
    required("constraint_column_names", pa.list_(TEXT)),
    ("constraint_column_usage", USAGE),
)
TABLES = list_of(
    required("table_name", TEXT),
    required("table_type", TEXT),
    ("table_columns", COLUMNS),
    ("table_constraints", CONSTRAINTS),
)
OBJECTS = pa.schema(
    {"catalog_name": TEXT, "catalog_db_schemas": list_of(("db_schema_name", TEXT), ("db_schema_tables", TABLES))}
)


def union_of(**members):
    return pa.dense_union([pa.field(name, kind) for name, kind in members.items()])


def checked(stream, schema):
    table = (stream if hasattr(stream, "read_all") else pa.RecordBatchReader.from_stream(stream)).read_all()
    table.validate(full=True)
    assert table.schema == schema
    return table.to_pylist()


def objects(connection, **filters):
    catalogs = checked(connection.adbc_get_objects(**filters), OBJECTS)
    return {catalog["catalog_name"]: catalog["catalog_db_schemas"] for catalog in catalogs}


def tables(connection, **filters):
    return {
        f"{catalog}.{schema['db_schema_name']}.{table['table_name']}": table
        for catalog, schemas in objects(connection, **filters).items()
        for schema in schemas
        for table in schema["db_schema_tables"]
    }


def row_counts(connection, **filters):
    value = union_of(int64=pa.int64(), uint64=pa.uint64(), float64=pa.float64(), binary=pa.binary())
    statistics = list_of(
        required("table_name", TEXT),
        ("column_name", TEXT),
        required("statistic_key", SHORT),
        required("statistic_value", value),
        required("statistic_is_approximate", pa.bool_()),
    )
    schemas = list_of(("db_schema_name", TEXT), required("db_schema_statistics", statistics))
    layout = pa.schema([("catalog_name", TEXT), required("catalog_db_schemas", schemas)])
    return {
        (schema["db_schema_name"], row["table_name"]): row["statistic_value"]
        for catalog in checked(connection.adbc_get_statistics(**filters), layout)
        for schema in catalog["catalog_db_schemas"]
        for row in schema["db_schema_statistics"]
        if (row["column_name"], row["statistic_key"], row["statistic_is_approximate"]) == (None, 6, False)
    }


@pytest.fixture
def shop(connection, cursor):
    cursor.execute("CREATE SCHEMA archive")
    cursor.execute("CREATE SCHEMA bare")
    cursor.execute(
        "CREATE TABLE lines (n INTEGER, id BIGINT, price DECIMAL(9, 2) DEFAULT 5 CHECK (price > 0) CHECK (price < 99), "
        "code VARCHAR UNIQUE, tags VARCHAR[], PRIMARY KEY (id, n))"
    )
    cursor.execute("CREATE TABLE archive.lines AS FROM range(3)")
    cursor.execute("CREATE VIEW latest AS SELECT id FROM lines")
    cursor.execute("CREATE TEMPORARY TABLE cart AS SELECT 1 AS id")
    return connection


def test_info(connection):
    value = union_of(
        string_value=TEXT,
        bool_value=pa.bool_(),
        int64_value=pa.int64(),
        int32_bitmask=INT,
        string_list=pa.list_(TEXT),
        int32_to_int32_list_map=pa.map_(INT, pa.list_(INT)),
    )
    schema = pa.schema([required("info_name", pa.uint32()), ("info_value", value)])
    facts = checked(connection.adbc_connection.get_info([103, 9999, 0, 4, 3]), schema)
    assert [tuple(fact.values()) for fact in facts] == [(103, 1001000), (0, "fletchdb"), (4, False), (3, True)]
    assert connection.adbc_get_info()["vendor_name"] == "fletchdb"
    names = pa.schema([required("statistic_name", TEXT), required("statistic_key", SHORT)])
    assert checked(connection.adbc_get_statistic_names(), names) == []


def test_objects_stop_at_each_depth(shop):
    assert objects(shop, depth="catalogs") == {"memory": None, "temp": None}
    schemas = objects(shop, depth="db_schemas")["memory"]
    assert schemas == [{"db_schema_name": name, "db_schema_tables": None} for name in ("archive", "bare", "main")]
    found = tables(shop, depth="tables")
    assert {name: table["table_type"] for name, table in found.items()} == {
        "memory.archive.lines": "BASE TABLE",
        "memory.main.latest": "VIEW",
        "memory.main.lines": "BASE TABLE",
        "temp.main.cart": "LOCAL TEMPORARY",
    }
    assert all(table["table_columns"] is table["table_constraints"] is None for table in found.values())
    types = checked(shop.adbc_connection.get_table_types(), pa.schema([required("table_type", TEXT)]))
    assert {row["table_type"] for row in types} == {"BASE TABLE", "LOCAL TEMPORARY", "MATERIALIZED VIEW", "VIEW"}


def test_objects_have_columns_and_constraints(shop):
    found = tables(shop)
    lines = found["memory.main.lines"]
    fields = ["column_name", "ordinal_position", "xdbc_type_name", "xdbc_data_type", "xdbc_nullable"]
    assert [tuple(column[field] for field in fields) for column in lines["table_columns"]] == [
        ("n", 1, "INTEGER", 4, 0),
        ("id", 2, "BIGINT", -5, 0),
        ("price", 3, "DECIMAL(9,2)", 3, 1),
        ("code", 4, "VARCHAR", 12, 1),
        ("tags", 5, "VARCHAR[]", 2003, 1),
    ]
    fields = ["column_size", "decimal_digits", "num_prec_radix", "column_def", "is_nullable"]
    assert [lines["table_columns"][2][f"xdbc_{field}"] for field in fields] == [9, 2, 10, "5", "YES"]
    assert sorted((c["constraint_type"], c["constraint_column_names"]) for c in lines["table_constraints"]) == [
        ("CHECK", ["price"]),
        ("CHECK", ["price"]),
        ("PRIMARY KEY", ["id", "n"]),
        ("UNIQUE", ["code"]),
    ]
    assert found["memory.archive.lines"]["table_constraints"] == []


def test_objects_are_filtered(shop):
    assert objects(shop, catalog_filter="") == {}
    assert objects(shop, catalog_filter="m%", db_schema_filter="") == {"memory": []}
    assert list(tables(shop, db_schema_filter="ma_n", table_name_filter="l%s")) == ["memory.main.lines"]
    assert list(tables(shop, table_name_filter="' OR '' = '")) == []
    views = tables(shop, table_types_filter=["VIEW", "LOCAL TEMPORARY", "other"])
    assert list(views) == ["memory.main.latest", "temp.main.cart"]
    assert all([c["column_name"] for c in table["table_columns"]] == ["id"] for table in views.values())
    assert [
        [c["ordinal_position"] for c in t["table_columns"]] for t in tables(shop, column_name_filter="i_").values()
    ] == [
        [],
        [1],
        [2],
        [1],
    ]


def test_table_schemas_and_row_counts(shop):
    assert shop.adbc_get_table_schema("LINES", db_schema_filter="archive") == pa.schema({"range": pa.int64()})
    assert shop.adbc_get_table_schema("latest").names == ["id"]
    fails(Code.NOT_FOUND, "l%", shop.adbc_get_table_schema, "l%")
    assert row_counts(shop) == {("archive", "lines"): 3, ("main", "lines"): 0, ("main", "cart"): 1}
    assert row_counts(shop, db_schema_filter="a%") == {("archive", "lines"): 3}


# ---- Data frames ----


def test_pandas_reads_and_writes():
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, None], "s": ["a", None], "at": pd.to_datetime(["2026-01-02"] * 2)})
    with dbapi.connect(driver=LIBRARY) as connection:
        assert frame.to_sql("my frame", connection, index=False) == 2
        pd.testing.assert_frame_equal(pd.read_sql_table("my frame", connection), frame)
        for if_exists, total in [("append", 6), ("replace", 3), ("delete_rows", 3)]:
            frame.to_sql("my frame", connection, index=False, if_exists=if_exists)
            assert pd.read_sql('SELECT sum(n)::BIGINT AS n FROM "my frame"', connection)["n"].tolist() == [total]
        with pytest.raises(ValueError, match="already exists"):
            frame.to_sql("my frame", connection)


def test_polars_reads_and_writes():
    frame = pl.DataFrame({"n": [1, 2], "s": ["a string that is long", None], "l": [[1], []], "o": [{"k": 1}, None]})
    with dbapi.connect(driver=LIBRARY) as connection:
        for if_table_exists in ("append", "replace", "append"):
            assert frame.write_database("t", connection, if_table_exists=if_table_exists) == 2
        assert pl.read_database("FROM t", connection).equals(pl.concat([frame, frame]))
        options = {"parameters": (2,)}
        assert pl.read_database("SELECT n FROM t WHERE n = ?", connection, execute_options=options).rows() == [(2,)] * 2
