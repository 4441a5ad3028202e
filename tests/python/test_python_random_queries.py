"""A quick batch of random queries. compare_queries.py runs long ones."""

from collections import Counter

import pytest

from compare_queries import QUERIES_PER_TABLES, compare
from random_queries import OTHER_TYPES, random_query


@pytest.mark.parametrize("tables", range(len(OTHER_TYPES)))
def test_random_queries_agree_with_duckdb_under_all_settings(tables, tmp_path):
    first = tables * QUERIES_PER_TABLES
    results = list(compare(range(first, first + 40), tmp_path))
    assert [f"seed {seed}: {report}" for seed, _, report in results if report] == []
    assert Counter(outcome for _, outcome, _ in results)["agree"] >= 10


def test_shrinking_keeps_only_what_matters():
    query = next(query for query in map(random_query, range(1000)) if len(str(query)) > 2000 and "ANTI" in str(query))
    while smaller := next((piece for piece in query.simpler() if "ANTI" in str(piece)), None):
        query = smaller
    assert len(str(query)) < 500
