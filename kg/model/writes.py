"""What a write did to the earlier contents of its table."""

from dataclasses import dataclass
from datetime import datetime

from kg.model.codes import Absence, Effect
from kg.model.digests import Id
from kg.model.record import Record, Reference
from kg.model.references import DatasetReference


@dataclass(frozen=True)
class ColumnList(Reference):
    """All the columns that a table had after a write. Writes that left the same columns share it."""

    KIND = "columns"

    column_name: tuple[str, ...]
    """Empty only for a view whose own columns are not known, where the list is there for its binding."""
    column_order: str | None = None
    binding: str | None = None
    """For a view, a `Binding` as text. It is kept here so that all the builds of one view share it."""

    def lacks(self, column: str) -> bool:
        """A field of a listed column counts as listed."""
        if not self.column_name or column in self.column_name:
            return False
        return not any(f"{column.casefold()}.".startswith(f"{name.casefold()}.") for name in self.column_name)


@dataclass(frozen=True)
class Write(Record):
    """One change to one table. A materialization says that data was written, and this says with what effect."""

    KIND = "write"
    KEY = ("written_by", "affects", "effect", "statement", "written_version", "renamed_from", "occurred_at")

    written_by: Id
    affects: DatasetReference | Id
    """An Id names the table without making it a known dataset, as when a script drops a scratch table."""
    effect: Effect
    occurred_at: datetime
    not_before: datetime | None = None
    statement: int | None = None
    """Its place among the writes of its attempt, where that is known. Writes with one number happen at once."""
    written_version: str | None = None
    certain: bool = True
    """False where the earlier contents may have outlasted it: it may have hit one partition, or not have happened."""
    if_absent: bool | None = None
    """It did nothing if the table was there already."""
    removes_rows: bool | None = None
    sets_column: tuple[str, ...] = ()
    """The columns that it set in every row, or dropped. Their earlier values end."""
    columns: ColumnList | None = None
    renamed_from: DatasetReference | None = None
    follows_renames: bool | None = None
    """For a view: it keeps to its source tables when they are renamed, and not to their names."""
    replaces_view: bool | None = None
    """It keeps a table's rows, but takes the place of a view, as a dbt incremental model does."""
    made_hop: tuple[Id | Absence, ...] = ()
    """Its edges, where its attempt wrote the table more than once. Empty: all that attempt's edges into the table."""
    renamed_to: Id | None = None
    """For a drop: its script made a new table of this name, and renamed it. The edges lead straight to that name."""
    passing: bool | None = None
    """Its script also gave the name to a table that it then dropped or renamed. That one has no edges of its own."""
    alters_columns: bool | None = None
    """It changed the table's columns, and which it left is not known."""
    may_copy_all_of: tuple[DatasetReference, ...] = ()
    """Its `*` was expanded from the code of these tables. Any other column that they had may have come along."""
