"""Finds the standing decisions that end an assertion as it is written.

A confirmation needs nothing here. Answers read it from the decision, so later runs go on sharing their edge set.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from kg.journal.records import Records
from kg.model.assertions import LineageAssertion, hop_iri
from kg.model.codes import AssertionState
from kg.model.decisions import DECISION, StandingDecision, hop_mark
from kg.model.grouping import grouped
from kg.questions.decided import logic_of
from kg.rdf.decoding import Decoder


class Endings:
    """The standing retractions and erasures in the journal. Make a new one after staging another."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._decoder = Decoder(records.fetch)
        self._read: dict[str, list[StandingDecision]] = {}

    @cached_property
    def _by_mark(self) -> dict[str, list[str]]:
        iris = self._records.live_under(DECISION).keys()
        return dict(grouped(sorted(iris - set(self._records.blocked(iris))), hop_mark))

    def __bool__(self) -> bool:
        return bool(self._by_mark)

    def on(self, hop: str) -> list[StandingDecision]:
        """The earliest first."""
        if hop_mark(hop) not in self._by_mark:
            return []
        if hop not in self._read:
            found = self._decoder.load(StandingDecision, self._by_mark[hop_mark(hop)])
            own = (d for d in found if d.decides == hop and d.state is not AssertionState.CONFIRMED)
            self._read[hop] = sorted(own, key=lambda decision: decision.occurred_at)
        return self._read[hop]

    def erasure(self, edge: LineageAssertion) -> StandingDecision | None:
        return next((d for d in self.on(hop_iri(edge)) if d.state is AssertionState.TOMBSTONED), None) if self else None

    def retractions(self, edges: Sequence[LineageAssertion]) -> Iterator[tuple[LineageAssertion, StandingDecision]]:
        """Those of the assertions that no agent has ended yet, each with the first retraction that covers it."""
        decided = [edge for edge in edges if self.on(hop_iri(edge)) and not self._records.is_blocked(edge.iri)]
        logic = logic_of(Decoder(self._records.fetch), decided)
        for edge in decided:
            own = (d for d in self.on(hop_iri(edge)) if d.state is AssertionState.RETRACTED)
            if decision := next((d for d in own if d.covers(edge, logic[edge.iri])), None):
                yield edge, decision
