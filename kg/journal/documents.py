"""The redacted documents in the journal, and the families that their keys make."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kg.journal.log import Action, Log, dump
from kg.model.documents import Document


@dataclass(frozen=True)
class Family:
    keys: frozenset[str]
    documents: tuple[Document, ...]
    """In order of digest, so that nothing derived from them can depend on their arrival."""

    @property
    def name(self) -> str:
        return min(self.keys)


def freeze(document: Document) -> str:
    return dump({name: value for name, value in vars(document).items() if name != "digest"})


def thaw(digest: str, content: str) -> Document:
    parts = json.loads(content)
    return Document(**{**parts, "digest": digest, "keys": tuple(parts["keys"])})


class Documents:
    def __init__(self, log: Log) -> None:
        self._log, self._db = log, log.db

    def __contains__(self, digest: str) -> bool:
        return self._db.execute("SELECT 1 FROM documents WHERE digest = ?", (digest,)).fetchone() is not None

    def get(self, digest: str) -> Document | None:
        query = "SELECT content FROM documents JOIN entries USING (seq) WHERE documents.digest = ?"
        row = self._db.execute(query, (digest,)).fetchone()
        return thaw(digest, row[0]) if row else None

    def add(self, document: Document, ingest: str) -> None:
        seq = self._log.append(Action.DOCUMENT, document.digest, freeze(document))
        self._db.execute("INSERT INTO documents VALUES (?, ?, ?)", (document.digest, seq, ingest))
        rows = [(key, document.digest) for key in set(document.keys)]
        self._db.executemany("INSERT INTO document_keys VALUES (?, ?)", rows)

    def brought_by(self, ingest: str) -> list[Document]:
        query = "SELECT documents.digest, content FROM documents JOIN entries USING (seq) WHERE ingest = ?"
        return [thaw(*row) for row in self._db.execute(query, (ingest,)).fetchall()]

    def sources(self) -> list[tuple[str, str | None, int]]:
        """How many of the documents each ingest brought from each file."""
        query = """SELECT ingest, json_extract(content, '$.source'), count(*)
            FROM documents JOIN entries USING (seq) GROUP BY 1, 2 ORDER BY 2"""
        return self._db.execute(query).fetchall()

    def rewrite(self, document: Document) -> None:
        """Erase every stored copy of a document, and keep this in its place. Its digest still marks a duplicate."""
        query = "SELECT seq FROM entries WHERE action = 'document' AND name = ? AND content NOT NULL"
        for (seq,) in self._db.execute(query, (document.digest,)).fetchall():
            self._log.erase(seq)
        seq = self._log.append(Action.DOCUMENT, document.digest, freeze(document))
        self._db.execute("UPDATE documents SET seq = ? WHERE digest = ?", (seq, document.digest))

    def withdraw(self, document: Document, why: str) -> None:
        self._log.append(Action.WITHDRAW, document.digest, why)
        self._db.execute("DELETE FROM documents WHERE digest = ?", (document.digest,))
        rows = [(key, document.digest) for key in document.keys]
        self._db.executemany("DELETE FROM document_keys WHERE key = ? AND digest = ?", rows)

    def families(self, keys: Iterable[str]) -> Iterator[Family]:
        """The families that these keys belong to, each once. A key that no document has is an empty one."""
        done: set[str] = set()
        for start in keys:
            if start not in done:
                family = self._family(start)
                done |= family.keys
                yield family

    def _family(self, start: str) -> Family:
        query = """SELECT documents.digest, content FROM document_keys JOIN documents USING (digest)
            JOIN entries USING (seq) WHERE key = ?"""
        keys, pending = {start}, [start]
        members: dict[str, Document] = {}
        while pending:
            for digest, content in self._db.execute(query, (pending.pop(),)).fetchall():
                if digest not in members:
                    members[digest] = thaw(digest, content)
                    pending.extend(set(members[digest].keys) - keys)
                    keys.update(members[digest].keys)
        return Family(frozenset(keys), tuple(members[digest] for digest in sorted(members)))
