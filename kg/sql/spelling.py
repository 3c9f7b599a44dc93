"""Digests of SQL that stay the same when it is only reformatted."""

from kg.model.digests import digest_json
from kg.sql.dialects import DoubleQuote, dialect_named
from kg.sql.lexer import UNKNOWN_NAME, Kind, tokenize


def token_digest(sql: str, dialect: str | None) -> str:
    """Spaces, comments, a last semicolon and the case of bare words are no part of it."""
    tokens = (t for t in tokenize(sql, dialect_named(dialect)) if t.kind not in (Kind.SPACE, Kind.COMMENT))
    texts = [token.key or token.text for token in tokens]
    return digest_json(texts[:-1] if texts[-1:] == [";"] else texts)


def has_blanks(redacted: str) -> bool:
    """Whether redaction may have taken a literal out of this SQL."""
    return "''" in redacted or UNKNOWN_NAME in redacted


def literal_digest(sql: str, redacted: str, dialect: str | None) -> str | None:
    """Stored beside redacted SQL, it tells whether another version has the same string literals."""
    if not has_blanks(redacted):
        return None
    rules = dialect_named(dialect)
    kinds = (Kind.STRING, Kind.QUOTED) if rules.double_quote is DoubleQuote.EITHER else (Kind.STRING,)
    return digest_json([token.text for token in tokenize(sql, rules) if token.kind in kinds])
