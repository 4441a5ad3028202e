"""Wherever memory runs out, the error says so, and the bucket is as it was or as it should be."""

import shutil

import pytest

from fletch_cli import output_of
from memory_sweep import Sweep

ROWS = "SELECT range AS n, range % 2 AS k, md5(range::VARCHAR) AS s FROM range(3000)"


@pytest.fixture
def sweep(tmp_path):
    return Sweep(tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "pattern"),
    [
        ("a.parquet", "(ROW_GROUP_SIZE 1000)", ""),
        ("a.csv.gz", "", ""),
        ("a.xlsx", "", ""),
        ("t", "(FORMAT parquet, PARTITION_BY k)", ""),
        ("t", "(FORMAT json, PARTITION_BY k)", "/k=*/*"),
    ],
)
def test_reading(lake, tmp_path, sweep, name, options, pattern):
    for root in (lake.url, tmp_path):
        output_of(f"COPY ({ROWS}) TO '{root}/{name}' {options}")
    query = "SELECT sum(n), max(s) FROM '{}' WHERE k = 1 AND n > 1500"
    right = sweep.learn(query.format(f"{tmp_path}/{name}{pattern}"))
    secret = "CREATE SECRET (TYPE s3, PROVIDER credential_chain); " if pattern else ""
    *failed, last = sweep.outputs(secret + query.format(f"{lake.url}/{name}{pattern}"))
    assert {*failed} <= {None, last}
    assert last.endswith(right)


def contents(lake):
    assert lake.unfinished_uploads() == []
    return {key: lake.get(key) for key in lake.keys()}


@pytest.mark.parametrize(
    ("rows", "name", "options"),
    [
        (ROWS, "a.csv", ""),
        ("SELECT repeat('x', 9000) FROM range(2000)", "in_parts.csv", ""),
        (ROWS, "t", "(FORMAT csv, PARTITION_BY k, OVERWRITE)"),
    ],
)
def test_writing(lake, tmp_path, sweep, rows, name, options):
    def restore():
        output_of(f"COPY (SELECT 1 AS n, 1 AS k) TO '{lake.url}/{name}' {options}")

    def state():
        return sorted((key.rpartition("/")[0], data) for key, data in contents(lake).items())

    sweep.learn(f"COPY ({rows}) TO '{tmp_path}/{name}' {options}")
    copy = f"COPY ({rows}) TO '{lake.url}/{name}' {options}"
    output_of(copy)
    after = state()
    restore()
    before = state()
    for output in sweep.outputs(copy):
        found = state()
        assert found == after or (output is None and found == before)
        restore()


def test_the_cold_tier(lake, tmp_path, sweep):
    first, db = tmp_path / "first", tmp_path / "db"
    events = f"INSERT INTO events BY NAME SELECT TIMESTAMPTZ '2020-01-01' AS _time, * FROM ({ROWS})"
    output_of(f"CREATE EVENT TABLE events; {events}; VACUUM", database=first)
    query = "SELECT count(*), max(s) FROM events WHERE search('c4ca4238a0b923820dcc509a6f75849b') OR n > 9"
    right = sweep.learn(query, "--db", first)
    shutil.copytree(first, db)
    cool = f"ALTER TABLE events SET (cold_after = '7 days', cold_location = '{lake.url}/cold/')"
    for output in sweep.outputs(f"{cool}; {query}", "--db", db):
        assert output is None or output.endswith(right)
        assert output_of(f"CHECK DATABASE; {query}", database=db, output="csv").endswith(right)
        shutil.rmtree(db)
        shutil.copytree(first, db)
    assert lake.keys()
