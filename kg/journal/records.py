"""The records in the journal. The graph at any entry is the merge of the records that were live then.

A record stays live while a family of documents vouches for it (`claims.py`). A bundle is a record with no triples,
which only vouches for others. The table `barred` lists the blocked edges.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import NamedTuple

import pyoxigraph as ox

from kg.journal.claims import Claims
from kg.journal.formats import handle, iri_is, iri_starts
from kg.journal.log import Action, Log
from kg.model.digests import Id
from kg.model.edgesets import EDGE_SET, GROUP, SHARED_EDGE
from kg.model.grouping import grouped
from kg.rdf.expansion import IMPLIED_KINDS
from kg.rdf.merging import knowledge_time, merge
from kg.rdf.terms import RECORDED_AT, Triple, from_ntriples, node, to_ntriples

BUNDLE = "urn:lineage-kg:bundle:"
_PARTS_OF_A_GROUP = (EDGE_SET, SHARED_EDGE, *IMPLIED_KINDS)
_LIVE_AT = "added <= :seq AND (removed IS NULL OR removed > :seq)"
IRI_IS = iri_is(":iri")
_IRI_STARTS = iri_starts(":start")
_LISTED = f"json_each(?) CROSS JOIN records ON {iri_is('value')}"
_VERSIONS = f"""SELECT added, iif(removed IS NULL, plain(name, content), NULL)
    FROM records CROSS JOIN entries ON seq = added WHERE {IRI_IS} ORDER BY added"""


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
        self.claims = Claims(log.db)
        self._absent: set[str] = set()

    def exists(self, iri: str) -> bool:
        query = f"SELECT 1 FROM records WHERE {IRI_IS} AND removed IS NULL"
        return self._db.execute(query, {"iri": iri}).fetchone() is not None

    @contextmanager
    def looked_up(self, iris: Collection[str]) -> Iterator[None]:
        """One query finds those that the journal has never had, and `put` then adds them together.

        Meanwhile the journal must not be read by any other means.
        """
        found = self._db.execute(f"SELECT iri FROM {_LISTED}", (json.dumps(list(iris)),))
        self._absent = set(iris).difference(iri for (iri,) in found)
        try:
            yield
        finally:
            self._absent = set()
            self._log.insert_deferred()

    def put(self, iri: str, triples: list[Triple], recorded_at: str) -> int:
        """Add a record, unless it is live already, and give its entry. `triples` are sorted.

        An IRI keeps the knowledge time that it first had, whatever later becomes of its content.
        """
        content = to_ntriples(triples)
        if is_absent := iri in self._absent:
            self._absent.remove(iri)
            known = []
        else:
            self._log.insert_deferred()
            known = self._db.execute(_VERSIONS, {"iri": iri}).fetchall()
        for seq, live in known:
            # An entry's last line is the record's knowledge time.
            if live is not None and live[: live.rfind("\n", 0, -1) + 1] == content:
                self._log.packing.names.note(seq, iri)
                return int(seq)
        if known:
            earlier = self.get(known[-1][0]).triples
            recorded_at = next((value for _, name, value in earlier if name == RECORDED_AT), recorded_at)
        else:
            self._log.staged_newcomers.add(node(iri))
        seq = self._add(iri, content, recorded_at, defer=is_absent)
        self._log.staged_records[seq] = [*triples, (node(iri), RECORDED_AT, recorded_at)]
        return seq

    def put_empty(self, iri: str) -> int:
        return self._log.append(Action.ADD, iri)

    def backdate(self, iri: str, recorded_at: str) -> list[int]:
        """Adopt another store's knowledge time for a record if it is earlier. The new entry holds only that time."""
        times = [value for stored in self.live(iri) for _, name, value in stored.triples if name == RECORDED_AT]
        if min(map(knowledge_time, times)) <= knowledge_time(recorded_at):
            return []
        return [self._add(iri, "", recorded_at)]

    def _add(self, iri: str, content: str, recorded_at: str, *, defer: bool = False) -> int:
        return self._log.append(Action.ADD, iri, f"{content}<{iri}> {RECORDED_AT} {recorded_at} .\n", defer=defer)

    def get(self, seq: int) -> Stored:
        iri, content = self._db.execute(
            "SELECT name, plain(name, content) FROM entries WHERE seq = ?", (seq,)
        ).fetchone()
        return Stored(seq, iri, from_ntriples(content or ""))

    def remove(self, record: Stored, heirs: Collection[int] = ()) -> None:
        """`heirs` are the entries that take a group's place. They stand for it in the past, if it is ever erased."""
        seq = self._log.append(Action.REMOVE, record.iri, str(record.seq))
        if heirs:
            self._log.append(Action.SPLIT, str(record.seq), json.dumps(list(heirs)))
        self._db.execute("INSERT OR REPLACE INTO removals VALUES (?, ?)", (record.seq, seq))
        self.claims.release_record(record.seq)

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
        query = f"SELECT added FROM records WHERE {IRI_IS} AND removed IS NULL ORDER BY added"
        return [self.get(seq) for (seq,) in self._db.execute(query, {"iri": iri}).fetchall()]

    def families(self, iri: str) -> list[str]:
        query = f"SELECT DISTINCT family FROM records CROSS JOIN claims ON record = added WHERE {IRI_IS} ORDER BY 1"
        names = [family for (family,) in self._db.execute(query, {"iri": iri})]
        holders = (BUNDLE, GROUP, EDGE_SET)
        return [family for name in names for family in (self.families(name) if name.startswith(holders) else [name])]

    def existing(self, iris: Iterable[Id]) -> set[Id]:
        query = f"SELECT iri FROM {_LISTED} WHERE removed IS NULL"
        return {Id(iri) for (iri,) in self._db.execute(query, (json.dumps(list(iris)),))}

    def live_under(self, start: str) -> dict[str, int]:
        """The entries of the live records whose IRI starts so."""
        query = f"SELECT iri, added FROM records WHERE {_IRI_STARTS} AND removed IS NULL ORDER BY iri"
        return dict(self._db.execute(query, {"start": start}))

    def ever_under(self, start: str) -> set[str]:
        return {iri for (iri,) in self._db.execute(f"SELECT iri FROM records WHERE {_IRI_STARTS}", {"start": start})}

    def has_ever_had(self, start: str) -> bool:
        return self._db.execute(f"SELECT 1 FROM records WHERE {_IRI_STARTS}", {"start": start}).fetchone() is not None

    def named(self, entries: Iterable[int], *starts: str) -> dict[int, str]:
        """The IRIs of those of some entries whose IRI starts in one of these ways."""
        query = "SELECT added, iri FROM json_each(?) CROSS JOIN records ON added = value"
        rows = self._db.execute(query, (json.dumps(list(entries)),))
        return {seq: iri for seq, iri in rows if iri.startswith(starts)}

    def fetch(self, iris: Collection[str]) -> Iterator[ox.Triple]:
        """For a decoder: all that was ever said of some records. It suits those that are named by their content."""
        query = f"SELECT plain(name, content) FROM {_LISTED} CROSS JOIN entries ON seq = added"
        rows = self._db.execute(query, (json.dumps(list(iris)),))
        lines = {line for (content,) in rows for line in (content or "").split("\n")}
        return (quad.triple for quad in ox.parse("\n".join(lines), ox.RdfFormat.N_TRIPLES))

    def erase_past(self, iris: Collection[str]) -> None:
        """Erase the versions of these records that are no longer live, and those that mention one that is gone."""
        gone = [f"<{iri}>" for iri in iris if not self.exists(iri)]
        query = """SELECT added, iri, plain(name, content) FROM records JOIN entries ON seq = added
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
        query = f"""SELECT iri, added, plain(name, content) FROM records CROSS JOIN entries ON seq = added
            WHERE {_LIVE_AT} ORDER BY {handle("iri")}, iri, added"""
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
        """The records that took the place of erased groups, with the sets, edges and references that came with them."""
        split = """SELECT plain(name, content) FROM records JOIN entries ON seq = removed + 1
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
        versions = f"""SELECT added FROM records JOIN entries ON seq = added WHERE {IRI_IS} AND content NOT NULL
            AND NOT EXISTS (SELECT 1 FROM records WHERE {IRI_IS} AND {_LIVE_AT})"""
        seen: set[str] = set()
        for triples in heirs:
            yield to_ntriples(triples)
            for iri in {o[1:-1] for _, _, o in triples if o[1:].startswith(_PARTS_OF_A_GROUP)} - seen:
                seen.add(iri)
                entries = self._db.execute(versions, {"iri": iri, "seq": seq}).fetchall()
                heirs += [merge([self.get(entry).triples for (entry,) in entries])] if entries else []

    def staged(self) -> list[Triple]:
        """The triples that the graph has gained since the last commit."""
        return self.changes_since(self._last_commit())[0]

    def _last_commit(self) -> int:
        return int(self._db.execute("SELECT ifnull(max(seq), 0) FROM commits").fetchone()[0])

    def changes_since(self, seq: int, until: int | None = None) -> tuple[list[Triple], set[Triple]]:
        """The triples that the graph has gained and lost after an entry, up to another or to the head."""
        end = self._log.head.seq if until is None else until
        changed = "SELECT name, seq FROM entries WHERE seq > ? AND seq <= ? AND action IN ('add', 'remove')"
        # In the order of the entries, which is that of the triples in memory.
        entries = grouped(self._db.execute(changed, (seq, end)), itemgetter(0))
        # A newcomer with one entry has no other version, and that is most of a large commit.
        newcomers = self._log.staged_newcomers if until is None and seq <= self._last_commit() else ()
        others = dict.fromkeys(iri for iri, own in entries.items() if len(own) > 1 or node(iri) not in newcomers)
        query = f"SELECT iri, added, removed FROM {_LISTED} WHERE +added <= ? AND (removed IS NULL OR removed > ?)"
        found = grouped(self._db.execute(query, (json.dumps(list(others)), end, seq)), itemgetter(0))
        before: set[Triple] = set()
        after: list[Triple] = []
        # Terms repeat, and a large commit would hold a copy for each triple.
        once = dict[str, str]().setdefault

        def read(entry: int) -> list[Triple]:
            staged = self._log.staged_records.get(entry)
            return staged or [(once(s, s), once(p, p), once(o, o)) for s, p, o in self.get(entry).triples]

        for iri, own in entries.items():
            rows = found[iri] if iri in others else [(iri, own[0][1], None)]
            if len(rows) == 1 and rows[0][1] > seq and rows[0][2] is None:
                after += read(rows[0][1])
                continue
            versions = [(added, removed, read(added)) for _, added, removed in rows]
            before.update(merge([triples for added, _, triples in versions if added <= seq]))
            after += merge([triples for _, removed, triples in versions if removed is None or removed > end])
        if not before:
            return after, before
        return list(filterfalse(before.__contains__, after)), before.difference(after)
