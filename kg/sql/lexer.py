"""Cuts SQL into tokens whose texts add up to the input.

sqlglot's tokenizer gives up on bad text and needs to know the dialect; redaction can afford neither.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, lru_cache

from kg.sql.dialects import Dialect, DoubleQuote

REMOVED = "<removed>"
"""Stands where text was dropped that may have been code. A statement that holds it is not analysed."""

UNKNOWN_NAME = "?"
"""The name left for double-quoted text that was dropped because it may have been a string."""


class Kind(Enum):
    SPACE = auto()
    COMMENT = auto()
    WORD = auto()
    NUMBER = auto()
    STRING = auto()
    QUOTED = auto()
    SYMBOL = auto()
    DOUBTFUL = auto()  # A comment in some dialects, code in others.
    UNCLOSED = auto()


_KEYED = (Kind.WORD, Kind.SYMBOL)
_KINDS = dict(Kind.__members__)


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    text: str
    key: str = field(init=False, compare=False, repr=False)
    """The text to compare with keywords and punctuation."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.text.upper() if self.kind in _KEYED else "")


_PLAIN = re.compile(
    r"(?P<SPACE>[\s\ufeff]+)|(?P<NUMBER>\d\w*)|(?P<WORD>\w[\w$]*)|(?P<SYMBOL><removed>|=>|:=|::|\|\||.)", re.S
)
_PLAIN_TEXT = re.compile(re.sub(r"\?P<\w+>", "?:", _PLAIN.pattern), re.S)
"""The same without groups, so that `findall` gives the texts."""
_MAY_OPEN = re.compile(r"""[-/#`\[$'"]|(?<!\w)\w++&?['"]""")
"""Where a comment or a quotation may start. Up to there, every token is plain."""
_OPENING = re.compile(r"""(rb|br|u&|nq|_utf8\w{0,3}|_latin1|_binary|[enrbxq])?(['"])""", re.I)
_DOLLAR = re.compile(r"\$(?!\d)[\w\x80-\U0010ffff]*\$")
_LINE = re.compile(r"[^\r\n]*")
_BLOCK = re.compile(r"/\*|\*/")
_HASH_CODE = re.compile(r"#>|#-\s*'|##?\w+\.\w")
_BEFORE_TABLE = frozenset({"FROM", "JOIN", "INTO", "TABLE", "UPDATE", "EXISTS", "INSERT"})
_PAIRS = {"[": "]", "(": ")", "{": "}", "<": ">"}


def words(text: str) -> frozenset[str]:
    """A set of keywords, written compactly."""
    return frozenset(text.split())


def tokenize(sql: str, dialect: Dialect) -> Iterator[Token]:
    at, previous = 0, ""
    while at < len(sql):
        stop = opening.start() if (opening := _MAY_OPEN.search(sql, at)) else len(sql)
        if texts := _PLAIN_TEXT.findall(sql, at, stop):
            # The last token can run on, as a name with a dollar sign does.
            start = stop - len(texts[-1])
            _, at = _plain(sql, start)
            texts[-1] = sql[start:at]
        plain = list(map(_plain_token, texts))
        yield from plain
        previous = next((token.key for token in reversed(plain) if token.kind is not Kind.SPACE), previous)
        if at == len(sql):
            return
        kind, end = _comment(sql, at, dialect, previous) or _quoted(sql, at, dialect) or _plain(sql, at)
        token = Token(Kind.UNCLOSED, sql[at:]) if end < 0 else Token(kind, sql[at:end])
        yield token
        at += len(token.text)
        if kind not in (Kind.SPACE, Kind.COMMENT) and token.text != "#":
            previous = token.key


@lru_cache(maxsize=4096)
def _plain_token(text: str) -> Token:
    return Token(_plain(text, 0)[0], text)


def _plain(sql: str, at: int) -> tuple[Kind, int]:
    match = _PLAIN.match(sql, at)
    assert match is not None
    return _KINDS[match.lastgroup or ""], match.end()


def _comment(sql: str, at: int, dialect: Dialect, previous: str) -> tuple[Kind, int] | None:
    two = sql[at : at + 2]
    if two == "/*":
        return Kind.COMMENT, _block_end(sql, at, dialect.nested_comments)
    is_hash, is_slash = two[0] == "#", two == "//" and sql[at - 1 : at] != ":"
    if two == "--" or (is_hash and dialect.hash_comments) or (is_slash and dialect.slash_comments):
        return Kind.COMMENT, _line_end(sql, at)
    if dialect.name or not (is_hash or is_slash):
        return None
    if is_hash and (_HASH_CODE.match(sql, at) or (previous in _BEFORE_TABLE and two[1:].strip())):
        return None
    end = _line_end(sql, at)
    before = sql[max(0, at - 200) : at].rstrip(" \t")
    if not before or before[-1] in "\r\n;,":
        return Kind.COMMENT, end
    # Were this code, an odd quote in it would turn every later string inside out.
    return Kind.DOUBTFUL, -1 if sql.count("'", at, end) % 2 else end


def _line_end(sql: str, at: int) -> int:
    match = _LINE.match(sql, at)
    return match.end() if match else at


def _block_end(sql: str, at: int, nested: bool) -> int:
    if not nested:
        return _after(sql, "*/", at + 2)
    depth = 0
    for mark in _BLOCK.finditer(sql, at):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return -1


def _quoted(sql: str, at: int, dialect: Dialect) -> tuple[Kind, int] | None:
    first = sql[at]
    if first == "`":
        return Kind.QUOTED, _closing(sql, at + 1, "`", backslash=False)
    if first == "[" and dialect.brackets:
        return Kind.QUOTED, _closing(sql, at + 1, "]", backslash=False)
    if first == "$" and dialect.dollar_quotes and (tag := _DOLLAR.match(sql, at)):
        return Kind.STRING, _after(sql, tag[0], tag.end())
    opening = _OPENING.match(sql, at)
    if not opening:
        return None
    prefix, quote, start = (opening[1] or "").lower(), opening[2], opening.end()
    if quote == '"' and dialect.double_quote is DoubleQuote.NAME:
        return None if prefix else (Kind.QUOTED, _closing(sql, start, quote, backslash=False))
    if prefix in ("q", "nq") and dialect.name in ("", "oracle"):
        mark = sql[start : start + 1]
        return Kind.STRING, _after(sql, _PAIRS.get(mark, mark) + quote, start + 1)
    if dialect.triple_quotes and sql.startswith(quote * 2, start):
        return Kind.STRING, _closing(sql, start + 2, quote * 3, backslash=True)
    raw = prefix == "r" and dialect.name in ("spark", "databricks")
    end = _closing(sql, start, quote, backslash=prefix == "e" or (dialect.backslash_escapes and not raw))
    may_be_name = quote == '"' and not prefix and dialect.double_quote is DoubleQuote.EITHER
    return Kind.QUOTED if may_be_name else Kind.STRING, end


def _after(sql: str, mark: str, start: int) -> int:
    found = sql.find(mark, start)
    return found + len(mark) if found >= 0 else -1


@cache
def _quotes_and_escapes(quote: str, backslash: bool) -> re.Pattern[str]:
    escapes = [r"\\."] if backslash else []
    if len(quote) == 1:
        escapes.append(re.escape(quote * 2))
    return re.compile("|".join([*escapes, re.escape(quote)]), re.S)


def _closing(sql: str, start: int, quote: str, *, backslash: bool) -> int:
    for mark in _quotes_and_escapes(quote, backslash).finditer(sql, start):
        if mark[0] == quote:
            return mark.end()
    return -1
