"""The exceptions of DB-API 2.0, and making them from the library's errors."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # Importing `typing` takes longer than all of this package.
if TYPE_CHECKING:
    from types import FrameType


class Warning(UserWarning):
    """The base of this package's warnings."""


class Notice(Warning):
    """Something to know about a statement that succeeded, such as a field that no record has."""


class Error(Exception):
    """The base of this package's errors."""

    hint: str | None = None
    """Advice, which is also the end of the message."""
    position: int | None = None
    """The index of the character of the statement that the error is about."""


class InterfaceError(Error):
    """A connection, cursor or result is closed, used up or busy."""


class DatabaseError(Error):
    """The base of the errors of statements."""


class DataError(DatabaseError):
    """An input is malformed, or a value cannot be computed."""


class OperationalError(DatabaseError):
    """A file cannot be read or written; and the base of other failures that are not the statement's fault."""


class IntegrityError(DatabaseError):
    """A row breaks a constraint."""


class InternalError(DatabaseError):
    """The library has failed in a way that this package does not know."""


class ProgrammingError(DatabaseError):
    """The statement or its parameters are wrong."""


class NotSupportedError(DatabaseError):
    """What was asked for does not exist in fletchdb."""


class OutOfMemoryError(OperationalError):
    """The memory limit was reached."""


class CancelledError(OperationalError):
    """`interrupt` was called."""


class ConflictError(OperationalError):
    """Another transaction has changed the same rows or table. Trying again may succeed."""


class CallbackError(OperationalError):
    """A Python function or a producer of batches has failed. Its exception is the `__cause__`."""


class MixedTypesError(DataError):
    """Python values that must share one SQL type, such as the items of a list, have none."""


# In the order of fletch_status.
_CLASSES: dict[int, type[Error]] = dict(
    enumerate(
        [
            OutOfMemoryError,
            OperationalError,
            DataError,
            ProgrammingError,
            DataError,
            CancelledError,
            ProgrammingError,
            IntegrityError,
            ConflictError,
            CallbackError,
        ],
        start=1,
    )
)

# The library passes on only the message of a failed callback, perhaps from another thread, so the exception waits here.
_failures: dict[tuple[int, str], BaseException] = {}
_MAX_FAILURES = 32
_MAX_MESSAGE_BYTES = 600


def remember_failure(exception: BaseException, source: int) -> str:
    message = " ".join(f"{type(exception).__name__}: {exception}".replace("\0", " ").split()).removesuffix(":")
    message = message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    _failures.pop((source, message), None)
    _failures[source, message] = exception
    for key in list(_failures)[:-_MAX_FAILURES]:
        _failures.pop(key, None)
    return message


def _take_failure(message: str) -> BaseException | None:
    failures = _failures.copy()
    found = max((key for key in reversed(failures) if key[1] in message), key=lambda key: len(key[1]), default=None)
    if found is None:
        return None
    for key in failures:
        if key[0] == found[0]:
            _failures.pop(key, None)
    return failures[found]


def error_of(status: int, message: str, hint: str, sql: str | None, offset: int) -> BaseException:
    kind = _CLASSES.get(status, InternalError)
    error = kind(f"{message}\nhint: {hint}" if hint else message)
    error.hint = hint or None
    if sql is not None and offset >= 0:
        error.position = len(sql.encode()[:offset].decode(errors="ignore"))
    if kind is CallbackError and (cause := _take_failure(message)) is not None:
        if not isinstance(cause, Exception):
            return cause
        error.__cause__ = cause
    return error


def caller() -> tuple[FrameType | None, int]:
    """The nearest frame outside this package, and its `stacklevel` for the function that asks."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(notices: list[str]) -> None:
    import warnings

    for notice in notices:
        warnings.warn(notice, Notice, stacklevel=caller()[1])
