"""Hands one statement to sqlglot, quietly and within a budget."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError
from sqlglot.parser import Parser

from kg.sql.builtins import is_builtin
from kg.sql.dialects import Dialect
from kg.sql.lexer import REMOVED, Kind, Token
from kg.sql.names import Name
from kg.sql.relations import UnsupportedError
from kg.sql.splitting import Piece

# Where the dialect is unknown, these grammars are tried in turn.
GRAMMARS = ("postgres", "", "snowflake", "databricks", "bigquery", "mysql", "tsql")
# sqlglot rewrites these as IF, which would show a condition that the author never wrote.
_REWRITTEN = frozenset({"DIV0", "DIV0NULL", "ZEROIFNULL", "NULLIFZERO"})
# A grammar that expects the date part last would take a column for it, and lose that column.
_UNIT_FIRST = frozenset({"DATEADD", "DATEDIFF", "TIMESTAMPADD", "TIMESTAMPDIFF", "DATEPART", "DATENAME"})

_STRING_UNIT_FIRST = _UNIT_FIRST | {"DATE_DIFF", "DATE_ADD"}
# In these dialects a date part is a value, so a name in its place is a column. sqlglot takes it for a keyword.
_UNITS_ARE_VALUES = frozenset({"postgres", "duckdb", "trino", "athena"})
_TAKE_A_UNIT = frozenset({"DATE_TRUNC", "DATETRUNC", "DATE_ADD", "DATE_DIFF"})
_IDLE = (["ON", "COMMIT", "DROP"], ["OVERRIDING", "SYSTEM", "VALUE"])
_VIEW_OPTIONS = (["CHECK", "OPTION"], ["CASCADED", "CHECK", "OPTION"], ["LOCAL", "CHECK", "OPTION"], ["READ", "ONLY"])
_KINDS_OF_TABLE = frozenset({"MATERIALIZED", "EXTERNAL", "FOREIGN", "DYNAMIC", "ICEBERG", "SNAPSHOT"})

_HAVE_ARROWS = frozenset({"", "postgres", "duckdb", "mysql", "sqlite", "materialize", "risingwave"})
_TAKES_LAMBDA = re.compile(r"TRANSFORM|FILTER|APPLY|REDUCE|AGGREGATE|EXISTS|FORALL|SORT|ZIP_WITH|_MATCH$|COLUMNS")
_CHAINS = [[end, TokenType.DOT] for end in (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END)]

_analysing = ContextVar("analysing", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """sqlglot's warnings quote the SQL. Other users of it in this process keep theirs."""
    logging.getLogger("sqlglot").addFilter(_outside_analysis)
    token = _analysing.set(True)
    try:
        yield
    finally:
        _analysing.reset(token)


def _outside_analysis(_: logging.LogRecord) -> bool:
    return not _analysing.get()


def parse(piece: Piece, dialect: Dialect) -> exp.Expr:
    if any(token.text == REMOVED or token.kind in (Kind.UNCLOSED, Kind.DOUBTFUL) for token in piece.tokens):
        raise UnsupportedError("the statement is cut short, or part of it was removed")
    text = _respelled(piece, dialect)
    grammars = [dialect.name] if dialect.name else list(GRAMMARS)
    if not dialect.name and any(token.key == "#" for token in piece.tokens):
        grammars.insert(0, "tsql")
    for grammar in grammars:
        reader = sqlglot.Dialect.get_or_raise(grammar)
        try:
            trees = _limited(reader.parser_class, dialect)(dialect=reader).parse(reader.tokenize(text), text)
        except SqlglotError:
            continue
        if len(trees) == 1 and trees[0] is not None and not isinstance(trees[0], exp.Command):
            return _restored(trees[0], piece.keys)
    raise UnsupportedError("the statement could not be parsed")


def _restored(tree: exp.Expr, keys: list[str]) -> exp.Expr:
    """Puts back the words that decide a statement's effect, where sqlglot or the respelling left them out."""
    if keys[:2] == ["REPLACE", "INTO"]:
        tree.set("alternative", "REPLACE")
    elif keys[:2] == ["INSERT", "OVERWRITE"]:
        tree.meta["overwrite"] = True
    elif isinstance(tree, exp.Update | exp.Delete) and any(_is_top(keys, at) for at in range(len(keys))):
        tree.set("limit", exp.Limit())
    return tree


def _is_top(keys: list[str], at: int) -> bool:
    """Whether T-SQL's TOP (n) follows UPDATE or DELETE here."""
    return keys[at] in ("UPDATE", "DELETE") and keys[at + 1 : at + 3] == ["TOP", "("]


