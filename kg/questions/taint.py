"""What lies below a manual step or a boundary node. It is worked out at question time, so no record changes."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from kg.model.assertions import LineageAssertion
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.hops import CurrentHops, Direction, Place, Sighting, read_history
from kg.questions.walk import ANY_GRAIN, steps_from


class Taint:
    """Taint follows edges of every grain and method: a flag too many is safer than one too few."""

    def __init__(self, graph: Graph, edges: Collection[LineageAssertion]) -> None:
        self._graph = graph
        self._touched: dict[DatasetReference, dict[str | None, datetime]] = defaultdict(dict)
        """For each dataset and snapshot, since when a person's work can be in it."""
        self._bounded: set[DatasetReference] = set()
        manual = graph.load(LineageAssertion, "manual-edges", "edge") if edges else []
        if manual or (edges and graph.boundaries):
            feeds = self._ancestry({graph.preferred(edge.source.dataset) for edge in edges})
            self._spread_boundaries(feeds)
            self._spread_manual(manual, feeds.keys())

    def below_boundary(self, edge: LineageAssertion) -> bool:
        return self._graph.preferred(edge.source.dataset) in self._bounded

    def below_manual(self, edge: LineageAssertion) -> bool:
        return self._reads_touched(self._graph.preferred(edge.source.dataset), Sighting.of(edge))

    def _reads_touched(self, dataset: DatasetReference, read: Sighting) -> bool:
        pin = read.source_snapshot
        return any(
            pin == snapshot if pin and snapshot else since <= read.ended
            for snapshot, since in self._touched.get(dataset, {}).items()
        )

    def _ancestry(self, datasets: set[DatasetReference]) -> dict[DatasetReference, set[DatasetReference]]:
        """These datasets and all above them, each with those among them that it feeds."""
        graph = self._graph
        feeds: dict[DatasetReference, set[DatasetReference]] = {dataset: set() for dataset in datasets}
        while datasets:
            targets = graph.by_iri(datasets)
            pairs = [(row["source"].value, row["target"].value) for row in graph.rows("feeders", target=targets)]
            loaded = graph.records.load(DatasetReference, {source for source, _ in pairs})
            sources: dict[str, DatasetReference] = {dataset.iri: graph.preferred(dataset) for dataset in loaded}
            datasets = set(sources.values()) - feeds.keys()
            for source, target in pairs:
                feeds.setdefault(sources[source], set()).add(targets[target])
        return feeds

    def _spread_boundaries(self, feeds: dict[DatasetReference, set[DatasetReference]]) -> None:
        frontier = feeds.keys() & self._graph.boundaries.keys()
        while frontier:
            self._bounded |= frontier
            frontier = {fed for dataset in frontier for fed in feeds[dataset]} - self._bounded

    def _spread_manual(self, manual: list[LineageAssertion], within: Collection[DatasetReference]) -> None:
        graph, hops = self._graph, CurrentHops(self._graph)
        writes = [(graph.preferred(edge.target.dataset), Sighting.of(edge)) for edge in manual]
        while changed := {Place(d) for d, write in writes if d in within and self._touch(d, write)}:
            found = steps_from(graph, hops, changed, Direction.DOWN, ANY_GRAIN)
            read_history(graph, [hop for steps in found.values() for hop, to in steps if to.dataset in within])
            writes = [
                (to.dataset, sighting)
                for place, steps in found.items()
                for hop, to in steps
                for sighting in hop.sightings
                if self._reads_touched(place.dataset, sighting)
            ]

    def _touch(self, dataset: DatasetReference, write: Sighting) -> bool:
        known = self._touched[dataset].get(write.target_snapshot)
        if known is None or write.begun < known:
            self._touched[dataset][write.target_snapshot] = write.begun
            return True
        return False
