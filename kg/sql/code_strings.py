"""Strings that hold SQL: the body of a routine or a DO block, a literal that is executed, and the query of UNLOAD."""

import re
from collections.abc import Sequence

from kg.sql.dialects import Dialect
from kg.sql.lexer import Kind, Token, tokenize, words

STATEMENT_WORDS = words(
    "SELECT WITH INSERT UPDATE DELETE MERGE CREATE ALTER DROP TRUNCATE CALL EXEC EXECUTE BEGIN DECLARE COPY UNLOAD "
    "REFRESH ANALYZE VACUUM IF SET EXPORT"
)
_LANGUAGES = words("SQL PLPGSQL")
_AFTER_EXECUTED = frozenset({";", "INTO", "USING", "LOOP"})
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def holds_code(tokens: Sequence[Token], start: int, at: int, dialect: Dialect) -> bool:
    """Whether the string at `at` is SQL, whole. The tokens have no spaces, and the statement begins at `start`."""

    def key(offset: int) -> str:
        return tokens[at + offset].key if 0 <= at + offset < len(tokens) else ";"

    before, after = key(-1), key(1)
    if before == "AS" or "DO" in (before, key(-3)):
        return _is_body(tokens, start, at, dialect)
    executed = (
        (before in ("EXECUTE", "IMMEDIATE") and after in _AFTER_EXECUTED)
        or (before == "(" and key(-2) in ("EXEC", "EXECUTE", "IMMEDIATE", "UNLOAD") and after == ")")
        or (before == "SP_EXECUTESQL" and after != "+")
    )
    return executed and _first_word(tokens[at], dialect) in STATEMENT_WORDS | {"("}


def _is_body(tokens: Sequence[Token], start: int, at: int, dialect: Dialect) -> bool:
    opening = {token.key for token in tokens[start : min(start + 8, at)]}
    is_routine = "CREATE" in opening and bool(opening & {"FUNCTION", "PROCEDURE"})
    if not (is_routine or tokens[at - 1].key == "DO" or tokens[start].key == "DO"):
        return False
    end = next((i for i in range(at, len(tokens)) if tokens[i].key == ";"), len(tokens))
    depth = 0
    for i in range(start, end - 1):
        depth += (tokens[i].key == "(") - (tokens[i].key == ")")
        language = tokens[i + 1].text.strip("'\"").upper()
        if tokens[i].key == "LANGUAGE" and not depth and language.isalnum():
            return language in _LANGUAGES
    # With no language, a body in Snowflake is SQL. In Hive and Spark it is the name of a class.
    return dialect.name == "snowflake" or _first_word(tokens[at], dialect) in STATEMENT_WORDS | {"<", "#"}


def _first_word(literal: Token, dialect: Dialect) -> str:
    tokens = tokenize(unquoted(literal.text, dialect), dialect)
    return next((token.key for token in tokens if token.kind not in (Kind.SPACE, Kind.COMMENT)), "")


def unquoted(literal: str, dialect: Dialect) -> str:
    """The text that a string literal stands for."""
    if literal[0] == "$":
        size = literal.index("$", 1) + 1
        return literal[size:-size]
    quote = literal[-1]
    prefix, _, text = literal[:-1].partition(quote)
    if dialect.triple_quotes and text.startswith(quote * 2) and len(text) > 3:
        text, doubled = text[2:-2], "(?!)"
    else:
        doubled = quote * 2
    backslashes = prefix.lower() == "e" or (dialect.backslash_escapes and "r" not in prefix.lower())
    pattern = rf"{doubled}|\\." if backslashes else doubled
    return re.sub(pattern, lambda escape: _ESCAPES.get(escape[0][1], escape[0][1]), text, flags=re.S)


def requoted(code: str, literal: str) -> str:
    """The code as a literal in place of the given one. It is blank if dialects would read it differently."""
    if literal[0] == "$":
        tag = literal[: literal.index("$", 1) + 1]
        return "''" if tag in code + tag[:-1] else tag + code + tag
    return "''" if "\\" in code or code.startswith("'") else "'" + code.replace("'", "''") + "'"


def code_in(tokens: Sequence[Token], dialect: Dialect) -> str:
    """The SQL in the first string of a redacted statement that holds any. Empty if there is none."""
    strings = (at for at, token in enumerate(tokens) if token.kind is Kind.STRING and token.text != "''")
    return next((unquoted(tokens[at].text, dialect) for at in strings if holds_code(tokens, 0, at, dialect)), "")
