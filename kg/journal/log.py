"""The chain of entries, and its transactions.

Content is written with `Log.append`. It is stored compressed, so a query selects `plain(name, content)` to read it.
"""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from kg.errors import StoreError
from kg.journal import clock, derivation, formats, ledger
from kg.journal.database import WAL, address, prepare
from kg.journal.packing import Packing, is_base
from kg.model.digests import quick_json
from kg.model.documents import Document
from kg.model.times import format_time, parse_time
from kg.rdf.terms import Triple

_BUSY_SECONDS = 60
_DIGESTED = re.compile(r"urn:lineage-kg:([a-z-]{1,15}):([0-9a-f]{32})|sha256:([0-9a-f]{64})")


class Action(StrEnum):
    """What an entry does to the thing that it names."""

    COMMIT = "commit"
    """Ends a commit. Names the ingest, and holds the knowledge time."""
    DOCUMENT = "document"
    WITHDRAW = "withdraw"
    """Takes a document back."""
    SET_ASIDE = "set-aside"
    """Notes the place and the fault of input that was refused. None of its content is kept."""
    ADD = "add"
    REMOVE = "remove"
    SPLIT = "split"
    """Follows the removal of a group of assertions. Names the group's entry, and lists those that took its place."""
    ERASE = "erase"
    """Names an earlier entry whose content is gone."""
    BLOCK = "bar"
    """Names an edge or alias that an agent ended, so that it is never derived again."""
    SHAPES = "shapes"
    """Holds a team's shapes under a name. Empty content removes them."""
    CLOCK = "clock"
    """Holds a warning that the clock jumped before this commit. Names the ingest."""
    SIGNATURE = "signature"
    """Holds who made this commit. Names the ingest. See `signatures.py`."""
    TABLES = "tables"
    """Holds the commit's changes to the tables that no other entry describes. See `ledger.py`."""


class Position(NamedTuple):
    seq: int
    chain: bytes

    @property
    def digest(self) -> str:
        return f"sha256:{self.chain.hex()}"


START = Position(0, b"")


def link(previous: bytes, seq: int, action: str, name: str, digest: bytes) -> bytes:
    return hashlib.sha256(b"%b%b%d %b %b" % (previous, digest, seq, action.encode(), name.encode())).digest()


def checksum(seq: int, action: str, name: str, digest: bytes) -> bytes:
    """What an entry within a commit keeps in place of its link, which follows from those before it."""
    return link(b"", seq, action, name, digest)[:4]


def label(name: str) -> str | bytes:
    """How an entry keeps its name: a record's kind and the bytes of its id, the bytes of a digest, or else the text."""
    if found := _DIGESTED.fullmatch(name):
        kind, digits, digest = found.groups()
        return bytes.fromhex(digest) if digest else kind.encode() + bytes.fromhex(digits)
    return name


