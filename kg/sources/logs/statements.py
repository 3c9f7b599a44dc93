"""Sorts a logged statement by what it does, and keeps only what lineage needs of it. Of a read, that is nothing."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kg.model.digests import digest_text
from kg.sources.logs.heads import Head, Words, calls_in, changes_in
from kg.sources.logs.values import without_values
from kg.sql.dialects import Dialect
from kg.sql.lexer import Kind, Token, tokenize, words

ENDS = words("commit rollback commit-chain rollback-chain prepare-transaction")
CONTROL = ENDS | words("begin savepoint release rollback-to")
CALLS = words("call do select")
WRITES = CALLS | words("insert update delete merge truncate copy copy_to create alter rename drop refresh")
TEMPORARY, EMPTY, UNTIL_COMMIT, VIEW = "temporary", "empty", "until-commit", "view"
CALLING = "calling"
"""It calls a function that is not built in."""
ANY_EFFECT = "any-effect"
"""The log does not say whether the rows were added, or took the place of the earlier ones."""

_NODE = re.compile(r'"node_id":\s*"([\w.-]{1,300})"')
_TABLES = words("TABLE VIEW")
_ROUTINES = words("FUNCTION PROCEDURE ROUTINE TRIGGER RULE")
_OBJECTS = (
    _TABLES | _ROUTINES | words("INDEX SCHEMA DATABASE CATALOG ROLE USER SYSTEM OWNED SEQUENCE TYPE PUBLICATION POLICY")
)
_QUERIES = words("SELECT WITH VALUES TABLE ( DECLARE")
_FILLERS = words("WORK TRANSACTION")
_LOG_SETTINGS = ("log_statement", "pgaudit.log", "log_min_messages", "log_min_duration_statement")
_SETS_LOGGING = re.compile(
    r"\b(set|set_config)\W+(local\s+|session\s+)?(log_statement|log_min_\w+|pgaudit\.log)\b", re.I
)
_MOVES_ROWS = words("ATTACH DETACH INHERIT EXCHANGE")


class Statement(NamedTuple):
    verb: str
    sql: str = ""
    """Without values."""
    arguments: tuple[str, ...] = ()
    """By its verb: a savepoint's name, a search path, a prepared statement's name and verb, or marks such as EMPTY."""
    heads: tuple[Head, ...] = ()
    node: str | None = None

    @classmethod
    def stored(cls, parts: Sequence[Any]) -> "Statement":
        verb, sql, arguments, heads, node = parts
        return cls(verb, sql, tuple(arguments), tuple(Head(o, tuple(n), tuple(c)) for o, n, c in heads), node)

    def to_json(self) -> list[Any]:
        heads = [[operation, list(name), list(columns)] for operation, name, columns in self.heads]
        return [self.verb, self.sql, list(self.arguments), heads, self.node]


def statements_in(text: str, dialect: Dialect, *, several: bool = True) -> tuple[Statement, ...]:
    """Those that matter. Without `several`, the text is one statement, which may be a block."""
    tokens = list(tokenize(text, dialect))
    comments = (token.text for token in tokens if token.kind is Kind.COMMENT)
    node = next((found[1] for found in map(_NODE.search, comments) if found), None)
    found = [_sorted(part, dialect) for part in (_split(tokens) if several else [tokens])]
    if any(statement and statement.verb == "do" for statement in found) and _SETS_LOGGING.search(text):
        found.append(Statement("unlog"))
    return tuple(statement._replace(node=node) if statement.sql else statement for statement in found if statement)


def _split(tokens: list[Token]) -> Iterator[list[Token]]:
    """A semicolon inside brackets, or inside a routine's BEGIN ATOMIC, ends no statement."""
    start, depth, atomic, before = 0, 0, 0, ""
    for at, token in enumerate(tokens):
        key = token.key
        depth += (key == "(") - (key == ")")
        if (before, key) == ("BEGIN", "ATOMIC") or atomic:
            atomic += (key in ("ATOMIC", "CASE")) - (key == "END")
        if key == ";" and depth <= 0 and not atomic:
            yield tokens[start:at]
            start = at + 1
        before = key or before
    yield tokens[start:]


