"""The inbox: redacted events that the receiver has acknowledged, and that are not in the log yet.

It is a file of its own, so that an acknowledgement never waits for the store's lock. An event leaves it only after
the log has committed it. A crash between the two leaves a duplicate, which the log ignores.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from kg.errors import StoreError
from kg.journal.database import prepare
from kg.journal.documents import thaw
from kg.journal.log import dump
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.model.times import format_time, now, parse_time

INBOX = "inbox.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS waiting (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL, received_at TEXT NOT NULL, content TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS refused (
    digest TEXT PRIMARY KEY, received_at TEXT NOT NULL, content TEXT NOT NULL, findings TEXT NOT NULL
);
"""
# This is one statement, because after each statement the writing thread must win the GIL back from the receiver.
_ADD = """
INSERT INTO waiting SELECT NULL, key, ?, value FROM json_each(?) AS sent
WHERE coalesce((SELECT max(seq) FROM waiting) - (SELECT min(seq) FROM waiting) + 1, 0) < ?
"""


class Waiting(NamedTuple):
    seq: int
    document: Document


class Kept(NamedTuple):
    document: Document
    received_at: datetime
    findings: tuple[Finding, ...]


class Inbox:
    def __init__(self, folder: Path) -> None:
        """Creates the file if it is new. One thread at a time may use it."""
        path = (folder / INBOX).absolute()
        # SQLite cannot share a write-ahead log in a folder that it may not write. With no log there is no writer.
        frozen = not os.access(folder, os.W_OK) and not path.with_name(f"{INBOX}-wal").exists()
        address = path.as_uri() + ("?immutable=1" if frozen else "")
        self._db = sqlite3.connect(address, uri=True, isolation_level=None, timeout=30, check_same_thread=False)
        prepare(self._db, path, "inbox", _SCHEMA, "PRAGMA journal_mode = WAL;")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def add(self, frozen: dict[str, str], backlog: int) -> bool:
        """Store serialised documents, keyed by digest. Returns False, and stores none, if `backlog` events wait."""
        values = (format_time(now()), json.dumps(frozen, ensure_ascii=False), backlog)
        return self._db.execute(_ADD, values).rowcount > 0

    def span(self) -> range:
        """The numbers of the events that wait. They leave in order, so there is no hole."""
        query = "SELECT (SELECT min(seq) FROM waiting), (SELECT max(seq) FROM waiting)"
        first, last = self._db.execute(query).fetchone()
        return range(0) if first is None else range(first, last + 1)

    def oldest(self, through: int, size: int) -> list[Waiting]:
        """The oldest events numbered up to `through`, stopping once their content reaches `size` characters."""
        found = []
        rows = self._db.execute("SELECT seq, digest, content FROM waiting WHERE seq <= ? ORDER BY seq", (through,))
        for seq, digest, content in rows:
            found.append(Waiting(seq, thaw(digest, content)))
            if (size := size - len(content)) <= 0:
                break
        rows.close()
        return found

    def settle(self, group: Sequence[Waiting], refused: Mapping[str, Sequence[Finding]]) -> None:
        """Remove a group from the queue. `refused` maps the digests that the log did not take to their findings."""
        keep = "INSERT OR REPLACE INTO refused SELECT digest, received_at, content, ? FROM waiting WHERE seq = ?"
        with self._transaction():
            for seq, document in group:
                if document.digest in refused:
                    self._db.execute(keep, (dump([found.to_json() for found in refused[document.digest]]), seq))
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
        rows = self._db.execute("SELECT digest, content, received_at, findings FROM refused ORDER BY rowid").fetchall()
        return [
            Kept(thaw(digest, content), parse_time(received), tuple(map(_finding, json.loads(findings))))
            for digest, content, received, findings in rows
        ]

    def requeue(self, digests: Iterable[str]) -> None:
        """Queue refused events again. They stay listed as refused until they land."""
        query = "INSERT INTO waiting SELECT NULL, digest, received_at, content FROM refused WHERE digest = ?"
        with self._transaction():
            self._db.executemany(query, ((digest,) for digest in digests))

    def drop(self, digests: Iterable[str]) -> None:
        with self._transaction():
            self._db.executemany("DELETE FROM refused WHERE digest = ?", ((digest,) for digest in digests))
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
