"""read_csv against Python's csv module and number parsers, with boundaries of blocks and chunks everywhere."""

import csv
import datetime
import gzip
import io
import random

import pytest

from fletch_cli import error_of, rows, run, simd_levels, table

LEVELS = simd_levels()
LINE_ENDS = ["\n", "\r\n", "\r"]
PIECES = ["a", "bc", "word ", " ", ",", ";", '"', '""', "\n", "\r\n", "\r", "é", "札幌", "🙂", "\\", "'", "x" * 40]
EXACTLY = "header = true, all_varchar = true, quote = '\"', escape = '\"', skip = 0"


def random_records(rng, width, count):
    """No record is empty throughout, since that is a blank row."""
    cells = ["".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 5]))) for _ in range(width * count)]
    records = [cells[at : at + width] for at in range(0, len(cells), width)]
    return [record for record in records if any(record)]


def written(rng, records, separator=",", line_ends=("\n",)):
    lines = []
    for record in records:
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])).writerow(
            record
        )
        lines.append(line.getvalue().removesuffix("\r\n") + rng.choice(line_ends))
    return "".join(lines)


def parsed(text, separator=","):
    records = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    return [tuple(cell or None for cell in record) for record in records if any(record)][1:]


def cells_of(sql, **settings):
    return list(zip(*(column.to_pylist() for column in table(sql, **settings).columns), strict=True))


def header(width):
    return [f"c{i}" for i in range(width)]


@pytest.mark.parametrize("simd", LEVELS)
@pytest.mark.parametrize("seed", range(12))
def test_cells_match_python(tmp_path, simd, seed):
    rng = random.Random(seed)
    width, separator = rng.choice([2, 3, 7, 64, 70]), rng.choice(",;\t|")
    line_ends = LINE_ENDS if seed % 4 == 3 else [LINE_ENDS[seed % 4]]
    text = written(rng, [header(width), *random_records(rng, width, 300 // width + 2)], separator, line_ends)
    text = text.rstrip("\r\n") if seed % 3 == 0 else text
    (tmp_path / "a.csv").write_bytes(text.encode())
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    expected = parsed(text, separator)
    for name, chunk_bytes in [("a.csv", 1), ("a.csv", 67), ("a.csv", 300), ("a.csv", 1 << 20), ("a.csv.gz", 129)]:
        settings = {"cwd": tmp_path, "simd": simd, "chunk_bytes": chunk_bytes, "threads": 3}
        assert cells_of(f"FROM read_csv('{name}', all_varchar = true)", **settings) == expected
        assert rows(f"SELECT count(*) FROM '{name}'", **settings) == [(len(expected),)]


@pytest.mark.parametrize("simd", LEVELS)
@pytest.mark.parametrize("odd_line", ["", '5" disk,x,y\n', "\n", ",,\r\n"])
def test_every_alignment(tmp_path, simd, odd_line):
    """File i has the same records, i bytes further on."""
    rng = random.Random(1)
    body = written(rng, random_records(rng, 3, 12), line_ends=LINE_ENDS) + odd_line + "p,q,r"
    expected = []
    for shift in range(64):
        text = f"a,b,c\n{'s' * shift},t,u\n{body}"
        (tmp_path / f"{shift:02}.csv").write_bytes(text.encode())
        expected += parsed(text)
    assert cells_of(f"FROM read_csv('*.csv', {EXACTLY})", cwd=tmp_path, simd=simd) == expected


@pytest.mark.parametrize("simd", LEVELS)
@pytest.mark.parametrize(
    "bad", [b"1,2", b"1,2,3,4", b"1,2\n3,4,5,6", b'1,"2"x,3', b"1,\xff,3", b"1,\xe2\x82,3", b"1,\xed\xa0\x80,3"]
)
def test_faults_at_every_alignment(tmp_path, simd, bad):
    for shift in range(64):
        good = b"s" * shift + b",t,u\n"
        (tmp_path / f"{shift:02}.csv").write_bytes(b"a,b,c\n" + good + bad + b"\n" + b"x,y,z\n" * 20)
    done = run(f"SELECT count(*) AS n FROM read_csv('*.csv', {EXACTLY}, ignore_errors = true)", cwd=tmp_path, simd=simd)
    assert done.stdout.replace(b" ", b"") == b'{"n":%d}\n' % (64 * 21)
    assert b"skipped: %d" % (64 * len(bad.splitlines())) in done.stderr
    assert '"00.csv", line 3' in error_of("SELECT count(*) FROM '00.csv'", cwd=tmp_path, simd=simd, chunk_bytes=5)


def random_digits(rng, most):
    return str(rng.randrange(10 ** rng.randint(1, most)))


def random_values(rng):
    """Pairs of text and value, one for each column."""
    sign = rng.choice(["", "", "-"])
    integer = sign + random_digits(rng, 18)
    real = rng.choice([f"{sign}{random_digits(rng, 9)}.{random_digits(rng, 9)}", repr(rng.random() ** 9), sign + "7"])
    moment = datetime.datetime(1890, 1, 1) + datetime.timedelta(seconds=rng.randrange(220 * 365 * 86400))
    moment += datetime.timedelta(microseconds=rng.choice([0, 500_000, rng.randrange(10**6)]))
    zoned = moment.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=rng.randrange(-12, 13) * 45)))
    return [
        (integer, int(integer)),
        (real, float(real)),
        (real.replace(".", ","), float(real)),
        (moment.date().isoformat(), moment.date()),
        (moment.strftime("%d/%m/%Y"), moment.date()),
        (moment.strftime("%m-%d-%Y %H:%M:%S.%f"), moment),
        (rng.choice([str, str.upper, str.lower])(str(bool(sign))), bool(sign)),
        (moment.isoformat(rng.choice(" T")), moment),
        (zoned.isoformat().replace("+00:00", "Z"), zoned),
    ]


