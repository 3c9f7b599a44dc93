"""`kg trace` and `kg impact`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypedDict

from kg.errors import KgError
from kg.model.assertions import LineageAssertion
from kg.model.codes import Cause, Mode, World
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.model.results import HIDDEN, OPTIONAL, Result
from kg.questions import foreign
from kg.questions.answers import Edge, Gap, Ref
from kg.questions.assumptions import absent
from kg.questions.checks import CheckHistory
from kg.questions.closure import closure
from kg.questions.edges import present
from kg.questions.exposures import UsedBy, exposures_of
from kg.questions.gap_finder import GapFinder, in_order
from kg.questions.graph import Graph
from kg.questions.intent import intended_hops
from kg.questions.logs.own import OutsideWrite
from kg.questions.other_names import other_places, unfollowed_downstream
from kg.questions.owners import Owner, owners_of_all
from kg.questions.reach import INFERRED, Reach, by_contents, by_names
from kg.questions.scope import RunScope
from kg.questions.walk.hops import CurrentHops, Direction, Hops, Place
from kg.questions.walk.order import NOW, Instant
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import DATASETS, FIELDS, Step, steps_at
from kg.questions.walk.timeline import Read, Timeline

Basis = Literal["evidenced", "possible", "intended"]


@dataclass(frozen=True, kw_only=True)
class Node(Ref):
    depth: int
    basis: Basis

    @property
    def ref(self) -> Ref:
        return Ref(self.namespace, self.name, self.column, self.snapshot)


@dataclass(frozen=True)
class TracedEdge(Edge):
    """The latest of the assertions that repeat one hop."""

    seen: int
    last_seen: datetime | None
    reached_by: str | None = field(default=None, metadata=OPTIONAL)
    """Set where only an inference ties this edge to the snapshot asked about, or a table that has let go of it."""

    @property
    def tied_by_inference(self) -> bool:
        return self.reached_by == INFERRED


class Link(NamedTuple):
    """An edge between the two nodes that the walk crossed it from and to."""

    near: Ref
    far: Ref
    edge: TracedEdge


@dataclass(frozen=True)
class Trace(Result):
    start: Ref
    direction: Literal["upstream", "downstream"]
    nodes: tuple[Node, ...]
    """Without the start."""
    edges: tuple[TracedEdge, ...]
    gaps: tuple[Gap, ...]
    world: World
    truncated: bool
    links: tuple[Link, ...] = field(metadata=HIDDEN, repr=False)
    exposures: tuple[UsedBy, ...] = ()
    """Downstream, those of every place reached. Upstream, those of the start."""
    owners: tuple[Owner, ...] = ()
    """Of the start, and of every dataset reached."""
    assumptions: tuple[str, ...] = ()
    """What its evidenced paths take for granted."""
    at: str | None = field(default=None, metadata=OPTIONAL)
    """The event time that was asked about, or `now`."""
    retracted: tuple[str, ...] = ()
    """The edges on the way that an agent took back. This and the next two are filled in by `with_cautions`."""
    failed_checks: tuple[CheckHistory, ...] = ()
    """Upstream, on every table reached. Downstream, on the start's."""
    outside_writes: tuple[OutsideWrite, ...] = ()
    """The logged writes into the start itself that no run made, and no steward vouches for."""

    def by_dataset(self) -> list[list[Node]]:
        """The nodes of each dataset, the nearest first."""
        return list(grouped(self.nodes, lambda node: (node.namespace, node.name)).values())

    def gaps_by_node(self) -> dict[Ref, list[Gap]]:
        """A gap at a dataset stands at each of its columns and snapshots that the trace reached."""
        refs = dict.fromkeys([self.start, *(node.ref for node in self.nodes)])
        by_dataset = grouped(refs, lambda ref: (ref.namespace, ref.name))
        placed: dict[Ref, list[Gap]] = defaultdict(list)
        for gap in self.gaps:
            exact = gap.at in refs and (gap.at.column or gap.at.snapshot or gap.cause is Cause.NO_LINEAGE_RECORDED)
            for ref in [gap.at] if exact else by_dataset[gap.at.namespace, gap.at.name]:
                placed[ref].append(gap)
        return placed


