"""Every aggregate over every type, against DuckDB, with and without NULLs and groups, on each instruction set."""

import duckdb
import pytest

from fletch_cli import rows, simd_levels

ROW_COUNT = 4500
SCATTERED = "((i * 7919 + 13) * (i + 101) % 2003 - 1000)"
INTEGERS = {
    "tinyint": "(n % 128)::TINYINT",
    "smallint": "n::SMALLINT",
    "integer": "(n * 2000003)::INTEGER",
    "bigint": "n * 9007199254740993",
    "hugeint": "n::HUGEINT * 18446744073709551629",
    "utinyint": "(abs(n) % 256)::UTINYINT",
    "usmallint": "(abs(n) * 65)::USMALLINT",
    "uinteger": "(abs(n) * 4000037)::UINTEGER",
    "ubigint": "(abs(n)::HUGEINT * 18014398509481985)::UBIGINT",
}
FRACTIONS = {
    "decimal": "(n / 8)::DECIMAL(12, 3)",
    "wide_decimal": "(n / 8)::DECIMAL(30, 3)",
    "float": "(n / 8)::FLOAT",
    "double": "n / 8",
}
OTHERS = {
    "boolean": "n > 900",
    "date": "DATE '2020-01-01' + n::INTEGER",
    "text": "repeat('ab', abs(n) % 12) || n",
    "list": "[n % 5, n]",
    "struct": "{a: n % 5, b: 'a field of some length ' || n}",
}
FOR_ALL = "count(x); min(x); max(x); first(x); last(x); any_value(x); arg_min(x, -i); list(x); quantile(x, [0.9, 0.1])"
FOR_NUMBERS = "sum(x); count_if(x > 5); bool_and(x > -990); bool_or(x = 7); string_agg(x, ' ')"
FOR_INTEGERS = "bit_and(x); bit_or(x); bit_xor(x)"
APPROXIMATE = "avg(x); var_samp(x); stddev_pop(x); covar_samp(x, i); corr(x, i)"
INTERPOLATED = "median(x); quantile_cont(x, 0.75)"


def calls(*lists):
    return [call for each in lists for call in each.split("; ")]


def queries(value, columns):
    for shown in (value, f"CASE WHEN i % 7 <> 3 AND i % 5 <> 0 THEN {value} END"):
        source = f"(SELECT i, {shown} AS x FROM (SELECT i, {SCATTERED} AS n FROM range({ROW_COUNT}) t(i)))"
        selected = ", ".join(f"{column} AS c{index}" for index, column in enumerate(columns))
        yield f"SELECT {selected} FROM {source}"
        yield f"SELECT {selected} FROM {source} GROUP BY i % 35 ORDER BY i % 35"


@pytest.fixture(scope="module")
def oracle():
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


@pytest.fixture(scope="module")
def configurations():
    return [{"simd": level} for level in simd_levels()] + [{"threads": 4, "batch_rows": 67}]


@pytest.mark.parametrize("name", INTEGERS | FRACTIONS | OTHERS)
def test_exact_aggregates(name, oracle, configurations):
    chosen = calls(FOR_ALL)
    chosen += calls(FOR_NUMBERS) if name not in OTHERS else []
    chosen += calls(FOR_INTEGERS) if name in INTEGERS else []
    for sql in queries((INTEGERS | FRACTIONS | OTHERS)[name], [f"({call})::VARCHAR" for call in chosen]):
        expected = oracle.sql(sql).fetchall()
        for configuration in configurations:
            assert rows(sql, **configuration) == expected, (sql, configuration)


@pytest.mark.parametrize("name", INTEGERS | FRACTIONS)
def test_approximate_aggregates(name, oracle, configurations):
    # Between two decimals DuckDB cuts toward zero, as we do, unless they have more than 18 digits.
    chosen = calls(APPROXIMATE) if name == "wide_decimal" else calls(APPROXIMATE, INTERPOLATED)
    for sql in queries((INTEGERS | FRACTIONS)[name], [f"({call})::DOUBLE" for call in chosen]):
        expected = [
            tuple(value and pytest.approx(value, rel=1e-9) for value in row) for row in oracle.sql(sql).fetchall()
        ]
        for configuration in configurations:
            assert rows(sql, **configuration) == expected, (sql, configuration)


@pytest.mark.parametrize("count", [600, 5000, 12000, 200000])
def test_distinct_estimate_is_close_and_the_same_on_any_threads(count):
    sql = f"SELECT approx_count_distinct(i) AS a, approx_count_distinct('k' || i) AS b FROM range({count}) t(i)"
    (estimates,) = rows(sql, threads=1)
    assert estimates == pytest.approx((count, count), rel=0.05)
    assert rows(sql, threads=4, batch_rows=100) == [estimates]
