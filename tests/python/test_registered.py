"""Arrow streams as tables, and results through the C stream interface, against pyarrow."""

import threading

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from arrow_tables import random_table, values_of
from fletch_library import CAN_LOAD, KEEP_BATCHES, READ_ONCE, Connection, FletchError

pytestmark = pytest.mark.skipif(not CAN_LOAD, reason="a sanitizer's runtime must be preloaded")
EVERY_TYPE = random_table(1, 700)


def in_batches(table, row_count):
    return pa.Table.from_batches(table.to_batches(row_count), table.schema)


def assert_rows(got, source, wanted_rows):
    got.validate(full=True)
    assert got.schema.equals(source.schema, check_metadata=True)
    for name in source.column_names:
        values = values_of(source[name])
        assert values_of(got[name]) == [values[row] for row in wanted_rows], source[name].type


@pytest.mark.parametrize(
    ("clauses", "wanted_rows"),
    [
        ("", range(690)),
        ("WHERE row % 3 = 0", range(2, 690, 3)),
        ("WHERE row < 300 OR row > 400", [*range(293), *range(394, 690)]),
        ("ORDER BY row DESC", range(689, -1, -1)),
        ("LIMIT 500 OFFSET 9", range(9, 509)),
    ],
)
@pytest.mark.parametrize(("given_rows", "batch_rows", "use"), [(999, 2048, 0), (333, 3, 0), (100, 64, 1), (2, 50, 0)])
def test_every_type_survives(clauses, wanted_rows, given_rows, batch_rows, use):
    source = EVERY_TYPE.slice(7, 690)
    with Connection(threads=3, batch_rows=batch_rows) as conn:
        conn.register("t", in_batches(source, given_rows), use)
        got = conn.table(f"FROM t {clauses}")
    assert_rows(got, source, wanted_rows)


def addresses(array):
    return [buffer.address for buffer in array.buffers() if buffer and buffer.size]


def test_columns_come_back_at_the_same_addresses():
    source = random_table(2, 3000).slice(5)
    with Connection(threads=2, batch_rows=16) as conn:
        conn.register("t", source)
        got = conn.table("SELECT *, row + 1 AS next FROM t")
    assert got["next"].num_chunks > 1
    assert got["next"].to_pylist() == list(range(6, 3001))
    for name in source.column_names:
        for chunk in got[name].chunks:
            assert set(addresses(chunk)) <= set(addresses(source[name].chunk(0))), source[name].type


def test_a_result_keeps_the_producers_memory_until_it_goes_itself():
    before = pa.total_allocated_bytes()
    with Connection() as conn:
        conn.register("t", pa.table({"n": pa.array(range(100_000))}))
        got = conn.table("SELECT n AS renamed FROM t")
    assert pa.total_allocated_bytes() >= before + 800_000
    assert pc.sum(got["renamed"]).as_py() == 4_999_950_000
    del got
    assert pa.total_allocated_bytes() <= before


def test_a_filtered_column_keeps_its_dictionary():
    sizes = pa.DictionaryArray.from_arrays(pa.array([2, None, 0, 2], pa.int8()), ["small", "unused", "large"])
    with Connection() as conn:
        conn.register("t", pa.table({"size": sizes, "n": range(4)}))
        got = conn.table("SELECT size FROM t WHERE n <> 2")["size"].chunk(0)
    assert got.to_pylist() == ["large", None, "large"]
    assert addresses(got.dictionary) == addresses(sizes.dictionary)


