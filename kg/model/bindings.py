"""How a view that is bound anew at each read relies on the columns that its tables had when it was made."""

import json
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

ERASED_ORDER = "(erased)"
"""In the place of a reported order that had a column which a tombstone erased."""


class Reliance(IntEnum):
    """Each includes those before it."""

    NAMES = 0
    """It only names columns of the table."""
    ALL = 1
    """It shows every column, and so any new one under that column's own name."""
    ORDER = 2
    """It gives them names by their positions, so it shows others if they move."""
    EXACT = 3
    """Any change to the columns can change what it shows."""


class BoundTable(NamedTuple):
    name: str
    reliance: Reliance
    columns: tuple[str, ...]
    """In order."""
    has_more: bool = False
    """Its columns were not known. These are the ones that the view reads."""


class Binding(NamedTuple):
    """All names are case-folded."""

    tables: tuple[BoundTable, ...]
    open_names: tuple[str, ...]
    """The unqualified names that a new column of one of the tables would take over."""

    def to_text(self) -> str:
        tables = [table._asdict() | {"reliance": table.reliance.name.lower()} for table in self.tables]
        return json.dumps({"tables": tables, "open_names": self.open_names}, ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Binding":
        said = json.loads(text)
        tables = (
            BoundTable(t["name"], Reliance[t["reliance"].upper()], tuple(t["columns"]), t["has_more"])
            for t in said["tables"]
        )
        return cls(tuple(tables), tuple(said["open_names"]))


def order_text(columns: Sequence[str]) -> str:
    """A record's values have no order, so a list of columns is also kept as one text."""
    return "\n".join(columns)


def order_in(text: str) -> tuple[str, ...]:
    return tuple(text.casefold().split("\n"))
