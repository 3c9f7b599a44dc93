"""Assertions as answers show them: with their producer, state and taint."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kg.model.assertions import LineageAssertion, StateChange, grain_of
from kg.model.codes import AssertionState
from kg.model.definitions import Component, ExpectedDerivation
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.references import Endpoint, Evidence
from kg.model.results import Result
from kg.questions.answers import Citation, Edge, Producer, Ref
from kg.questions.decided import Standing
from kg.questions.graph import Graph
from kg.questions.taint import Taint
from kg.questions.walk.hops import CurrentHops, fold
from kg.rdf.ontology import facts


@dataclass(frozen=True)
class Edges(Result):
    edges: tuple[Edge, ...]


@dataclass(frozen=True)
class RepeatedEdge(Edge):
    seen: int
    """How many current assertions state it."""


def current_edges(graph: Graph, runs: Sequence[str] | None = None) -> list[LineageAssertion]:
    if runs is None:
        return graph.load(LineageAssertion, "current-edges", "edge")
    return graph.load(LineageAssertion, "run-edges", "edge", run=runs)


def list_edges(graph: Graph, runs: Sequence[str] | None = None) -> Edges:
    shown = present(graph, current_edges(graph, runs), as_recorded=True)
    return Edges(tuple(sorted(shown, key=lambda edge: edge.order)))


def list_hops(graph: Graph, runs: Sequence[str] | None = None) -> Edges:
    """Each distinct edge once: its latest assertion, and how many there are."""
    hops = CurrentHops(graph).hops if runs is None else fold(current_edges(graph, runs))
    shown = present(graph, [hop.record for hop in hops], as_recorded=True)
    counted = (RepeatedEdge(**vars(edge), seen=hop.seen) for edge, hop in zip(shown, hops, strict=True))
    return Edges(tuple(sorted(counted, key=lambda edge: edge.order)))


def state_of(changes: Iterable[StateChange]) -> AssertionState:
    """The furthest state reached."""
    return max((change.state for change in changes), key=list(AssertionState).index, default=AssertionState.ASSERTED)


def producers(graph: Graph, iris: Iterable[str]) -> dict[str, Producer]:
    """A producer that late evidence has withdrawn is named by its IRI."""
    found = {iri: Producer("attempt", iri, None) for iri in iris}
    tries = graph.rows("attempt-runs", attempt=list(found))
    places = {row["attempt"].value: (row["run"].value, row["task"].value) for row in tries}
    for row in graph.rows("producers", producer=list(found)):
        iri, name = row["producer"].value, row["id"].value
        found[iri] = Producer("attempt", name, *places[iri]) if iri in places else Producer("activity", name, None)
    return found


def present(
    graph: Graph, records: Sequence[LineageAssertion | ExpectedDerivation], *, as_recorded: bool = False
) -> list[Edge]:
    """In the order given. Datasets go by their preferred names, unless `as_recorded`."""
    asserted = [record for record in records if isinstance(record, LineageAssertion)]
    made_by = producers(graph, {edge.produced_by for edge in asserted})
    changes = grouped(graph.linking(StateChange, "changes", [edge.iri for edge in asserted]), lambda c: c.changes)
    for iri, decisions in graph.shared(Standing).covering(asserted, AssertionState.CONFIRMED).items():
        changes[Id(iri)].append(decisions[0].change(iri))
    taint = Taint(graph, asserted)
    expecting = {record.of_component for record in records if isinstance(record, ExpectedDerivation)}
    components = {component.iri: component.name for component in graph.records.load(Component, expecting)}

    def ref(endpoint: Endpoint) -> Ref:
        return Ref.of(endpoint, None if as_recorded else graph.preferred(endpoint.dataset))

    def assertion(edge: LineageAssertion) -> Edge:
        return Edge(
            id=str(edge.iri),
            source=ref(edge.source),
            target=ref(edge.target),
            granularity=edge.granularity,
            mode=edge.dependency_mode,
            subtype=edge.subtype,
            masking=edge.masking,
            capture_method=edge.capture_method,
            confidence=edge.confidence,
            effective_confidence=facts(edge.capture_method).lowest
            if edge.iri in taint.below_boundary
            else edge.confidence,
            manual=edge.manual,
            manual_upstream=edge.iri in taint.below_manual,
            unexplained_upstream=edge.iri in taint.below_unexplained,
            status=state_of(changes[edge.iri]),
            evidence=citations(edge.evidence),
            produced_by=made_by[edge.produced_by],
            inference_rule=edge.inference_rule,
            occurred_at=edge.occurred_at,
        )

    def intention(expected: ExpectedDerivation) -> Edge:
        return Edge(
            id=str(expected.iri),
            source=ref(expected.expected_source),
            target=ref(expected.expected_target),
            granularity=grain_of(expected.expected_source, expected.expected_target),
            mode=expected.expected_mode,
            subtype=expected.expected_subtype,
            masking=None,
            capture_method=None,
            confidence=None,
            effective_confidence=None,
            manual=False,
            manual_upstream=False,
            status="intended",
            evidence=(),
            produced_by=Producer("component", components.get(expected.of_component, expected.of_component), None),
            inference_rule=None,
            occurred_at=None,
        )

    return [assertion(record) if isinstance(record, LineageAssertion) else intention(record) for record in records]


def citations(evidence: Iterable[Evidence]) -> tuple[Citation, ...]:
    return tuple(sorted(map(Citation.of, evidence), key=lambda cited: (cited.kind != "run-report", cited.name)))
