"""The names of SQL's types, and the type objects of DB-API 2.0."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._fletch import _Field

    Column = tuple[str, str, None, None, int | None, int | None, None]

# By the start of an Arrow format, as in docs/arrow.md.
_FORMATS = {
    "NULL": "n",
    "BOOLEAN": "b",
    "TINYINT": "c",
    "SMALLINT": "s",
    "INTEGER": "i",
    "BIGINT": "l",
    "UTINYINT": "C",
    "USMALLINT": "S",
    "UINTEGER": "I",
    "UBIGINT": "L",
    "FLOAT": "e f",
    "DOUBLE": "g",
    "VARCHAR": "u U vu",
    "BLOB": "z Z vz w",
    "DATE": "tdD tdm",
    "TIME": "tts ttm ttu",
    "TIME_NS": "ttn",
    "TIMESTAMP_S": "tss",
    "TIMESTAMP_MS": "tsm",
    "TIMESTAMP": "tsu",
    "TIMESTAMP_NS": "tsn",
    "INTERVAL": "tiM tiD tin tDu",
    "DURATION": "tDs tDm tDn",
}
_NAMES = {start: name for name, starts in _FORMATS.items() for start in starts.split()}
_MARKS = {"HUGEINT": "HUGEINT", "VARIANT": "VARIANT", "arrow.json": "JSON", "arrow.uuid": "UUID"}


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def type_name(field: _Field) -> str:
    _, arrow_format, mark, children = field
    start, _, arguments = arrow_format.partition(":")
    if mark in _MARKS:
        return _MARKS[mark]
    if start == "d":
        return f"DECIMAL({','.join(arguments.split(',')[:2])})"
    if start.startswith("ts") and arguments:
        return "TIMESTAMPTZ_NS" if start == "tsn" else "TIMESTAMP WITH TIME ZONE"
    if start in _NAMES:
        return _NAMES[start]
    if start == "+r":
        return type_name(children[1])
    if start == "+m":
        return f"MAP({', '.join(map(type_name, children[0][3]))})"
    if mark == "TUPLE":
        return f"TUPLE({', '.join(map(type_name, children))})"
    if start in ("+s", "+us", "+ud"):
        members = (
            f"{child[0] if child[0].isidentifier() else quote(child[0])} {type_name(child)}" for child in children
        )
        return f"{'STRUCT' if start == '+s' else 'UNION'}({', '.join(members)})"
    return f"{type_name(children[0])}[]"


def describe_column(field: _Field) -> Column:
    name = type_name(field)
    if not name.startswith("DECIMAL(") or name.endswith("]"):
        return field[0], name, None, None, None, None, None
    precision, scale = name.removeprefix("DECIMAL").strip("()").split(",")
    return field[0], name, None, None, int(precision), int(scale), None


class TypeGroup:
    """Equal to the type code, in a `description`, of each type in the group."""

    def __init__(self, names: str) -> None:
        self._names = frozenset(names.split())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str):
            return other is self
        return not other.endswith("]") and other.partition("(")[0].partition(" ")[0] in self._names

    def __hash__(self) -> int:
        return hash(self._names)

    def __repr__(self) -> str:
        return f"TypeGroup({' '.join(sorted(self._names))!r})"


STRING = TypeGroup("VARCHAR JSON")
BINARY = TypeGroup("BLOB")
NUMBER = TypeGroup("TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT FLOAT DOUBLE DECIMAL")
DATETIME = TypeGroup("DATE TIME TIME_NS TIMESTAMP_S TIMESTAMP_MS TIMESTAMP TIMESTAMP_NS TIMESTAMPTZ_NS")
ROWID = TypeGroup("")
