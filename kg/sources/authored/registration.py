"""Stewards' files, as the registry sees them. Their modules are imported when a file needs them."""

import re
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from kg.sources.authored import KIND
from kg.sources.files import Source
from kg.sources.reading import Format, Importer

_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_SECTION = re.compile(
    r"(?:(?:#.*|%.*|---.*|[ \t]*)\r?\n)*+(?:namespace|datasets|boundaries|aliases|definitions|runs|states|supplements"
    r"|quality|corrections|harvests|declarations|edges|perimeters|gaps|coverage|justifications|accounts):\s"
)


def _lazy(function: str) -> Callable[..., Any]:
    """A function of this package, named as `module:function`. Its module is imported at the first call."""
    return lambda *arguments: resolve_name(f"kg.sources.authored.{function}")(*arguments)


def _is_yaml(source: Source) -> bool:
    if source.suffix in (".yaml", ".yml"):
        return True
    return not (source.named.in_folder and source.suffix not in ("", ".txt")) and bool(
        _SECTION.match(source.head or "")
    )


def _is_workbook(source: Source) -> bool:
    if source.start.startswith(b"PK\x03\x04"):
        return source.suffix in (".xlsx", ".xlsm") or b"xl/" in source.start
    return (
        source.start.startswith(b"\xd0\xcf\x11\xe0") and source.suffix.startswith(".xls") and not source.named.in_folder
    )


def _is_delimited(source: Source) -> bool:
    if _JSON.match(source.head or ""):
        return False
    if source.suffix in (".csv", ".tsv", ".tab"):
        return True
    # In a folder, a table quoted in a manual or a program is an example, and no input.
    if (source.named.in_folder and source.suffix not in ("", ".txt", ".xls", ".xlsx")) or not source.head:
        return False
    from kg.sources.authored.sheets.reading import has_header

    return has_header(source)


_FORMATS = [
    Format(_is_yaml, _lazy("yamlfile:read"), late=True),
    Format(_is_workbook, _lazy("sheets.reading:read_workbook"), late=True),
    Format(_is_delimited, _lazy("sheets.reading:read_delimited"), late=True),
]
IMPORTER = Importer(_FORMATS, {KIND}, _lazy("derivation:facts_of"), _lazy("scrubbing:scrub"))
