"""A feed: what the readers made of some input on one host, on its way to a store on another.

It is JSON Lines: a header, the redacted documents and the readers' findings in order, and a line that ends it.
Whoever reads one checks and redacts each document again, since anybody can write a feed.
"""

import gzip
import json
import re
from collections.abc import Callable, Iterator
from itertools import count, groupby
from typing import IO, Annotated, Any, Required

from pydantic import AfterValidator, Field, StringConstraints
from typing_extensions import TypedDict

from kg.errors import InputError
from kg.journal.documents import Documents, freeze
from kg.journal.log import dump
from kg.model.digests import representable
from kg.model.documents import COPY, Document
from kg.model.findings import Finding, Severity
from kg.redaction.text import clean_message
from kg.sources.authored import stored as authored
from kg.sources.commands import stored as commands
from kg.sources.dbt import stored as dbt
from kg.sources.jsonstream import TOO_DEEP, too_deep
from kg.sources.logs import stored as logs
from kg.sources.openlineage import stored as openlineage
from kg.sources.profile import stored as profile
from kg.sources.prov import stored as prov
from kg.sources.reading import Reading, refusal, warning
from kg.sources.readmission import Count, Digest, Name, conforming
from kg.sources.sqlfiles import stored as sqlfiles
from kg.sources.tablelogs import stored as tablelogs

HEADER, END = b'{"lineage-kg feed":1}\n', b'{"end":true}\n'
MAX_DOCUMENT, MAX_FEED, MAX_FINDINGS = 256 * 2**20, 2048 * 2**20, 1_000_000
TOO_LARGE = (
    f"a feed holds at most {MAX_FEED >> 20} MB after redaction, and {MAX_DOCUMENT >> 20} MB of one file. "
    "Send fewer files at a time"
)
NEEDS_STEWARD = "needs-steward"
_READMITTED: dict[str, Callable[[Document], Document]] = {
    kind: source.readmitted
    for source in (authored, commands, dbt, logs, openlineage, profile, prov, sqlfiles, tablelogs)
    for kind in source.KINDS
}
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_Short = Annotated[str, Field(max_length=10_000), AfterValidator(clean_message)]


class _Document(TypedDict, total=False):
    kind: Required[str]
    digest: Required[Digest]
    body: Required[dict[str, Any]]
    keys: Required[Annotated[tuple[Name, ...], Field(min_length=1)]]
    source: Required[Name]
    line: Count | None
    whole: bool
    reads: tuple[Name, ...]
    offers: tuple[Name, ...]
    ties: tuple[str, ...]


class _Finding(TypedDict, total=False):
    rule: Required[Annotated[str, StringConstraints(pattern=r"^[a-z-]{1,60}$")]]
    severity: Required[Severity]
    message: Required[_Short]
    focus: _Short | None
    source: Name | None
    line: Count | None
    label: _Short | None


def line_of(item: Document | Finding) -> bytes:
    if isinstance(item, Finding):
        return json.dumps({"finding": item.to_json() | {"message": item.message[:5000]}}).encode() + b"\n"
    return f'{{"document":{freeze(item)[:-1]},"digest":"{item.digest}"}}}}\n'.encode()


def read(stream: IO[bytes] | gzip.GzipFile, *, from_steward: bool) -> Reading:
    """Raises InputError for a feed that is broken as a whole. A bad document costs itself, or its authored file."""
    for _, items in groupby(_items(stream), lambda item: isinstance(item, Document) and item.source):
        held: list[Document] = []
        faults: dict[str, Finding] = {}
        for item in items:
            checked = item if isinstance(item, Finding) else _readmitted(item, from_steward)
            if isinstance(item, Finding):
                yield item
            elif isinstance(checked, Finding):
                faults.setdefault(checked.rule if checked.rule == NEEDS_STEWARD else checked.message, checked)
            else:
                if dump(checked.body) != dump(item.body):
                    yield warning("redacted", "It came with more than is stored, and was redacted again.", item.source)
                if checked.whole:
                    held.append(checked)
                else:
                    yield checked
        yield from faults.values() or held


def _readmitted(document: Document, from_steward: bool) -> Document | Finding:
    source = document.source or ""
    # Whoever reads a copy takes its word for who decided and stated what.
    part = "a copy of another store's records" if document.kind == COPY else None
    try:
        if document.kind not in _READMITTED:
            raise ValueError(f"no source gives a document of the kind {document.kind[:80]!r}")
        if from_steward or not part:
            document = _READMITTED[document.kind](document)
        if document.kind in authored.KINDS:
            part = authored.stewards_part(document.body)
    except (ValueError, OverflowError, InputError) as error:
        reason = error.reason if isinstance(error, InputError) else str(error).rstrip(".")
        mend = "If kg sent it, give both hosts the same release"
        return refusal(f"the document is not in the form that is stored: {reason}. {mend}.", source, document.line)
    if part and not from_steward:
        reason = f"It holds {part}, which only a steward may bring in. Send it with a steward's token."
        return refusal(reason, source, document.line, NEEDS_STEWARD)
    return document


def on_stewards_run(stored: Documents, document: Document) -> Finding | None:
    """A program's report that an attempt failed would take a steward's edges away."""
    if document.kind not in authored.KINDS or not (key := authored.run_key(document.body)):
        return None
    entries = [d.body["item"] for d in stored.keyed(key) if d.kind in authored.KINDS and d.body["section"] == "runs"]
    if not entries or not all("agent" in entry for entry in entries):
        return None
    reason = "It adds to a run that a steward recorded. Send it with a steward's token."
    return refusal(reason, document.source or "", document.line, NEEDS_STEWARD)


def _items(stream: IO[bytes] | gzip.GzipFile) -> Iterator[Document | Finding]:
    if stream.readline(len(HEADER)) != HEADER:
        raise InputError("it is no feed that this release reads. Give both hosts the same release")
    size, findings = 0, 0
    for number in count(2):
        line = stream.readline(MAX_DOCUMENT + 1)
        if line == END:
            return
        if len(line) > MAX_DOCUMENT or (size := size + len(line)) > MAX_FEED:
            raise InputError(TOO_LARGE, line=number)
        if not line.endswith(b"\n"):
            raise InputError("the feed is cut short")
        try:
            item = _item(line)
        except ValueError as error:
            raise InputError(clean_message(f"line {number} of the feed cannot be read: {error}")) from None
        if (findings := findings + isinstance(item, Finding)) > MAX_FINDINGS:
            raise InputError(f"the input has more faults and warnings than a feed's limit of {MAX_FINDINGS:,}")
        yield item


def _item(line: bytes) -> Document | Finding:
    try:
        value = json.loads(line.decode(), parse_constant=str)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except ValueError:
        raise ValueError("it is not JSON") from None
    parts = conforming(dict[str, dict[str, Any]], value)
    if isinstance(body := parts.get("document", {}).get("body"), dict) and too_deep(body):
        raise ValueError(TOO_DEEP)
    parts = representable(parts) if _SURROGATE.search(line) else parts
    if parts.keys() == {"finding"}:
        return Finding(**conforming(_Finding, parts["finding"]))
    return Document(**conforming(_Document, parts.get("document")))
