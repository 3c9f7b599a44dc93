"""What a write to one table does to others with no code of the user's: foreign keys, partitions and generated columns.

PostgreSQL's definitions of these are kept as routines of the kind `tie`, so that they are in force at times as a
trigger is. The analyser follows only generated columns, and those in any dialect.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kg.sql.blocks import Role
from kg.sql.dialects import dialect_named
from kg.sql.headers import name_after
from kg.sql.lexer import Kind, Token
from kg.sql.routines import InForce, Routine, RoutineChange, qualified
from kg.sql.splitting import Piece, program_of

KIND = "tie"
PARENT, CHILD, GENERATED, ON_DELETE, ON_UPDATE = "parent", "child", "generated", "DELETE", "UPDATE"
_MAY_TIE = re.compile(r"\b(references|partition|inherits?|generated|drop\s+table)\b", re.IGNORECASE)
_MAY_GENERATE = re.compile(r"\b(add\s|table\s+(if\s+not\s+exists\s+)?[^\s;(]+\s*\()[^;]*\sas\s*\(", re.IGNORECASE)
_POSTGRES = dialect_named("postgres")


class Tie(NamedTuple):
    how: str
    """The other table is a parent or a child, or refers to this one with an action. Or a column is generated."""
    other: tuple[str, ...]
    """The schema and the name of the other table, as they are stored."""
    sets: tuple[str, ...] = ()
    """The columns that change. None do where a foreign key deletes rows."""
    watches: tuple[str, ...] = ()
    """The columns whose update sets them."""

    def signature(self) -> tuple[str, ...]:
        return self.how, *self.other, "\n".join(self.sets), "\n".join(self.watches)

    @classmethod
    def of(cls, signature: tuple[str, ...]) -> "Tie":
        how, *other, sets, watches = signature
        return cls(how, tuple(other), tuple(sets.splitlines()), tuple(watches.splitlines()))


def ties_on(table: tuple[str, ...], in_force: InForce) -> Iterator[Tie]:
    """`table` has its database, schema and name."""
    database, schema, name = (part.lower() for part in table)
    for routine in in_force.named(name):
        if routine.kind == KIND and routine.signature and routine.table[:2] in ((database, schema), ("", schema)):
            yield Tie.of(routine.signature)


@lru_cache(maxsize=256)
def ties_in(sql: str, database: str | None) -> tuple[RoutineChange, ...]:
    """The ties that redacted SQL makes and ends, in order."""
    found: list[RoutineChange] = []
    schema = "public"
    for piece in program_of(sql, _POSTGRES).pieces if _MAY_TIE.search(sql) else ():
        if piece.keys[:2] == ["SET", "SEARCH_PATH"] and len(piece.keys) > 3:
            schema = _stored(piece.words[3]).strip("'") or schema
        elif _is_about_table(piece):
            found += _Definition(piece, database, schema).changes()
    return tuple(found)


@lru_cache(maxsize=256)
def generated_columns_in(sql: str, dialect: str | None, database: str | None) -> tuple[RoutineChange, ...]:
    """The ties of the generated columns that redacted SQL defines."""
    pieces = program_of(sql, dialect_named(dialect)).pieces if _MAY_GENERATE.search(sql) else ()
    changes = (change for piece in pieces for change in of_table(piece, database, None))
    return tuple(change for change in changes if change.action == "create")


def of_table(piece: Piece, database: str | None, schema: str | None) -> Iterator[RoutineChange]:
    """The generated columns that one statement defines, or else the end of a dropped table's ties."""
    for change in _Definition(piece, database, schema or "").changes() if _is_about_table(piece) else ():
        routine = change.routine
        if (piece.key(0) == "DROP" and routine.table) or (routine.signature and routine.signature[0] == GENERATED):
            yield change


def _is_about_table(piece: Piece) -> bool:
    head = piece.keys[1 : 4 if piece.key(1) == "OR" else 3]
    is_definition = piece.role is Role.STATEMENT and piece.key(0) in ("CREATE", "ALTER", "DROP")
    return is_definition and "TABLE" in head and not piece.key(1).startswith("TEMP")


def _stored(word: Token) -> str:
    return word.text[1:-1].replace('""', '"') if word.kind is Kind.QUOTED else word.text.lower()


