"""The columns of a table or query, some of which may be unknown, and what decides its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kg.model.codes import Subtype
from kg.model.grouping import grouped
from kg.sql.names import Name
from kg.sql.results import Table
from kg.sql.values import (
    CONSTANT,
    SAME_NAME,
    Origin,
    Value,
    combined,
    field_of,
    one_of,
    struct,
    unresolved,
)

_NO_POSITION = "columns cannot be matched by position, because those behind a * are unknown"


class UnsupportedError(Exception):
    """A statement cannot be analysed. The message is the cause of the gap, and quotes no literal."""


@dataclass(frozen=True)
class Column:
    name: str | None
    value: Value
    hidden: bool = False
    """It can be named, but has no position."""

    def named(self, name: str) -> "Column":
        return self if name == self.name else replace(self, name=name)


@dataclass(frozen=True)
class Wildcard:
    """Any number of columns whose names are unknown."""

    value: Value
    without: frozenset[str] = frozenset()
    hidden: bool = False
    copies: frozenset[tuple[str, Origin]] = frozenset()
    """What an equality has copied into single columns, by their names in lower case."""

    def at(self, name: Name) -> Value:
        value = field_of(self.value, name.text) if self.value.fields else self.value.at(name.stored)
        copied = {origin for column, origin in self.copies if column == name.text.lower()}
        return replace(value, origins=value.origins | copied) if copied else value


Item = Column | Wildcard


@dataclass(frozen=True)
class Relation:
    items: tuple[Item, ...] = ()
    rows: Value = CONSTANT

    @cached_property
    def _index(self) -> dict[str, list[Column]]:
        named = (item for item in self.items if isinstance(item, Column) and item.name is not None)
        return grouped(named, lambda column: (column.name or "").lower())

    @cached_property
    def _wildcards(self) -> list[Wildcard]:
        return [item for item in self.items if isinstance(item, Wildcard)]

    @cached_property
    def shown(self) -> list[Item]:
        return [item for item in self.items if not item.hidden]

    @property
    def is_closed(self) -> bool:
        return all(isinstance(item, Column) for item in self.shown)

    def known(self, name: Name) -> list[Column]:
        return [c for c in self._index.get(name.text.lower(), ()) if name.fit(c.name or "")]

    def possible(self, name: Name) -> list[Value]:
        """The value of the name in each place that may have such a column."""
        return [item.at(name) for item in self._wildcards if name.text.lower() not in item.without]

    def find(self, name: Name) -> Value | None:
        known = self.known(name)
        if len(known) > 1:
            known = [column for column in known if column.name == name.stored] or known
        return the_one(name, [column.value for column in known] or self.possible(name))

    def whole_row(self) -> Value:
        if self.is_closed:
            return struct((c.name or "", c.value) for c in self.shown if isinstance(c, Column))
        gap = unresolved("a whole row is used, and its columns are unknown")
        return combined([self.everything(), gap]).through(Subtype.TRANSFORMATION)

    def everything(self) -> Value:
        return combined(item.value.at(None) for item in self.shown)

    def compared(self, step: Subtype, by: str) -> Value:
        """What decides the rows where whole rows are compared with each other. `by` names the clause that does so."""
        unknown = any(origin.column == SAME_NAME for item in self.shown for origin in item.value.origins)
        gap = unresolved(f"{by} compares columns that are unknown") if unknown else CONSTANT
        return combined([self.everything().steering(step), gap])

    def by_position(self, count: int) -> list[Value]:
        """The values of a relation that is known to have this many columns."""
        values = [item.value for item in self.shown]
        wild = [i for i, item in enumerate(self.shown) if isinstance(item, Wildcard)]
        if len(values) > count or (not wild and len(values) < count):
            return [self.everything().doubted("the number of columns is not the one expected")] * count
        if not wild:
            return values
        first, last = values[: wild[0]], values[wild[-1] + 1 :]
        middle = combined(value.at(None) for value in values[wild[0] : wild[-1] + 1])
        middle = combined([middle, unresolved(_NO_POSITION)]) if len(wild) == 1 else middle.doubted(_NO_POSITION)
        return [*first, *[middle] * (count - len(first) - len(last)), *last]

    def renamed(self, names: Sequence[str]) -> "Relation":
        """With a list of column aliases applied, which may name only the first few."""
        if not names:
            return self
        rest = self.shown[len(names) :] if self.is_closed else []
        values = self.by_position(len(names) + len(rest))
        return Relation((*map(Column, names, values), *rest), self.rows)

    def with_rows(self, *more: Value) -> "Relation":
        return Relation(self.items, combined([self.rows, *more]))

    def without(self, names: Iterable[Name]) -> "Relation":
        names = list(names)
        dropped = {id(column) for name in names for column in self.known(name)}
        lowered = {name.text.lower() for name in names}
        items = (
            replace(item, without=item.without | lowered) if isinstance(item, Wildcard) else item
            for item in self.items
            if id(item) not in dropped
        )
        return Relation(tuple(items), self.rows)


def numbered(relation: Relation) -> Relation:
    """With a repeated name made unique as DuckDB does it: id, id_1, id_2."""
    taken: set[str] = set()
    items = list(relation.items)
    last: dict[str, int] = {}
    for at, item in enumerate(items):
        if isinstance(item, Column) and item.name and not item.hidden:
            name, key = item.name, item.name.lower()
            while name.lower() in taken:
                last[key] = last.get(key, 0) + 1
                name = f"{item.name}_{last[key]}"
            taken.add(name.lower())
            items[at] = replace(item, name=name) if name != item.name else item
    return Relation(tuple(items), relation.rows) if last else relation


def the_one(name: Name, candidates: list[Value]) -> Value | None:
    if len(set(candidates)) > 1:
        return combined(candidates).doubted(f"column {name.text} could come from more than one place")
    return candidates[0] if candidates else None


def stored(table: Table, columns: Sequence[str] | None, *, in_place: bool = False, more: bool = False) -> Relation:
    """With `more`, a name that is not among the columns is taken for one too."""

    def value(column: str) -> Value:
        return Value(frozenset({Origin(table, column, in_place=in_place)}))

    items = [Column(name, value(name)) for name in columns] if columns else [Wildcard(value(SAME_NAME))]
    unlisted = [Wildcard(value(SAME_NAME), hidden=True)] if more and columns else []
    return Relation((*items, *unlisted), CONSTANT if in_place else Value(tables=frozenset({table})))


def opaque(cause: str, inputs: Value = CONSTANT) -> Relation:
    value = inputs.doubted(cause)
    return Relation((Wildcard(value),), value)


def stacked(top: Relation, bottom: Relation) -> Relation:
    """The rows of both, matched by position and named by the first."""
    rows = combined([top.rows, bottom.rows])
    if top.is_closed:
        pairs = zip(top.shown, bottom.by_position(len(top.shown)), strict=True)
        return Relation(tuple(replace(item, value=one_of([item.value, v])) for item, v in pairs), rows)
    shapes = [[item.value if isinstance(item, Wildcard) else None for item in r.shown] for r in (top, bottom)]
    if shapes[0] == shapes[1] and top._wildcards == bottom._wildcards:
        others = [item.value for item in bottom.shown]
    else:
        others = _around_wildcards(top, bottom)
    pairs = zip(top.shown, others, strict=True)
    return Relation(tuple(replace(item, value=combined([item.value, v])) for item, v in pairs), rows)


def _around_wildcards(top: Relation, bottom: Relation) -> list[Value]:
    """For each item of `top`, its counterpart: known only before the first wildcard and after the last."""
    found: dict[int, Value] = {}
    used: set[int] = set()
    for order in (iter, reversed):
        sides = (order(list(enumerate(side.shown))) for side in (top, bottom))
        for (i, ours), (j, theirs) in zip(*sides, strict=False):
            if isinstance(ours, Wildcard) or isinstance(theirs, Wildcard):
                break
            found[i] = theirs.value
            used.add(j)
    rest = Relation(tuple(item for j, item in enumerate(bottom.shown) if j not in used)).everything()
    # Values do flow from these tables, though into which column is unknown.
    rest = combined([rest.map(lambda origin: origin._replace(column=None)), unresolved(_NO_POSITION)])
    return [found.get(i, rest) for i in range(len(top.shown))]


def stacked_by_name(top: Relation, bottom: Relation) -> Relation:
    columns: dict[str, Column] = {}
    wildcards: list[Item] = []
    for item in (*top.shown, *bottom.shown):
        if isinstance(item, Column) and item.name is not None:
            first = columns.get(item.name.lower(), item)
            columns[item.name.lower()] = replace(first, value=one_of([first.value, item.value]))
        else:
            wildcards.append(item)
    unsure = combined(item.value.at(None) for item in wildcards)
    if wildcards:
        unsure = combined([unsure, unresolved("columns are matched by name, and some are unknown")])
    items: list[Item] = [replace(c, value=one_of([c.value, unsure])) for c in columns.values()]
    return Relation((*items, *[Wildcard(unsure)] * bool(wildcards)), combined([top.rows, bottom.rows]))