def _after(tokens: Sequence[Token], count: int) -> list[Token]:
    """The tokens after so many words."""
    places = [at for at, token in enumerate(tokens) if token.kind not in (Kind.SPACE, Kind.COMMENT)]
    return list(tokens[places[count] :]) if count < len(places) else []


def _sorted(tokens: Sequence[Token], dialect: Dialect) -> Statement | None:
    said = Words(tokens, dialect)
    first = said.key(0)
    if first == "EXPLAIN":
        start = _explained_at(said)
        return _sorted(_after(tokens, start), dialect) if start else None
    if first == "PREPARE" and said.key(1) != "TRANSACTION":
        start = next((at for at in said.level(2) if said.key(at) == "AS"), len(tokens))
        inner = _sorted(_after(tokens, start + 1), dialect) or Statement("")
        return inner._replace(verb="prepare", arguments=(said.spelled(1), inner.verb, *inner.arguments))
    found = _control(said) or _setting(said) or _write(said)
    if found and not found.sql and (found.verb in WRITES or found.verb in ("define", "move")):
        text = "".join(token.text for token in tokens)
        if found.heads and EMPTY not in found.arguments and any(calls_in(said)):
            found = found._replace(arguments=(*found.arguments, CALLING))
        return found._replace(sql=without_values(text, dialect, has_code=found.verb in ("define", "do")).rstrip(";"))
    return found


def _explained_at(said: Words) -> int:
    """Where the statement starts that EXPLAIN ANALYZE runs. 0 if nothing is run."""
    if said.key(1) in ("ANALYZE", "ANALYSE"):
        return 2 + (said.key(2) == "VERBOSE")
    options = said.listed(1) if said.key(1) == "(" else []
    runs = [said.spelled(at + 1).lower() for at in options if said.key(at) in ("ANALYZE", "ANALYSE")]
    return said.keys.index(")") + 1 if runs and runs[-1] not in ("false", "off", "0") and ")" in said.keys else 0


def _control(said: Words) -> Statement | None:
    keys = [key for key in said.keys[:8] if key not in _FILLERS and key != ";"] or [""]
    last = (said.spelled(len(said.keys) - 1 - (said.key(len(said.keys) - 1) == ";")),)
    if keys[1:2] == ["PREPARED"] or said.keys[:2] == ["PREPARE", "TRANSACTION"]:
        verb = "prepare-transaction" if keys[0] == "PREPARE" else f"{keys[0].lower()}-prepared"
        return Statement(verb, arguments=(digest_text(last[0])[-16:],))
    if keys[0] == "START" or (keys[0] == "BEGIN" and ";" not in said.keys[:-1]):
        return Statement("begin")
    if keys[0] in ("SAVEPOINT", "RELEASE") or keys[:2] == ["ROLLBACK", "TO"]:
        return Statement("rollback-to" if keys[0] == "ROLLBACK" else keys[0].lower(), arguments=last)
    if keys[0] in ("COMMIT", "END", "ROLLBACK", "ABORT"):
        chain = "-chain" if keys[1:3] == ["AND", "CHAIN"] else ""
        return Statement(("commit" if keys[0] in ("COMMIT", "END") else "rollback") + chain)
    if keys[0] == "EXECUTE" and keys[1:2] != ["IMMEDIATE"]:
        return Statement("execute", arguments=(said.spelled(1),))
    if keys[0] == "DISCARD" and keys[1:2] in (["ALL"], ["TEMP"], ["TEMPORARY"]):
        return Statement("discard" if keys[1] == "ALL" else "discard-temporary")
    return None


