"""What every typed result shares: its JSON form."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from enum import Enum
from typing import Any

from kg.model.times import format_time

HIDDEN = {"json": "never"}
"""Field metadata: the field is for Python callers, and has no JSON key."""
OPTIONAL = {"json": "if set"}
"""Field metadata: the key is left out where the value is None."""


class Result:
    """Base of the result dataclasses. Their field names are the JSON keys."""

    __slots__ = ()

    @property
    def commit(self) -> str | None:
        """For the answer to a question, the head digest of the commit that it saw. Equal answers may differ in it."""
        return getattr(self, "_commit", None)

    def to_json(self) -> dict[str, Any]:
        return dict(_plain(self))


def with_commit(result: Any) -> dict[str, Any]:
    """A result's JSON as the command line and the server give it."""
    commit = getattr(result, "commit", None)
    return dict(result.to_json()) | ({"commit": commit} if commit else {})


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in fields(value) if field.metadata != HIDDEN)
        return {f.name: _plain(item) for f, item in pairs if item is not None or f.metadata != OPTIONAL}
    return value
