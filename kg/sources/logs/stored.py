"""What is stored of logs, for checking a document that was made elsewhere."""

from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from kg.model.documents import ROUTINE, WORK, Document
from kg.sources.allowlist import Json
from kg.sources.logs import definitions, tables
from kg.sources.logs.history import reading as history
from kg.sources.logs.history.vendors import VENDORS
from kg.sources.logs.postgres import coverage, documents
from kg.sources.logs.postgres.parts import Kind
from kg.sources.logs.values import without_values
from kg.sources.readmission import Count, Name, Prose, Time, conforming, within
from kg.sources.routines import State
from kg.sql.dialects import dialect_named
from kg.sql.redact import redact_sql
from kg.sql.routines import Action

_DIALECTS = {vendor.title: vendor.dialect for vendor in VENDORS}
_Head = tuple[Name, list[Name], list[Name]]
_Statement = tuple[Name, str, list[Name], list[_Head], Name | None]
_Row = (
    tuple[Count, Count, Name, Kind, Count, Count] | tuple[Count, Count, Name, Kind, Count, Count, Count, Count, Count]
)
_Place = tuple[Name, int, Name]


def _vendor(title: str) -> str:
    if title not in _DIALECTS:
        raise ValueError("no such vendor's history is read")
    return title


class _Placed(TypedDict):
    namespace: Name


class _Part(TypedDict):
    session: Name
    user: NotRequired[Name]
    database: NotRequired[Name]
    first: Count
    last: Count
    finished: Count
    ended: bool
    rows: list[_Row]


class _Sessions(_Placed):
    parts: list[_Part]
    statements: list[list[_Statement]]


class _DefaultPath(_Placed):
    role: Name
    database: Name
    path: list[Name]
    at: Time


class _Spans(_Placed):
    spans: list[tuple[Name, Time, Time, bool]]
    first: _Place
    last: _Place


class _OfVendor(_Placed):
    vendor: Annotated[str, AfterValidator(_vendor)]


class _History(_OfVendor):
    queries: list[tuple[Name, Time, Time, Name, Name, Name, Name, Name, Name, Name, bool | None, Count]]
    statements: list[Annotated[list[_Statement], Field(min_length=1, max_length=1)]]


class _HistorySpan(_OfVendor):
    span: tuple[Time, Time]
    names: list[Name]


class _Table(_Placed):
    name: tuple[Name, Name, Name]
    columns: NotRequired[list[Name]]


class _Routine(TypedDict):
    kind: Name
    name: Annotated[list[Name], Field(min_length=1)]
    sql: str
    table: list[Name]
    signature: list[Name] | None
    dialect: Name
    doubt: Prose | None
    disabled: bool


class _Definition(TypedDict):
    action: Action
    certain: bool
    routine: _Routine


class _Report(_Placed):
    at: Time
    state: State
    work: Name
    definitions: list[_Definition]


class _Routines(TypedDict):
    routines: list[_Report]


_SHAPES: dict[str, Any] = {
    documents.KIND: _Sessions,
    documents.DEFAULT_PATH: _DefaultPath,
    coverage.KIND: _Spans,
    history.KIND: _History,
    history.SPAN: _HistorySpan,
    tables.KIND: _Table,
    definitions.KIND: _Routines,
}
KINDS = tuple(_SHAPES)
_FAMILIES: dict[str, str] = {
    documents.KIND: "log-sessions:",
    documents.DEFAULT_PATH: "log-path:",
    coverage.KIND: "log-span:",
    history.SPAN: "log-span:",
}


def readmitted(document: Document) -> Document:
    body = conforming(_SHAPES[document.kind], document.body)
    if "statements" in body:
        _check_statements(body)
    for report in body.get("routines", ()):
        for routine in (definition["routine"] for definition in report["definitions"]):
            routine["sql"] = redact_sql(routine["sql"], routine["dialect"] or None)
    family = _FAMILIES.get(document.kind, f"{document.kind}:")
    return within(document, body, [family], ["log-", f"{history.KIND}:", WORK, ROUTINE])


def _check_statements(body: Json) -> None:
    """Other families are shown this document, so a place that points at nothing must not get into the store."""
    places = [row[4] for part in body.get("parts", ()) for row in part["rows"]]
    if max([-1, *places, *(query[-1] for query in body.get("queries", ()))]) >= len(body["statements"]):
        raise ValueError("a row names a statement that it does not have")
    dialect = dialect_named(_DIALECTS.get(body.get("vendor", ""), "postgres"))
    body["statements"] = [
        [
            (verb, without_values(sql, dialect, has_code=verb in ("define", "do")).rstrip(";"), *rest)
            for verb, sql, *rest in listed
        ]
        for listed in body["statements"]
    ]
