"""Casts, comparisons and arithmetic over the edge values of every number type, with DuckDB as the oracle."""

import itertools
import random

import duckdb
import pytest

from fletch_cli import error_of, rows, simd_levels

INTEGERS = {
    "TINYINT": (-(2**7), 2**7 - 1),
    "SMALLINT": (-(2**15), 2**15 - 1),
    "INTEGER": (-(2**31), 2**31 - 1),
    "BIGINT": (-(2**63), 2**63 - 1),
    "HUGEINT": (-(2**127), 2**127 - 1),
    "UTINYINT": (0, 2**8 - 1),
    "USMALLINT": (0, 2**16 - 1),
    "UINTEGER": (0, 2**32 - 1),
    "UBIGINT": (0, 2**64 - 1),
}
DECIMALS = {
    "DECIMAL(4,1)": ["0", "0.5", "-0.5", "2.5", "-127.5", "255.4", "999.9", "-999.9"],
    "DECIMAL(18,3)": ["0", "0.001", "-1.25", "99.95", "2147483647.5", "999999999999999.999", "-999999999999999.999"],
    "DECIMAL(38,10)": ["0", "0.0000000001", "-2.5", "9223372036854775807.5", "9" * 28, "-" + "9" * 28],
}
FLOATS = {
    "FLOAT": ["0", "0.5", "1.5", "-2.5", "127", "16777216", "3e38", "inf", "-inf", "nan"],
    "DOUBLE": ["0", "0.5", "1.5", "-2.5", "0.125", "65535", "9223372036854775808", "1e300", "inf", "-inf", "nan"],
}
NUMBER_TYPES = [*INTEGERS, *DECIMALS, *FLOATS]
COMPARISONS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"]


