"""Takes the data values out of logged SQL. Redaction leaves numbers, which in a log can be salaries."""

import re

from kg.sql.dialects import Dialect
from kg.sql.lexer import Kind, Token, tokenize, words
from kg.sql.redact import redact_sql

_NUMBER = "9"
_ENDS_ORDERING = words("HAVING LIMIT OFFSET FETCH UNION EXCEPT INTERSECT WINDOW QUALIFY ROWS RANGE GROUPS SELECT ;")
_AROUND_CONDITION = words("WHERE AND OR ON (")
_BEFORE_VALUE = words("= , ( > < THEN ELSE SELECT DEFAULT")
_SAME_ROWS = re.compile(r"(\([^()]*\))(?:\s*,\s*\1)+")


def without_values(sql: str, dialect: Dialect, *, has_code: bool = False) -> str:
    """With `has_code`, the strings that redaction leaves are SQL too, as a procedure's body is."""
    text = _blanked(redact_sql(sql, dialect.name or None), dialect, has_code).strip()
    head, values, rows = text.partition("VALUES" if "VALUES" in text else "values")
    return head + values + _SAME_ROWS.sub(r"\1", rows)


def _blanked(sql: str, dialect: Dialect, has_code: bool) -> str:
    tokens = list(tokenize(sql, dialect))
    places = [at for at, token in enumerate(tokens) if token.kind is not Kind.SPACE]
    texts = [token.text for token in tokens]
    edge = [Token(Kind.SYMBOL, ";")] * 3
    padded = [*edge, *(tokens[at] for at in places), *edge]
    ordering = [False]
    for n, at in enumerate(places, start=3):
        token, before = padded[n], padded[n - 1].key
        if token.key == "(":
            ordering.append(before == "ON" and padded[n - 2].key == "DISTINCT")
        elif token.key == ")" and len(ordering) > 1:
            ordering.pop()
        elif token.key == "BY" or token.key in _ENDS_ORDERING:
            ordering[-1] = token.key == "BY"
        elif token.kind is Kind.NUMBER and not _is_part_of_name(tokens, at, dialect):
            is_position = ordering[-1] and before in ("BY", ",", "(") and _ends_item(padded[n + 1])
            texts[at] = token.text if is_position and len(token.text) < 3 else _number(padded[n - 3 : n + 4])
        elif token.key in ("TRUE", "FALSE") and before in _BEFORE_VALUE and padded[n - 2].key != "WHERE":
            texts[at] = "''"
        elif token.kind is Kind.STRING and has_code and token.text != "''":
            texts[at] = _in_code(token.text, dialect)
    return "".join(texts)


def _is_part_of_name(tokens: list[Token], at: int, dialect: Dialect) -> bool:
    """As in the parameter `$1`, or in BigQuery's `my-project-123.sales.orders`."""
    before = tokens[at - 1].text if at else ""
    dotted = "".join(token.text for token in tokens[at + 1 : at + 3])
    return before == "$" or (dialect.name == "bigquery" and before == "-" and bool(re.match(r"[.-][^\W\d]", dotted)))


def _ends_item(following: Token) -> bool:
    return following.kind is Kind.WORD or following.key in (",", ")", ";")


def _number(around: list[Token]) -> str:
    """A condition such as `1 = 1` or `1 = 0` must stay as true or as false as it was."""
    own = around[3]
    if around[2].key == "=" and around[1].kind is Kind.NUMBER and around[0].key in _AROUND_CONDITION:
        return _NUMBER if around[1].text == own.text else "0"
    return _NUMBER


def _in_code(literal: str, dialect: Dialect) -> str:
    if literal[0] == "$":
        size = literal.index("$", 1) + 1
        return literal[:size] + _blanked(literal[size:-size], dialect, True) + literal[-size:]
    return "'" + _blanked(literal[1:-1].replace("''", "'"), dialect, True).replace("'", "''") + "'"
