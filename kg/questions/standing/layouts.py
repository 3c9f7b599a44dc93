"""The columns that a table may have had, in order, by what its writes, failed attempts and reported schemas say."""

from collections.abc import Iterator
from itertools import takewhile
from typing import TypeAlias

from kg.model.bindings import ERASED_ORDER, order_in
from kg.model.codes import Effect
from kg.model.datasets import Description
from kg.model.references import DatasetReference
from kg.model.writes import ColumnList
from kg.questions.graph import Graph
from kg.questions.standing.closing import Closing
from kg.questions.standing.hazards import Hazard, Hazards
from kg.questions.walk.order import Certainty, Instant, Span
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write

Layout: TypeAlias = tuple[str, ...] | None
"""Case-folded names. None where they are not known."""


class Layouts:
    def __init__(self, graph: Graph, closing: Closing) -> None:
        self._graph, self._closing = graph, closing
        self._timeline, self._hazards = Timeline(graph), graph.shared(Hazards)
        self._ever: dict[DatasetReference, frozenset[str]] = {}

    def ever(self, table: DatasetReference) -> frozenset[str]:
        """Every column that it is known to have had, or that failed work may have filled."""
        if table not in self._ever:
            self._hazards.read([table])
            filled = (column for hazard in self._hazards.failures(table) for _, column in hazard.flows or () if column)
            self._ever[table] = frozenset([*self._graph.columns(table), *filled])
        return self._ever[table]

    def since(self, table: DatasetReference, start: Span, read: Span) -> Iterator[Layout]:
        """Those that it may have got between some work and a read."""
        is_gone = False
        for write in self._writes(table, start, read):
            yield from list(self._left_by(write)) or ([None] if is_gone and write.effect is not Effect.DROP else [])
            is_gone = write.effect is Effect.DROP
        for hazard in self._failures(table, start, read):
            yield from (_layout(left) if isinstance(left, ColumnList) else None for left in hazard.layouts)
        if not self._closing.owner(table, []):
            # Anybody may change a point of entry. Its reported schemas have no time, so all of them count.
            reported = self._graph.linking(Description, "describes", self._graph.by_iri([table]))
            orders = (order for each in reported for order in each.column_order if order)
            yield from (None if order == ERASED_ORDER else order_in(order) for order in orders)

    def may_have(self, table: DatasetReference, column: str, start: Span, read: Span) -> bool:
        """Whether it may have got a column between some work and a read."""
        is_written = any(not write.lacks(column) for write in self._writes(table, start, read))
        return is_written or any(self._failures(table, start, read)) or not self._closing.owner(table, [])

    def _writes(self, table: DatasetReference, start: Span, read: Span) -> Iterator[Write]:
        return (write for write in self._timeline.since(table, start.begun) if self._is_between(write, start, read))

    def _failures(self, table: DatasetReference, start: Span, read: Span) -> Iterator[Hazard]:
        self._hazards.read([table])
        return (hazard for hazard in self._hazards.failures(table) if self._is_between(hazard.span, start, read))

    def _is_between(self, work: Span, start: Span, read: Span) -> bool:
        before = self._timeline.order.before
        return bool(before(work, read)) and before(work, start) is not Certainty.SURE

    def _left_by(self, write: Write) -> Iterator[Layout]:
        """Nothing for a write that leaves the columns as they were."""
        record = write.record
        if write.effect is Effect.DROP or self._is_of_failure(write):
            return
        if record.columns and record.columns.column_order:
            yield _layout(record.columns)
        elif write.effect is Effect.RENAME and record.renamed_from:
            yield from self._at(self._graph.naming.meant(record.renamed_from, write.begun), Instant.before(write))
        elif record.alters_columns or not (write.empties or write.effect in (Effect.APPEND, Effect.UPDATE)):
            yield None

    def _is_of_failure(self, write: Write) -> bool:
        """Such a write has no columns. The attempt's possible write has them."""
        self._hazards.read([write.dataset])
        failures = () if write.record.certain else self._hazards.failures(write.dataset)
        return any(hazard.span.producer == write.producer for hazard in failures)

    def _at(self, table: DatasetReference, moment: Instant) -> Iterator[Layout]:
        earlier = (w for w in self._timeline.writes.backwards(table) if self._timeline.order.before(w, moment))
        for write in takewhile(lambda write: write.effect is not Effect.DROP, earlier):
            if write.record.certain and any(True for _ in self._left_by(write)):
                yield from (*self._left_by(write), *self.since(table, Instant.after(write), moment))
                return
        yield None


def _layout(columns: ColumnList) -> Layout:
    return order_in(columns.column_order) if columns.column_order else None