def dump(content: Any) -> str:
    return quick_json(content) or json.dumps(content, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


class Log:
    def __init__(self, path: Path | None = None) -> None:
        """Open a journal, creating it if the file is new. Without a path it lives in memory."""
        # Another thread may take an export's last part. A journal that it could not close would block every tombstone.
        name = address(path) if path else ":memory:"
        self.db = sqlite3.connect(name, uri=True, isolation_level=None, timeout=_BUSY_SECONDS, check_same_thread=False)
        prepare(self.db, path, "journal", f"{formats.SCHEMA} INSERT INTO derivation VALUES ({derivation.DERIVATION});")
        if derivation.Derivation(self.db).version > derivation.DERIVATION:
            self.db.close()
            raise StoreError(f"{path} was derived by a later release. Upgrade lineage-kg. The store was not touched.")
        if formats.is_unreleased(self.db):
            self.db.close()
            raise StoreError(f"{path} {formats.UNRELEASED}")
        self.db.executescript("PRAGMA cache_size = -65536; PRAGMA journal_size_limit = 4194304")
        self.packing = Packing(self.db)
        self.db.create_function("plain", 2, self.packing.plain)
        self.has_wal = self.db.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
        """A migration switches to a write-ahead log last, so this also marks that the journal is compressed."""
        self.head = self._read_head()
        self.clock_warning: str | None = None
        """Set if the clock jumped before the latest transaction."""
        self.signatures: dict[str, str] = {}
        """By the id of a write that is under way."""
        self.staged_records: dict[int, list[Triple]] = {}
        self.staged_documents: dict[int, Document] = {}
        """What the open transaction has added, by entry, to save reading it back."""
        self.staged_newcomers: set[str] = set()
        """The records that no entry named before the open transaction, in N-Triples syntax."""
        self._watching = False
        self._deferred: list[tuple[object, ...]] = []

    @property
    def format(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    def _read_head(self) -> Position:
        row = self.db.execute("SELECT seq, CAST(chain AS BLOB) FROM entries ORDER BY seq DESC LIMIT 1").fetchone()
        return Position(*row) if row else START

    def close(self) -> None:
        self.db.close()
        self.packing.forget()

    def start_wal(self) -> None:
        self.has_wal = self.db.execute(WAL).fetchone()[0] == "wal"

    def freeze(self) -> None:
        """From now on, see no later commit of another connection."""
        self.db.execute("BEGIN")
        self.head = self._read_head()

    def position_at(self, seq: int) -> Position:
        """The entry must end a commit."""
        row = self.db.execute("SELECT CAST(chain AS BLOB) FROM entries WHERE seq = ?", (seq,)).fetchone()
        return Position(seq, row[0]) if row else START

    def copy_from(self, other: "Log") -> None:
        """Replace all that this journal holds."""
        other.db.backup(self.db)
        self.packing.forget()
        self.head = self._read_head()

    def holds(self, position: Position) -> bool:
        row = self.db.execute("SELECT chain FROM entries WHERE seq = ?", (position.seq,)).fetchone()
        return position == START or (row is not None and row[0] == position.chain)

    def append(self, action: Action, name: str, content: str = "", *, defer: bool = False) -> int:
        """Rows are inserted faster together. No query sees a deferred one until `insert_deferred` is called."""
        seq, digest = self.head.seq + 1, hashlib.sha256(content.encode()).digest()
        self.head = Position(seq, link(self.head.chain, seq, action, name, digest))
        chain = self.head.chain if action is Action.COMMIT else checksum(seq, action, name, digest)
        packed = self.packing.pack(seq, action, name, content)
        self._deferred.append((seq, str(action), label(name), chain, packed))
        # The next entry may be packed against a base, which is then read back.
        if not defer or is_base(packed):
            self.insert_deferred()
        return seq

    def insert_deferred(self) -> None:
        rows, self._deferred = self._deferred, []
        if rows:
            self.db.executemany("INSERT INTO entries VALUES (?, ?, ?, x'', ?, ?)", rows)

    def erase(self, seq: int) -> None:
        """Remove an entry's content, and keep its digest for the chain."""
        (content,) = self.db.execute("SELECT plain(name, content) FROM entries WHERE seq = ?", (seq,)).fetchone()
        if content is not None:
            digest = hashlib.sha256(content.encode()).digest()
            self.db.execute("UPDATE entries SET digest = ? WHERE seq = ?", (digest, seq))
            self.packing.erase(seq)
            self.staged_records.pop(seq, None)
            self.staged_documents.pop(seq, None)
        self.append(Action.ERASE, str(seq))

    def wipe(self, patience: float) -> bool:
        """Empty the write-ahead log, which holds old pages. Fails if a reader needs them for over so many seconds."""
        self.db.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
        try:
            return not self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def entries(self, action: Action, after: int = 0) -> list[tuple[int, str, str | None]]:
        """The entries of a rare action: set-aside, erase or shapes."""
        query = """SELECT seq, name, plain(name, content) FROM entries INDEXED BY rare_entries
            WHERE action IN ('set-aside', 'erase', 'shapes') AND seq > ? AND action = ? ORDER BY seq"""
        return self.db.execute(query, (after, action.value)).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[datetime]:
        """Yields the commit's knowledge time. Appended entries are rolled back unless `commit` is called."""
        if self.format == 1:
            raise StoreError(
                "nothing can be written to this store until it is migrated. `kg verify` shows why it is not."
            )
        # Keys are digests, so a large commit touches pages all over the tables' indexes.
        self.db.execute("PRAGMA cache_size = -262144")
        self.db.execute("BEGIN IMMEDIATE")
        try:
            self.head = self._read_head()
            self.packing.look_again()
            noted = "SELECT 1 FROM entries WHERE seq = ? AND action = 'tables'"
            self._watching = self.db.execute(noted, (self.head.seq - 1,)).fetchone() is not None
            if self._watching:
                ledger.watch(self.db)
            recorded_at, self.clock_warning = clock.read(self.last_commit())
            yield recorded_at
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")
                self.packing.forget()
            self.staged_records.clear()
            self.staged_documents.clear()
            self.staged_newcomers.clear()
            self.head = self._read_head()

    def commit(self, ingest: str, recorded_at: datetime) -> None:
        if ingest in self.signatures:
            self.append(Action.SIGNATURE, ingest, self.signatures[ingest])
        if self.clock_warning:
            self.append(Action.CLOCK, ingest, self.clock_warning)
        self.append(Action.TABLES, "", dump((ledger.changes if self._watching else ledger.everything)(self.db)))
        seq = self.append(Action.COMMIT, ingest, format_time(recorded_at))
        self.db.execute("INSERT INTO commits VALUES (?, ?, ?)", (seq, sortable(recorded_at), ingest))
        self.db.execute("COMMIT")
        clock.note_commit()

    def last_commit(self) -> datetime | None:
        query = "SELECT content FROM entries WHERE action = 'commit' ORDER BY seq DESC LIMIT 1"
        row = self.db.execute(query).fetchone()
        return parse_time(row[0]) if row else None

    def clock_warnings(self) -> list[tuple[str, str]]:
        """Each ingest's first warning, with its id."""
        query = """SELECT name, plain(name, content), min(entries.seq) FROM commits
            JOIN entries ON entries.seq = commits.seq - 2 WHERE action = 'clock' GROUP BY name"""
        return [(ingest, warning) for ingest, warning, _ in self.db.execute(query)]

    def ingests(self) -> list[tuple[str, datetime]]:
        """Each command that wrote, and when its last commit was made."""
        query = "SELECT ingest, max(recorded_at) FROM commits GROUP BY ingest ORDER BY 2"
        return [(ingest, parse_time(moment)) for ingest, moment in self.db.execute(query)]

    def seq_at(self, moment: datetime) -> int:
        """The end of the last commit that was made by then."""
        query = "SELECT max(seq) FROM commits WHERE recorded_at <= ?"
        return int(self.db.execute(query, (sortable(moment),)).fetchone()[0] or 0)


def sortable(moment: datetime) -> str:
    return parse_time(moment.isoformat()).isoformat(timespec="microseconds")
