"""What a reader of a trace must know, and its edges do not show."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from kg.model.assertions import LineageAssertion
from kg.model.codes import Mode
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.checks import failed_checks_on
from kg.questions.decided import retractions_near
from kg.questions.graph import Graph
from kg.questions.logs.own import outside_writes
from kg.questions.logs.upstream import look_at
from kg.questions.scope import RunScope
from kg.questions.standing.feeds import overlap
from kg.questions.standing.retractions import retractions_where
from kg.questions.trace import Trace, TraceOptions
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant


def with_cautions(graph: Graph, found: Trace, options: TraceOptions) -> Trace:
    """Downstream, only the start's checks and writes count, since it passes them on."""
    if options.intended:
        return found
    start, dataset = found.start, DatasetReference(found.start.namespace, found.start.name)
    look = Instant.parse(options.at) or look_at(graph, dataset, start.snapshot, None)
    behind = found.nodes if found.direction == "upstream" else ()
    return replace(
        found,
        retracted=retracted_on_the_way(graph, [found], options),
        failed_checks=failed_checks_on(graph, [start, *behind], look),
        outside_writes=outside_writes(graph, Place(dataset, start.column), look),
    )


def retracted_on_the_way(graph: Graph, traces: Iterable[Trace], options: TraceOptions) -> tuple[str, ...]:
    """The retracted edges that the walks would have come to next. It may name one too many, where times differ."""
    reached = grouped(
        ((found, ref) for found in traces for ref in (found.start, *found.nodes)),
        lambda pair: DatasetReference(pair[1].namespace, pair[1].name),
    )
    look = Instant.parse(options.at)

    @cache
    def attempts(run: str) -> set[str]:
        return RunScope(graph, run).producers

    def is_next(edge: LineageAssertion, found: Trace, column: str | None, snapshot: str | None) -> bool:
        near = edge.target if found.direction == "upstream" else edge.source
        if found.start.column is None and edge.source.field_name is not None:
            return False
        return overlap(near.field_name, column) and (None in (snapshot, near.snapshot) or snapshot == near.snapshot)

    def bears(edge: LineageAssertion) -> bool:
        if options.run is not None and edge.produced_by not in attempts(options.run):
            return False
        if look and edge.occurred_at > look.ended:
            return False
        if options.values and edge.dependency_mode is Mode.INDIRECT:
            return False
        return any(
            found.direction == direction and is_next(edge, found, ref.column, ref.snapshot)
            for direction, near in (("upstream", edge.target), ("downstream", edge.source))
            for place in graph.naming.places(near.dataset)
            for found, ref in reached.get(place, ())
        )

    ends = {"target" if found.direction == "upstream" else "source" for own in reached.values() for found, _ in own}
    return tuple(sorted(retractions_where(graph, retractions_near(graph, list(reached), ends), bears)))
