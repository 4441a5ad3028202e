"""The Parquet that we write, as pyarrow, DuckDB, Polars and our own reader see it."""

import decimal
import itertools
import json
import math
import random
import struct

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fletch_cli import error_of, output_of, rows, table
from test_parquet_read import random_table

CODECS = ["snappy", "zstd", "gzip", "lz4_raw", "brotli", "uncompressed"]
ORACLE = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.parquet"


def write(path, query, options="", **settings):
    output_of(f"COPY ({query}) TO '{path}' (FORMAT parquet{options and ', '}{options})", **settings)
    return pq.read_metadata(path)


def query_of(path, data):
    source = path.with_suffix(".arrows")
    with pa.ipc.new_stream(source, data.schema) as stream:
        stream.write_table(data)
    return f"FROM '{source}'"


def assert_all_read(path, data):
    readers = {
        "pyarrow": pq.read_table(path, page_checksum_verification=True),
        "duckdb": ORACLE.sql(f"FROM '{path}'").to_arrow_table(),
        "polars": pl.read_parquet(path).to_arrow(),
        "fletch": table(f"FROM '{path}'"),
    }
    for reader, got in readers.items():
        assert got.column_names == data.column_names
        for name in data.column_names:
            assert got[name].equals(data[name]) or got[name].to_pylist() == data[name].to_pylist(), (reader, name)


def chunks_of(metadata, group=0):
    chunks = map(metadata.row_group(group).column, range(metadata.num_columns))
    return {chunk.path_in_schema: chunk for chunk in chunks}


def read_thrift(data, start):
    """The struct at `start`, as a dict by field id. No peer shows page indexes."""
    stream = iter(memoryview(data)[start:])

    def varint():
        number = 0
        for shift in itertools.count(0, 7):
            byte = next(stream)
            number |= (byte & 127) << shift
            if byte < 128:
                return number

    def value(kind):
        if kind <= 3:
            return next(stream)
        if kind <= 6:
            number = varint()
            return number >> 1 ^ -(number & 1)
        if kind == 8:
            return bytes(itertools.islice(stream, varint()))
        if kind == 9:
            header = next(stream)
            return [value(header & 15) for _ in range(varint() if header >> 4 == 15 else header >> 4)]
        fields, number = {}, 0
        while header := next(stream):
            number = number + (header >> 4) if header >> 4 else value(4)
            fields[number] = header & 15 == 1 if header & 15 <= 2 else value(header & 15)
        return fields

    return value(12)


