"""`kg explain`: why one assertion is believed, and what became of it."""

import re
from dataclasses import dataclass
from datetime import datetime

from kg.errors import NotFoundError
from kg.index import querylib
from kg.model.assertions import EvidencedActivity, LineageAssertion, StateChange, Tombstone, hop_iri
from kg.model.codes import AssertionState, Relation
from kg.model.decisions import DECISION, StandingDecision
from kg.model.references import Agent
from kg.model.results import Result
from kg.model.runs import Attempt
from kg.questions.answers import Citation, Edge, Ref
from kg.questions.decided import Standing, logic_of
from kg.questions.edges import citations, present
from kg.questions.formulas import Formula
from kg.questions.graph import Graph
from kg.rdf.ontology import facts, meaning
from kg.rdf.terms import literal

_ID = re.compile(r"(?:urn:lineage-kg:(?:assertion|alias|decision):)?([0-9a-f]{4,32})")
_WHOLE = 32


@dataclass(frozen=True)
class Step(Result):
    state: AssertionState
    recorded_at: datetime | None
    by: str | None
    reason: str | None = None
    evidence: tuple[Citation, ...] = ()
    self_declared: bool = False
    """`by` is a name that somebody typed, and that no server checked."""

    @property
    def signed(self) -> str | None:
        return f"{self.by} (self-declared)" if self.self_declared else self.by


@dataclass(frozen=True, kw_only=True)
class StandingStep(Step):
    id: str
    holds: bool
    """False where this assertion has other logic than was decided on."""


@dataclass(frozen=True)
class ProducerEvent(Result):
    kind: str
    """An attempt, a correction, a harvest or a declaration."""
    id: str
    status: str | None
    sequence: int | None
    agent: str | None
    started_at: datetime | None
    ended_at: datetime | None
    control: str | None = None
    reason: str | None = None
    """Why a correction was made."""


@dataclass(frozen=True)
class Explanation(Edge):
    relation: Relation
    meaning: str
    """What its capture method means."""
    evidenced: bool
    blind_spots: tuple[str, ...]
    captured_by: str
    schema_version: str | None
    logic_digest: str | None
    producer_event: ProducerEvent | None
    history: tuple[Step, ...]
    supersedes: tuple[str, ...]
    superseded_by: tuple[str, ...]
    standing: tuple[StandingStep, ...] = ()
    """The decisions about this edge in all its runs."""
    formula: Formula | None = None
    """The SQL that it was read from. None for an edge between whole datasets whose file is not known."""


@dataclass(frozen=True)
class Erased(Result):
    """All that a tombstone holds."""

    id: str
    status: AssertionState
    source: Ref
    target: Ref
    relation: Relation
    occurred_at: datetime
    history: tuple[Step, ...]


def matching_ids(graph: Graph, wanted: str) -> list[str]:
    """The assertions, tombstones, aliases and standing decisions with this IRI, or whose last part starts so."""
    match = _ID.fullmatch(wanted.strip().strip("<>"))
    starts = [f"urn:lineage-kg:{kind}:{match[1]}" for kind in ("assertion", "alias", "decision")] if match else [wanted]
    if match and len(match[1]) == _WHOLE:
        stored = {subject.value for subject, _, _ in querylib.describe(graph.store, starts)}
        return sorted(stored) or [edge.iri for edge in graph.records.load(LineageAssertion, starts[:1])]
    rows = querylib.select_terms(graph.store, "answers/id-prefix", prefix=[literal(start) for start in starts])
    members = graph.records.starting_with(match[1]) if match else []
    return sorted([*members, *(iri for row in rows if (iri := row["record"].value) == wanted or match)])


def find_edge_or_alias(graph: Graph, wanted: str) -> str:
    matches = matching_ids(graph, wanted)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise NotFoundError(f"{wanted!r} starts several ids. Choose one:", matches[:20])
    raise NotFoundError(f"no assertion has the id {wanted!r}. `kg edges` lists the current ones.")


def explain(graph: Graph, wanted: str) -> Explanation | Erased:
    iri = find_edge_or_alias(graph, wanted)
    changes = sorted(graph.linking(StateChange, "changes", [iri]), key=lambda c: list(AssertionState).index(c.state))
    history = [_step(graph, change) for change in changes]
    edge = graph.records.one(LineageAssertion, iri)
    if edge is None:
        return _erased(graph, iri, history)
    [shown], method = present(graph, [edge], as_recorded=True), facts(edge.capture_method)
    logic = logic_of(graph.records, [edge])[iri]
    standing = [
        StandingStep(**vars(_step(graph, found)), id=found.iri, holds=found.covers(edge, logic))
        for found in graph.shared(Standing).on([hop_iri(edge)])
    ]
    if shown.status == AssertionState.CONFIRMED and not history:
        history = [next(step for step in standing if step.holds and step.state is AssertionState.CONFIRMED)]
    return Explanation(
        **vars(shown),
        relation=edge.relation,
        meaning=meaning(edge.capture_method),
        evidenced=method.evidenced,
        blind_spots=method.blind_spots,
        captured_by=edge.captured_by.name,
        schema_version=edge.captured_by.schema_version,
        logic_digest=edge.logic_digest,
        producer_event=_producer_event(graph, edge.produced_by),
        history=(
            Step(AssertionState.ASSERTED, graph.records.recorded_at(iri), edge.captured_by.name),
            *history,
        ),
        supersedes=edge.supersedes,
        superseded_by=tuple(later.iri for later in graph.linking(LineageAssertion, "supersedes", [iri])),
        standing=tuple(standing),
    )


def _step(graph: Graph, change: StateChange | StandingDecision) -> Step:
    at = graph.records.recorded_at(change.iri)
    typed = isinstance(change.reported_by, Agent) and change.authenticated_by is None
    return Step(change.state, at, change.reported_by.name, change.reason, citations(change.evidence), typed)


def _producer_event(graph: Graph, iri: str) -> ProducerEvent | None:
    if attempt := graph.records.one(Attempt, iri):
        times = attempt.started_at, attempt.ended_at
        return ProducerEvent("attempt", attempt.id, attempt.state, attempt.sequence, None, *times)
    if work := graph.records.one(EvidencedActivity, iri):
        why = work.control, work.fragment.reason if work.fragment else None
        return ProducerEvent(work.kind, work.id, None, None, work.agent.name, None, work.occurred_at, *why)
    return None


def _erased(graph: Graph, iri: str, history: list[Step]) -> Erased:
    stone = graph.records.one(Tombstone, iri)
    if iri.startswith(DECISION):
        raise NotFoundError(f"{iri} is a standing decision. `kg explain` shows it with an assertion that it is about.")
    if stone is None:
        raise NotFoundError(f"{iri} is an alias, and no assertion. `kg datasets` shows it.")
    first = Step(AssertionState.ASSERTED, graph.records.recorded_at(iri), None)
    ends = Ref.of(stone.source_dataset.at()), Ref.of(stone.target_dataset.at())
    return Erased(iri, AssertionState.TOMBSTONED, *ends, stone.relation, stone.occurred_at, (first, *history))
