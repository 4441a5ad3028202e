"""Random windows over a random table, against DuckDB. WINDOW_SEEDS sets how many rounds there are."""

import math
import os
import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fletch_cli import table

ROW_COUNT = 1500
SETTINGS = [
    {},
    {"threads": 3, "batch_rows": 2},  # Partitions span ranges, and share a slab.
    {"threads": 2, "batch_rows": 3, "force_spill": "true"},  # They are cut into slices, where they can be.
]
AGGREGATES = """count(*);count(v);sum(v);sum(big);sum(d);avg(v);min(v);max(s);stddev_samp(v);
    arg_max(id, id * 7919 % 10007);
    bool_or(v > 40);median(v);quantile_disc(s, 0.25);quantile_cont(d, [0.25, 0.75]);count(DISTINCT v);count(DISTINCT s);
    sum(DISTINCT v);median(DISTINCT v);mad(d);entropy(v);histogram(few);max(id, 2)""".split(";")
IN_ORDER = """first_value(v);last_value(s);nth_value(v, 3);nth_value(s, 1 + n);first_value(v IGNORE NULLS);
    last_value(v IGNORE NULLS);nth_value(s, 2 IGNORE NULLS);any_value(v)""".split(";")
UNFRAMED = """row_number();ntile(7);ntile(1 + n);lag(v);lead(s, 2, 'none');lag(v, n, id);lead(v, -3);lag([s], 40);
    lag(v, 2 IGNORE NULLS);lead(s IGNORE NULLS)""".split(";")
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rng = random.Random(1)

    def column(make, null_share=0.15):
        return [None if rng.random() < null_share else make() for _ in range(ROW_COUNT)]

    columns = {
        "id": rng.sample(range(ROW_COUNT), ROW_COUNT),
        "p": column(lambda: int(rng.paretovariate(0.9)) % 30, 0.1),
        "k": pa.array(column(lambda: rng.randrange(-100, 100), 0.03), pa.int32()),
        "few": column(lambda: rng.randrange(3)),
        "n": column(lambda: rng.randrange(9), 0),
        "v": pa.array(column(lambda: rng.randrange(-50, 50)), pa.int32()),
        "big": column(lambda: rng.randrange(-(2**63), 2**63)),
        "d": column(lambda: rng.randrange(-400, 400) / 8),
        "s": column(lambda: "a shared beginning "[: rng.choice([0, 7, 14, 19])] + "x" * rng.randrange(4)),
        "ts": pa.array(column(lambda: rng.randrange(500) * 3600_000_000), pa.timestamp("us")),
    }
    path = tmp_path_factory.mktemp("windows") / "t.parquet"
    pq.write_table(pa.table(columns), path, row_group_size=200)
    return path


def random_frame(rng, unit, offsets):
    kinds = sorted(rng.choices(range(3), k=2))
    bounds = [[f"{rng.choice(offsets)} PRECEDING", "CURRENT ROW", f"{rng.choice(offsets)} FOLLOWING"][k] for k in kinds]
    start = "UNBOUNDED PRECEDING" if rng.random() < 0.25 else bounds[0]
    end = "UNBOUNDED FOLLOWING" if rng.random() < 0.25 else bounds[1]
    exclusion = rng.choice(["NO OTHERS"] * 5 + ["CURRENT ROW", "GROUP", "TIES"])
    return f"{unit} BETWEEN {start} AND {end} EXCLUDE {exclusion}"