def test_results_come_in_large_batches():
    count = 400_000
    with Connection(threads=2) as conn:
        conn.register("t", pa.table({"n": pa.array(range(count))}))
        got = conn.table("SELECT n, 'number ' || n AS text, nullif(n % 4, 0) > 1 AS flag FROM t WHERE n % 2 = 0")
    got.validate(full=True)
    assert got["n"].num_chunks <= 4
    assert got["text"].to_pylist() == [f"number {n}" for n in range(0, count, 2)]
    assert got["flag"].to_pylist() == [None, True] * (count // 4)


def test_batches_are_parted_where_codes_or_run_ends_would_overflow():
    words = [pa.array([f"{part} {n}" for n in range(100)]).dictionary_encode() for part in range(5)]
    words = pa.chunked_array(words).cast(pa.dictionary(pa.int8(), pa.string()))
    runs = pc.run_end_encode(pa.array(range(30_000)), run_end_type=pa.int16())
    with Connection(threads=1) as conn:
        conn.register("words", pa.table({"word": words}))
        conn.register("runs", pa.table({"run": pa.chunked_array([runs] * 3), "n": range(90_000)}))
        assert conn.rows("SELECT word FROM words LIMIT 499") == [(word,) for word in words.to_pylist()[:499]]
        assert conn.table("SELECT run FROM runs WHERE n % 9 <> 0")["run"].to_pylist() == [
            n % 30_000 for n in range(90_000) if n % 9
        ]


def test_only_the_wanted_fields_are_touched():
    not_text = pa.array([b"\xff"] * 4).view(pa.string())
    inner = pa.StructArray.from_arrays([pa.array([1, 2, None, 4]), not_text], ["n", "bad"])
    lists = pa.ListArray.from_arrays([0, 1, 1, 3, 4], not_text)
    tags = pa.array([{"a": 1}, {"a": 2}, {}, None], pa.map_(pa.string(), pa.int8()))
    mask = pa.array([False, True, False, False])
    record = pa.StructArray.from_arrays([inner, lists, tags], ["inside", "list", "tags"], mask=mask)
    with Connection() as conn:
        conn.register("t", pa.table({"r": record, "bad": not_text}))
        assert conn.rows("SELECT r.inside.n, len(r.list), r.tags['a'], cardinality(r.tags) FROM t") == [
            (1, 1, 1, 1),
            (None, None, None, None),
            (None, 2, None, 0),
            (4, 1, None, None),
        ]
        with pytest.raises(FletchError, match='not UTF-8 in column "bad" of "t"'):
            conn.table("SELECT bad FROM t")


def test_buffers_may_be_unaligned():
    def shifted(array):
        buffers = [buffer and pa.py_buffer(b"x" + buffer.to_pybytes())[1:] for buffer in array.buffers()]
        return pa.Array.from_buffers(array.type, len(array), buffers)

    columns = {"n": pa.array([1, None, 3] * 999), "s": pa.array(["a", "é" * 20, None] * 999)}
    with Connection() as conn:
        conn.register("t", pa.table({name: shifted(array) for name, array in columns.items()}))
        assert conn.rows("SELECT sum(n), count(n), sum(length(s)), max(s) FROM t") == [(3996, 1998, 20979, "é" * 20)]


def generated(batches):
    return pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches)


def numbers(first, count):
    return pa.record_batch({"n": pa.array(range(first, first + count), pa.int64())})


@pytest.mark.parametrize("use", [KEEP_BATCHES, READ_ONCE])
def test_python_code_may_produce_on_any_thread(use):
    with Connection(threads=4, batch_rows=8) as conn:
        conn.register("t", generated(numbers(n * 100, 100 * (n % 10 > 0)) for n in range(500)), use)
        expected = sum(n for n in range(50_000) if n // 100 % 10)
        assert conn.rows("SELECT sum(n) FROM t") == [(expected,)]


def test_a_stream_that_is_read_once_is_not_waited_for_or_held():
    produced, most_bytes, before = [], 0, pa.total_allocated_bytes()

    def batches():
        for index in range(50):
            produced.append(index)
            yield numbers(index, 10_000)

    with Connection(threads=4) as conn:
        conn.register("t", generated(batches()), READ_ONCE)
        for index, batch in enumerate(conn.reader("SELECT n, n + 1 FROM t")):
            assert (produced[-1], batch["n"][0].as_py()) == (index, index)
            most_bytes = max(most_bytes, pa.total_allocated_bytes() - before)
    assert len(produced) == 50
    assert most_bytes < 5 * 80_000


def test_a_pivot_finds_its_columns_in_a_stream_that_is_read_once():
    with Connection(threads=4) as conn:
        conn.register("t", pa.table({"key": ["a", "b", "a"], "n": [1, 2, 3]}), READ_ONCE)
        assert conn.reader("PIVOT t ON key USING max(n)").read_all().to_pylist() == [{"a": 3, "b": 2}]


def test_a_batch_is_released_while_the_producer_is_busy():
    is_inside, may_go_on = threading.Event(), threading.Event()

    def batches():
        yield numbers(0, 10)
        is_inside.set()
        assert may_go_on.wait(30)

    with Connection() as conn:
        conn.register("t", generated(batches()), READ_ONCE)
        reader = conn.reader("FROM t")
        first, rest = reader.read_next_batch(), []
        thread = threading.Thread(target=lambda: rest.append(reader.read_all().num_rows))
        thread.start()
        assert is_inside.wait(30)
        del first
        may_go_on.set()
        thread.join()
    assert rest == [0]


def test_a_producer_that_raises_fails_the_statement():
    def batches():
        yield numbers(0, 10)
        raise ValueError("the sensor is unplugged")

    with Connection() as conn:
        conn.register("t", generated(batches()))
        for _ in range(2):
            with pytest.raises(FletchError, match=r'table "t" has failed: .*the sensor is unplugged'):
                conn.rows("SELECT count(*) FROM t")
        assert conn.rows("SELECT n FROM t LIMIT 1") == [(0,)]


def test_a_stream_must_be_of_whole_rows():
    with Connection() as conn:
        conn.register("t", pa.chunked_array([[{"a": 1}, None]]))
        with pytest.raises(FletchError, match='a whole row is NULL in table "t"'):
            conn.rows("FROM t")
        conn.register("t", pa.chunked_array([pa.array([None, {"a": 1}, {"a": 2}])[1:]]))
        assert conn.rows("SELECT a, a + 1 FROM t") == [(1, 2), (2, 3)]
        with pytest.raises(FletchError, match="not a struct"):
            conn.register("t", pa.chunked_array([[1]]))
