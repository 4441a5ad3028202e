"""Connections and cursors, as DB-API 2.0 has them."""

from __future__ import annotations

import os

from . import _fletch, _tables
from ._errors import InterfaceError, MixedTypesError, ProgrammingError
from ._relation import Relation
from ._result import Result
from ._types import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any, Literal, Self

    from ._display import Preview
    from ._fletch import Rows, Statement
    from ._ingest import IngestSummary
    from ._result import Row

    Parameters = Sequence[Any] | Mapping[str, Any]

_MAX_CACHED_STATEMENTS = 128
_MAX_CACHED_CHARACTERS = 10_000


class Cursor(Result):
    """Runs statements on a connection, in its transaction, and holds the result of the last."""

    __slots__ = ("__weakref__", "_is_closed", "_rows", "arraysize", "connection", "rowcount")

    lastrowid = None

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.rowcount = -1
        """How many rows the last statement inserted, updated, deleted or copied; otherwise -1."""
        self._rows: Rows | None = None
        self._is_closed = False

    def _begin(self, sql: str) -> Statement | None:
        if self._is_closed:
            raise InterfaceError("the cursor is closed")
        self._rows, self.rowcount = None, -1
        return self.connection._statements.get(sql) or self.connection._prepare_script(sql)

    def execute(self, sql: str, parameters: Parameters | None = None) -> Self:
        """Runs one statement, or several. The parameters and the result are those of the last."""
        if statement := self._begin(sql):
            self._rows, self.rowcount = statement.execute(() if parameters is None else parameters)
        return self

    def executemany(self, sql: str, parameters: Iterable[Parameters] | object) -> Self:
        """Runs a statement with each set of parameters, or each row of a table: for all of them, or for none."""
        if statement := self._begin(sql):
            self.rowcount = self.connection._run_many(statement, parameters)
        return self

    def executescript(self, script: str) -> Self:
        return self.execute(script)

    def _open_rows(self) -> Rows:
        if self._rows is None:
            raise InterfaceError("the cursor is closed" if self._is_closed else "the cursor has no result")
        return self._rows

    _remaining_rows = _open_rows

    def _described_rows(self) -> Rows | None:
        return self._rows

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        for row in self._open_rows().fetch(1):
            return row
        raise StopIteration

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as DB-API allows."""

    def setoutputsize(self, size: object, column: object = None) -> None:
        """Does nothing, as DB-API allows."""

    def close(self) -> None:
        rows, self._rows, self._is_closed = self._rows, None, True
        if rows:
            rows.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _preview(self) -> Preview | None:
        from ._display import Preview

        try:
            return Preview(self._rows) if self._rows and self._rows.fields() else None
        except InterfaceError:
            return None

    def __repr__(self) -> str:
        return preview.text() if (preview := self._preview()) else "<fletchdb.Cursor with no result>"

    def _repr_html_(self) -> str | None:
        return preview.html() if (preview := self._preview()) else None


class Connection(Result):
    """A session with a database. Outside BEGIN, each statement commits by itself. Threads take turns to use it.

    As in DuckDB, the connection's own `fetchall` and the like read the result of its last `execute`.
    """

    __slots__ = ("__weakref__", "_database", "_handle", "_rows", "_statements")

    def __init__(self, database: _fletch.Database) -> None:
        self._database: _fletch.Database | None = database
        self._handle = database.connect()
        self._statements: dict[str, Statement] = {}
        self._rows: Rows | None = None

    def _open_database(self) -> _fletch.Database:
        if self._database is None:
            raise InterfaceError("the connection is closed")
        return self._database

    def _last_of_script(self, script: str) -> tuple[Statement, str, bool] | None:
        """Runs all statements but the last, once all have parsed. Gives that one, its text, and if it was alone."""
        self._open_database()
        texts = _fletch.split(script)
        if not texts:
            return None
        *leading, last = map(self._handle.prepare, texts)
        for statement in leading:
            statement.run(())
        return last, texts[-1], not leading

    def _prepare_script(self, script: str) -> Statement | None:
        if not (last := self._last_of_script(script)):
            return None
        statement, _, is_alone = last
        if is_alone and len(script) <= _MAX_CACHED_CHARACTERS:
            if len(self._statements) >= _MAX_CACHED_STATEMENTS:
                self._statements = {}
            self._statements[script] = statement
        return statement

    def _run_many(self, statement: Statement, parameters: Any) -> int:
        if _tables.is_table(parameters):
            return statement.run_many(_tables.stream_of(parameters)[0])
        rows = tuple(parameters)
        try:
            return statement.run_many(rows)
        except MixedTypesError:
            pass
        return self._handle.hold(lambda: self._run_each(statement, rows))

    def _run_each(self, statement: Statement, rows: tuple[Parameters, ...]) -> int:
        """For a parameter whose type changes from row to row, which a batch cannot have."""
        owns_transaction = not self.in_transaction
        if owns_transaction:
            self.begin()
        try:
            counts = [statement.run(row) for row in rows]
        except BaseException:
            if owns_transaction:
                self.rollback()
            raise
        if owns_transaction:
            self.commit()
        return max(sum(counts), -1)

    def cursor(self) -> Cursor:
        self._open_database()
        return Cursor(self)

    def duplicate(self) -> Connection:
        """Another connection to the same database, with its own transaction, settings and registered tables."""
        return Connection(self._open_database())

    def execute(self, sql: str, parameters: Parameters | None = None) -> Cursor:
        """`execute` on a new cursor."""
        self._rows = None
        cursor = Cursor(self).execute(sql, parameters)
        self._rows = cursor._rows
        return cursor

    def executemany(self, sql: str, parameters: Iterable[Parameters] | object) -> Cursor:
        """`executemany` on a new cursor."""
        self._rows = None
        return Cursor(self).executemany(sql, parameters)

    def executescript(self, script: str) -> Cursor:
        return self.execute(script)

    def sql(self, query: str, params: Parameters | None = None) -> Relation | Any:
        """A lazy relation, for a query. Any other statement runs at once, and gives None or its RETURNING rows."""
        if not (last := self._last_of_script(query)):
            return None
        statement, text, _ = last
        # A copy, since the query runs later.
        parameters = () if params is None else params.copy() if isinstance(params, list | dict) else params
        if statement.is_query():
            return Relation(self, statement, text, parameters, _tables.capture(text, {}))
        cursor = Cursor(self)
        cursor._rows, cursor.rowcount = statement.execute(parameters)
        only_counts = cursor.rowcount >= 0 and not statement.returns_rows()
        return None if only_counts or not cursor.columns else cursor

    query = sql

    def table(self, name: str) -> Relation:
        """A table, a view or a variable, as a relation."""
        text = f"SELECT * FROM {quote(name)}"
        return Relation(self, self._handle.prepare(text), text, (), _tables.capture(name, {}), name)

    view = table

    def from_arrow(self, table: object) -> Relation:
        """Anything that `register` takes, as a relation."""
        if not _tables.is_table(table):
            raise ProgrammingError(f"a {type(table).__name__} is not a table: it has no __arrow_c_stream__")
        name = f"python_object_{id(table):x}"
        text = f"SELECT * FROM {name}"
        return Relation(self, self._handle.prepare(text), text, (), {name: table})

    from_df = from_arrow

    def register(self, name: str, table: object, *, read_once: bool = False) -> Self:
        """Makes a table of a pyarrow, pandas or Polars object, or of anything with the Arrow PyCapsule protocol.

        A stream's batches are kept as they are read, for later queries, unless `read_once` is set.
        """
        self._handle.register(name, _tables.stream_of(table)[0], read_once)
        return self

    def unregister(self, name: str) -> Self:
        self._handle.unregister(name)
        return self

    def ingest(
        self,
        table: str,
        data: object,
        *,
        source: str | None = None,
        datatype: str | None = None,
        time_field: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
        follow: bool = False,
    ) -> IngestSummary:
        """Adds events to an event table, which is created if need be.

        `data` is a path, glob or folder, or a list of `Path`s; a dict, or an iterable of dicts or of lines; bytes or
        an open file; or a pyarrow, pandas or Polars table. `source` is the `_source` of what comes from no path.
        """
        from ._ingest import IngestSummary, input_of

        given = input_of(data)
        if source is not None and isinstance(given, tuple):
            raise ProgrammingError("the source of a file's events is its path")
        return IngestSummary(
            *self._handle.ingest(table, given, source, datatype, time_field, timezone, encoding, follow)
        )

    def create_function(
        self,
        name: str,
        function: Callable[..., object],
        parameters: Sequence[object] | None = None,
        return_type: object = None,
        *,
        type: Literal["native", "arrow"] = "native",
        null_handling: Literal["default", "special"] = "default",
        side_effects: bool = False,
    ) -> Self:
        """Makes a scalar function of the database. A type is SQL text or a Python class; by default, the annotation.

        A "native" function is called for each row. An "arrow" one takes and returns arrays. Rows with a NULL argument
        give NULL with no call, unless `null_handling` is "special". With `side_effects`, no call is saved.
        """
        from . import _functions

        if type not in ("native", "arrow"):
            raise ProgrammingError(f'type must be "native" or "arrow", not {type!r}')
        if null_handling not in ("default", "special"):
            raise ProgrammingError(f'null_handling must be "default" or "special", not {null_handling!r}')
        types, result = _functions.signature_of(function, parameters, return_type, type == "arrow")
        if type == "arrow":
            call = _functions.per_batch(function)
        else:
            call = _functions.per_row(function, self._handle.prepare(f"SELECT NULL::{result}").describe(()).fields()[0])
        self._open_database().create_function(name, call, types, result, null_handling == "special", side_effects)
        return self

    def remove_function(self, name: str) -> Self:
        if not self._open_database().drop_function(name):
            raise ProgrammingError(f'no function named "{name}" has been created')
        return self

    @property
    def in_transaction(self) -> bool:
        return self._handle.in_transaction()

    def begin(self) -> None:
        Cursor(self).execute("BEGIN")

    def _end_transaction(self, sql: str) -> None:
        self._handle.hold(lambda: self.in_transaction and Cursor(self).execute(sql))

    def commit(self) -> None:
        """Does nothing outside a transaction."""
        self._end_transaction("COMMIT")

    def rollback(self) -> None:
        """Does nothing outside a transaction."""
        self._end_transaction("ROLLBACK")

    def interrupt(self) -> None:
        """From any thread, makes the running statement and the open results fail with CancelledError."""
        self._handle.cancel()

    def query_progress(self) -> float:
        """From any thread, the percentage of its input that the running statement has read; -1 if unknown."""
        return 100 * share if (share := self._handle.progress()) >= 0 else -1

    def close(self) -> None:
        """Rolls back an open transaction. Arrow data that has been handed out stays valid."""
        self._handle.close()
        self._database, self._statements, self._rows = None, {}, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        """Commits an open transaction, unless there is an exception, and closes."""
        try:
            if exception_type is None and self._database:
                self.commit()
        finally:
            self.close()

    def _open_rows(self) -> Rows:
        self._open_database()
        if self._rows is None:
            raise InterfaceError("the connection has no result")
        return self._rows

    def _described_rows(self) -> Rows | None:
        return self._rows


def connect(
    database: str | os.PathLike[str] = ":memory:", *, config: Mapping[str, object] | None = None, **settings: object
) -> Connection:
    """Opens the database in a folder, which is made if need be, or a new one in memory.

    Settings, such as `threads` and `memory_limit`, come as keywords or in `config`.
    """
    path = os.fspath(database)
    handle = _fletch.Database(None if path in ("", ":memory:") else path)
    for name, value in {**(config or {}), **settings}.items():
        handle.set(name, str(value).lower() if isinstance(value, bool) else str(value))
    return Connection(handle)
