"""What may have changed a table without leaving a write: failed or unfinished attempts, unseen code, admitted gaps."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from kg.model import writes as records
from kg.model.assertions import CaptureGap, Tombstone
from kg.model.codes import ENDED_STATES, Absence, Effect, RunState
from kg.model.grouping import grouped
from kg.model.perimeters import Gap, OpaqueSegment
from kg.model.references import DatasetReference
from kg.model.runs import Attempt, DeclaredOutput, InputBinding, PossibleFlow, PossibleWrite, Run, Task
from kg.model.writes import ColumnList
from kg.questions.gap_finder import current_segments
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs
from kg.questions.standing.makers import Makers
from kg.questions.walk.hops import Place
from kg.questions.walk.order import BEGINNING, END, Span
from kg.questions.walk.writes import Write
from kg.rdf.ontology import code_term

_NOT_BEGUN = (RunState.REQUESTED, RunState.QUEUED, RunState.DISPATCHED)


class Obstacle(NamedTuple):
    """What stands in the way of a no, and what would remove it."""

    reason: str
    remedy: str


class Hazard(NamedTuple):
    """Work that is not known to have written a table, and may have."""

    span: Span
    what: str
    """A clause about the maker, such as "did not succeed"."""
    remedy: str
    flows: tuple[tuple[Place, str | None], ...] | None = None
    """All that it can have read, each with the column that it would have filled. None where that is not known."""
    as_view: bool = False
    pins: tuple[tuple[DatasetReference, str], ...] = ()
    """The versions that it read, which may be older than its time."""
    renamed: tuple[DatasetReference, ...] = ()
    """The tables to which it may have given the name."""
    layouts: tuple[ColumnList | Absence, ...] = ()
    """The columns that it may have left the table with, if it can have changed them."""


class Hazards:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._makers = graph, graph.shared(Makers)
        self._failed: dict[DatasetReference, list[Hazard]] = {}
        self._gaps: dict[DatasetReference, dict[str, list[CaptureGap]]] = {}

    def read(self, datasets: Collection[DatasetReference]) -> None:
        """Fetch what is known of several tables at once."""
        graph, new = self._graph, set(datasets) - self._failed.keys()
        names = graph.by_iri([*new, *(name for dataset in new for name in graph.naming.shared_names(dataset))])
        ends = {row["endpoint"].value for row in graph.rows("failed-writes", dataset=names)}
        left = graph.linking(PossibleWrite, "may_have_written", ends)
        attempts = {attempt.iri: attempt for attempt in graph.records.load(Attempt, {w.bound_to for w in left})}
        failed = grouped(left, lambda write: graph.naming.meant(write.may_have_written.dataset, write.occurred_at))
        gaps = defaultdict(list)
        for gap in graph.linking(CaptureGap, "upstream_of", names):
            for dataset in gap.upstream_of:
                gaps[graph.preferred(dataset)].append(gap)
        for dataset in new:
            own = (gap for name in (dataset, *graph.naming.shared_names(dataset)) for gap in gaps[name])
            self._gaps[dataset] = grouped(own, lambda gap: gap.produced_by)
            self._failed[dataset] = [self._failure(write, attempts.get(write.bound_to)) for write in failed[dataset]]

    def _failure(self, write: PossibleWrite, attempt: Attempt | None) -> Hazard:
        if attempt is None:
            span = Span(write.occurred_at, write.occurred_at, write.bound_to)
            return Hazard(span, "may not have ended", _REBUILD, layouts=(Absence.UNREPORTED,))
        graph, flows = self._graph, [flow for flow in write.may_have_used if isinstance(flow, PossibleFlow)]
        found = graph.records.load(DatasetReference, {flow.flows_from for flow in flows})
        sources = {dataset.iri: graph.naming.meant(dataset, write.occurred_at) for dataset in found}
        hazard = Hazard(self._span(attempt, write.occurred_at), "did not succeed", _REBUILD, None, bool(write.as_view))
        hazard = hazard._replace(renamed=self._formers(write), layouts=write.may_have_left)
        if not write.may_have_used or any(flow.flows_from not in sources for flow in flows):
            return hazard
        reads = (binding.reads for binding in graph.linking(InputBinding, "bound_to", [attempt.iri]))
        return hazard._replace(
            flows=tuple((Place(sources[f.flows_from], f.from_column), f.into_column) for f in flows),
            pins=tuple((graph.naming.meant(r.dataset, write.occurred_at), r.snapshot) for r in reads if r.snapshot),
        )

    def _formers(self, write: PossibleWrite) -> tuple[DatasetReference, ...]:
        found = self._graph.records.load(DatasetReference, write.may_have_renamed)
        return tuple(self._graph.naming.meant(former, write.occurred_at) for former in found)

    @cached_property
    def moves(self) -> dict[DatasetReference, list[Write]]:
        """The renames that failed work may have made and that left no write, as the old name's side of each."""
        graph, found = self._graph, defaultdict(list)
        for write in graph.load(PossibleWrite, "possible-renames", "write"):
            new = graph.naming.meant(write.may_have_written.dataset, write.occurred_at)
            span = self._failure(write, graph.records.one(Attempt, write.bound_to)).span
            for old in set(self._formers(write)) - {new}:
                record = records.Write(write.bound_to, new, Effect.RENAME, span.ended, certain=False, renamed_from=old)
                found[old].append(
                    Write(span.begun, span.ended, span.producer, dataset=old, record=record, moved_to=new)
                )
        return dict(found)

    def gaps(self, dataset: DatasetReference, producer: str | None) -> list[CaptureGap]:
        """What the capture of one attempt left open about a table."""
        return self._gaps[dataset].get(producer or "", [])

    def failures(self, dataset: DatasetReference) -> list[Hazard]:
        return self._failed[dataset]

    def unfinished(self, dataset: DatasetReference) -> list[Hazard]:
        """The attempts that named this table as an output, and have not ended."""
        return self._unfinished.get(dataset, [])

    @cached_property
    def anywhere(self) -> list[Hazard]:
        """Work that may have written any table."""
        graph = self._graph
        gaps = {gap.produced_by: gap for gap in graph.load(CaptureGap, "unbounded-gaps", "gap")}
        unseen = [
            Hazard(self._span(attempt), f"ran code that was not seen ({gaps[attempt.iri].reason})", _CAPTURE)
            for attempt in graph.records.load(Attempt, gaps)
        ]
        called = [
            Hazard(call.span, f"ran code that was not seen ({call.record.reason})", _CAPTURE)
            for call in graph.shared(Logs).unseen
            if call.is_unexplained
        ]
        found = [*unseen, *called, *self._unfinished.get(None, []), *self._refused()]
        self._makers.read(hazard.span.producer for hazard in found)
        return found

    @cached_property
    def _unfinished(self) -> dict[DatasetReference | None, list[Hazard]]:
        """Under None, those that named no output."""
        graph, found = self._graph, defaultdict(list)
        states = [code_term(state)[1:-1] for state in RunState if state not in (*ENDED_STATES, *_NOT_BEGUN)]
        attempts = graph.linking(Attempt, "state", states)
        declared = grouped(graph.linking(DeclaredOutput, "bound_to", [a.iri for a in attempts]), lambda d: d.bound_to)
        for attempt in attempts:
            hazard = Hazard(self._span(attempt), "has reported no end", "ingest the end of that attempt")
            outputs: list[DatasetReference | None] = [
                graph.preferred(d.declares.dataset) for d in declared[attempt.iri]
            ]
            for dataset in outputs or [None]:
                found[dataset].append(hazard)
        return dict(found)

    def _refused(self) -> Iterator[Hazard]:
        graph = self._graph
        if not (refused := graph.refused_runs()):
            return
        what, remedy = "belongs to a run of which the gate refused an event", "mend the event that `kg refused` lists"
        runs = {run.iri for run in graph.all(Run) if any(name in refused for name in (run.id, *run.external_id))}
        tasks = {task.iri for task in graph.linking(Task, "in_run", runs)}
        attempts = (attempt for attempt in graph.all(Attempt) if attempt.of_task in tasks or attempt.id in refused)
        yield from (Hazard(self._span(attempt), what, remedy) for attempt in attempts)

    def _span(self, attempt: Attempt, ended: datetime | None = None) -> Span:
        """Where an attempt lacks a time, its run's stands in."""
        begun, ended = attempt.started_at, ended or attempt.ended_at
        if not (begun and ended) and (maker := self._makers.of(attempt.iri)):
            [run] = self._graph.records.load(Run, [maker.run_iri])
            begun, ended = begun or run.started_at, ended or run.ended_at
        return Span(min(begun or ended or BEGINNING, ended or END), ended or END, attempt.iri)

    @cached_property
    def admitted(self) -> dict[DatasetReference, Obstacle]:
        """The holes that stewards admit, and the names in dispute. They hold at all times."""
        graph = self._graph
        found: dict[DatasetReference, Obstacle] = {}
        for name, places in graph.naming.disputed.items():
            reason = f"the name {name.name} points at several places at the same time"
            found |= dict.fromkeys((name, *places), Obstacle(reason, "retract the alias that is wrong"))
        for segment in self.segments:
            for dataset in segment.exit:
                found[dataset] = Obstacle(f"{dataset.name} leaves an opaque segment", "capture that segment")
        for gap in graph.all(Gap):
            if gap.closed_at is None:
                reason = f"the gap {gap.id}, owned by {gap.owner}, is open at {gap.upstream_of.name}"
                found[gap.upstream_of] = Obstacle(reason, f"close the gap {gap.id}")
        for stone in graph.all(Tombstone):
            reason = f"an edge from {stone.source_dataset.name} to {stone.target_dataset.name} was erased"
            found[stone.target_dataset] = Obstacle(reason, "nothing can: what was erased is no longer known")
        return {graph.preferred(dataset): obstacle for dataset, obstacle in found.items()}

    @cached_property
    def segments(self) -> list[OpaqueSegment]:
        return current_segments(self._graph)


_REBUILD = "rebuild the table, and ask about its contents since then (--at)"
_CAPTURE = "supply that code, or rebuild the tables on the way and ask about their contents since then (--at)"
