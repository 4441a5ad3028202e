"""Wherever memory runs out, the error says so, and a load is whole or absent."""

import pytest

from memory_sweep import Sweep

TABLE = """CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE t AS SELECT n, md5(n::text) AS s, n / 7.0 AS exact, ARRAY[n, NULL] AS list, 'glad'::mood AS m,
        jsonb_build_object('a', n) AS doc, DATE '2020-01-01' + n AS day, n * INTERVAL '1 hour' AS span,
        int4range(0, n) AS during, '10.0.0.1'::inet AS ip FROM generate_series(1, 300) n"""
ROWS = "SELECT range AS n, md5(range::VARCHAR) AS s, range / 8::DECIMAL(9, 2) AS d, [range] AS l, {'a': range} AS o"
ROWS += " FROM range(300)"


@pytest.fixture
def sweep(tmp_path):
    sweep = Sweep(tmp_path)
    sweep.learn(ROWS)
    return sweep


@pytest.mark.parametrize(
    "sql",
    [
        "FROM pg.t WHERE n IN (3, 4, 250) AND s > '0' AND day > DATE '2020-01-02' ORDER BY n",
        "BEGIN; SELECT count(*) FROM pg.t a JOIN pg.t b USING (n); COMMIT; SHOW ALL TABLES; DETACH pg",
    ],
)
def test_reading(pg, sweep, sql):
    pg.there(TABLE)
    *failed, last = sweep.outputs(pg.script(sql))
    assert {*failed} <= {None, last}
    assert b"300" in last or b"250" in last


@pytest.mark.parametrize(("start", "count"), [("INSERT INTO pg.u", 301), ("CREATE OR REPLACE TABLE pg.u AS", 300)])
def test_loading(pg, sweep, start, count):
    pg.there("CREATE TABLE first (n int8, s text, d numeric, l int8[], o jsonb); INSERT INTO first VALUES (-1)")
    pg.there("CREATE TABLE u AS TABLE first")
    for output in sweep.outputs(pg.script(f"{start} {ROWS}")):
        [(found,)] = pg.there("SELECT count(*) FROM u")
        assert found == count or (output is None and found == 1)
        pg.there("DROP TABLE u; CREATE TABLE u AS TABLE first")
