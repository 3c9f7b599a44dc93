"""Checks the journal's file, its hash chain and its look-up tables, without holding them in memory."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from kg.journal import tables
from kg.journal.log import START, Action, Log, Position, checksum, link
from kg.journal.packing import DamagedEntryError
from kg.model.findings import Finding, Severity

MAX_FINDINGS = 50
CHAIN, TABLES = "journal-chain", "journal-tables"
_ACTIONS = frozenset(Action)
_LINK_BYTES = 32
_TYPES = """typeof(action) = 'text' AND typeof(name) = 'text' AND typeof(digest) = 'blob' AND typeof(chain) = 'blob'
    AND typeof(content) IN ('text', 'blob', 'null')"""


def check(log: Log, since: Position = START) -> list[Finding]:
    """All that is wrong with the journal, or with what was written after a commit."""
    if findings := check_entries(log, since):
        return findings
    try:
        with closing(tables.faults(log, since.seq)) as found:
            faults = list(islice(found, MAX_FINDINGS))
        if not faults and since == START:
            # This compares SQLite's own indexes with their tables, among other things.
            said = [line for (line,) in log.db.execute("PRAGMA main.integrity_check(5)") if line != "ok"]
            faults = [(None, f"SQLite finds the file damaged: {line}") for line in said]
    except sqlite3.DatabaseError as error:
        return [_damaged(error)]
    mend = "`kg rebuild` derives the tables again."
    return [
        _fault(TABLES, f"{f'At entry {seq}' if seq else 'In the store'}, {what}. {mend}", seq) for seq, what in faults
    ]


def check_entries(log: Log, since: Position = START) -> list[Finding]:
    try:
        found = list(islice(_faults(log, since), MAX_FINDINGS))
    except sqlite3.DatabaseError as error:
        return [_damaged(error)]
    return [_fault(CHAIN, f"Entry {seq} {what}.", seq) for seq, what in found]


def _fault(rule: str, message: str, seq: int | None) -> Finding:
    return Finding(rule, Severity.VIOLATION, message, None if seq is None else f"entry {seq}")


def _damaged(error: sqlite3.DatabaseError) -> Finding:
    """A full disk or a lock says nothing about the journal, and is raised again."""
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_BUSY):
        raise error
    return _fault(CHAIN, f"The journal's file is damaged: {error}.", None)


def _faults(log: Log, since: Position) -> Iterator[tuple[int, str]]:
    """Each entry that is not as it was written, with what is wrong."""
    later = f"seq > {since.seq}" if since.seq else "true"
    erasures = f"SELECT CAST(name AS BLOB) FROM entries NOT INDEXED WHERE {later} AND action = 'erase'"
    erased = {name for (name,) in log.db.execute(erasures)}
    # After a faulty entry the chain is unknown, up to the next entry that has its whole link.
    previous: bytes | None = since.chain
    expected, last = since.seq + 1, Action.COMMIT.value
    # Entries are read as bytes, since a damaged one may not be valid text.
    columns = ", ".join(f"CAST(ifnull({name}, '') AS BLOB)" for name in ("action", "name", "digest", "chain"))
    columns += f", CAST(content AS BLOB), typeof(content) = 'blob', {_TYPES}"
    query = f"SELECT seq, {columns} FROM entries WHERE {later} ORDER BY seq"
    for seq, action, name, kept, chain, content, packed, well_typed in log.db.execute(query):
        actual = _digest_of(log, name, content, packed=packed)
        digest = kept or actual
        last, name = action.decode(errors="replace"), name.decode(errors="replace")
        what = f"({last} {name})"
        if seq < expected:
            yield seq, f"{what} comes before the first entry"
            continue
        is_link = len(chain) == _LINK_BYTES or last == Action.COMMIT
        linked = None if previous is None or seq != expected else link(previous, seq, last, name, digest)
        is_intact = linked in (chain, None) if is_link else chain == checksum(seq, last, name, digest)
        if seq != expected:
            yield expected, "is missing" if seq == expected + 1 else f"is missing, as are those up to {seq - 1}"
        elif content is not None and not actual:
            yield seq, f"{what} cannot be decompressed: it was changed, or an entry that it rests on was"
        elif not is_intact:
            yield seq, f"{what} does not follow from the one before it: it was changed or moved"
        elif not well_typed or last not in _ACTIONS:
            yield seq, f"{what} was changed: it has the same bytes in another form"
        if (content is None) != (b"%d" % seq in erased):
            lost = "has lost its content, and no tombstone erased it"
            yield seq, f"{what} {lost if content is None else 'has content, though a tombstone erased it'}"
        elif content is not None and actual != digest:
            yield seq, f"{what} was changed: its content does not match its digest"
        carried = linked if is_intact else None
        previous, expected = chain if is_link else carried, seq + 1
    if last != Action.COMMIT:
        yield expected, "is missing: the journal ends in the middle of a commit"
    elif _lists_a_later_commit(log, expected):
        yield expected, "is missing, or the commits table lists a commit that was never made"


def _digest_of(log: Log, name: bytes, content: bytes | None, *, packed: bool) -> bytes:
    """Of the plain text. Empty if the content is erased or cannot be decompressed."""
    try:
        text = log.packing.unpack(name, content) if content is not None and packed else content
        return b"" if text is None else hashlib.sha256(text).digest()
    except DamagedEntryError:
        return b""


def _lists_a_later_commit(log: Log, seq: int) -> bool:
    """This can be the only sign that whole commits were cut off the log's end, so mending must not remove it."""
    has_table = log.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'commits'").fetchone()
    return bool(has_table and log.db.execute("SELECT 1 FROM commits WHERE seq >= ?", (seq,)).fetchone())


def find_head(log: Log, chain: bytes) -> Position | None:
    """Where the journal is, or once was, at this head."""
    query = "SELECT seq FROM entries WHERE chain = ? AND action = 'commit' ORDER BY seq DESC LIMIT 1"
    row = log.db.execute(query, (chain,)).fetchone()
    return Position(row[0], chain) if row else None
