"""Paths that suggest a dependency and do not prove it. Each starts at the source, ends at the target, and joins up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal, NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.codes import CaptureMethod, Granularity
from kg.model.definitions import ExpectedDerivation
from kg.model.grouping import grouped, reachable
from kg.questions.assumptions import doubt
from kg.questions.graph import Graph
from kg.questions.walk.columns import other_names
from kg.questions.walk.detail import Across
from kg.questions.walk.hops import CurrentHops, Direction, ListedHops, Listing, Place
from kg.questions.walk.order import Certainty, Instant
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import DATASETS, FIELDS, Step, steps_at
from kg.questions.walk.timeline import Junction, Timeline
from kg.questions.walk.trails import Arrival
from kg.questions.walk.writes import Write

LeadKind = Literal[
    "declared", "inferred", "intended", "other-grain", "out-of-time-order", "replaced", "uncertain", "look-alike"
]


class Route(NamedTuple):
    kind: LeadKind
    edges: Sequence[LineageAssertion | ExpectedDerivation]
    reason: str | None = None


@dataclass(frozen=True)
class Between:
    """The routes between the two ends of a question."""

    graph: Graph
    hops: CurrentHops | Listing
    targets: Sequence[Place]
    """The target, and the name that it has now if it was renamed."""
    source: Place
    grains: Sequence[Granularity]
    rename: Write | None = None
    """The one that gave the target its new name. Before it, that name stood for some other table."""

    def upstream(self) -> Routes:
        return Routes.explore(steps_at(self.graph, self.hops, Direction.UP, self.grains), self.targets)

    def from_source(self, upstream: Routes | None = None) -> Routes:
        """From the source down to the target."""
        upstream, source = upstream or self.upstream(), self.source
        starts = [p for p in upstream.depths if p.dataset == source.dataset and source.column in (None, p.column)]
        whole = Place(source.dataset)
        others = other_names(self.graph, source, upstream.depths)
        routes = upstream.back_from([*starts, whole, *others] if source.column else starts)
        if source.column:
            # An edge that names no columns, such as that of a rename, starts from each of them.
            unnamed = [step._replace(near=source) for step in routes.steps[whole] if step.across]
            unnamed += (step.by_other_name(source) for other in others for step in routes.steps[other])
            routes.steps[source] = [*routes.steps.get(source, ()), *unnamed]
            routes.starts = [source]
        return routes

    def ends(
        self, paths: Paths, look: Instant | None, enough: Certainty = Certainty.SURE
    ) -> list[tuple[Junction, Arrival]]:
        """The paths into the target, the surest first, with how sure it is that it holds what they bring at a time.

        The search may stop at one that is sure `enough`.
        """
        tries = count()

        def is_end(arrival: Arrival) -> bool:
            rename, write = self.rename, arrival.transfer.write
            earlier = rename and write.dataset == rename.dataset and paths.timeline.order.before(write, rename)
            return arrival.step.to in self.targets and not earlier

        def judged(arrivals: list[Arrival]) -> list[tuple[Junction, Arrival]]:
            found = [(paths.held_at(a, look), a) for a in arrivals if is_end(a)]
            return sorted(found, key=lambda end: -end[0].certainty)

        def unsettled(arrivals: list[Arrival]) -> Sequence[Place]:
            # Nearly any assertions make a cut path. One look back makes that the latest.
            least = enough if next(tries) else Certainty.SURE
            return () if any(held.certainty >= least for held, _ in judged(arrivals)[:1]) else self.targets

        return judged(paths.find(unsettled, look))

    def leads(self, look: Instant | None) -> list[Route]:
        """Of each kind the shortest."""
        routes = self.from_source()
        found = list(self.by_names(routes))
        if found and found[0].kind == "out-of-time-order":
            timed = self._by_time(routes, look)
            found = [timed, *(lead for lead in found if lead.kind != found[0].kind)] if timed else found
        if not found and self.grains == DATASETS and self._may_join():
            by_columns = replace(self, grains=FIELDS).by_names()
            found = [Route(_weakness(lead.edges) or "other-grain", lead.edges) for lead in by_columns]
        if not found and self.graph.lookalike_places:
            reason = "it joins up only if names that look alike are one place"
            found = [Route("look-alike", lead.edges, reason) for lead in self._with_lookalikes().by_names()]
        return [same[0] for same in grouped(found, lambda lead: lead.kind).values()]

    def _may_join(self) -> bool:
        """Whether edges of any grain can lead from the source's table. It spares reading every column's edges."""
        graph = self.graph
        renamed = {name for move in graph.moves for name in move}
        # A view can follow a rename, and a name can point at several places, so the edges' own names may not join up.
        doubtful = renamed.union(graph.naming.shared, *({p for _, p in ps} for ps in graph.naming.shared.values()))
        found = reachable((target.dataset for target in self.targets), self.hops.sources)
        return self.source.dataset in found or not found.isdisjoint(map(graph.preferred, doubtful))

    def _with_lookalikes(self) -> "Between":
        graph = self.graph.with_lookalikes_joined()
        hops = CurrentHops(graph) if isinstance(self.hops, CurrentHops) else ListedHops(graph, self.hops.hops)
        source, *targets = (p._replace(dataset=graph.preferred(p.dataset)) for p in (self.source, *self.targets))
        return Between(graph, hops, targets, source, self.grains)

    def by_names(self, routes: Routes | None = None) -> Iterator[Route]:
        routes = routes or self.from_source()
        for usable in _STRONGEST_FIRST:
            if steps := routes.shortest(self.targets, usable):
                edges = [step.hop.record for step in steps]
                coarse = any(step.across in (Across.UNKNOWN_COLUMNS, Across.OTHER_NAME) for step in steps)
                yield Route(_weakness(edges) or ("other-grain" if coarse else "out-of-time-order"), edges)

    def _by_time(self, routes: Routes, look: Instant | None) -> Route | None:
        """Where all its edges are evidence, time is what keeps a route from being a yes."""
        graph = self.graph
        routes = replace(routes, steps={p: [s for s in steps if s.evidenced] for p, steps in routes.steps.items()})
        for least in (Certainty.POSSIBLE, Certainty.CUT):
            paths = Paths(Timeline(graph), routes, least=least)
            # The first pass has shown that no path is better than a cut one.
            enough = Certainty.CUT if least is Certainty.CUT else Certainty.SURE
            for held, end in self.ends(paths, look, enough)[:1]:
                if held.certainty >= least:
                    path = end.path()
                    junctions = [*((a.junction, a) for a in path), (held, end)]
                    junction, arrival = min(junctions, key=lambda pair: pair[0].certainty)
                    edges = graph.records.load(LineageAssertion, [a.transfer.sighting.edge for a in path])
                    kind: LeadKind = "replaced" if held.certainty is Certainty.CUT else "uncertain"
                    return Route(kind, edges, doubt(graph, junction, arrival))
        return None


def _weakness(edges: Sequence[LineageAssertion | ExpectedDerivation]) -> LeadKind | None:
    methods = {edge.capture_method if isinstance(edge, LineageAssertion) else None for edge in edges}
    if None in methods:
        return "intended"
    return (
        "inferred" if CaptureMethod.INFERRED in methods else "declared" if CaptureMethod.DECLARED in methods else None
    )


_STRONGEST_FIRST: list[Callable[[Step], bool]] = [
    lambda step: step.evidenced,
    lambda step: step.hop.evidenced,
    lambda step: _weakness([step.hop.record]) != "inferred",
    lambda _: True,
]
