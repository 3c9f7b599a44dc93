"""The redacted documents in the journal, and the families that their keys make."""

import json
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass

from kg.journal.log import Action, Log, dump
from kg.model.documents import Document


@dataclass(frozen=True)
class Family:
    keys: frozenset[str]
    documents: tuple[Document, ...]
    """Sorted by digest, so that nothing derived from them depends on their order of arrival."""
    context: tuple[Document, ...]
    """The documents of other families that offer a resource that this one reads."""

    @property
    def name(self) -> str:
        return min(self.keys)


def freeze(document: Document) -> str:
    return dump({name: value for name, value in vars(document).items() if name != "digest"})


def thaw(digest: str, content: str) -> Document:
    parts = json.loads(content)
    return Document(**parts | {name: tuple(parts[name]) for name in ("keys", "reads", "offers")}, digest=digest)


def key_rows(document: Document) -> list[tuple[str, str]]:
    resources = [*(f"reads {name}" for name in document.reads), *(f"offers {name}" for name in document.offers)]
    return [(key, document.digest) for key in {*document.keys, *resources}]


class Documents:
    def __init__(self, log: Log) -> None:
        self._log, self._db = log, log.db

    def __contains__(self, digest: str) -> bool:
        return self._db.execute("SELECT 1 FROM documents WHERE digest = ?", (digest,)).fetchone() is not None

    def get(self, digest: str) -> Document | None:
        query = "SELECT plain(content) FROM documents JOIN entries USING (seq) WHERE documents.digest = ?"
        row = self._db.execute(query, (digest,)).fetchone()
        return thaw(digest, row[0]) if row else None

    def add(self, document: Document, ingest: str) -> None:
        seq = self._log.append(Action.DOCUMENT, document.digest, freeze(document))
        self._db.execute("INSERT INTO documents VALUES (?, ?, ?)", (document.digest, seq, ingest))
        self._db.executemany("INSERT INTO document_keys VALUES (?, ?)", key_rows(document))

    def brought_by(self, ingest: str) -> list[Document]:
        query = "SELECT documents.digest, plain(content) FROM documents JOIN entries USING (seq) WHERE ingest = ?"
        return [thaw(*row) for row in self._db.execute(query, (ingest,)).fetchall()]

    def sources(self) -> list[tuple[str, str | None, int]]:
        """How many of the documents each ingest brought from each file."""
        query = """SELECT ingest, json_extract(plain(content), '$.source'), count(*)
            FROM documents JOIN entries USING (seq) GROUP BY 1, 2 ORDER BY 2"""
        return self._db.execute(query).fetchall()

    def rewrite(self, document: Document) -> None:
        """Erase every stored copy of a document, and keep this in its place. Its digest still marks a duplicate."""
        earlier = self.get(document.digest)
        query = "SELECT seq FROM entries WHERE action = 'document' AND name = ? AND content NOT NULL"
        for (seq,) in self._db.execute(query, (document.digest,)).fetchall():
            self._log.erase(seq)
        self._store_anew(document, earlier)

    def renew(self, document: Document) -> None:
        """Keep this copy of a document, which offers more, from now on. The earlier copy stays in the log."""
        self._store_anew(document, self.get(document.digest))

    def _store_anew(self, document: Document, earlier: Document | None) -> None:
        if earlier:
            self._db.executemany("DELETE FROM document_keys WHERE key = ? AND digest = ?", key_rows(earlier))
        seq = self._log.append(Action.DOCUMENT, document.digest, freeze(document))
        self._db.execute("UPDATE documents SET seq = ? WHERE digest = ?", (seq, document.digest))
        self._db.executemany("INSERT OR IGNORE INTO document_keys VALUES (?, ?)", key_rows(document))

    def withdraw(self, document: Document, why: str) -> None:
        self._log.append(Action.WITHDRAW, document.digest, why)
        self._db.execute("DELETE FROM documents WHERE digest = ?", (document.digest,))
        self._db.executemany("DELETE FROM document_keys WHERE key = ? AND digest = ?", key_rows(document))

    def families(self, keys: Iterable[str]) -> Iterator[Family]:
        """The families that these keys belong to, each once. An unknown key gives an empty family."""
        done: set[str] = set()
        for start in keys:
            if start not in done:
                family = self._family(start)
                done |= family.keys
                yield family

    def readers(self, changed: Collection[Document]) -> list[str]:
        """A key of each document that reads what these offer. Skips a version that another document supplies too."""
        own = {document.digest for document in changed}
        query = "SELECT digest FROM document_keys WHERE key = ?"
        resources = {
            offer.partition("#")[0]
            for offer in {offer for document in changed for offer in document.offers}
            if "#" not in offer or all(digest in own for (digest,) in self._db.execute(query, (f"offers {offer}",)))
        }
        return [reader.keys[0] for resource in sorted(resources) for reader in self._with_key(f"reads {resource}", {})]

    def _offering(self, resource: str, known: Container[str]) -> Iterator[Document]:
        """The documents that offer the resource. Of those that offer the same version, only one is given."""
        yield from self._with_key(f"offers {resource}", known)
        query = "SELECT key, digest FROM document_keys WHERE key > ? AND key < ? ORDER BY key, digest LIMIT 1"
        key = f"offers {resource}#"
        while row := self._db.execute(query, (key, f"offers {resource}$")).fetchone():
            key, digest = row
            if digest not in known and (document := self.get(digest)):
                yield document

    def _with_key(self, key: str, known: Container[str]) -> list[Document]:
        digests = self._db.execute("SELECT digest FROM document_keys WHERE key = ?", (key,)).fetchall()
        return [document for (digest,) in digests if digest not in known and (document := self.get(digest))]

    def _family(self, start: str) -> Family:
        keys, pending = {start}, [start]
        members: dict[str, Document] = {}
        while pending:
            for document in self._with_key(pending.pop(), members):
                members[document.digest] = document
                pending.extend(set(document.keys) - keys)
                keys.update(document.keys)
        resources = {resource for document in members.values() for resource in document.reads}
        context = {found.digest: found for resource in resources for found in self._offering(resource, members)}
        return Family(frozenset(keys), *(tuple(part[d] for d in sorted(part)) for part in (members, context)))
