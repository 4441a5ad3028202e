"""VARIANT values, which cross the API as JSON text."""

import json
from decimal import Decimal
from typing import Any


def _number(text: str) -> float | Decimal:
    """A float, unless that would read back as another number."""
    value = float(text)
    return value if repr(value) == text or Decimal(repr(value)) == Decimal(text) else Decimal(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated key the first counts, as it does in SQL."""
    members = dict(pairs)
    if len(members) < len(pairs):
        members.update(reversed(pairs))
    return members


parse = json.JSONDecoder(parse_float=_number, object_pairs_hook=_object).decode
