"""What lies below a manual step or a boundary node. It is worked out at question time, so no record changes."""

from collections.abc import Callable, Collection, Iterator

from kg.model.assertions import LineageAssertion
from kg.model.grouping import grouped, reachable
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.hops import CurrentHops, Direction, Place, fold
from kg.questions.walk.order import Certainty
from kg.questions.walk.paths import Arrival, Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import ANY_GRAIN, Step, Steps
from kg.questions.walk.timeline import Timeline


class Taint:
    """Taint follows edges of every grain and method: a flag too many is safer than one too few."""

    def __init__(self, graph: Graph, edges: Collection[LineageAssertion]) -> None:
        self._graph, self._timeline = graph, Timeline(graph)
        self._edges = {edge: Place(graph.naming.meant(edge.source.dataset, edge.occurred_at)) for edge in edges}
        corrected = set(map(graph.preferred, graph.load(DatasetReference, "manual-sources", "source") if edges else ()))
        sources = {place.dataset for place in self._edges.values()}
        # Taint matters only above the edges that are shown.
        self._within = reachable(sources, self._feeders) if corrected or (edges and graph.boundaries) else set()
        self.below_manual = self._below(corrected, _is_manual)
        self.below_boundary = self._below(graph.boundaries.keys(), lambda _: True)
        self.below_boundary |= {edge.iri for edge, place in self._edges.items() if place.dataset in graph.boundaries}

    def _feeders(self, datasets: set[DatasetReference]) -> Iterator[DatasetReference]:
        """With the other names of their tables, under which a walk may meet them."""
        graph, naming = self._graph, self._graph.naming
        yield from map(
            graph.preferred, graph.load(DatasetReference, "feeders", "source", target=graph.by_iri(datasets))
        )
        for dataset in datasets:
            yield from naming.shared_names(dataset)
            yield from (graph.preferred(place) for _, place in naming.shared.get(dataset, ()))
        yield from (new for old, new in graph.moves if old in datasets)

    def _below(self, origins: Collection[DatasetReference], first: Callable[[Step], bool]) -> set[str]:
        """The edges that can have read what left the origins by one of the first steps."""
        routes = Routes.explore(
            Steps(self._graph, CurrentHops(self._graph), Direction.DOWN, ANY_GRAIN),
            (Place(dataset) for dataset in origins if dataset in self._within),
            keep=lambda steps: (step for step in steps if step.to.dataset in self._within),
        )
        paths = Paths(self._timeline, routes, least=Certainty.POSSIBLE, first=first)
        waiting = {edge: place for edge, place in self._edges.items() if place in routes.depths}
        tainted: set[str] = set()

        def untainted(arrivals: list[Arrival]) -> set[Place]:
            at = grouped(arrivals, lambda arrival: arrival.step.to)
            for edge, place in list(waiting.items()):
                if at[place] and self._read_any(paths, edge, at[place]):
                    tainted.add(edge.iri)
                    del waiting[edge]
            return set(waiting.values())

        untainted(paths.find(untainted))
        return tainted

    def _read_any(self, paths: Paths, edge: LineageAssertion, arrivals: list[Arrival]) -> bool:
        [hop] = fold([edge])
        step = Step(self._edges[edge], hop, Place(self._graph.preferred(edge.target.dataset)), hop.evidenced)
        junctions = (paths.cross(a.trail, t)[0] for t in paths.transfers(step, hop.sightings) for a in arrivals)
        return any(junction.certainty >= Certainty.POSSIBLE for junction in junctions)


def _is_manual(step: Step) -> bool:
    return isinstance(step.hop.record, LineageAssertion) and step.hop.record.manual
