"""Stored procedures, functions, triggers and views: what SQL defines, and which definitions are then in force."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from kg.sql.blocks import Role
from kg.sql.code_strings import code_in
from kg.sql.dialects import Dialect, dialect_named
from kg.sql.endings import Ending, Temporaries, is_about_temporary, renamed_schemas
from kg.sql.headers import KINDS, header_of, kind_at, name_after, parameters_in
from kg.sql.lexer import UNKNOWN_NAME, Kind
from kg.sql.splitting import Piece, program_of
from kg.sql.transactions import fates

Action = Literal[
    "create", "create-if-absent", "drop", "disable", "enable", "drop-table", "rename-table", "may-rename-table"
]
OF_TABLES = ("drop-table", "rename-table", "may-rename-table")
"""These act on all the triggers of the routine's `table`. Its `name` is the table's new one.

The last is a rename that has no time, since it stands in a file or in the body of a procedure.
"""
EVERY_TABLE = "*"
"""Stands for the table where its whole schema is renamed."""
STRAY = "it is not known whether it is on this table"
UNSURE = "it is not known which definition was in force"
DEFAULT_SCHEMAS = ("public", "dbo", "main")
_OVERLOADING = ("postgres", "redshift", "snowflake", "")
_WITH_TRIGGERS = ("postgres", "tsql", "mysql", "oracle", "sqlite", "teradata", "")
_MAY_DEFINE = re.compile(
    r"\b(proc|procedure|function|macro|routine|trigger|rule|view|drop|(sp_)?rename|set\s+schema)\b", re.IGNORECASE
)
_MAY_RENAME = re.compile(r"\b((sp_)?rename|set\s+schema)\b", re.IGNORECASE)
_SETS_SCHEMA = re.compile(
    r"SET ((LOCAL|SESSION) )?(SEARCH_PATH|SCHEMA)|ALTER SESSION SET CURRENT_SCHEMA|SELECT (PG_CATALOG \. )?SET_CONFIG"
)


@dataclass(frozen=True)
class Routine:
    kind: str
    """`procedure`, `function`, `trigger` or `view`."""
    name: tuple[str, ...]
    """Its database, schema and name, in lower case. A part that is not known is empty."""
    sql: str = ""
    """The redacted statement that creates it. Empty if that is not known."""
    table: tuple[str, ...] = ()
    """For a trigger, its table, in the form of `name`."""
    signature: tuple[str, ...] | None = None
    """The types of its arguments, in a dialect where several routines can share a name."""
    dialect: str = ""
    doubt: str | None = None
    """Why another definition may have been in force."""
    disabled: bool = False

    @property
    def key(self) -> str:
        """The word by which SQL comes to it: its own name, or for a trigger that of its table."""
        return (self.table or self.name)[-1]

    def __str__(self) -> str:
        return f"{self.kind} {'.'.join(filter(None, self.name[1:]))}"


class RoutineChange(NamedTuple):
    """What one statement does to one routine."""

    action: Action
    routine: Routine
    certain: bool = True


@dataclass
class InForce:
    """The routines of one database at one time, each with the digests of the documents that define it."""

    evidence: dict[Routine, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._by_key: dict[str, tuple[Routine, ...]] = {}
        for routine in self.evidence:
            self._by_key[routine.key] = (*self._by_key.get(routine.key, ()), routine)

    def named(self, key: str) -> tuple[Routine, ...]:
        return self._by_key.get(key, ())


def qualified(name: tuple[str, ...], database: str | None, schema: str | None) -> tuple[str, ...]:
    defaults = (database or "").lower(), (schema or "").lower()
    return (*defaults[: max(3 - len(name), 0)], *name[-3:])


def applied(routines: Iterable[Routine], definition: RoutineChange) -> list[Routine]:
    """The routines after one more definition."""
    action, new, certain = definition
    others: list[Routine] = []
    same: list[Routine] = []
    for routine in routines:
        is_about = _is_on(new.table, routine) if action in OF_TABLES else _is_about(new, routine)
        (same if is_about else others).append(routine)
    if action in ("enable", "disable"):
        change = {"disabled": action == "disable"} if certain else {"disabled": False, "doubt": UNSURE}
        return [*others, *(replace(routine, **change) for routine in same)]
    if action == "may-rename-table":
        placed = {(routine.name[-1], routine.table) for routine in (*others, *same)}
        strays = (as_stray(_moved(routine, new)) for routine in same)
        return [*others, *same, *(each for each in strays if (each.name[-1], each.table) not in placed)]
    if action == "rename-table":
        moved = [_moved(routine, new) for routine in same]
        return [*others, *(moved if certain else (*(replace(r, doubt=UNSURE) for r in same), *map(as_stray, moved)))]
    if action in ("drop", "drop-table"):
        return others if certain else [*others, *(replace(routine, doubt=UNSURE) for routine in same)]
    if same and (action == "create-if-absent" or (not certain and all(old.sql == new.sql for old in same))):
        return [*others, *same]
    return [*others, new if certain else replace(new, sql="" if same else new.sql, doubt=UNSURE)]


def as_stray(trigger: Routine) -> Routine:
    """A trigger that may be on a table. A write to that table then gets a gap, and none of the trigger's edges."""
    return replace(trigger, sql="", doubt=STRAY)


