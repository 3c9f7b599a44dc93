"""Offers the routines that a log defines, and asks for those that its statements may run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from kg.model.digests import digest_json
from kg.model.documents import Document
from kg.sources.logs.statements import WRITES, Statement
from kg.sources.routines import Sent, with_routines

KIND = "log-routine"
_DEFINING = ("define", "do", "create", "alter", "drop", "rename", "move")


def definition_document(statement: Statement, sent: Sent, source: str) -> Iterator[Document]:
    """A document of its own, so that a caller is shown the definition and not the whole log around it."""
    if statement.verb in _DEFINING and "__dbt_" not in statement.sql.lower():
        digest = digest_json([KIND, sent.sql, sent.namespace, sent.work, sent.state])
        document = with_routines(Document(KIND, digest, {}, (f"{KIND}:{digest}",), source), [sent])
        if document.offers:
            yield document


def with_calls(document: Document, statements: Iterable[Statement], dialect: str, latest: datetime) -> Document:
    texts = {statement.sql for statement in statements if statement.verb in WRITES or statement.verb == "prepare"}
    sent = [Sent(sql, dialect, document.body["namespace"], latest) for sql in sorted(texts)]
    reads = with_routines(Document("", "", {}, (), reads=document.reads), sent).reads
    return replace(document, reads=reads)
