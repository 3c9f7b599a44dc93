"""What the definitions expect."""

from collections.abc import Collection
from datetime import datetime

from kg.model.codes import DefinitionState
from kg.model.definitions import Component, ExpectedDerivation
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.hops import Hop, ListedHops
from kg.rdf.ontology import codes

_UNRELEASED = (DefinitionState.DRAFT, DefinitionState.REVIEWED, DefinitionState.APPROVED)
_OUTGOING = (DefinitionState.DEPRECATED, DefinitionState.RETIRED)


def standing_definitions(graph: Graph) -> list[str]:
    """For each pipeline the version reported last, with those in force before drafts and outgoing ones."""
    best: dict[tuple[str, str], tuple[bool, datetime, str]] = {}
    for row in graph.rows("definition-reports"):
        in_force = codes(DefinitionState)[str(row["state"])] not in _UNRELEASED + _OUTGOING
        candidate = in_force, parse_time(row["occurred"].value), row["definition"].value
        pipeline = row["namespace"].value, row["pipeline"].value
        best[pipeline] = max(best.get(pipeline, candidate), candidate)
    return [definition for _, _, definition in best.values()]


def expected_derivations(graph: Graph, components: Collection[Component]) -> list[ExpectedDerivation]:
    return graph.linking(ExpectedDerivation, "of_component", [component.iri for component in components])


def intended_hops(graph: Graph, definitions: Collection[str] | None = None) -> ListedHops:
    chosen = standing_definitions(graph) if definitions is None else definitions
    components = graph.linking(Component, "in_definition", chosen)
    return ListedHops(graph, map(Hop.intended, expected_derivations(graph, components)))
