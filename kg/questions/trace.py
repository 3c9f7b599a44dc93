"""`kg trace` and `kg impact`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypedDict

from kg.errors import KgError
from kg.model.assertions import LineageAssertion
from kg.model.codes import Cause, Mode, World
from kg.model.references import Endpoint
from kg.model.results import HIDDEN, OPTIONAL, Result
from kg.questions.answers import Edge, Gap, Ref
from kg.questions.closure import closure
from kg.questions.edges import present
from kg.questions.graph import Graph
from kg.questions.hops import CurrentHops, Direction, Hop, Hops, Place
from kg.questions.intent import intended_hops
from kg.questions.scope import RunScope
from kg.questions.sight import Sight, in_order
from kg.questions.snapshots import SnapshotTracer
from kg.questions.walk import DATASETS, FIELDS, Reach, evidenced, walk
from kg.questions.writes import Writes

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
    """Set where only an inference ties this edge to the snapshot that was asked about."""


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

    def gaps_by_node(self) -> dict[Ref, list[Gap]]:
        """A gap at a dataset stands at each of its columns and snapshots that the trace reached."""
        refs = dict.fromkeys([self.start, *(node.ref for node in self.nodes)])
        by_dataset: dict[tuple[str, str], list[Ref]] = defaultdict(list)
        for ref in refs:
            by_dataset[ref.namespace, ref.name].append(ref)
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


def trace(graph: Graph, name: str, direction: Direction, options: TraceOptions) -> Trace:
    if options.intended and (options.evidenced or options.latest or options.snapshot):
        raise KgError(
            "--intended shows what definitions expect, so it cannot go with --evidenced, --latest or --snapshot"
        )
    tracer = _Tracer(graph, Place(graph.dataset(name, options.namespace), options.column), direction, options)
    return tracer.by_hops() if options.snapshot is None else tracer.by_snapshot(options.snapshot)


class _Tracer:
    def __init__(self, graph: Graph, start: Place, direction: Direction, options: TraceOptions) -> None:
        graph.check_column(*start)
        self._graph, self._start, self._direction, self._options = graph, start, direction, options
        self._grains = DATASETS if start.column is None else FIELDS
        self._scope = RunScope(graph, options.run) if options.run is not None else None
        self._writes = Writes(graph)
        self._hops: Hops
        if options.intended:
            self._hops = intended_hops(graph, self._scope.definitions if self._scope else None)
        else:
            self._hops = self._scope.hops if self._scope else CurrentHops(graph)

    def _keep(self, hops: list[Hop]) -> Iterable[Hop]:
        options = self._options
        if options.latest:
            self._writes.read(hop.target.dataset for hop in hops)
        return [
            hop
            for hop in hops
            if (hop.evidenced or not options.evidenced)
            and not (options.values and hop.mode is Mode.INDIRECT)
            and (not options.latest or self._is_last_write(hop))
        ]

    def _is_last_write(self, hop: Hop) -> bool:
        edge = hop.record
        return isinstance(edge, LineageAssertion) and edge.produced_by in self._writes.last(edge.target.dataset)

    def by_hops(self) -> Trace:
        graph, options = self._graph, self._options
        walked = walk(
            graph, self._hops, self._start, self._direction, self._grains, depth=options.depth, keep=self._keep
        )
        sure = evidenced(graph, walked).keys() | {self._start}
        ends = {p: p.dataset.at(column=p.column) for p in walked.depths if p in sure or not options.evidenced}
        steps = [(place, hop, to) for place in ends for hop, to in walked.steps.get(place, ()) if to in ends]
        reach = Reach(
            depths={end: walked.depths[place] for place, end in ends.items()},
            evidenced={ends[place] for place in sure},
            bare={ends[place] for place in walked.bare if place in ends},
            hops={hop: None for _, hop, _ in steps},
            links={(ends[place], ends[to], hop.record.iri) for place, hop, to in steps},
            truncated=walked.truncated,
        )
        if options.evidenced or options.latest:
            dead_ends = (ends.keys() & walked.steps.keys()) - walked.bare - {place for place, _, _ in steps}
            reach.filtered = {ends[place] for place in dead_ends}
        return self._answer(reach)

    def by_snapshot(self, snapshot: str) -> Trace:
        graph, options = self._graph, self._options
        graph.check_snapshot(self._start.dataset, snapshot)
        tracer = SnapshotTracer(graph, self._hops, self._direction, self._grains, self._keep, self._writes)
        return self._answer(tracer.walk(self._start, snapshot, options.depth, evidenced_only=options.evidenced))

    def _answer(self, reach: Reach) -> Trace:
        graph, options, up = self._graph, self._options, self._direction is Direction.UP
        unsure: Basis = "intended" if options.intended else "possible"
        nodes = [
            Node(**vars(Ref.of(end)), depth=depth, basis="evidenced" if end in reach.evidenced else unsure)
            for end, depth in reach.depths.items()
            if depth
        ]
        edges = {
            edge.id: TracedEdge(**vars(edge), seen=hop.seen, last_seen=edge.occurred_at, reached_by=reach.hops[hop])
            for hop, edge in zip(reach.hops, present(graph, [hop.record for hop in reach.hops]), strict=True)
        }
        links = [Link(Ref.of(near), Ref.of(far), edges[iri]) for near, far, iri in reach.links]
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
        )

    def _gaps(self, reach: Reach) -> Iterable[Gap]:
        def dead_ends(ends: Iterable[Endpoint], reason: str) -> list[Gap]:
            return [Gap(Ref.of(end), Cause.NO_LINEAGE_RECORDED, reason) for end in ends]

        if self._options.intended:
            return dead_ends(reach.bare, "no definition expects an edge to lead on from it")
        unseen = Sight(self._graph, self._direction, self._scope).gaps(reach.depths.keys(), reach.bare)
        return [*unseen, *dead_ends(reach.filtered, "edges lead on from it, but none of the kind asked for")]
