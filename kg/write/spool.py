"""Holds an ingest's documents on disk while they are sorted into what must land together."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kg.journal.documents import freeze, thaw
from kg.model.documents import Document
from kg.model.grouping import Groups

_BYTES_PER_BATCH = 4_000_000


@dataclass(frozen=True, eq=False)
class Unit:
    """Documents that land together or not at all: those of one family, or of one authored file."""

    documents: tuple[Document, ...]


class Spool:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF;"
            "CREATE TABLE spool (digest TEXT PRIMARY KEY, key TEXT, whole INTEGER, size INTEGER, content TEXT)"
        )
        self._groups: Groups[str] = Groups()
        self.size = 0
        self.repeats = 0

    def close(self) -> None:
        self._db.close()

    def add(self, document: Document) -> None:
        content = freeze(document)
        row = (document.digest, document.keys[0], document.whole, len(content), content)
        if self._db.execute("INSERT OR IGNORE INTO spool VALUES (?, ?, ?, ?, ?)", row).rowcount:
            self.size += 1
        else:
            self.repeats += 1
        self._groups.join(*document.keys, *([f"file:{document.source}"] if document.whole else []))

    def frozen(self, digest: str) -> str:
        return str(self._db.execute("SELECT content FROM spool WHERE digest = ?", (digest,)).fetchone()[0])

    def batches(self, *, single: bool = False) -> Iterator[list[Unit]]:
        """Events come first, a commit's worth at a time. Authored files may refer to them and to each other."""
        rows: dict[str, list[int]] = defaultdict(list)
        sizes: dict[str, int] = defaultdict(int)
        authored = set()
        for row, key, whole, size in self._db.execute("SELECT rowid, key, whole, size FROM spool"):
            group = self._groups.find(key)
            rows[group].append(row)
            sizes[group] += size
            if whole or single:
                authored.add(group)
        batch: list[Unit] = []
        size = 0
        for group in (group for group in rows if group not in authored):
            if size >= _BYTES_PER_BATCH:
                yield batch
                batch, size = [], 0
            batch.append(self._unit(rows[group]))
            size += sizes[group]
        if last := batch + [self._unit(rows[group]) for group in rows if group in authored]:
            yield last

    def _unit(self, rows: list[int]) -> Unit:
        query = "SELECT digest, content FROM spool WHERE rowid = ?"
        return Unit(tuple(thaw(*self._db.execute(query, (row,)).fetchone()) for row in rows))
