"""`kg runs`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import itemgetter

from kg.model.assertions import CaptureGap
from kg.model.codes import BAD_ENDS, ENDED_STATES, Cause, DefinitionState, Outcome, RunKind, RunState
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.manifests import PinItem
from kg.model.references import Agent, DatasetReference, Endpoint, Interval, Software
from kg.model.results import OPTIONAL, Result
from kg.model.runs import (
    Attempt,
    DeclaredOutput,
    InputBinding,
    Materialization,
    PossibleWrite,
    Publication,
    QualityResult,
    Run,
    Task,
)
from kg.model.times import parse_time
from kg.questions.answers import Ref
from kg.questions.edges import producers
from kg.questions.graph import FEW, Graph, near, not_found
from kg.questions.logic import RunCode
from kg.questions.pins import Conflict, PinnedItem, Statement, joined, read_pins
from kg.questions.recent import latest_runs
from kg.questions.scope import find_run
from kg.rdf.ontology import codes

_INPUT = f"urn:lineage-kg:{InputBinding.KIND}:"


@dataclass(frozen=True)
class Span(Result):
    start: datetime
    end: datetime


@dataclass(frozen=True)
class AttemptSummary(Result):
    id: str
    task: str
    index: int | None
    sequence: int
    status: RunState
    started_at: datetime | None
    ended_at: datetime | None
    reports: tuple[Statement, ...]


@dataclass(frozen=True)
class SilentTask(Result):
    """A task that the orchestrator reported on, and of which no attempt is recorded."""

    task: str
    status: str


@dataclass(frozen=True)
class Output(Result):
    dataset: Ref
    stage: str
    """Declared, materialized, published, or may-have-written."""
    attempt: str
    at: datetime
    digest: str | None = None
    row_count: int | None = None


@dataclass(frozen=True)
class Check(Result):
    metric: str
    outcome: Outcome
    dataset: Ref | None
    name: str | None
    threshold: str | None
    value: str | None


@dataclass(frozen=True)
class Unseen(Result):
    task: str
    cause: Cause
    reason: str


@dataclass(frozen=True)
class RunDetail(Result):
    pin_digest: str
    pin: tuple[PinnedItem, ...]
    inputs: tuple[Ref, ...]
    outputs: tuple[Output, ...]
    quality: tuple[Check, ...]
    gaps: tuple[Unseen, ...]


@dataclass(frozen=True)
class RunSummary(Result):
    id: str
    pipeline: str
    namespace: str
    status: RunState
    interval: Span | None
    kind: RunKind | None
    predecessor: str | None
    predecessor_inferred_by: str | None
    started_by: str | None
    """The id of the attempt or run that started it."""
    started_at: datetime | None
    ended_at: datetime | None
    external_ids: tuple[str, ...]
    attempts: tuple[AttemptSummary, ...]
    tasks_without_events: tuple[SilentTask, ...]
    reports: tuple[Statement, ...]
    conflicts: tuple[Conflict, ...]
    detail: RunDetail | None = field(default=None, metadata=OPTIONAL)
    """Only where one run was asked for."""


@dataclass(frozen=True)
class Runs(Result):
    runs: tuple[RunSummary, ...]


def list_runs(graph: Graph, pipeline: str | None, last: int | None) -> Runs:
    """In order of time. Those without one come at the end, and are the first that `last` leaves out."""
    listed = latest_runs(graph, pipeline, last)
    if pipeline is not None and not listed and pipeline not in (known := {run.pipeline for run in latest_runs(graph)}):
        raise not_found(f"no run is of the pipeline {pipeline!r}", near(pipeline, known), "`kg runs` lists them.")
    runs = graph.records.load(Run, [run.iri for run in listed])
    return Runs(tuple(summaries(graph, sorted(runs, key=lambda run: (_when(run), run.id)))))


def show_run(graph: Graph, wanted: str) -> Runs:
    run = find_run(graph, wanted)
    reader = _Reader(graph, [run])
    return Runs((replace(reader.summary(run), detail=reader.detail(run)),))


def summaries(graph: Graph, runs: Sequence[Run]) -> list[RunSummary]:
    return list(map(_Reader(graph, runs).summary, runs))


def checks(results: Iterable[QualityResult]) -> tuple[Check, ...]:
    found = (
        Check(r.metric, r.outcome, Ref.of(r.checks) if r.checks else None, r.name, r.threshold, r.value)
        for r in results
    )
    return tuple(sorted(found, key=lambda c: (c.outcome is not Outcome.FAIL, str(c.dataset), c.metric, str(c))))


def _when(record: Run | Attempt) -> float:
    moment = record.started_at or record.ended_at
    return moment.timestamp() if moment else math.inf


def _reports(graph: Graph, subjects: Sequence[Id]) -> dict[str, list[Statement]]:
    """In order of time. A large run has thousands, so they are not read as records."""
    rows, states = list(graph.rows("reports", subject=subjects)), codes(DefinitionState) | codes(RunState)
    reporters = {row["reporter"].value for row in rows}
    known: list[Software | Agent] = [*graph.records.load(Software, reporters), *graph.records.load(Agent, reporters)]
    names = {str(reporter.iri): reporter.name for reporter in known}
    found: dict[str, list[Statement]] = defaultdict(list)
    moments = grouped(rows, lambda row: (parse_time(row["occurred"].value), row["subject"].value))
    for (at, subject), same in sorted(moments.items(), key=itemgetter(0)):
        for row in sorted(same, key=lambda row: row["report"].value) if len(same) > 1 else same:
            state, reporter = row["state"], row["reporter"].value
            found[subject].append(Statement(states.get(str(state), state.value), names.get(reporter, reporter), at))
    return found


def _know_tables(graph: Graph, number: int) -> None:
    """A large run names much of the estate. Listing that is quicker than decoding each table and its endpoint."""
    if number > FEW and not graph.has_more(DatasetReference, than=4 * number):
        graph.records.know(known for dataset in graph.datasets() for known in (dataset, dataset.at()))


class _Reader:
    def __init__(self, graph: Graph, runs: Sequence[Run]) -> None:
        self._graph = graph
        tasks = graph.linking(Task, "in_run", [run.iri for run in runs], alone=True)
        attempts = graph.linking(Attempt, "of_task", [task.iri for task in tasks], alone=True)
        self._tasks = grouped(tasks, lambda task: task.in_run)
        self._attempts = grouped(sorted(attempts, key=lambda a: a.sequence), lambda attempt: attempt.of_task)
        untried = (task for task in tasks if not self._attempts[task.iri])
        self._reports = _reports(graph, [record.iri for record in (*runs, *untried, *attempts)])
        self._pins = read_pins(graph, runs)
        linked = {link for run in runs for link in (run.predecessor, run.started_by) if isinstance(link, Id)}
        self._ids: dict[object, str] = {iri: found.id for iri, found in producers(graph, linked).items()}

    def _statements(self, about: Id) -> tuple[Statement, ...]:
        return tuple(self._reports[about])

    def _tries(self, run: Run) -> list[tuple[Task, Attempt]]:
        pairs = [(task, attempt) for task in self._tasks[run.iri] for attempt in self._attempts[task.iri]]
        return sorted(pairs, key=lambda pair: (_when(pair[1]), pair[0].name, pair[0].index or 0, pair[1].sequence))

    def summary(self, run: Run) -> RunSummary:
        pin = self._pins[run.iri]
        spans = [Span(value.start, value.end) for value in pin.agreed(PinItem.INTERVAL) if isinstance(value, Interval)]
        silent = (task for task in self._tasks[run.iri] if not self._attempts[task.iri] and self._reports[task.iri])
        return RunSummary(
            id=run.id,
            pipeline=run.pipeline,
            namespace=run.namespace,
            status=run.state,
            interval=spans[0] if spans else None,
            kind=run.kind,
            predecessor=self._ids.get(run.predecessor),
            predecessor_inferred_by=run.inference_rule,
            started_by=self._ids.get(run.started_by),
            started_at=run.started_at,
            ended_at=run.ended_at,
            external_ids=run.external_id,
            attempts=tuple(
                AttemptSummary(
                    a.id,
                    t.name,
                    t.index,
                    a.sequence,
                    a.state,
                    a.started_at,
                    a.ended_at,
                    self._statements(a.iri),
                )
                for t, a in self._tries(run)
            ),
            tasks_without_events=tuple(
                SilentTask(task.name, self._reports[task.iri][-1].value)
                for task in sorted(silent, key=lambda t: t.name)
            ),
            reports=self._statements(run.iri),
            conflicts=(
                *joined(pin.conflicts, RunCode.of(run, pin, self._tries(run)).conflicts()),
                *self._state_conflicts(run),
            ),
        )

    def _endings(self, about: Id) -> tuple[Statement, ...]:
        return tuple(statement for statement in self._statements(about) if statement.value in ENDED_STATES)

    def _state_conflicts(self, run: Run) -> Iterator[Conflict]:
        subjects = [("state", run.iri)] + [
            (f"state of attempt {a.id}", a.iri) for _, a in self._tries(run) if a.id != run.id
        ]
        # A task that skips itself sends COMPLETE, and only its orchestrator can tell what that meant.
        skipped = {a.iri for _, a in self._tries(run) if a.state is RunState.SKIPPED}
        for item, about in subjects:
            said = {statement.value for statement in self._endings(about)}
            if len(said - {RunState.SUCCEEDED} if about in skipped else said) > 1:
                yield Conflict(item, self._endings(about))
        for task in sorted(self._tasks[run.iri], key=lambda task: (task.name, task.index or 0)):
            for last in self._attempts[task.iri][-1:]:
                if run.state is RunState.SUCCEEDED and last.state in BAD_ENDS:
                    endings = self._endings(run.iri)[-1:] + self._endings(last.iri)[-1:]
                    yield Conflict(f"state of the run and of its task {task.name}", endings)

    def detail(self, run: Run) -> RunDetail:
        graph, pin = self._graph, self._pins[run.iri]
        tries = {attempt.iri: (task, attempt) for task, attempt in self._tries(run)}
        ids = {run.iri: run.id} | {iri: attempt.id for iri, (_, attempt) in tries.items()}
        bound = list(graph.rows("bound", work=ids))
        _know_tables(graph, len(bound))
        reads = set(
            map(Ref.of, graph.records.load(Endpoint, {row["endpoint"].value for row in bound if row["endpoint"]}))
        )
        outputs = {iri for row in bound if not (iri := row["record"].value).startswith(_INPUT) or not row["endpoint"]}
        gaps = {
            Unseen(tries[g.produced_by][0].name, g.cause, g.reason)
            for g in graph.linking(CaptureGap, "produced_by", tries)
        }
        return RunDetail(
            pin_digest=pin.manifest.digest,
            pin=tuple(pin.item(item) for item in PinItem),
            inputs=tuple(sorted(reads, key=lambda ref: ref.order)),
            outputs=self._outputs(sorted(outputs), ids),
            quality=checks(graph.linking(QualityResult, "produced_by", [run.iri, *tries])),
            gaps=tuple(sorted(gaps, key=lambda gap: (gap.task, gap.reason))),
        )

    def _outputs(self, iris: list[str], ids: dict[Id, str]) -> tuple[Output, ...]:
        graph = self._graph
        written = {write.iri: write for write in graph.records.load(Materialization, iris)}
        outputs = [
            Output(Ref.of(w.writes), "materialized", ids[w.bound_to], w.occurred_at, w.digest, w.row_count)
            for w in written.values()
        ]
        for publication in graph.linking(Publication, "publishes", written):
            write = written[publication.publishes]
            outputs.append(
                Output(
                    Ref.of(write.writes),
                    "published",
                    ids[write.bound_to],
                    publication.occurred_at,
                    publication.digest,
                )
            )
        for declared in graph.records.load(DeclaredOutput, iris):
            outputs.append(Output(Ref.of(declared.declares), "declared", ids[declared.bound_to], declared.occurred_at))
        for left in graph.records.load(PossibleWrite, iris):
            outputs.append(
                Output(Ref.of(left.may_have_written), "may-have-written", ids[left.bound_to], left.occurred_at)
            )
        return tuple(sorted(outputs, key=lambda output: (output.at, output.dataset.order, output.stage)))
