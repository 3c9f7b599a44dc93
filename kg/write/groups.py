"""Keeps groups of assertions in the journal, and takes assertions out of them.

A family vouches for a group, the group for its edge set, and the set for its edges. So a set goes with its last use.
"""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from kg.journal.records import Records, Stored
from kg.model.edgesets import ASSERTION, GROUP, Grouped, groups_of
from kg.model.record import Record
from kg.rdf.decoding import Decoder
from kg.rdf.expansion import implied_references, load_groups

Keep = Callable[[Iterable[Record], str], list[int]]
"""Writes records with a knowledge time, and gives the entries of those that need someone to vouch for them."""


class Held(NamedTuple):
    """A group that is live in the journal."""

    stored: Stored
    found: Grouped


class StoredGroups:
    def __init__(self, records: Records, keep: Keep) -> None:
        self._records, self._keep = records, keep
        self._decoder = Decoder(records.fetch)

    def entries(self, producer: str) -> dict[str, int]:
        """The entries of a producer's live groups, by IRI."""
        return self._records.live_under(groups_of(producer))

    def read(self, entries: Collection[int]) -> list[Held]:
        stored = [self._records.get(seq) for seq in entries]
        return list(map(Held, stored, load_groups(self._decoder, (group.iri for group in stored))))

    def of(self, producer: str) -> list[Held]:
        return self.read(self.entries(producer).values())

    def put(self, found: Grouped, recorded_at: str) -> int:
        """Write a group, and its set unless that is stored. Gives the group's entry."""
        records, edge_set = self._records, found.edge_set
        entry = records.live_under(edge_set.iri).get(edge_set.iri)
        if entry is None:
            edges = self._keep(found.edges.values(), recorded_at)
            entry = self._keep([edge_set], recorded_at)[0]
            records.claims.vouch(edge_set.iri, edges)
        group = self._keep([found.group], recorded_at)[0]
        records.claims.vouch_as_group(group, entry)
        return group

    def spell_out(self, held: Held, ids: Collection[str]) -> tuple[list[int], set[int]]:
        """Make some members records of their own, and point the rest at a smaller set. The graph says the same after.

        Gives the entries that the group's families vouch for in its place, and those that it vouched for itself.
        """
        records, (stored, found) = self._records, held
        families, recorded_at = records.claims.vouching(stored.seq), stored.recorded_at
        leaving = [found.group.assertion(edge) for iri, edge in found.edges.items() if iri in ids]
        entries = self._keep(leaving, recorded_at)
        for reference in implied_references(found.group, leaving) if leaving else ():
            records.backdate(reference.iri, recorded_at)
        if staying := [iri for iri in found.edges if iri not in ids]:
            entries.append(self.put(found.only(staying), recorded_at))
        for family in families:
            records.claims.vouch(family, entries)
        records.remove(stored, heirs=list(records.named(entries, ASSERTION, GROUP)))
        return entries, records.claims.release_group(stored.seq)
