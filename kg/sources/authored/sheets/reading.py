"""Reads a sheet. In a folder, a table that is none of ours is skipped."""

from dataclasses import replace

from kg.errors import InputError
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.sources.authored.documents import read_documents
from kg.sources.authored.nodes import Context, Node
from kg.sources.authored.sheets.delimited import rows_below, sniff
from kg.sources.authored.sheets.headers import find_header
from kg.sources.authored.sheets.layouts import LAYOUTS
from kg.sources.authored.sheets.rows import items
from kg.sources.files import Source
from kg.sources.reading import Options, Reading, Skipped

MAX_BYTES = 64 * 2**20
_KINDS = "; ".join(f"{layout.name}: {' and '.join(layout.signature)}" for layout in LAYOUTS)
_NO_HEADER = f"no row has the headings of a known sheet ({_KINDS}). `kg template` writes one of each."
_NO_ROWS = "it has a header, and no rows to record"


def has_header(source: Source) -> bool:
    found = sniff(source.preview)
    return found is not None and found[0].is_certain


def read_delimited(source: Source, options: Options) -> Reading:
    if source.named.in_folder and not has_header(source):
        yield Skipped(source.name)
        return
    context = Context(source.name, options)
    text = context.read(source, MAX_BYTES)
    found = sniff(text)
    if found is None:
        raise InputError(_NO_HEADER if text.strip() else "the file is empty")
    header, delimiter = found
    nodes: list[Node] = []
    try:
        nodes += items(header, rows_below(header, delimiter, text), context) if header.check(context) else ()
    except InputError as error:
        context.fault(error.line, error.reason)
    yield from _or_empty(list(read_documents([Node({header.layout.section: Node(nodes)})], context)), source)


def read_workbook(source: Source, options: Options) -> Reading:
    from kg.sources.authored.sheets.workbooks import worksheets

    if not source.start.startswith(b"PK"):
        raise InputError("it is an old or encrypted workbook. Save it as xlsx without a password, or as CSV.")
    sheets = worksheets(source.read(MAX_BYTES))
    headers = [find_header(sheet.rows) for sheet in sheets]
    if source.named.in_folder and not any(header and header.is_certain for header in headers):
        yield Skipped(source.name)
        return
    if not any(headers):
        raise InputError(_NO_HEADER if sheets else "it is a zip archive, and no xlsx workbook")
    read: list[Document | Finding | Skipped] = []
    for sheet, header in zip(sheets, headers, strict=True):
        context, roots = Context(source.name, options), []
        if header is None or sheet.hidden:
            why = "is hidden" if header else "has no header of a known sheet"
            if sheet.rows:
                context.warn("ignored-worksheet", None, f"The worksheet {sheet.title!r} {why}, and was not read.")
        elif header.check(context):
            rows = (row for row in sheet.rows if row.line > header.row.line)
            roots.append(Node({header.layout.section: Node(list(items(header, rows, context, sheet.day)))}))
        place = f" (worksheet {sheet.title!r})" if sum(map(bool, headers)) > 1 and header else ""
        for item in read_documents(roots, context):
            read.append(replace(item, message=item.message + place) if isinstance(item, Finding) else item)
    refusals = [item for item in read if isinstance(item, Finding) and item.severity is Severity.VIOLATION]
    yield from refusals or _or_empty(read, source)


def _or_empty(read: list[Document | Finding | Skipped], source: Source) -> Reading:
    yield from read
    if all(isinstance(item, Finding) and item.severity is Severity.WARNING for item in read):
        if not source.named.in_folder:
            raise InputError(_NO_ROWS)
        yield Skipped(source.name)
