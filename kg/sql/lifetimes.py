"""Finds the names that a script gives to a table and takes off again. A second pass sees through them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from kg.model.codes import Effect
from kg.sql.results import Statement, Table
from kg.sql.session import Place

Naming: TypeAlias = tuple[int, Table]
"""A name, with the statement that gave it to a table."""


@dataclass
class Lifetimes:
    made_by: dict[Table, int] = field(default_factory=dict)
    transient: set[Naming] = field(default_factory=set)
    lasting: set[Naming] = field(default_factory=set)
    """Passing names that are not seen through, since the table's story cannot be told without them."""
    if_absent: set[Naming] = field(default_factory=set)
    """The table may have been there already."""
    moved_on: set[tuple[Table, int]] = field(default_factory=set)
    """The tables that a statement renamed to a passing name, and that a later one gave a lasting name again."""
    renamed: dict[Naming, Naming] = field(default_factory=dict)
    """The next name of a table that got a name in this script."""

    def begin(self, place: Place, number: int) -> Place:
        if place.temporary and not place.table.parts[0]:
            return place
        if (number, place.table) in self.lasting:
            self.made_by.pop(place.table, None)
            return place
        self.made_by[place.table] = number
        return replace(place, temporary=(number, place.table) in self.transient)

    def end(self, table: Table) -> None:
        if table in self.made_by:
            self.transient.add((self.made_by.pop(table), table))

    def keep(self, name: str) -> None:
        """A table with a trigger is not seen through, since only a write that is recorded fires one."""
        self.made_by = {table: number for table, number in self.made_by.items() if table.parts[-1].lower() != name}

    def start_again(self) -> None:
        self.made_by.clear()
        self.moved_on.clear()

    def last_name(self, number: int, table: Table) -> Table | None:
        """The lasting name, if another, under which the script left the table that a statement gave this name."""
        *_, last = self._names_from((number, table))
        return None if last in self.transient or last[1] == table else last[1]

    def keep_detours(self, statements: Sequence[Statement]) -> None:
        """A table that goes by passing names from one lasting name to another is recorded under each of them.

        One rename stands for them all only where a run of renames, such as a swap, leaves each table under a new name.
        `statements` are those of the first pass.
        """
        onward = {new for old, new in self.renamed.items() if old in self.transient}
        arrivals = ((c.renamed_from, (s.number, c.table)) for s in statements for c in s.changes if c.renamed_from)
        ways = ((origin, list(self._names_from(first))) for origin, first in arrivals if first not in onward)
        detours = [(origin, way) for origin, way in ways if len(way) > 1 and way[-1] not in self.transient]
        meanwhile = (c for _, way in detours for s in statements[way[0][0] : way[-1][0]] for c in s.changes)
        if any(way[-1][1] == origin for origin, way in detours) or not all(c.renamed_from for c in meanwhile):
            self.lasting.update(named for _, way in detours for named in way[:-1])
            self.transient -= self.lasting

    def without_passing_drops(self, statement: Statement) -> Statement:
        """A table that went by a passing name to a lasting one was renamed, and not dropped."""
        number = statement.number
        kept = (
            replace(c, renamed_to=self.last_name(number, c.table), passing=(number, c.table) in self.transient)
            if c.effect is Effect.DROP
            else c
            for c in statement.changes
            if c.effect is not Effect.DROP or (c.table, number) not in self.moved_on
        )
        return replace(statement, changes=tuple(kept))

    def _names_from(self, named: Naming) -> Iterator[Naming]:
        yield named
        while named in self.transient and named in self.renamed and self.renamed[named][0] > named[0]:
            yield (named := self.renamed[named])
