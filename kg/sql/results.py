"""What an analysis says."""

from dataclasses import dataclass

from kg.model.codes import Mode, Subtype

UNEXPANDED = "* cannot be expanded: the columns are unknown"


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


@dataclass(frozen=True)
class Analysis(Lineage):
    """The lineage of a whole script, and of each of its statements."""

    statements: tuple[Statement, ...] = ()
