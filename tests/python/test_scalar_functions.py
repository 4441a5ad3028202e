"""Addresses, URLs, digests and the similarity of texts, against Python and DuckDB on seeded random input."""

import hashlib
import ipaddress
import random
from urllib.parse import parse_qs, urlsplit

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from fletch_cli import output_of, rows, table


def compute(tmp_path, items, **columns):
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    named = ", ".join(f"{item} AS c{i}" for i, item in enumerate(items))
    return rows(f"SELECT {named} FROM 't.parquet'", cwd=tmp_path)


def random_address(rng):
    if rng.random() < 0.4:
        text = str(ipaddress.IPv4Address(rng.getrandbits(32)))
    else:
        groups = [rng.choice(["0", "0", "1", "fe80", "0DB8", "abc"]) for _ in range(8)]
        text = ":".join(groups) if rng.random() < 0.3 else str(ipaddress.IPv6Address(":".join(groups)))
    at = rng.randrange(len(text) + 1)
    return text if rng.random() < 0.5 else text[:at] + rng.choice(["", ":", "::", ".", "0", "g"]) + text[at + 1 :]


def test_addresses_agree_with_python(tmp_path):
    rng = random.Random(1)
    texts = [random_address(rng) for _ in range(5000)]
    items = ["family(a)", "host(a)", "network(a, 13, 77)", "a <<= 'fe80::/10'", "TRY_CAST(a AS INET)"]
    items += ["coalesce(ipv4_from_number(ipv4_to_number(a)), ipv6_from_number(ipv6_to_number(a)))"]
    for text, got in zip(texts, compute(tmp_path, items, a=texts), strict=True):
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            assert set(got) == {None}, text
            continue
        network = ipaddress.ip_network((address, 13 if address.version == 4 else 77), strict=False)
        is_within = address in ipaddress.ip_network("fe80::/10")
        assert got == (address.version, str(address), str(network), is_within, str(address), str(address)), text


def test_urls_agree_with_python(tmp_path):
    rng = random.Random(2)
    parts = [
        ["http://", "HTTPS://", "//", "ftp://me:p%40ss@"],
        ["Example.COM", "a.b.c", "10.0.0.1", "[::1]"],
        ["", ":80", ":65535"],
        ["", "/", "/a/b.c", "/a:b@c"],
        ["", "?q=1", "?x&q=a+b%26&q=2", "?qq=1&%71=%C3%A9", "?q=", "?u=http://x/?y"],
        ["", "#top", "#a?q=5"],
    ]
    urls = ["".join(map(rng.choice, parts)) for _ in range(2000)]
    items = [f"url_{part}(u)" for part in ("scheme", "host", "port", "path", "query", "fragment")]
    for url, got in zip(urls, compute(tmp_path, [*items, "url_parameter(u, 'q')"], u=urls), strict=True):
        p = urlsplit(url)
        value = parse_qs(p.query, keep_blank_values=True).get("q", [None])[0]
        assert got == (p.scheme or None, p.hostname, p.port, p.path, p.query or None, p.fragment or None, value), url


def test_no_text_makes_an_address_or_url_function_fail(tmp_path):
    rng = random.Random(3)
    texts = ["".join(rng.choices(":/.[]@?#%&=+af01é ", k=rng.randrange(16))) for _ in range(5000)]
    names = "url_scheme url_host url_domain url_port url_path url_query url_decode host netmask ip_is_private"
    items = [f"{name}(t)" for name in names.split()] + ["url_parameter(t, 'a')", "t <<= t", "url_decode(url_encode(t))"]
    assert [row[-1] for row in compute(tmp_path, items, t=texts)] == texts


def test_digests_agree_with_python(tmp_path):
    blobs = [random.Random(size).randbytes(size) for size in range(200)]
    names = ("md5", "sha1", "sha256")
    expected = [tuple(hashlib.new(name, blob).hexdigest() for name in names) for blob in blobs]
    assert compute(tmp_path, [f"{name}(b)" for name in names], b=blobs) == expected


def test_functions_of_text_agree_with_duckdb(tmp_path):
    rng = random.Random(4)

    def texts(letters):
        return ["".join(rng.choices(letters, k=rng.randrange(1, 10))) for _ in range(1500)]

    columns = {"a": texts("abcd"), "b": texts("abcd"), "p": texts("ab./\\"), "g": texts(["e", "\u0301", "🦆", "x"])}
    columns |= {name: [rng.randrange(-4, 8) for _ in range(1500)] for name in "ij"}
    items = ["damerau_levenshtein(a, b)", "jaccard(a, b)", "overlay(a, b, i, j)", "overlay(a, b, i)", "bin(a)"]
    items += [f"round({name}_similarity(a, b), 9)" for name in ("jaro", "jaro_winkler")]
    items += [f"parse_{part}(p)" for part in ("path", "dirname", "dirpath", "filename")]
    items += ["parse_filename(p, true, 'backslash')", "length_grapheme(g)", "substring_grapheme(g, abs(i), abs(j))"]
    items += ["left_grapheme(g, i)", "right_grapheme(g, i)", "bar(i, -3, 6, 7)", "binom((i + 40)::INT, abs(j)::INT)"]
    got = compute(tmp_path, items, **columns)
    expected = duckdb.execute(f"SELECT {', '.join(items)} FROM '{tmp_path}/t.parquet'").fetchall()
    differences = {
        item: (row, value, wanted)
        for row, (ours, theirs) in enumerate(zip(got, expected, strict=True))
        for item, value, wanted in zip(items, ours, theirs, strict=True)
        if value != wanted
    }
    assert differences == {}


def test_types_that_only_sql_has_leave_as_text(tmp_path):
    query = """SELECT 'low'::ENUM('high', 'mid', 'low') AS e, ['101'::BIT] AS b, {'t': TIMETZ '10:00:00+02'} AS t,
               '10.0.0.1/8'::INET AS i"""
    expected = [{"e": "low", "b": ["101"], "t": {"t": "10:00:00+02"}, "i": "10.0.0.1/8"}]
    result = table(query)
    assert result.to_pylist() == expected
    assert result["e"].type.ordered
    assert result["e"].chunk(0).dictionary.to_pylist() == ["high", "mid", "low"]
    assert rows(query) == [tuple(expected[0].values())]
    output_of(f"COPY ({query}) TO 'a.parquet'", cwd=tmp_path)
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == expected