def _setting(said: Words) -> Statement | None:
    """A change to the search path, the role, or what is logged. No arguments put the default back."""
    first = said.key(0)
    if first == "SELECT" and "SET_CONFIG" in said.keys:
        at = said.keys.index("SET_CONFIG")
        name, value = (
            said.spelled(at + 2).lower(),
            Words(list(tokenize(said.spelled(at + 4), said.dialect)), said.dialect),
        )
        values = (
            _values(value, 0) if said.tokens[at + 4 : at + 5] and said.tokens[at + 4].kind is Kind.STRING else ("?",)
        )
        return _assignment(name, values or ("",), local=said.key(at + 6) == "TRUE")
    if first == "ALTER" and said.key(1) in ("ROLE", "USER", "DATABASE"):
        at = next((at for at in range(3, 7) if said.key(at) in ("SET", "RESET")), 0)
        inner = _setting(Words(said.tokens[at:], said.dialect)) if at else None
        role = "" if said.key(1) == "DATABASE" or said.key(2) == "ALL" else said.spelled(2)
        database = said.spelled(2) if said.key(1) == "DATABASE" else said.spelled(5) if said.key(3) == "IN" else ""
        if inner and inner.verb in ("path", "reset"):
            return Statement("default-path", arguments=(role, database, *inner.arguments))
        return Statement("unlog", arguments=("lasting",)) if inner and inner.verb == "unlog" else None
    if first not in ("SET", "RESET"):
        return None
    at = 1 + (said.key(1) in ("LOCAL", "SESSION") and said.key(2) != "AUTHORIZATION")
    if said.key(at) == "ALL":
        return Statement("reset")
    parts, after = said.name(at + (said.key(at + 1) == "AUTHORIZATION"))
    after += said.key(after) in ("TO", "=")
    values = () if first == "RESET" or said.key(after) in ("DEFAULT", "NONE") else _values(said, after)
    return _assignment(".".join(parts).lower(), values, local=said.key(1) == "LOCAL")


def _values(said: Words, start: int) -> tuple[str, ...]:
    return tuple(said.spelled(at) for at in range(start, len(said.keys)) if said.key(at) not in (",", ";"))


def _assignment(name: str, values: tuple[str, ...], *, local: bool) -> Statement | None:
    if name in ("search_path", "schema"):
        return Statement("local-path" if local else "path", arguments=values)
    if name in ("role", "authorization", "session_authorization"):
        return Statement("local-role" if local else "role", arguments=values)
    if name == "standard_conforming_strings" and values and values[0].lower() in ("off", "false", "0"):
        return Statement("misread")
    lowers = name in _LOG_SETTINGS and values and values[0].lower() not in ("all", "mod", "warning", "0")
    return Statement("unlog") if lowers else None


def _write(said: Words) -> Statement | None:
    first = said.key(0)
    if first in ("CREATE", "ALTER", "DROP", "REFRESH", "UNDROP", "RESTORE", "REPLACE"):
        return _definition(said)
    if first == "TRUNCATE":
        return Statement("truncate", heads=tuple(Head("truncate", name) for name in said.tables(1) if name))
    if first == "CALL":
        return Statement("call")
    if first in ("DO", "BEGIN", "EXECUTE") or (first == "DECLARE" and said.dialect.name != "postgres"):
        return Statement("do")
    changes = tuple(changes_in(said)) if first in _QUERIES | {"INSERT", "UPDATE", "DELETE", "MERGE", "COPY"} else ()
    if first in ("COPY", "UNLOAD", "EXPORT", "LOAD") and said.tokens[1:2] and said.tokens[1].kind is not Kind.STRING:
        return _copy(said, changes)
    outer = [said.key(at) for at in said.level(0)] if first in _QUERIES else []
    if "INTO" in outer and {"INSERT", "MERGE"}.isdisjoint(outer):
        into = next(at for at in said.level(0) if said.key(at) == "INTO")
        temporary = said.key(into + 1) in ("TEMP", "TEMPORARY")
        name = said.table(into + 1 + (temporary or said.key(into + 1) == "UNLOGGED"))[0]
        return Statement("create", arguments=(TEMPORARY,) * temporary, heads=(Head("create", name), *changes))
    if changes or first in ("INSERT", "UPDATE", "DELETE", "MERGE"):
        return Statement(changes[-1].operation if changes else first.lower(), heads=changes)
    if first not in _QUERIES:
        return None
    calls = list(dict.fromkeys(calls_in(said)))
    # A session makes a temporary function to do something, more often than to compute.
    verb = "call" if any(call.lower().startswith("pg_temp.") for call in calls) else "select"
    return Statement(verb, f"SELECT {', '.join(calls)}") if calls else None


