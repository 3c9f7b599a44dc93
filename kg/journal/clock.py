"""Dates commits, and notices a clock that jumps."""

import time
from datetime import datetime, timedelta
from typing import NamedTuple

from kg.model.times import format_time, now

_SLACK = timedelta(seconds=5)
_DRIFT = timedelta(minutes=5)
_PAUSE = timedelta(days=30)
"""Between two processes, only its length tells a jump forward from a pause."""
_earlier: tuple[datetime, float] | None = None
"""The clock and the monotonic timer, at this process's last commit."""


class Reading(NamedTuple):
    recorded_at: datetime
    warning: str | None


def read(last: datetime | None) -> Reading:
    """Knowledge time only rises, even if the clock is set back. `last` is that of the previous commit."""
    moment = now()
    if last is None:
        return Reading(moment, None)
    warning = behind(last)
    drift = moment - _earlier[0] - timedelta(seconds=time.monotonic() - _earlier[1]) if _earlier else timedelta()
    if moment - last > _PAUSE or min(drift, moment - last) > _DRIFT:
        warning = (
            f"The clock says {format_time(moment)}, which is {_length(moment - last)} after the previous commit. "
            "If it has jumped forward, set it right: no later commit can be dated earlier than this one."
        )
    return Reading(max(moment, last + timedelta(microseconds=1)), warning)


def note_commit() -> None:
    global _earlier
    _earlier = now(), time.monotonic()


def behind(last: datetime) -> str | None:
    """A warning, if the last commit is dated in the future."""
    moment = now()
    if last - moment <= _SLACK:
        return None
    return (
        f"The clock says {format_time(moment)}, which is {_length(last - moment)} before the last commit: it was set "
        f"back, or was ahead then. Until it catches up, commits are dated just after {format_time(last)}, and --as-of "
        "goes by those dates."
    )


def _length(span: timedelta) -> str:
    return str(timedelta(seconds=round(span.total_seconds())))
