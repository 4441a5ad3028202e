"""read_json against Python's json module, on seeded random records."""

import json
import random

import pytest

from fletch_cli import error_of, records, rows, run, simd_levels

KEYS = ["a", "b", "id", "a_long_key_of_many_bytes", "a_long_key_of_more_bytes", "ключ", 'q"t', "back\\", "", " "]
PIECES = ["x", "word ", '"', "\\", "\\\\", "{", "}", "[", "]", ",", ":", "\n", "é", "数", "🙂", '"a":', " " * 70]
LEVELS = simd_levels()


def random_value(rng, depth):
    kind = rng.randrange(9 if depth else 7)
    if kind == 7:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 8:
        return random_record(rng, depth - 1)
    text = "".join(rng.choices(PIECES, k=rng.randrange(12)))
    number = rng.randrange(-(10 ** rng.randrange(1, 25)), 10**3)
    return [None, rng.random() < 0.5, number, rng.random() * 10 ** rng.randrange(-8, 12), text, text, 7][kind]


def random_record(rng, depth=3):
    return {key: random_value(rng, depth) for key in rng.sample(KEYS, rng.randrange(6))}


def write(rng, values, layout):
    def dump(value, **options):
        separators = rng.choice([(",", ":"), (", ", ": "), (" , ", " : ")])
        return json.dumps(value, ensure_ascii=rng.random() < 0.3, separators=separators, **options)

    if layout == "array":
        return dump(values)
    if layout == "pretty array":
        return dump(values, indent=rng.choice([1, 40]))
    if layout == "pretty":
        return "\n".join(dump(value, indent=2) for value in values)
    return {"lines": "\n", "crlf": "\r\n", "joined": ""}[layout].join(map(dump, values))


def without_nulls(value):
    """A struct cannot tell an absent key from a null."""
    if isinstance(value, dict):
        return {key: without_nulls(member) for key, member in value.items() if member is not None}
    return [without_nulls(element) for element in value] if isinstance(value, list) else value


def at_path(value, *names):
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return without_nulls(value)


@pytest.mark.parametrize("simd", LEVELS)
@pytest.mark.parametrize("layout", ["lines", "crlf", "joined", "pretty", "array", "pretty array"])
def test_records_and_paths_read_back_at_every_chunk_size(tmp_path, simd, layout):
    rng = random.Random(f"{simd} {layout}")
    for chunk_bytes in [1, 2, 3, 7, 63, 64, 65, 500, 4096, 100_000]:
        values = [random_record(rng) | {"n": i} for i in range(60)]
        (tmp_path / "a.json").write_text(write(rng, values, layout), encoding="utf-8", newline="")
        options = {"cwd": tmp_path, "simd": simd, "chunk_bytes": chunk_bytes, "threads": 3}
        options |= {"sample_bytes": rng.choice([1, 2000, 10**6]), "map_files": rng.random() < 0.5}
        assert without_nulls(records("FROM 'a.json'", **options)) == without_nulls(values)
        got = rows(
            """SELECT a, b.id, "q""t", "ключ".a.b, a_long_key_of_more_bytes FROM 'a.json' WHERE n % 3 > 0""", **options
        )
        paths = [("a",), ("b", "id"), ('q"t',), ("ключ", "a", "b"), ("a_long_key_of_more_bytes",)]
        expected = [[at_path(value, *path) for path in paths] for value in values if value["n"] % 3]
        assert [without_nulls(list(row)) for row in got] == expected


@pytest.mark.parametrize("simd", LEVELS)
def test_a_block_and_a_strip_can_end_at_every_byte_of_a_record(tmp_path, simd):
    record = {"k\\": "\\", "é\n": {"id": 1}, "id": ['"', "🙂\\\\"], "t": {"id": "{["}}
    text = json.dumps(record, ensure_ascii=False).replace('"t"', '"\\u0074"')
    size = len(text.encode())
    for shift in range(size + 1):
        (tmp_path / f"{shift:03}.jsonl").write_text('{"pad":"' + "x" * (4096 - 11 - shift) + '"}\n' + text, "utf-8")
    got = rows("SELECT id, t.id AS t FROM '*.jsonl' WHERE pad IS NULL", cwd=tmp_path, simd=simd)
    assert got == [(record["id"], "{[")] * (size + 1)


