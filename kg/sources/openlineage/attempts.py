"""The records of one attempt: its state, what it read and wrote, and its edges."""

from collections.abc import Iterator
from dataclasses import dataclass

from kg.model.codes import RunState
from kg.model.digests import Id
from kg.model.record import Record
from kg.model.runs import Attempt, DeclaredOutput, InputBinding, Materialization, PossibleWrite, StateReport
from kg.sources.openlineage import edges, parsed
from kg.sources.openlineage.datasets import describe, tags
from kg.sources.openlineage.execution import STATES, Event, Execution, Facets
from kg.sources.openlineage.links import explicit_entries, links
from kg.sources.openlineage.quality import quality_results
from kg.sources.openlineage.structure import Try

_UNDER_WAY = (RunState.STARTED, RunState.RUNNING)


@dataclass(frozen=True)
class Verdict:
    """What the orchestrator says of an attempt, where that overrides the attempt's own events."""

    state: RunState
    event: Event


def state_reports(about: Id, execution: Execution) -> Iterator[StateReport]:
    """Every report, but of a stream's heartbeats only the first."""
    heartbeats = [event for event in execution.events if event.type == "RUNNING"]
    repeats = set(heartbeats[1:]) if execution.is_stream else ()
    for event in execution.events:
        if event.type in STATES and event not in repeats:
            yield report(about, STATES[event.type], event)


def report(about: Id, state: RunState, event: Event) -> StateReport:
    return StateReport(about, state, event.software, event.time, event.document.digest)


def attempt_records(attempt: Try, task: Id, sequence: int, verdict: Verdict | None) -> Iterator[Record]:
    execution = attempt.execution
    state = verdict.state if verdict else execution.state
    yield Attempt(
        execution.id,
        task,
        sequence,
        state,
        started_at=execution.start.time if execution.start else None,
        ended_at=execution.terminal.time if execution.terminal else None,
        logic_digest=execution.logic_digest,
        error_digest=execution.run_facets["errorMessage"].get("digest"),
        interval=None if execution.is_stream else execution.interval,
        external_id=attempt.external_id,
        tag=tags(execution.run_facets),
    )
    yield from state_reports(attempt.iri, execution)
    if verdict:
        yield report(attempt.iri, verdict.state, verdict.event)
    if execution.events:
        yield from _work(attempt.iri, execution, state, ())
    for statement in attempt.statements:
        # A statement's work stands only if both it and its attempt succeeded.
        own = statement.state if statement.terminal else RunState.UNKNOWN
        also = (execution.terminal,) if execution.terminal else ()
        yield from _work(attempt.iri, statement, own if state is RunState.SUCCEEDED else state, also)


def closed_windows(stream: Execution) -> list[Execution]:
    """A stream's events that each give the complete state of a window that had ended."""
    pattern = stream.job_facets["jobType"].get("emissionPattern", {})
    if not stream.is_stream or pattern.get("eventContentMode") != "COMPLETE_SNAPSHOT":
        return []
    windows = {}
    for event in stream.events:
        window = Execution.of([event])
        span = window.interval
        if event.type == "RUNNING" and span and span.start < span.end <= event.time:
            windows[span.start, span.end] = window
    return [windows[span] for span in sorted(windows)]


def window_records(stream: Try, window: Execution, task: Id, sequence: int) -> Iterator[Record]:
    [event], span = window.events, window.run_facets["nominalTime"]
    name = f"{stream.execution.id}/{span['nominalStartTime']}/{span['nominalEndTime']}"
    attempt = Attempt(name, task, sequence, RunState.SUCCEEDED, ended_at=event.time, interval=window.interval)
    yield from (attempt, report(attempt.iri, attempt.state, event))
    yield from _work(attempt.iri, window, attempt.state, ())


def _work(attempt: Id, execution: Execution, state: RunState, also: tuple[Event, ...]) -> Iterator[Record]:
    yield from describe([*execution.also, *execution.events], done=state is RunState.SUCCEEDED)
    yield from quality_results(attempt, execution)
    outputs = list(dict.fromkeys([*execution.written, *explicit_entries(execution)]))
    # The first event dates what is still under way, so that a heartbeat replaces no record.
    time = (execution.terminal or execution.events[0]).time
    if state is not RunState.SKIPPED:
        for dataset, facets in execution.inputs.items():
            yield InputBinding(attempt, execution.reading(dataset), subset=facets["subset"].get("text"))

    if state is RunState.SUCCEEDED:
        reported = links(execution)
        found = parsed.merged(execution, reported)
        yield from parsed.disagreements(attempt, execution, reported)
        yield from edges.assertions(attempt, execution, found, also)
        yield from edges.capture_gaps(attempt, execution, found)
        for dataset in outputs:
            facets = execution.outputs.get(dataset, Facets())
            yield Materialization(
                attempt,
                execution.writing(dataset),
                time,
                row_count=facets["outputStatistics"].get("rowCount"),
                byte_count=facets["outputStatistics"].get("size"),
                subset=facets["subset"].get("text"),
            )
    elif state is RunState.SKIPPED or state in _UNDER_WAY:
        yield from (DeclaredOutput(attempt, execution.writing(dataset), time) for dataset in outputs)
        if state in _UNDER_WAY and (execution.is_stream or (state is RunState.RUNNING and not execution.processing)):
            yield from edges.stream_assertions(attempt, execution, links(execution))
    else:
        # A version on a failed write may be the one that was there before, so it pins nothing.
        yield from (PossibleWrite(attempt, dataset.at(), time) for dataset in outputs)
