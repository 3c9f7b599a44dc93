"""How the SQL that ran gave an edge's column, or why that cannot be shown."""

from dataclasses import dataclass

from kg.model.results import Result


@dataclass(frozen=True)
class Expression(Result):
    sql: str
    """Word for word, on one line, without comments. `…` stands for a value that was not kept."""
    within: str | None
    """The CTE, subquery or routine that it stands in."""


@dataclass(frozen=True)
class Formula(Result):
    expressions: tuple[Expression, ...] = ()
    """The column's own first, and then those that it is made of. For an edge that steers rows, the clauses."""
    file: str | None = None
    routines: tuple[str, ...] = ()
    """Those that the SQL ran."""
    is_statement: bool = False
    """No narrower part could be told, so a whole statement is given."""
    missing: str | None = None
    """Why there is no expression."""
