"""Decides what became of an attempt, and says so where its reports conflict."""

from collections.abc import Iterator

from kg.model.assertions import CaptureGap
from kg.model.codes import BAD_ENDS, Cause, RunState
from kg.model.digests import Id
from kg.sources.links import targets
from kg.sources.work import Report, Reporter, Work


def outcome(work: Work, own: RunState, verdict: Report | None) -> RunState:
    """Another's verdict overrides the attempt's own state, but never turns a failed write into a success."""
    if verdict is None or verdict.state is None:
        return own
    if verdict.state is RunState.SUCCEEDED and work.state is not RunState.SUCCEEDED:
        if not work.end:
            return RunState.UNKNOWN
        # A dbt test writes nothing, and its results know best whether it passed.
        return verdict.state if work.reporter is Reporter.BUILD_TOOL and not targets(work) else own
    return verdict.state


def doubt(work: Work, verdict: Report | None = None) -> str | None:
    """Why a reported success is not believed, if one is not."""
    ends = [*work.last_ends, *filter(None, [verdict])]
    success = next((report for report in ends if report.state is RunState.SUCCEEDED), None)
    failure = next((report for report in ends if report.state in BAD_ENDS), None)
    if success and failure:
        return f"the reports on {work.name} conflict: {_says(failure, verdict)}, and {_says(success, verdict)}"
    if success and not work.end:
        return f"{work.name} reported no end, and only {_says(success, verdict)}, as when a person marks it so"
    if work.marked_by_hand:
        return f"a person marked {work.name} as a success, and the task itself reported no end"
    return work.doubt


def _says(report: Report, verdict: Report | None) -> str:
    if report is verdict:
        return f"another's report ({report.name}) says that it {_WORDS[report.state]}"
    return f"the {report.name} says that it {_WORDS[report.state]}"


_WORDS: dict[RunState | None, str] = {
    RunState.SUCCEEDED: "succeeded",
    RunState.FAILED: "failed",
    RunState.CANCELLED: "was cancelled",
    RunState.TIMED_OUT: "timed out",
}


def doubt_gaps(attempt: Id, work: Work, reason: str | None) -> Iterator[CaptureGap]:
    if reason and (work.inputs or work.outputs or targets(work)):
        outputs = tuple(dict.fromkeys([*targets(work), *work.outputs]))
        yield CaptureGap(attempt, Cause.FAILED_ATTEMPT, reason, outputs, tuple(work.inputs))
