"""Python functions in SQL."""

import collections
import itertools
import runpy
import subprocess
import sys
from datetime import date
from decimal import Decimal
from typing import TypedDict

import h3
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import fletchdb
from fletch_cli import ROOT


class Point(TypedDict):
    x: float
    tags: dict[str, int]


def test_types_come_from_annotations(db):
    def describe(day: date, counts: list[int], extra: "str | None") -> Point:
        return {"x": day.day, "tags": {extra: sum(counts)}}

    db.create_function("describe_it", describe)
    cursor = db.execute("SELECT describe_it('2024-01-05', [1, 2], 'a')")
    assert cursor.types == ["STRUCT(x DOUBLE, tags MAP(VARCHAR, BIGINT))"]
    assert cursor.fetchall() == [({"x": 5.0, "tags": {"a": 3}},)]


@pytest.mark.parametrize(
    ("result_type", "value"),
    [
        ("HUGEINT", 10**30),
        ("DECIMAL(10,2)", Decimal("1.25")),
        ("VARIANT", {"a": [1, "b"]}),
        ("VARIANT", "text"),
        ("JSON", '{"a": 1}'),
        ("MAP(VARCHAR, DATE)[]", [{"a": date(2020, 1, 1)}, {}, None]),
        ("INTEGER[]", []),
        ("VARCHAR", None),
    ],
)
def test_values_pass_through_a_function(db, result_type, value):
    db.create_function("constant", lambda: value, [], result_type)
    db.create_function("same", lambda given: given, return_type=result_type)
    assert db.execute("SELECT same(constant()) FROM range(3)").fetchall() == [(value,)] * 3


def test_nulls_and_side_effects(db):
    counter = itertools.count()
    db.create_function("plain", lambda value: value is None, [int], bool)
    db.create_function("special", lambda value: value is None, [int], bool, null_handling="special")
    db.create_function("tick", lambda: next(counter), [], int, side_effects=True)
    rows = db.execute("SELECT plain(n), special(n) FROM (VALUES (1), (NULL)) t(n)").fetchall()
    assert rows == [(False, False), (None, True)]
    assert db.execute("SELECT count(DISTINCT tick()) FROM range(5000)").fetchall() == [(5000,)]
    db.remove_function("tick")
    for action in (lambda: db.execute("SELECT tick()"), lambda: db.remove_function("tick")):
        with pytest.raises(fletchdb.ProgrammingError, match="tick"):
            action()


@pytest.mark.parametrize(
    "double",
    [
        lambda n: pc.multiply(n, 2),
        lambda n: pa.chunked_array([pc.add(n, n)[:5], pc.add(n, n)[5:]]),
        lambda n: np.asarray(n) * 2,
        lambda n: n.to_pandas() * 2,
        lambda n: pl.Series(n) * 2,
    ],
)
def test_arrow_functions_on_many_threads(double):
    db = fletchdb.connect(threads=4).create_function("twice", double, [int], int, type="arrow")
    assert db.execute("SELECT sum(twice(range)) FROM range(300000)").fetchall() == [(300000 * 299999,)]


def test_a_raised_exception_is_the_cause(db):
    db.create_function("inverse", lambda n: 1 / (n - 250000), [int], float)
    with pytest.raises(fletchdb.CallbackError, match="inverse.*ZeroDivisionError") as caught:
        db.execute("SELECT sum(inverse(range)) FROM range(300000)")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    db.create_function("leave", lambda: sys.exit(3), [], int)
    with pytest.raises(SystemExit):
        db.execute("SELECT leave()")
    assert db.execute("SELECT inverse(250002)").fetchall() == [(0.5,)]


@pytest.mark.parametrize(
    ("function", "kind"),
    [(lambda n: "text", "native"), (lambda n: object(), "native"), (lambda n: n[:1], "arrow"), (lambda n: 1, "arrow")],
)
def test_a_wrong_result_is_an_error(db, function, kind):
    db.create_function("wrong", function, [int], int, type=kind)
    with pytest.raises(fletchdb.DatabaseError):
        db.execute("SELECT wrong(range) FROM range(3)").fetchall()


def test_a_wrong_declaration_is_an_error(db):
    for arguments in [(lambda n: n,), (abs, [complex], int), (abs, [int], "NO_TYPE"), (5, [], int), (abs, "INT", int)]:
        with pytest.raises(fletchdb.ProgrammingError):
            db.create_function("f", *arguments)


def test_a_function_that_uses_its_own_connection_does_not_hang():
    db = fletchdb.connect(threads=4)
    other = db.duplicate()
    db.create_function("nested", lambda n: db.execute("SELECT 1").fetchone()[0], [int], int)
    db.create_function("beside", lambda n: other.duplicate().execute("SELECT 1").fetchone()[0], [int], int)
    query = "SELECT count(*) FROM range(3000000) WHERE CASE WHEN range % 1000 = 0 THEN {}(range) = 1 END"
    try:
        assert db.execute(query.format("nested")).fetchall() == [(3000,)]
    except fletchdb.CallbackError as error:  # Whenever a worker thread gets a share of the rows.
        assert "busy" in str(error)
    assert db.execute(query.format("beside")).fetchall() == [(3000,)]


def test_the_h3_example():
    path = ROOT / "examples/h3_cells.py"
    points = runpy.run_path(path)["scattered_points"]().to_pylist()
    counts = collections.Counter(f"{h3.latlng_to_cell(p['latitude'], p['longitude'], 5)} {p['city']}" for p in points)
    expected = [f"{key} {count}" for key, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:5]]
    assert subprocess.check_output([sys.executable, path], text=True).splitlines() == expected
