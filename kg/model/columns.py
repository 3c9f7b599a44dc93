"""Compares the names of columns. Engines differ in case and in how they spell the path to a nested field."""

import re
from functools import lru_cache

_QUOTES = re.compile(r'[`"]')
_NESTING = re.compile(r"[.\[]")


@lru_cache(maxsize=4096)
def field_path(name: str) -> tuple[str, ...]:
    """A column's name and those of the fields within it, without case or quotes."""
    return tuple(_NESTING.split(_QUOTES.sub("", name).casefold()))


def may_overlap(one: str, other: str) -> bool:
    """Whether two names may hold the same values: they differ only in case, or one is a field within the other."""
    return all(a == b for a, b in zip(field_path(one), field_path(other), strict=False))
