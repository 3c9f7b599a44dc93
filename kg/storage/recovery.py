"""`kg verify`, `kg rebuild` and `kg backup`."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator, Set
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kg.errors import KgError, StoreError
from kg.index import indexing, querylib
from kg.index.embedded import EmbeddedIndex
from kg.index.implied import changed_times
from kg.index.reports import folded_triples, subjects_of
from kg.journal import inbox, tables, verification
from kg.journal.database import DURABLE, address
from kg.journal.log import START, Log, Position
from kg.journal.records import Records
from kg.model.findings import Finding, Severity
from kg.model.results import Result
from kg.rdf.decoding import Decoder
from kg.rdf.expansion import expanded
from kg.rdf.terms import Triple, to_ntriples
from kg.sparql.protocol import Queryable
from kg.storage import files
from kg.storage.copies import is_same, other_copies, wrong_generations
from kg.storage.session import Session

_LACKS = "The index lacks what the journal says of this record. `kg rebuild` mends that."
_ADDS = "The index says something of this record that the journal does not. `kg rebuild` mends that."


@dataclass(frozen=True)
class Verification(Result):
    ok: bool
    head: str
    """Keep it elsewhere. Only that can show that the whole chain was not written anew."""
    entries: int
    findings: tuple[Finding, ...]
    since: str | None = None
    """The head that the check went on from. What was written up to it was not read again."""


@dataclass(frozen=True)
class Rebuilt(Result):
    head: str
    entries: int
    mended: tuple[str, ...] = ()
    """The journal's tables that did not match its entries."""


@dataclass(frozen=True)
class Backup(Result):
    path: str
    head: str


def verify(session: Session, folder: Path, head: str | None, *, resume: bool = False) -> Verification:
    """With `resume`, the check goes on from `head`, or else from the last head that passed here."""
    log = session.log
    if head is not None and not _is_digest(head := head.strip().lower()):
        raise KgError("a head digest is `sha256:` and 64 hexadecimal digits, as `kg verify` prints it")
    head = head or (_last_verified(folder) if resume else None)
    known = verification.find_head(log, bytes.fromhex(head.removeprefix("sha256:"))) if head else None
    since = known if resume and known else START
    findings = verification.check(log, since)
    if head and not known:
        findings.append(_fault("journal-head", f"No commit ends in {head}: the journal was cut short or rewritten."))
    if session.behind:
        findings.append(_fault("journal-behind-index", f"T{str(session.behind)[1:]}"))
    # An index made from a journal that cannot be trusted would only overwrite a witness.
    if not findings:
        findings += dict.fromkeys(islice(_faults_of_copies(session, folder, since), verification.MAX_FINDINGS))
    findings += _inbox_faults(folder)
    # A store that cannot be written can still be verified.
    with suppress(OSError):
        if os.access(folder, os.W_OK) and not session.behind and log.head != START:
            # After a failure nothing counts as verified, so that the next check cannot go on from beyond the fault.
            (folder / files.VERIFIED).write_text("" if findings else f"{log.head.digest}\n", encoding="ascii")
    resumed = None if since == START else since.digest
    return Verification(not findings, log.head.digest, log.head.seq, tuple(findings), resumed)


def _is_digest(text: str) -> bool:
    return re.fullmatch(r"(sha256:)?[0-9a-f]{64}", text) is not None


def _last_verified(folder: Path) -> str | None:
    with suppress(FileNotFoundError):
        if _is_digest(text := (folder / files.VERIFIED).read_text(encoding="ascii", errors="replace").strip()):
            return text
    return None


def _fault(rule: str, message: str, focus: str | None = None) -> Finding:
    return Finding(rule, Severity.VIOLATION, message, focus)


def _inbox_faults(folder: Path) -> list[Finding]:
    if not (folder / inbox.INBOX).is_file():
        return []
    try:
        with inbox.opened(folder) as received:
            return received.faults()[: verification.MAX_FINDINGS]
    except StoreError as error:
        return [_fault(inbox.DAMAGED.rule, f"T{str(error)[1:]}.")]


def _faults_of_copies(session: Session, folder: Path, since: Position) -> Iterator[Finding]:
    """The index is checked, and so is each other copy of it that can give an answer."""
    log = session.log
    index = session.index_of(log.head)
    yield from _index_faults(session, index, since)
    with other_copies(session, folder) as copies:
        for seq, copy in copies:
            if seq == log.head.seq and (since != START or not is_same(copy, index)):
                yield from _index_faults(session, copy, since)
        older = [(seq, copy) for seq, copy in copies if seq < log.head.seq and since == START]
        for seq in wrong_generations(log, older):
            message = f"The generation of the index at entry {seq} does not match the journal. `kg rebuild` drops it."
            yield _fault("index-matches-journal", message)


