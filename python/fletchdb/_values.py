"""Values that Python's own classes cannot hold, and the uncommon cases of the conversions that the extension makes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from enum import Enum
from typing import Any, NamedTuple, Self, SupportsIndex

from ._errors import DataError, NotSupportedError, ProgrammingError

EPOCH = datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=UTC)
_NS_PER_SECOND = 10**9
_SECONDS_PER_DAY = 86400
_DAYS_PER_400_YEARS = 146097


class Json(str):
    """JSON text, as a parameter of the type JSON."""


class Map(dict[Any, Any]):
    """A dict that is a MAP, although its keys are strings."""


class Interval(NamedTuple):
    """An INTERVAL that no timedelta equals, because it has months or nanoseconds."""

    months: int = 0
    days: int = 0
    nanoseconds: int = 0


class Nanoseconds(NamedTuple):
    """How the extension takes a value that has nanoseconds past its microseconds."""

    moment: datetime | time
    nanosecond: int


class _WithNanosecond:
    """As in pandas, `nanosecond` counts from the microsecond. Arithmetic and `replace` drop it."""

    nanosecond = 0

    def _plain(self) -> datetime | time:
        raise NotImplementedError

    def _key(self) -> Nanoseconds:
        return Nanoseconds(self._plain(), self.nanosecond)

    def _with(self, nanosecond: int) -> Self:
        self.nanosecond = nanosecond
        return self

    def _add_digits(self, text: str) -> str:
        end = text.index(".") + 7
        return f"{text[:end]}{self.nanosecond:03}{text[end:]}"

    def __eq__(self, other: object) -> bool:
        return self._key() == _key_of(other)

    def __ne__(self, other: object) -> bool:
        return self._key() != _key_of(other)

    def __lt__(self, other: Any) -> bool:
        return self._key() < _key_of(other)

    def __le__(self, other: Any) -> bool:
        return self._key() <= _key_of(other)

    def __gt__(self, other: Any) -> bool:
        return self._key() > _key_of(other)

    def __ge__(self, other: Any) -> bool:
        return self._key() >= _key_of(other)

    def __hash__(self) -> int:
        return hash(self._plain())

    def __repr__(self) -> str:
        return f"{type(self).__name__}('{self}')"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _with_nanosecond, tuple(self._key())


class NanoDatetime(_WithNanosecond, datetime):
    """A datetime that has nanoseconds."""

    def _plain(self) -> datetime:
        return datetime.combine(self.date(), self.timetz())

    def isoformat(self, sep: str = "T", timespec: str = "auto") -> str:
        if timespec != "auto":
            return super().isoformat(sep, timespec)
        return self._add_digits(super().isoformat(sep, "microseconds"))


class NanoTime(_WithNanosecond, time):
    """A time that has nanoseconds."""

    def _plain(self) -> time:
        return _plain_time(self)

    def isoformat(self, timespec: str = "auto") -> str:
        return (
            super().isoformat(timespec) if timespec != "auto" else self._add_digits(super().isoformat("microseconds"))
        )


def _plain_time(value: time) -> time:
    return time(value.hour, value.minute, value.second, value.microsecond, value.tzinfo)


def _key_of(value: Any) -> tuple[Any, int]:
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz()), getattr(value, "nanosecond", 0)
    return _plain_time(value) if isinstance(value, time) else value, getattr(value, "nanosecond", 0)


def _with_nanosecond(value: datetime | time, nanosecond: int) -> datetime | time:
    if not nanosecond:
        return value
    if isinstance(value, datetime):
        return NanoDatetime.combine(value.date(), value.timetz())._with(nanosecond)
    return NanoTime(value.hour, value.minute, value.second, value.microsecond)._with(nanosecond)


# From SQL to Python. What is out of Python's range is given as text that casts back to the same value.


def zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    try:
        if name[0] in "+-":
            offset = time.fromisoformat(name[1:])
            return timezone(timedelta(hours=offset.hour, minutes=offset.minute) * int(f"{name[0]}1"))
        from zoneinfo import ZoneInfo

        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise DataError(f'unknown time zone "{name}"') from error


def rare_date(days: int) -> str:
    if abs(days) == 2**31 - 1:
        return "infinity" if days > 0 else "-infinity"
    cycles, days = divmod(days, _DAYS_PER_400_YEARS)
    day = EPOCH + timedelta(days)
    year = day.year + 400 * cycles
    return f"{year:04}-{day:%m-%d}" if year > 0 else f"{1 - year:04}-{day:%m-%d} (BC)"


def _clock_text(seconds: int, nanos: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + f".{nanos:09}".rstrip("0").rstrip(".")


def rare_time(seconds: int, nanos: int) -> datetime | time | str:
    if not 0 <= seconds < _SECONDS_PER_DAY:
        return _clock_text(seconds, nanos)
    return _with_nanosecond((EPOCH + timedelta(0, seconds, nanos // 1000)).time(), nanos % 1000)


def rare_timestamp(units: int, per_second: int, local: tzinfo | None) -> datetime | time | str:
    if abs(units) == 2**63 - 1:
        return "infinity" if units > 0 else "-infinity"
    seconds, nanos = divmod(units * (_NS_PER_SECOND // per_second), _NS_PER_SECOND)
    try:
        delta = timedelta(0, seconds, nanos // 1000)
        return _with_nanosecond((UTC_EPOCH + delta).astimezone(local) if local else EPOCH + delta, nanos % 1000)
    except OverflowError:
        days, seconds = divmod(seconds, _SECONDS_PER_DAY)
        return f"{rare_date(days)} {_clock_text(seconds, nanos)}{'+00' if local else ''}"


def rare_interval(months: int, days: int, seconds: int, nanos: int) -> Interval | timedelta:
    if not months and not nanos % 1000:
        try:
            return timedelta(days, seconds, nanos // 1000)
        except OverflowError:
            pass
    return Interval(months, days, seconds * _NS_PER_SECOND + nanos)


# From Python to SQL.


def _plain_numpy(value: Any) -> object:
    if value.dtype.kind not in "Mm":
        return value.tolist()
    if value.ndim:
        return list(value)
    # In units finer than Python's, `item` gives a bare count.
    if not isinstance(value.item(), int):
        return plain(value.item())
    exact = value.astype(f"{value.dtype.kind}8[ns]")
    if exact != value:
        raise DataError(f"{value!r} is out of range")
    count = exact.item()
    if value.dtype.kind == "m":
        return Interval(nanoseconds=count)
    return Nanoseconds(EPOCH + timedelta(microseconds=count // 1000), count % 1000)


def _plain_moment(value: datetime | time) -> object:
    if isinstance(value, time) and value.utcoffset() is not None:
        raise NotSupportedError(f"{value!r} has a time zone, which SQL's TIME lacks")
    moment, nanosecond = _key_of(value)
    return Nanoseconds(moment, nanosecond) if nanosecond else moment


def plain(value: Any) -> object:
    """The same value as an object of one of the exact classes that the extension knows, if there is one."""
    from decimal import Decimal
    from uuid import UUID

    library = type(value).__module__.partition(".")[0]
    if library == "numpy" and hasattr(value, "dtype"):
        return _plain_numpy(value)
    if library == "pandas" and type(value).__name__ in ("NAType", "NaTType"):
        return None
    if library == "pyarrow" and hasattr(value, "as_py"):
        return plain(value.as_py())
    match value:
        case None | bool():
            return value
        case Enum():
            return plain(value.value)
        case int():
            return int(value)
        case float():
            return float(value)
        case str():
            return str.__str__(value)
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case Decimal():
            return Decimal(value) if value.is_finite() else float(value)
        case UUID():
            return UUID(int=value.int)
        case datetime() | time():
            return _plain_moment(value)
        case date():
            return date(value.year, value.month, value.day)
        case timedelta():
            nanos = (value.seconds * 10**6 + value.microseconds) * 1000 + getattr(value, "nanoseconds", 0)
            return Interval(0, value.days, nanos)
        case Mapping():
            return dict(value)
        case tuple() if hasattr(value, "_asdict"):
            return value._asdict()
        case Sequence() | Set():
            return list(value)
    return value.__fspath__() if hasattr(value, "__fspath__") else value


def parameter_values(names: tuple[str | None, ...], given: Any) -> tuple[object, ...]:
    """One value for each parameter, in order. A numbered parameter has None as its name."""
    if isinstance(given, Mapping):
        keys = [name or str(number) for number, name in enumerate(names, start=1)]
        if missing := [key for key in keys if key not in given]:
            raise ProgrammingError(f"no value was given for the parameter ${missing[0]}")
        return tuple([given[key] for key in keys])
    if isinstance(given, str | bytes | Set) or not hasattr(given, "__len__"):
        raise ProgrammingError(f"parameters must be a sequence or a mapping, not {type(given).__name__}")
    if any(names):
        raise ProgrammingError(
            f"the parameter ${next(filter(None, names))} has a name, so the values must be a mapping"
        )
    values = tuple(given)
    if len(values) != len(names):
        raise ProgrammingError(f"the statement takes {len(names)} parameter(s), but was given {len(values)}")
    return values
