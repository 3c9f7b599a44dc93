"""The physical table or file that a node stands for."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kg.redaction.locations import clean_location

_PART = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[^\s."`\[\]\'(),;]+'
_DOTTED = rf"(?:{_PART})(?:\.(?:{_PART}))*"
_FILE = re.compile(r"(?:\w+\(\s*\[?\s*)?'([^']+)'")
_REFS = re.compile(r"^    refs = (\{.*\})$", re.MULTILINE)


def _unquoted(part: str) -> list[str]:
    if part[0] == "`":
        return [name for name in part[1:-1].split(".") if name]
    return [part[1:-1].replace('""', '"') if part[0] in '"[' else part]


def name_parts(dotted: str) -> list[str]:
    return [name for part in re.findall(_PART, dotted) for name in _unquoted(part)]


def python_refs(compiled: str) -> list[list[str]]:
    """The relations in the table of `ref`s that dbt appends to a Python model."""
    with suppress(IndexError, ValueError, RecursionError):
        texts = json.loads(_REFS.findall(compiled)[-1]).values()
        # With `--empty` or `--sample`, a subquery stands around the name.
        names = (re.match(rf"(?:\(select \* from )*({_DOTTED})", str(text)) for text in texts)
        return [name_parts(name[1]) for name in names if name]
    return []


def relation_of(node: Mapping[str, Any]) -> dict[str, Any]:
    """`relation`, as the parts of its name, or `file`. Empty where the node names neither."""
    text = (node.get("relation_name") or "").strip()
    if re.fullmatch(_DOTTED, text):
        return {"relation": name_parts(text)}
    if (file := _FILE.match(text)) and (location := clean_location(file[1])):
        return {"file": location}
    name = node.get("identifier") or node.get("alias") or node.get("name")
    return {"relation": [part for part in (node.get("database"), node.get("schema"), name) if part]} if name else {}
