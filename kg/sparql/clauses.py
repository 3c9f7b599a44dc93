"""Splits a well-formed SPARQL query into its outermost clauses, so that it can be counted and paged."""

import re
from dataclasses import dataclass
from typing import NamedTuple

_TOKEN = re.compile(
    r'''(?P<string>"""(?:[^"\\]|\\.|"(?!""))*"""|\'\'\'(?:[^'\\]|\\.|'(?!''))*\'\'\''''
    r"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
    r"""|(?P<iri><[^<>"{}|^`\x00-\x20]*>)|(?P<comment>\#[^\r\n]*)|(?P<variable>[?$]\w+)"""
    r"""|(?P<name>[\w.-]*:(?:[\w.:%-]|\\.)*|@[\w-]+)|(?P<word>\w+)|(?P<bracket>[{}()])""",
    re.DOTALL,
)
_FORMS = ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE")


class _Token(NamedTuple):
    text: str
    start: int
    end: int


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


def variables(text: str) -> list[str]:
    return list(dict.fromkeys(match[0][1:] for match in _TOKEN.finditer(text) if match.lastgroup == "variable"))


def words(text: str) -> set[str]:
    """The keywords and function names, in upper case."""
    return {match[0].upper() for match in _TOKEN.finditer(text) if match.lastgroup == "word"}


def without_comments(text: str) -> str:
    return _TOKEN.sub(lambda match: "" if match.lastgroup == "comment" else match[0], text) if "#" in text else text


def _outermost(text: str) -> list[_Token]:
    """The words outside all brackets, and each outermost pair of braces as one token."""
    tokens, depth, opened = [], 0, 0
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "bracket":
            if not depth:
                opened = match.start()
            depth += 1 if match[0] in "{(" else -1
            if not depth and match[0] == "}":
                tokens.append(_Token("{}", opened, match.end()))
        elif match.lastgroup == "word" and not depth:
            tokens.append(_Token(match[0].upper(), *match.span()))
    return tokens


def split(query: str) -> Clauses:
    """Raises ValueError for text that is no query."""
    text = without_comments(query)
    tokens = _outermost(text)
    form = next((token for token in tokens if token.text in _FORMS), None)
    if form is None:
        raise ValueError("it is no SELECT, ASK, CONSTRUCT or DESCRIBE")
    tokens = tokens[tokens.index(form) + 1 :]
    template = tokens.pop(0) if form.text == "CONSTRUCT" and tokens and tokens[0].text == "{}" else None
    first: dict[str, _Token] = {}
    for token in tokens:
        first.setdefault(token.text, token)

    def start(*names: str) -> int:
        return min((first[name].start for name in names if name in first), default=len(text))

    def number(name: str) -> int | None:
        return int(re.findall(r"\d+", text[first[name].end :])[0]) if name in first else None

    pattern_end = start("ORDER", "LIMIT", "OFFSET", "VALUES")
    head = text[form.end : min(start("FROM", "WHERE", "{}"), pattern_end)].strip()
    if form.text == "CONSTRUCT" and template is None and "{}" in first:
        head = text[first["{}"].start : first["{}"].end]
    return Clauses(
        prologue=text[: form.start],
        form=form.text,
        head=head,
        pattern=text[start("{}") : pattern_end] or "{}",
        order=text[start("ORDER") : start("LIMIT", "OFFSET", "VALUES")],
        offset=number("OFFSET") or 0,
        limit=number("LIMIT"),
        values=text[start("VALUES") :],
        names_graphs="FROM" in first,
    )
