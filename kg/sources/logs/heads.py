"""Reads from a statement's words which tables it names as written, and which functions it calls. Nothing is parsed."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kg.sql.builtins import builtin_names
from kg.sql.dialects import Case, Dialect
from kg.sql.lexer import Kind, Token, words

_BEFORE_TABLE = words("INTO FROM ONLY TABLE OVERWRITE IF NOT EXISTS CONCURRENTLY")
_AFTER_TABLE = words(". VALUES SELECT SET WHERE")
_KEYWORDS = words(
    "all and any array as at between by case cast distinct else escape except exists filter for from group grouping "
    "having ilike in intersect is join lateral like limit materialized not offset on operator or over partition "
    "recursive returning row rows select set sets similar some then to union using values varying when where with "
    "within zone bit char character dec decimal float interval numeric time timestamp timestamptz varchar bernoulli "
    "system repeatable format_type"
)
_SYSTEM = ("pg_", "_pg_", "information_schema.", "system$")


class Head(NamedTuple):
    operation: str
    name: tuple[str, ...]
    columns: tuple[str, ...] = ()


class Words:
    """The tokens of one statement, without spaces and comments."""

    def __init__(self, tokens: Sequence[Token], dialect: Dialect) -> None:
        self.tokens, self.dialect = [t for t in tokens if t.kind not in (Kind.SPACE, Kind.COMMENT)], dialect
        self.keys = [token.key for token in self.tokens]

    def key(self, at: int) -> str:
        return self.keys[at] if 0 <= at < len(self.keys) else ""

    def is_name(self, at: int) -> bool:
        return 0 <= at < len(self.tokens) and self.tokens[at].kind in (Kind.WORD, Kind.QUOTED)

    def spelled(self, at: int) -> str:
        """A name as the database stores it, or the text of a plain string."""
        if not 0 <= at < len(self.tokens):
            return ""
        kind, text = self.tokens[at].kind, self.tokens[at].text
        if kind in (Kind.QUOTED, Kind.STRING):
            return text[1:-1].replace(text[-1] * 2, text[-1])
        return {Case.LOWER: text.lower(), Case.UPPER: text.upper()}.get(self.dialect.tables, text)

    def name(self, at: int) -> tuple[tuple[str, ...], int]:
        """The dotted name that starts here, and the position after it."""
        parts: list[str] = []
        while self.is_name(at):
            parts += self.spelled(at).split(".") if self.tokens[at].text[0] == "`" else [self.spelled(at)]
            if self.key(at + 1) != ".":
                return tuple(parts), at + 1
            at += 2
        return tuple(parts), at

    def level(self, start: int) -> Iterator[int]:
        """The positions from here to the end of the enclosing bracket, but for those in further brackets."""
        depth = 0
        for at in range(start, len(self.keys)):
            depth -= self.keys[at] in (")", "]")
            if depth < 0:
                return
            if depth == 0:
                yield at
            depth += self.keys[at] in ("(", "[")

    def listed(self, at: int) -> list[int]:
        """Where each item starts in the bracket that opens here."""
        return [n for n in self.level(at + 1) if n == at + 1 or self.keys[n - 1] == ","]

    def table(self, at: int) -> tuple[tuple[str, ...], int]:
        while self.key(at) in _BEFORE_TABLE and self.key(at + 1) not in _AFTER_TABLE:
            at += 1
        return self.name(at)

    def tables(self, at: int) -> Iterator[tuple[str, ...]]:
        """The names in a list such as that of TRUNCATE or DROP."""
        while True:
            name, at = self.table(at)
            yield name
            at += self.key(at) == "*"
            if self.key(at) != ",":
                return
            at += 1

    def columns(self, at: int) -> tuple[str, ...]:
        if self.key(at) != "(" or self.key(at + 1) in ("SELECT", "WITH", "VALUES", "("):
            return ()
        return tuple(self.spelled(n) for n in self.listed(at))


def changes_in(statement: Words) -> Iterator[Head]:
    """Each INSERT, UPDATE, DELETE and MERGE, also those inside a WITH."""
    for at, key in enumerate(statement.keys):
        if key not in ("INSERT", "UPDATE", "DELETE", "MERGE") or (at and statement.key(at - 1) not in ("(", ")")):
            continue
        name, after = statement.table(at + 1)
        if name and (at == 0 or statement.key(at + 1) in ("INTO", "FROM") or _has_set(statement, after)):
            after += 2 * (statement.key(after) == "AS")
            listed = statement.columns(after) if key == "INSERT" else ()
            assigned = tuple(_assigned(statement, after)) if listed or key != "INSERT" else ()
            yield Head(key.lower(), name, tuple(dict.fromkeys((*listed, *assigned))))


def _has_set(statement: Words, at: int) -> bool:
    return "SET" in statement.keys[at : at + 4]


def _assigned(statement: Words, start: int) -> Iterator[str]:
    """The columns that an UPDATE, a MERGE or an ON CONFLICT sets."""
    in_set, cases = False, 0
    for at in statement.level(start):
        key = statement.key(at)
        cases += (key == "CASE") - (key == "END")
        if key == "INSERT":
            yield from statement.columns(at + 1)
        elif key == "SET" or (in_set and key == ","):
            in_set = True
            name = statement.name(at + 1)[0]
            yield from statement.columns(at + 1) or (name[:1] if statement.dialect.name == "postgres" else name[-1:])
        elif key in ("FROM", "WHERE", "RETURNING", "WHEN") and not cases and statement.key(at - 1) != "DISTINCT":
            in_set = False


@cache
def never_called(dialect: str) -> frozenset[str]:
    """The words before a bracket that are not a user's function, in lower case."""
    return builtin_names(dialect) | _KEYWORDS


def calls_in(statement: Words) -> Iterator[str]:
    """Each call of a function that is not built in, with its arguments left blank."""
    known = never_called(statement.dialect.name)
    for at in (at for at, key in enumerate(statement.keys) if key == "(" and statement.is_name(at - 1)):
        start = at - 1
        while statement.key(start - 1) == "." and statement.is_name(start - 2):
            start -= 2
        name, before = ".".join(statement.name(start)[0]).lower(), statement.key(start - 1)
        is_alias = before in ("AS", ")", "::") or (statement.is_name(start - 1) and before.lower() not in _KEYWORDS)
        after = next((n for n in statement.level(at) if n > at), at) + 1
        names_columns = statement.key(after) == "AS" and before in ("WITH", "RECURSIVE", ",")
        names_columns &= statement.key(after + 1) in ("(", "NOT", "MATERIALIZED")
        is_system = name.startswith(_SYSTEM) and not name.startswith("pg_temp.")
        if not (name in known or is_system or is_alias or names_columns):
            arguments = ", ".join("''" for _ in statement.listed(at))
            yield f"{''.join(token.text for token in statement.tokens[start:at])}({arguments})"