def _index_faults(session: Session, actual: Queryable, since: Position) -> Iterator[Finding]:
    records, full = Records(session.log), not isinstance(actual, EmbeddedIndex)
    if has_strays := isinstance(actual, EmbeddedIndex) and actual.lists.has_strays():
        message = "The index has named graphs that the journal does not. `kg rebuild` mends that."
        yield _fault("index-matches-journal", message)
    if since != START:
        added, removed = map(set, records.changes_since(since.seq))
        if full:
            decoder = Decoder(records.fetch)
            added, removed = (set(expanded(some, decoder, references=False)) for some in (added, removed))
        stated = added if full else added - changed_times(actual, added).implied
        folded = set() if full else folded_triples(actual, subjects_of([*added, *removed], records.fetch))
        yield from _on_records(_as_indexed(stated) - _held(actual, stated) - folded, _LACKS)
        gone = _as_indexed(removed) - _as_indexed(added)
        yield from _on_records(gone & (_held(actual, removed) | folded), _ADDS)
        return
    with indexing.replayed(session.log, session.log.head.seq, full=full) as expected:
        if isinstance(actual, EmbeddedIndex) and actual.digest() == expected.digest():
            return
        if isinstance(actual, EmbeddedIndex) and not has_strays and actual.lists.digest() != expected.lists.digest():
            message = "The index's lists of recent records do not match the journal. `kg rebuild` mends that."
            yield _fault("index-matches-journal", message)
        for ours, other, message in ((expected, actual, _LACKS), (actual, expected, _ADDS)):
            for part in querylib.parts(querylib.subjects(ours), 500):
                yield from _on_records(set(querylib.triples(ours, part)) - set(querylib.triples(other, part)), message)


def _held(index: Queryable, about: Set[Triple]) -> set[Triple]:
    return set(querylib.triples(index, sorted({s[1:-1] for s, _, _ in about})))


def _as_indexed(triples: Set[Triple]) -> set[Triple]:
    """The triples with their literals in the form that an index gives back."""
    with closing(EmbeddedIndex()) as index:
        index.bulk_load(to_ntriples(triples))
        return _held(index, triples)


def _on_records(odd: Set[Triple], message: str) -> Iterator[Finding]:
    return (_fault("index-matches-journal", message, s[1:-1]) for s in sorted({s for s, _, _ in odd}))


def rebuild(session: Session) -> Rebuilt:
    log = session.log
    if faults := verification.check_entries(log):
        raise StoreError(
            f"nothing was rebuilt, since the journal is damaged. {faults[0].message} `kg verify` lists the faults. "
            "Restore a backup, and ingest what came after it."
        )
    mended = tables.mend(log)
    session.rebuild()
    return Rebuilt(log.head.digest, log.head.seq, tuple(mended))


def backup(session: Session, folder: Path, destination: Path) -> Backup:
    """Only the SQLite files are copied. The index is built again when the copy is first opened."""
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise KgError(f"{destination} exists. Name a new folder, so that no earlier backup is lost.")
    # The copy takes its name only when it is whole.
    partial = destination.absolute().with_name(f".{destination.absolute().name}.partial")
    try:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for path in sorted(folder.glob("*.sqlite"), key=lambda path: path.name == files.JOURNAL):
            with (
                closing(sqlite3.connect(address(path), uri=True)) as source,
                closing(sqlite3.connect(partial / path.name)) as copy,
            ):
                copy.executescript(DURABLE)
                source.backup(copy)
        head = _check_copy(partial, session.log.head)
        if destination.exists():
            destination.rmdir()
        files.sync_folder(partial)
        partial.rename(destination)
        files.sync_folder(partial.parent)
    except (OSError, sqlite3.Error, StoreError) as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise KgError(f"the backup to {destination} failed: {getattr(error, 'strerror', None) or error}") from None
    return Backup(str(destination), head.digest)


def _check_copy(copy: Path, head: Position) -> Position:
    """Gives the copy's head. It is later than the one given if a writer committed meanwhile."""
    with closing(Log(copy / files.JOURNAL)) as log:
        faults = [found.message for found in (*verification.check(log), *_inbox_faults(copy))]
        faults += [] if log.holds(head) else ["It does not reach the store's head."]
    if faults:
        raise StoreError(f"the copy does not verify, and was not kept. {faults[0]} Run `kg verify` on the store.")
    return log.head
