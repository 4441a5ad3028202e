"""SQL over data whose shape varies: files, and the Arrow, pandas and Polars objects that are in scope.

>>> fletchdb.sql("SELECT region, sum(amount) FROM orders GROUP BY ALL").to_polars()

`connect` gives a connection that follows DB-API 2.0. The functions of this module share one of their own.
"""

from __future__ import annotations

import atexit
import datetime

from . import _fletch
from ._connection import Connection, Cursor, connect
from ._errors import (
    CallbackError,
    CancelledError,
    ConflictError,
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    MixedTypesError,
    Notice,
    NotSupportedError,
    OperationalError,
    OutOfMemoryError,
    ProgrammingError,
    Warning,
)
from ._relation import Relation
from ._types import BINARY, DATETIME, NUMBER, ROWID, STRING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._connection import Parameters
    from ._values import Interval, Json, Map, NanoDatetime, NanoTime

__all__ = [
    "BINARY", "DATETIME", "NUMBER", "ROWID", "STRING", "Binary", "CallbackError", "CancelledError", "ConflictError",
    "Connection", "Cursor", "DataError", "DatabaseError", "Date", "DateFromTicks", "Error", "IntegrityError",
    "InterfaceError", "InternalError", "Interval", "Json", "Map", "MixedTypesError", "NanoDatetime", "NanoTime",
    "NotSupportedError", "Notice", "OperationalError", "OutOfMemoryError", "ProgrammingError", "Relation", "Time",
    "TimeFromTicks", "Timestamp", "TimestampFromTicks", "Warning", "apilevel", "connect", "create_function",
    "default_connection", "execute", "executemany", "from_arrow", "from_df", "paramstyle", "query", "register",
    "remove_function", "sql", "table", "threadsafety", "unregister",
]  # fmt: skip

__version__ = _fletch.version
apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

Binary = bytes
Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime
DateFromTicks = datetime.date.fromtimestamp
TimestampFromTicks = datetime.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()


_default: dict[None, Connection] = {}


def default_connection() -> Connection:
    """The connection that this module's functions use. It is opened on first use, and again if it has been closed."""
    if None in _default and _default[None]._database is None:
        _default.pop(None, None)
    # Threads that race here all get the one that was stored first.
    return _default.get(None) or _default.setdefault(None, connect())


def sql(query: str, params: Parameters | None = None) -> Relation | Any:
    """A lazy relation, for a query. Any other statement runs at once, and gives None or its RETURNING rows."""
    return default_connection().sql(query, params)


def execute(sql: str, parameters: Parameters | None = None) -> Cursor:
    return default_connection().execute(sql, parameters)


def executemany(sql: str, parameters: object) -> Cursor:
    return default_connection().executemany(sql, parameters)


def table(name: str) -> Relation:
    return default_connection().table(name)


def from_arrow(table: object) -> Relation:
    return default_connection().from_arrow(table)


def register(name: str, table: object, *, read_once: bool = False) -> Connection:
    return default_connection().register(name, table, read_once=read_once)


def unregister(name: str) -> Connection:
    return default_connection().unregister(name)


def create_function(name: str, *arguments: Any, **options: Any) -> Connection:
    """See `Connection.create_function`."""
    return default_connection().create_function(name, *arguments, **options)


def remove_function(name: str) -> Connection:
    return default_connection().remove_function(name)


query = sql
from_df = from_arrow

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The classes of rare values are loaded on first use."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _values

        return getattr(_values, name)


atexit.register(_fletch.shut_down)
