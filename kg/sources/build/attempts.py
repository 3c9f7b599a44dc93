"""The records of one attempt: its state, what it read and wrote, and its edges."""

from collections.abc import Iterable, Iterator

from kg.model.assertions import CaptureGap
from kg.model.codes import BAD_ENDS, Cause, RunState
from kg.model.digests import Id
from kg.model.record import Record
from kg.model.runs import Attempt, PossibleWrite, StateReport
from kg.model.writes import Write as WriteRecord
from kg.sources import limits, sqllinks
from kg.sources.build import edges, writes
from kg.sources.build.bindings import input_binding, output_records
from kg.sources.build.datasets import describe, quality_results
from kg.sources.build.failures import Failure
from kg.sources.build.groups import gathered
from kg.sources.build.omissions import omitted_columns
from kg.sources.build.outcomes import doubt, doubt_gaps, outcome
from kg.sources.facts import AttemptFacts, Read, Status, Write
from kg.sources.links import reported_links, targets
from kg.sources.work import Report, Work

_UNDER_WAY = (RunState.STARTED, RunState.RUNNING)


def status_of(work: Work) -> Status:
    start, end = work.start, work.end
    return Status(work.state, start.time if start else None, end.time if end else None)


def state_report(about: Id, report: Report, state: RunState | None = None) -> StateReport:
    state = state or report.state or RunState.UNKNOWN
    return StateReport(about, state, report.software, report.time, report.document.digest)


def state_reports(about: Id, work: Work) -> Iterator[StateReport]:
    """Every report of a state, but of a stream's heartbeats only the first."""
    heartbeats = [report for report in work.reports if report.state is RunState.RUNNING]
    repeats = set(heartbeats[1:]) if work.is_stream else ()
    return (state_report(about, report) for report in work.reports if report.state and report not in repeats)


def attempt_records(attempt: AttemptFacts, task: Id, sequence: int, verdict: Report | None) -> Iterator[Record]:
    work, iri = attempt.work, attempt.iri
    state, started, ended = attempt.status or status_of(work)
    state = outcome(work, state, verdict)
    interval = None if work.is_stream else work.interval
    details = work.logic_digest, work.error_digest, interval, attempt.external_id, work.tags
    yield Attempt(work.id, task, sequence, state, started, ended, *details)
    yield from state_reports(iri, work)
    if verdict:
        yield state_report(iri, verdict)
    parts = [_work_records(iri, work, state, None)] if work.reports else []
    if parts and state in BAD_ENDS:
        parts = [_with_flows(parts[0], Failure(iri, work), is_whole=not attempt.statements)]
    for statement in attempt.statements:
        # A statement's work stands only if both it and its attempt succeeded.
        own = statement.state if statement.end else RunState.UNKNOWN
        parts.append(_work_records(iri, statement, own if state is RunState.SUCCEEDED else state, work.end))
    yield from _joined(parts)
    reason = None if state is RunState.SUCCEEDED else doubt(work, verdict)
    yield from doubt_gaps(iri, work, reason)
    for statement in attempt.statements:
        yield from doubt_gaps(iri, statement, doubt(statement) or reason)


def _with_flows(records: Iterable[Record], failure: Failure, *, is_whole: bool) -> Iterator[Record]:
    """Says what each possible write may have used. That is left open where statements were reported apart."""
    for record in (*records, *failure.unlisted_writes()):
        yield failure.described(record, is_whole=is_whole) if isinstance(record, PossibleWrite) else record
    yield from failure.unbounded_gaps


def window_records(window: Work, task: Id, sequence: int) -> Iterator[Record]:
    [report] = window.reports
    attempt = Attempt(window.id, task, sequence, RunState.SUCCEEDED, ended_at=report.time, interval=window.interval)
    yield from (attempt, state_report(attempt.iri, report, attempt.state))
    yield from _joined([_work_records(attempt.iri, window, attempt.state, None)])


def _joined(parts: Iterable[Iterable[Record]]) -> Iterator[Record]:
    """The records of all the parts of one attempt, with their writes put in one order."""
    records = [list(part) for part in parts]
    yield from (record for part in records for record in part if not isinstance(record, WriteRecord))
    yield from writes.of_attempt([[record for record in part if isinstance(record, WriteRecord)] for part in records])


def _work_records(attempt: Id, work: Work, state: RunState, attempt_end: Report | None) -> Iterator[Record]:
    yield from describe([*work.statement_reports, *work.reports], done=state is RunState.SUCCEEDED)
    yield from quality_results(attempt, work)
    if state is not RunState.SKIPPED:
        for dataset, listing in work.inputs.items():
            yield input_binding(
                Read(attempt, work.reading(dataset), listing.get("digest"), subset=listing.get("subset"))
            )
    streamed = _has_streamed(work, state)
    if state is RunState.SUCCEEDED or streamed:
        work, left_out = limits.bounded(work)
        yield from (CaptureGap(attempt, Cause.NO_LINEAGE_RECORDED, *part) for part in left_out)
    if state is RunState.SUCCEEDED:
        reported = reported_links(work)
        links = sqllinks.merged(work, reported)
        links += list(writes.rename_links(work, links))
        yield from sqllinks.disagreements(attempt, work, reported)
        made = list(gathered(edges.of_success(attempt, work, links, attempt_end)))
        yield from made
        yield from writes.of_success(attempt, work, made)
        yield from edges.capture_gaps(attempt, work, links, left_out)
        yield from omitted_columns(attempt, work, links)
        yield from sqllinks.unlisted_sources(attempt, work)
    elif work.end or state in BAD_ENDS:
        yield from writes.of_failure(attempt, work) if state is not RunState.SKIPPED else ()
    if streamed:
        yield from gathered(edges.of_stream(attempt, work, state))
    for write in _writes(attempt, work, state):
        yield from output_records(write)


def _has_streamed(work: Work, state: RunState) -> bool:
    """Work that does not say what it is counts as a stream if it sent a heartbeat and did not come to its end."""
    if work.is_stream is not None:
        is_window = state is RunState.SUCCEEDED and not work.end
        return work.is_stream and not is_window and state is not RunState.SKIPPED
    # Spark sends heartbeats for a batch too.
    stopped = state in BAD_ENDS and work.tool != "spark"
    return state is RunState.RUNNING or (stopped and any(r.state is RunState.RUNNING for r in work.reports))


def _writes(attempt: Id, work: Work, state: RunState) -> Iterator[Write]:
    # The first report dates what is still under way, so that a heartbeat replaces no record.
    time = (work.end or work.reports[0]).time
    for dataset in targets(work):
        if state is RunState.SUCCEEDED:
            said = work.outputs.get(dataset, {})
            rows, size, subset = said.get("rows"), said.get("bytes"), said.get("subset")
            yield Write(
                attempt, work.writing(dataset), time, digest=said.get("digest"), rows=rows, bytes=size, subset=subset
            )
        elif state is RunState.SKIPPED or state in _UNDER_WAY:
            yield Write(attempt, work.writing(dataset), time, "declared")
        else:
            # A version on a failed write may be the one that was there before, so it pins nothing.
            yield Write(attempt, dataset.at(), time, "possible")
