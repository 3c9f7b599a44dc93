"""The manual steps upstream of a snapshot, or of what a run read. The trace decides what is upstream."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

from kg.errors import NotFoundError
from kg.index.series import Series
from kg.model.assertions import EvidencedActivity, LineageAssertion
from kg.model.codes import Effect
from kg.model.grouping import reachable
from kg.model.manifests import PinItem
from kg.model.references import DatasetReference, Endpoint
from kg.model.results import Result
from kg.model.runs import InputBinding
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.questions.logs.listing import ShownWrite, shown
from kg.questions.logs.unjoined import Logs, Unjoined
from kg.questions.logs.upstream import altering, feeders, look_at, reaching
from kg.questions.scope import RunScope
from kg.questions.trace import TracedEdge, TraceOptions, trace
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.writes import Writes


@dataclass(frozen=True)
class ManualStep(Result):
    id: str
    agent: str | None
    """None where an attempt reported the manual edge."""
    tickets: tuple[str, ...]
    dataset: Ref
    """What the step made."""
    at: datetime | None
    basis: Literal["evidenced", "possible"]
    """Whether the step is shown to be upstream, or only can be."""


class Contents(NamedTuple):
    """What a dataset held: one snapshot, or else whatever it held at a time."""

    dataset: DatasetReference
    snapshot: str | None
    at: datetime | None = None


def any_outside_work(graph: Graph) -> bool:
    """Whether the store has a manual edge or a logged write at all."""
    return any(graph.rows("manual-sources")) or graph.shared(Logs).show_any


def read_by(graph: Graph, scope: RunScope, attempts: Collection[str] | None = None) -> set[Contents]:
    """What a run read, or some of its attempts. A read with no pin may lie anywhere in its reader's span."""
    reads: list[tuple[str, Endpoint]] = [(binding.bound_to, binding.reads) for binding in scope.reads]
    for run, pin in zip(scope.runs, scope.pins, strict=True):
        reads += [(run, value.reads) for value in pin.manifest.pin[PinItem.INPUTS] if isinstance(value, InputBinding)]
    for hop in (hop for hop in scope.hops.hops if hop.evidenced):
        reads += [(seen.producer, hop.source.dataset.at(seen.source_snapshot)) for seen in hop.sightings]
    spans = {str(work.iri): {work.started_at, work.ended_at} for work in scope.attempts.values()}
    spans |= {run.iri: {run.started_at, run.ended_at} for run in scope.runs.values()}
    return {
        Contents(end.dataset, end.snapshot, at)
        for reader, end in reads
        if attempts is None or reader in attempts
        for at in (end.snapshot is None and _moments(graph, end.dataset, spans.get(reader, ()))) or [None]
    }


def _moments(graph: Graph, dataset: DatasetReference, ends: Iterable[datetime | None]) -> set[datetime]:
    """Enough times to see all that a table held within a span: its ends, and just before each write that can remove."""
    if len(times := set(filter(None, ends))) < 2:
        return times

    def shown(tables: set[DatasetReference]) -> Iterable[DatasetReference]:
        return feeders(graph, views) if (views := graph.having(Series.VIEWS, tables)) else ()

    start, end = min(times), max(times)
    tables = reachable(graph.naming.places(dataset), shown)
    writes = (write for table in tables for write in graph.shared(Writes).between(table, start, end))
    removing = {write.begun for write in writes if start < write.begun <= end and write.effect is not Effect.APPEND}
    return times | {begun - begun.resolution for begun in removing}


