"""Digests of content, and the ids that are made from them."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import rfc8785

_SAFE_INTEGER = 2**53 - 1
_BEYOND_ONE_UNIT = re.compile("[\ud800-\udfff\U00010000-\U0010ffff]")
_compact = partial(json.JSONEncoder, ensure_ascii=False, separators=(",", ":"), check_circular=False)
_encode_key, _encode_sorted = _compact().encode, _compact(sort_keys=True, allow_nan=False).encode


class Id(str):
    """A record's IRI. It is computed from identity alone, so every store gives a fact the same one."""

    __slots__ = ()


def mint(kind: str, key: Sequence[Any]) -> Id:
    """The IRI for a key of strings, small integers and nulls. For those, this JSON is that of RFC 8785."""
    return Id(f"urn:lineage-kg:{kind}:{hashlib.sha256(_encode_key(key).encode()).hexdigest()[:32]}")


def digest_text(text: str) -> str:
    return f"sha256:{hashlib.sha256(text.encode('utf-8', 'replace')).hexdigest()}"


def digest_json(value: Any) -> str:
    """A digest that does not depend on key order, spacing or escapes."""
    return digest_text(quickly_canonical(value) or rfc8785.dumps(representable(value)).decode())


def _plain_number(text: str) -> None:
    if "e" in text or text.endswith(".0") or ("." not in text and abs(int(text)) > _SAFE_INTEGER):
        raise ValueError(text)


_check_numbers = json.JSONDecoder(parse_float=_plain_number, parse_int=_plain_number).decode


def quickly_canonical(value: Any) -> str | None:
    """The standard library's JSON is that of RFC 8785, but for some numbers and the order of astral characters.

    Gives None where it may differ, and for half a surrogate pair.
    """
    try:
        _check_numbers(text := _encode_sorted(value))
    except ValueError:
        return None
    return text if text.isascii() or not _BEYOND_ONE_UNIT.search(text) else None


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
