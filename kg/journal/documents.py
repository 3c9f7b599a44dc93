"""The redacted documents in the journal, and the families that their keys make."""

import json
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from kg.errors import StoreError
from kg.journal import parts, routines
from kg.journal.formats import digest_is
from kg.journal.keys import TIE, beyond, key_rows, stored_key
from kg.journal.log import Action, Log, dump
from kg.model.documents import ROUTINE, Document, reporting_key

_DIGEST_IS = digest_is("?1")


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
    return dump({name: value for name, value in vars(document).items() if name != "digest" and value != ()})


def thaw(digest: str, content: str) -> Document:
    stored = _load(content)
    names = {name: tuple(stored.get(name, ())) for name in ("keys", "reads", "offers", "ties")}
    return Document(**stored | names, digest=digest)


def _load(content: str) -> Any:
    """orjson is several times quicker, but it refuses NaN and rounds a long integer."""
    with suppress(ValueError, TypeError):
        if orjson.dumps(value := orjson.loads(content)).decode() == content:
            return value
    return json.loads(content)


class Documents:
    def __init__(self, log: Log) -> None:
        self._log, self._db = log, log.db
        self._part = lru_cache(maxsize=8)(self._read_part)

    def __contains__(self, digest: str) -> bool:
        return bool(self._entry(digest))

    def get(self, digest: str) -> Document | None:
        if staged := self._log.staged_documents.get(self._entry(digest)):
            return staged
        stored = self._stored(digest)
        return stored and parts.restored(stored, self._part)

    def _entry(self, digest: str) -> int:
        """0 if the document is not stored."""
        row = self._db.execute(f"SELECT seq FROM documents WHERE {_DIGEST_IS}", (digest,)).fetchone()
        return int(row[0]) if row else 0

    def _stored(self, digest: str) -> Document | None:
        """Without the parts that another document holds."""
        query = f"SELECT plain(name, content) FROM documents JOIN entries USING (seq) WHERE {_DIGEST_IS}"
        row = self._db.execute(query, (digest,)).fetchone()
        return thaw(digest, row[0]) if row else None

    def _key(self, key: str) -> str | bytes:
        """A journal of format 1 that cannot be migrated is still read, and has its keys as text."""
        return key if self._log.format == 1 else stored_key(key)

    def _digests(self, key: str, limit: int = -1) -> list[str]:
        query = "SELECT digest FROM document_keys WHERE key = ? LIMIT ?"
        return sorted((digest for (digest,) in self._db.execute(query, (self._key(key), limit))), reverse=True)

    def _read_part(self, part: str) -> Any:
        for holder in filter(None, map(self._stored, self._digests(TIE + parts.HOLDS + part))):
            return holder.body[parts.name_of(part)]
        raise StoreError("the journal's tables lack a part of a stored document. `kg rebuild` derives them again.")

    def add(self, document: Document, ingest: str, frozen: str | None = None) -> None:
        """The document must be as `thaw` gives it, since the rest of the transaction derives from this very one.

        `frozen` is the text that it was thawed from.
        """
        seq = self._append(document, frozen)
        self._db.execute("INSERT INTO ingested VALUES (?, ?)", (seq, ingest))
        self._log.staged_documents[seq] = document

    def _append(self, document: Document, frozen: str | None = None) -> int:
        stored = parts.shortened(document, lambda part: bool(self._digests(TIE + parts.HOLDS + part)))
        content = frozen if frozen and stored is document else freeze(stored)
        seq = self._log.append(Action.DOCUMENT, document.digest, content)
        self._db.executemany("INSERT INTO keys VALUES (?, ?)", key_rows(stored, seq))
        return seq

    def _unlist(self, digest: str) -> None:
        """Take a document out of the look-up. A part that it holds passes to one of the documents that borrow it."""
        held = parts.listed(stored, parts.HOLDS) if (stored := self._stored(digest)) else ()
        heirs = {heir: self.get(heir) for part in held for heir in self._digests(TIE + parts.BORROWS + part, 1)}
        self._drop_keys(digest)
        for heir in filter(None, heirs.values()):
            self.renew(heir)

    def _drop_keys(self, digest: str) -> None:
        if stored := self._stored(digest):
            self._db.executemany("DELETE FROM keys WHERE key = ? AND seq = ?", key_rows(stored, self._entry(digest)))

    def brought_by(self, ingest: str) -> list[Document]:
        query = "SELECT documents.digest, plain(name, content) FROM documents JOIN entries USING (seq) WHERE ingest = ?"
        return [parts.restored(thaw(*row), self._part) for row in self._db.execute(query, (ingest,)).fetchall()]

    def ingest_of(self, digest: str) -> str:
        """The id of the ingest that first brought a stored document."""
        return str(self._db.execute(f"SELECT ingest FROM documents WHERE {_DIGEST_IS}", (digest,)).fetchone()[0])

    def sources(self) -> list[tuple[str, str | None, int]]:
        """How many of the documents each ingest brought from each file."""
        query = """SELECT ingest, json_extract(plain(name, content), '$.source'), count(*)
            FROM documents JOIN entries USING (seq) GROUP BY 1, 2 ORDER BY 2"""
        return self._db.execute(query).fetchall()

    def rewrite(self, document: Document) -> None:
        """Erase every stored copy of a document, and keep this in its place. Its digest still marks a duplicate."""
        self._unlist(document.digest)
        copies = "SELECT seq, name AS digest FROM entries WHERE action = 'document' AND content NOT NULL"
        query = f"SELECT seq FROM ({copies}) AS documents WHERE {_DIGEST_IS} ORDER BY seq"
        for (seq,) in self._db.execute(query, (document.digest,)).fetchall():
            self._log.erase(seq)
        self._store_anew(document)

    def renew(self, document: Document) -> None:
        """Keep this copy of a document, which offers more, from now on. The earlier copy stays in the log."""
        self._drop_keys(document.digest)
        self._store_anew(document)

    def _store_anew(self, document: Document) -> None:
        earlier = self._entry(document.digest)
        self._db.execute("UPDATE ingested SET seq = ? WHERE seq = ?", (self._append(document), earlier))

    def withdraw(self, document: Document, why: str) -> None:
        self._unlist(document.digest)
        self._log.append(Action.WITHDRAW, document.digest, why)
        self._db.execute("DELETE FROM ingested WHERE seq = ?", (self._entry(document.digest),))

    def families(self, keys: Iterable[str]) -> Iterator[Family]:
        """The families that these keys belong to, each once. An unknown key gives an empty family."""
        done: set[str] = set()
        for start in keys:
            if start not in done:
                family = self._family(start)
                done |= family.keys
                yield family

    def readers(self, changed: Collection[Document]) -> list[str]:
        """A key of each document that reads what these offer."""
        return self.readers_of(self.offered(changed))

    def readers_of(self, resources: Collection[str], besides: Collection[str] = ()) -> list[str]:
        digests = {digest for resource in resources for digest in self._digests(f"reads {resource}")}
        digests |= routines.users(self._db, self._stored, resources)
        return [reader.keys[0] for reader in filter(None, map(self._stored, sorted(digests.difference(besides))))]

    def offered(self, changed: Collection[Document]) -> set[str]:
        """The resources that these offer. Skips a version that another document supplies too."""
        own = {document.digest for document in changed}
        return {
            offer.partition("#")[0]
            for offer in {offer for document in changed for offer in document.offers}
            if "#" not in offer or own.issuperset(self._digests(f"offers {offer}", len(own) + 1))
        }

    def keyed(self, key: str) -> list[Document]:
        return self._with_key(key, ())

    def tied(self, ties: Iterable[str], limit: int) -> list[Document]:
        """The documents with these ties, those tied to them, and so on, by digest. Empty if they are over the limit."""
        pending, seen = list(ties), set()
        found: dict[str, Document] = {}
        while pending:
            if (tie := pending.pop()) not in seen:
                seen.add(tie)
                digests = set(self._digests(TIE + tie, limit + 1)) - found.keys()
                if len(found) + len(digests) > limit:
                    return []
                for document in filter(None, map(self.get, digests)):
                    found[document.digest] = document
                    pending += document.ties
        return [found[digest] for digest in sorted(found)]

    def first_tied(self, prefix: str, besides: Collection[str]) -> list[Document]:
        """The document whose tie sorts first among those that start so. The prefix is a word and a space."""
        query = "SELECT digest FROM document_keys WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        rows = self._db.execute(query, (start := self._key(TIE + prefix), beyond(start), len(besides) + 1)).fetchall()
        return list(filter(None, map(self.get, [digest for (digest,) in rows if digest not in besides][:1])))

    def context(self, members: Collection[Document], without: Collection[str] = ()) -> tuple[Document, ...]:
        """The documents of other families that offer what these read. With `without`, as before those came."""
        own, resources = {d.digest for d in members}, {resource for d in members for resource in d.reads}
        plain = (resource for resource in resources if not resource.startswith(ROUTINE))
        found = {d.digest: d for resource in plain for d in self._offering(resource, own, without)}
        # A log needs the span of the work that it finds, and a START often names no table by which to be found.
        for key in {key for d in found.values() if (key := reporting_key(d))}:
            found |= {d.digest: d for d in self._with_key(key, {*own, *found, *without}) if d.keys[0] == key}
        definers = routines.definers(self._db, self.get, resources)
        found |= {d.digest: d for d in definers if d.digest not in own and d.digest not in without}
        return tuple(found[digest] for digest in sorted(found))

    def _offering(self, resource: str, known: Collection[str], without: Collection[str]) -> Iterator[Document]:
        """The documents that offer the resource. Of those that offer the same version, only one is given."""
        yield from self._with_key(f"offers {resource}", {*known, *without})
        query = """SELECT key, digest FROM document_keys WHERE key > ? AND key < ?
            AND digest NOT IN (SELECT value FROM json_each(?)) ORDER BY key LIMIT 1"""
        key, left_out = self._key(f"offers {resource}#"), dump(list(without))
        end = beyond(key)
        while row := self._db.execute(query, (key, end, left_out)).fetchone():
            key, digest = row
            if digest not in known and (document := self.get(digest)):
                yield document

    def _with_key(self, key: str, known: Container[str]) -> list[Document]:
        return [document for digest in self._digests(key) if digest not in known and (document := self.get(digest))]

    def _family(self, start: str) -> Family:
        keys, pending = {start}, [start]
        members: dict[str, Document] = {}
        while pending:
            for document in self._with_key(pending.pop(), members):
                members[document.digest] = document
                pending.extend(set(document.keys) - keys)
                keys.update(document.keys)
        return Family(frozenset(keys), tuple(members[d] for d in sorted(members)), self.context(members.values()))
