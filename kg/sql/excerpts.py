"""Finds the part of a script that one edge was read from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from kg.model.codes import Subtype
from kg.redaction.names import is_secret_name
from kg.sql.dialects import dialect_named
from kg.sql.lexer import Kind, tokenize, words
from kg.sql.quoting import (
    UNCLEAR,
    Clauses,
    Output,
    Quote,
    Scope,
    name_of,
    named,
    one_line,
    outputs_of,
    quotes,
    renamed,
    with_ctes,
)
from kg.sql.splitting import Piece, is_query, program_of

BLANK = "…"
_VERBS = words("INSERT REPLACE UPDATE DELETE MERGE CREATE COPY")
_BEFORE_NAME = words(
    "INTO FROM ONLY OVERWRITE IGNORE OR REPLACE ALTER LOCAL GLOBAL TEMP TEMPORARY TRANSIENT UNLOGGED SECURE "
    "MATERIALIZED DYNAMIC EXTERNAL TABLE VIEW IF NOT EXISTS"
)
_COMPUTED = (Subtype.TRANSFORMATION, Subtype.AGGREGATION, Subtype.WINDOW, Subtype.CONDITIONAL)
_OPENERS = {
    Subtype.JOIN: words("JOIN WHERE"),
    Subtype.FILTER: words("WHERE HAVING QUALIFY JOIN"),
    Subtype.GROUP_BY: words("GROUP"),
    Subtype.SORT: words("ORDER"),
}


class Wanted(NamedTuple):
    table: str
    column: str | None
    """None for an edge that steers the rows of the whole table."""
    source_column: str
    subtype: Subtype


class Excerpt(NamedTuple):
    quotes: Sequence[Quote]
    is_statement: bool = False
    """No narrower part could be told, so these are whole statements."""


@dataclass(frozen=True)
class _Statement:
    piece: Piece
    table: tuple[str, ...] | None
    """The name that it writes to. None for a bare query."""
    outputs: Sequence[Output] | None
    """None where no query gives the columns, as in UPDATE."""

    @cached_property
    def clauses(self) -> Clauses:
        return Clauses(self.piece)


def excerpt(
    sql: str, dialect: str | None, wanted: Wanted, *, query_is_target: bool = False, is_body: bool = False
) -> Excerpt | None:
    """None if no statement writes the table. With `query_is_target`, the last bare query does."""
    try:
        statements = _statements(sql, dialect, is_body)
    except RecursionError:
        return None
    own = [each for each in statements if each.table and _is_named(each.table, wanted.table)]
    own += [each for each in statements if each.table is None][-1:] * query_is_target
    source = _root(wanted.source_column)
    narrowed = [(each, _narrow(each, wanted, source)) for each in own]
    found = [quote for _, cut in narrowed for quote in cut or ()]
    # A statement that cannot be taken apart counts if it names the source column. One with a star need not name it.
    whole = [each for each, cut in narrowed if cut is None and _can_make(each, wanted)]
    naming = [each for each in whole if source in map(name_of, each.piece.words)]
    whole = naming if naming or found else [each for each in whole if "*" in each.piece.keys]
    found += (Quote(one_line(each.piece)) for each in whole)
    return Excerpt(list(dict.fromkeys(found)), bool(whole)) if found else None


@lru_cache(maxsize=1024)
def with_blanks_shown(sql: str, dialect: str | None, *, numbers: bool) -> str:
    """Redaction leaves `''` for a string, and a log 9 or 0 for a number. A reader would take those for the values."""
    tokens = list(tokenize(sql, dialect_named(dialect)))
    texts, before = [token.text for token in tokens], ["", ""]
    for at, token in enumerate(tokens):
        if token.kind is Kind.STRING and token.text == "''":
            texts[at] = f"'{BLANK}'"
        elif token.kind is Kind.NUMBER and before[1] != "$":
            is_secret = token.text == "0" and before[1] == "=" and is_secret_name(before[0], in_sql=True)
            texts[at] = BLANK if is_secret or token.text == "0x00" or (numbers and token.text in "09") else token.text
        if token.kind is not Kind.SPACE:
            before = [before[1], token.text]
    return " ".join("".join(texts).replace(f"{BLANK}.{BLANK}", BLANK).split())


def _root(column: str) -> str:
    """The column that holds a nested field."""
    return column.casefold().partition(".")[0]


def _is_named(parts: tuple[str, ...], table: str) -> bool:
    """dbt builds a table under a stand-in's name, and renames it."""
    written = [*parts[:-1], parts[-1].partition("__dbt_tmp")[0]]
    return all(a == b for a, b in zip(reversed(written), reversed(table.lower().split(".")), strict=False))


