"""Reports on the state of a run or an attempt. All are kept, and the latest counts."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from kg.model.codes import ENDED_STATES, RunState
from kg.model.digests import Id
from kg.model.runs import StateReport
from kg.sources.authored.entries import UNDATED, Entry, Gathered
from kg.sources.authored.references import reporter

_PROGRESS = [RunState.UNKNOWN, *(state for state in RunState if state not in (*ENDED_STATES, RunState.UNKNOWN))]


class Report(NamedTuple):
    entry: Entry
    state: RunState
    at: datetime | None

    @property
    def order(self) -> tuple[datetime, bool, int]:
        """At one time, a separate report corrects the run's own entry, and an end comes after a start."""
        rank = len(_PROGRESS) if self.state in ENDED_STATES else _PROGRESS.index(self.state)
        return self.at or UNDATED, self.entry.section == "states", rank


def add_reports(out: Gathered, about: Id, entries: Iterable[Entry]) -> list[Report]:
    reports = []
    for entry in (entry for entry in entries if entry["state"]):
        state, at = RunState(entry["state"]), entry.end_of("date") or entry.end_of("ended") or entry.start_of("started")
        reports.append(Report(entry, state, at))
        if at:
            out.add(entry, StateReport(about, state, reporter(Entry.of(entry.document)), at))
    return reports


def counting(reports: Sequence[Report]) -> list[Report]:
    """Several, if the latest reports are at one time and differ. The gate then refuses them."""
    last = max((report.order for report in reports), default=None)
    return [report for report in reports if report.order == last]
