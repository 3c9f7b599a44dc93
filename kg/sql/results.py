"""What an analysis says."""

from dataclasses import dataclass

from kg.model.bindings import Binding
from kg.model.codes import Effect, Mode, Subtype
from kg.sql.routines import Routine

OUTSIDE = "outside:"
"""Begins the name of a place that an export goes to, where that is no file with a known name."""
UNEXPANDED = "* cannot be expanded: the columns are unknown"
UNLISTED = "is not among the known columns"
TIME_TRAVEL = "a table is read as it was at another time"
SCHEMA_RENAMED = "a schema or a database is renamed, and its tables are not followed to their new names"
UNSEEN = "is called, whose code is not seen"
"""How the cause of a gap ends, where the gap stands for a function."""


@dataclass(frozen=True, order=True)
class Table:
    parts: tuple[str, ...]
    """The catalog's spelling, else the normalised name. A file has one part: its path or URL."""
    in_catalog: bool = False
    is_file: bool = False

    def __str__(self) -> str:
        return ".".join(self.parts)


@dataclass(frozen=True)
class ColumnEdge:
    source: Table
    source_column: str
    target: Table
    target_column: str | None
    """None where the source column picks, groups or orders the rows of the whole target."""
    mode: Mode
    subtype: Subtype
    masking: bool | None


@dataclass(frozen=True)
class TableEdge:
    source: Table
    target: Table
    mode: Mode


@dataclass(frozen=True)
class Output:
    """All the columns of a table that was created, in order."""

    table: Table
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Rename:
    old: Table
    new: Table


@dataclass(frozen=True)
class TableChange:
    """What a statement does to the earlier contents of a lasting table."""

    table: Table
    effect: Effect
    certain: bool = True
    """False where the earlier contents may have outlasted it."""
    if_absent: bool = False
    removes_rows: bool = False
    sets: tuple[str, ...] = ()
    """The columns that it sets in every row, drops or renames away."""
    bare_query: bool = False
    """The rows go to the caller's `target`, and only the caller knows with what effect."""
    assigns: tuple[str, ...] = ()
    """For an UPDATE: all the columns that it sets, in any row. Empty where it may have changed whole rows."""
    columns: tuple[str, ...] | None = None
    renamed_from: Table | None = None
    follows_renames: bool = False
    """For a view: it keeps to its tables when they are renamed, and not to their names."""
    step: int | None = None
    """Its place in the script, where that is known. Changes with one number happen at once."""
    survives_failure: bool = False
    """It can have been committed before a later statement failed."""
    renamed_to: Table | None = None
    """For a drop: the script made a new table of this name, and left it under that one."""
    passing: bool = False
    """The script also gave this name to a table that is seen through."""
    binding: Binding | None = None
    """For a view, or a bare query that may become one: how it relies on its tables' columns."""
    alters_columns: bool = False
    """It changes the table's columns, and which it leaves is not known."""


@dataclass(frozen=True)
class Gap:
    statement: int
    cause: str
    target: Table | None = None
    column: str | None = None


@dataclass(frozen=True)
class Lineage:
    reads: tuple[Table, ...] = ()
    writes: tuple[Table, ...] = ()
    column_edges: tuple[ColumnEdge, ...] = ()
    table_edges: tuple[TableEdge, ...] = ()
    outputs: tuple[Output, ...] = ()
    renames: tuple[Rename, ...] = ()
    gaps: tuple[Gap, ...] = ()

    def columns_of(self, parts: tuple[str, ...]) -> tuple[str, ...] | None:
        """The ordered columns of a written table, or None unless all of them are known."""
        return next((output.columns for output in self.outputs if output.table.parts == parts), None)


@dataclass(frozen=True)
class Statement(Lineage):
    number: int = 0
    """Counted from 1."""
    changes: tuple[TableChange, ...] = ()
    read_at: tuple[tuple[Table, int], ...] = ()
    """Each table with the statement that read it, which is an earlier one for rows from a temporary table."""
    rolled_back: bool = False


@dataclass(frozen=True)
class Analysis(Lineage):
    """The lineage of a whole script, and of each of its statements."""

    statements: tuple[Statement, ...] = ()
    """In the order in which they ran. The statements of a routine come before the one that calls it."""
    routines: frozenset[Routine] = frozenset()
    """The routines that it called or fired."""
    set_aside: tuple[Table, ...] = ()
    """The temporary tables that it fills and never reads, under the names that later SQL would use."""
    moved_triggers: tuple[Routine, ...] = ()
    """Those of earlier scripts that it leaves under another name of their table."""
