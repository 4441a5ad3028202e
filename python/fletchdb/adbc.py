"""fletchdb through ADBC, for tools that take such a connection. `connect` needs the adbc-driver-manager package."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Connection

__all__ = ["connect", "driver_path"]


def driver_path() -> str:
    """The library that a driver manager is to load. It is the one that the rest of the package uses."""
    return str(min(Path(__file__).parent.glob("libfletch.so*")))


def connect(uri: str = ":memory:", *, autocommit: bool = False, **settings: str | int | bool) -> Connection:
    """A DB-API connection to a new database. Further keywords are settings, such as memory_limit="4GB"."""
    try:
        from adbc_driver_manager import dbapi
    except ModuleNotFoundError as error:
        error.add_note("fletchdb.adbc.connect needs it: pip install adbc-driver-manager")
        raise
    options = {"uri": uri} | {f"fletch.{name}": str(value) for name, value in settings.items()}
    return dbapi.connect(driver=driver_path(), db_kwargs=options, autocommit=autocommit)
