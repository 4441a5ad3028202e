"""The JSON functions work on a field whichever type the reader gave it."""

import json

import pytest

from fletch_cli import rows

FIRST = {"a": "x", "b": {"c": [1, 2]}}


@pytest.mark.parametrize(
    "payloads",
    [
        pytest.param([FIRST, {"b": {"c": [3]}}, None], id="struct"),
        pytest.param([FIRST, {"b": {"c": [3]}}, 7], id="variant"),
        pytest.param([json.dumps(FIRST), '{"b": {"c": [3]}}', None], id="text"),
    ],
)
def test_paths_reach_into_a_field(tmp_path, payloads):
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"payload": payload}) + "\n" for payload in payloads))
    sql = "SELECT payload->>'a' AS a, payload->'b'->>'$.c[#-1]' AS c, payload->'a' IS NULL AS n FROM 'a.jsonl'"
    assert rows(sql, cwd=tmp_path) == [("x", "2", False), (None, "3", True), (None, None, True)]


def test_a_key_outside_the_sample_is_found(tmp_path):
    lines = [json.dumps({"payload": {"a": i} | ({"late": "here"} if i == 1234 else {})}) for i in range(3000)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert rows("SELECT max(payload->>'late') FROM 'a.jsonl'", cwd=tmp_path, sample_bytes=100) == [("here",)]
