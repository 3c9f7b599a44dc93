"""What lies below a manual step, an unexplained write or a boundary node. It is worked out at question time."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from kg.model.assertions import LineageAssertion
from kg.model.grouping import grouped, reachable
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs, Unjoined
from kg.questions.logs.upstream import feeders
from kg.questions.walk.hops import CurrentHops, Direction, Place, fold
from kg.questions.walk.order import Certainty
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import ANY_GRAIN, Step, Steps
from kg.questions.walk.timeline import Contents, Timeline
from kg.questions.walk.trails import Arrival, Trail


class Taint:
    """Taint follows edges of every grain and method: a flag too many is safer than one too few."""

    def __init__(self, graph: Graph, edges: Collection[LineageAssertion]) -> None:
        self._graph, self._timeline = graph, Timeline(graph)
        self._edges = {edge: Place(graph.naming.meant(edge.source.dataset, edge.occurred_at)) for edge in edges}
        corrected = set(map(graph.preferred, graph.load(DatasetReference, "manual-sources", "source") if edges else ()))
        sources = {place.dataset for place in self._edges.values()}
        # Taint matters only above the edges that are shown.
        logs = graph.shared(Logs)
        is_needed = corrected or (edges and (graph.boundaries or logs.show_any))
        self._within = reachable(sources, partial(feeders, graph)) if is_needed else set()
        logged = grouped(logs.into(self._within) if is_needed else (), lambda each: each.is_unexplained)
        self.below_unexplained = self._below_logged(logged[True])
        self.below_manual = self._below(corrected, _is_manual) | self._below_logged(logged[False])
        self.below_manual |= self.below_unexplained
        self.below_boundary = self._below(graph.boundaries.keys(), lambda _: True)
        self.below_boundary |= {edge.iri for edge, place in self._edges.items() if place.dataset in graph.boundaries}

    def _below_logged(self, writes: Iterable[Unjoined]) -> set[str]:
        """Such a write may have no edge at all, so its taint starts from the contents that it left."""
        left = (Contents(write) for each in writes for write in self._graph.shared(Logs).writes(each))
        held = grouped(left, lambda contents: Place(contents.write.dataset))
        return self._below([place.dataset for place in held], lambda _: True, held) if held else set()

    def _below(
        self,
        origins: Collection[DatasetReference],
        first: Callable[[Step], bool],
        held: Mapping[Place, Sequence[Contents]] | None = None,
    ) -> set[str]:
        """The edges that can have read what left the origins by one of the first steps, or what they `held`."""
        routes = Routes.explore(
            Steps(self._graph, CurrentHops(self._graph), Direction.DOWN, ANY_GRAIN),
            (Place(dataset) for dataset in origins if dataset in self._within),
            keep=lambda steps: (step for step in steps if step.to.dataset in self._within),
        )
        paths = Paths(self._timeline, routes, least=Certainty.POSSIBLE, first=first, held=held)
        waiting = {edge: place for edge, place in self._edges.items() if place in routes.depths}
        tainted: set[str] = set()

        def untainted(arrivals: list[Arrival]) -> set[Place]:
            at = grouped(arrivals, lambda arrival: arrival.step.to)
            for edge, place in list(waiting.items()):
                trails = [*(a.trail for a in at[place]), *(Trail((own,)) for own in (held or {}).get(place, ()))]
                if trails and self._read_any(paths, edge, trails):
                    tainted.add(edge.iri)
                    del waiting[edge]
            return set(waiting.values())

        untainted(paths.find(untainted))
        return tainted

    def _read_any(self, paths: Paths, edge: LineageAssertion, trails: list[Trail]) -> bool:
        [hop] = fold([edge])
        step = Step(self._edges[edge], hop, Place(self._graph.preferred(edge.target.dataset)), hop.evidenced)
        junctions = (paths.cross(trail, t)[0] for t in paths.transfers(step, hop.sightings) for trail in trails)
        return any(junction.certainty >= Certainty.POSSIBLE for junction in junctions)


def _is_manual(step: Step) -> bool:
    return isinstance(step.hop.record, LineageAssertion) and step.hop.record.manual
