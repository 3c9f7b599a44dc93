"""The records in the journal. The graph at any entry is the merge of the records that were live then.

A record stays live while a family of documents vouches for it. On disk, the table `claims` says which family vouches
for which record, and the table `barred` lists the blocked edges.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from kg.journal.log import Action, Log
from kg.model.documents import COPY
from kg.rdf.merging import knowledge_time, merge
from kg.rdf.terms import RECORDED_AT, Triple, from_ntriples, to_ntriples

_LIVE_AT = "added <= :seq AND (removed IS NULL OR removed > :seq)"


def _version(content: str) -> bytes:
    return hashlib.sha256(content.encode()).digest()[:16]


def version_of_entry(content: str) -> bytes:
    """An entry's last line is the record's knowledge time, which is no part of its version."""
    return _version(content[: content.rfind("\n", 0, -1) + 1])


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
        query = "SELECT added, version, removed FROM records WHERE iri = ? ORDER BY added"
        known = self._db.execute(query, (iri,)).fetchall()
        for seq, other, removed in known:
            if removed is None and other == _version(content):
                return int(seq)
        if known:
            earlier = self.get(known[-1][0]).triples
            recorded_at = next((value for _, name, value in earlier if name == RECORDED_AT), recorded_at)
        return self._add(iri, content, recorded_at)

    def backdate(self, iri: str, recorded_at: str) -> list[int]:
        """Adopt another store's knowledge time for a record if it is earlier. The new entry holds only that time."""
        times = [value for stored in self.live(iri) for _, name, value in stored.triples if name == RECORDED_AT]
        if min(map(knowledge_time, times)) <= knowledge_time(recorded_at):
            return []
        return [self._add(iri, "", recorded_at)]

    def _add(self, iri: str, content: str, recorded_at: str) -> int:
        seq = self._log.append(Action.ADD, iri, f"{content}<{iri}> {RECORDED_AT} {recorded_at} .\n")
        self._db.execute("INSERT INTO records VALUES (?, NULL, ?, ?)", (seq, iri, _version(content)))
        return seq

    def get(self, seq: int) -> Stored:
        iri, content = self._db.execute("SELECT name, plain(content) FROM entries WHERE seq = ?", (seq,)).fetchone()
        return Stored(seq, iri, from_ntriples(content or ""))

    def remove(self, record: Stored) -> None:
        seq = self._log.append(Action.REMOVE, record.iri, str(record.seq))
        self._db.execute("UPDATE records SET removed = ? WHERE added = ?", (seq, record.seq))
        self.release_record(record.seq)

    def release(self, families: Iterable[str]) -> set[int]:
        """Have these families stop vouching for their records, and return those records' entries."""
        query = "DELETE FROM claims WHERE family = ? RETURNING record"
        return {seq for name in families for (seq,) in self._db.execute(query, (name,)).fetchall()}

    def vouch(self, family: str, records: Collection[int]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?)", [(family, seq) for seq in records])

    def is_vouched_for(self, seq: int, *, count_copies: bool) -> bool:
        query = "SELECT 1 FROM claims WHERE record = ? AND (? OR family NOT LIKE ?)"
        return self._db.execute(query, (seq, count_copies, f"{COPY}:%")).fetchone() is not None

    def release_record(self, seq: int) -> None:
        self._db.execute("DELETE FROM claims WHERE record = ?", (seq,))

    def block(self, digest: str) -> None:
        if not self.is_blocked(digest):
            self._log.append(Action.BLOCK, digest)
            self._db.execute("INSERT INTO barred VALUES (?)", (digest,))

    def is_blocked(self, digest: str) -> bool:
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
        query = """SELECT added, iri, plain(content) FROM records JOIN entries ON seq = added
            WHERE removed NOT NULL AND content NOT NULL"""
        rows = self._db.execute(query)
        for seq in [seq for seq, iri, content in rows if iri in iris or any(name in content for name in gone)]:
            self._log.erase(seq)

    def graph_at(self, seq: int) -> Iterator[str]:
        """The N-Triples of each record that was live at an entry. A record erased since gives its tombstone."""
        query = f"""SELECT iri, plain(content) FROM records INDEXED BY records_by_iri JOIN entries ON seq = added
            WHERE {_LIVE_AT} ORDER BY iri"""
        for iri, rows in groupby(self._db.execute(query, {"seq": seq}), key=lambda row: row[0]):
            contents = [content for _, content in rows]
            if None in contents:
                yield to_ntriples(merge([stored.triples for stored in self.live(iri)]))
            else:
                yield contents[0] if len(contents) == 1 else to_ntriples(merge([from_ntriples(c) for c in contents]))

    def changes_since(self, seq: int) -> tuple[set[Triple], set[Triple]]:
        """The triples that the graph has gained and lost after an entry."""
        query = """SELECT iri, added, removed, plain(content) FROM records JOIN entries ON seq = added
            WHERE iri IN (SELECT name FROM entries WHERE seq > ? AND action IN ('add', 'remove')) ORDER BY iri"""
        before: set[Triple] = set()
        after: set[Triple] = set()
        for _, rows in groupby(self._db.execute(query, (seq,)), key=lambda row: row[0]):
            versions = [(added, removed, from_ntriples(content or "")) for _, added, removed, content in rows]
            before.update(merge([t for added, removed, t in versions if added <= seq < (removed or seq + 1)]))
            after.update(merge([triples for _, removed, triples in versions if removed is None]))
        return after - before, before - after
