"""The C extension. `scope` holds the variables that may be tables; without it, they are the caller's."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, final

_T = TypeVar("_T")
# A name, an Arrow format, the `fletch:type` or extension name that refines it, and the children.
_Field: TypeAlias = tuple[str, str, str | None, list[_Field]]
_Scope: TypeAlias = dict[str, object] | None

version: str

def split(script: str, /) -> list[str]:
    """The statements that are not blank, without their semicolons."""

def produce(schema: object, next_batch: Callable[[], object], /) -> object:
    """A stream capsule, from a schema capsule and a function that gives the capsules of each array, then None."""

def shut_down() -> None:
    """Cancels all statements, and keeps the library's threads out of an interpreter that is exiting."""

@final
class Database:
    def __new__(cls, path: str | None, /) -> Database: ...
    def set(self, name: str, value: str, /) -> None: ...
    def connect(self) -> Connection: ...
    def create_function(
        self,
        name: str,
        function: Callable[[Rows], object],
        parameter_types: tuple[str, ...],
        result_type: str,
        takes_nulls: bool,
        is_volatile: bool,
        /,
    ) -> None:
        """The function gives a new list of values, or the capsules of an array."""

    def drop_function(self, name: str, /) -> bool: ...

@final
class Connection:
    def prepare(self, sql: str, /) -> Statement: ...
    def register(self, name: str, stream: object, is_read_once: bool, /) -> None: ...
    def ingest(
        self,
        table: str,
        data: object,
        source: str | None,
        datatype: str | None,
        time_field: str | None,
        timezone: str | None,
        encoding: str | None,
        follows: bool,
        /,
    ) -> tuple[int, dict[str, int], int, int, int, int]: ...
    def query_cluster(
        self,
        sql: str,
        run: Callable[[bytes, list[tuple[int, list[int]]], bool, bool], Iterator[bytes]],
        partition_count: int,
        task_bytes: int,
        small_bytes: int,
        driver_bytes: int,
        /,
    ) -> Rows:
        """See fletch_cluster.h. `run` gets the members of a round, and gives its blocks."""

    def run_task(
        self, job: bytes, stage: int, index: int, blocks: Iterator[bytes], write: Callable[[int, bytes], object], /
    ) -> Rows | None: ...
    def unregister(self, name: str, /) -> bool: ...
    def in_transaction(self) -> bool: ...
    def hold(self, action: Callable[[], _T], /) -> _T:
        """Calls `action` while other threads wait for the connection."""

    def cancel(self) -> None: ...
    def progress(self) -> float: ...
    def close(self) -> None: ...

@final
class Statement:
    """The int that running it gives is the number of changed rows, or -1."""

    def execute(self, parameters: object, scope: _Scope = None, /) -> tuple[Rows, int]: ...
    def run(self, parameters: object, scope: _Scope = None, /) -> int: ...
    def run_many(self, tuple_or_stream_capsule: object, /) -> int: ...
    def describe(self, parameters: object, scope: _Scope = None, /) -> Rows: ...
    def is_query(self) -> bool: ...
    def returns_rows(self) -> bool: ...

@final
class Rows:
    """A count of None stands for all that are left."""

    def fetch(self, count: int | None, /) -> list[tuple[Any, ...]]: ...
    def peek(self, count: int | None, /) -> list[tuple[Any, ...]]: ...
    def take(self, count: int | None, /) -> Rows:
        """Reads whole batches into memory, until they hold at least so many rows."""

    def take_for_frame(self) -> Rows:
        """Takes all, with HUGEINT as int64 and INTERVAL as a duration in the columns whose values all fit."""

    def fields(self) -> list[_Field]: ...
    def close(self) -> None: ...
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