def random_call(rng):
    """One whose result does not depend on the order of ties."""
    partition = rng.choice(["", "", "PARTITION BY p", "PARTITION BY s, few", "PARTITION BY few"])
    direction = f"{rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
    key = rng.choice(["k", "d", "ts", "few", "id"])
    order = f"ORDER BY {key} {direction}"
    total_order = f"ORDER BY {rng.choice([key, 's', 'big'])} {direction}, id"
    aggregate = rng.choice(AGGREGATES) + rng.choice(["", "", " FILTER (n > 5)"])
    counts = [0, 1, 2, 5, 60, "(n)", "(n * 37 % 200)"]
    match rng.randrange(8):
        case 0:
            return f"{rng.choice(UNFRAMED)} OVER ({partition} {total_order})"
        case 1:
            return f"{rng.choice([*RANKS, *RANKS, aggregate])} OVER ({partition} {rng.choice([order, order, ''])})"
        case 2:
            return f"{rng.choice(IN_ORDER)} OVER ({partition} {total_order} {random_frame(rng, 'ROWS', counts)})"
        case 3:
            collecting = rng.choice(["list(v)", "string_agg(s, '/')", "list(id ORDER BY s DESC, id)"])
            return f"{collecting} OVER ({partition} {total_order} ROWS BETWEEN 3 PRECEDING AND n FOLLOWING)"
        case 4:
            return f"{aggregate} OVER ({partition} {total_order} {random_frame(rng, 'ROWS', counts)})"
        case 5:
            return f"{aggregate} OVER ({partition} {order} {random_frame(rng, 'GROUPS', counts)})"
        case 6:
            return f"{aggregate} OVER ({partition} {rng.choice([order, ''])})"
    offsets = [f"INTERVAL {count} HOUR" for count in counts] if key == "ts" else counts
    return f"{aggregate} OVER ({partition} {order} {random_frame(rng, 'RANGE', offsets)})"


def is_same(ours, theirs):
    if isinstance(theirs, float) and ours is not None:
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)
    return (dict(ours) if isinstance(theirs, dict) and ours else ours) == theirs


@pytest.mark.parametrize("seed", range(int(os.environ.get("WINDOW_SEEDS", "4"))))
def test_random_windows_agree_with_duckdb(path, seed):
    rng = random.Random(seed)
    calls = [random_call(rng) for _ in range(16)]
    sql = f"SELECT {', '.join(f'{call} AS c{i}' for i, call in enumerate(calls))} FROM '{path}' ORDER BY id"
    with duckdb.connect() as oracle:
        oracle.execute("SET threads = 1; PRAGMA disable_optimizer")
        expected = oracle.execute(sql).fetchall()
    for settings in SETTINGS:
        for i, column in enumerate(table(sql, **settings).columns):
            wrong = [(id, ours, expected[id][i]) for id, ours in enumerate(column.to_pylist())]
            assert not [each for each in wrong if not is_same(*each[1:])][:3], (calls[i], settings)


@pytest.mark.parametrize("settings", SETTINGS)
def test_limits_on_ranks_agree_with_duckdb(path, settings):
    for function, order in ("row_number", "k DESC, id"), ("row_number", "s, id"), ("rank", "few"), ("rank", "d"):
        for partition in "", "PARTITION BY p", "PARTITION BY s, few":
            sql = f"SELECT id, {function}() OVER ({partition} ORDER BY {order}) AS r FROM '{path}'"
            sql += " QUALIFY r <= 3 ORDER BY id"
            assert table(sql, **settings).to_pydict() == duckdb.sql(sql).to_arrow_table().to_pydict(), sql


@pytest.mark.parametrize("settings", SETTINGS)
def test_sorts_keep_the_order_of_ties(path, settings):
    for keys in "few", "s DESC NULLS FIRST", "big", "d DESC, s", "big::HUGEINT * v NULLS FIRST", "[few, p] DESC", "id":
        for limit in "", "LIMIT 20", "LIMIT 700":
            numbered = f"read_parquet('{path}', file_row_number = true)"
            theirs = f"SELECT id FROM {numbered} ORDER BY {keys}, file_row_number {limit}"
            ours = table(f"SELECT id FROM '{path}' ORDER BY {keys} {limit}", **settings)
            assert ours["id"].to_pylist() == [id for (id,) in duckdb.sql(theirs).fetchall()], (keys, limit)
