"""`kg verify`, `kg rebuild` and `kg backup`."""

import re
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kg.errors import KgError
from kg.index import indexing, querylib
from kg.index.embedded import EmbeddedIndex
from kg.journal import verification
from kg.journal.records import Records
from kg.model.findings import Finding, Severity
from kg.model.results import Result
from kg.sparql.protocol import Queryable
from kg.storage.session import JOURNAL, Session

_MAX_FINDINGS = 50


@dataclass(frozen=True)
class Verification(Result):
    ok: bool
    head: str
    """Keep it elsewhere. Only that can show that the whole chain was not written anew."""
    entries: int
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Rebuilt(Result):
    head: str
    entries: int


@dataclass(frozen=True)
class Backup(Result):
    path: str
    head: str


def verify(session: Session, head: str | None) -> Verification:
    log = session.log
    if head is not None and not re.fullmatch(r"(sha256:)?[0-9a-f]{64}", head := head.strip().lower()):
        raise KgError("a head digest is `sha256:` and 64 hexadecimal digits, as `kg verify` prints it")
    try:
        findings = _on_entries(verification.faults(log)) or _on_entries(verification.table_faults(log))
    except sqlite3.DatabaseError as error:
        findings = [_fault("journal-chain", f"The journal's file is damaged: {error}.")]
    if head and not verification.has_head(log, bytes.fromhex(head.removeprefix("sha256:"))):
        findings.append(_fault("journal-head", f"No commit ends in {head}: the journal was cut short or rewritten."))
    # An index made from a journal that cannot be trusted would only overwrite a witness.
    if not findings:
        with indexing.temporary(Records(log).graph_at(log.head.seq)) as expected:
            findings += islice(_differences(expected, session.index), _MAX_FINDINGS)
    return Verification(not findings, log.head.digest, log.head.seq, tuple(findings))


def _fault(rule: str, message: str, focus: str | None = None) -> Finding:
    return Finding(rule, Severity.VIOLATION, message, focus)


def _on_entries(faults: Iterable[tuple[int, str]]) -> list[Finding]:
    return [
        _fault("journal-chain", f"Entry {seq} {what}.", f"entry {seq}") for seq, what in islice(faults, _MAX_FINDINGS)
    ]


def _differences(expected: EmbeddedIndex, actual: Queryable) -> Iterator[Finding]:
    if isinstance(actual, EmbeddedIndex) and actual.digest() == expected.digest():
        return
    mend = "`kg rebuild` mends that."
    for ours, other, message in (
        (expected, actual, f"The index lacks what the journal says of this record. {mend}"),
        (actual, expected, f"The index says something of this record that the journal does not. {mend}"),
    ):
        for part in querylib.parts(querylib.subjects(ours), 500):
            odd = set(querylib.triples(ours, part)) - set(querylib.triples(other, part))
            yield from (_fault("index-matches-journal", message, s[1:-1]) for s in sorted({s for s, _, _ in odd}))


def rebuild(session: Session) -> Rebuilt:
    session.rebuild()
    return Rebuilt(session.log.head.digest, session.log.head.seq)


def backup(session: Session, folder: Path, destination: Path) -> Backup:
    """Only the SQLite files are copied. The index is built again when the copy is first opened."""
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise KgError(f"{destination} exists. Name a new folder, so that no earlier backup is lost.")
    # The copy takes its name only when it is whole.
    partial = destination.absolute().with_name(f".{destination.absolute().name}.partial")
    try:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for path in sorted(folder.glob("*.sqlite"), key=lambda path: path.name == JOURNAL):
            with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial / path.name)) as copy:
                source.backup(copy)
        if destination.exists():
            destination.rmdir()
        partial.rename(destination)
    except (OSError, sqlite3.Error) as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise KgError(f"the backup to {destination} failed: {getattr(error, 'strerror', None) or error}") from None
    return Backup(str(destination), session.log.head.digest)
