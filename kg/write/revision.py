"""Brings the journal's records in line with what a family of documents now says.

Assertions are never removed: one that is no longer derived is superseded or retracted. Other records
are replaced, and the journal keeps what they were.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from kg.journal.records import Records, Stored
from kg.model.assertions import LineageAssertion, StateChange
from kg.model.codes import AssertionState, EvidenceKind
from kg.model.digests import Id, mint
from kg.model.record import Record, Reference
from kg.model.references import THIS_PROGRAM, DatasetReference, Evidence
from kg.rdf.encoding import encode, value_term
from kg.rdf.terms import TYPE, Triple, literal, term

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
        self._released: set[int] = set()
        self._rederived: set[int] = set()
        """Records derived again from local evidence. A copy from another store does not keep these alive."""
        self._successors: dict[str, list[str]] = defaultdict(list)
        self.written: list[Record] = []
        self.removed: list[Stored] = []

    def restate(self, name: str, keys: Iterable[str], records: Sequence[Record]) -> None:
        """Make these the records that a family vouches for, replacing those under any of its keys."""
        released = self._records.release(keys)
        self._released |= released
        if records:
            self._rederived |= released
        current: list[Record] = []
        for record in records:
            if not isinstance(record, LineageAssertion):
                current.append(record)
            elif edge := self._reinstated(record):
                current.append(edge)
            else:
                current += record.source.dataset, record.target.dataset
        self._records.vouch(name, self.keep(current))

    def keep(self, records: Iterable[Record]) -> list[int]:
        """Write records, and give the entries of those that need a family to vouch for them."""
        vouched = []
        for record, triples in encode(records):
            if isinstance(record, DatasetReference):
                in_use = [(f"<{record.iri}>", IN_USE, literal(True))]
                vouched.append(self._records.put(record.iri, in_use, self._recorded_at))
            if isinstance(record, Reference):
                if record.iri in self._references:
                    continue
                self._references.add(record.iri)
            seq = self._records.put(record.iri, triples, self._recorded_at)
            self.written.append(record)
            if isinstance(record, LineageAssertion) and self._released and seq not in self._released:
                self._successors[link_digest(triples)].append(record.iri)
                self._successors[link_digest(triples, _ENDS)].append(record.iri)
            if not isinstance(record, Reference | StateChange):
                vouched.append(seq)
        return vouched

    def block(self, edge: LineageAssertion) -> None:
        """Keep an edge that an agent ended from being derived again, under this key or another."""
        self._records.block(edge.iri)
        self._records.block(_edge_digest(edge))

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
            if not self._records.is_vouched_for(seq, count_copies=seq not in self._rederived):
                stored = self._records.get(seq)
                if not self._records.is_blocked(stored.iri):
                    yield stored

    def finish(self) -> None:
        """Withdraw what no family vouches for any more."""
        unsupported, self._released = list(self.unsupported()), set()
        for stored in unsupported:
            if (f"<{stored.iri}>", TYPE, _ASSERTION) in stored.triples:
                self._records.release_record(stored.seq)
                self._end(stored)
            else:
                self._records.remove(stored)
                self.removed.append(stored)

    def _end(self, edge: Stored) -> None:
        same = link_digest(edge.triples)
        successors = self._successors.get(same) or self._successors.get(link_digest(edge.triples, _ENDS), [])
        successors = [iri for iri in successors if iri != edge.iri]
        for iri in successors:
            self._records.put(iri, [(f"<{iri}>", SUPERSEDES, f"<{edge.iri}>")], self._recorded_at)
        self.keep([_ending(edge.iri, AssertionState.SUPERSEDED if successors else AssertionState.RETRACTED)])


def _edge_digest(edge: LineageAssertion) -> str:
    values = (edge.produced_by, edge.source, edge.target, edge.dependency_mode, edge.subtype)
    return mint("slot", [value_term(value) for value in values])
