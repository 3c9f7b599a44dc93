"""Splits a well-formed SPARQL query into its outermost clauses, so that it can be counted and paged."""

import re
from dataclasses import dataclass

from kg.sparql.lexer import Token, tokenize, without_comments

_FORMS = ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE")


@dataclass(frozen=True)
class Clauses:
    prologue: str
    form: str
    head: str
    """The projection, the template with its braces, or what is to be described."""
    pattern: str
    """The WHERE clause with its braces, and GROUP BY and HAVING."""
    order: str
    offset: int
    limit: int | None
    values: str
    names_graphs: bool
    """Whether it has a FROM clause."""

    @property
    def modifiers(self) -> str:
        offset = f"OFFSET {self.offset}" if self.offset else ""
        return f"{self.order} {offset} {'' if self.limit is None else f'LIMIT {self.limit}'}"


def _outermost(text: str) -> list[Token]:
    """The tokens outside all brackets, and each outermost pair of braces as the one token `{}`."""
    tokens, depth, opened = [], 0, 0
    for token in tokenize(text):
        if token.word in ("{", "("):
            opened = opened if depth else token.start
            depth += 1
        elif token.word in ("}", ")"):
            depth -= 1
            if not depth and token.word == "}":
                tokens.append(Token("{}", opened, token.end))
        elif not depth:
            tokens.append(token)
    return tokens


def split(query: str) -> Clauses:
    """Raises ValueError for text that is no query."""
    text = without_comments(query)
    tokens = _outermost(text)
    form = next((token for token in tokens if token.word in _FORMS), None)
    if form is None:
        raise ValueError("it is no SELECT, ASK, CONSTRUCT or DESCRIBE")
    tokens = tokens[tokens.index(form) + 1 :]
    template = tokens.pop(0) if form.word == "CONSTRUCT" and tokens and tokens[0].word == "{}" else None
    first = {token.word: token for token in reversed(tokens)}

    def start(*names: str) -> int:
        return min((first[name].start for name in names if name in first), default=len(text))

    def number(name: str) -> int | None:
        return int(re.findall(r"\d+", text[first[name].end :])[0]) if name in first else None

    pattern_end = start("ORDER", "LIMIT", "OFFSET", "VALUES")
    head = text[form.end : min(start("FROM", "WHERE", "{}"), pattern_end)].strip()
    if form.word == "CONSTRUCT" and template is None and "{}" in first:
        head = text[first["{}"].start : first["{}"].end]
    return Clauses(
        prologue=text[: form.start],
        form=form.word,
        head=head,
        pattern=text[start("{}") : pattern_end] or "{}",
        order=text[start("ORDER") : start("LIMIT", "OFFSET", "VALUES")],
        offset=number("OFFSET") or 0,
        limit=number("LIMIT"),
        values=text[start("VALUES") :],
        names_graphs="FROM" in first,
    )
