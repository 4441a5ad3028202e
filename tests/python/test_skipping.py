"""Pruning really skips, as the byte counts of EXPLAIN ANALYZE show."""

import gzip
import random
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

from fletch_cli import output_of, rows

COUNT = 100_000
UNITS = {"B": 1, "kB": 1e3, "MB": 1e6}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three columns of 800 kB each."""
    path = tmp_path_factory.mktemp("skipping")
    draw = random.Random(1).randrange
    data = pa.table({"id": range(COUNT), "a": [draw(5000) * 2 for _ in range(COUNT)], "b": [1] * COUNT})
    plain = {"compression": "none", "use_dictionary": False}
    pq.write_table(data, path / "groups.parquet", row_group_size=COUNT // 10, **plain)
    pq.write_table(data, path / "pages.parquet", data_page_size=8000, write_page_index=True, **plain)
    for part in range(10):
        (path / f"parts/p={part}").mkdir(parents=True)
        pq.write_table(data.slice(part * 10_000, 10_000), path / f"parts/p={part}/a.parquet", **plain)
    with pa.ipc.new_file(path / "a.arrow", data.schema) as writer:
        writer.write_table(data, max_chunksize=10_000)
    duckdb.connect().execute(f"COPY (SELECT a FROM '{path}/groups.parquet') TO '{path}/bloom.parquet'")
    return path


def fates(sql, scanned, folder=None):
    """The bytes of one scan, by the words that go with them."""
    plan = output_of(sql.replace("SELECT", "EXPLAIN ANALYZE SELECT", 1), cwd=folder, output="csv", threads=1).decode()
    counts = re.search(rf"Scan \W*{scanned}.*\[read (.*)\]", plan)[1]
    found = re.findall(r"([\d.]+) (\w?B) ?([\w ]*)", counts)
    return {reason or "read": float(size) * UNITS[unit] for size, unit, reason in found}


def close_to(**sizes):
    return approx({reason.replace("_", " "): size for reason, size in sizes.items()}, rel=0.05)


@pytest.mark.parametrize("name", ["groups.parquet", "a.arrow"])
def test_other_columns(folder, name):
    assert fates(f"SELECT sum(a) FROM '{name}'", name, folder) == close_to(read=800e3, of_other_columns=1600e3)


@pytest.mark.parametrize(
    "rest", ["WHERE id BETWEEN 30005 AND 30009", "JOIN (VALUES (30005), (30009)) v(id) USING (id)"]
)
def test_row_groups(folder, rest):
    assert fates(f"SELECT sum(a) FROM 'groups.parquet' {rest}", "groups", folder) == close_to(
        read=160e3, by_statistics=1440e3, of_other_columns=800e3
    )


def test_top_n(folder):
    found = fates("SELECT id FROM 'groups.parquet' ORDER BY id LIMIT 3", "groups", folder)
    assert found == close_to(read=80e3, by_statistics=720e3, of_other_columns=1600e3)


@pytest.mark.parametrize("rest", ["WHERE id = 30005", "JOIN (VALUES (30005), (30009)) v(id) USING (id)"])
def test_pages(folder, rest):
    found = fates(f"SELECT sum(a) FROM 'pages.parquet' {rest}", "pages", folder)
    assert found.pop("read") < 20e3
    assert found == close_to(by_page_indexes=1584e3, of_other_columns=800e3)


def test_bloom_filter(folder):
    whole = fates("SELECT sum(a) FROM 'bloom.parquet'", "bloom", folder)["read"]
    found = fates("SELECT sum(a) FROM 'bloom.parquet' WHERE a = 4001", "bloom", folder)
    assert found == close_to(read=0, by_Bloom_filters=whole)


@pytest.mark.parametrize("rest", ["WHERE p IN (2, 7)", "JOIN (VALUES (2), (7)) v(p) USING (p)"])
def test_partitions(folder, rest):
    sql = f"SELECT sum(b) FROM 'parts' {rest}"
    assert fates(sql, "parts", folder) == close_to(read=160e3, by_partitions=1920e3, of_other_columns=320e3)
    assert rows(sql, cwd=folder) == [(20_000,)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_text_counts_its_stored_bytes(tmp_path, name):
    text = b"".join(b'{"a": %d}\n' % i for i in range(COUNT))
    size = (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    assert fates(f"SELECT sum(a) FROM '{name}'", name, tmp_path) == close_to(read=size)


def test_chunks_of_a_table():
    sql = "CREATE TABLE t AS FROM range(204800) a(id), (VALUES (1::BIGINT)); SELECT sum(id) FROM t WHERE id < 20480"
    found = fates(sql, "t")
    assert found["by statistics"] == approx(9 * found["read"], rel=0.05)
