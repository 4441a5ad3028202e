"""Time zones, against Python's zoneinfo and DuckDB."""

import datetime as dt
import random
import shutil
import zoneinfo
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fletch_cli import error_of, output_of, rows, table

ZONEINFO = Path("/usr/share/zoneinfo")
EPOCH = dt.datetime(1970, 1, 1)


def test_every_zone_agrees_with_zoneinfo(tmp_path):
    rng = random.Random(1)
    names = sorted(name for name in zoneinfo.available_timezones() if name[0].isupper())
    years = [(1850, 2040)] * 12 + [(2037, 9000)] * 4
    cases = [
        (name, EPOCH + dt.timedelta(days=365.25 * (rng.uniform(*span) - 1970))) for name in names for span in years
    ]
    # Each half hour of the weeks in which clocks change, by the listed changes and by the footer's rule.
    for name in ("Europe/Dublin", "America/Nuuk", "Australia/Lord_Howe", "Asia/Jerusalem", "America/Santiago"):
        for year in (2024, 2038, 2439, 2440, 2841):
            zone = zoneinfo.ZoneInfo(name)
            days = [dt.datetime(year, 1, 1) + dt.timedelta(days=n) for n in range(366)]
            changes = [a for a, b in zip(days, days[1:], strict=False) if zone.utcoffset(a) != zone.utcoffset(b)]
            cases += [(name, day + dt.timedelta(minutes=30 * n)) for day in changes for n in range(-24, 72)]
    pq.write_table(pa.table({"z": [z for z, _ in cases], "t": [t for _, t in cases]}), tmp_path / "t.parquet")
    got = table(
        "SELECT t::TIMESTAMPTZ AT TIME ZONE z AS shown, (t AT TIME ZONE z)::TIMESTAMP AS utc FROM 't.parquet'",
        cwd=tmp_path,
    )
    for (name, time), result in zip(cases, got.to_pylist(), strict=True):
        zone = zoneinfo.ZoneInfo(name)
        assert result["shown"] == time.replace(tzinfo=dt.UTC).astimezone(zone).replace(tzinfo=None), (name, time)
        later = max(time - zone.utcoffset(time.replace(fold=fold)) for fold in (0, 1))
        assert result["utc"] == later, (name, time)


EXPRESSIONS = [
    "a",
    "[a]",
    "to_json(a)",
    "a::DATE",
    "a::TIMESTAMP",
    "a::TIMETZ",
    "a::TIMESTAMP::TIMESTAMPTZ",
    "a::DATE::TIMESTAMPTZ",
    "a::TIMESTAMP::VARCHAR::TIMESTAMPTZ",
    "(a::TIMESTAMP::VARCHAR || ' Europe/Lisbon')::TIMESTAMPTZ",
    "a AT TIME ZONE 'Asia/Kathmandu'",
    "strftime(a, '%Y-%m-%d %H:%M %z %Z %a %j')",
    "strptime(strftime(a, '%Y-%m-%d %H:%M %Z'), '%Y-%m-%d %H:%M %Z')",
    "make_timestamptz(year(a), month(a), day(a), 12, 0, 0)",
    "dayname(a)",
    "last_day(a)",
    *(f"date_part('{unit}', a)" for unit in "day hour minute dow week epoch timezone timezone_minute".split()),
    *(f"date_trunc('{unit}', a)" for unit in "minute day week month year".split()),
    *(f"date_diff('{unit}', a, b)" for unit in "minute day month".split()),
    "date_sub('hour', a, b)",
    "a + INTERVAL 5 HOURS",
    "noon + INTERVAL '1 month 3 days 20 hours'",
    "noon - INTERVAL 2 DAYS",
    "noon - (b::DATE + TIME '15:00')::TIMESTAMPTZ",
    "time_bucket(INTERVAL 1 DAY, a)",
    "time_bucket(INTERVAL 1 MONTH, a, INTERVAL 2 DAYS)",
    "time_bucket(INTERVAL 3 DAYS, a, TIMESTAMPTZ '2020-01-01')",
    *(f"time_bucket(INTERVAL {width}, noon, 'Europe/Berlin')" for width in ("5 HOURS", "2 DAYS", "3 MONTHS")),
]


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "Australia/Adelaide"])
def test_the_session_zone_agrees_with_duckdb(zone):
    starts = ("2021-03-12", "2021-04-01", "2021-10-01", "2021-11-05")
    source = f"""(
        SELECT a, a + to_hours(i * 7 % 100) AS b, (a::DATE + TIME '12:30')::TIMESTAMPTZ AS noon FROM (
            SELECT i, to_timestamp(epoch(day::DATE) + i * 1900) AS a
            FROM (VALUES {", ".join(f"('{day}')" for day in starts)}) days(day), range(150) steps(i)))"""
    items = ", ".join(f"({e})::VARCHAR AS c{i}" for i, e in enumerate(EXPRESSIONS))
    sql = f"SET TimeZone = '{zone}'; SELECT {items} FROM {source} ORDER BY a"
    expected = duckdb.connect(config={"autoinstall_known_extensions": False}).execute(sql).fetchall()
    differences = {
        expression: (ours[0], value, wanted)
        for ours, theirs in zip(rows(sql), expected, strict=True)
        for expression, value, wanted in zip(EXPRESSIONS, ours, theirs, strict=True)
        if value != wanted
    }
    assert differences == {}


