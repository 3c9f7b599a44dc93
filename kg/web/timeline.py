"""Places a run's attempts on one time axis. A time that was not reported is not drawn."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from kg.questions.runs import AttemptSummary, RunSummary

_THINNEST = 0.6


@dataclass(frozen=True)
class Bar:
    attempt: AttemptSummary
    left: float | None
    """In hundredths of the axis. None where neither time is known."""
    width: float | None
    """None where only one time is known."""
    took: str


@dataclass(frozen=True)
class Timeline:
    start: datetime | None
    end: datetime | None
    tasks: dict[str, list[Bar]]


def timeline(run: RunSummary) -> Timeline:
    times = [at for attempt in run.attempts for at in (attempt.started_at, attempt.ended_at) if at]
    start, end = min(times, default=None), max(times, default=None)

    def share(moment: datetime) -> float:
        assert start is not None
        assert end is not None
        return round((100 - _THINNEST) * ((moment - start) / (end - start)), 2) if end > start else 0

    tasks = defaultdict(list)
    for attempt in run.attempts:
        first, last = attempt.started_at, attempt.ended_at
        if first and last and first <= last:
            bar = Bar(attempt, share(first), round(max(share(last) - share(first), _THINNEST), 2), _took(last - first))
        elif known := first or last:
            lacking = "ends before it starts" if first and last else "no end reported" if first else "no start reported"
            bar = Bar(attempt, share(known), None, lacking)
        else:
            bar = Bar(attempt, None, None, "no time reported")
        tasks[attempt.task if attempt.index is None else f"{attempt.task}[{attempt.index}]"].append(bar)
    return Timeline(start, end, dict(tasks))


def _took(span: timedelta) -> str:
    seconds = span.total_seconds()
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