def _copy(said: Words, changes: tuple[Head, ...]) -> Statement:
    into = next((at for at in said.level(0) if said.key(at) in ("INTO", "OVERWRITE")), 0)
    name, after = said.table(into + 1 + (said.key(1) == "BINARY"))
    exports = said.key(0) in ("UNLOAD", "EXPORT") or not name or any(said.key(at) == "TO" for at in said.level(0))
    if exports:
        return Statement("copy_to", heads=changes)
    return Statement("copy", heads=(Head("copy", name, said.columns(after)),))


def _definition(said: Words) -> Statement | None:
    first = said.key(0)
    at = next((at for at in range(1, 9) if said.key(at) in _OBJECTS), 0)
    if said.key(at) in _ROUTINES or (first == "ALTER" and "TRIGGER" in said.keys) or said.key(at + 1) == "FUNCTION":
        return Statement("define")
    if said.key(at) in ("SCHEMA", "DATABASE", "CATALOG", "OWNED"):
        return _of_many_tables(said, said.key(at))
    # RESTORE need not say TABLE.
    if said.key(at) not in _TABLES and first != "RESTORE":
        return None
    name, after = said.table(at + 1)
    if first == "DROP":
        return Statement("drop", heads=tuple(Head("drop", name) for name in said.tables(at + 1) if name))
    if said.keys[after : after + 2] in (["RENAME", "TO"], ["SET", "SCHEMA"], ["SWAP", "WITH"]):
        new = said.name(after + 2)[0]
        new = (*new, *name[-1:]) if said.key(after) == "SET" else (*name[: max(len(name) - len(new), 0)], *new)
        return Statement("rename", heads=(Head("rename", name), Head("rename", new)))
    verb = {"CREATE": "create", "REPLACE": "create", "REFRESH": "refresh"}.get(first, "alter")
    outer = [said.key(n) for n in said.level(after)]
    is_empty = not {"AS", "CLONE", "COPY", "LOCATION"} & set(outer) or outer[-3:] == ["WITH", "NO", "DATA"]
    marks = {
        TEMPORARY: bool({"TEMP", "TEMPORARY", "VOLATILE"} & set(said.keys[:at])) or name[:1] == ("pg_temp",),
        VIEW: verb == "create" and said.key(at) == "VIEW" and "MATERIALIZED" not in said.keys[:at],
        EMPTY: verb == "create" and is_empty and "REPLACE" not in said.keys[:at],
        UNTIL_COMMIT: "COMMIT" in outer and "DROP" in outer,
        ANY_EFFECT: first in ("UNDROP", "RESTORE") or (verb == "alter" and not _MOVES_ROWS.isdisjoint(outer[:2])),
    }
    heads = Head(first.lower() if marks[ANY_EFFECT] else verb, name), *(changes_in(said) if "AS" in outer else ())
    return Statement(verb, arguments=tuple(mark for mark in marks if marks[mark]), heads=heads)


def _of_many_tables(said: Words, kind: str) -> Statement | None:
    """A statement on a whole schema or database, if it ends or moves the tables in there."""
    first, keys = said.key(0), set(said.keys)
    if first == "DROP":
        # Only in Snowflake does a schema take its tables along unasked.
        cascades = "CASCADE" in keys or (said.dialect.name == "snowflake" and "RESTRICT" not in keys)
        return Statement("drop") if cascades or kind != "SCHEMA" else None
    moves = first == "UNDROP" or not keys.isdisjoint(("RENAME", "SWAP") if first == "ALTER" else ("REPLACE", "CLONE"))
    return Statement("move") if moves else None
