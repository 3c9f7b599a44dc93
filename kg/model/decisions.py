"""Decisions about an edge in all its runs. They hold for runs that are recorded later, too."""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property

from kg.model.assertions import LineageAssertion, StateChange
from kg.model.codes import AssertionState
from kg.model.digests import Id, mint
from kg.model.record import Record, key_part
from kg.model.references import Agent, Evidence
from kg.model.runs import is_attempt

DECISION = "urn:lineage-kg:decision:"


@dataclass(frozen=True, kw_only=True)
class StandingDecision(Record):
    """It names its edge by a digest alone, so it gives nothing of an erased edge away."""

    KIND = "decision"
    decides: Id
    """The hop."""
    state: AssertionState
    reported_by: Agent
    occurred_at: datetime
    reason: str | None = None
    evidence: tuple[Evidence, ...] = ()
    holds_for: tuple[str, ...] = ()
    """The logic of the repeats that it was made on. An erasure names none, and holds for all."""
    last_seen_at: datetime | None = None
    """The time of the latest of them."""
    authenticated_by: str | None = None

    @cached_property
    def iri(self) -> Id:
        """Its second half is that of its hop, so that the journal finds a hop's decisions without reading any."""
        content = mint(self.KIND, [key_part(getattr(self, part.name)) for part in fields(self)])
        return Id(content[:-16] + hop_mark(self.decides))

    def covers(self, edge: LineageAssertion, logic: str) -> bool:
        """For an assertion of its hop. An earlier run counts whatever its logic, as if it had been recorded in time."""
        is_earlier = self.last_seen_at is not None and edge.occurred_at < self.last_seen_at
        is_erasure = self.state is AssertionState.TOMBSTONED
        return (
            is_erasure or logic in self.holds_for or (is_earlier and is_attempt(edge.produced_by) and not edge.manual)
        )

    def change(self, edge: str) -> StateChange:
        """What it does to one more assertion. Like any change that late evidence causes, that has no time."""
        return StateChange(
            Id(edge), self.state, self.reported_by, self.reason, self.evidence, None, self.authenticated_by
        )


def hop_mark(iri: str) -> str:
    """What the IRIs of a hop and of its decisions have in common."""
    return iri[-16:]
