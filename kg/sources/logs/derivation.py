"""The logs of databases, as the registry sees them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kg.model.assertions import LineageAssertion
from kg.model.documents import Document
from kg.sources.facts import Facts
from kg.sources.logs import definitions, tables
from kg.sources.logs.history import derivation as histories
from kg.sources.logs.history import reading as history
from kg.sources.logs.postgres import coverage, documents, reading, rows
from kg.sources.logs.postgres.derivation import transactions
from kg.sources.reading import Format, Importer
from kg.sql.warehouse import names_table


def facts_of(family: Sequence[Document], context: Sequence[Document]) -> Facts:
    facts = Facts()
    if family[0].kind == documents.KIND:
        facts.logged += transactions(family, context)
    elif family[0].kind == coverage.KIND:
        facts.add(*coverage.watches(family[0], context))
    elif family[0].kind == history.KIND:
        facts.logged += histories.transactions(family, context)
    elif family[0].kind == history.SPAN:
        facts.add(*histories.watches(family[0]))
    return facts


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    """The statements that name the edge's source lose their SQL. They still show that their table was written."""
    if shared or document.digest not in edge.cited_digests or "statements" not in document.body:
        return document

    def kept(statement: list[Any]) -> list[Any]:
        verb, sql, *rest = statement
        return [verb, "", *rest] if names_table(sql, edge.source.dataset) else statement

    statements = [list(map(kept, each)) for each in document.body["statements"]]
    return replace(document, body={**document.body, "statements": statements})


_FORMATS = [
    Format(history.recognises, history.read),
    Format(rows.is_json, reading.read),
    Format(rows.is_csv, reading.read),
    Format(rows.is_plain, reading.refuse_plain),
]
_KINDS = {
    documents.KIND,
    documents.DEFAULT_PATH,
    coverage.KIND,
    history.KIND,
    history.SPAN,
    tables.KIND,
    definitions.KIND,
}
IMPORTER = Importer(_FORMATS, _KINDS, facts_of, scrub)