def stored_chunks(path):
    """For each column of the first row group: its metadata, its column index or None, and its pages."""
    data = path.read_bytes()
    footer = read_thrift(data, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    for chunk in footer[4][0][1]:
        pages = [(page[3], read_thrift(data, page[1])) for page in read_thrift(data, chunk[4])[1]]
        yield chunk[3], read_thrift(data, chunk[6]) if 6 in chunk else None, pages


@pytest.mark.parametrize("seed", range(18))
def test_random_tables(path, seed):
    rng = random.Random(seed)
    data = random_table(rng, rng.choice([1, 130, 2500]))
    limit = rng.choice(
        ["ROW_GROUP_SIZE 64", "ROW_GROUP_SIZE 999", "ROW_GROUP_SIZE_BYTES '40KB'", "ROW_GROUP_SIZE 9999"]
    )
    options = f"COMPRESSION {CODECS[seed % 6]}, {limit}, PARQUET_VERSION {rng.choice(['V1', 'V2', 'V2'])}"
    query = query_of(path, data) + rng.choice(["", " ORDER BY id"])
    write(path, query, options, threads=1)
    assert_all_read(path, data)
    first = path.read_bytes()
    write(path, query, options, threads=4, batch_rows=rng.choice([3, 65, 700]))
    assert path.read_bytes() == first


def test_lists_out_of_order_and_constants(path):
    query = """SELECT l[2:] AS rest, [l, NULL, [], l] AS twice, {a: [7, NULL], b: NULL::INT[]} AS constant
               FROM (SELECT [i, NULL, i + 1, i + 2][:i % 5] AS l FROM range(5000) t(i) WHERE i % 3 > 0)"""
    path.write_bytes(output_of(query, output="parquet"))
    assert_all_read(path, ORACLE.sql(query).to_arrow_table())


@pytest.mark.parametrize("bits", [32, 64])
def test_deltas_of_every_width(path, bits):
    """The stretches that are sampled are smooth, so all the others are written as deltas too."""
    rng, half = random.Random(bits), 2 ** (bits - 1)
    noise = [(rng.getrandbits(width) + half) % (2 * half) - half for width in range(bits + 1) for _ in range(160)]
    noise += [-half, half - 1, -half, 0, half - 1]
    numbers = [*range(half - 400, half), *noise, *range(-half, 3 * len(noise) - half)]
    data = pa.table({"n": pa.array(numbers, f"int{bits}")})
    assert "DELTA_BINARY_PACKED" in chunks_of(write(path, query_of(path, data)))["n"].encodings
    assert_all_read(path, data)


def test_each_column_gets_the_encoding_that_suits_it(path):
    expected = {
        "i": "DELTA_BINARY_PACKED",
        "i / 7": "PLAIN",
        "i % 3 = 0": "PLAIN",
        "(i::HUGEINT * i * i * 6364136223846793005 % 9223372036854775783)::BIGINT": "PLAIN",
        "i * i % 11 * 1000": "RLE_DICTIONARY",
        "'unique ' || i": "DELTA_LENGTH_BYTE_ARRAY",
        "'comes again much later ' || i % 9000": "RLE_DICTIONARY",
        "repeat('long ', 30) || i % 1500": "RLE_DICTIONARY",
        "CASE WHEN i < 9000 THEN 'same at first' ELSE 'then not ' || i END": "DELTA_LENGTH_BYTE_ARRAY",
        "CASE WHEN i > 45000 THEN 'after empty pages ' || i // 100 END": "RLE_DICTIONARY",
        "CASE WHEN i > 45000 THEN 'after empty pages ' || i END": "DELTA_LENGTH_BYTE_ARRAY",
        "CASE WHEN i > 45000 THEN i END": "DELTA_BINARY_PACKED",
    }
    query = f"SELECT {', '.join(f'{item} AS c{n}' for n, item in enumerate(expected))} FROM range(50000) t(i)"
    assert [chunk.encodings[-1] for chunk in chunks_of(write(path, query)).values()] == list(expected.values())
    assert_all_read(path, ORACLE.sql(query).to_arrow_table())
    chunks = chunks_of(write(path, query, "PARQUET_VERSION V1")).values()
    assert {chunk.encodings[-1] for chunk in chunks} == {"PLAIN", "RLE_DICTIONARY"}


SQL_VALUES = {
    "BOOLEAN": ["false", "true"],
    "TINYINT": ["-128", "127"],
    "SMALLINT": ["-32768", "32767"],
    "INTEGER": ["-2147483648", "2147483647"],
    "BIGINT": ["-9223372036854775808", "9223372036854775807"],
    "UTINYINT": ["1", "255"],
    "USMALLINT": ["1", "65535"],
    "UINTEGER": ["1", "4294967295"],
    "UBIGINT": ["1", "18446744073709551615"],
    "FLOAT": ["-inf", "-1.5", "0.25"],
    "DOUBLE": ["-2.5", "-1.5", "inf"],
    "DECIMAL(9,2)": ["-9999999.99", "1.25"],
    "DECIMAL(18,3)": ["-1.125", "999999999999999.999"],
    "DECIMAL(38,1)": ["-" + "9" * 37 + ".9", "-1.5", "2.5"],
    "DATE": ["1969-12-31", "2026-01-02"],
    "TIME": ["00:00:00", "23:59:59.999999"],
    "TIMESTAMP_MS": ["1969-12-31 23:59:59.999", "2026-01-02 03:04:05.678"],
    "TIMESTAMP": ["1969-12-31 23:59:59.999999", "2026-01-02 03:04:05"],
    "TIMESTAMP_NS": ["1969-12-31 23:59:59.999999999", "2026-01-02 03:04:05"],
    "TIMESTAMPTZ": ["1969-12-31 23:59:59+00", "2026-01-02 03:04:05.5+02"],
    "UUID": ["00000000-0000-0000-0000-0000000000ff", "ff112233-4455-6677-8899-aabbccddeeff"],
    "VARCHAR": ["", "a text that is not short", "é"],
    "BLOB": ["\\x00", "\\xFF\\x00"],
    "JSON": ["[1, 2]", '{"a": null}'],
    "INTERVAL": ["1 year 2 days 00:00:00.003", "1193 hours"],
}


@pytest.mark.parametrize("repeats", [1, 40])
def test_types_and_bounds_are_as_duckdb_writes_them(path, repeats):
    lists = {name: ", ".join(f"'{text}'::{name}" for text in texts) for name, texts in SQL_VALUES.items()}
    items = ", ".join(f'[{values}][i % 4 + 1] AS "{name}"' for name, values in lists.items())
    query, theirs = f"SELECT {items} FROM range({4 * repeats}) t(i)", path.with_name("duckdb.parquet")
    chunks = chunks_of(write(path, query))
    ORACLE.execute(f"COPY ({query}) TO '{theirs}'")
    assert pq.read_table(path).equals(pq.read_table(theirs))
    assert ORACLE.sql(f"FROM '{path}'").to_arrow_table().equals(ORACLE.sql(f"FROM '{theirs}'").to_arrow_table())
    assert rows(f"FROM '{path}'") == rows(query)
    del chunks["INTERVAL"]
    for name, chunk in chunks.items():
        values = pq.read_table(path, columns=[name])[name]
        assert chunk.statistics.null_count == values.null_count
        ours, expected = chunk.statistics, chunks_of(pq.read_metadata(theirs))[name].statistics
        if "nanoseconds" in str(expected.logical_type):  # Python's own times cannot hold them.
            assert (ours.min_raw, ours.max_raw) == (expected.min_raw, expected.max_raw), name
        elif expected.has_min_max:
            assert (ours.min, ours.max) == (expected.min, expected.max), name
        else:
            assert (ours.min, ours.max) == (float(SQL_VALUES[name][0]), float(SQL_VALUES[name][-1]))
    write(path, f'SELECT * EXCLUDE ("INTERVAL", "JSON") FROM ({query})')
    assert pl.read_parquet(path).equals(pl.from_arrow(pq.read_table(path, arrow_extensions_enabled=False)))


def test_types_that_come_back_as_others(path):
    write(
        path,
        f"""SELECT -{"9" * 38}::HUGEINT AS h, '2026-01-02 03:04:05'::TIMESTAMP_S AS s, NULL AS n, [NULL] AS l,
                   (1, 'a') AS pair, 1 AS same, 2 AS same""",
    )
    (got,) = pq.read_table(path).to_pylist()
    assert str(got.pop("s")) == "2026-01-02 03:04:05"
    assert got == {"h": 1 - 10**38, "n": None, "l": [None], "pair": {"v1": 1, "v2": "a"}, "same": 1, "same_1": 2}
    assert pq.read_schema(path).field("n").type == pa.null()
    assert pq.read_metadata(path).metadata is None


def test_arrow_types_survive(path):
    zoned = pa.timestamp("ns", "Europe/Berlin")
    columns = {unit: pa.array([-5, None, 2**33], pa.duration(unit)) for unit in ["s", "ms", "us", "ns"]}
    columns |= {
        "zoned": pa.array([1, None, -1], zoned),
        "inside": pa.array([[("k", [{"at": 1}])], None, []], pa.map_(pa.string(), pa.list_(pa.struct({"at": zoned})))),
        "clock": pa.array([1, None, 86399999999999], pa.time64("ns")),
        "wide": pa.array([decimal.Decimal(1 - 10**76), None, decimal.Decimal(7)], pa.decimal256(76, 0)),
    }
    data = pa.table(columns)
    bounds = chunks_of(write(path, query_of(path, data)))["wide"].statistics
    assert (bounds.min, bounds.max) == (1 - 10**76, 7)
    assert pq.read_table(path).equals(data)
    assert table(f"FROM '{path}'").equals(data)
    assert rows(f"SELECT us::VARCHAR FROM '{path}' WHERE us = INTERVAL '-5 microseconds'") == [("-00:00:00.000005",)]
    write(path, f"SELECT ms, ns, zoned, {{v: 1::VARIANT}} AS v {query_of(path, data)}")
    assert pq.read_table(path, columns=["ms", "ns", "zoned"]).equals(data.select(["ms", "ns", "zoned"]))
    write(path, f"SELECT ms, ns, zoned {query_of(path, data)}")
    assert pl.read_parquet(path).to_arrow().equals(data.select(["ms", "ns", "zoned"]))


def test_json_of_mixed_kinds(path):
    rng = random.Random(1)
    kinds = [1, -2.5, "text", True, None, [1, "a", None], {"a": {"b": [2**40]}, "c": "é"}]
    records = [{"v": rng.choice(kinds), "s": {"l": rng.sample(kinds, rng.randrange(3))}} for _ in range(3000)]
    source = path.with_suffix(".jsonl")
    source.write_text("".join(json.dumps(record) + "\n" for record in records))
    expected = [(record["v"], record["s"]) for record in records]
    write(path, f"FROM '{source}'", chunk_bytes=5000)
    assert ORACLE.sql(f"FROM '{path}'").fetchall() == expected
    assert rows(f"FROM '{path}'") == expected
    assert "Variant" in str(pq.ParquetFile(path).schema)

    def parsed(text):
        return text and json.loads(text)

    write(path, f"FROM '{source}'", "VARIANT_AS_JSON true")
    assert [(parsed(v), {"l": list(map(parsed, s["l"]))}) for v, s in pl.read_parquet(path).rows()] == expected


def test_a_struct_with_no_fields_is_json(path):
    write(path, query_of(path, pa.table({"s": pa.array([{}, None], pa.struct([]))})))
    assert pq.read_table(path)["s"].to_pylist() == ["{}", None]


def test_no_rows(path):
    assert write(path, "SELECT 1 AS a, ['x'] AS b WHERE false").num_row_groups == 0
    assert_all_read(path, pa.table({"a": [], "b": []}))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (f"1{'0' * 38}::HUGEINT", f"HUGEINT 1{'0' * 38} as Parquet, where it has at most 38 digits"),
        ("INTERVAL '-1 day'", "INTERVAL -1 day as Parquet"),
        ("INTERVAL '-1 month'", "no negative part"),
        ("INTERVAL '1 microsecond'", "whole milliseconds"),
        ("INTERVAL '1194 hours'", "up to 1193 hours"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error(path, value, message):
    error = error_of(f"COPY (SELECT {{inner: [{value}]}} AS x) TO '{path}'")
    assert message in error
    assert 'in column "x.inner"' in error
    assert not path.exists()


@pytest.mark.parametrize(
    ("value", "lowest", "highest"),
    [
        ("a" * 64, b"a" * 64, b"a" * 64),
        ("a" * 65, b"a" * 64, b"a" * 63 + b"b"),
        ("a" * 63 + "éz", b"a" * 63, b"a" * 62 + b"b"),
        ("\x7f" * 65, b"\x7f" * 64, ("\x7f" * 63 + "\x80").encode()),
        ("\ud7ff" * 30, ("\ud7ff" * 21).encode(), ("\ud7ff" * 20 + "\ue000").encode()),
        ("a" + "\U0010ffff" * 20, ("a" + "\U0010ffff" * 15).encode(), b"b"),
        ("\U0010ffff" * 20, None, None),
        (b"\x01" + b"\xff" * 70, b"\x01" + b"\xff" * 63, b"\x02"),
        (b"\xff" * 70, None, None),
    ],
    ids=range(9),
)
def test_long_bounds_are_shortened(path, value, lowest, highest):
    write(path, query_of(path, pa.table({"x": [value]})))
    ((column, index, _),) = stored_chunks(path)
    statistics = column[12]
    assert (statistics.get(6), statistics.get(5)) == (lowest, highest)
    if lowest:
        assert (index[2], index[3]) == ([lowest], [highest])
        assert statistics[7] == statistics[8] == (lowest == highest)
    else:
        assert index is None


def test_zeros_and_nan(path):
    columns = {"plus": [0.0] * 4, "minus": [-0.0] * 4, "both": [0.0, -0.0] * 2, "nan": [1.0, math.nan, 2.0, math.nan]}
    write(path, query_of(path, pa.table(columns)))
    assert repr(pq.read_table(path).to_pydict()) == repr(columns)
    *zeros, (with_nan, index, _) = stored_chunks(path)
    for column, pages, _ in zeros:
        assert (column[12][6], column[12][5], column[12][9]) == (struct.pack("<d", -0.0), struct.pack("<d", 0.0), 0)
        assert (pages[2], pages[3], pages[8]) == ([column[12][6]], [column[12][5]], [0])
    assert (with_nan[12], index) == ({3: 0, 9: 2}, None)
    assert ORACLE.sql(f"SELECT count(*) FROM '{path}' WHERE nan > 5").fetchall() == [(2,)]


def test_page_indexes_describe_their_pages(path):
    unordered, ascending, descending, is_true = 0, 1, 2, 1
    query = """SELECT i - 30000 AS up, 'key ' || (999 - i // 100) AS down, abs(i - 30000) AS valley,
                      CASE WHEN i > 30000 THEN repeat('x', 50) || i END AS late, [i, NULL, i + 1][:i % 4] AS list
               FROM range(70000) t(i)"""
    write(path, query)
    columns = ORACLE.sql(query).to_arrow_table().to_pydict().values()
    orders = [ascending, descending, unordered, ascending, ascending]
    for (_, index, pages), values, order in zip(stored_chunks(path), columns, orders, strict=True):
        assert len(pages) > 2
        assert index[4] == order
        ends = [start for start, _ in pages[1:]] + [len(values)]
        for page, ((start, header), end) in enumerate(zip(pages, ends, strict=True)):
            entries = [x for row in values[start:end] for x in (row or [None] if isinstance(row, list) else [row])]
            present = [x for x in entries if x is not None]
            assert header[5][1] == len(entries)
            assert (index[1][page] == is_true, index[5][page]) == (not present, len(entries) - len(present))
            for stored, bound in [
                (index[2][page], min(present, default="")),
                (index[3][page], max(present, default="")),
            ]:
                assert stored == (bound.encode() if isinstance(bound, str) else struct.pack("<q", bound))
    assert rows(f"SELECT list FROM '{path}' WHERE up = 11003") == [([41003, None, 41004],)]


def test_a_huge_row_gets_a_page_of_its_own(path):
    query = "SELECT repeat('x', CASE WHEN i = 700 THEN 3000000 ELSE 1 END) || i AS s FROM range(2000) t(i)"
    write(path, query)
    ((_, _, pages),) = stored_chunks(path)
    assert {700, 701} <= {start for start, _ in pages}
    assert_all_read(path, ORACLE.sql(query).to_arrow_table())


def test_bloom_filters(path):
    query = """SELECT 'k' || i % 50 * 2 AS word, (i % 50 * 20)::INT AS sparse, i % 50 AS dense, {id: i * 2} AS s,
                      'u' || i * 2 AS key FROM range(5000) t(i)"""

    def filtered(options):
        write(path, query, options)
        sql = f"SELECT path_in_schema FROM parquet_metadata('{path}') WHERE bloom_filter_offset IS NOT NULL"
        return [name for (name,) in ORACLE.sql(sql).fetchall()]

    def excluded(column, values):
        probe = f"SELECT bloom_filter_excludes FROM parquet_bloom_probe('{path}', '{column}', ?)"
        return sum(ORACLE.execute(probe, [value]).fetchall()[0][0] for value in values)

    assert filtered("") == ["word", "sparse"]
    assert filtered("WRITE_BLOOM_FILTER false") == []
    assert filtered("BLOOM_FILTER_COLUMNS ['key', 's.id']") == ["word", "sparse", "s, id", "key"]
    for column, make in [("word", "k{}".format), ("sparse", lambda n: n * 10), ("key", "u{}".format)]:
        assert excluded(column, map(make, range(0, 100, 2))) == 0
        assert excluded(column, map(make, range(1, 100, 2))) >= 46
    assert rows(f"SELECT key FROM '{path}' WHERE s.id = 9998") == [("u9998",)]


def test_row_groups_end_at_their_limits(path):
    def sizes(query, options="", **settings):
        metadata = write(path, query, options, **settings)
        return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]

    assert sizes("FROM range(130000)") == [122880, 7120]
    assert sizes("FROM range(5000)", "ROW_GROUP_SIZE 2500") == [2500, 2500]
    assert sizes("FROM range(2500)", "ROW_GROUP_SIZE_BYTES '9KB'") == [1000, 1000, 500]  # 8 bytes and a level each.
    wide = "SELECT repeat('x', 1000) || i FROM range(60000) t(i)"
    assert sum(sizes(wide, memory_limit="48MB", threads=2)) == 60000


def test_codecs_levels_and_metadata(path):
    query = "SELECT 'row ' || i * i AS s FROM range(5000) t(i)"
    names = [chunks_of(write(path, query, f"CODEC '{codec}'"))["s"].compression for codec in CODECS]
    assert names == ["SNAPPY", "ZSTD", "GZIP", "LZ4", "BROTLI", "UNCOMPRESSED"]
    fast, small = (write(path, query, f"COMPRESSION zstd, COMPRESSION_LEVEL {level}") for level in [-5, 19])
    assert chunks_of(small)["s"].total_compressed_size < chunks_of(fast)["s"].total_compressed_size
    metadata = write(path, query, "KV_METADATA {text: 'é', number: 42, bytes: '\\xFF'::BLOB}").metadata
    assert metadata == {b"text": "é".encode(), b"number": b"42", b"bytes": b"\xff"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("COMPRESSION lzo", 'compression "lzo"'),
        ("COMPRESSION_LEVEL 3", '"snappy" has no levels'),
        ("COMPRESSION zstd, COMPRESSION_LEVEL 23", "at most 22"),
        ("ROW_GROUP_SIZE 0", "1 or more"),
        ("ROW_GROUP_SIZE_BYTES 'much'", "must be a size"),
        ("PARQUET_VERSION V3", "'V1' or 'V2'"),
        ("BLOOM_FILTER_COLUMNS ['other']", 'no column "other"'),
        ("BLOOM_FILTER_COLUMNS ['flag']", "can have no Bloom filter"),
        ("BLOOM_FILTER_FALSE_POSITIVE_RATIO 1", "between 0 and 1"),
        ("KV_METADATA 'a'", "names and values"),
        ("KV_METADATA {'ARROW:schema': ''}", "reserved"),
        ("ROW_GROUP_SIZES 5", "row_group_size"),
    ],
)
def test_wrong_options(path, options, message):
    assert message in error_of(f"COPY (SELECT true AS flag) TO '{path}' ({options})")
