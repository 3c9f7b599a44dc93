"""The records in the journal. The graph at any entry is the merge of the records that were live then.

A record stays live while a family of documents vouches for it. On disk, the table `claims` says which family vouches
for which record, and the table `barred` lists the blocked edges. A record can vouch for others too, with its IRI in
the place of a family's name. A bundle is a record with no triples, which does nothing else.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Set
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import NamedTuple

import pyoxigraph as ox

from kg.journal.log import Action, Log
from kg.model.digests import Id
from kg.model.documents import COPY
from kg.model.edgesets import EDGE_SET, GROUP, SHARED_EDGE
from kg.model.grouping import ordered_set
from kg.rdf.merging import knowledge_time, merge
from kg.rdf.terms import RECORDED_AT, Triple, from_ntriples, to_ntriples

BUNDLE = "urn:lineage-kg:bundle:"
_PARTS_OF_A_GROUP = (EDGE_SET, SHARED_EDGE, "urn:lineage-kg:endpoint:")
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

    @property
    def recorded_at(self) -> str:
        """Its knowledge time, as a literal."""
        return self.triples[-1][2]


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
        seq = self._add(iri, content, recorded_at)
        self._log.staged[seq] = [*triples, (f"<{iri}>", RECORDED_AT, recorded_at)]
        return seq

    def put_empty(self, iri: str) -> int:
        seq = self._log.append(Action.ADD, iri)
        self._db.execute("INSERT INTO records VALUES (?, NULL, ?, ?)", (seq, iri, _version("")))
        return seq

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

    def remove(self, record: Stored, heirs: Collection[int] = ()) -> None:
        """`heirs` are the entries that take a group's place. They stand for it in the past, if it is ever erased."""
        seq = self._log.append(Action.REMOVE, record.iri, str(record.seq))
        if heirs:
            self._log.append(Action.SPLIT, str(record.seq), json.dumps(list(heirs)))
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

    def has_blocks(self) -> bool:
        return self._db.execute("SELECT 1 FROM barred").fetchone() is not None

    def blocked(self, digests: Iterable[str]) -> list[str]:
        query = "SELECT digest FROM json_each(?) CROSS JOIN barred ON digest = value"
        return [digest for (digest,) in self._db.execute(query, (json.dumps(list(digests)),))]

    def live(self, iri: str) -> list[Stored]:
        query = "SELECT added FROM records WHERE iri = ? AND removed IS NULL"
        return [self.get(seq) for (seq,) in self._db.execute(query, (iri,)).fetchall()]

    def families(self, iri: str) -> list[str]:
        query = "SELECT DISTINCT family FROM records JOIN claims ON record = added WHERE iri = ?"
        names = [family for (family,) in self._db.execute(query, (iri,))]
        holders = (BUNDLE, GROUP, EDGE_SET)
        return [family for name in names for family in (self.families(name) if name.startswith(holders) else [name])]

    def vouching(self, seq: int) -> list[str]:
        return [family for (family,) in self._db.execute("SELECT family FROM claims WHERE record = ?", (seq,))]

    def existing(self, iris: Iterable[Id]) -> set[Id]:
        query = "SELECT iri FROM json_each(?) CROSS JOIN records ON iri = value WHERE removed IS NULL"
        return {Id(iri) for (iri,) in self._db.execute(query, (json.dumps(list(iris)),))}

    def live_under(self, start: str) -> dict[str, int]:
        """The entries of the live records whose IRI starts so."""
        query = "SELECT iri, added FROM records WHERE iri >= ?1 AND iri < ?1 || '~' AND removed IS NULL"
        return dict(self._db.execute(query, (start,)))

    def ever_under(self, start: str) -> set[str]:
        query = "SELECT iri FROM records WHERE iri >= ?1 AND iri < ?1 || '~'"
        return {iri for (iri,) in self._db.execute(query, (start,))}

    def has_ever_had(self, start: str) -> bool:
        query = "SELECT 1 FROM records WHERE iri >= ?1 AND iri < ?1 || '~'"
        return self._db.execute(query, (start,)).fetchone() is not None

    def named(self, entries: Iterable[int], *starts: str) -> dict[int, str]:
        """The IRIs of those of some entries whose IRI starts in one of these ways."""
        query = "SELECT added, iri FROM json_each(?) CROSS JOIN records ON added = value"
        rows = self._db.execute(query, (json.dumps(list(entries)),))
        return {seq: iri for seq, iri in rows if iri.startswith(starts)}

    def fetch(self, iris: Collection[str]) -> Iterator[ox.Triple]:
        """For a decoder: all that was ever said of some records. It suits those that are named by their content."""
        query = "SELECT plain(content) FROM json_each(?) CROSS JOIN records ON iri = value JOIN entries ON seq = added"
        rows = self._db.execute(query, (json.dumps(list(iris)),))
        lines = {line for (content,) in rows for line in (content or "").split("\n")}
        return (quad.triple for quad in ox.parse("\n".join(lines), ox.RdfFormat.N_TRIPLES))

    def erase_past(self, iris: Collection[str]) -> None:
        """Erase the versions of these records that are no longer live, and those that mention one that is gone."""
        gone = [f"<{iri}>" for iri in iris if not self.exists(iri)]
        query = """SELECT added, iri, plain(content) FROM records JOIN entries ON seq = added
            WHERE removed NOT NULL AND content NOT NULL"""
        erased: set[int] = set()
        while iris or gone:
            rows = (row for row in self._db.execute(query) if row[0] not in erased)
            found = [(seq, iri) for seq, iri, text in rows if iri in iris or any(name in text for name in gone)]
            for seq, _ in found:
                self._log.erase(seq)
                erased.add(seq)
            # A set cannot be read without its edges, nor a group without its set.
            iris, gone = (), [f"<{iri}>" for _, iri in found if iri.startswith((SHARED_EDGE, EDGE_SET))]

    def graph_at(self, seq: int) -> Iterator[str]:
        """The N-Triples of each record that was live at an entry.

        An assertion that was erased since gives its tombstone, and such a group gives what took its place.
        """
        query = f"""SELECT iri, added, plain(content) FROM records INDEXED BY records_by_iri JOIN entries ON seq = added
            WHERE {_LIVE_AT} ORDER BY iri"""
        erased_groups = []
        for iri, found in groupby(self._db.execute(query, {"seq": seq}), key=lambda row: row[0]):
            rows = list(found)
            contents = [content for _, _, content in rows]
            if None not in contents:
                yield contents[0] if len(contents) == 1 else to_ntriples(merge([from_ntriples(c) for c in contents]))
            elif iri.startswith(GROUP):
                erased_groups.append(rows[0][1])
            else:
                yield self._now(iri)
        yield from self._in_place_of(erased_groups, seq)

    def _now(self, iri: str) -> str:
        return to_ntriples(merge([stored.triples for stored in self.live(iri)]))

    def _in_place_of(self, groups: list[int], seq: int) -> Iterator[str]:
        """The records that took the place of erased groups, with the sets, edges and endpoints that came with them."""
        split = """SELECT plain(content) FROM records JOIN entries ON seq = removed + 1
            WHERE added = ? AND action = 'split'"""
        heirs = []
        while groups:
            for (listed,) in self._db.execute(split, (groups.pop(),)).fetchall():
                for heir in map(self.get, json.loads(listed)):
                    if heir.triples:
                        heirs.append(heir.triples)
                    elif heir.iri.startswith(GROUP):
                        groups.append(heir.seq)
                    else:
                        yield self._now(heir.iri)
        # An earlier knowledge time is an entry of its own, so all the entries of a record are needed.
        versions = f"""SELECT added FROM records JOIN entries ON seq = added WHERE iri = :iri AND content NOT NULL
            AND NOT EXISTS (SELECT 1 FROM records WHERE iri = :iri AND {_LIVE_AT})"""
        seen: set[str] = set()
        for triples in heirs:
            yield to_ntriples(triples)
            for iri in {o[1:-1] for _, _, o in triples if o[1:].startswith(_PARTS_OF_A_GROUP)} - seen:
                seen.add(iri)
                entries = self._db.execute(versions, {"iri": iri, "seq": seq}).fetchall()
                heirs += [merge([self.get(entry).triples for (entry,) in entries])] if entries else []

    def staged(self) -> Set[Triple]:
        """The triples that the graph has gained since the last commit."""
        return self.changes_since(self._db.execute("SELECT ifnull(max(seq), 0) FROM commits").fetchone()[0])[0]

    def changes_since(self, seq: int, until: int | None = None) -> tuple[Set[Triple], Set[Triple]]:
        """The triples that the graph has gained and lost after an entry, up to another or to the head."""
        end = self._log.head.seq if until is None else until
        query = """SELECT iri, added, removed FROM records
            WHERE iri IN (SELECT name FROM entries WHERE seq > :seq AND seq <= :end AND action IN ('add', 'remove'))
            AND added <= :end ORDER BY iri"""
        before: set[Triple] = set()
        after: list[Triple] = []
        # Terms repeat, and a large commit would hold a copy for each triple.
        once = dict[str, str]().setdefault

        def read(entry: int) -> list[Triple]:
            staged: list[Triple] | None = self._log.staged.get(entry)
            return staged or [(once(s, s), once(p, p), once(o, o)) for s, p, o in self.get(entry).triples]

        for _, rows in groupby(self._db.execute(query, {"seq": seq, "end": end}), key=itemgetter(0)):
            versions = [(added, removed, read(added)) for _, added, removed in rows if (removed or end + 1) > seq]
            before.update(merge([t for added, removed, t in versions if added <= seq < (removed or seq + 1)]))
            after += merge([triples for _, removed, triples in versions if removed is None or removed > end])
        if not before:
            return ordered_set(after), before
        return ordered_set(filterfalse(before.__contains__, after)), before.difference(after)
