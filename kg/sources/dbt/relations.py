"""The physical table or file that a node stands for."""

import re
from collections.abc import Mapping
from typing import Any

from kg.redaction.locations import clean_location

_PART = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[^\s."`\[\]\'(),;]+'
_DOTTED = rf"(?:{_PART})(?:\.(?:{_PART}))*"
_FILE = re.compile(r"(?:\w+\(\s*\[?\s*)?'([^']+)'")


def _unquoted(part: str) -> list[str]:
    if part[0] == "`":
        return [name for name in part[1:-1].split(".") if name]
    return [part[1:-1].replace('""', '"') if part[0] in '"[' else part]


def name_parts(dotted: str) -> list[str]:
    return [name for part in re.findall(_PART, dotted) for name in _unquoted(part)]


def relation_of(node: Mapping[str, Any]) -> dict[str, Any]:
    """`relation`, as the parts of its name, or `file`. Empty where the node names neither."""
    text = (node.get("relation_name") or "").strip()
    if re.fullmatch(_DOTTED, text):
        return {"relation": name_parts(text)}
    if (file := _FILE.match(text)) and (location := clean_location(file[1])):
        return {"file": location}
    name = node.get("identifier") or node.get("alias") or node.get("name")
    return {"relation": [part for part in (node.get("database"), node.get("schema"), name) if part]} if name else {}
