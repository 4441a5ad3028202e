"""Text functions and patterns against DuckDB, on seeded random input."""

import random

import duckdb
import pytest

from fletch_cli import rows


def random_text(rng, alphabet, longest):
    return "".join(rng.choices(alphabet, k=rng.randint(0, longest)))


def literal(value):
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def assert_same_as_duckdb(expressions, names, inputs):
    values = ", ".join("(" + ", ".join(map(literal, row)) + ")" for row in inputs)
    columns = ", ".join(f"{expression} AS c{i}" for i, expression in enumerate(expressions))
    sql = f"SELECT {columns} FROM (VALUES {values}) t({names})"
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as oracle:
        expected = oracle.execute(sql).fetchall()
    for row, ours, theirs in zip(inputs, rows(sql), expected, strict=True):
        for expression, our_value, their_value in zip(expressions, ours, theirs, strict=True):
            assert our_value == their_value, (expression, row)


@pytest.mark.parametrize("seed", range(3))
def test_slicing_and_searching(seed):
    rng = random.Random(seed)
    alphabets = ["ab Z", "aaab é€🦆", "aaaaaaaaaaaaÉ"]
    inputs = [
        (random_text(rng, alphabet, 30), random_text(rng, alphabet, 3), rng.randint(-32, 32), rng.randint(-12, 32))
        for alphabet in rng.choices(alphabets, k=800)
    ]
    expressions = [
        *(f"{name}(s)" for name in ("length", "upper", "lower", "reverse", "trim", "md5", "url_encode")),
        *(f"{name}(s, p)" for name in ("contains", "prefix", "suffix", "strpos", "trim", "split", "levenshtein")),
        *(f"{name}(s, i)" for name in ("left", "right", "substr", "array_extract")),
        "substr(s, i, j)",
        "s[i:j]",
        "split_part(s, p, i % 4)",
        "replace(s, p, '<>')",
        "translate(s, p, 'xé')",
        "lpad(s, j, p || '.')",
    ]
    assert_same_as_duckdb(expressions, "s, p, i, j", inputs)


@pytest.mark.parametrize("seed", range(3))
def test_like_and_glob(seed):
    rng = random.Random(seed)
    glob_parts = ["a", "b", "é", "*", "*", "?", "[a-b]", "[!a]", "[]é]", "\\*"]
    inputs = [
        (random_text(rng, "aaabéÉ*", 7), random_text(rng, "aabé%%%_", 6), random_text(rng, glob_parts, 5))
        for _ in range(2000)
    ]
    constants = [f"s LIKE {literal(pattern)}" for _, pattern, _ in inputs[:80]]
    assert_same_as_duckdb(["s LIKE p", "s ILIKE p", "s GLOB g", *constants], "s, p, g", inputs)


def random_regexp(rng, depth):
    def term():
        if rng.random() < 0.1:
            return rng.choice(["^", "$", "\\b"])
        if depth and rng.random() < 0.35:
            atom = rng.choice(["(", "(", "(?:", "(?i:", "(?s:", "(?m:"]) + random_regexp(rng, depth - 1) + ")"
        else:
            atom = rng.choice(["a", "a", "b", "é", ".", "[ab]", "[^a]", "\\w", "\\W", "\\s", "\\pL", "[^\\S\\n]"])
        return atom + rng.choice(["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{2,}"])

    def sequence():
        """One character is required, since RE2's rewriting decides how often an empty group repeats."""
        terms = [term() for _ in range(rng.randint(0, 2))]
        terms.insert(rng.randint(0, len(terms)), rng.choice(["a", "b", ".", "\\w+", "[^b]"]))
        return "".join(terms)

    return "|".join(sequence() for _ in range(rng.choice([1, 1, 2])))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("prefix", ["", "(?:)*"], ids=["pcre2", "automaton"])
def test_regular_expressions(seed, prefix):
    """A loop over nothing changes no match, but sends the pattern to the automaton."""
    rng = random.Random(seed)
    patterns = [f"{prefix}(?:{random_regexp(rng, 2)})()()" for _ in range(250)]
    inputs = [(random_text(rng, "aaabbAéÉ \n", 12), pattern) for pattern in patterns for _ in range(3)]
    expressions = [
        "regexp_matches(s, p)",
        "regexp_full_match(s, p)",
        "regexp_replace(s, p, '<\\0|\\1|\\2>', 'g')",
        "regexp_extract_all(s, p, 1)",
        "string_split_regex(s, p)",
        *(f"regexp_replace(s, {literal(pattern)}, '<\\0|\\1>', 'g')" for pattern in patterns[:30]),
    ]
    assert_same_as_duckdb(expressions, "s, p", inputs)


def test_a_match_is_found_wherever_it_starts_in_long_text():
    text = "repeat('é', i // 2) || repeat(' ', i % 2) || 'k=' || i || repeat(';', 600)"
    sql = f"SELECT regexp_extract({text}, '.=(\\d+)', 1) FROM range(1100) t(i)"
    assert rows(sql) == [(str(i),) for i in range(1100)]
