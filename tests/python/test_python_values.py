"""Values between SQL and Python, in both directions and exactly."""

import collections
import enum
import pickle
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fletchdb
from arrow_tables import NESTED, SCALARS, random_array
from fletchdb import Interval


def one(db, sql, *parameters):
    return db.execute(f"SELECT {sql}", parameters).fetchone()[0]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("sum(1)", 1),
        ("-99999999999999999999999999999999999999::HUGEINT", 1 - 10**38),
        ("5::DECIMAL(38,0)", Decimal(5)),
        ("0::DECIMAL(9,3)", Decimal("0.000")),
        ("-0.001", Decimal("-0.001")),
        ("18446744073709551615::UBIGINT", 2**64 - 1),
        ("INTERVAL '-1 day 2 seconds'", timedelta(-1, 2)),
        ("INTERVAL '1 year 2 days 1 second'", Interval(12, 2, 10**9)),
        ("TIMESTAMPTZ '2024-01-01 00:30:00+01'", datetime(2023, 12, 31, 23, 30, tzinfo=UTC)),
        ("'infinity'::DATE", "infinity"),
        ("'-infinity'::TIMESTAMP", "-infinity"),
        ("DATE '10000-02-29'", "10000-02-29"),
        ("TIMESTAMP '0044-03-15 (BC) 12:00:00.5'", "0044-03-15 (BC) 12:00:00.5"),
        ("(1, 'a')", (1, "a")),
        ("MAP {'a': [1]}", {"a": [1]}),
        ("MAP {[1]: 2}", [([1], 2)]),
        ("'[1.0]'::JSON", "[1.0]"),
        ("'text'::VARIANT", "text"),
        ("""'{"a": [1, 0.1, 0.1234567890123456789012], "b": "\\n", "b": 2}'::JSON::VARIANT""",
         {"a": [1, 0.1, Decimal("0.1234567890123456789012")], "b": "\n"}),
    ],
)  # fmt: skip
def test_results(db, sql, expected):
    assert repr(one(db, sql)) == repr(expected)


ROUND_TRIPS = [
    *(None, True, 0, -(2**63), 2**63, 1 - 10**38, 1.5, float("inf"), float("nan"), "", "é🦆\0x", b"", b"\0\xff"),
    *(Decimal("1.50"), Decimal("-0.000001"), Decimal("9" * 38), Decimal("-" + "9" * 50 + "." + "1" * 26)),
    *(date.min, date.max, time(23, 59, 59, 999999), datetime.min, datetime.max, datetime(1969, 12, 31, 1, 2, 3, 4)),
    *(datetime(2024, 1, 1, tzinfo=UTC), timedelta(0), timedelta(hours=-1), timedelta(10**8, 1, 1), Interval(1, -2, 3)),
    *(UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479"), [], [1, None], [[], None, ["a"]], {1: "a", 2: None}, {}),
    {"a": {"b": [date(2020, 1, 1)]}, "c": 2**70},
]


@pytest.mark.parametrize("value", ROUND_TRIPS, ids=repr)
def test_parameters_come_back(db, value):
    assert repr(one(db, "?", value)) == repr(value)
    assert repr(one(db, "?", [value, None, value])) == repr([value, None, value])


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Europe/Paris")), "2024-07-01 10:00:00+00"),
        (timedelta(hours=-1), "-01:00:00"),
        (Decimal("1E+3"), "1000"),
        (Decimal("-Infinity"), "-inf"),
        (2**127 - 1, str(2**127 - 1)),
        (bytearray(b"a"), "a"),
        ((1, 2.5), "[1.0, 2.5]"),
        ([1, Decimal("0.25")], "[1.00, 0.25]"),
        ([{"a": 1}, {"b": 2}], "[{'a': 1, 'b': NULL}, {'a': NULL, 'b': 2}]"),
        (collections.namedtuple("Point", "x y")(1, 2), "{'x': 1, 'y': 2}"),
        (fletchdb.Map(a=1), "{a=1}"),
        (enum.Enum("Color", {"RED": "r"}).RED, "r"),
        (Path("/a/b"), "/a/b"),
        (np.int8(3), "3"),
        (np.array([1.5, 2]), "[1.5, 2.0]"),
        (np.datetime64("2024-01-01T00:00:00.000000001"), "2024-01-01 00:00:00.000000001"),
        (np.datetime64("2024-01-02"), "2024-01-02"),
        (pd.Timestamp("2024-01-01 00:00:00.000000001"), "2024-01-01 00:00:00.000000001"),
        (pd.Timedelta(1001), "00:00:00.000001001"),
        (pd.NaT, None),
        (pd.NA, None),
        (pa.scalar(7), "7"),
    ],
    ids=repr,
)
def test_other_parameters(db, value, text):
    assert one(db, "?::VARCHAR", value) == text


