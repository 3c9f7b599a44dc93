"""Places a run's attempts on one time axis. A time that was not reported is not drawn."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from kg.model.codes import RunState
from kg.questions.runs import AttemptSummary, RunSummary

_THINNEST = 0.6


@dataclass(frozen=True)
class Bar:
    attempt: AttemptSummary
    task: str
    clock: str
    """Its start and its end. A date is said only where it is not that of the axis's start."""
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

    @property
    def troubled(self) -> list[Bar]:
        """All the attempts of each task that did not succeed at its first."""
        unusual = (
            own for own in self.tasks.values() if len(own) > 1 or own[0].attempt.status is not RunState.SUCCEEDED
        )
        return [bar for own in unusual for bar in own]


def timeline(run: RunSummary) -> Timeline:
    times = [at for attempt in run.attempts for at in (attempt.started_at, attempt.ended_at) if at]
    start, end = min(times, default=None), max(times, default=None)

    def share(moment: datetime) -> float:
        assert start is not None
        assert end is not None
        return round((100 - _THINNEST) * ((moment - start) / (end - start)), 2) if end > start else 0

    def clock(moment: datetime | None) -> str:
        is_first_day = moment and start and moment.date() == start.date()
        return moment.strftime("%H:%M:%S" if is_first_day else "%Y-%m-%d %H:%M:%S") if moment else "?"

    tasks = defaultdict(list)
    for attempt in run.attempts:
        first, last = attempt.started_at, attempt.ended_at
        task = attempt.task if attempt.index is None else f"{attempt.task}[{attempt.index}]"
        said = attempt, task, f"{clock(first)} to {clock(last)}" if first or last else ""
        if first and last and first <= last:
            bar = Bar(*said, share(first), round(max(share(last) - share(first), _THINNEST), 2), _took(last - first))
        elif known := first or last:
            lacking = "ends before it starts" if first and last else "no end reported" if first else "no start reported"
            bar = Bar(*said, share(known), None, lacking)
        else:
            bar = Bar(*said, None, None, "no time reported")
        tasks[task].append(bar)
    return Timeline(start, end, dict(tasks))


def _took(span: timedelta) -> str:
    seconds = span.total_seconds()
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
