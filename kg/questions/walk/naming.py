"""Hops between the tables that their names stood for at the time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from kg.model.codes import Granularity
from kg.model.grouping import reachable
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.hops import Direction, Hop, Hops, Place, Sighting, narrowed, read_history
from kg.questions.walk.timeline import Timeline


class NamedHops:
    """Mostly each hop stays as it is. Three kinds do not:

    - A hop whose end is a name that pointed at several places is split, by the place of its time.
    - A view that follows a renamed source gets one more hop, from the new name.
    - The edge of a rename is left out where its two names are taken for one dataset.
    """

    def __init__(self, graph: Graph, hops: Hops) -> None:
        self._graph, self._hops, self._timeline = graph, hops, Timeline(graph)
        self._resolved: dict[Hop, list[Hop]] = {}
        self._earlier: dict[DatasetReference, set[DatasetReference]] = defaultdict(set)
        for old, new in graph.moves:
            self._earlier[new].add(old)

    def touching(self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]) -> Iterable[Hop]:
        if not (self._earlier or self._graph.naming.shared):
            return self._hops.touching(places, direction, grains)
        others = {place._replace(dataset=name) for place in places for name in self._names(place.dataset, direction)}
        hops = list(self._hops.touching({*places, *others}, direction, grains))
        for hop in (hop for hop in hops if hop not in self._resolved):
            self._resolved[hop] = [found for part in self._split(hop) for found in self._across_renames(part)]
        return [found for hop in hops for found in self._resolved[hop]]

    def _names(self, dataset: DatasetReference, direction: Direction) -> set[DatasetReference]:
        earlier = self._earlier if direction is Direction.DOWN else {}
        names = reachable([dataset], lambda found: (name for known in found for name in earlier.get(known, ())))
        return names.union(self._graph.naming.shared_names(dataset))

    def _split(self, hop: Hop) -> Iterator[Hop]:
        graph, naming = self._graph, self._graph.naming
        if not hop.sightings or not (hop.source.dataset in naming.shared or hop.target.dataset in naming.shared):
            yield hop
            return
        read_history(graph, [hop])
        parts: dict[tuple[DatasetReference, ...], list[Sighting]] = defaultdict(list)
        for sighting in sorted(hop.sightings, key=lambda sighting: sighting.edge):
            parts[tuple(naming.meant(end.dataset, sighting.ended) for end in (hop.source, hop.target))].append(sighting)
        for (source, target), sightings in parts.items():
            ends = replace(hop.source, dataset=source), replace(hop.target, dataset=target)
            yield replace(narrowed(graph, hop, sightings), source=ends[0], target=ends[1])

    def _across_renames(self, hop: Hop) -> Iterator[Hop]:
        graph, timeline = self._graph, self._timeline
        source, target = graph.preferred(hop.source.dataset), graph.preferred(hop.target.dataset)
        if source == target and any(
            (w.renamed_from, w.affects) == (hop.source.dataset, hop.target.dataset) for w in graph.renames
        ):
            return
        yield hop
        if source in graph.former_names and any(w.record.follows_renames for w in timeline.writes.into(target)):
            read_history(graph, [hop])
            later: dict[DatasetReference, list[Sighting]] = defaultdict(list)
            for sighting in sorted(hop.sightings, key=lambda sighting: sighting.edge):
                for view in (write for write in timeline.writes.behind(hop, sighting) if write.record.follows_renames):
                    for name in {held.write.dataset for held in timeline.names_after(view, source)} - {source}:
                        later[name].append(sighting)
            for name, sightings in later.items():
                yield replace(narrowed(graph, hop, set(sightings)), source=replace(hop.source, dataset=name))
