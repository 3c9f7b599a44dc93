"""Where work that did not succeed may have left tagged values in clear. It has no edges, so no path shows that."""

from collections import defaultdict
from collections.abc import Iterator

from kg.index import repeats
from kg.model.grouping import grouped
from kg.model.runs import Attempt, PossibleFlow, PossibleWrite
from kg.questions.graph import Graph
from kg.questions.spread import Spread
from kg.questions.standing.feeds import overlap
from kg.questions.walk.hops import Hops, Place
from kg.questions.walk.order import Instant
from kg.questions.walk.timeline import Contents
from kg.questions.walk.writes import unknown_write


def spilled(graph: Graph, hops: Hops, values: Spread, marked: set[Place], look: Instant | None) -> set[Place]:
    """The places that may hold such values at `look`, or else at any time. `values` is the spread of `marked` then."""
    if not graph.repeats("failed-reads", graph.by_iri(place.dataset for place in values.routes.depths)):
        return set()
    reads = grouped(repeats.rows(graph.store, "failed-reads"), lambda row: row["owner"].value)
    ever = Spread(graph, hops, marked, None, steering=False) if look else values
    held: dict[Place, list[Contents]] = defaultdict(list)
    clear, done = ever.in_clear(timed=True), set[Place]()
    while new := clear - done:
        done |= new
        attempts = {row["attempt"].value for name in graph.by_iri({p.dataset for p in new}) for row in reads[name]}
        if found := list(_left(graph, attempts, new)):
            for contents in found:
                held[Place(contents.write.dataset, contents.column)].append(contents)
            clear |= Spread(graph, hops, set(held), None, steering=False).left_in_clear(held)
    left = Spread(graph, hops, set(held), look, steering=False).left_in_clear(held) if held else set()
    # Values that may be in any column of a table may be in the one that another path masks.
    return left | {place for place in values.reached | values.present if Place(place.dataset) in left}


def _left(graph: Graph, attempts: set[str], sources: set[Place]) -> Iterator[Contents]:
    """What these attempts may have copied from some places."""
    by_table, names = grouped(sources, lambda place: place.dataset), graph.by_iri({p.dataset for p in sources})
    begun = {attempt.iri: attempt.started_at for attempt in graph.records.load(Attempt, attempts)}
    for left in graph.linking(PossibleWrite, "bound_to", attempts):
        target, ended = graph.naming.meant(left.may_have_written.dataset, left.occurred_at), left.occurred_at
        write = unknown_write(target, left.bound_to, min(begun.get(left.bound_to) or ended, ended), ended, None)
        if not left.may_have_used:
            # What it did with its inputs is not known.
            yield Contents(write)
        for flow in left.may_have_used:
            if isinstance(flow, PossibleFlow) and flow.in_clear and flow.flows_from in names:
                places = by_table[names[flow.flows_from]]
                yield from (Contents(write, flow.into_column) for p in places if overlap(flow.from_column, p.column))
