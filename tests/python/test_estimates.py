"""What sources tell the optimizer, as EXPLAIN shows it."""

import gzip
import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fletch_cli import output_of

COUNT = 60_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("estimates")
    draw = random.Random(1).randrange
    data = pa.table(
        {
            "id": range(COUNT),
            "kind": [f"k{draw(50)}" for _ in range(COUNT)],
            "user": [f"u{draw(8000)}" for _ in range(COUNT)],
            "day": [i // 500 * 1000 for i in range(COUNT)],
        }
    )
    pq.write_table(data, path / "a.parquet", row_group_size=10_000)
    for part in range(6):
        (path / f"parts/p={part}").mkdir(parents=True)
        pq.write_table(data.slice(part * 10_000, 10_000), path / f"parts/p={part}/a.parquet")
    for name, open_writer in (("a.arrow", pa.ipc.new_file), ("a.arrows", pa.ipc.new_stream)):
        with open_writer(path / name, data.schema) as writer:
            writer.write_table(data, max_chunksize=1000)
    records = data.to_pylist()
    texts = {
        "a.jsonl": "".join(json.dumps(record) + "\n" for record in records),
        "a.csv": "id,kind,user,day\n" + "".join(",".join(map(str, record.values())) + "\n" for record in records),
    }
    for name, text in texts.items():
        (path / name).write_text(text)
        (path / f"{name}.gz").write_bytes(gzip.compress(text.encode(), 1))
    return path


def estimate(sql, operator, folder=None):
    # Only a query with a join is estimated.
    plan = output_of(f"EXPLAIN FROM ({sql}), (VALUES (1), (2))", cwd=folder, output="csv").decode()
    return int(re.search(rf"{operator}.*\(about (\d+) rows\)", plan)[1])


@pytest.mark.parametrize(
    "name", ["a.parquet", "parts", "a.arrow", "a.arrows", "a.jsonl", "a.csv", "a.jsonl.gz", "a.csv.gz"]
)
def test_row_count(folder, name):
    assert estimate(f"SELECT id FROM '{name}'", "Scan", folder) == pytest.approx(COUNT, rel=0.3)


@pytest.mark.parametrize(("key", "count"), [("id", COUNT), ("kind", 50), ("user", 8000), ("day", 120)])
def test_distinct_count_of_parquet(folder, key, count):
    found = estimate(f"SELECT {key}, count(*) FROM 'a.parquet' GROUP BY 1", "Aggregate", folder)
    assert found == pytest.approx(count, rel=0.1)


@pytest.mark.parametrize(("key", "count"), [("id", COUNT), ("kind", 50), ("p", 6)])
def test_distinct_count_of_many_files(folder, key, count):
    found = estimate(f"SELECT {key}, count(*) FROM 'parts' GROUP BY 1", "Aggregate", folder)
    assert found == pytest.approx(count, rel=0.1)


def test_ranges(folder):
    assert estimate("FROM 'a.parquet' WHERE id < 6000", "Scan", folder) == pytest.approx(6000, rel=0.01)
    assert estimate("FROM range(1000, 0, -1) WHERE range > 900", "Scan") == pytest.approx(100, rel=0.01)


def test_a_partition_filter_counts_once(folder):
    assert estimate("FROM 'parts' WHERE p = 2", "Scan", folder) == pytest.approx(10_000, rel=0.01)
