"""An ordered dictionary keeps its mark, and the order of its values, by every way in and out."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fletch_cli import output_of, table
from fletch_library import Connection

SIZES = ["small", "medium", "large", "unused"]


def sizes(codes, values=SIZES):
    return pa.DictionaryArray.from_arrays(pa.array(codes, "int8"), values, ordered=True)


def assert_ordered(column, expected):
    assert column.type == sizes([]).type
    assert column.to_pylist() == expected
    assert all(chunk.dictionary.to_pylist() == SIZES for chunk in column.chunks)


DATA = pa.table({"n": range(4), "size": sizes([2, None, 0, 1])})
ROUTES = [("", ["large", None, "small", "medium"]), ("WHERE n <> 2 ORDER BY n DESC", ["medium", None, "large"])]


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize(("clauses", "expected"), ROUTES)
def test_from_ipc(tmp_path, new_writer, clauses, expected):
    path = tmp_path / "in.arrow"
    with new_writer(path, DATA.schema) as writer:
        writer.write_table(DATA, max_chunksize=2)
    assert_ordered(table(f"FROM '{path}' {clauses}")["size"], expected)
    assert_ordered(table(f"FROM read_arrow('-') {clauses}", stdin=path.read_bytes())["size"], expected)
    output_of(f"COPY (FROM '{path}' {clauses}) TO 'out.feather'", cwd=tmp_path)
    assert_ordered(pa.ipc.open_file(tmp_path / "out.feather").read_all()["size"], expected)
    with Connection() as conn:
        assert_ordered(conn.table(f"FROM '{path}' {clauses}")["size"], expected)


@pytest.mark.parametrize(("clauses", "expected"), ROUTES)
def test_from_the_c_interface(clauses, expected):
    with Connection() as conn:
        conn.register("t", DATA)
        assert_ordered(conn.table(f"FROM t {clauses}")["size"], expected)


def test_deltas_extend_the_order_inside_a_list(tmp_path):
    parts = [pa.table({"l": pa.ListArray.from_arrays([0, 2], sizes([n - 1, 0], SIZES[:n]))}) for n in (2, 4)]
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with pa.ipc.new_stream(tmp_path / "in.arrows", parts[0].schema, options=options) as writer:
        writer.write_table(pa.concat_tables(parts))
    output_of("COPY (FROM 'in.arrows') TO 'out.feather'", cwd=tmp_path)
    lists = pa.ipc.open_file(tmp_path / "out.feather").read_all()["l"]
    assert_ordered(pa.chunked_array(chunk.flatten() for chunk in lists.chunks), ["medium", "small", "unused", "small"])


def test_no_order_is_claimed_that_is_not_known(tmp_path):
    pq.write_table(DATA, tmp_path / "a.parquet")
    assert not table("FROM 'a.parquet'", cwd=tmp_path)["size"].type.ordered
