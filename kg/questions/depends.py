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
from kg.questions.graph import Graph
from kg.questions.hops import CurrentHops, Direction, Hop, Hops, ListedHops, Place, fold
from kg.questions.intent import intended_hops
from kg.questions.scope import RunScope
from kg.questions.sight import Sight, in_order
from kg.questions.walk import ANY_GRAIN, DATASETS, FIELDS, Walk, evidenced, walk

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
        self._refs = (
            Ref.of(target.dataset.at(column=target.column)),
            Ref.of(source.dataset.at(column=source.column)),
        )

    def _is_source(self, place: Place) -> bool:
        return place.dataset == self._source.dataset and self._source.column in (None, place.column)

    def _walk(self, hops: Hops) -> Walk:
        return walk(self._graph, hops, self._target, Direction.UP, self._grains)

    def answer(self) -> Dependency:
        graph, scope = self._graph, self._scope
        hops: Hops = scope.hops if scope else CurrentHops(graph)
        walked = self._walk(hops)
        found = [
            end.path() for place, end in evidenced(graph, walked, self._is_source).items() if self._is_source(place)
        ]
        if found:
            edges = graph.records.load(LineageAssertion, [step.sighting.edge for step in min(found, key=len)[::-1]])
            reason = f"an evidenced path of {len(edges)} hop{'s' if len(edges) > 1 else ''}"
            return Dependency(
                "yes",
                reason + (f" in run {scope.run.id}" if scope else ""),
                *self._refs,
                tuple(present(graph, edges)),
            )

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
        return self._unknown(walked, leads, closed.obstacles if closed else None)

    def _unscoped_claims(self) -> list[Hop]:
        """What declarations and harvests say holds for no run in particular, and so is a lead in each."""
        activities = [activity.iri for activity in self._graph.all(EvidencedActivity)]
        claims = [edge.iri for edge in self._graph.linking(LineageAssertion, "produced_by", activities)]
        current = self._graph.load(LineageAssertion, "hop-of", "edge", edge=claims)
        return [hop for hop in fold(current) if not hop.evidenced]

    def _leads(self, hops: Hops) -> Iterator[Lead]:
        graph, walked = self._graph, self._walk(hops)
        paths: list[tuple[list[Hop], LeadKind]] = [
            (walked.shortest(self._is_source, usable), "out-of-time-order") for usable in _STRONGEST_FIRST
        ]
        if not any(path for path, _ in paths):
            mixed = walk(graph, hops, Place(self._target.dataset), Direction.UP, ANY_GRAIN)
            is_source = Place(self._source.dataset).__eq__
            paths = [(mixed.shortest(is_source, usable), "other-grain") for usable in _STRONGEST_FIRST]
        intent = intended_hops(graph, self._scope.definitions if self._scope else None)
        intended = self._walk(intent).shortest(self._is_source)
        kinds = set()
        for path, otherwise in [*paths, (intended, "intended")]:
            if path and (lead := self._lead(path[::-1], otherwise)).kind not in kinds:
                kinds.add(lead.kind)
                yield lead

    def _lead(self, path: list[Hop], otherwise: LeadKind) -> Lead:
        edges = tuple(present(self._graph, [hop.record for hop in path]))
        weak: tuple[LeadKind, ...] = ("inferred", "declared")
        for kind in weak:
            if weakest := next((edge for edge in edges if edge.capture_method == kind), None):
                return Lead(**vars(weakest), kind=kind, path=edges)
        off_grain = (edge for edge in edges if edge.granularity not in self._grains)
        return Lead(**vars(next(off_grain, edges[-1])), kind=otherwise, path=edges)

    def _unknown(self, walked: Walk, leads: list[Lead], obstacles: tuple[str, ...] | None) -> Dependency:
        ends = {place: place.dataset.at(column=place.column) for place in walked.depths}
        sight = Sight(self._graph, Direction.UP, self._scope)
        gaps = list(sight.gaps(ends.values(), [ends[place] for place in walked.bare]))
        if leads:
            gaps += (gap for gap in sight.gaps([self._source.dataset.at()]) if gap.cause is Cause.BOUNDARY)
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


_STRONGEST_FIRST: list[Callable[[Hop], bool]] = [
    lambda hop: hop.evidenced,
    lambda hop: isinstance(hop.record, LineageAssertion) and hop.record.capture_method is not CaptureMethod.INFERRED,
    lambda _: True,
]
