"""Where work that did not succeed may have left tagged values in clear. It has no edges, so no path shows that."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from kg.index import querylib, repeats
from kg.model.grouping import grouped, reachable, sets_by_key
from kg.model.references import DatasetReference
from kg.model.runs import Attempt, PossibleWrite
from kg.questions.graph import Graph
from kg.questions.spread import Spread, unmasked_routes
from kg.questions.standing.feeds import overlap
from kg.questions.walk.hops import Hops, Place
from kg.questions.walk.order import Instant
from kg.questions.walk.timeline import Contents
from kg.questions.walk.writes import unknown_write


def spilled(graph: Graph, hops: Hops, values: Spread, masked: set[Place], look: Instant | None) -> set[Place]:
    """Those of some `masked` places that may hold such values at `look`, or else at any time."""
    if not (masked and graph.repeats("spills", graph.all_names({place.dataset for place in values.routes.depths}))):
        return set()
    ever = Spread(graph, hops, set(values.routes.starts), None, steering=False) if look else values
    clear, done = ever.in_clear(timed=True), set[Place]()
    bearing = _bearing(graph, hops, clear, masked)
    targets = graph.all_names({place.dataset for place in bearing})
    rows = list(querylib.select(graph.store, "repeats/spills", target=targets))
    failures = grouped(rows, lambda row: row["owner"].value)
    held: dict[Place, list[Contents]] = defaultdict(list)
    while new := clear - done:
        done |= new
        sources = _by_name(graph, new)
        copied = {
            (row["record"].value, said.get("intoColumn"))
            for name in sources
            for row in failures[name]
            if any(_copied_from(said := repeats.values_of("spills", row), sources))
        }
        if found := [(place, contents) for place, contents in _left(graph, copied) if place in bearing]:
            for place, contents in found:
                held[place].append(contents)
            clear |= Spread(graph, hops, set(held), None, steering=False).left_in_clear(held)
    left = Spread(graph, hops, set(held), look, steering=False).left_in_clear(held) if held else set()
    # Values that may be in any column of a table may be in the one that another path masks.
    return {place for place in masked if place in left or Place(place.dataset) in left}


def _bearing(graph: Graph, hops: Hops, clear: set[Place], masked: set[Place]) -> set[Place]:
    """The places at which a spill would matter. This goes by names, so that the failures elsewhere are never read."""
    links: set[tuple[Place, Place]] = set()
    spills: set[Place] = set()

    def onward(places: set[Place]) -> Iterable[Place]:
        sources = _by_name(graph, places)
        found = {
            (Place(target, said.get("intoColumn")), source)
            for said, _, _ in graph.repeats("spills", sources)
            for source in _copied_from(said, sources)
            for name in graph.records.load(DatasetReference, [said["target"]])
            for target in graph.naming.places(name)
        }
        routes = unmasked_routes(graph, hops, new := {target for target, _ in found} - spills)
        # What is in clear anyway can be spilled further, whatever was spilled into it.
        links.update((target, source) for target, source in found if source not in clear)
        links.update((step.to, step.near) for step in routes.all_steps)
        spills.update(new)
        return routes.reached(lambda _: True)

    reachable(clear, onward)
    earlier, goals = sets_by_key(links), masked | {Place(place.dataset) for place in masked}
    bearing = reachable(goals, lambda places: (before for place in places for before in earlier[place]))
    return spills & bearing


def _by_name(graph: Graph, places: Collection[Place]) -> Mapping[str, set[Place]]:
    """Under the IRI of each name by which failed work may have read them."""
    by_table = grouped(places, lambda place: place.dataset)
    return sets_by_key((name, p) for table, own in by_table.items() for name in graph.all_names([table]) for p in own)


def _copied_from(spill: Mapping[str, str], sources: Mapping[str, set[Place]]) -> Iterator[Place]:
    return (place for place in sources[spill["owner"]] if overlap(spill.get("fromColumn"), place.column))


def _left(graph: Graph, copied: set[tuple[str, str | None]]) -> Iterator[tuple[Place, Contents]]:
    """What some possible writes may have left, each in a column or in any."""
    columns = sets_by_key(copied)
    writes = graph.records.load(PossibleWrite, sorted(columns))
    begun = {a.iri: a.started_at for a in graph.records.load(Attempt, {left.bound_to for left in writes})}
    for left in writes:
        target, ended = graph.naming.meant(left.may_have_written.dataset, left.occurred_at), left.occurred_at
        write = unknown_write(target, left.bound_to, min(begun.get(left.bound_to) or ended, ended), ended, None)
        yield from ((Place(target, column), Contents(write, column)) for column in columns[left.iri])
