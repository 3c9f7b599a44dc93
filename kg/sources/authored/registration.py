"""Stewards' files, as the registry sees them. Their modules are imported when a file needs them."""

import re
from collections.abc import Sequence

from kg.model.assertions import LineageAssertion
from kg.model.documents import Document
from kg.sources.authored import KIND
from kg.sources.facts import Facts
from kg.sources.files import Source
from kg.sources.reading import Format, Importer, Options, Reading

_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_SECTION = re.compile(
    r"(?:(?:#.*|%.*|---.*|[ \t]*)\r?\n)*+(?:namespace|datasets|boundaries|aliases|definitions|runs|states|supplements"
    r"|quality|corrections|harvests|declarations|edges|perimeters|gaps|coverage):\s"
)


def _is_yaml(source: Source) -> bool:
    if source.suffix in (".yaml", ".yml"):
        return True
    return not (source.named.in_folder and source.suffix not in ("", ".txt")) and bool(
        _SECTION.match(source.head or "")
    )


def _read_yaml(source: Source, options: Options) -> Reading:
    from kg.sources.authored.yamlfile import read

    return read(source, options)


def _is_workbook(source: Source) -> bool:
    if source.start.startswith(b"PK\x03\x04"):
        return source.suffix in (".xlsx", ".xlsm") or b"xl/" in source.start
    return (
        source.start.startswith(b"\xd0\xcf\x11\xe0") and source.suffix.startswith(".xls") and not source.named.in_folder
    )


def _read_workbook(source: Source, options: Options) -> Reading:
    from kg.sources.authored.sheets.reading import read_workbook

    return read_workbook(source, options)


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


def _read_delimited(source: Source, options: Options) -> Reading:
    from kg.sources.authored.sheets.reading import read_delimited

    return read_delimited(source, options)


def _facts_of(documents: Sequence[Document], context: Sequence[Document]) -> Facts:
    from kg.sources.authored.derivation import facts_of

    return facts_of(documents, context)


def _scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    from kg.sources.authored.scrubbing import scrub

    return scrub(document, edge)


_FORMATS = [
    Format(_is_yaml, _read_yaml, late=True),
    Format(_is_workbook, _read_workbook, late=True),
    Format(_is_delimited, _read_delimited, late=True),
]
IMPORTER = Importer(_FORMATS, {KIND}, _facts_of, _scrub)
