"""Digests of content, and the ids that are made from them."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from typing import Any

import orjson
import rfc8785

_SAFE_INTEGER = 2**53 - 1
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_ODD_FLOATS = [re.compile(ending + r"(?:[,}\]]|$)") for ending in (r"\.0", r"e[+-]?\d+")]
"""Two patterns that each start with a fixed character are searched several times faster than one."""


class Id(str):
    """A record's IRI. It is computed from identity alone, so every store gives a fact the same one."""

    __slots__ = ()


def mint(kind: str, key: Sequence[Any]) -> Id:
    """The IRI for a key of strings, small integers and nulls. For those, this JSON is that of RFC 8785."""
    try:
        text = orjson.dumps(key)
    except TypeError:
        # An integer of over 64 bits has always been given an id too.
        text = json.dumps(key, ensure_ascii=False, separators=(",", ":")).encode()
    return Id(f"urn:lineage-kg:{kind}:{hashlib.sha256(text).hexdigest()[:32]}")


def digest_text(text: str) -> str:
    return f"sha256:{hashlib.sha256(text.encode('utf-8', 'replace')).hexdigest()}"


def digest_json(value: Any) -> str:
    """A digest that does not depend on key order, spacing or escapes."""
    return digest_text(quickly_canonical(value) or rfc8785.dumps(representable(value)).decode())


def quickly_canonical(value: Any) -> str | None:
    """orjson writes the JSON of RFC 8785, but for some numbers and the order of astral characters.

    Gives None where it may differ, or where `quick_json` does.
    """
    if (text := quick_json(value)) is None:
        return None
    differs = any(number.search(text) for number in _ODD_FLOATS) or (not text.isascii() and _ASTRAL.search(text))
    return None if differs else text


def quick_json(value: Any) -> str | None:
    """JSON with sorted keys and no spaces. None for a long integer, NaN or half a surrogate pair."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER).decode()
        if "null" in text:
            # orjson writes NaN as null.
            json.dumps(value, allow_nan=False, check_circular=False)
    except (TypeError, ValueError):
        return None
    return text


def representable(value: Any) -> Any:
    """The value within RFC 8785's domain: long integers and NaN as strings, half a surrogate pair as `?`."""
    if isinstance(value, dict):
        return {representable(key): representable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [representable(item) for item in value]
    if isinstance(value, str):
        return value.encode("utf-8", "replace").decode()
    if (isinstance(value, int) and abs(value) > _SAFE_INTEGER) or (
        isinstance(value, float) and not math.isfinite(value)
    ):
        return str(value)
    return value
