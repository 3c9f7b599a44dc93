"""Reads the statement that creates a procedure, a function, a trigger or a view into its parts."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from kg.sql.code_strings import STATEMENT_WORDS, code_in
from kg.sql.dialects import Dialect
from kg.sql.lexer import Kind, words
from kg.sql.splitting import Piece

KINDS = {
    "PROCEDURE": "procedure",
    "PROC": "procedure",
    "FUNCTION": "function",
    "MACRO": "function",
    "ROUTINE": "function",
    "TRIGGER": "trigger",
    "RULE": "trigger",
    "VIEW": "view",
}
EVENTS = words("INSERT UPDATE DELETE TRUNCATE")
_NOT_ROUTINES = words("TABLE INDEX SCHEMA EVENT TASK TYPE AS ON (")
_MODES = words("IN OUT INOUT VARIADIC NOCOPY")
_TYPE_GOES_ON = words("( [ . % PRECISION VARYING WITH WITHOUT")
_TYPE_NAMES = {
    **dict.fromkeys(("integer", "int4"), "int"),
    "int8": "bigint",
    "int2": "smallint",
    "bool": "boolean",
    "decimal": "numeric",
    "charactervarying": "varchar",
    "doubleprecision": "float8",
    "timestampwithtimezone": "timestamptz",
    "timestampwithouttimezone": "timestamp",
}
_BODY_STARTS = words("BEGIN DECLARE RETURN INSERT UPDATE DELETE SELECT SET CALL IF")


class Parameter(NamedTuple):
    name: str
    """In lower case, with its `@` in T-SQL. Empty if it has only a position."""
    type: str
    is_input: bool = True
    is_output: bool = False
    is_optional: bool = False
    is_variadic: bool = False


@dataclass(frozen=True)
class Header:
    body: str
    """Empty if it is not SQL, or was not kept."""
    parameters: tuple[Parameter, ...] = ()
    columns: tuple[str, ...] = ()
    """Those of the table that a function returns, where the header lists them."""
    result: str = ""
    """The type or the table variable that a function returns."""
    search_path: tuple[str, ...] = ()
    events: frozenset[str] = frozenset()
    timing: str = ""
    for_each_row: bool = False
    watched: frozenset[str] = frozenset()
    """The columns after UPDATE OF."""
    condition: str = ""
    transitions: tuple[tuple[str, str], ...] = ()
    """NEW or OLD, with the name under which the body reads those rows as a table."""


def kind_at(piece: Piece) -> int | None:
    """Where a CREATE, ALTER or DROP says which kind of routine it is about."""
    for at, key in enumerate(piece.keys[:12]):
        if key in KINDS:
            return at
        if key in _NOT_ROUTINES and (key, piece.key(at + 1)) != ("TABLE", "FUNCTION"):
            break
    return None


def name_after(piece: Piece, at: int) -> tuple[tuple[str, ...], int]:
    """The name that follows the word at `at`, and where it ends."""
    at += 1
    if piece.key(at) == "IF":
        at += 3 if piece.key(at + 1) == "NOT" else 2
    return piece.name_at(at + (piece.key(at) == "ONLY"))


def parameters_in(listed: Piece, dialect: Dialect) -> tuple[Parameter, ...]:
    return tuple(_parameter(item, dialect) for item in listed.items())


def _parameter(item: Piece, dialect: Dialect) -> Parameter:
    end = item.find(("DEFAULT", "=", ":="))
    start = int(item.key(0) in _MODES)
    name, after = item.name_at(start)
    # A lone word is a type, except in a macro of DuckDB, where it is a name.
    if (after >= end and dialect.name != "duckdb") or (item.key(after) in _TYPE_GOES_ON and item.key(start) != "@"):
        name, after = ("",), start
    modes = {key for key in item.keys if key in _MODES or key == "OUTPUT"}
    is_output = bool(modes & {"OUT", "INOUT", "OUTPUT"})
    is_input = not is_output or bool(modes & {"IN", "INOUT"}) or item.key(0) == "@"
    spelled = re.sub(r"\(.*\)|\s", "", item.text(after, end).lower())
    optional = end < len(item.keys)
    return Parameter(name[-1], _TYPE_NAMES.get(spelled, spelled), is_input, is_output, optional, "VARIADIC" in modes)


@lru_cache(maxsize=1024)
def header_of(sql: str, dialect: Dialect) -> Header:
    piece = Piece.of(sql, dialect)
    if (kind := kind_at(piece)) is None or piece.key(kind) == "RULE":
        return Header("", events=EVENTS & set(piece.keys[: piece.find(("TO",))]))
    _, at = name_after(piece, kind)
    if piece.key(kind) == "TRIGGER":
        return _trigger(piece, at, dialect)
    if piece.key(at) == "(":
        listed, at = piece.bracket(at)
    else:
        end = min(_body_at(piece, at, dialect), piece.find(("WITH",), at)) if dialect.name == "tsql" else at
        listed, at = piece.part(at, end), end
    if piece.key(kind) == "VIEW":
        columns = tuple(item.name_at(0)[0][-1] for item in listed.items())
        return Header(piece.text(piece.find(("AS",), at) + 1), columns=columns)
    start = _body_at(piece, at, dialect)
    header = Header(_body(piece, start, dialect, is_function=KINDS[piece.key(kind)] == "function"))
    header = replace(header, parameters=parameters_in(listed, dialect), search_path=_search_path(piece, at))
    return _with_result(header, piece, at, start)


def _body_at(piece: Piece, at: int, dialect: Dialect) -> int:
    """Where the body begins, or the AS before it."""
    starts = {"AS", "IS", "BEGIN"} | (set() if dialect.name == "oracle" else {"RETURN"})
    while True:
        at = piece.find(starts | _BODY_STARTS if dialect.name == "mysql" else starts, at)
        if piece.key(at) != "AS" or (piece.key(at - 1) not in ("EXECUTE", "EXEC") and piece.key(at - 2) != "@"):
            return at
        at += 1


def _body(piece: Piece, at: int, dialect: Dialect, *, is_function: bool) -> str:
    at += piece.key(at) in ("AS", "IS")
    if at >= len(piece.keys) or piece.key(at) in ("EXTERNAL", "LANGUAGE"):
        return ""
    if piece.words[at].kind is Kind.STRING:
        text = code_in(piece.words, dialect)
    elif dialect.name == "oracle" and piece.key(at) not in ("BEGIN", "DECLARE"):
        text = f"DECLARE {piece.text(at)}"
    else:
        text = piece.text(at + (piece.key(at) == "TABLE"))
    # A line such as `#variable_conflict use_column` is for the compiler.
    text = re.sub(r"^\s*#\w+ \w+", "", text).strip()
    first = Piece.of(text[:40], dialect).key(0)
    is_statement = first in (STATEMENT_WORDS - {"IF"}) | {"RETURN", "<", "VALUES"}
    return f"RETURN {text}" if text and is_function and not is_statement else text


def _search_path(piece: Piece, at: int) -> tuple[str, ...]:
    at = piece.find(("SEARCH_PATH",), at) + 2
    schemas: list[str] = []
    while at < len(piece.keys) and (not schemas or piece.key(at - 1) == ","):
        schemas.append(piece.name_at(at)[0][0])
        at += 2
    return () if {"''", "current"} & set(schemas) else tuple(name for name in schemas if name != "pg_temp")


def _with_result(header: Header, piece: Piece, at: int, end: int) -> Header:
    at = piece.find(("RETURNS",), at) + 1
    if at > end:
        return header
    name, after = piece.name_at(at + (piece.key(at) == "SETOF"))
    after += piece.key(after) == "TABLE"
    if piece.key(after - 1) == "TABLE" and piece.key(after) == "(":
        items = piece.bracket(after)[0].items()
        columns = (item.words[0].text for item in items if item.key(0) not in ("PRIMARY", "UNIQUE", "INDEX", "CHECK"))
        header = replace(header, columns=tuple(columns))
    return replace(header, result=".".join(name))


def _trigger(piece: Piece, at: int, dialect: Dialect) -> Header:
    on = piece.find(("ON",), at)
    after = name_after(piece, on)[1]
    if dialect.name == "tsql":
        start = _body_at(piece, after, dialect)
        body, transitions = piece.text(start + 1), [("NEW", "inserted"), ("OLD", "deleted")]
    else:
        start = piece.find(_BODY_STARTS | {"EXECUTE"}, after)
        body = f"CALL {piece.text(start + 2)}" if piece.key(start) == "EXECUTE" else piece.text(start)
        tables = (i for i in range(after, start) if piece.key(i) == "TABLE")
        transitions = [(piece.key(i - 1), piece.name_at(i + 1 + (piece.key(i + 1) == "AS"))[0][0]) for i in tables]
    clauses = piece.keys[at:start]
    of = next((i for i in range(at, on) if piece.keys[i : i + 2] == ["UPDATE", "OF"]), on)
    when = piece.find(("WHEN",), after)
    return Header(
        body,
        events=EVENTS.intersection(clauses),
        timing=next((key for key in clauses if key in ("BEFORE", "INSTEAD")), "AFTER"),
        for_each_row="ROW" in clauses or dialect.name == "sqlite",
        watched=frozenset(item.name_at(0)[0][0] for item in piece.part(of + 2, on).items()),
        condition=piece.text(when + 1, start),
        transitions=tuple(transitions),
    )
