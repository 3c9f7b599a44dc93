"""The logged writes that belong to no attempt, and what stewards have said of them."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from kg.model.assertions import EvidencedActivity
from kg.model.grouping import grouped
from kg.model.logs import UNSURE_NAME, Clearance, Justification, LoggedWrite
from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.order import BEGINNING, END, Span
from kg.questions.walk.timeline import Contents
from kg.questions.walk.writes import Write, Writes, unknown_write
from kg.sparql.protocol import Row


class Unjoined(NamedTuple):
    record: LoggedWrite
    activity: EvidencedActivity
    justification: Justification | None
    clearance: Clearance | None

    @property
    def is_unexplained(self) -> bool:
        return not (self.justification or self.clearance)

    @property
    def span(self) -> Span:
        return Span(self.record.occurred_at, self.activity.occurred_at, self.activity.iri)


class Logs:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._into: dict[DatasetReference, list[Unjoined]] = {}

    @cached_property
    def show_any(self) -> bool:
        return any(self._graph.rows("any-logged-activity"))

    @cached_property
    def _clearances(self) -> dict[str, list[Clearance]]:
        return grouped(self._graph.all(Clearance), lambda clearance: clearance.account)

    def _clearing(self, account: str, target: DatasetReference) -> list[Clearance]:
        names = {name.iri for name in self._graph.names(target)}
        return [clearance for clearance in self._clearances[account] if not names.isdisjoint(clearance.clears)]

    def _clearance(self, account: str, target: DatasetReference, begun: datetime, ended: datetime) -> Clearance | None:
        fitting = self._clearing(account, target)
        return next((c for c in fitting if (c.started_at or BEGINNING) <= begun and ended <= (c.ended_at or END)), None)

    def every(self, *, vouched: bool) -> list[Unjoined]:
        """Those with a target, and those whose writes are unseen, in order of time."""
        rows = self._graph.rows("unjoined-writes")
        return (self.weighed(row["write"].value for row in rows) if vouched else self._unvouched(rows)) + self.unseen

    def _unvouched(self, rows: Iterable[Row]) -> list[Unjoined]:
        """From rows of `unjoined-writes`. A steward has vouched for most, and those are not loaded."""
        wanted = []
        for (account, iri), own in grouped(rows, lambda row: (row["account"].value, row["dataset"].value)).items():
            target = self._graph.records.one(DatasetReference, iri)
            clearing = self._clearing(account, target) if target else []
            # A row does not tell when its transaction ended, so only a clearance with no end settles it.
            since = min((c.started_at or BEGINNING for c in clearing if c.ended_at is None), default=END)
            wanted += [row["write"].value for row in own if parse_time(row["occurred"].value) < since]
        return [each for each in self.weighed(wanted) if not each.clearance]

    @cached_property
    def unseen(self) -> list[Unjoined]:
        """Without a doubt about a name, once the writes of its transaction are explained."""
        found = self.weighed(row["write"].value for row in self._graph.rows("unseen-writes")) if self.show_any else []
        doubts = {each for each in found if str(each.record.reason).startswith(UNSURE_NAME)}
        beside = self._graph.linking(LoggedWrite, "made_by", {each.record.made_by for each in doubts})
        writes = self.weighed(record.iri for record in beside if record.logged_target)
        still_open = {each.record.made_by for each in writes if each.is_unexplained}
        return [each for each in found if each not in doubts or each.record.made_by in still_open]

    def into(self, datasets: Iterable[DatasetReference]) -> list[Unjoined]:
        """Without those that a steward has vouched for."""
        graph, datasets = self._graph, set(datasets) if self.show_any else set()
        if new := datasets - self._into.keys():
            found = grouped(self._unvouched(graph.rows("unjoined-writes", dataset=graph.by_iri(new))), self.target)
            self._into.update((dataset, found[dataset]) for dataset in new)
        return sorted((each for dataset in datasets for each in self._into[dataset]), key=_order)

    def weighed(self, iris: Iterable[str]) -> list[Unjoined]:
        graph = self._graph
        records = graph.records.load(LoggedWrite, sorted(set(iris)))
        activities = {a.iri: a for a in graph.records.load(EvidencedActivity, {record.made_by for record in records})}
        tickets = {j.justifies: j for j in graph.linking(Justification, "justifies", [r.iri for r in records])}
        found = []
        for record in (record for record in records if record.made_by in activities):
            activity, target = activities[record.made_by], record.logged_target
            cleared = target and self._clearance(record.account, target, record.occurred_at, activity.occurred_at)
            found.append(Unjoined(record, activity, tickets.get(record.iri), cleared or None))
        return sorted(found, key=_order)

    def target(self, unjoined: Unjoined) -> DatasetReference:
        assert unjoined.record.logged_target is not None
        return self._graph.naming.meant(unjoined.record.logged_target, unjoined.activity.occurred_at)

    def writes(self, unjoined: Unjoined) -> list[Write]:
        """As the walk knows them. One that may not have been committed is of unknown effect."""
        record, dataset, span = unjoined.record, self.target(unjoined), unjoined.span
        during = self._graph.shared(Writes).between(dataset, span.begun, span.ended)
        made = (write for write in during if write.producer == record.made_by)
        own = [write for write in made if write.statement in record.logged_step and not write.moved_to]
        return own or [unknown_write(dataset, record.made_by, span.begun, span.ended, None)]

    def contents(self, unjoined: Unjoined) -> list[Contents]:
        """What it left. One that is known to have only set some columns left nothing in the others."""
        record = unjoined.record
        columns: tuple[str | None, ...] = record.logged_column if record.only_logged_columns else ()
        return [Contents(w, column, w.snapshot) for w in self.writes(unjoined) for column in columns or [None]]


def _order(unjoined: Unjoined) -> tuple[object, ...]:
    record = unjoined.record
    return record.occurred_at, unjoined.activity.occurred_at, record.logged_step, record.id
