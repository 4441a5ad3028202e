"""Arrow streams as tables, and results through the C stream interface, against pyarrow."""

import threading

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from arrow_tables import random_table, values_of
from fletch_library import KEEP_BATCHES, READ_ONCE, Connection, FletchError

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