def manual_steps(graph: Graph, starts: Collection[Contents], but: Collection[str] = ()) -> tuple[ManualStep, ...]:
    """In order of time. `but` are the producers to leave out."""
    corrected = set(map(graph.preferred, graph.load(DatasetReference, "manual-sources", "source")))
    if not corrected:
        return ()
    feeding = cache(lambda dataset: set(feeders(graph, {dataset})))

    @cache
    def lies_below(dataset: DatasetReference) -> bool:
        above = reachable(graph.naming.places(dataset), lambda some: (d for each in some for d in feeding(each)))
        return not corrected.isdisjoint(above)

    edges: dict[str, TracedEdge] = {}
    proven: set[str] = set()
    queue = [(start, True) for start in starts if lies_below(start.dataset)]
    for start, sure in queue:
        for edge, evidenced in _manual_edges(graph, start):
            edges[edge.id] = edge
            proven.update([edge.id] if sure and evidenced else ())
            # A trace shows the latest of the corrections of one table. One from its snapshot shows those before it.
            made = Contents(DatasetReference(edge.target.namespace, edge.target.name), edge.target.snapshot)
            if edge.seen > 1 and made.snapshot and (made, sure and evidenced) not in queue:
                queue.append((made, sure and evidenced))
    records = [record for record in graph.records.load(LineageAssertion, edges) if record.produced_by not in but]
    agents = {w.iri: w.agent.name for w in graph.records.load(EvidencedActivity, {r.produced_by for r in records})}
    steps: dict[tuple[str, Ref], ManualStep] = {}
    # Of a step's edges into one dataset, an evidenced one at dataset grain comes last, and stands for them all.
    for record in sorted(records, key=lambda r: (r.iri in proven, r.target.field_name is None, r.iri)):
        edge = edges[record.iri]
        target = Ref(edge.target.namespace, edge.target.name, snapshot=edge.target.snapshot)
        steps[record.produced_by, target] = ManualStep(
            edge.produced_by.id,
            agents.get(record.produced_by),
            tuple(cited.name for cited in edge.evidence),
            target,
            record.occurred_at,
            "evidenced" if record.iri in proven else "possible",
        )
    return tuple(sorted(steps.values(), key=lambda step: (step.at, step.id, step.dataset.order)))


def logged_over(graph: Graph, scope: RunScope) -> list[Unjoined]:
    """The logged writes that changed what a run had written. One that made a version of its own changed no other."""
    logs = graph.shared(Logs)
    found = altering(graph, (graph.preferred(write.writes.dataset) for write in scope.writes), scope.attempts)
    return [each for each in found if logs.writes(each)[0].snapshot is None]


def logged_steps(
    graph: Graph, starts: Collection[Contents], also: Sequence[Unjoined] = ()
) -> tuple[tuple[ShownWrite, ...], list[ManualStep]]:
    """The unexplained writes that reached some contents, and the corrections among the logged writes that did."""
    if not graph.shared(Logs).show_any:
        return (), []
    named = ((graph.preferred(start.dataset), start) for start in starts)
    wanted = {(Place(dataset), look_at(graph, dataset, start.snapshot, start.at)) for dataset, start in named}
    writes = shown(graph, list(dict.fromkeys([*reaching(graph, wanted), *also])))
    corrections = [
        ManualStep(
            w.id, w.explained.agent, w.explained.tickets, w.target, w.at, "evidenced" if w.committed else "possible"
        )
        for w in writes
        if w.explained
    ]
    return tuple(write for write in writes if not write.explained), corrections


def _manual_edges(graph: Graph, start: Contents) -> Iterator[tuple[TracedEdge, bool]]:
    """Each with whether the path to it is evidenced. Columns are traced too, since some edges join only those."""
    dataset = start.dataset
    for column in (None, *graph.columns(dataset)):
        options = TraceOptions(namespace=dataset.namespace, column=column, snapshot=start.snapshot, at=start.at)
        try:
            found = trace(graph, dataset.name, Direction.UP, options)
        except NotFoundError:
            continue  # The table did not have this column then, or only a pin names the snapshot.
        evidenced = {found.start, *(node.ref for node in found.nodes if node.basis == "evidenced")}
        for link in (link for link in found.links if link.edge.manual):
            yield link.edge, link.near in evidenced and link.edge.reached_by is None
