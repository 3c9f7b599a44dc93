"""From the stored rows of a query history to transactions."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from kg.model.codes import EvidenceKind
from kg.model.documents import Document
from kg.model.grouping import grouped
from kg.model.logs import Watch
from kg.model.references import Evidence
from kg.model.times import parse_time
from kg.sources.logged import Transaction
from kg.sources.logs.connection import Connection, Ended
from kg.sources.logs.effects import Analyser, Who
from kg.sources.logs.history.reading import KIND, Query
from kg.sources.logs.history.vendors import VENDORS, Vendor
from kg.sources.logs.statements import ENDS, Statement

_VENDORS = {vendor.title: vendor for vendor in VENDORS}
_DEFINING = ("create", "alter", "drop", "rename", "define")


class _Row(NamedTuple):
    begun: datetime
    ended: datetime
    query: Query
    statement: Statement
    digest: str


def watches(document: Document) -> Iterator[Watch]:
    body, vendor = document.body, _VENDORS[document.body["vendor"]]
    evidence = (Evidence(EvidenceKind.LOG, f"{vendor.title}'s query history", document.digest),)
    start, end = map(parse_time, body["span"])
    return (Watch(body["namespace"], name, start, end, evidence, vendor.limit) for name in body["names"])


def transactions(documents: Sequence[Document], context: Sequence[Document]) -> Iterator[Transaction]:
    namespace, vendor = documents[0].body["namespace"], _VENDORS[documents[0].body["vendor"]]
    rows: dict[str, _Row] = {}
    for document in (d for d in (*documents, *context) if d.kind == KIND):
        statements = [Statement.stored(each[0]) for each in document.body["statements"]]
        for query in (Query(*cells) for cells in document.body["queries"]):
            # Exports overlap, and an earlier one may have the query while it still ran.
            if query.id not in rows or (query.succeeded and not rows[query.id].query.succeeded):
                times = parse_time(query.begun), parse_time(query.ended)
                rows[query.id] = _Row(*times, query, statements[query.statement], document.digest)
    analyser, own = Analyser(namespace, vendor.dialect, context), {document.digest for document in documents}
    ordered = sorted(rows.values(), key=lambda row: (row.begun, row.query.id))
    for session, listed in grouped(ordered, lambda row: row.query.session or row.query.id).items():
        callers = _callers(listed)
        # What a procedure ran has rows of its own, which stand for the call.
        calls = {caller.query.id for caller in callers.values()}
        for ran, ended, committed, _ in _ended([row for row in listed if row.query.id not in calls], vendor):
            parts = [rows[each.place] for each in ran]
            begun, _, first, _, digest = parts[0]
            if committed is False or digest not in own:
                continue
            sent = analyser.sent(ran, Who(first.account, first.database or None, ()))
            if caller := callers.get(first.id):
                sent = [each._replace(sql=caller.statement.sql, node=caller.statement.node) for each in sent]
            ids = {
                name for row in (*parts, *filter(None, [caller])) for name in (row.query.id, row.query.parent) if name
            }
            evidence = Evidence(EvidenceKind.LOG, f"{vendor.title}'s query {first.id}", digest)
            is_sure = bool(committed) and all(row.query.succeeded for row in parts)
            span, name = (begun, max(ended, *(row.ended for row in parts))), f"{namespace}/{first.id}"
            yield Transaction(
                name, first.account, *span, sent, evidence, is_sure, session, ids, first.invocation or None
            )


def _callers(session: Sequence[_Row]) -> dict[str, _Row]:
    """For each query that ran during a call in the same session, that call."""
    found: dict[str, _Row] = {}
    call: _Row | None = None
    for row in session:
        if call and row.ended <= call.ended and row.begun < call.ended:
            found[row.query.id] = call
        elif row.statement.verb in ("call", "do"):
            call = row
    return found


def _ended(session: Sequence[_Row], vendor: Vendor) -> list[Ended]:
    """A statement that failed is not here. In these warehouses it leaves the rest of its transaction alone."""
    connection, current = Connection(has_temporary_schema=False), ""
    blocks = {row.query.transaction for row in session if row.statement.verb in ENDS} - {""}
    for begun, ended, query, statement, _ in session:
        commits = vendor.dialect == "snowflake" and statement.verb in _DEFINING
        if commits or (current and query.transaction not in ("", current)):
            connection.end(None, True if commits else None)
        connection.in_block |= query.transaction in blocks and not commits
        path = (query.schema,) if query.schema else None
        connection.setting = connection.setting._replace(path=path)
        connection.run(statement, ended if statement.verb in ENDS else begun, query.id)
        current = query.transaction if connection.in_block else ""
        if not connection.in_block:
            connection.end(None, True)
    connection.end(None, None)
    return connection.ended
