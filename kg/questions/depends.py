"""`kg depends`: yes needs an evidenced path, no needs a closed perimeter, and all else is unknown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from kg.model.assertions import EvidencedActivity, LineageAssertion
from kg.model.codes import CaptureMethod, Cause
from kg.model.results import Result
from kg.questions.answers import Edge, Gap, Ref
from kg.questions.closure import closure
from kg.questions.edges import present
from kg.questions.gap_finder import GapFinder, in_order
from kg.questions.graph import Graph
from kg.questions.intent import intended_hops
from kg.questions.scope import RunScope
from kg.questions.walk.hops import CurrentHops, Direction, Hop, Hops, ListedHops, Place, fold
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import ANY_GRAIN, DATASETS, FIELDS, Routes, Step, Steps
from kg.questions.walk.timeline import Timeline

LeadKind = Literal["declared", "inferred", "intended", "other-grain", "out-of-time-order"]
_SETTLES: dict[LeadKind, str] = {
    "declared": "capture the step that makes {target} from {source}: so far it is only declared",
    "inferred": "capture the step that makes {target} from {source}: so far it is only inferred",
    "intended": "ingest a run of the component that is meant to make {target} from {source}",
    "other-grain": "capture lineage at the grain of the question for the step that makes {target}",
    "out-of-time-order": "ingest runs in which each step on the lead reads what the step before it wrote",
}


@dataclass(frozen=True)
class Lead(Edge):
    """A path that suggests a dependency, and does not prove one. Its own fields are those of its weakest edge."""

    kind: LeadKind
    path: tuple[Edge, ...]


@dataclass(frozen=True)
class PerimeterRevision(Result):
    id: str
    revision: int


@dataclass(frozen=True)
class Dependency(Result):
    verdict: Literal["yes", "no", "unknown"]
    reason: str
    target: Ref
    source: Ref
    path: tuple[Edge, ...] = ()
    """From the source to the target."""
    leads: tuple[Lead, ...] = ()
    gaps: tuple[Gap, ...] = ()
    perimeter: PerimeterRevision | None = None
    inputs: tuple[Ref, ...] = ()
    """With a no: the run's inputs, whose ancestry the answer does not cover."""
    settle: tuple[str, ...] = ()
    """With an unknown: what would settle it."""


def depends(graph: Graph, target: Place, source: Place, run: str | None) -> Dependency:
    graph.check_column(*target)
    graph.check_column(*source)
    return _Question(graph, target, source, RunScope(graph, run) if run is not None else None).answer()


