"""Brings the journal's records in line with what a family of documents now says.

Assertions are never removed: one that is no longer derived is superseded or retracted. Other records
are replaced, and the journal keeps what they were.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from datetime import datetime
from typing import cast

from kg.journal.records import BUNDLE, Records, Stored
from kg.model.assertions import LineageAssertion, StateChange, Tombstone
from kg.model.codes import AssertionState, EvidenceKind
from kg.model.definitions import ExpectedDerivation
from kg.model.digests import Id, mint
from kg.model.edgesets import ASSERTION, EDGE_SET, GROUP, Grouped, contradicting
from kg.model.grouping import grouped
from kg.model.record import Record, Reference
from kg.model.references import THIS_PROGRAM, Columns, DatasetReference, Evidence
from kg.rdf.encoding import encode, triples_of, value_term
from kg.rdf.terms import TYPE, Triple, literal, term
from kg.write.groups import Held, StoredGroups
from kg.write.standing import Endings

_ASSERTION, SUPERSEDES = term("lin:LineageAssertion"), term("lin:supersedes")
IN_USE = term("lin:inUse")
_ENDS = [term(f"lin:{name}") for name in ("producedBy", "source", "target")]
_KIND = [term(f"lin:{name}") for name in ("dependencyMode", "subtype")]
_REASONS = {
    AssertionState.SUPERSEDED: "derived again with later evidence",
    AssertionState.RETRACTED: "the evidence no longer supports it",
}


def link_digest(triples: Iterable[Triple], properties: Sequence[str] = (*_ENDS, *_KIND)) -> str:
    """A digest of the link that an assertion states, without evidence or method. "slot" is its stored kind."""
    values = {name: value for _, name, value in triples}
    return mint("slot", [values.get(name) for name in properties])


def _ending(edge: str, state: AssertionState) -> StateChange:
    return StateChange(Id(edge), state, THIS_PROGRAM, _REASONS[state])


class Revision:
    """The changes to records within one commit."""

    def __init__(self, records: Records, recorded_at: datetime) -> None:
        self._records = records
        self._recorded_at = literal(recorded_at)
        self._references: set[str] = set()
        self._listed: set[Columns] = set()
        """Those whose endpoints were stored since the last `finish`, after which a tombstone may remove some."""
        self._released: set[int] = set()
        self._rederived: set[int] = set()
        """Records derived again from local evidence. A copy from another store does not keep these alive."""
        self._successors: dict[str, list[str]] = defaultdict(list)
        self._loose: set[str] = set()
        """The producer and ends of each assertion that its family no longer derives. A new edge there supersedes it."""
        self._new_groups: list[Grouped] = []
        self._derived: list[LineageAssertion] = []
        """The assertions that were derived with a record of their own."""
        self.groups = StoredGroups(records, self._put)
        self.endings = Endings(records)
        self.copied: list[LineageAssertion] = []
        """The current assertions that came from another store."""
        self.decided: Container[str] | None = None
        """A migration sets this to the assertions that have a state change. Any other may then join a group."""
        self.written: list[Record] = []
        self.removed: list[Stored] = []

    def restate(self, name: str, keys: Iterable[str], records: Sequence[Record]) -> None:
        """Make these the records that a family vouches for, replacing those under any of its keys."""
        released = self._records.claims.release(keys)
        self._released |= released
        if records:
            self._rederived |= released
        kinds = grouped(records, type)
        groups = cast(list[Grouped], kinds.pop(Grouped, []))
        expected = cast(list[ExpectedDerivation], kinds.pop(ExpectedDerivation, []))
        self.spell_out(cast(list[LineageAssertion], kinds[LineageAssertion]))
        rest = [record for record in records if not isinstance(record, Grouped | ExpectedDerivation | Columns)]
        vouched = self._keep_derived([*rest, *self._unstored(cast(list[Columns], kinds[Columns]))])
        vouched += map(self._bundle, grouped(expected, lambda edge: edge.of_component).values())
        if loose := self._records.named(released.difference(vouched), ASSERTION):
            derived = {iri for found in groups for iri in found.edges}
            dropped = (self._records.get(seq) for seq, iri in loose.items() if iri not in derived)
            self._loose.update(link_digest(stored.triples, _ENDS) for stored in dropped)
        self._records.claims.vouch(name, vouched)
        for producer, made in grouped(groups, lambda found: found.group.produced_by).items():
            self._records.claims.vouch(name, self._keep_groups(producer, made))

    def _keep_derived(self, records: Iterable[Record]) -> list[int]:
        current: list[Record] = []
        for record in records:
            if not isinstance(record, LineageAssertion):
                current.append(record)
            elif (edge := self._reinstated(record)) and not self.bury(edge):
                current.append(edge)
                self._derived.append(edge)
            else:
                current += record.source.dataset, record.target.dataset
        return self.keep(current)

    def _unstored(self, lists: Sequence[Columns]) -> list[Record]:
        """Each run lists its tables' columns again. Of one that is stored, only the dataset needs vouching for."""
        ends = [end for columns in dict.fromkeys(lists) if columns not in self._listed for end in columns.endpoints()]
        self._listed.update(lists)
        stored = self._records.existing(end.iri for end in ends) if ends else ()
        self.written += (end for end in ends if end.iri in stored)
        return [*(columns.dataset for columns in lists), *(end for end in ends if end.iri not in stored)]

    def _bundle(self, records: Sequence[Record]) -> int:
        """An entry that vouches for records which each run of a definition repeats, so that a run vouches once."""
        iri = mint("bundle", sorted({record.iri for record in records}))
        if (entry := self._records.live_under(iri).get(iri)) is None:
            entry = self._records.put_empty(iri)
            self._records.claims.vouch(iri, self.keep(records))
        return entry

    def _keep_groups(self, producer: str, made: Sequence[Grouped]) -> list[int]:
        """Write one producer's groups. Gives the entries to vouch for."""
        live = self.groups.entries(producer)
        if all(found.iri in live for found in made):
            return [live[found.iri] for found in made]
        held = self.groups.read(live.values())
        wanted = {iri for found in made for iri in found.edges}
        apart = self._not_to_share(made, held, wanted)
        adopted = self._adopted(made, apart)
        apart -= adopted.keys()
        vouched, placed = [], set(apart)
        for old in held:
            if staying := old.found.edges.keys() & wanted - apart:
                if len(staying) < len(old.found.edges):
                    self._spell_out(old, old.found.edges.keys() - staying)
                vouched.append(self.groups.entries(producer)[old.found.only(staying).iri])
                placed |= staying
            elif not apart.isdisjoint(old.found.edges):
                self._spell_out(old, old.found.edges)
        for found in made:
            new = [iri for iri in found.edges if iri not in placed]
            placed.update(new)
            for recorded_at, ids in grouped(new, lambda iri: adopted.get(iri, self._recorded_at)).items():
                self._new_groups.append(found if len(ids) == len(found.edges) else found.only(ids))
                vouched.append(self.groups.put(self._new_groups[-1], recorded_at))
        alone = (found.group.assertion(edge) for found in made for iri, edge in found.edges.items() if iri in apart)
        return vouched + self._keep_derived(alone if apart else ())

    def _not_to_share(self, made: Sequence[Grouped], held: Sequence[Held], wanted: Set[Id]) -> set[Id]:
        """The ids of the edges that have a record of their own, may be ended, differ from a namesake, or supersede."""
        apart = self._records.existing(wanted)
        old = {iri for group in held for iri in group.found.edges}
        if old or len(wanted) < sum(len(found.edges) for found in made):
            apart |= contradicting([*made, *(group.found for group in held)])
        for stored, found in held:
            gone = (edge for iri, edge in found.edges.items() if iri not in wanted and stored.seq in self._released)
            self._loose.update(_slot(found.group.produced_by, *found.group.ends(edge)) for edge in gone)
        for found in made if self.endings else ():
            apart.update(iri for iri, edge in found.edges.items() if iri not in old and self.endings.on(edge.of_hop))
        blocking = self._records.has_blocks()
        for found in made if self._loose or blocking else ():
            producer = found.group.produced_by
            new = {iri: (*found.group.ends(e), e) for iri, e in found.edges.items() if iri not in old}
            if self._loose:
                apart.update(iri for iri, (*ends, _) in new.items() if _slot(producer, *ends) in self._loose)
            if blocking:
                slots = {_slot(producer, s, t, e.dependency_mode, e.subtype): iri for iri, (s, t, e) in new.items()}
                apart.update(slots[digest] for digest in self._records.blocked(slots))
        return apart

    def _adopted(self, made: Sequence[Grouped], ids: Set[Id]) -> dict[Id, str]:
        """In a migration, remove the records that a group says all of. Gives the knowledge time of each."""
        records, times = self._records, dict[Id, str]()
        if self.decided is None:
            return times
        disputed = contradicting(made)
        for found, iri in ((each, iri) for each in made for iri in each.edges.keys() & ids):
            if len(versions := records.live(iri)) != 1 or iri in self.decided or iri in disputed:
                continue
            [stored] = versions
            if not records.claims.vouching(stored.seq) and stored.triples[:-1] == triples_of(
                found.group.assertion(found.edges[iri])
            ):
                times[iri] = stored.recorded_at
                records.remove(stored)
                self._released.discard(stored.seq)
        return times

    def spell_out(self, edges: Iterable[LineageAssertion]) -> None:
        """Give each of these assertions that is a member of a group a record of its own."""
        for producer, same in grouped(edges, lambda edge: edge.produced_by).items():
            ids = {edge.iri for edge in same}
            for held in self.groups.of(producer):
                if not ids.isdisjoint(held.found.edges):
                    self._spell_out(held, ids)

    def spell_out_linked(self, find: Callable[[set[Id]], list[LineageAssertion]]) -> None:
        """Spell out the members that a written record changes or supersedes. `find` reads those of earlier commits."""
        linked = {record.changes for record in self.written if isinstance(record, StateChange)}
        linked.update(iri for edge in self.written if isinstance(edge, LineageAssertion) for iri in edge.supersedes)
        if members := linked - self._records.existing(linked):
            new = (f.group.assertion(f.edges[iri]) for f in self._new_groups for iri in members & f.edges.keys())
            self.spell_out([*new, *find(members)])

    def _spell_out(self, held: Held, ids: Collection[str]) -> None:
        entries, parts = self.groups.spell_out(held, ids)
        self.removed.append(held.stored)
        self._pass_on(held.stored.seq, entries)
        self._released |= parts

    def _pass_on(self, old: int, entries: Collection[int]) -> None:
        """Records that take the place of another are as released, and as much derived again, as that was."""
        for marked in (self._released, self._rederived):
            if old in marked:
                marked.update(entries)
                marked.remove(old)

    def keep(self, records: Iterable[Record]) -> list[int]:
        """Write records, and give the entries of those that need a family to vouch for them."""
        return self._put(records, self._recorded_at, derived=True)

    def _put(self, records: Iterable[Record], recorded_at: str, *, derived: bool = False) -> list[int]:
        """Records that are not `derived` only put what is known already into another form."""
        encoded = encode(records, besides=self._references)
        with self._records.looked_up({record.iri for record, _ in encoded} - self._references):
            return self._put_encoded(encoded, recorded_at, derived)

    def _put_encoded(self, encoded: list[tuple[Record, list[Triple]]], recorded_at: str, derived: bool) -> list[int]:
        vouched = []
        for record, triples in encoded:
            if isinstance(record, DatasetReference):
                in_use = [(f"<{record.iri}>", IN_USE, literal(True))]
                vouched.append(self._records.put(record.iri, in_use, recorded_at))
            if isinstance(record, Reference):
                if record.iri in self._references:
                    continue
                self._references.add(record.iri)
            seq = self._records.put(record.iri, triples, recorded_at)
            self.written.append(record)
            if derived and isinstance(record, LineageAssertion) and self._released and seq not in self._released:
                self._successors[link_digest(triples)].append(record.iri)
                self._successors[link_digest(triples, _ENDS)].append(record.iri)
            if not isinstance(record, Reference | StateChange):
                vouched.append(seq)
        return vouched

    def block(self, edge: LineageAssertion) -> None:
        """Keep an edge that an agent ended from being derived again, under this key or another."""
        self._records.block(edge.iri)
        self._records.block(_edge_digest(edge))

    def bury(self, edge: LineageAssertion) -> bool:
        """If a standing decision erases a new assertion, write its tombstone in its place."""
        if (decision := self.endings.erasure(edge)) is None or self._records.exists(edge.iri):
            return False
        self._records.claims.vouch(f"tombstone:{edge.iri}", self.keep([Tombstone.of(edge), decision.change(edge.iri)]))
        self.block(edge)
        return True

    def carry_retractions(self, edges: Sequence[LineageAssertion]) -> None:
        """Retract those of some current assertions that a standing retraction covers."""
        covered = list(self.endings.retractions(edges)) if self.endings else []
        self.spell_out(edge for edge, _ in covered)
        for edge, decision in covered:
            self.keep([decision.change(edge.iri)])
            self.block(edge)

    def staged_assertions(self) -> list[LineageAssertion]:
        """Those that this commit has brought so far. The index lacks them."""
        return [*self._derived, *self.copied, *(edge for found in self._new_groups for edge in found.assertions())]

    def _reinstated(self, edge: LineageAssertion) -> LineageAssertion | None:
        """The edge, under a new key if an earlier derivation ended its old one. None if an agent blocked it."""
        while self._records.exists(edge.iri):
            if self._records.is_blocked(edge.iri):
                return None
            endings = (_ending(edge.iri, state).iri for state in _REASONS)
            ending = next((iri for iri in endings if self._records.exists(iri)), None)
            if ending is None:
                return edge
            again = Evidence(EvidenceKind.REDERIVATION, "derived again after it was withdrawn", locator=ending)
            edge = replace(edge, evidence=(*edge.evidence, again))
        return None if self._records.is_blocked(_edge_digest(edge)) else edge

    def unsupported(self) -> Iterator[Stored]:
        """The records that no family vouches for any more, and that no agent has ended."""
        for seq in sorted(self._released):
            if not self._is_supported(seq):
                stored = self._records.get(seq)
                if not self._records.is_blocked(stored.iri):
                    yield stored

    def _is_supported(self, seq: int) -> bool:
        return self._records.claims.is_vouched_for(seq, count_copies=seq not in self._rederived)

    def finish(self) -> None:
        """Carry out the standing retractions, and withdraw what no family vouches for any more."""
        self.carry_retractions(self._derived)
        unsupported: dict[int, Stored] = {}
        while self._released:
            found, self._released = list(self.unsupported()), set()
            for stored in found:
                if stored.iri.startswith((GROUP, EDGE_SET, BUNDLE)):
                    self._dissolve(stored)
                else:
                    unsupported[stored.seq] = stored
        self._loose.clear()
        self._listed.clear()
        for _, stored in sorted(unsupported.items()):
            if self._is_supported(stored.seq):
                continue
            if (f"<{stored.iri}>", TYPE, _ASSERTION) in stored.triples:
                self._records.claims.release_record(stored.seq)
                self._end(stored)
            else:
                self._records.remove(stored)
                self.removed.append(stored)

    def _dissolve(self, holder: Stored) -> None:
        """Remove a record that vouches for others, and release those. A group's members stay, to be ended."""
        self._released.add(holder.seq)
        if holder.iri.startswith(GROUP):
            [held] = self.groups.read([holder.seq])
            self._spell_out(held, held.found.edges)
        else:
            self._pass_on(holder.seq, self._records.claims.release([holder.iri]))
            self._records.remove(holder)
            self.removed.append(holder)

    def _end(self, edge: Stored) -> None:
        same = link_digest(edge.triples)
        successors = self._successors.get(same) or self._successors.get(link_digest(edge.triples, _ENDS), [])
        successors = [iri for iri in successors if iri != edge.iri]
        for iri in successors:
            self._records.put(iri, [(f"<{iri}>", SUPERSEDES, f"<{edge.iri}>")], self._recorded_at)
        self.keep([_ending(edge.iri, AssertionState.SUPERSEDED if successors else AssertionState.RETRACTED)])


def _edge_digest(edge: LineageAssertion) -> str:
    return _slot(edge.produced_by, edge.source, edge.target, edge.dependency_mode, edge.subtype)


def _slot(*values: object) -> str:
    """`link_digest` from the values of an assertion: its producer and ends, with or without its mode and subtype."""
    return mint("slot", [value_term(value) for value in values])