def _narrow(statement: _Statement, wanted: Wanted, source: str) -> Sequence[Quote] | None:
    """None if it cannot be told. What is quoted must name the source column, or hand it on under its own name."""
    if statement.outputs is None:
        return None
    if wanted.column is not None:
        column = wanted.column.casefold()
        exact = [output for output in statement.outputs if output.name == column]
        outputs = exact or named(statement.outputs, _root(column))
        if not outputs:
            return ()
        found = quotes(outputs) or []
        # What is only handed on here was computed somewhere else, such as in an earlier statement.
        is_elsewhere = wanted.subtype in _COMPUTED and not any(quote.is_computed for quote in found)
        names = source == _root(column) or any(is_named_in(quote.text, source) for quote in found)
        if wanted.subtype is not Subtype.UNSPECIFIED:
            return found if found and names and not is_elsewhere else None
        # An equality can copy a value from one side of a join to the other.
        equalities = statement.clauses.naming(source, _OPENERS[Subtype.JOIN])
        return [*found, *equalities] if found and (names or equalities) else None
    return statement.clauses.naming(source, _OPENERS.get(wanted.subtype, frozenset())) or None


def _can_make(statement: _Statement, wanted: Wanted) -> bool:
    """Whether a statement is of a kind to give such an edge."""
    keys = statement.piece.keys
    if keys[0] == "DELETE" and (wanted.column or wanted.subtype in (Subtype.GROUP_BY, Subtype.SORT)):
        return False
    return not (keys[0] == "UPDATE" and wanted.column and not is_named_in(statement.piece.text(), wanted.column))


def is_named_in(sql: str, column: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(_root(column))}(?!\w)", sql.casefold()) is not None


@lru_cache(maxsize=32)
def _statements(sql: str, dialect: str | None, is_body: bool) -> list[_Statement]:
    return list(_read(program_of(sql, dialect_named(dialect), is_body=is_body).pieces))


def _read(pieces: Sequence[Piece]) -> Iterator[_Statement]:
    """A temporary table that one statement fills counts as a CTE of the statements after it."""
    temporary: dict[str, Sequence[Output]] = {}
    for piece in pieces:
        scope, rest = with_ctes(piece, temporary)
        if rest.key(0) in _VERBS:
            at = next((n for n in range(1, len(rest.keys)) if rest.key(n) not in _BEFORE_NAME), 0)
            table, end = rest.name_at(at)
            is_temporary = not {"TEMP", "TEMPORARY"}.isdisjoint(rest.keys[:at])
            outputs = _written(rest, end, scope, table[-1] if is_temporary else None)
            if is_temporary or table[-1] in temporary:
                temporary[table[-1]] = outputs if is_temporary and outputs else UNCLEAR
            yield _Statement(piece, table, outputs)
        elif rest.key(0) == "SELECT" and (into := rest.find(("INTO",))) < len(rest.keys) - 1:
            at = next((n for n in range(into, len(rest.keys)) if rest.key(n) not in _BEFORE_NAME), 0)
            yield _Statement(piece, rest.name_at(at)[0], outputs_of(rest, scope))
        elif is_query(piece):
            yield _Statement(piece, None, outputs_of(rest, scope))


def _written(statement: Piece, at: int, scope: Scope, within: str | None) -> Sequence[Output] | None:
    """The columns that CREATE ... AS or INSERT with a column list gives. `at` is just after the table's name."""
    verb, names = statement.key(0), None
    if statement.key(at) == "(" and statement.key(at + 1) not in ("SELECT", "WITH"):
        names, at = statement.bracket(at)
    if verb == "CREATE" and (start := statement.find(("AS",), at)) < len(statement.keys):
        outputs = outputs_of(statement.part(start + 1), scope, within)
    elif verb == "INSERT" and names and statement.find(("CONFLICT", "DUPLICATE")) == len(statement.keys):
        outputs = outputs_of(statement.part(at), scope)
    else:
        return None
    return renamed(outputs, names) if names else outputs