@pytest.mark.parametrize("simd", LEVELS)
def test_a_record_cut_at_any_byte_is_an_error_on_its_line(tmp_path, simd):
    good = b'{"n": 1, "s": "fine"}\n'
    record = '{"n": 2, "s": "a\\"é🙂", "l": [1, {"x": [null]}], "o": {"t": true}}'.encode()
    for size in range(1, len(record)):
        (tmp_path / "a.jsonl").write_bytes(good * 2 + record[:size] + b"\n" + good * 3)
        options = {"cwd": tmp_path, "simd": simd, "chunk_bytes": 1 + size * 7 % 50}
        assert '"a.jsonl", line 3' in error_of("SELECT count(*) FROM 'a.jsonl'", **options), size
        done = run("SELECT sum(n) AS n FROM read_json('a.jsonl', ignore_errors = true)", **options)
        assert (json.loads(done.stdout), b"skipped: 1" in done.stderr) == ({"n": 5}, True), size


@pytest.mark.parametrize("simd", LEVELS)
def test_a_changed_byte_gives_pythons_values_or_an_error(tmp_path, simd):
    rng = random.Random(simd)
    for _ in range(150):
        data = bytearray(write(rng, [random_record(rng, 2) | {"n": i} for i in range(3)], "lines").encode())
        data[rng.randrange(1, len(data))] = rng.choice(b'{}[]",:\\ 0e-.\xff\xc3n')
        (tmp_path / "a.jsonl").write_bytes(data)
        done = run("FROM 'a.jsonl'", cwd=tmp_path, simd=simd, chunk_bytes=rng.choice([5, 10**5]))
        try:
            expected = [json.loads(line.decode()) for line in data.split(b"\n")]
            json.dumps(expected, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            assert done.returncode in (0, 1)
            assert done.returncode == 0 or b'"a.jsonl", line' in done.stderr, data
            continue
        assert done.returncode == 0, (data, done.stderr)
        assert without_nulls([json.loads(line) for line in done.stdout.splitlines()]) == without_nulls(expected), data


@pytest.mark.parametrize("bad", [b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe2\x82"])
def test_bytes_that_are_not_utf8_name_their_line_even_in_an_unused_value(tmp_path, bad):
    (tmp_path / "a.jsonl").write_bytes(b'{"n": 1}\n' * 500 + b'{"n": 2, "s": "' + bad + b'"}\n')
    for simd in LEVELS:
        message = error_of("SELECT sum(n) FROM 'a.jsonl'", cwd=tmp_path, simd=simd)
        assert '"a.jsonl", line 501' in message
        assert "encoding" in message


def test_nesting_is_read_up_to_the_limit_and_refused_past_it(tmp_path):
    (tmp_path / "deep.jsonl").write_text('{"a":' + "[" * 999 + "]" * 999 + "}")
    (tmp_path / "deeper.jsonl").write_text('{"a":' + "[" * 1_000_000)
    assert rows("SELECT length(a::VARCHAR) FROM 'deep.jsonl'", cwd=tmp_path) == [(1998,)]
    assert "nested more than 1000 deep" in error_of("FROM 'deeper.jsonl'", cwd=tmp_path)


def test_objects_with_thousands_of_keys_are_variants_whose_keys_can_be_named(tmp_path):
    values = [{"counts": {f"k{i}": i}, f"top{i}": i} for i in range(12_000)]
    (tmp_path / "wide.jsonl").write_text("\n".join(map(json.dumps, values)))
    sql = "SELECT sum(counts.k11999), typeof(any_value(counts)), sum(top5), sum(top11999) FROM 'wide.jsonl'"
    assert rows(sql, cwd=tmp_path) == [(11_999, "VARIANT", 5, 11_999)]
    assert [record["json"] for record in records("FROM 'wide.jsonl'", cwd=tmp_path)] == values


def test_a_result_too_large_to_hold_still_has_the_last_lines_field(tmp_path):
    count = 40_000
    lines = [json.dumps({"n": i, "s": "x" * 100}) for i in range(count)] + ['{"n": 0.5, "late": true}']
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    got = records("FROM 'a.jsonl'", cwd=tmp_path, memory_limit="20MB", sample_bytes=100, chunk_bytes=20_000)
    assert got[0] == {"n": 0, "s": "x" * 100, "late": None}
    assert got[-1] == {"n": 0.5, "s": None, "late": True}
    assert [record["n"] for record in got[:-1]] == list(range(count))