class _Definition:
    """One CREATE, ALTER or DROP of a table."""

    def __init__(self, piece: Piece, database: str | None, schema: str) -> None:
        self._piece, self._database, self._schema = piece, database, schema
        self._after = name_after(piece, piece.keys.index("TABLE"))[1]
        self._table = self._ending(piece, self._after)

    def _ending(self, piece: Piece, end: int) -> tuple[str, ...]:
        """The schema and the name of the table whose name ends here."""
        if not 0 < end <= len(piece.words):
            return self._schema, ""
        schema = _stored(piece.words[end - 3]) if piece.key(end - 2) == "." else self._schema
        return schema, _stored(piece.words[end - 1])

    def _named(self, piece: Piece, at: int) -> tuple[str, ...]:
        return self._ending(piece, piece.name_at(at)[1])

    def _routine(self, on: tuple[str, ...], other: tuple[str, ...], tie: Tie | None = None) -> Routine:
        name, table = (n and qualified(tuple(map(str.lower, n)), self._database, None) for n in (other, on))
        return Routine(KIND, name, "", table, tie.signature() if tie else None, _POSTGRES.name)

    def _made(self, on: tuple[str, ...], tie: Tie) -> RoutineChange:
        return RoutineChange("create", self._routine(on, tie.other, tie))

    def _family(self, parent: tuple[str, ...], child: tuple[str, ...], *, ends: bool = False) -> list[RoutineChange]:
        if ends:
            return [RoutineChange("drop", self._routine(*pair)) for pair in ((child, parent), (parent, child))]
        return [self._made(child, Tie(PARENT, parent)), self._made(parent, Tie(CHILD, child))]

    def changes(self) -> Iterator[RoutineChange]:
        piece, table, at = self._piece, self._table, self._after
        if piece.key(0) == "DROP":
            for dropped in (table, *(self._named(item, 0) for item in piece.part(at).items() if piece.key(at) == ",")):
                yield RoutineChange("drop", self._routine((), dropped))
                yield RoutineChange("drop", self._routine(dropped, ("", "all")))
        elif piece.key(0) == "ALTER":
            for action in piece.part(at).items():
                if action.keys[:2] in (["ATTACH", "PARTITION"], ["DETACH", "PARTITION"]):
                    yield from self._family(table, self._named(action, 2), ends=action.key(0) == "DETACH")
                elif "INHERIT" in action.keys[:2]:
                    ends = action.key(0) == "NO"
                    yield from self._family(self._named(action, 1 + ends), table, ends=ends)
                elif action.key(0) == "ADD":
                    start = 1 + (action.key(1) == "COLUMN")
                    yield from self._of_column(action.part(start + 3 * (action.key(start) == "IF")))
        elif piece.keys[at : at + 2] == ["PARTITION", "OF"]:
            yield from self._family(self._named(piece, at + 2), table)
        elif piece.key(at) == "(":
            listed, at = piece.bracket(at)
            for item in listed.items():
                yield from self._of_column(item)
            for parent in piece.bracket(at + 1)[0].items() if piece.key(at) == "INHERITS" else ():
                yield from self._family(self._named(parent, 0), table)

    def _of_column(self, item: Piece) -> Iterator[RoutineChange]:
        """The definition of a column or of a constraint."""
        size, generated = len(item.keys), item.find(("AS",), 1)
        if item.key(generated + 1) == "(":
            words = item.bracket(generated + 1)[0].words
            used = tuple(_stored(word) for word in words if word.kind in (Kind.WORD, Kind.QUOTED))
            yield self._made(self._table, Tie(GENERATED, self._table, (_stored(item.words[0]),), used))
        if (refers := item.find(("REFERENCES",))) == size:
            return
        foreign, after = item.find(("FOREIGN",)), item.name_at(refers + 1)[1]
        own = _columns(item, foreign + 2) or (_stored(item.words[0]),)
        # Where the key is not named, it is most often called as the columns that refer to it are, or `id`.
        key = _columns(item, after) or (*own, "id")
        for at in range(after, size - 2):
            event, action = item.keys[at + 1 : at + 3]
            if item.key(at) == "ON" and action in ("CASCADE", "SET"):
                sets = () if (event, action) == (ON_DELETE, "CASCADE") else own
                yield self._made(self._ending(item, after), Tie(event, self._table, sets, key))


def _columns(piece: Piece, at: int) -> tuple[str, ...]:
    return tuple(_stored(item.words[0]) for item in piece.bracket(at)[0].items()) if piece.key(at) == "(" else ()
