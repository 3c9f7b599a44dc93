"""Restates the EXISTS of a SPARQL constraint so that its cost does not multiply with the size of the graph.

Oxigraph joins the patterns within an EXISTS by scanning each, once for every row outside. Shapes may not
use MINUS, which would scan once. Two equivalent forms avoid that, and are plain SPARQL 1.1:

- NOT EXISTS of the properties of one node becomes MINUS, if its filters need nothing from outside.
- Any other list of patterns becomes one EXISTS within another, each a single look-up.

A group that holds more than triple patterns and filters stays as it is written.
"""

import re
from typing import NamedTuple

from kg.model.grouping import reachable
from kg.rdf.terms import TYPE
from kg.shacl.formulas import Join, Link
from kg.sparql.lexer import Token, closing, tokenize

_ONE_IRI = re.compile("a|<[^>]*>")
_PATH_SIGNS = frozenset("^/|+()")


class _Group(NamedTuple):
    patterns: list[Link]
    filters: list[str]
    """Each without its keyword."""

    @property
    def bound(self) -> set[str]:
        return {part for pattern in self.patterns for part in pattern if part[0] == "?"}


def restate(query: str) -> str:
    tokens = tokenize(query)
    start = next(index for index, token in enumerate(tokens) if token.word == "{")
    end = closing(tokens, start)
    if end is not None and tokens[start - 1].word != "EXISTS":
        before, after = query[: tokens[start].end], query[tokens[end].start :]
        if where := _read_group(query[len(before) : tokens[end].start]):
            query = f"{before} {_with_minus(where, where.bound | {'?this'})} {after}"
    return _with_lookups(query, {"?this"})


def as_join(query: str) -> Join | None:
    """None unless each solution of the query is one match of its patterns that passes its filters."""
    tokens = tokenize(query)
    words = [token.word for token in tokens]
    start = words.index("{")
    if "(" in words[:start] or closing(tokens, start) != len(tokens) - 1:
        return None
    join = _as_join(query[tokens[start].end : tokens[-1].start], {"?this"})
    return join if join and join.links else None


def _as_join(text: str, outside: set[str]) -> Join | None:
    group = _read_group(text)
    if group is None or not all(p.subject[0] == "?" and _ONE_IRI.fullmatch(p.predicate) for p in group.patterns):
        return None
    ends = [{p.subject, p.object} & group.bound for p in group.patterns]
    reached = reachable(outside, lambda near: (variable for pair in ends if pair & near for variable in pair))
    if not group.bound <= reached:
        return None
    tests = []
    for condition in group.filters:
        while (braces := _first_exists(tokens := tokenize(condition))) is not None:
            if (test := _as_join(condition[tokens[braces[0]].end : tokens[braces[1]].start], reached)) is None:
                return None
            tests.append(test)
            condition = condition[tokens[braces[1]].end :]
    links = (Link(s, TYPE if verb == "a" else verb, o) for s, verb, o in group.patterns)
    return Join(tuple(links), tuple(tests))


def _first_exists(tokens: list[Token]) -> tuple[int, int] | None:
    """The positions of the braces of the first EXISTS."""
    start = next((index + 1 for index, token in enumerate(tokens) if token.word == "EXISTS"), None)
    end = None if start is None else closing(tokens, start)
    return None if start is None or end is None else (start, end)


def _with_minus(group: _Group, bound: set[str]) -> str:
    """`bound` are the variables that every solution of the group binds."""
    filters, exclusions = [], []
    for condition in group.filters:
        inner = _excluded_group(condition)
        if (
            inner
            and len({pattern.subject for pattern in inner.patterns}) == 1
            and inner.bound & bound
            and _variables(" ".join(inner.filters)) & bound <= inner.bound
        ):
            exclusions.append(f"MINUS {{ {_with_minus(inner, inner.bound)} }}")
        else:
            filters.append(f"FILTER {condition}")
    return " ".join([*map(str, group.patterns), *exclusions, *filters])


def _excluded_group(condition: str) -> _Group | None:
    tokens = tokenize(condition)
    if [token.word for token in tokens[:3]] != ["NOT", "EXISTS", "{"]:
        return None
    return _read_group(condition[tokens[2].end : tokens[-1].start])


def _with_lookups(text: str, outside: set[str]) -> str:
    """`outside` only guides the order, so it need not be exact."""
    tokens = tokenize(text)
    if (braces := _first_exists(tokens)) is None:
        return text
    start, end = braces
    before, body = text[: tokens[start].end], text[tokens[start].end : tokens[end].start]
    known = outside | _variables(before)
    if (group := _read_group(body)) and group.patterns:
        lookups, bound = [], set(known)
        while group.patterns:
            nearest = max(group.patterns, key=lambda p: (p.subject in bound, p.object in bound))
            group.patterns.remove(nearest)
            lookups.append(str(nearest))
            bound.update(part for part in nearest if part[0] == "?")
        filters = " ".join(f"FILTER {_with_lookups(condition, bound)}" for condition in group.filters)
        body = f" {' FILTER EXISTS { '.join(lookups)} {filters} {'}' * (len(lookups) - 1)} "
    else:
        body = _with_lookups(body, known)
    return before + body + _with_lookups(text[tokens[end].start :], known)


def _read_group(text: str) -> _Group | None:
    """Parse a group. Returns None unless it holds only filters and triple patterns of variables and IRIs."""
    group, tokens = _Group([], []), tokenize(text)
    lead: list[str] = []
    words: list[str] = []
    index = 0
    while index <= len(tokens):
        word = tokens[index].word if index < len(tokens) else "."
        if word not in (".", ";", ",", "FILTER"):
            words.append("a" if word == "A" else word)
        elif words:
            if (pattern := _pattern([*lead, *words])) is None:
                return None
            group.patterns.append(pattern)
            lead, words = [*lead, *words][:-1], []
        if word in (".", ";", "FILTER"):
            lead = lead[:1] if word == ";" else []
        if word == "FILTER":
            if (end := _filter_end(tokens, index)) is None:
                return None
            group.filters.append(text[tokens[index + 1].start : tokens[end].end])
            index = end
        index += 1
    return group


def _pattern(words: list[str]) -> Link | None:
    if len(words) < 3 or not _is_term(words[0]) or not _is_term(words[-1]):
        return None
    verb = words[1:-1]
    is_path = all(word in _PATH_SIGNS or word == "a" or (_is_term(word) and word[0] == "<") for word in verb)
    # A bracket at the start may open a collection.
    if (is_path and verb[0] != "(") or (len(verb) == 1 and _is_term(verb[0])):
        return Link(words[0], "".join(verb), words[-1])
    return None


def _filter_end(tokens: list[Token], index: int) -> int | None:
    bracket = next((at for at in range(index, len(tokens)) if tokens[at].word in ("(", "{")), None)
    return None if bracket is None else closing(tokens, bracket)


def _is_term(word: str) -> bool:
    return len(word) > 1 and word[0] in "?<"


def _variables(text: str) -> set[str]:
    return {f"?{name}" for name in re.findall(r"[?$](\w+)", text)}
