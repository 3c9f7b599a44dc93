"""Reads an exported query history, in CSV, JSON or JSON Lines, as a stream."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from kg.errors import InputError
from kg.model.digests import digest_json, representable
from kg.model.documents import LOG_SPAN, Document
from kg.model.times import format_time, parse_time
from kg.redaction.locations import clean_name
from kg.sources import routines
from kg.sources.files import Source
from kg.sources.jsonstream import Broken, Found, Scanner
from kg.sources.logged import work_reads, written_names
from kg.sources.logs.definitions import definition_document, with_calls
from kg.sources.logs.heads import Head
from kg.sources.logs.history.vendors import VENDORS, Cells, Vendor, column_name
from kg.sources.logs.sorter import Sorter
from kg.sources.logs.statements import ANY_EFFECT, ENDS, TEMPORARY, Statement
from kg.sources.logs.tables import table_documents, table_reads
from kg.sources.reading import PROSE_AND_CODE, Options, Reading, refusal, warning
from kg.sql.dialects import dialect_named

KIND, SPAN = "query-history", "query-history-span"
_DELIMITERS, _TITLE_LINES = ",;\t|", 10
_ROWS_HELD, _FAULTS_SHOWN = 10_000, 20
_REPEATING = ("SCRIPT", "MULTI_STATEMENT")
_WRITING = re.compile("INSERT|UPDATE|DELETE|MERGE|CREATE|REPLACE|DROP|TRUNCATE|COPY|ALTER|RESTORE|CALL|EXTRACT")
_CHANGES_ROWS = re.compile("(MULTI_TABLE_)?INSERT|UPDATE|DELETE|MERGE|TRUNCATE(_TABLE)?|COPY|UNLOAD|REPLACE|CALL")
_CHAINED = re.compile(r"->>\s*(insert|update|delete|merge|truncate|create|drop|copy|call)\s", re.IGNORECASE)
_HAS_ZONE = re.compile(r"(UTC|GMT|Z|:\d\d(\.\d+)?\s*[+-]\d\d(:?\d\d)?|^\d{10}(\.\d+)?)$", re.IGNORECASE)


class Query(NamedTuple):
    """A row as it is stored."""

    id: str
    begun: str
    ended: str
    account: str
    session: str
    transaction: str
    parent: str
    invocation: str
    database: str
    schema: str
    succeeded: bool | None
    statement: int
    """A place in its document's list of statements."""


def _vendor_of(names: set[str]) -> Vendor | None:
    """A file that lacks only the text is known by its status, so that the message can name the column."""
    return next((v for v in VENDORS if v.id in names and not names.isdisjoint((v.text, "execution_status"))), None)


def _header(source: Source) -> tuple[Vendor, int, str] | None:
    """The vendor, the header's line and its delimiter. For JSON, the delimiter is empty."""
    head = (source.head or "").lstrip("\ufeff")
    if re.match(r"\s*[\[{]", head):
        vendor = _vendor_of(set(map(column_name, re.findall(r'(?<!\\)"([\w ]+)"\s*:', head))))
        return (vendor, 0, "") if vendor and '"eventTime"' not in head and '"dbt_schema_version"' not in head else None
    for number, line in enumerate(head.splitlines()[:_TITLE_LINES], start=1):
        for delimiter in _DELIMITERS:
            if vendor := _vendor_of(set(map(column_name, line.split(delimiter)))):
                return vendor, number, delimiter
    return None


def recognises(source: Source) -> bool:
    return source.suffix not in PROSE_AND_CODE | {".sql"} and _header(source) is not None


