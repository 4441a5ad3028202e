"""Regression, shapes, frequencies and top-n lists against DuckDB, with groups, NULLs, threads and small batches."""

import duckdb
import pytest

from fletch_cli import rows

DATA = """(SELECT i, i % 3 AS g, CASE WHEN i % 11 > 0 THEN (i * i * 7919 + 13) % 503 - 100 END::INTEGER AS n,
                  CASE WHEN i % 13 > 0 THEN i * 7919 % 5003 END AS u FROM range(5000) t(i))"""
TEXT = "(repeat('ab', abs(n) % 12) || n)"
REGRESSION = [f"regr_{part}(n * 2 + u / 9, n)" for part in "count avgx avgy sxx sxy syy slope intercept r2".split()]
APPROXIMATE = [
    *REGRESSION,
    *(f"{name}(n * n)" for name in ["sem", "skewness", "kurtosis", "kurtosis_pop", "entropy", "fsum", "favg"]),
    f"entropy({TEXT})",
    "geomean(u + 1)",
    "weighted_avg(n, u)",
]
EXACT = [
    *(
        call.format(value)
        for value in ["n", "n / 4", TEXT, "[n % 5, n]", "n::HUGEINT"]
        for call in [
            "min({}, 40)",
            "max(DISTINCT {}, 7)",
            "histogram({})",
            "arg_min({}, u, 9)",
            "arg_max(i, [({})::VARCHAR, i::VARCHAR], 9)",
            "arg_max_nulls_last({}, u, 30)",
            "arg_min_nulls_last({}, u)",
            "arg_max_null({}, -i)",
        ]
    ),
    *(f"mad({value})" for value in ["n", "(n / 4)::FLOAT", "(n / 4)::DECIMAL(9, 2)", "DATE '2020-01-01' + n"]),
    "histogram(n, [50, 0, 300, 0])",
    "histogram(n / 4, (SELECT equi_width_bins(-25.0, 70.0, 7, true)))",
    "histogram(n, [g, g + 100])",
    f"histogram_exact({TEXT}, ['ab1', 'none'])",
    "decimal_average((n / 4)::DECIMAL(9, 2))",
    "decimal_average(n::DECIMAL(30, 20))",
    "lttb(i::DOUBLE, n::DOUBLE, 12 ORDER BY i)",
    "percentile_cont([0, 0.25]) WITHIN GROUP (ORDER BY u DESC)",
    "percentile_disc(0.75) WITHIN GROUP (ORDER BY u)",
]


@pytest.mark.parametrize("grouping", ["", "GROUP BY g ORDER BY g"])
@pytest.mark.parametrize("settings", [{"threads": 1}, {"threads": 4, "batch_rows": 20}])
def test_against_duckdb(grouping, settings):
    oracle = duckdb.connect()
    calls = [f"({call})::VARCHAR" for call in EXACT if grouping or "[g," not in call] + APPROXIMATE
    sql = f"SELECT {', '.join(f'{call} AS c{i}' for i, call in enumerate(calls))} FROM {DATA} {grouping}"
    for ours, theirs in zip(rows(sql, **settings), oracle.sql(sql).fetchall(), strict=True):
        for call, own, expected in zip(calls, ours, theirs, strict=True):
            assert own == (pytest.approx(expected, rel=1e-9) if call in APPROXIMATE else expected), call


def test_ties_do_not_depend_on_threads():
    sql = f"SELECT approx_top_k(n, 50), arg_max({TEXT}, g, 20), entropy(u), max(n::VARIANT, 30) FROM {DATA}"
    assert rows(sql, threads=1) == rows(sql, threads=4, batch_rows=20)