class _Question:
    def __init__(self, graph: Graph, target: Place, source: Place, scope: RunScope | None) -> None:
        self._graph, self._target, self._source, self._scope = graph, target, source, scope
        self._grains = DATASETS if target.column is None and source.column is None else FIELDS
        self._refs = Ref.of(target.at()), Ref.of(source.at())

    def _upstream(self, hops: Hops) -> Routes:
        return Routes.explore(Steps(self._graph, hops, Direction.UP, self._grains), [self._target])

    def _from_source(self, upstream: Routes) -> Routes:
        source = self._source
        return upstream.back_from(
            p for p in upstream.depths if p.dataset == source.dataset and source.column in (None, p.column)
        )

    def answer(self) -> Dependency:
        graph, scope, target = self._graph, self._scope, self._target
        hops: Hops = scope.hops if scope else CurrentHops(graph)
        upstream = self._upstream(hops)
        paths = Paths(Timeline(graph), self._from_source(upstream))
        arrivals = paths.find(lambda found: {target} - {arrival.step.to for arrival in found})
        if end := next((arrival for arrival in arrivals if arrival.step.to == target), None):
            edges = graph.records.load(LineageAssertion, [arrival.sighting.edge for arrival in end.path()])
            reason = f"an evidenced path of {len(edges)} hop{'s' if len(edges) > 1 else ''}"
            within = f" in run {scope.run.id}" if scope else ""
            return Dependency("yes", reason + within, *self._refs, tuple(present(graph, edges)))
        if scope:
            hops = ListedHops(graph, [*scope.hops.hops, *self._unscoped_claims()])
        leads = list(self._leads(hops))
        closed = closure(graph, scope, self._target, self._grains) if scope else None
        # Under a closed perimeter at field grain, the edges between the tables are all accounted for by columns.
        unexplained = [lead for lead in leads if not (self._grains == FIELDS and lead.kind == "other-grain")]
        if scope and closed and closed.perimeter and not unexplained:
            held = PerimeterRevision(closed.perimeter.id, closed.perimeter.revision)
            reason = f"run {scope.run.id} did not use it, by the closed perimeter {held.id}, revision {held.revision}"
            return Dependency("no", reason, *self._refs, perimeter=held, inputs=closed.inputs)
        return self._unknown(upstream, leads, closed.obstacles if closed else None)

    def _unscoped_claims(self) -> list[Hop]:
        """The edges of declarations and harvests. They belong to no run, so they are leads in every run."""
        activities = [activity.iri for activity in self._graph.all(EvidencedActivity)]
        claims = [edge.iri for edge in self._graph.linking(LineageAssertion, "produced_by", activities)]
        current = self._graph.load(LineageAssertion, "hop-of", "edge", edge=claims)
        return [hop for hop in fold(current) if not hop.evidenced]

    def _leads(self, hops: Hops) -> Iterator[Lead]:
        graph, target = self._graph, self._target
        routes = self._from_source(self._upstream(hops))
        paths: list[tuple[list[Step], LeadKind]] = [
            (routes.shortest(target, usable), "out-of-time-order") for usable in _STRONGEST_FIRST
        ]
        if not any(path for path, _ in paths):
            mixed = Routes.explore(Steps(graph, hops, Direction.UP, ANY_GRAIN), [Place(target.dataset)])
            routes = mixed.back_from([Place(self._source.dataset)])
            paths = [(routes.shortest(Place(target.dataset), usable), "other-grain") for usable in _STRONGEST_FIRST]
        intent = intended_hops(graph, self._scope.definitions if self._scope else None)
        intended = self._from_source(self._upstream(intent)).shortest(target)
        kinds = set()
        for path, otherwise in [*paths, (intended, "intended")]:
            if path and (lead := self._lead(path, otherwise)).kind not in kinds:
                kinds.add(lead.kind)
                yield lead

    def _lead(self, path: list[Step], otherwise: LeadKind) -> Lead:
        edges = tuple(present(self._graph, [step.hop.record for step in path]))
        weak: tuple[LeadKind, ...] = ("inferred", "declared")
        for kind in weak:
            if weakest := next((edge for edge in edges if edge.capture_method == kind), None):
                return Lead(**vars(weakest), kind=kind, path=edges)
        off_grain = (edge for edge in edges if edge.granularity not in self._grains)
        return Lead(**vars(next(off_grain, edges[-1])), kind=otherwise, path=edges)

    def _unknown(self, upstream: Routes, leads: list[Lead], obstacles: tuple[str, ...] | None) -> Dependency:
        finder = GapFinder(self._graph, Direction.UP, self._scope)
        gaps = list(finder.gaps([place.at() for place in upstream.depths], [p.at() for p in upstream.dead_ends]))
        if leads:
            gaps += (gap for gap in finder.gaps([self._source.dataset.at()]) if gap.cause is Cause.BOUNDARY)
        settle = [_SETTLES[lead.kind].format(target=lead.target, source=lead.source) for lead in leads]
        if not leads and gaps:
            settle.append("for a yes, capture lineage at the gaps")
        if obstacles is None:
            reason = "no evidenced path, and no closed perimeter rules one out"
            settle += [] if leads else ["for a no, ask about one run (--run) that has a closed perimeter"]
        else:
            reason = "no evidenced path in this run, and " + ("; ".join(obstacles) or "a lead keeps it open")
            settle += [] if leads else ["for a no, close a perimeter around the run that covers all of its work"]
        return Dependency("unknown", reason, *self._refs, leads=tuple(leads), gaps=in_order(gaps), settle=tuple(settle))


_STRONGEST_FIRST: list[Callable[[Step], bool]] = [
    lambda step: step.evidenced,
    lambda step: getattr(step.hop.record, "capture_method", None) is not CaptureMethod.INFERRED,
    lambda _: True,
]
