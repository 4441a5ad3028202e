"""Lazy queries. Each method wraps the SQL so far in another SELECT, and the engine's optimizer does the rest."""

from __future__ import annotations

from . import _tables
from ._errors import ProgrammingError
from ._result import SHOWN_ROWS, Result
from ._types import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ._connection import Connection, Parameters
    from ._display import Preview
    from ._fletch import Rows, Statement
    from ._result import Row


class Relation(Result):
    """A query that runs each time it is read. It keeps the tables that its variables were when it was made."""

    __slots__ = ("__weakref__", "_alias", "_connection", "_parameters", "_rows", "_scope", "_sql", "_statement")

    def __init__(
        self,
        connection: Connection,
        statement: Statement,
        sql: str,
        parameters: Parameters,
        scope: dict[str, object],
        alias: str | None = None,
    ) -> None:
        self._connection = connection
        self._statement = statement
        self._sql = sql
        self._parameters = parameters
        self._scope = scope
        self._alias = alias
        self._rows: Rows | None = None

    def _run(self) -> Rows:
        return self._statement.execute(self._parameters, self._scope)[0]

    def _open_rows(self) -> Rows:
        if self._rows is None:
            self._rows = self._run()
        return self._rows

    def _remaining_rows(self) -> Rows:
        rows, self._rows = self._rows, None
        return rows or self._run()

    def _described_rows(self) -> Rows:
        return self._statement.describe(self._parameters, self._scope)

    def _wrap(self, items: str = "*", clauses: str = "") -> Relation:
        # The line breaks end any comment.
        sql = f"SELECT {items}\nFROM (\n{self._sql}\n){f' AS {quote(self._alias)}' if self._alias else ''}\n{clauses}"
        scope = _tables.capture(f"{items} {clauses}", self._scope)
        sql = sql.rstrip()
        return Relation(
            self._connection, self._connection._handle.prepare(sql), sql, self._parameters, scope, self._alias
        )

    def filter(self, condition: str) -> Relation:
        return self._wrap(clauses=f"WHERE {condition}")

    def select(self, *expressions: str) -> Relation:
        return self._wrap(", ".join(expressions))

    def aggregate(self, expressions: str, groups: str = "") -> Relation:
        """Without `groups`, the rows are grouped by those of the expressions that are not aggregates."""
        return self._wrap(expressions, f"GROUP BY {groups or 'ALL'}")

    def order(self, *keys: str) -> Relation:
        return self._wrap(clauses=f"ORDER BY {', '.join(keys)}")

    def limit(self, count: int, offset: int = 0) -> Relation:
        return self._wrap(clauses=f"LIMIT {count:d}" + (f" OFFSET {offset:d}" if offset else ""))

    def distinct(self) -> Relation:
        return self._wrap("DISTINCT *")

    project = select
    sort = order

    def sql_query(self) -> str:
        return self._sql

    def __iter__(self) -> Iterator[Row]:
        rows = self._remaining_rows()
        while some := rows.fetch(1024):
            yield from some

    def _preview(self) -> Preview:
        from ._display import Preview

        try:
            head = self.limit(SHOWN_ROWS + 1)
        except ProgrammingError:  # EXPLAIN cannot be a subquery.
            head = self
        return Preview(head._run())

    def __repr__(self) -> str:
        return self._preview().text()

    def _repr_html_(self) -> str:
        return self._preview().html()

    def show(self) -> None:
        print(self)
