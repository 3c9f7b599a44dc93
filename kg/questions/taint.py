"""What lies below a manual step or a boundary node. It is worked out at question time, so no record changes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.hops import CurrentHops, Direction, Hop, Place, Sighting, read_earliest, read_history
from kg.questions.walk import ANY_GRAIN, steps_from

_ALWAYS = datetime.min.replace(tzinfo=UTC)


class _Mark(NamedTuple):
    dataset: DatasetReference
    snapshot: str | None
    since: datetime


class Taint:
    """Taint follows edges of every grain and method: a flag too many is safer than one too few."""

    def __init__(self, graph: Graph, edges: Collection[LineageAssertion]) -> None:
        manual = graph.load(LineageAssertion, "manual-edges", "edge") if edges else []
        sources = {graph.preferred(edge.source.dataset) for edge in edges}
        within = _ancestry(graph, sources) if manual or (edges and graph.boundaries) else set()
        hops = CurrentHops(graph)
        by_hand = [_Mark(graph.preferred(e.target.dataset), e.target.snapshot, Sighting.of(e).begun) for e in manual]
        unseen = [_Mark(dataset, None, _ALWAYS) for dataset in within if dataset in graph.boundaries]
        self.below_manual = _Spread(graph, hops, within, by_hand).reaches
        self.below_boundary = _Spread(graph, hops, within, unseen).reaches


def _ancestry(graph: Graph, datasets: set[DatasetReference]) -> set[DatasetReference]:
    """These datasets and all above them. Taint need not be followed anywhere else."""
    found, frontier = set(datasets), datasets
    while frontier:
        feeders = graph.load(DatasetReference, "feeders", "source", target=graph.by_iri(frontier))
        frontier = set(map(graph.preferred, feeders)) - found
        found |= frontier
    return found


class _Spread:
    """For each dataset and snapshot, since when the taint can be in it."""

    def __init__(self, graph: Graph, hops: CurrentHops, within: set[DatasetReference], marks: list[_Mark]) -> None:
        self._graph = graph
        self._since: dict[DatasetReference, dict[str | None, datetime]] = defaultdict(dict)
        while changed := {Place(mark.dataset) for mark in marks if mark.dataset in within and self._note(mark)}:
            found = steps_from(graph, hops, changed, Direction.DOWN, ANY_GRAIN)
            steps = [(place, hop, to) for place in changed for hop, to in found[place] if to.dataset in within]
            read_earliest(graph, [hop for _, hop, _ in steps])
            read_history(graph, [hop for _, hop, _ in steps if _is_pinned(hop)])
            marks = [mark for place, hop, to in steps for mark in self._carried(place.dataset, hop, to.dataset)]

    def reaches(self, edge: LineageAssertion) -> bool:
        return self._is_read(self._graph.preferred(edge.source.dataset), Sighting.of(edge))

    def _note(self, mark: _Mark) -> bool:
        known = self._since[mark.dataset].get(mark.snapshot)
        if known is None or mark.since < known:
            self._since[mark.dataset][mark.snapshot] = mark.since
        return known is None or mark.since < known

    def _is_read(self, dataset: DatasetReference, read: Sighting) -> bool:
        pin, marks = read.source_snapshot, self._since.get(dataset, {})
        return (pin in marks and pin is not None) or any(
            since <= read.ended for snapshot, since in marks.items() if pin is None or snapshot is None
        )

    def _carried(self, source: DatasetReference, hop: Hop, target: DatasetReference) -> Iterator[_Mark]:
        tainted = [sighting for sighting in hop.sightings if self._is_read(source, sighting)]
        yield from (_Mark(target, sighting.target_snapshot, sighting.begun) for sighting in tainted)
        if tainted and len(hop.sightings) < hop.seen:
            # The repeats between a hop's first and last were not read. Any of them may have carried it.
            yield _Mark(target, None, max(min(self._since[source].values()), min(s.begun for s in hop.sightings)))


def _is_pinned(hop: Hop) -> bool:
    return any(sighting.source_snapshot or sighting.target_snapshot for sighting in hop.sightings)
