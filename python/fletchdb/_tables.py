"""Python objects as tables. No library is imported here unless one of its objects has been given."""

from __future__ import annotations

import sys

from . import _fletch
from ._errors import InterfaceError, ProgrammingError, caller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any
    from weakref import WeakValueDictionary

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_PUNCTUATION_TO_SPACES = bytes(c if chr(c).isalnum() or c == ord("_") or c > 127 else ord(" ") for c in range(256))
# Stands for a name that the parts of one relation found to be different objects.
_AMBIGUOUS = object()
# A reader that has been used looks like an empty table, which would be a wrong answer.
_used_readers: WeakValueDictionary[int, object] | None = None


def _is_instance(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def is_table(value: object) -> bool:
    kind = type(value)
    return (
        hasattr(kind, "__arrow_c_stream__")
        or hasattr(kind, "__arrow_c_array__")
        or _is_instance(value, "polars", "LazyFrame")
        or _is_instance(value, "pyarrow.dataset", "Dataset")
        or _is_instance(value, "pyarrow.dataset", "Scanner")
    )


def _reader_stream(reader: Any) -> object:
    from weakref import WeakValueDictionary

    global _used_readers  # noqa: PLW0603
    used = _used_readers = WeakValueDictionary() if _used_readers is None else _used_readers

    def batches() -> Iterator[object]:
        if id(reader) in used:
            raise InterfaceError("the reader has been read already; `register` keeps a reader's batches")
        used[id(reader)] = reader
        for batch in reader:
            yield batch.__arrow_c_array__()

    source = batches()
    return _fletch.produce(reader.schema.__arrow_c_schema__(), lambda: next(source, None))


def stream_of(table: Any) -> tuple[object, bool]:
    """A stream capsule, and whether its batches are made as they are read, so that keeping them would cost memory."""
    if not is_table(table):
        raise ProgrammingError(f"a {type(table).__name__} is not a table: it has no __arrow_c_stream__")
    if _is_instance(table, "pandas", "DataFrame"):
        import pyarrow

        # An index with no name only numbers the rows.
        table = pyarrow.Table.from_pandas(table, preserve_index=any(name is not None for name in table.index.names))
    elif _is_instance(table, "polars", "LazyFrame"):
        table = table.collect()
    elif _is_instance(table, "pyarrow.dataset", "Dataset"):
        table = table.scanner().to_reader()
    elif _is_instance(table, "pyarrow.dataset", "Scanner"):
        table = table.to_reader()
    if _is_instance(table, "pyarrow", "RecordBatchReader"):
        return _reader_stream(table), True
    if hasattr(table, "__arrow_c_stream__"):
        return table.__arrow_c_stream__(), not hasattr(table, "__len__")
    batches = [table.__arrow_c_array__()]
    return _fletch.produce(table.__arrow_c_array__()[0], lambda: batches.pop() if batches else None), False


def _namespaces() -> list[Mapping[str, object]]:
    """The caller's variables, innermost first."""
    frame = caller()[0]
    if frame is None:
        return []
    namespaces: list[Mapping[str, object]] = [frame.f_locals]
    while frame.f_code.co_name in _COMPREHENSIONS and frame.f_back and frame.f_back.f_globals is frame.f_globals:
        frame = frame.f_back
        namespaces.append(frame.f_locals)
    return [*namespaces, frame.f_globals]


def capture(sql: str, earlier: dict[str, object]) -> dict[str, object]:
    """Adds the caller's tables whose names are words of `sql`, for a statement that will run later."""
    words = set(sql.encode().translate(_PUNCTUATION_TO_SPACES).decode().split())
    scope = earlier.copy()
    for namespace in _namespaces():
        for name in [word for word in words if word in namespace]:
            words.remove(name)
            if is_table(value := namespace[name]) and scope.setdefault(name, value) is not value:
                scope[name] = _AMBIGUOUS
    return scope


def find(name: str, scope: dict[str, object] | None) -> tuple[object, bool] | None:
    """The library asks for a table that the database lacks."""
    for namespace in _namespaces() if scope is None else [scope]:
        if name in namespace:
            if (value := namespace[name]) is _AMBIGUOUS:
                raise ProgrammingError(f"the variable {name} was different tables as the relation was built")
            return stream_of(value) if is_table(value) else None
    return None