@pytest.mark.parametrize("simd", LEVELS)
@pytest.mark.parametrize("sample_bytes", [1, 4000, 1 << 22])
def test_values_match_python(tmp_path, simd, sample_bytes):
    rng = random.Random(sample_bytes)
    gaps = [("", None), ("-", None), ("NA", None)]

    def with_gaps(pair):
        return pair if rng.random() > 0.1 else gaps[0] if isinstance(pair[1], bool) else rng.choice(gaps)

    records = [list(map(with_gaps, random_values(rng))) for _ in range(3000)]
    text = written(rng, [header(9), *([cell for cell, _ in record] for record in records)], "|", ["\r\n"])
    (tmp_path / "a.csv").write_bytes(text.encode())
    got = cells_of("FROM 'a.csv'", cwd=tmp_path, simd=simd, sample_bytes=sample_bytes, chunk_bytes=50_000)
    assert got == [tuple(value for _, value in record) for record in records]


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        ("12", "1.5", (12.0, 1.5)),
        ("12", "012", ("12", "012")),
        ("12", "1,234", ("12", "1,234")),
        ("12", "99999999999999999999", (12, 99999999999999999999)),
        ("1.5", "9007199254740993", ("1.5", "9007199254740993")),
        ("1.5", "1.2.3", ("1.5", "1.2.3")),
        ("1.5", "01.5", ("1.5", "01.5")),
        ("1.234", "1.234,5", (1234.0, 1234.5)),
        ("1,234", "1,5", (1.234, 1.5)),
        ("", "7", (None, 7)),
        ("NA", "7", (None, 7)),
        ("2026-01-02", "2026-02-30", ("2026-01-02", "2026-02-30")),
        ("2026-01-02", "03/04/2026", ("2026-01-02", "03/04/2026")),
        ("03/04/2026", "03/14/2026", ("2026-03-04", "2026-03-14")),
        ("2026-01-02 03:04:05", "2026-01-02 03:61:05", ("2026-01-02 03:04:05", "2026-01-02 03:61:05")),
    ],
)
def test_one_value_outside_the_sample(tmp_path, usual, odd, expected):
    values = [usual] * 3000 + [odd] + [usual] * 10
    (tmp_path / "a.csv").write_text("id\tx\n" + "".join(f"{i}\t{value}\n" for i, value in enumerate(values)))
    for columns in ["*", "id, x"]:
        got = rows(f"SELECT {columns} FROM 'a.csv'", cwd=tmp_path, sample_bytes=500, chunk_bytes=4096)
        assert repr((got[0][1], got[3000][1])) == repr(expected)


@pytest.mark.parametrize("simd", LEVELS)
@pytest.mark.parametrize(
    "usual",
    ["-120", "1234567890123", "0.25", "-10,5", "1234567.125", "true", "False", "2026-02-28", "30/12/2026", "12.30.2026"]
    + ["2026-10-31 23:59:59", "2026-01-02T03:04:05.25+01:30"],
)
def test_near_misses_read_the_same_anywhere(tmp_path, simd, usual):
    """A column's first cells go through the exact parser and later ones through a fast loop. The two must agree."""
    rng = random.Random(usual)

    def near_miss():
        at = rng.randrange(len(usual) + 1)
        return usual[:at] + rng.choice(["", *"0123699-+.,:/ eTZé"]) + usual[at + rng.choice([0, 1, 1, 1, 2, 30]) :]

    odd, plain = [near_miss() for _ in range(400)], [[usual] * 400] * 20
    for name, records in [("first.tsv", [odd, *plain]), ("last.tsv", [*plain, odd])]:
        (tmp_path / name).write_bytes(written(rng, [header(400), *records], "\t").replace('"', "").encode())
    first, last = (
        table(f"FROM read_csv('{name}.tsv', header = true)", cwd=tmp_path, simd=simd) for name in ["first", "last"]
    )
    assert first.schema == last.schema
    assert first.slice(0, 1).equals(last.slice(20))


def test_pipes():
    assert rows("SELECT sum(b) FROM read_csv('-')", stdin=b"a;b\nx;1,5\ny;2\n") == [(3.5,)]
    live = "FROM read_csv('-', columns = {a: 'VARCHAR', b: 'INTEGER'})"
    for text in [b"a,b\nx,1\ny,2\n", b"x,1\r\ny,2"]:
        assert rows(live, stdin=text, chunk_bytes=3) == [("x", 1), ("y", 2)]


def test_encodings(tmp_path):
    (tmp_path / "a.csv").write_bytes("größe,n\né,1\n".encode("latin-1"))
    assert '"a.csv", line 1' in error_of("FROM 'a.csv'", cwd=tmp_path)
    assert rows("SELECT \"größe\" FROM read_csv('a.csv', encoding = 'latin-1')", cwd=tmp_path) == [("é",)]


def test_rows_longer_than_the_head(tmp_path):
    width = 20_000
    (tmp_path / "a.csv").write_text(",".join(header(width)) + "\n" + (",".join(map(str, range(width))) + "\n") * 3)
    assert rows("SELECT sum(c19999) FROM 'a.csv'", cwd=tmp_path) == [(3 * 19_999,)]