class TraceArguments(TypedDict, total=False):
    """The keyword arguments of `trace` and `impact`. They are the command's options."""

    namespace: str | None
    column: str | None
    snapshot: str | None
    run: str | None
    depth: int | None
    evidenced: bool
    intended: bool
    values: bool
    latest: bool
    at: datetime | str | None


@dataclass(frozen=True, kw_only=True)
class TraceOptions:
    namespace: str | None = None
    column: str | None = None
    snapshot: str | None = None
    run: str | None = None
    depth: int | None = None
    evidenced: bool = False
    intended: bool = False
    values: bool = False
    latest: bool = False
    at: datetime | str | None = None


def trace(graph: Graph, name: str, direction: Direction, options: TraceOptions) -> Trace:
    if options.intended and (options.evidenced or options.latest or options.snapshot):
        raise KgError(
            "--intended shows what definitions expect, so it cannot go with --evidenced, --latest or --snapshot"
        )
    if options.at is not None and (
        options.intended or options.latest or (options.snapshot and direction is Direction.UP)
    ):
        raise KgError(
            "--at picks the contents by their time, so it cannot go with --intended, --latest or a trace's --snapshot"
        )
    return _Tracer(graph, graph.name(name, options.namespace), direction, options).trace()


class _Tracer:
    def __init__(self, graph: Graph, name: DatasetReference, direction: Direction, options: TraceOptions) -> None:
        self._name, self._look = name, Instant.parse(options.at)
        start = Place(graph.naming.meant(name, self._look.ended if self._look else None), options.column)
        graph.check_column(*start)
        self._graph, self._start, self._direction, self._options = graph, start, direction, options
        self._grains = DATASETS if start.column is None else FIELDS
        self._scope = RunScope(graph, options.run) if options.run is not None else None
        self._timeline = Timeline(graph, by_snapshot=options.snapshot is not None)
        self._renamed, _ = self._timeline.successor(start, self._look or NOW)
        if self._look and direction is Direction.UP:
            self._start = self._renamed
        self._hops: Hops
        if options.intended:
            self._hops = intended_hops(graph, self._scope.definitions if self._scope else None)
        else:
            self._hops = self._scope.through_views if self._scope else CurrentHops(graph)

    def _keep(self, steps: list[Step]) -> Iterable[Step]:
        options = self._options
        if options.latest:
            self._timeline.writes.read_for(step.hop for step in steps)
        return [
            step
            for step in steps
            if (step.evidenced or not options.evidenced)
            and not (options.values and step.hop.mode is Mode.INDIRECT)
            and (not options.latest or self._is_last_write(step))
        ]

    def _is_last_write(self, step: Step) -> bool:
        edge = step.hop.record
        last = self._timeline.writes.last(self._graph.preferred(step.hop.target.dataset))
        return isinstance(edge, LineageAssertion) and edge.produced_by in last

    def trace(self) -> Trace:
        options, timeline = self._options, self._timeline
        steps = steps_at(self._graph, self._hops, self._direction, self._grains)
        if options.snapshot is None and self._look is None:
            routes = Routes.explore(steps, [self._start], depth=options.depth, keep=self._keep)
            return self._answer(by_names(timeline, routes, evidenced_only=options.evidenced))
        if options.snapshot is not None:
            self._graph.check_snapshot(self._start.dataset, options.snapshot)
        routes, start = Routes.explore(steps, [self._start], keep=self._keep), Read(self._look, options.snapshot)
        return self._answer(by_contents(timeline, routes, start, options.depth, evidenced_only=options.evidenced))

    def _answer(self, reach: Reach) -> Trace:
        graph, options, up = self._graph, self._options, self._direction is Direction.UP
        unsure: Basis = "intended" if options.intended else "possible"
        nodes = [
            Node(**vars(Ref.of(end)), depth=depth, basis="evidenced" if end in reach.evidenced else unsure)
            for end, depth in reach.depths.items()
            if depth
        ]
        # An edge is marked as inferred only if no link to it is better than that.
        ordered = sorted(reach.crossings, key=lambda crossing: crossing.note is None)
        hops = {step.hop.record.iri: (step.hop, note) for _, _, step, note in ordered}
        shown = present(graph, [hop.record for hop, _ in hops.values()])
        edges = {
            edge.id: TracedEdge(**vars(edge), seen=hop.seen, last_seen=edge.occurred_at, reached_by=inference)
            for edge, (hop, inference) in zip(shown, hops.values(), strict=True)
        }
        links = [Link(Ref.of(near), Ref.of(far), edges[step.hop.record.iri]) for near, far, step, _ in reach.crossings]
        links = list(dict.fromkeys(links))
        used = {end.dataset for end in reach.depths if not (up and reach.depths[end])}
        scope = self._scope if up and not options.intended else None
        return Trace(
            start=Ref.of(self._start.dataset.at(options.snapshot, self._start.column)),
            direction="upstream" if up else "downstream",
            nodes=tuple(sorted(nodes, key=lambda node: (node.depth, node.order))),
            edges=tuple(sorted(edges.values(), key=lambda edge: edge.order)),
            gaps=in_order(self._gaps(reach)),
            world=World.CLOSED if scope and closure(graph, scope, self._start, self._grains).perimeter else World.OPEN,
            truncated=reach.truncated,
            links=tuple(sorted(links, key=lambda link: (link.far.order, link.near.order, link.edge.order))),
            exposures=tuple(
                UsedBy(found.name, found.classification, found.owner, tuple(Ref.of(d.at()) for d in datasets))
                for found, datasets in exposures_of(graph, used).items()
            ),
            owners=owners_of_all(graph, {end.dataset for end in reach.depths}),
            assumptions=(*reach.assumptions, *foreign.unfollowed(graph, (end.dataset for end in reach.depths))),
            at=str(self._look).removeprefix("at ") if self._look else None,
        )

    def _gaps(self, reach: Reach) -> Iterable[Gap]:
        def dead_ends(ends: Iterable[Endpoint], reason: str) -> list[Gap]:
            return [Gap(Ref.of(end), Cause.NO_LINEAGE_RECORDED, reason) for end in ends]

        if self._options.intended:
            return dead_ends(reach.dead_ends, "no definition expects an edge to lead on from it")
        finder, start, up = (
            GapFinder(self._graph, self._direction, self._scope),
            self._start,
            self._direction is Direction.UP,
        )
        gaps = list(finder.changes_of_grain((near, step) for near, _, step, _ in reach.crossings))
        gaps += () if up and self._look else other_places(self._graph, self._name, start.dataset)
        gaps += () if up or self._scope else unfollowed_downstream(self._timeline, start.dataset)
        # What a table passed on unseen outlasts its own contents. That table is no node, so its gaps go to the start.
        for gap in finder.gaps(reach.passed):
            gaps.append(Gap(Ref.of(start.at()), gap.cause, f"at {gap.at.name}, which held it earlier: {gap.reason}"))
        if up and (self._look or start.column) and (gone := self._timeline.absence(start, self._look or NOW)):
            gaps += dead_ends([start.at(self._options.snapshot)], absent(self._graph, gone, start.column))
            reach.filtered.discard(start.at())
        elif up and self._renamed != start:
            gaps += dead_ends(
                [start.at()], f"it is now called {self._renamed.dataset.name}, and later writes are there"
            )
        if self._look:
            gaps += dead_ends(
                reach.filtered, f"edges lead on from it, but none that bears on the contents {self._look}"
            )
        elif self._options.evidenced or self._options.latest:
            gaps += dead_ends(reach.filtered, "edges lead on from it, but none of the kind asked for")
        return [*gaps, *finder.gaps(reach.depths.keys(), reach.dead_ends)]
