"""Statistics, page indexes and Bloom filters lose no row, and do skip: what they should skip is made unreadable."""

import datetime
import math
import operator
import random
import struct
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fletch_cli import error_of, rows
from parquet_footer import BINARY, I64, STRUCT, TRUE, Editor, encode

OPERATORS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)

# By name: the Arrow type, the SQL type, and a value that grows with a number from -60 to 60.
KINDS = {
    "int8": (pa.int8(), "TINYINT", lambda n: 2 * n),
    "uint16": (pa.uint16(), "USMALLINT", lambda n: 2**15 + 500 * n),
    "uint32": (pa.uint32(), "UINTEGER", lambda n: 2**31 + n),
    "int64": (pa.int64(), "BIGINT", lambda n: n << 50),
    "uint64": (pa.uint64(), "UBIGINT", lambda n: 2**63 + n),
    "float16": (pa.float16(), "FLOAT", lambda n: n / 4),
    "double": (pa.float64(), "DOUBLE", lambda n: n / 8),
    "decimal": (pa.decimal128(9, 2), "DECIMAL(9,2)", lambda n: Decimal(n * 129) / 100),
    "long decimal": (pa.decimal128(30, 2), "DECIMAL(30,2)", lambda n: Decimal(n * 10**20)),
    "date": (pa.date32(), "DATE", lambda n: EPOCH.date() + datetime.timedelta(n)),
    "time": (pa.time32("ms"), "TIME", lambda n: datetime.time(0, *divmod(n + 60, 60))),
    "zoned": (pa.timestamp("ms", "UTC"), "TIMESTAMPTZ", lambda n: EPOCH + datetime.timedelta(milliseconds=n)),
    "text": (pa.string(), "VARCHAR", lambda n: f"a prefix of some length {chr(0x7E + n) if n > -30 else n + 70}"),
    "uuid": (pa.uuid(), "UUID", lambda n: uuid.UUID(int=2**127 + (n << 100))),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.parquet"


def write(path, values, **options):
    pq.write_table(pa.table({"id": range(len(values)), "x": values}), path, **options)


def write_pages(path, values, rows_per_page=10, **options):
    write(path, values, write_page_index=True, max_rows_per_page=rows_per_page, write_batch_size=1, **options)


def ids(path, condition, **settings):
    return [row[0] for row in rows(f"SELECT id FROM '{path}' WHERE {condition}", **settings)]


@pytest.mark.parametrize("kind", KINDS)
def test_no_row_is_lost(path, kind):
    arrow_type, sql_type, value_of = KINDS[kind]
    rng = random.Random(kind)
    numbers = [None if 20 <= i < 35 or rng.random() < 0.1 else i - 55 + rng.randint(-3, 3) for i in range(110)]
    stored = [None if n is None else value_of(n).bytes if kind == "uuid" else value_of(n) for n in numbers]
    write_pages(path, pa.array(stored, arrow_type), 5, row_group_size=25, bloom_filter_options={"x": {"ndv": 25}})
    for name, holds in OPERATORS.items():
        for pivot in (0, rng.choice([n for n in numbers if n is not None])):
            expected = [i for i, n in enumerate(numbers) if n is not None and holds(n, pivot)]
            assert ids(path, f"x {name} '{value_of(pivot)}'::{sql_type}") == expected, (name, pivot)
    assert ids(path, "x IS NULL") == [i for i, n in enumerate(numbers) if n is None]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("by", ["statistics", "bloom"])
def test_every_kind_skips_groups(path, kind, by):
    arrow_type, sql_type, value_of = KINDS[kind]
    if by == "bloom" and kind == "float16":
        pytest.skip("half floats are not looked up in Bloom filters")
    stored = [value_of(n).bytes if kind == "uuid" else value_of(n) for n in range(-30, 30)]
    bloom = {"write_statistics": False, "bloom_filter_options": {"x": {"ndv": 500}}} if by == "bloom" else {}
    write(path, pa.array(stored, arrow_type), row_group_size=20, **bloom)
    with Editor(path) as file:
        file.spoil_groups(kept=[1])
    assert ids(path, f"x IN ('{value_of(-3)}'::{sql_type}, '{value_of(4)}'::{sql_type})") == [27, 34]
    assert str(path) in error_of(f"FROM '{path}'")


def test_bloom_filters_of_duckdb(path):
    columns = {"a": "(n - 9)::TINYINT", "b": "n::UINTEGER", "c": "'v' || n", "d": "(n / 2)::FLOAT"}
    columns |= {"e": "(n - 9)::DECIMAL(4,1)", "f": "(n - 9)::DECIMAL(25,1)", "g": "md5(n::VARCHAR)::UUID"}
    listed = ", ".join(f"{value} AS {name}" for name, value in columns.items())
    duckdb.sql(f"COPY (SELECT range AS id, range % 20 AS n, {listed} FROM range(1000)) TO '{path}'")
    for name in columns:
        value, kind = duckdb.sql(f"SELECT {name}::VARCHAR, typeof({name}) FROM '{path}' WHERE id = 3").fetchall()[0]
        assert ids(path, f"{name} = '{value}'::{kind}") == list(range(3, 1000, 20)), name


def test_nan_and_zeros(path):
    values = [1.0, math.nan, 2.0, 3.0] + [math.nan] * 4 + [-0.0] * 4 + [0.0] * 4
    write_pages(path, values, 2, row_group_size=4, bloom_filter_options={"x": {"ndv": 100}})
    nans = [1, 4, 5, 6, 7]
    assert ids(path, "x > 100") == ids(path, "x = 'nan'::DOUBLE") == nans
    assert ids(path, "x < 100") == [i for i in range(16) if i not in nans]
    assert ids(path, "x = 0") == ids(path, "x = '-0.0'::DOUBLE") == list(range(8, 16))
    assert rows(f"SELECT isnan(x) FROM (SELECT x FROM '{path}' ORDER BY x DESC LIMIT 5)") == [(True,)] * 5


def test_nan_in_one_bound_spoils_both(path):
    write(path, [1.0, math.nan, 9.0])
    with Editor(path) as file:
        file.column(0, 1)[12][1] = {5: [BINARY, struct.pack("<d", math.nan)], 6: [BINARY, struct.pack("<d", 9)]}
    assert ids(path, "x < 2") == [0]


@pytest.mark.parametrize("highest", [b"b", b"a\xc4"])
def test_truncated_bounds(path, highest):
    write(path, ["aa", "aé and more", "ab"])
    with Editor(path) as file:
        file.column(0, 1)[12][1] = {3: [I64, 0], 5: [BINARY, highest], 6: [BINARY, b"a"]}
    assert ids(path, "x = 'aé and more'") == ids(path, "x > 'aé'") == [1]
    assert ids(path, "x = 'a'") == []
    assert rows(f"SELECT min(x), max(x) FROM '{path}'") == [("aa", "aé and more")]


@pytest.mark.parametrize(
    ("values", "lowest", "highest", "wanted"),
    [
        (pa.array(["a", "z", "é"]), "é".encode(), b"z", "'a'"),
        (pa.array([1, 5, 2**31], pa.uint32()), struct.pack("<I", 2**31), struct.pack("<I", 5), "1"),
        (pa.array([1, 127, 128], pa.decimal128(4, 0)), b"\x00\x80", b"\x00\x7f", "1"),
    ],
)
@pytest.mark.parametrize("fields", [(2, 1), (6, 5)], ids=["deprecated", "no declared order"])
def test_bounds_in_signed_order_are_ignored(path, values, lowest, highest, wanted, fields):
    write(path, values)
    with Editor(path) as file:
        file.column(0, 1)[12][1] = {fields[0]: [BINARY, lowest], fields[1]: [BINARY, highest]}
        del file.footer[7]
    assert ids(path, f"x = {wanted}") == [0]


def test_deprecated_bounds_of_signed_numbers_skip(path):
    write(path, range(-10, 10), row_group_size=10)
    with Editor(path) as file:
        for group in range(2):
            statistics = file.column(group, 1)[12]
            statistics[1] = {1: statistics[1][5], 2: statistics[1][6]}
        file.spoil_groups(kept=[0])
    assert ids(path, "x = -4") == [6]


def test_unknown_order_is_ignored(path):
    write(path, [1, 2, 3])
    with Editor(path) as file:
        file.column(0, 1)[12][1] = {5: [BINARY, struct.pack("<q", 1)], 6: [BINARY, struct.pack("<q", 1)]}
        file.footer[7][1][1][1] = {99: [STRUCT, {}]}
    assert ids(path, "x = 3") == [2]


@pytest.mark.parametrize(
    ("writer", "values", "bound", "condition"),
    [
        (b"parquet-mr version 1.6.0 (build 1)", pa.array(["b", "c"]), b"c", "x = 'b'"),
        (b"parquet-cpp version 1.5.1-SNAPSHOT", pa.array([1, 2], pa.decimal128(4, 0)), b"\0\2", "x = 1"),
        (b"parquet-cpp-arrow version 5.0.0", pa.array([None, {"y": 1}]), struct.pack("<q", 1), "x.y IS NULL"),
    ],
)
def test_faults_of_known_writers(path, writer, values, bound, condition):
    write(path, values)
    with Editor(path) as file:
        file.column(0, 1)[12][1] = {3: [I64, 0], 5: [BINARY, bound], 6: [BINARY, bound]}
        file.footer[6][1] = writer
    assert ids(path, condition) == [0]


def test_null_counts(path):
    write(path, [None] * 3 + [1, None, 1] + [1] * 3, row_group_size=3)
    original = path.read_bytes()
    for condition, kept, expected in [("x IS NULL", [0, 1], [0, 1, 2, 4]), ("x = 1", [1, 2], [3, 5, 6, 7, 8])]:
        path.write_bytes(original)
        with Editor(path) as file:
            file.spoil_groups(kept)
        assert ids(path, condition) == expected


def test_a_missing_null_count_is_not_zero(path):
    write(path, [1, None, 1])
    with Editor(path) as file:
        del file.column(0, 1)[12][1][3]
    assert ids(path, "x IS NULL") == [1]
    assert ids(path, "x = 1") == [0, 2]


def test_fields_of_structs_and_values_of_maps(path):
    kind = pa.struct({"y": pa.int64(), "m": pa.map_(pa.string(), pa.int64())})
    values = [None if i == 12 else {"y": i, "m": [("odd" if i % 2 else "even", i // 10)]} for i in range(30)]
    write(path, pa.array(values, kind), row_group_size=10)
    assert ids(path, "x.y IS NULL") == [12]
    assert ids(path, "x.m['even'] IS NULL") == sorted([12, *range(1, 30, 2)])
    with Editor(path) as file:
        file.spoil_groups(kept=[1])
    assert ids(path, "x.y BETWEEN 11 AND 13") == [11, 13]
    assert ids(path, "x.m['odd'] = 1") == [11, 13, 15, 17, 19]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    ("condition", "pages", "expected"),
    [
        ("x BETWEEN 28 AND 31", [2, 3], [28, 29, 30, 31]),
        ("x = 5 OR id = 95", [0, 9], [5, 95]),
        ("x > 17 AND id < 19", [1], [18]),
        ("x IS NULL", [5], list(range(50, 60))),
        ("x = 55", [], []),
    ],
)
def test_page_indexes_skip(path, version, condition, pages, expected):
    write_pages(path, [None if 50 <= i < 60 else i for i in range(100)], data_page_version=version)
    with Editor(path) as file:
        file.spoil_pages(0, pages)
        file.spoil_pages(1, pages)
    assert ids(path, condition) == ids(path, condition, batch_rows=3) == expected
    assert str(path) in error_of(f"FROM '{path}'")


def test_a_page_wrongly_marked_as_null_is_read(path):
    write_pages(path, range(30))
    with Editor(path) as file:
        chunk = file.chunk(0, 1)
        index = file.struct_at(chunk[6][1])
        index[1][1][1][1] = bytes([TRUE])
        index[2][1][1][1] = index[3][1][1][1] = b""
        chunk[6][1], chunk[7][1] = len(file.body), len(encode(index))
        file.body += encode(index)
    assert ids(path, "x = 15") == [15]


def test_malformed_indexes_and_filters_are_passed_over(path):
    write_pages(path, range(30), bloom_filter_options={"x": {"ndv": 30}})
    with Editor(path) as file:
        for offset in (file.chunk(0, 0)[4], file.chunk(0, 1)[6], file.column(0, 1)[14]):
            file.spoil(offset[1], 8)
    assert ids(path, "x = 15 AND id > 12") == [15]


def test_top_n_starts_from_the_group_that_fills_it(path):
    write(path, range(20000), row_group_size=2500)
    with Editor(path) as file:
        file.spoil_groups(kept=[7])
    assert rows(f"SELECT id FROM '{path}' WHERE x >= 0 ORDER BY x DESC LIMIT 2 OFFSET 2498") == [(17501,), (17500,)]


@pytest.mark.parametrize(
    "rest, first_id",
    [
        ("ORDER BY x DESC LIMIT 1 OFFSET 10", 19),
        ("WHERE x % 10 = 0 ORDER BY x DESC LIMIT 1 OFFSET 1", 10),
        ("WHERE x % 10 + random() < 1 ORDER BY x DESC LIMIT 1 OFFSET 1", 10),
    ],
)
def test_top_n_reads_on_where_a_group_does_not_fill_it(path, rest, first_id):
    write(path, range(30), row_group_size=10)
    assert rows(f"SELECT id FROM '{path}' {rest}") == [(first_id,)]


def test_top_n_does_not_count_on_nulls(path):
    write(path, [*range(29), None], row_group_size=10)
    assert rows(f"SELECT id FROM '{path}' ORDER BY x DESC LIMIT 1 OFFSET 9") == [(19,)]


def test_top_n_skips_groups_as_its_bound_tightens(path):
    write(path, range(20000), row_group_size=2500)
    with Editor(path) as file:
        file.spoil_groups(kept=range(4))
    assert rows(f"SELECT id FROM '{path}' ORDER BY x LIMIT 2", threads=1) == [(0,), (1,)]
