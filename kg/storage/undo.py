"""What recent commits did to the index's summaries and lists, so that `--as-of` can take that back.

The file is only a shortcut. Without a commit's row, or with a damaged one, the summaries are worked out from the
history of the tables that the commit changed.
"""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import zstandard

from kg.index.embedded import Quads
from kg.index.indexing import mark
from kg.journal.log import Log, Position

FILE = "undo.cache"
FURTHEST = 0.5
"""How far an index is moved at most, as a part of the history that a replay would read."""


class UndoLog:
    def __init__(self, store: Path) -> None:
        self._path = store.absolute() / FILE

    def note(self, since: int, commit: Position, change: Quads) -> None:
        """The caller holds the store's lock. `since` is the commit before."""
        content = json.dumps([mark(commit), since, *change]).encode()
        packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content)
        try:
            with closing(sqlite3.connect(self._path, timeout=1)) as db, db:
                db.executescript(
                    "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
                    "CREATE TABLE IF NOT EXISTS undo (seq INTEGER PRIMARY KEY, content BLOB)"
                )
                db.execute("INSERT OR REPLACE INTO undo VALUES (?, ?)", (commit.seq, packed))
                db.execute("DELETE FROM undo WHERE seq < ?", (commit.seq / (1 + FURTHEST),))
        except sqlite3.Error:
            with suppress(OSError):
                self.discard()

    def back(self, log: Log, start: int, end: int) -> list[Quads] | None:
        """What takes back each commit from one to an earlier one, the latest first. None unless all are here."""
        changes = []
        with (
            suppress(sqlite3.Error, zstandard.ZstdError, ValueError, TypeError, MemoryError),
            closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True, timeout=1)) as db,
        ):
            query = "SELECT content FROM undo WHERE seq <= ? AND seq > ? ORDER BY seq DESC"
            for (packed,) in db.execute(query, (start, end)).fetchall():
                marked, since, gained, lost = json.loads(zstandard.decompress(packed))
                if marked != mark(log.position_at(start)):
                    break
                changes.append(Quads(lost, gained))
                start = since
        return changes if start == end else None

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
