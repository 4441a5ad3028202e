#!/usr/bin/env python3
"""Time a query on each format through each interface, on a small and on a large input.

Each time is until the caller holds the whole result as Arrow. It stands beside the fastest peer inside its own Python
process, which pays for no start-up and no socket. Run with the Python package on PYTHONPATH, after `make js`.
"""

import argparse
import contextlib
import ctypes
import itertools
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import datasets
import engines
import server

SMALL_ROWS = {"logs": 4, "orders": 10, "hits": 8}  # About 1 KB.
QUERIES = {
    "JSON": "SELECT level, count(*) AS n, max(msg) AS highest FROM {logs} GROUP BY level ORDER BY level",
    "CSV": "SELECT region, sum(quantity) AS items, max(amount) AS top FROM {orders} GROUP BY region ORDER BY region",
    "Parquet": "SELECT region_id, count(DISTINCT user_id) AS n FROM {hits} GROUP BY region_id "
    "ORDER BY n DESC, region_id LIMIT 9",
    "Arrow": "SELECT count(*) AS n FROM {hits_arrow} WHERE url LIKE '%kato%'",
    "All rows": "SELECT user_id, region_id, url FROM {hits}",
}
TABLES = sorted(set().union(*map(engines.tables_in, QUERIES.values())))
NODE_SCRIPT = """
import { createInterface } from "node:readline";
const db = await (await import(process.argv[1])).connect();
for (const name of process.argv.slice(2)) await db.register(name, name);
for await (const line of createInterface({ input: process.stdin })) {
  const start = performance.now(), table = await db.query(JSON.parse(line));
  console.log((performance.now() - start) / 1000, table.numRows);
}
await db.close();
"""
Timer = Callable[[str], tuple[float, int]]  # Gives the seconds and the count of rows.


def timer_of(fetch: Callable[[str], pa.Table]) -> Timer:
    return lambda sql: engines.timed(lambda: fetch(sql).num_rows)


@contextlib.contextmanager
def through_c(library: Path) -> Iterator[Timer]:
    api, db, connection = ctypes.CDLL(str(library)), ctypes.c_void_p(), ctypes.c_void_p()
    error, stream = ctypes.create_string_buffer(4096), ctypes.create_string_buffer(64)
    if api.fletch_open(None, ctypes.byref(db), error) or api.fletch_connect(db, ctypes.byref(connection), error):
        raise RuntimeError(error.raw)

    def fetch(sql: str) -> pa.Table:
        if api.fletch_query(connection, sql.encode(), stream, error):
            raise RuntimeError(error.raw)
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream)).read_all()

    yield timer_of(fetch)
    api.fletch_disconnect(connection)
    api.fletch_close(db)


@contextlib.contextmanager
def through_node() -> Iterator[Timer]:
    package = (Path(__file__).resolve().parents[1] / "js/dist/node.js").as_uri()
    command = ["node", "--input-type=module", "--eval", NODE_SCRIPT, package, *(engines.FILES[t] for t in TABLES)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def time_query(sql: str) -> tuple[float, int]:
            assert node.stdout
            print(json.dumps(sql), file=node.stdin, flush=True)
            seconds, count = node.stdout.readline().split()
            return float(seconds), int(count)

        yield time_query


def open_interfaces(stack: contextlib.ExitStack, binary: Path) -> dict[str, Timer]:
    import adbc_driver_manager.dbapi

    import fletchdb

    def through_command(sql: str) -> pa.Table:
        with subprocess.Popen([binary, "--format", "arrow", sql], stdout=subprocess.PIPE) as command:
            return pa.ipc.open_stream(command.stdout).read_all()

    def through_adbc(sql: str) -> pa.Table:
        cursor.execute(sql)
        return cursor.fetch_arrow_table()

    library, db = binary.with_name("libfletch.so"), fletchdb.connect()
    cursor = stack.enter_context(stack.enter_context(adbc_driver_manager.dbapi.connect(str(library))).cursor())
    urls, _ = stack.enter_context(server.fletch(binary, Path.cwd()))
    return {
        "command": timer_of(through_command),
        "C": stack.enter_context(through_c(library)),
        "Python": timer_of(lambda sql: pa.table(db.sql(sql))),
        "ADBC": timer_of(through_adbc),
        "HTTP": timer_of(lambda sql: pa.Table.from_batches(server.read(urls["HTTP"], sql))),
        "Flight": timer_of(lambda sql: pa.Table.from_batches(server.read(urls["Flight"], sql))),
        "JavaScript": stack.enter_context(through_node()),
    }


def write_small_inputs(large: Path, small: Path) -> None:
    small.mkdir(exist_ok=True)
    for table, count in SMALL_ROWS.items():
        name = engines.FILES[table]
        if name.endswith(".parquet"):
            pq.write_table(pa.table(next(pq.ParquetFile(large / name).iter_batches(count))), small / name)
            continue
        with (large / name).open("rb") as lines:
            (small / name).write_bytes(b"".join(itertools.islice(lines, count)))
    datasets.to_arrow(small / engines.FILES["hits"], small / engines.FILES["hits_arrow"])


def time_peer(peer: Callable[[str], engines.Timed], sql: str, runs: int) -> tuple[float, int]:
    """Runs in the peer's process, so that its result need not travel."""
    return min((seconds, table.num_rows) for seconds, table in (peer(sql) for _ in range(runs)))


def measure(binary: Path, runs: int) -> None:
    with contextlib.ExitStack() as stack:
        interfaces = open_interfaces(stack, binary)
        peers = [stack.enter_context(contextlib.closing(engines.Peer(peer.run))) for peer in engines.PEERS.values()]
        print(f"{'':<10}{'peer, ms':>10}" + "".join(f"{name:>12}" for name in interfaces))
        for name, sql in QUERIES.items():
            fastest, count = min(peer.call(time_peer, peer.run, sql, runs) for peer in peers)
            ours = engines.expand(sql, lambda table: f"'{engines.FILES[table]}'")
            results = [min(timer(ours) for _ in range(runs)) for timer in interfaces.values()]
            cells = [f"{fastest / seconds:.2f}x" if rows == count else "WRONG" for seconds, rows in results]
            print(f"{name:<10}{1000 * fastest:>10.2f}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fletch", type=Path, default=Path("build/fletch"))
    datasets.add_arguments(parser)
    args = parser.parse_args()
    binary, large = args.fletch.resolve(), datasets.folder_of(args)
    os.environ["FLETCH"] = str(binary)
    for table in TABLES:
        datasets.ensure(large, engines.FILES[table], args.scale, args.seed)
    write_small_inputs(large, large / "small")
    for title, folder, runs in [("About 1 KB", large / "small", 10 * args.runs), ("Large", large, args.runs)]:
        print(f"\n{title}")
        os.chdir(folder)
        measure(binary, runs)


if __name__ == "__main__":
    main()