def _moved(trigger: Routine, rename: Routine) -> Routine:
    if rename.key != EVERY_TABLE:
        return replace(trigger, table=rename.name)
    moved = replace(trigger, table=(*rename.name[:2], trigger.key))
    # It keeps to its function, whose old name may come to stand for another.
    names_schema = re.search(rf"\b(function|procedure)\s+\W?{re.escape(rename.table[1])}\W?\.", trigger.sql, re.I)
    return replace(moved, doubt=trigger.doubt or "the schema of its function was renamed") if names_schema else moved


def _is_about(new: Routine, old: Routine) -> bool:
    if new.kind != old.kind or (None not in (new.signature, old.signature) and new.signature != old.signature):
        return False
    if new.table and old.table:
        return new.name[-1] in (old.name[-1], "all", "user") and _same_name(new.table, old.table)
    return _same_name(new.name, old.name)


def _is_on(table: tuple[str, ...], routine: Routine) -> bool:
    if routine.kind != "trigger" or not routine.table:
        return False
    return _same_name((*table[:2], routine.key) if table[2] == EVERY_TABLE else table, routine.table)


def _same_name(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    schemas = {"" if name[1] in DEFAULT_SCHEMAS else name[1] for name in (one, other)}
    return one[2] == other[2] and len(schemas) == 1 and len({one[0], other[0]} - {""}) < 2


def defined_by(
    piece: Piece, endings: Sequence[Ending], dialect: Dialect, database: str | None, path: Sequence[str]
) -> Iterator[RoutineChange]:
    """What one statement does to routines, if anything. `endings` are its drops and renames of lasting tables.

    A routine is made in the first schema of the search path, but a table can be found in any.
    """
    first, *later = ["" if schema == UNKNOWN_NAME else schema for schema in path] or [""]
    found = list(_defined_in(piece, endings, dialect, database, first))
    yield from found
    for schema in later:
        for sure, other in zip(found, _defined_in(piece, endings, dialect, database, schema), strict=True):
            if other.routine.table != sure.routine.table:
                stray = RoutineChange("create-if-absent", as_stray(other.routine))
                yield stray if other.routine.sql else other._replace(certain=False)


def _defined_in(
    piece: Piece, endings: Sequence[Ending], dialect: Dialect, database: str | None, schema: str
) -> Iterator[RoutineChange]:
    def routine(kind: str, name: tuple[str, ...], at: int) -> Routine:
        on = piece.find(("TO",) if piece.key(at) == "AS" else ("ON",), at) if kind == "trigger" else len(piece.keys)
        table = qualified(name_after(piece, on)[0], database, schema) if on < len(piece.keys) else ()
        signature = None
        if piece.key(at) == "(" and kind in ("function", "procedure") and dialect.name in _OVERLOADING:
            signature = tuple(each.type for each in parameters_in(piece.bracket(at)[0], dialect) if each.is_input)
        return Routine(kind, qualified(name, database, schema), "", table, signature, dialect.name)

    has_triggers = dialect.name in _WITH_TRIGGERS
    for old, new in renamed_schemas(piece) if has_triggers and piece.key(1) == "SCHEMA" else ():
        name, table = (qualified((*each, EVERY_TABLE), database, None) for each in (new, old))
        yield RoutineChange("rename-table", Routine("trigger", name, table=table))
    # In MySQL a view has no triggers.
    for ending in endings if has_triggers and (dialect.name, piece.key(1)) != ("mysql", "VIEW") else ():
        old, new = (name.name_at(0)[0] if name else () for name in ending)
        table = qualified(old, database, schema)
        # In MySQL, a new name without a schema is in the current one.
        renamed = qualified(new, *((database, schema) if dialect.name == "mysql" else table[:2])) if new else table
        # Names are kept in lower case, and a quoted one that has capitals may be another table's.
        quoted = (word.text[1:-1] for word in piece.words if word.kind is Kind.QUOTED)
        is_sure = dialect.name != "postgres" or not any(text != old[-1] == text.lower() for text in quoted)
        yield RoutineChange("rename-table" if new else "drop-table", Routine("trigger", renamed, table=table), is_sure)
    head, switch = piece.key(0), piece.find(("ENABLE", "DISABLE"))
    if head in ("ALTER", "ENABLE", "DISABLE") and "TRIGGER" in piece.keys[switch + 1 : switch + 3]:
        trigger = routine("trigger", *name_after(piece, piece.find(("TRIGGER",), switch)))
        if head == "ALTER":
            trigger = replace(trigger, table=qualified(name_after(piece, 1)[0], database, schema))
        yield RoutineChange("enable" if piece.key(switch) == "ENABLE" else "disable", trigger)
    if head not in ("CREATE", "ALTER", "DROP") or (at := kind_at(piece)) is None:
        return
    kind = KINDS[piece.key(at)]
    named = routine(kind, *name_after(piece, at))
    if head == "DROP":
        yield RoutineChange("drop", named)
        while (at := piece.find((",",), at + 1)) < len(piece.keys):
            yield RoutineChange("drop", routine(kind, *piece.name_at(at + 1)))
    elif head == "CREATE" or dialect.name == "tsql" or (kind == "view" and "SELECT" in piece.keys):
        yield RoutineChange(
            "create-if-absent" if piece.key(at + 1) == "IF" else "create", replace(named, sql=piece.text())
        )
    elif piece.keys[-3:-1] in (["RENAME", "TO"], ["SET", "SCHEMA"]):
        last = piece.name_at(len(piece.keys) - 1)[0][0]
        name = (*named.name[:2], last) if piece.keys[-2] == "TO" else (named.name[0], last, named.name[2])
        yield RoutineChange("drop", named)
        yield RoutineChange("create", replace(named, name=name, doubt="it was renamed from another routine"))


@lru_cache(maxsize=256)
def definitions_in(sql: str, dialect: str | None, database: str | None = None) -> tuple[RoutineChange, ...]:
    """What redacted SQL does to routines, in order. What it rolls back, and what is temporary, is left out."""
    return tuple(_definitions(sql, dialect_named(dialect), database, Temporaries())) if _MAY_DEFINE.search(sql) else ()


def _definitions(
    sql: str, dialect: Dialect, database: str | None, temporaries: Temporaries, *, is_body: bool = False
) -> Iterator[RoutineChange]:
    pieces, path = program_of(sql, dialect, is_body=is_body).pieces, list[str]()
    is_lost = False  # The script has changed its current schema in a way that is not followed.
    for piece, fate in zip(pieces, fates(pieces, dialect), strict=True):
        if fate.undone or piece.role is not Role.STATEMENT:
            continue
        is_sure = not (piece.guarded or fate.maybe_undone)
        endings = temporaries.lasting_endings(piece, dialect, is_sure=is_sure)
        if is_about_temporary(piece):
            continue
        found: Iterable[RoutineChange] = defined_by(piece, endings, dialect, database, path)
        if piece.keys[:2] == ["SET", "SEARCH_PATH"]:
            schemas = (item.name_at(0)[0][0].strip("'") for item in piece.part(3).items())
            path = [schema for schema in schemas if schema not in ("$user", "default")]
        elif piece.key(0) == "USE" and len(piece.keys) == 2 and dialect.name == "tsql":
            database = piece.name_at(1)[0][0]
        elif piece.key(0) == "USE" or _SETS_SCHEMA.match(" ".join(piece.keys[:4])):
            is_lost = True
        elif piece.key(0) in ("DO", "EXEC", "EXECUTE") and "SP_RENAME" not in piece.keys[:5]:
            found = _definitions(code_in(piece.words, dialect), dialect, database, temporaries, is_body=True)
        for definition in found:
            action, routine, certain = definition
            if routine.name[1] != "pg_temp" and not routine.name[2].startswith("#"):
                yield definition._replace(certain=certain and is_sure and not (is_lost and action in OF_TABLES))
            if routine.kind in ("procedure", "function") and _MAY_RENAME.search(routine.sql):
                yield from timeless(_definitions(body_of(routine), dialect, database, Temporaries(), is_body=True))


def left_by_failure(definitions: Sequence[RoutineChange]) -> tuple[RoutineChange, ...]:
    """The triggers that a failed statement made or moved if it was committed after all."""
    made = (routine for _, routine, _ in definitions if routine.kind == "trigger" and routine.sql)
    return (*(RoutineChange("create-if-absent", as_stray(trigger)) for trigger in made), *timeless(definitions))


def timeless(definitions: Iterable[RoutineChange]) -> Iterator[RoutineChange]:
    """The renames of tables in SQL of which it is not known when it runs."""
    renames = (routine for action, routine, _ in definitions if action in ("rename-table", "may-rename-table"))
    return (RoutineChange("may-rename-table", routine) for routine in renames)


def body_of(routine: Routine) -> str:
    return header_of(routine.sql, dialect_named(routine.dialect)).body
