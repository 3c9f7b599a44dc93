"""Collects what one statement does, and turns that into edges and gaps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from kg.model.codes import DIRECT_SUBTYPES, Effect, Mode, Subtype
from kg.sql.relations import Column, Relation
from kg.sql.results import (
    UNEXPANDED,
    Analysis,
    ColumnEdge,
    Gap,
    Output,
    Rename,
    Statement,
    Table,
    TableChange,
    TableEdge,
)
from kg.sql.values import Origin, Value

_MODES = (Mode.INDIRECT, Mode.UNSPECIFIED, Mode.DIRECT)  # A later one outweighs an earlier one.
_MASKINGS = (True, None, False)  # Masked only if masked on every path.
_EFFECTS = (Effect.APPEND, Effect.UPDATE, Effect.UNKNOWN, Effect.DROP, Effect.REPLACE, Effect.VIEW, Effect.RENAME)
_MAX_COLUMN_EDGES = 20_000
"""A subquery can sum thousands of columns, and thousands of columns can copy that sum."""


@dataclass
class Effects:
    number: int
    spelling: Callable[[Table, str], str]
    reads: set[Table] = field(default_factory=set)
    writes: set[Table] = field(default_factory=set)
    column_edges: list[ColumnEdge] = field(default_factory=list)
    table_edges: list[TableEdge] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    renames: list[Rename] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    changes: dict[Table, TableChange] = field(default_factory=dict)

    def change(self, change: TableChange) -> None:
        """A statement that changes one table in several ways makes one change, with the strongest of the effects."""
        if earlier := self.changes.get(change.table):
            strongest = max(change, earlier, key=lambda each: _EFFECTS.index(each.effect))
            if strongest.effect is Effect.UPDATE:
                sets = tuple(dict.fromkeys(earlier.sets + change.sets))
                strongest = replace(strongest, sets=sets, removes_rows=earlier.removes_rows or change.removes_rows)
                strongest = replace(
                    strongest, assigns=earlier.assigns and change.assigns and earlier.assigns + change.assigns
                )
            change = strongest
        self.changes[change.table] = change

    def gap(self, cause: str, target: Table | None = None, column: str | None = None) -> None:
        self.gaps.append(Gap(self.number, cause, target, column))

    def renumber(self, number: int) -> None:
        """The statements of a routine that this one called come before it."""
        self.number, self.gaps = number, [replace(gap, statement=number) for gap in self.gaps]

    def steer(self, target: Table, condition: Value) -> None:
        """Adds the condition under which the target is written. The target's own rows are no source of it."""
        origins = frozenset(origin for origin in condition.origins if origin.table != target)
        rows = Relation((), Value(origins, condition.tables - {target}, condition.gaps))
        if rows.rows != Value():
            self.write(target, rows)
            self.tie(target, rows)

    def read(self, relation: Relation) -> None:
        for value in (relation.rows, *(item.value for item in relation.items)):
            self.reads |= value.tables

    def write(self, target: Table, relation: Relation) -> None:
        self.writes.add(target)
        self.read(relation)
        self._flow(relation.rows, target, None, whole_table=True)
        if len(self.column_edges) + sum(len(item.value.origins) for item in relation.items) > _MAX_COLUMN_EDGES:
            for cause in sorted({cause for item in relation.items for cause in item.value.gaps}):
                self.gap(cause, target)
            self.gap(f"the statement has more than {_MAX_COLUMN_EDGES:,} column edges", target)
            self.tie(target, relation)
            return
        for item in relation.items:
            name = self.spelling(target, item.name) if isinstance(item, Column) and item.name else None
            if name is None and item.hidden:
                continue
            self._flow(item.value.at(None), target, name, whole_table=False)
            if name is None and not item.value.gaps:
                unnamed = isinstance(item, Column)
                cause = "a column has no name" if unnamed else UNEXPANDED
                self.gap(cause, target)

    def _flow(self, value: Value, target: Table, column: str | None, *, whole_table: bool) -> None:
        for cause in sorted(value.gaps):
            self.gap(cause, target, column)
        for origin in sorted(value.origins, key=lambda origin: origin.column or ""):
            mode = _mode(origin)
            # A table is not derived from itself where its own columns only pick the rows that change.
            if not (origin.in_place and (whole_table or mode is Mode.UNSPECIFIED)):
                self.reads.add(origin.table)
                self.table_edges.append(TableEdge(origin.table, target, mode))
            if origin.column is not None and (column is not None or whole_table):
                source = (origin.table, self.spelling(origin.table, origin.column))
                self.column_edges.append(ColumnEdge(*source, target, column, mode, origin.subtype, origin.masking))

    def tie(self, target: Table, relation: Relation) -> None:
        """Adds an edge from each table that takes part without any of its columns."""
        tied = {edge.source for edge in self.table_edges if edge.target == target}
        tables = {t for value in (relation.rows, *(i.value for i in relation.items)) for t in value.tables}
        self.table_edges += [TableEdge(table, target, Mode.UNSPECIFIED) for table in tables - tied]

    def statement(self) -> Statement:
        return Statement(
            tuple(sorted(self.reads)),
            tuple(sorted(self.writes)),
            _column_edges(self.column_edges),
            _table_edges(self.table_edges),
            tuple(self.outputs),
            tuple(self.renames),
            tuple(dict.fromkeys(self.gaps)),
            self.number,
            tuple(self.changes.values()),
        )


def overall(statements: Sequence[Statement], outputs: Iterable[Output]) -> Analysis:
    return Analysis(
        tuple(sorted({table for s in statements for table in s.reads})),
        tuple(sorted({table for s in statements for table in s.writes})),
        _column_edges([edge for s in statements for edge in s.column_edges]),
        _table_edges([edge for s in statements for edge in s.table_edges]),
        tuple(outputs),
        tuple(rename for s in statements for rename in s.renames),
        tuple(gap for s in statements for gap in s.gaps),
        tuple(statements),
    )


def _mode(origin: Origin) -> Mode:
    if origin.subtype is Subtype.UNSPECIFIED:
        return Mode.UNSPECIFIED
    return Mode.DIRECT if origin.subtype in DIRECT_SUBTYPES else Mode.INDIRECT


def _column_edges(edges: list[ColumnEdge]) -> tuple[ColumnEdge, ...]:
    """One direct edge for a pair of columns, and one indirect edge for each way that it steers."""
    merged: dict[tuple[Table, str, Table, str, str], ColumnEdge] = {}
    for edge in edges:
        way = "" if edge.mode is Mode.DIRECT else edge.subtype
        key = (edge.target, edge.target_column or "", edge.source, edge.source_column, way)
        if (other := merged.get(key)) and edge.mode is Mode.DIRECT:
            subtype = max(edge.subtype, other.subtype, key=DIRECT_SUBTYPES.index)
            edge = replace(edge, subtype=subtype, masking=max(edge.masking, other.masking, key=_MASKINGS.index))
        elif other:
            edge = replace(edge, masking=max(edge.masking, other.masking, key=_MASKINGS.index))
        merged[key] = edge
    return tuple(merged[key] for key in sorted(merged))


def _table_edges(edges: list[TableEdge]) -> tuple[TableEdge, ...]:
    modes: dict[tuple[Table, Table], Mode] = {}
    for edge in edges:
        key = (edge.target, edge.source)
        modes[key] = max(modes.get(key, edge.mode), edge.mode, key=_MODES.index)
    return tuple(TableEdge(source, target, modes[target, source]) for target, source in sorted(modes))