def test_results_and_files_carry_the_session_zone(tmp_path):
    query = "SELECT t, [t] AS l FROM (SELECT TIMESTAMPTZ '2026-08-02 15:00:00Z' AS t)"
    zoned = pa.timestamp("us", "Asia/Tokyo")
    result = table(query, timezone="asia/tokyo")
    assert result.schema.types == [zoned, pa.list_(zoned)]
    assert result["t"][0].as_py() == dt.datetime(2026, 8, 2, 15, tzinfo=dt.UTC)
    assert rows(query, timezone="+05:30") == [("2026-08-02 20:30:00+05:30", ["2026-08-02 20:30:00+05:30"])]
    output_of(f"COPY ({query}) TO 'a.csv'; COPY ({query}) TO 'a.parquet'", cwd=tmp_path, timezone="Asia/Tokyo")
    assert "2026-08-03 00:00:00+09," in (tmp_path / "a.csv").read_text()
    assert pq.read_table(tmp_path / "a.parquet")["t"] == result["t"]


def test_csv_times_with_no_offset_are_local(tmp_path):
    spellings = ["2026-08-02 09:00:00", "2026-08-02T00:00:00Z", "2026-08-02 9:00", "2026-08-01 23:00:00-01:00"]
    (tmp_path / "a.csv").write_text("\n".join(["t", *spellings]))
    for options, shown in (("", "+09"), (", types = ['TIMESTAMPTZ']", "+09"), (", types = ['TIMESTAMP']", "")):
        got = rows(f"FROM read_csv('a.csv'{options})", cwd=tmp_path, timezone="Asia/Tokyo")
        assert got == [(f"2026-08-02 09:00:00{shown}",)] * len(spellings)


def test_a_cast_across_a_change_of_clocks_prunes_no_row(tmp_path):
    minutes = [dt.datetime(2021, 11, 7, 5, 30, tzinfo=dt.UTC) + dt.timedelta(minutes=n) for n in range(61)]
    pq.write_table(pa.table({"t": minutes}), tmp_path / "t.parquet")
    sql = "SELECT count(*) FROM 't.parquet' WHERE t::TIMESTAMP > TIMESTAMP '2021-11-07 01:50:00'"
    assert rows(sql, cwd=tmp_path, timezone="America/New_York") == [(9,)]


def test_only_zones_in_the_folder_are_read_and_damaged_ones_are_errors(tmp_path, monkeypatch):
    folder = tmp_path / "zones"
    folder.mkdir()
    shutil.copy(ZONEINFO / "Asia/Tokyo", tmp_path / "Outside")
    whole = (ZONEINFO / "Europe/Berlin").read_bytes()
    (folder / "Whole").write_bytes(whole)
    damaged = [whole[:size] for size in (0, 43, 100, len(whole) - 40, len(whole) - 1)]
    damaged += [whole.replace(b"M3.5.0", b"M13.5.0"), whole[:32] + b"\xff" * 4 + whole[36:]]
    for i, content in enumerate(damaged):
        (folder / f"Damaged{i}").write_bytes(content)
    monkeypatch.setenv("TZDIR", str(folder))
    assert rows("SELECT hour(TIMESTAMPTZ '2050-07-01' AT TIME ZONE 'whole')") == [(2,)]
    for name in ("../Outside", str(tmp_path / "Outside"), "./Whole", ""):
        assert "there is no time zone named" in error_of(f"SET TimeZone = '{name}'")
    for i in range(len(damaged)):
        assert "not a valid TZif file" in error_of(f"SET TimeZone = 'Damaged{i}'")