def _rows(source: Source, vendor: Vendor, start: int, delimiter: str) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each row, or why it cannot be read."""
    text = source.text()
    if not delimiter:
        for item in Scanner(text):
            if isinstance(item, Found) and isinstance(item.value, dict):
                yield item.line, {column_name(key): value for key, value in item.value.items()}
            else:
                yield item.line, item.reason if isinstance(item, Broken) else "it is not a JSON object"
        return
    csv.field_size_limit(2**31 - 1)
    header = [next(text) for _ in range(start)][-1]
    reader = csv.reader(chain([header.lstrip("\ufeff")], text), delimiter=delimiter, strict=True, skipinitialspace=True)
    names = list(map(column_name, next(reader)))
    if lacking := [name for name in vendor.required if not any(given.startswith(name) for given in names)]:
        raise InputError(f"this query history of {vendor.title} lacks the columns {', '.join(lacking)}", line=start)
    filled = max(at for at, name in enumerate(names, start=1) if name)
    while True:
        line = start + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cause = (
                "the file is cut short in a quoted cell" if "end of data" in str(error) else f"it is not CSV: {error}"
            )
            yield line, cause
            continue
        if any(map(str.strip, cells)) and list(map(column_name, cells)) != names:
            fits = len(cells) >= filled and not any(cells[len(names) :])
            wrong = f"the row has {len(cells)} cells, and the header has {filled}. The file may be cut short."
            yield line, dict(zip(names, cells, strict=False)) if fits else wrong


def read(source: Source, options: Options) -> Reading:
    found = _header(source)
    assert found is not None
    vendor, faults = found[0], 0
    reader = _Reader(vendor, clean_name(options.namespace or vendor.dialect), source.name)
    if not options.namespace and vendor.dialect != "bigquery":
        mend = f"Its tables are in the namespace {vendor.dialect!r}. Give your pipelines' own with --namespace."
        yield warning("log-no-namespace", f"A query history does not name its account. {mend}", source.name)
    for line, row in _rows(source, *found):
        try:
            if isinstance(row, str):
                raise ValueError(row)
            yield from reader.take(Cells(row))
        except ValueError as error:
            faults += 1
            if faults <= _FAULTS_SHOWN:
                yield refusal(str(error), source.name, line)
    if reader.lacks_zone:
        yield warning("time-without-zone", "The history's times have no time zone, and were taken as UTC.", source.name)
    yield from reader.flush()
    # A history need not be in order of time, so a row that is lost may be from anywhere in it.
    if reader.span and not faults:
        times = list(map(format_time, reader.span))
        body = {"namespace": reader.namespace, "vendor": vendor.title, "span": times, "names": sorted(reader.databases)}
        digest = digest_json([SPAN, body])
        yield Document(SPAN, digest, body, (LOG_SPAN + digest,), source.name)


class _Reader:
    def __init__(self, vendor: Vendor, namespace: str, source: str) -> None:
        self._vendor, self.namespace, self._source = vendor, namespace, source
        self._sort = Sorter(dialect_named(vendor.dialect), several=False)
        self._days: dict[int, list[tuple[Query, Statement]]] = defaultdict(list)
        self._held = 0
        self.span: tuple[datetime, datetime] | None = None
        self.databases: set[str] = set()
        self.lacks_zone = False

    def take(self, cells: Cells) -> Iterator[Document]:
        vendor = self._vendor
        for name in (vendor.id, vendor.status):
            if not cells[name]:
                raise ValueError(f"the row has no {name}")
        succeeded = cells.succeeded(vendor)
        begun = cells.time("creation_time" if cells["creation_time"] and not cells["start_time"] else "start_time")
        ended = max(begun, cells.time("end_time")) if cells["end_time"] and succeeded is not None else begun
        self.lacks_zone |= bool(cells["start_time"]) and not _HAS_ZONE.search(cells["start_time"])
        self.span = (min(self.span[0], begun), max(self.span[1], begun)) if self.span else (begun, begun)
        database, schema = cells[vendor.database], cells[vendor.schema]
        self.databases.update(filter(None, [database]))
        if succeeded is False or (statement := self._statement(cells)) is None:
            return
        if vendor.dialect != "bigquery":
            self.databases.update(head.name[0] for head in statement.heads if len(head.name) == 3)
        session, transaction = map(cells.identifier, (vendor.session, "transaction_id"))
        who = cells[vendor.account], session or cells["parent_job_id"], "" if transaction == "0" else transaction
        place = cells["parent_job_id"], cells.invocation(), database, schema
        query = Query(cells[vendor.id], format_time(begun), format_time(ended), *who, *place, succeeded, 0)
        self._days[begun.toordinal()].append((query, statement))
        self._held += 1
        if self._held >= _ROWS_HELD:
            yield from self.flush()

    def _statement(self, cells: Cells) -> Statement | None:
        text, kind = cells[self._vendor.text], (cells[self._vendor.kind] or cells["job_type"]).upper()
        if kind in _REPEATING:
            return None  # Each of its statements has a row of its own.
        target = tuple(cells[f"destination_table.{part}_id"] for part in ("project", "dataset", "table"))
        # BigQuery keeps the result of a plain query in a hidden dataset.
        is_kept = all(target) and not target[1].startswith("_")
        if not text or text.upper() == "<REDACTED>":
            if is_kept:
                return Statement("copy", heads=(Head("load" if kind == "LOAD" else "copy", target),))
            return Statement("unread") if _WRITING.search(kind) or kind in ("", "LOAD") else None
        if kind == "SELECT" and is_kept:
            [stored] = self._sort(f"CREATE TABLE `{'.'.join(target)}` AS {text}")
            return stored._replace(arguments=(ANY_EFFECT,), heads=(Head("query", target),))
        found = next(iter(self._sort(text)), None)
        if (not found or found.verb == "select") and (_CHANGES_ROWS.fullmatch(kind) or _CHAINED.search(text)):
            return Statement("unread")
        return found if found and found.verb not in ("path", "role", "reset", "default-path", "unlog") else None

    def flush(self) -> Iterator[Document]:
        days, self._days, self._held = self._days, defaultdict(list), 0
        for day, rows in days.items():
            for statement, *defaults in {(s, q.database, q.schema) for q, s in rows if TEMPORARY not in s.arguments}:
                place = tuple(defaults) if all(defaults) else tuple(filter(None, defaults[:1]))
                yield from table_documents(statement, self.namespace, self._vendor.dialect, place, self._source)
            for query, statement in (row for row in rows if row[0].succeeded):
                where = self._vendor.dialect, self.namespace, parse_time(query.ended)
                sent = routines.Sent(statement.sql, *where, "done", query.database or None, query.id)
                yield from definition_document(statement, sent, self._source)
            yield self._document(day, sorted(rows, key=lambda row: (parse_time(row[0].begun), row[0].id)))

    def _document(self, day: int, rows: list[tuple[Query, Statement]]) -> Document:
        places: dict[Statement, int] = {}
        stored = [list(query._replace(statement=places.setdefault(s, len(places)))) for query, s in rows]
        body = {"namespace": self.namespace, "vendor": self._vendor.title, "queries": stored}
        body = representable({**body, "statements": [[statement.to_json()] for statement in places]})
        names = {name for statement in places for name in written_names(statement.sql)}
        names |= {head.name[-1].lower() for statement in places for head in statement.heads if head.name}
        times = {parse_time(f"{query.begun[:13]}:00") for query, _ in rows}
        history = f"query-history:{self.namespace}"
        reads = [*work_reads(names, times), *table_reads(self.namespace, places), f"{history}:{day - 1}"]
        last_verbs = {query.session: s.verb for query, s in rows if s.verb == "begin" or s.verb in ENDS}
        reads += [f"{history}:{day + 1}"] if "begin" in last_verbs.values() else []
        key = (f"{history}:{day}",)
        document = Document(KIND, digest_json([KIND, body]), body, key, self._source, reads=tuple(reads), offers=key)
        return with_calls(document, places, self._vendor.dialect, max(times))
