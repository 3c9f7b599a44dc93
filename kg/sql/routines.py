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
from kg.sql.splitting import Piece, program_of
from kg.sql.transactions import fates

Action = Literal["create", "create-if-absent", "drop", "disable", "enable"]
UNSURE = "it is not known which definition was in force"
DEFAULT_SCHEMAS = ("public", "dbo", "main")
_OVERLOADING = ("postgres", "redshift", "snowflake", "")
_MAY_DEFINE = re.compile(r"\b(proc|procedure|function|macro|routine|trigger|rule|view)\b", re.IGNORECASE)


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
        (same if _is_about(new, routine) else others).append(routine)
    if action in ("enable", "disable"):
        change = {"disabled": action == "disable"} if certain else {"disabled": False, "doubt": UNSURE}
        return [*others, *(replace(routine, **change) for routine in same)]
    if action == "drop":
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
    return tuple(_definitions(sql, dialect_named(dialect), database)) if _MAY_DEFINE.search(sql) else ()


def _definitions(sql: str, dialect: Dialect, database: str | None, *, is_body: bool = False) -> Iterator[RoutineChange]:
    pieces, schema = program_of(sql, dialect, is_body=is_body).pieces, None
    for piece, fate in zip(pieces, fates(pieces, dialect), strict=True):
        if fate.undone or piece.role is not Role.STATEMENT or {"TEMP", "TEMPORARY"} & set(piece.keys[1:4]):
            continue
        found: Iterable[RoutineChange] = defined_by(piece, dialect, database, schema)
        if piece.keys[:2] == ["SET", "SEARCH_PATH"]:
            schema = piece.name_at(3)[0][0].strip("'")
        elif piece.key(0) == "USE" and len(piece.keys) == 2 and dialect.name == "tsql":
            database = piece.name_at(1)[0][0]
        elif piece.key(0) in ("DO", "EXEC", "EXECUTE"):
            found = _definitions(code_in(piece.words, dialect), dialect, database, is_body=True)
        for definition in found:
            if definition.routine.name[1] != "pg_temp" and not definition.routine.name[2].startswith("#"):
                yield definition._replace(certain=definition.certain and not (piece.guarded or fate.maybe_undone))


def body_of(routine: Routine) -> str:
    return header_of(routine.sql, dialect_named(routine.dialect)).body
