"""The inbox: redacted events that the receiver has acknowledged, and that are not in the log yet.

It is a file of its own, so that an acknowledgement never waits for the store's lock. An event leaves it only after
the log has committed it. A crash between the two leaves a duplicate, which the log ignores.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from kg.errors import StoreError
from kg.journal.database import address, prepare
from kg.journal.documents import thaw
from kg.journal.log import dump
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.model.times import format_time, now, parse_time

INBOX = "inbox.sqlite"
DAMAGED = Finding(
    "inbox-digest",
    Severity.VIOLATION,
    "This received event does not match its digest: it was damaged in the inbox. Send it again, or erase it with "
    "`kg refused --drop`.",
)
_SUSPECTS_PER_GROUP = 50
_SCHEMA = """
CREATE TABLE IF NOT EXISTS waiting (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL, received_at TEXT NOT NULL, content TEXT NOT NULL,
    checksum TEXT, tries INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS refused (
    digest TEXT PRIMARY KEY, received_at TEXT NOT NULL, content TEXT NOT NULL, findings TEXT NOT NULL, checksum TEXT
);
"""
# `digest` is of the event before redaction, so only `checksum` can show that a row is as it was written.
# Values go to it as bytes, since a damaged one may not be valid text.
_WAITING = "checksum(CAST(digest AS BLOB), CAST(received_at AS BLOB), CAST(content AS BLOB))"
_REFUSED = f"{_WAITING[:-1]}, CAST(findings AS BLOB))"
_ID = "iif(digest GLOB 'sha256:*' AND digest NOT GLOB '*[^ -~]*', CAST(digest AS TEXT), 'sha256:damaged-' || rowid)"
"""A row whose digest is itself damaged still needs an id by which it can be dropped."""
_TO_FORMAT_2 = (
    "ALTER TABLE waiting ADD COLUMN checksum TEXT",
    "ALTER TABLE waiting ADD COLUMN tries INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE refused ADD COLUMN checksum TEXT",
    f"UPDATE waiting SET checksum = {_WAITING}",
    f"UPDATE refused SET checksum = {_REFUSED}",
    "PRAGMA user_version = 2",
)
_INTO_WAITING = "INSERT INTO waiting (digest, received_at, content, checksum)"
# This is one statement, because after each statement the writing thread must win the GIL back from the receiver.
# Each value is a checksum of 64 digits, and then the content.
_ADD = f"""
{_INTO_WAITING} SELECT key, ?, substr(value, 65), substr(value, 1, 64) FROM json_each(?) AS sent
WHERE coalesce((SELECT max(seq) FROM waiting) - (SELECT min(seq) FROM waiting) + 1, 0) < ?
"""


class Waiting(NamedTuple):
    seq: int
    document: Document | None
    """None if its row is damaged."""
    tries: int
    """How many processes began to derive it, and died."""


class Kept(NamedTuple):
    digest: str
    document: Document | None
    """None if its row is damaged. The time is then that of this reading."""
    received_at: datetime
    findings: tuple[Finding, ...]


def _checksum(*values: bytes | None) -> str:
    return hashlib.sha256(b"\0".join(value or b"" for value in values)).hexdigest()


class Inbox:
    def __init__(self, folder: Path) -> None:
        """Creates the file if it is new. One thread at a time may use it."""
        path = (folder / INBOX).absolute()
        self._db = sqlite3.connect(address(path), uri=True, isolation_level=None, timeout=30, check_same_thread=False)
        prepare(self._db, path, "inbox", _SCHEMA)
        if self._is_format_1() and not (os.access(folder, os.W_OK) and os.access(path, os.W_OK)):
            with closing(self._db) as stored:
                self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                stored.backup(self._db)
        self._db.text_factory = lambda stored: stored.decode(errors="replace")
        self._db.create_function("checksum", -1, _checksum, deterministic=True)
        if self._is_format_1():
            with self._transaction():
                for step in _TO_FORMAT_2 if self._is_format_1() else ():
                    self._db.execute(step)

    def _is_format_1(self) -> bool:
        return bool(self._db.execute("PRAGMA user_version").fetchone()[0] == 1)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def add(self, frozen: dict[str, str], backlog: int) -> bool:
        """Store serialised documents, keyed by digest. Returns False, and stores none, if `backlog` events wait."""
        at = format_time(now())
        sent = {key: _checksum(key.encode(), at.encode(), text.encode()) + text for key, text in frozen.items()}
        return self._db.execute(_ADD, (at, json.dumps(sent, ensure_ascii=False), backlog)).rowcount > 0

    def span(self) -> range:
        """The numbers of the events that wait. They leave in order, so there is no hole."""
        query = "SELECT (SELECT min(seq) FROM waiting), (SELECT max(seq) FROM waiting)"
        first, last = self._db.execute(query).fetchone()
        return range(0) if first is None else range(first, last + 1)

    def oldest(self, through: int, size: int) -> list[Waiting]:
        """The oldest events numbered up to `through`, stopping once their content reaches `size` characters.

        Those that a process died on come a few at a time, and after a second death alone, to find the cause.
        """
        found: list[Waiting] = []
        columns = f"seq, CAST(digest AS TEXT), CAST(content AS TEXT), CAST(tries AS INTEGER), checksum IS {_WAITING}"
        rows = self._db.execute(f"SELECT {columns} FROM waiting WHERE seq <= ? ORDER BY seq", (through,))
        for seq, digest, content, tries, intact in rows:
            if found and tries != found[0].tries:
                break
            found.append(Waiting(seq, thaw(digest, content) if intact else None, tries))
            if tries > 1 or (tries and len(found) == _SUSPECTS_PER_GROUP) or (size := size - len(content)) <= 0:
                break
        rows.close()
        return found

    def count_try(self, group: Sequence[Waiting], step: int) -> None:
        """Note that a process begins to derive a group, or with -1 that it gave up in good order."""
        query = "UPDATE waiting SET tries = tries + ? WHERE seq BETWEEN ? AND ?"
        self._db.execute(query, (step, group[0].seq, group[-1].seq))

    def settle(self, group: Sequence[Waiting], refused: Mapping[str, Sequence[Finding]]) -> None:
        """Remove a group from the queue. `refused` maps the digests that the log did not take to their findings."""
        keep = "INSERT OR REPLACE INTO refused SELECT CAST(digest AS TEXT), received_at, content, ?, NULL FROM waiting"
        with self._transaction():
            for seq, document, _ in group:
                if document is None:
                    self._db.execute(f"{keep} WHERE seq = ?", ("[]", seq))
                elif document.digest in refused:
                    findings = dump([found.to_json() for found in refused[document.digest]])
                    self._db.execute(f"{keep} WHERE seq = ?", (findings, seq))
                    self._db.execute(f"UPDATE refused SET checksum = {_REFUSED} WHERE digest = ?", (document.digest,))
                else:
                    self._db.execute("DELETE FROM refused WHERE digest = ?", (document.digest,))
            self._db.execute("DELETE FROM waiting WHERE seq <= ?", (group[-1].seq,))
        self._wipe()

    def _wipe(self) -> None:
        """Truncate the write-ahead log, where deleted content would otherwise outlive a tombstone."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def count_refused(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM refused").fetchone()[0])

    def refused(self) -> list[Kept]:
        texts = ", ".join(f"CAST({name} AS TEXT)" for name in ("content", "received_at", "findings"))
        rows = self._db.execute(f"SELECT {_ID}, {texts}, checksum IS {_REFUSED} FROM refused ORDER BY rowid").fetchall()
        return [
            Kept(digest, thaw(digest, content), parse_time(received), tuple(map(_finding, json.loads(findings))))
            if intact
            else Kept(digest, None, now(), (DAMAGED,))
            for digest, content, received, findings, intact in rows
        ]

    def faults(self) -> list[Finding]:
        """The rows that are not as they were written."""
        query = f"""SELECT {_ID} FROM waiting WHERE checksum IS NOT {_WAITING}
            UNION SELECT {_ID} FROM refused WHERE checksum IS NOT {_REFUSED}"""
        return [replace(DAMAGED, focus=digest) for (digest,) in self._db.execute(query)]

    def requeue(self, digests: Iterable[str]) -> None:
        """Queue refused events again, unless they are damaged. They stay listed as refused until they land."""
        rows = (
            f"SELECT digest, received_at, content, {_WAITING} FROM refused WHERE digest = ? AND checksum IS {_REFUSED}"
        )
        with self._transaction():
            self._db.executemany(f"{_INTO_WAITING} {rows}", ((digest,) for digest in digests))

    def drop(self, digests: Iterable[str]) -> None:
        with self._transaction():
            self._db.executemany(f"DELETE FROM refused WHERE {_ID} = ?", ((digest,) for digest in digests))
        self._wipe()


def _finding(fields: dict[str, str]) -> Finding:
    severity = Severity(fields["severity"])
    return Finding(fields["rule"], severity, fields["message"], fields["focus"], label=fields.get("label"))


@contextmanager
def opened(folder: Path) -> Iterator[Inbox]:
    try:
        with closing(Inbox(folder)) as inbox:
            yield inbox
    except sqlite3.Error as error:
        raise StoreError(f"the received events in {folder / INBOX} cannot be used: {error}") from error