def edge_values(name):
    if name not in INTEGERS:
        return (DECIMALS | FLOATS)[name]
    low, high = INTEGERS[name]
    near = [low, low + 1, -7, -1, 0, 1, 2, 7, 100, high // 2, high // 2 + 1, high - 1, high]
    return [str(value) for value in sorted(set(near)) if low <= value <= high]


def typed(value, name):
    return f"NULL::{name}" if value is None else f"'{value}'::{name}"


def table_of(tuples, *types):
    body = ", ".join(f"({', '.join(map(typed, values, types))})" for values in tuples)
    return f"(VALUES {body}) t({', '.join('ab'[: len(types)])})"


def oracle(sql):
    return duckdb.execute(sql).fetchall()


def assert_agree(expressions, source, **options):
    # The sign of a NaN means nothing, and depends on the CPU.
    shown = [f"replace(({e})::VARCHAR, '-nan', 'nan') AS c{i}" for i, e in enumerate(expressions)]
    sql = f"SELECT {', '.join(shown)} FROM {source}"
    actual, expected = rows(sql, **options), oracle(sql)
    for i, expression in enumerate(expressions):
        assert [row[i] for row in actual] == [row[i] for row in expected], expression


@pytest.mark.parametrize("simd", simd_levels())
@pytest.mark.parametrize("name", NUMBER_TYPES)
def test_casts(name, simd):
    targets = ["BOOLEAN", *INTEGERS, *DECIMALS] if name not in FLOATS else ["BOOLEAN", *INTEGERS, "DECIMAL(4,1)"]
    casts = [f"TRY_CAST(a AS {target})" for target in [*targets, "DOUBLE"]]
    source = table_of([(value,) for value in [*edge_values(name), None]], name)
    # A batch in which every value fits takes other loops than one in which some do not.
    for batch_rows in (1, 2048):
        assert_agree(casts, source, simd=simd, batch_rows=batch_rows)


@pytest.mark.parametrize("simd", simd_levels())
@pytest.mark.parametrize("name", NUMBER_TYPES)
def test_comparisons(name, simd):
    values = [*edge_values(name), None]
    constants = [typed(value, name) for value in values]
    tests = [f"a {op} b" for op in COMPARISONS]
    tests += [f"{constant} {op} a" for op in COMPARISONS for constant in constants[::3]]
    tests += [f"a IN ({', '.join(items)})" for items in (constants[:3], constants[1:-1] * 2, constants[2:] * 2)]
    assert_agree(tests, table_of(itertools.product(values, values), name, name), simd=simd)


@pytest.mark.parametrize("name", NUMBER_TYPES)
def test_arithmetic(name):
    operations = ["a + b", "a - b", "a * b", "a // b", "a % b", "-a", "abs(a)"]
    operations += ["a & b", "a | b", "xor(a, b)", "~a", "a >> b"] if name in INTEGERS else ["a / b"]
    pairs = list(itertools.product([*edge_values(name), None], repeat=2))
    source = table_of(pairs, name, name)
    outcomes = oracle(f"SELECT {', '.join(f'TRY({e}) IS NULL' for e in operations)} FROM {source}")
    for i, operation in enumerate(operations):
        arity = 1 if operation in ("-a", "abs(a)", "~a") else 2
        failing = [pair for pair, row in zip(pairs, outcomes, strict=True) if row[i] and None not in pair[:arity]]
        sound = [(a, b) for a, b in pairs if (a, b) not in failing]
        assert_agree([operation, f"typeof({operation})"], table_of(sound, name, name))
        for pair in random.Random(i).sample(failing, min(len(failing), 3)):
            message = error_of(f"SELECT {operation} FROM {table_of([*sound[-5:], pair], name, name)}")
            assert "overflow" in message or "division by zero" in message


def test_result_types():
    pairs = itertools.product(NUMBER_TYPES, repeat=2)
    types = [f"typeof(1::{a} {op} 1::{b})" for a, b in pairs for op in ("+", "*", "%")]
    assert_agree(types, "range(1)")


@pytest.mark.parametrize("name", INTEGERS)
def test_division_by_constants(name):
    low, high = INTEGERS[name]
    generator = random.Random(1)
    drawn = [generator.randint(low, high) >> generator.randrange(high.bit_length()) for _ in range(60)]
    values = [*map(int, edge_values(name)), *drawn]
    divisors = [d for d in values[:30] if d not in (0, -1)]
    columns = ", ".join(f"a // {typed(d, name)} AS q{i}, a % {typed(d, name)} AS r{i}" for i, d in enumerate(divisors))
    for a, row in zip(values, rows(f"SELECT {columns} FROM {table_of(zip(values), name)}"), strict=True):
        quotients = [abs(a) // abs(d) * (-1 if (a < 0) != (d < 0) else 1) for d in divisors]
        assert list(row) == [part for d, q in zip(divisors, quotients, strict=True) for part in (q, a - q * d)]


def test_integers_in_text_of_every_length():
    values = [sign * int("9876543210123456789"[:size]) for size in range(1, 19) for sign in (1, -1)]
    source = table_of(zip(values), "VARCHAR")
    assert rows(f"SELECT a::BIGINT AS x, a + 1 AS y, a::DOUBLE AS z FROM {source}") == [
        (value, value + 1, float(value)) for value in values
    ]
    digits = "12345678901234567"
    spoiled = [digits[:at] + ":" + digits[at + 1 : size] for size in range(1, 18) for at in range(size)]
    assert rows(f"SELECT count(TRY_CAST(a AS BIGINT)) FROM {table_of(zip(spoiled), 'VARCHAR')}") == [(0,)]


def test_long_lists_bind(tmp_path):
    script = tmp_path / "long.sql"
    values = ", ".join(f"({i}{'.5' * (i % 2)})" for i in range(20_000))
    items = ", ".join(map(str, range(0, 40_000, 4)))
    script.write_text(f"SELECT count(*) FROM (VALUES {values}) t(x) WHERE x IN ({items})")
    assert rows(f"--file={script}") == [(5000,)]
