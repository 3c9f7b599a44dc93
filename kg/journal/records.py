"""The records in the journal. The graph at any entry is the union of the records that were live then."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from kg.journal.log import Action, Log
from kg.rdf.terms import RECORDED_AT, Triple, from_ntriples, to_ntriples

_LIVE_AT = "added <= :seq AND (removed IS NULL OR removed > :seq)"


class Stored(NamedTuple):
    seq: int
    iri: str
    triples: list[Triple]


class Records:
    def __init__(self, log: Log) -> None:
        self._log, self._db = log, log.db

    def exists(self, iri: str) -> bool:
        query = "SELECT 1 FROM records WHERE iri = ? AND removed IS NULL"
        return self._db.execute(query, (iri,)).fetchone() is not None

    def put(self, iri: str, triples: list[Triple], recorded_at: str) -> int:
        """Add a record, unless it is live already, and give its entry. `triples` are sorted.

        An IRI keeps the knowledge time that it first had, whatever later becomes of its content.
        """
        content = to_ntriples(triples)
        version = hashlib.sha256(content.encode()).digest()[:16]
        query = "SELECT added, version, removed FROM records WHERE iri = ? ORDER BY added"
        known = self._db.execute(query, (iri,)).fetchall()
        for seq, other, removed in known:
            if other == version and removed is None:
                return int(seq)
        if known:
            earlier = self.get(known[-1][0]).triples
            recorded_at = next((value for _, name, value in earlier if name == RECORDED_AT), recorded_at)
        seq = self._log.append(Action.ADD, iri, f"{content}<{iri}> {RECORDED_AT} {recorded_at} .\n")
        self._db.execute("INSERT INTO records VALUES (?, NULL, ?, ?)", (seq, iri, version))
        return seq

    def get(self, seq: int) -> Stored:
        iri, content = self._db.execute("SELECT name, content FROM entries WHERE seq = ?", (seq,)).fetchone()
        return Stored(seq, iri, from_ntriples(content or ""))

    def remove(self, record: Stored) -> None:
        seq = self._log.append(Action.REMOVE, record.iri, str(record.seq))
        self._db.execute("UPDATE records SET removed = ? WHERE added = ?", (seq, record.seq))
        self._db.execute("DELETE FROM claims WHERE record = ?", (record.seq,))

    def release(self, families: Iterable[str]) -> set[int]:
        """Drop the claims made under these names, and give the records that they were on."""
        query = "DELETE FROM claims WHERE family = ? RETURNING record"
        return {seq for name in families for (seq,) in self._db.execute(query, (name,)).fetchall()}

    def claim(self, family: str, records: Collection[int]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?)", [(family, seq) for seq in records])

    def is_claimed(self, seq: int) -> bool:
        return self._db.execute("SELECT 1 FROM claims WHERE record = ?", (seq,)).fetchone() is not None

    def bar(self, digest: str) -> None:
        if not self.is_barred(digest):
            self._log.append(Action.BAR, digest)
            self._db.execute("INSERT INTO barred VALUES (?)", (digest,))

    def is_barred(self, digest: str) -> bool:
        return self._db.execute("SELECT 1 FROM barred WHERE digest = ?", (digest,)).fetchone() is not None

    def live(self, iri: str) -> list[Stored]:
        query = "SELECT added FROM records WHERE iri = ? AND removed IS NULL"
        return [self.get(seq) for (seq,) in self._db.execute(query, (iri,)).fetchall()]

    def families(self, iri: str) -> list[str]:
        query = "SELECT DISTINCT family FROM records JOIN claims ON record = added WHERE iri = ?"
        return [family for (family,) in self._db.execute(query, (iri,))]

    def erase_past(self, iris: Collection[str]) -> None:
        """Erase the versions of these records that are no longer live, and those that mention one that is gone."""
        gone = [f"<{iri}>" for iri in iris if not self.exists(iri)]
        query = """SELECT added, iri, content FROM records JOIN entries ON seq = added
            WHERE removed NOT NULL AND content NOT NULL"""
        rows = self._db.execute(query)
        for seq in [seq for seq, iri, content in rows if iri in iris or any(name in content for name in gone)]:
            self._log.erase(seq)

    def graph_at(self, seq: int) -> Iterator[str]:
        """The N-Triples of each record that was live at an entry. One erased since then is its tombstone."""
        then = f"FROM records JOIN entries ON seq = added WHERE {_LIVE_AT}"
        query = f"""SELECT content {then} AND content NOT NULL UNION ALL
            SELECT content FROM records JOIN entries ON seq = added
            WHERE added > :seq AND removed IS NULL AND iri IN (SELECT iri {then} AND content IS NULL)"""
        return (content for (content,) in self._db.execute(query, {"seq": seq}))

    def changes_since(self, seq: int) -> tuple[set[Triple], set[Triple]]:
        """The triples that the graph has gained and lost after an entry."""
        query = """SELECT added, removed, content FROM records JOIN entries ON seq = added WHERE iri IN
            (SELECT name FROM entries WHERE seq > ? AND action IN ('add', 'remove'))"""
        before: set[Triple] = set()
        after: set[Triple] = set()
        for added, removed, content in self._db.execute(query, (seq,)):
            if added <= seq and (removed is None or removed > seq):
                before.update(from_ntriples(content or ""))
            if removed is None:
                after.update(from_ntriples(content or ""))
        return after - before, before - after