def test_what_cannot_be_held_exactly_is_refused(db):
    endless = []
    endless.append(endless)
    for value in ([1, "a"], [2**53 + 1, 0.5], 10**76, Decimal("1e-100"), endless, {None: 1}, Interval(2**40)):
        with pytest.raises(fletchdb.DataError):
            one(db, "?", value)
    with pytest.raises(fletchdb.DataError):
        one(db, "?", fletchdb.Json("{"))
    with pytest.raises(fletchdb.NotSupportedError):
        one(db, "?", time(1, tzinfo=UTC))
    with pytest.raises(UnicodeEncodeError):
        one(db, "?", "\ud800")


def test_nanoseconds_are_kept(db):
    text = "2024-01-02 03:04:05.123456789"
    moment, clock = one(db, f"TIMESTAMP_NS '{text}'"), one(db, "'03:04:05.000000001'::TIME_NS")
    assert (str(moment), moment.microsecond, moment.nanosecond, str(clock)) == (text, 123456, 789, "03:04:05.000000001")
    cut = datetime(2024, 1, 2, 3, 4, 5, 123456)
    assert cut < moment != cut and moment == pickle.loads(pickle.dumps(moment)) == one(db, "?", moment)
    assert one(db, "?", clock) == clock > time(3, 4, 5)


def test_every_day_of_the_calendar(db):
    days = db.execute("SELECT DATE '0001-01-01' + range::INTEGER FROM range(0, 3652059, 11)").fetchall()
    assert days == [(date.fromordinal(ordinal),) for ordinal in range(1, 3652060, 11)]


def test_a_column_keeps_its_zone(db):
    for zone, expected in {"Asia/Tokyo": ZoneInfo("Asia/Tokyo"), "-03:30": timezone(-timedelta(hours=3.5))}.items():
        moment = db.from_arrow(pa.table({"t": pa.array([0], pa.timestamp("s", zone))})).fetchone()[0]
        assert (moment, moment.tzinfo) == (datetime(1970, 1, 1, tzinfo=UTC), expected)


def test_shared_objects_are_equal_and_immutable(db):
    rng = random.Random(1)
    words = ["".join(rng.choices("a\0", k=rng.randrange(20))) for _ in range(700)]
    table = pa.table({"word": rng.choices(words, k=20000)})
    assert db.from_arrow(table).fetchall() == [(word,) for word in table["word"].to_pylist()]
    lists = db.execute("SELECT '[1]'::JSON::VARIANT FROM range(2000)").fetchall()
    assert len({id(row[0]) for row in lists}) == 2000


def nanoseconds_of(value):
    if isinstance(value, Interval):
        return value.months, value.days * 86400 * 10**9 + value.nanoseconds
    if isinstance(value, timedelta):
        return 0, value // timedelta(microseconds=1) * 1000
    moment = datetime.combine(date(1970, 1, 1), value) if isinstance(value, time) else value
    since = moment - datetime(1970, 1, 1, tzinfo=moment.tzinfo and UTC)
    return 0, nanoseconds_of(since)[1] + getattr(value, "nanosecond", 0)


@pytest.mark.parametrize("kind", [*SCALARS, *NESTED], ids=str)
def test_every_arrow_type_reads_as_pyarrow_reads_it(db, kind):
    column = random_array(random.Random(3), kind, 1500)[7:]
    got = [value for (value,) in db.from_arrow(pa.table({"c": column})).fetchall()]
    if pa.types.is_interval(kind):
        expected = [value and nanoseconds_of(Interval(*value)) for value in column.to_pylist()]
    elif pa.types.is_temporal(kind) and not pa.types.is_date(kind):
        unit = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}[kind.unit]
        counts = column.cast(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
        expected = [None if count is None else (0, count * unit) for count in counts]
    else:
        assert got == column.to_pylist(maps_as_pydicts="strict")
        return
    assert [None if value is None else nanoseconds_of(value) for value in got] == expected