@cache
def _limited(base: type[Parser], rules: Dialect) -> type[Parser]:
    """The parser, stopped where nested brackets make it backtrack for ever, and mended where it loses columns."""

    class Limited(base):  # type: ignore[valid-type,misc]
        repeated = pivots = 0

        def _retreat(self, index: int) -> None:
            if index < self._index:
                self.repeated += self._index - index
                if self.repeated > 50_000 + 30 * len(self._tokens):
                    raise UnsupportedError("the statement is too complex to analyse")
            super()._retreat(index)

        def _parse_field(self, *args: Any, **options: Any) -> Any:
            # Before a bare call, as in lower(a).trim(), sqlglot turns every column into a schema's name.
            before = [token.token_type for token in self._tokens[max(self._index - 2, 0) : self._index]]
            field = super()._parse_field(*args, **options)
            return exp.Paren(this=field) if before in _CHAINS and isinstance(field, exp.Func | exp.Window) else field

        def _parse_function_call(self, functions: Any = None, anonymous: bool = False, **options: Any) -> Any:
            # sqlglot reads the functions of all dialects in each. One that this dialect lacks is a user's.
            word = self._curr.text
            if word.upper() in self.FUNCTIONS or word.upper() in self.FUNCTION_PARSERS:
                name = Name(word, self._curr.token_type is TokenType.IDENTIFIER, rules.tables)
                anonymous = anonymous or not is_builtin([name], rules)
            call = super()._parse_function_call(functions, anonymous, **options)
            if call is not None:
                call.meta["called_as"] = word
            return call

        def _parse_bracket(self, this: Any = None) -> Any:
            # sqlglot takes `t.list[1]` for a new list, and loses the column.
            if isinstance(this, exp.Column) and self._curr.token_type is TokenType.L_BRACKET:
                is_name = this.table or this.this.args.get("quoted")
                this = exp.Paren(this=this) if is_name and this.name.upper() in self.ARRAY_CONSTRUCTORS else this
            return super()._parse_bracket(this)

        def _parse_simplified_pivot(self, *args: Any, **options: Any) -> Any:
            self.pivots += 1
            try:
                pivot = super()._parse_simplified_pivot(*args, **options)
            finally:
                self.pivots -= 1
            pivot.set("order", self._parse_order())
            pivot.set("limit", self._parse_limit())
            return pivot

        def _parse_in(self, this: Any, alias: bool = False) -> Any:
            return super()._parse_in(this, alias or self.pivots > 0)

    return Limited


def _respelled(piece: Piece, dialect: Dialect) -> str:
    """The statement, with what sqlglot misreads put in words that have the same lineage."""
    tokens = list(piece.tokens)
    places = [i for i, token in enumerate(tokens) if token.kind is not Kind.SPACE]
    keys = [tokens[i].key for i in places]

    def put(at: int, text: str, count: int = 1) -> None:
        for i in range(at, at + count):
            tokens[places[i]] = Token(Kind.WORD, text if i == at else "")

    for at, key in enumerate(keys):
        ahead = keys[at + 1 : at + 4]
        string_first = ahead[::2] == ["(", ","] and tokens[places[at + 2]].kind is Kind.STRING
        plain = key in _REWRITTEN or (key in _TAKE_A_UNIT and dialect.name in _UNITS_ARE_VALUES)
        if (plain and ahead[:1] == ["("]) or (string_first and key in _STRING_UNIT_FIRST):
            put(at, "COALESCE")
        elif key in _UNIT_FIRST and ahead[::2] == ["(", ","] and not dialect.name:
            if key != "DATEDIFF" or ahead[1] in ("DAY", "HOUR", "MINUTE", "SECOND", "WEEK", "MONTH", "YEAR"):
                put(at, "COALESCE(", 4)
        elif key in ("+", "-", "*", "/") and ahead[:1] == ["="] and dialect.name == "tsql" and at:
            start = at - (3 if keys[at - 2] == "." else 2 if keys[at - 2] == "@" else 1)
            put(at, "= " + "".join(tokens[i].text for i in places[start:at]) + " +", 2)
        elif key == "WITH" and ahead == ["NO", "SCHEMA", "BINDING"]:
            put(at, "", 4)
        elif [key, *ahead[:2]] in _IDLE or ([key, *ahead] == ["WITH", "NO", "DATA"] and "MATERIALIZED" in keys[:4]):
            put(at, "", 3)
        elif (
            key == "LIST"
            and ahead[:1] == ["["]
            and keys[at - 1] not in (".", ":", "AS")
            and dialect.name != "materialize"
        ):
            put(at, f"({tokens[places[at]].text})")
        elif key == "WITH" and ahead in _VIEW_OPTIONS:
            put(at, "", len(ahead) + 1)
        elif key == "WITH" and ahead == ["DATA"]:
            put(at, "", 2)
        elif _is_top(keys, at) and ")" in keys[at:]:
            end = keys.index(")", at)
            put(at + 1, "", end - at + (keys[end + 1 : end + 2] == ["PERCENT"]))
        elif at == 1 and keys[0] in ("ALTER", "DROP") and key in _KINDS_OF_TABLE and ahead[:1] in (["TABLE"], ["VIEW"]):
            put(at, "")
    for at in _json_arrows(keys) if dialect.name in _HAVE_ARROWS else ():
        put(at, "->>", 2)
    if keys[:2] == ["REPLACE", "INTO"]:
        put(0, "INSERT")
    elif keys[:2] == ["REPLACE", "TABLE"]:
        put(0, "CREATE")
    return "".join(token.text for token in tokens)


def _json_arrows(keys: list[str]) -> Iterator[int]:
    """Where `->` reads JSON. In any call, sqlglot would take it for a lambda and lose the column."""
    calls = [""]
    for at, key in enumerate(keys):
        if key == "(":
            calls.append(keys[at - 1] if at else "")
        elif key == ")" and len(calls) > 1:
            calls.pop()
        elif keys[at : at + 2] == ["-", ">"] and keys[at + 2 : at + 3] != [">"] and keys[at - 1] != "<":
            opens_call = keys[at - 2 : at - 1] == ["("]
            if (opens_call and calls[-1] != "COLUMNS") or not _TAKES_LAMBDA.search(calls[-1]):
                yield at
