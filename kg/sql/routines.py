"""Stored procedures, functions, triggers and views: what SQL defines, and which definitions are then in force."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from kg.sql.blocks import Role
from kg.sql.code_strings import code_in
from kg.sql.dialects import Dialect, dialect_named
from kg.sql.headers import KINDS, header_of, kind_at, name_after, parameters_in
from kg.sql.lexer import Kind
from kg.sql.splitting import Piece, program_of
from kg.sql.transactions import fates

Action = Literal["create", "create-if-absent", "drop", "disable", "enable", "drop-table", "rename-table"]
OF_TABLES = ("drop-table", "rename-table")
"""These act on all the triggers of the routine's `table`. Its `name` is the table's new one."""
UNSURE = "it is not known which definition was in force"
DEFAULT_SCHEMAS = ("public", "dbo", "main")
_OVERLOADING = ("postgres", "redshift", "snowflake", "")
_WITH_TRIGGERS = ("postgres", "tsql", "mysql", "oracle", "sqlite", "teradata", "")
_MAY_DEFINE = re.compile(
    r"\b(proc|procedure|function|macro|routine|trigger|rule|view|drop|(sp_)?rename|set\s+schema)\b", re.IGNORECASE
)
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
    if action == "rename-table":
        moved = [replace(routine, table=new.name) for routine in same]
        return [*others, *(moved if certain else (replace(each, doubt=UNSURE) for each in (*same, *moved)))]
    if action in ("drop", "drop-table"):
        return others if certain else [*others, *(replace(routine, doubt=UNSURE) for routine in same)]
    if same and (action == "create-if-absent" or (not certain and all(old.sql == new.sql for old in same))):
        return [*others, *same]
    return [*others, new if certain else replace(new, sql="" if same else new.sql, doubt=UNSURE)]


def _is_about(new: Routine, old: Routine) -> bool:
    if new.kind != old.kind or (None not in (new.signature, old.signature) and new.signature != old.signature):
        return False
    if new.table and old.table:
        return new.name[-1] in (old.name[-1], "all", "user") and _same_name(new.table, old.table)
    return _same_name(new.name, old.name)


def _is_on(table: tuple[str, ...], routine: Routine) -> bool:
    return routine.kind == "trigger" and bool(routine.table) and _same_name(table, routine.table)


def _same_name(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    schemas = {"" if name[1] in DEFAULT_SCHEMAS else name[1] for name in (one, other)}
    return one[2] == other[2] and len(schemas) == 1 and len({one[0], other[0]} - {""}) < 2


def defined_by(piece: Piece, dialect: Dialect, database: str | None, schema: str | None) -> Iterator[RoutineChange]:
    """What one statement does to routines, if anything."""

    def routine(kind: str, name: tuple[str, ...], at: int) -> Routine:
        on = piece.find(("TO",) if piece.key(at) == "AS" else ("ON",), at) if kind == "trigger" else len(piece.keys)
        table = qualified(name_after(piece, on)[0], database, schema) if on < len(piece.keys) else ()
        signature = None
        if piece.key(at) == "(" and kind in ("function", "procedure") and dialect.name in _OVERLOADING:
            signature = tuple(each.type for each in parameters_in(piece.bracket(at)[0], dialect) if each.is_input)
        return Routine(kind, qualified(name, database, schema), "", table, signature, dialect.name)

    for old, new in _tables_ended(piece, dialect) if dialect.name in _WITH_TRIGGERS else ():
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


def _tables_ended(piece: Piece, dialect: Dialect) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """The tables and views that a statement drops or renames, each with its new name, if it gets one."""
    # In MySQL a view has no triggers.
    head, is_table = piece.key(0), piece.key(1) == "TABLE" or (piece.key(1) == "VIEW" and dialect.name != "mysql")
    if head == "DROP" and is_table:
        first, end = name_after(piece, 1)
        yield first, ()
        yield from ((item.name_at(0)[0], ()) for item in piece.part(end).items() if piece.key(end) == ",")
    elif head == "ALTER" and is_table:
        old, end = name_after(piece, 1)
        # In MySQL it is one of several actions, and needs no TO.
        for action in (item for item in piece.part(end).items() if item.key(0) == "RENAME"):
            new, last = action.name_at(1 + (action.key(1) in ("TO", "AS")))
            yield from [(old, new)] if last == len(action.keys) else ()
        if piece.keys[end : end + 2] == ["SET", "SCHEMA"]:
            yield old, (*piece.name_at(end + 2)[0], old[-1])
    elif head == "RENAME" and (is_table or piece.key(2) == "TO"):
        for pair in piece.part(1 + is_table).items():
            old, end = pair.name_at(0)
            yield old, pair.name_at(end + 1)[0]
    elif "SP_RENAME" in piece.keys[:5]:
        names = [Piece.of(word.text[1:-1], dialect) for word in piece.words if word.kind is Kind.STRING]
        if len(names) == 2 and all(name.words for name in names):
            yield names[0].name_at(0)[0], names[1].name_at(0)[0]


@lru_cache(maxsize=256)
def definitions_in(sql: str, dialect: str | None, database: str | None = None) -> tuple[RoutineChange, ...]:
    """What redacted SQL does to routines, in order. What it rolls back, and what is temporary, is left out."""
    return tuple(_definitions(sql, dialect_named(dialect), database)) if _MAY_DEFINE.search(sql) else ()


def _definitions(sql: str, dialect: Dialect, database: str | None, *, is_body: bool = False) -> Iterator[RoutineChange]:
    pieces, schema = program_of(sql, dialect, is_body=is_body).pieces, None
    # A temporary table hides the lasting one of its name, whose triggers then outlast a DROP.
    temporary: set[str] = set()
    is_lost = False  # The script has changed its current schema in a way that is not followed.
    for piece, fate in zip(pieces, fates(pieces, dialect), strict=True):
        temporary.update(_made_temporary(piece))
        if {"TEMP", "TEMPORARY"} & set(piece.keys[1:4]) and piece.key(0) in ("CREATE", "DROP"):
            continue
        if fate.undone or piece.role is not Role.STATEMENT:
            continue
        found: Iterable[RoutineChange] = defined_by(piece, dialect, database, schema)
        if piece.keys[:2] == ["SET", "SEARCH_PATH"]:
            schema = piece.name_at(3)[0][0].strip("'")
        elif piece.key(0) == "USE" and len(piece.keys) == 2 and dialect.name == "tsql":
            database = piece.name_at(1)[0][0]
        elif piece.key(0) == "USE" or _SETS_SCHEMA.match(" ".join(piece.keys[:4])):
            is_lost = True
        elif piece.key(0) in ("DO", "EXEC", "EXECUTE") and "SP_RENAME" not in piece.keys[:5]:
            found = _definitions(code_in(piece.words, dialect), dialect, database, is_body=True)
        for definition in found:
            is_of_table = definition.action in OF_TABLES
            if is_of_table and definition.routine.key in temporary:
                temporary.add(definition.routine.name[-1])
            elif definition.routine.name[1] != "pg_temp" and not definition.routine.name[2].startswith("#"):
                in_doubt = piece.guarded or fate.maybe_undone or (is_of_table and is_lost)
                yield definition._replace(certain=definition.certain and not in_doubt)


def _made_temporary(piece: Piece) -> tuple[str, ...]:
    """The name of the temporary table or view that a statement makes, if it makes one."""
    at = piece.find(("TABLE", "VIEW")) if piece.key(0) == "CREATE" else piece.find(("INTO",))
    if at >= len(piece.keys) or (piece.key(0) == "CREATE" and at > 4):
        return ()
    is_declared = bool({"TEMP", "TEMPORARY"} & {*piece.keys[1:at][:3], piece.key(at + 1)})
    while piece.key(at + 1) in ("TEMP", "TEMPORARY", "TABLE"):
        at += 1
    name = name_after(piece, at)[0]
    return name[-1:] if is_declared or name[:-1] == ("pg_temp",) else ()


def body_of(routine: Routine) -> str:
    return header_of(routine.sql, dialect_named(routine.dialect)).body
