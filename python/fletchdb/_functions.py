"""Python functions as SQL functions: their types, and calling them on a batch."""

from __future__ import annotations

import dataclasses
import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import starmap
from typing import Any
from uuid import UUID

from ._errors import ProgrammingError
from ._fletch import Rows
from ._types import quote
from ._values import Interval, Json, Map

if typing.TYPE_CHECKING:
    from ._fletch import _Field

_SQL_TYPES: dict[object, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    str: "VARCHAR",
    bytes: "BLOB",
    date: "DATE",
    time: "TIME",
    datetime: "TIMESTAMP",
    timedelta: "INTERVAL",
    Interval: "INTERVAL",
    UUID: "UUID",
    Json: "JSON",
}
# As parameters these take any value unchanged: a cast to one type would round a decimal or drop a zone.
_UNCAST = (Any, object, inspect.Parameter.empty, Decimal, list, dict)


def sql_type(annotation: Any) -> str:
    if isinstance(annotation, str):
        return annotation
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType) and len(arguments) == 2 and types.NoneType in arguments:
        return sql_type(arguments[arguments[0] is types.NoneType])
    if origin in (list, Sequence):
        return f"{sql_type(arguments[0])}[]"
    if origin in (dict, Mapping):
        return f"MAP({sql_type(arguments[0])}, {sql_type(arguments[1])})"
    if typing.is_typeddict(annotation):
        fields = typing.get_type_hints(annotation).items()
        return f"STRUCT({', '.join(f'{quote(name)} {sql_type(field)}' for name, field in fields)})"
    if annotation not in _SQL_TYPES:
        raise ProgrammingError(f"{annotation!r} does not tell an SQL type: give one as a string")
    return _SQL_TYPES[annotation]


def _parameter_type(annotation: Any) -> str:
    return "ANY" if annotation in _UNCAST else sql_type(annotation)


def signature_of(
    function: Callable[..., object], parameters: Sequence[object] | None, result: object, is_arrow: bool
) -> tuple[tuple[str, ...], str]:
    """The types that were given, or else those of the annotations."""
    if not callable(function):
        raise ProgrammingError(f"a {type(function).__name__} is not a function")
    if isinstance(parameters, str):
        raise ProgrammingError("the types of the parameters must be a list")
    if parameters is None or result is None:
        try:
            declared = inspect.signature(function, eval_str=not is_arrow)
        except (ValueError, NameError) as error:
            raise ProgrammingError(f"cannot read the annotations of {function!r}: give its types") from error
        if parameters is None:
            positional = [p for p in declared.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
            parameters = [Any if is_arrow else parameter.annotation for parameter in positional]
        if result is None:
            if is_arrow or declared.return_annotation is declared.empty:
                raise ProgrammingError(f"the result of {function!r} has no type: give a return_type")
            result = declared.return_annotation
    return tuple(map(_parameter_type, parameters)), sql_type(result)


def _marker(field: _Field) -> Callable[[Any], object] | None:
    """Marks the parts of a result that the declared type makes a MAP or JSON. None if it has no such part."""
    _, arrow_format, mark, children = field
    if mark in ("VARIANT", "arrow.json"):
        keeps_text = mark != "VARIANT"
        return lambda value: Json(value if keeps_text and isinstance(value, str) else json.dumps(value, default=str))
    inner = {child[0]: _marker(child) for child in (children[0][3] if arrow_format == "+m" else children)}

    def apply(name: str, value: object) -> object:
        return value if value is None or (marker := inner.get(name)) is None else marker(value)

    if arrow_format == "+m":
        return lambda value: Map({key: apply("value", item) for key, item in dict(value).items()})
    if arrow_format == "+s":
        return lambda value: {name: apply(name, item) for name, item in _members(value, list(inner)).items()}
    return (lambda value: [apply("item", item) for item in value]) if any(inner.values()) else None


def _members(value: Any, names: list[str]) -> dict[str, object]:
    if isinstance(value, tuple):
        return dict(zip(names, value, strict=True))
    return dict.fromkeys(names) | (vars(value) if dataclasses.is_dataclass(value) else dict(value))


def per_row(function: Callable[..., object], result: _Field) -> Callable[[Rows], object]:
    marker = _marker(result)

    def call(arguments: Rows) -> list[object]:
        values = list(starmap(function, arguments.fetch(None)))
        return [None if value is None else marker(value) for value in values] if marker else values

    return call


def per_batch(function: Callable[..., object]) -> Callable[[Rows], object]:
    import pyarrow

    def call(arguments: Rows) -> object:
        result: Any = function(*pyarrow.RecordBatchReader.from_stream(arguments).read_next_batch().columns)
        if isinstance(result, pyarrow.Table) and result.num_columns == 1:
            result = result.column(0)
        if not hasattr(result, "__arrow_c_array__"):
            is_stream = hasattr(result, "__arrow_c_stream__")
            result = pyarrow.chunked_array(result).combine_chunks() if is_stream else pyarrow.array(result)
        return result.__arrow_c_array__()

    return call
