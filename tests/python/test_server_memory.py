"""Wherever memory runs out, a request fails or is right, a write is whole or absent, and the server goes on."""

import gzip
import http.client

import adbc_driver_manager
import pyarrow as pa
import pytest
from pyarrow import flight

from fletch_server import serve
from flight_support import Client, adbc
from memory_sweep import FAULTY, LEARNING, Sweep

TABLE = pa.table({"n": [1, 2, 3], "word": ["a", "é", None]})
QUERY = "SELECT range AS n, [range] AS l, 'x' || range AS s FROM range(3)"
FAILURES = (ConnectionError, http.client.HTTPException, pa.ArrowException, adbc_driver_manager.Error)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return Sweep(tmp_path_factory.mktemp("sweep"))


@pytest.fixture(scope="module")
def server(sweep):
    with serve(flight=True, env=sweep.environment, program=FAULTY) as running:
        with sweep.mode(LEARNING):
            running.rows("CREATE TABLE t (n BIGINT, word TEXT); CREATE EVENT TABLE events")
        yield running


def over_http(method, path, body=None, **options):
    def job(server):
        reply = server.request(method, path, body, **options)
        if reply.status >= 400:
            raise ConnectionError(reply.body)
        return gzip.decompress(reply.body) if reply.headers["Content-Encoding"] else reply.body

    return job


def fetch(server):
    with Client(server) as client:
        return client.fetch(QUERY).to_pylist(), len(list(client.client.list_flights(b"t", client.options)))


def prepare(server):
    with adbc(server) as db, db.cursor() as cursor:
        return cursor.execute("SELECT ?::INT + 1, ?", (1, "a")).fetchall()


def put(server):
    with Client(server) as client:
        client.put(flight.FlightDescriptor.for_path("t"), TABLE)


def update_many(server):
    with adbc(server) as db, db.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (?, ?)", TABLE)


def ingest_in_a_transaction(server):
    with adbc(server, autocommit=False) as db:
        with db.cursor() as cursor:
            cursor.adbc_ingest("t", TABLE, mode="append")
        db.commit()


def outcome_of(job, server):
    try:
        return job(server)
    except FAILURES:
        return "failed"


GZIP = {"Content-Encoding": "gzip"}
READS = {
    "parameters": over_http("POST", "/query", "SELECT $a + 1, $b", param_a=1, param_b="x"),
    "gzip": over_http("POST", "/query", "FROM range(9000)", headers={"Accept-Encoding": "gzip"}, format="csv"),
    "arrow": over_http("POST", "/query", QUERY, format="arrow"),
    "queries": over_http("GET", "/queries"),
    "fetch": fetch,
    "prepare": prepare,
}
WRITES = {
    "lines": over_http("POST", "/ingest/events", gzip.compress(b'{"n":1}\n{"n":2}\nn=3\n'), headers=GZIP),
    "csv": over_http("POST", "/ingest/events", "n,word\n1,a\n2,b\n3,\n", headers={"Content-Type": "text/csv"}),
    "put": put,
    "update_many": update_many,
    "transaction": ingest_in_a_transaction,
}


@pytest.mark.parametrize("job", READS.values(), ids=READS)
def test_reads(server, sweep, job):
    right = job(server)
    *failed, last = sweep.outcomes(lambda: outcome_of(job, server))
    assert last == right
    assert all(outcome in ("failed", right) for outcome in failed)


@pytest.mark.parametrize("job", WRITES.values(), ids=WRITES)
def test_writes(server, sweep, job):
    def count():
        return server.rows("SELECT (SELECT count(*) FROM t) + (SELECT count(*) FROM events)")[0][0]

    before = count()
    for outcome in sweep.outcomes(lambda: outcome_of(job, server)):
        added, before = count() - before, count()
        assert added == 3 or (outcome == "failed" and added == 0)
    assert outcome != "failed"
