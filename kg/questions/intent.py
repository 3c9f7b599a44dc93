"""What the definitions expect."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from kg.model.codes import DefinitionState
from kg.model.definitions import Component, ExpectedDerivation
from kg.model.grouping import reachable
from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.hops import Hop
from kg.questions.walk.indexed import IndexedHops
from kg.rdf.ontology import codes
from kg.sparql.protocol import Row

_NOT_IN_FORCE = (DefinitionState.DRAFT, DefinitionState.REVIEWED, DefinitionState.APPROVED, DefinitionState.DEPRECATED)


def definition_reports(graph: Graph) -> list[Row]:
    return graph.shared(_reports)


def _reports(graph: Graph) -> list[Row]:
    return list(graph.rows("definition-reports"))


def standing_definitions(graph: Graph) -> list[str]:
    """For each pipeline the version reported last, with those in force before drafts and deprecated ones.

    A version that anyone reported as retired never stands, though a producer may go on reporting it.
    """
    rows, states = definition_reports(graph), codes(DefinitionState)

    def version(row: Row) -> tuple[str, ...]:
        return tuple(row[part].value for part in ("namespace", "pipeline", "version"))

    retired = {
        version(row)
        for row in rows
        if DefinitionState.RETIRED in (states.get(str(row["state"])), states.get(str(row["reported"])))
    }
    best: dict[tuple[str, str], tuple[bool, datetime, str]] = {}
    for row in (row for row in rows if version(row) not in retired):
        in_force = states[str(row["state"])] not in _NOT_IN_FORCE
        candidate = in_force, parse_time(row["occurred"].value), row["definition"].value
        pipeline = row["namespace"].value, row["pipeline"].value
        best[pipeline] = max(best.get(pipeline, candidate), candidate)
    return [definition for _, _, definition in best.values()]


def intended_hops(graph: Graph, definitions: Collection[str] | None = None) -> IndexedHops:
    chosen = standing_definitions(graph) if definitions is None else definitions
    components = graph.linking(Component, "in_definition", chosen)
    return _as_hops(graph, expected_rows(graph, "component-edges", [component.iri for component in components]))


def expected_rows(graph: Graph, query: str, components: Collection[str]) -> Iterator[Row]:
    """The rows of a query on what some components are expected to derive. It takes either them or those records.

    Each run adds a task to each component. Where those far outnumber all expected derivations, they are passed over.
    """
    half = sum(int(row["number"].value) for row in graph.rows("component-links", component=components)) // 2
    if graph.has_more(ExpectedDerivation, than=half):
        return graph.rows(query, component=components)
    return graph.rows(query, record=[row["record"].value for row in graph.rows("expected-of", component=components)])


def intended_tables_upstream(
    graph: Graph, targets: Iterable[DatasetReference], definitions: Collection[str] | None = None
) -> IndexedHops:
    """At least the hops between whole tables that lead to the targets. The rest of a large project is not read."""
    chosen, rows = set(standing_definitions(graph) if definitions is None else definitions), list[Row]()

    def sources(datasets: set[DatasetReference]) -> Iterable[DatasetReference]:
        names = graph.by_iri([*datasets, *(name for d in datasets for name in graph.naming.shared_names(d))])
        found = [row for row in graph.rows("expected-into", target=names) if row["definition"].value in chosen]
        rows.extend(found)
        return map(graph.preferred, graph.records.load(DatasetReference, {row["source"].value for row in found}))

    reachable(targets if chosen else (), sources)
    return _as_hops(graph, rows)


def _as_hops(graph: Graph, rows: Iterable[Row]) -> IndexedHops:
    return IndexedHops(graph, rows, lambda iris: map(Hop.intended, graph.records.load(ExpectedDerivation, iris)))
