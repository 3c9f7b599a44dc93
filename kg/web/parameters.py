"""Reads a URL's parameters as a command's arguments and options."""

from collections.abc import Iterable, Mapping
from typing import Any

from kg.errors import KgError

_TRACE_FLAGS = ("evidenced", "intended", "values", "latest")
_FLAGS = (*_TRACE_FLAGS, "no_wait", "compact", "indirect", "all", "trend")
_NUMBERS = ("depth", "revision", "last", "limit", "page")
_TRUTH = dict.fromkeys(("", "1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)
TRACE = ("namespace", "column", "snapshot", "run", "depth", "at", *_TRACE_FLAGS)
DEPENDS = ("target_column", "source_column", "run", "namespace", "source_namespace", "at", "perimeter")


def spelled(given: Mapping[str, str]) -> dict[str, str]:
    """An option may have a hyphen, as on the command line, or an underscore. A form sends what is left empty too."""
    return {name.replace("-", "_"): value for name, value in given.items() if value or name in _FLAGS}


def strictly_spelled(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Like `spelled`, but refuses an empty or repeated parameter: ignoring it would change the question."""
    given: dict[str, str] = {}
    for written, value in pairs:
        name = written.replace("-", "_")
        if name in given:
            raise KgError(f"the parameter {name} is given twice")
        if not value and name not in _FLAGS:
            raise KgError(f"the parameter {name} is empty. Give it a value, or leave it out")
        given[name] = value
    return given


def waits(given: Mapping[str, str]) -> bool:
    """Whether the answer must cover the events that were acknowledged before it."""
    return not _typed("no_wait", given.get("no_wait", "false"))


def read(given: Mapping[str, str], required: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    if missing := [name for name in required if name not in given]:
        raise KgError(f"the parameter {missing[0]} is missing")
    return {name: _typed(name, given[name]) for name in (*required, *optional) if name in given}


def _typed(name: str, text: str) -> str | int | bool:
    if name in _FLAGS:
        if text.lower() not in _TRUTH:
            raise KgError(f"the parameter {name} is true or false")
        return _TRUTH[text.lower()]
    if name in _NUMBERS:
        if not (text.isascii() and text.isdecimal() and len(text) < 10):
            raise KgError(f"the parameter {name} is a whole number, from 0 on")
        return int(text)
    return text
