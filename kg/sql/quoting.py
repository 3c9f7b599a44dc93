"""Cuts out of a query the expressions that give one of its columns, word for word.

It works on tokens, since a parser's printer respells what it has read. It follows a column through the query's own CTEs
and subqueries. Where it cannot tell which item gives a column, it gives nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from kg.model.grouping import reachable
from kg.sql.lexer import Kind, Token, words
from kg.sql.splitting import Piece

_SET_OPERATORS = words("UNION INTERSECT EXCEPT MINUS")
_AFTER_FROM = words("WHERE GROUP HAVING QUALIFY WINDOW ORDER LIMIT OFFSET FETCH CLUSTER DISTRIBUTE SORT FOR ;")
_JOIN_WORDS = words("JOIN INNER LEFT RIGHT FULL CROSS OUTER NATURAL ASOF SEMI ANTI APPLY")
_CLAUSES = words("SELECT JOIN WHERE GROUP HAVING QUALIFY ORDER")
_NO_ALIAS = words("END NULL TRUE FALSE ZONE PRECISION ON USING")
_NEEDS_OPERAND = words("AND OR NOT IS LIKE ILIKE BETWEEN THEN ELSE WHEN COLLATE DIV MOD ZONE")


class Quote(NamedTuple):
    text: str
    within: str | None = None
    """The CTE or subquery that it stands in."""
    is_computed: bool = False
    """It is more than a column's name."""


@dataclass(eq=False)
class Output:
    """One column of a query. Without a name, it stands for all the columns of a table that the query only reads."""

    name: str | None
    quote: Quote | None = None
    below: Sequence["Output"] = ()
    is_copy: bool = False
    """It only hands a column on under the same name."""
    is_unclear: bool = False


Scope = Mapping[str, Sequence[Output]]
UNCLEAR = (Output(None, is_unclear=True),)


def name_of(token: Token) -> str:
    """In lower case and without quotes. Empty if the token is no name."""
    if token.kind is Kind.QUOTED:
        return token.text[1:-1].casefold()
    return token.text.casefold() if token.kind is Kind.WORD else ""


def one_line(piece: Piece) -> str:
    return "".join(" " if token.kind is Kind.SPACE else token.text for token in piece.tokens).strip()


def named(outputs: Sequence[Output], name: str) -> list[Output]:
    """Those of this name, or else those that can hold any name."""
    return [output for output in outputs if output.name == name] or [o for o in outputs if o.name is None]


def quotes(outputs: Sequence[Output]) -> list[Quote] | None:
    """The outermost first, without the steps that only hand a column on. None if a step is unclear."""
    seen, pending = dict.fromkeys(outputs), list(outputs)
    for output in pending:
        pending += (fresh := [below for below in dict.fromkeys(output.below) if below not in seen])
        seen.update(dict.fromkeys(fresh))
    if any(output.is_unclear for output in seen):
        return None
    steps = [output for output in seen if output.quote]
    telling = [output for output in steps if not output.is_copy] or steps[-1:]
    return list(dict.fromkeys(output.quote for output in telling if output.quote))


def renamed(outputs: Sequence[Output], names: Piece) -> Sequence[Output]:
    """The outputs under a list of column names, as INSERT and a CTE can give."""
    listed = [name_of(item.words[0]) for item in names.items()]
    if len(listed) != len(outputs) or any(output.name is None for output in outputs):
        return UNCLEAR
    return [Output(name, below=[output]) for name, output in zip(listed, outputs, strict=True)]


def with_ctes(piece: Piece, scope: Scope) -> tuple[Scope, Piece]:
    """The scope after a leading WITH, and the rest of the statement."""
    known, at = dict(scope), 0
    while piece.key(at) == ("," if at else "WITH"):
        at += 1 + (piece.key(at + 1) == "RECURSIVE")
        opening = piece.find(("(",), piece.find(("AS",), at))
        if opening >= len(piece.keys):
            return known, Piece(())
        body, end = piece.bracket(opening)
        outputs = outputs_of(body, known, piece.words[at].text)
        known[name_of(piece.words[at])] = (
            renamed(outputs, piece.bracket(at + 1)[0]) if piece.key(at + 1) == "(" else outputs
        )
        at = end
    return known, piece.part(at)


def outputs_of(query: Piece, scope: Scope, within: str | None = None) -> Sequence[Output]:
    scope, query = with_ctes(query, scope)
    cuts = [at for at in _outer(query, _SET_OPERATORS) if query.key(at - 1) != "*"]
    if not cuts:
        if query.key(0) == "(":
            return outputs_of(query.bracket(0)[0], scope, within)
        return _Select(query, scope, within).outputs() if query.key(0) == "SELECT" else UNCLEAR
    starts = [0, *(at + 1 + (query.key(at + 1) in ("ALL", "DISTINCT")) for at in cuts)]
    branches = [outputs_of(query.part(a, b), scope, within) for a, b in zip(starts, [*cuts, None], strict=True)]
    # Branches pair up by position, which is known only if their stars stand in the same places.
    if len({tuple(output.name is None for output in branch) for branch in branches}) > 1:
        return UNCLEAR
    return [Output(same[0].name, below=same) for same in zip(*branches, strict=True)]


def _outer(piece: Piece, wanted: frozenset[str]) -> Iterator[int]:
    at = piece.find(wanted)
    while at < len(piece.keys):
        yield at
        at = piece.find(wanted, at + 1)


def _is_query(piece: Piece, at: int = 0) -> bool:
    while piece.key(at) == "(":
        at += 1
    return piece.key(at) in ("SELECT", "WITH")


def _clause_end(piece: Piece, start: int) -> int:
    ends = (at for at in _outer(piece, _AFTER_FROM) if at > start and piece.key(at - 1) != "WITHIN")
    return next(ends, len(piece.keys))


def _from(select: Piece) -> int:
    return next(
        (at for at in _outer(select, frozenset({"FROM"})) if select.key(at - 1) != "DISTINCT"), len(select.keys)
    )


def _items(select: Piece) -> list[Piece]:
    start = 1 + (select.key(1) in ("DISTINCT", "ALL"))
    if select.key(start) in ("ON", "TOP"):
        start = select.bracket(start + 1)[1] if select.key(start + 1) == "(" else start + 2
    return select.part(start, min(_from(select), select.find(("INTO", "UNION")), _clause_end(select, 0))).items()


class _Select:
    def __init__(self, select: Piece, scope: Scope, within: str | None) -> None:
        self._scope, self._within = scope, within
        self._items, source = _items(select), _from(select)
        self._sources: list[tuple[str, Sequence[Output]]] = []
        tables = select.part(source + 1, _clause_end(select, source))
        # USING and NATURAL move the shared columns to the front of a star.
        self._merges = tables.find(("USING", "NATURAL")) < len(tables.keys)
        cuts = [-1, *_outer(tables, frozenset({",", "JOIN", "APPLY"})), len(tables.keys)]
        for part in (tables.part(a + 1, b) for a, b in pairwise(cuts)):
            if part.tokens:
                self._sources.append(self._source(part.part(0, part.find(_JOIN_WORDS | {"ON", "USING"}, 1))))

    def _source(self, table: Piece) -> tuple[str, Sequence[Output]]:
        """Its name in the query, and its columns."""
        start = int(table.key(0) == "LATERAL")
        parts, end = ((), start) if table.key(start) == "(" else table.name_at(start)
        inner, end = table.bracket(end) if table.key(end) == "(" else (None, end)
        end += table.key(end) == "AS"
        alias = name_of(table.words[end]) if end < len(table.words) else ""
        outputs: Sequence[Output]
        if table.find(("PIVOT", "UNPIVOT", "MATCH_RECOGNIZE")) < len(table.keys):
            outputs = UNCLEAR
        elif inner and not parts:
            outputs = outputs_of(inner, self._scope, alias or self._within) if _is_query(inner) else UNCLEAR
        elif inner:
            # A table function makes its columns of its arguments.
            outputs = [Output(None, Quote(one_line(table), self._within, is_computed=True), list(self._read(inner)))]
            return alias or parts[-1], outputs
        elif len(parts) == 1 and parts[0].casefold() in self._scope:
            outputs = self._scope[parts[0].casefold()]
        else:
            outputs = [Output(None)]
        if alias and table.key(end + 1) == "(" and alias != "with":
            outputs = renamed(outputs, table.bracket(end + 1)[0])
        return alias or (parts[-1].casefold() if parts else ""), outputs

    def outputs(self) -> list[Output]:
        return [output for item in self._items for output in self._given_by(item)]

    def _given_by(self, item: Piece) -> Sequence[Output]:
        keys, quote = item.keys, Quote(one_line(item), self._within)
        star = item.find(("*",))
        if star < len(keys) and (star == 0 or keys[star - 1] == "."):
            return self._star(item, star, quote)
        name, value = _name_and_value(item)
        is_path = all(key == "." if n % 2 else name_of(value.words[n]) for n, key in enumerate(value.keys))
        quote = quote._replace(is_computed=not is_path)
        return [Output(name, quote, list(self._read(value)), is_path and name_of(value.words[-1]) == name)]

    def _star(self, item: Piece, star: int, quote: Quote) -> Sequence[Output]:
        table = name_of(item.words[star - 2]) if star else None
        found = [output for alias, outputs in self._sources if table in (None, alias) for output in outputs]
        rest = item.part(star + 1)
        if (
            not found
            or (rest.tokens and rest.key(0) not in ("EXCEPT", "EXCLUDE"))
            or {"REPLACE", "RENAME"} & {*rest.keys}
        ):
            return UNCLEAR
        dropped = set(map(name_of, rest.words[1:])) - {""}
        kept = [Output(o.name, quote, [o], is_copy=True) for o in found if o.name not in dropped]
        return [*kept, Output(None)] if self._merges and not star else kept

    def _read(self, value: Piece) -> Iterator[Output]:
        """The columns of the sources that an expression names."""
        at = 0
        while at < len(value.words):
            if value.key(at) == "(" and value.key(at + 1) in ("SELECT", "WITH"):
                inner, length = value.part(at).bracket(0)
                yield from outputs_of(inner, self._scope, self._within)
                at += length
                continue
            name, before = name_of(value.words[at]), value.key(at - 1)
            if name and value.key(at + 1) != "(" and before not in (".", "::", "AS"):
                tables = [outputs for alias, outputs in self._sources if alias == name]
                if tables and value.key(at + 1) == "." and at + 2 < len(value.words):
                    yield from named(tables[0], name_of(value.words[at + 2]))
                else:
                    yield from named([output for _, outputs in self._sources for output in outputs], name)
            at += 1


def _name_and_value(item: Piece) -> tuple[str, Piece]:
    """The name is empty where the engine would make one up."""
    keys, last = item.keys, name_of(item.words[-1])
    if len(keys) > 2 and keys[-2] == "AS":
        return last, item.part(0, -2)
    if len(keys) > 1 and last and keys[-1] not in _NO_ALIAS:
        before = item.words[-2]
        if (before.kind is not Kind.SYMBOL or before.key in ")]") and before.key not in _NEEDS_OPERAND:
            return last, item.part(0, -1)
    end = item.name_at(0)[1]
    return name_of(item.words[end - 1]) if end <= len(keys) and item.key(end) in ("", "::") else "", item


class Clauses:
    """The clauses of a statement's queries, at any depth."""

    def __init__(self, statement: Piece) -> None:
        self._aliases: list[tuple[str, set[str]]] = []
        self._clauses: list[tuple[str, set[str], Quote]] = []
        for part in _nested(statement):
            items: list[Piece] = []
            for at in _outer(part, _CLAUSES):
                if part.key(at) == "SELECT":
                    items = _items(part.part(at))
                    self._aliases += ((name, _names(value)) for name, value in map(_name_and_value, items) if name)
                elif part.key(at - 1) != "WITHIN":
                    self._add(part, at, items)

    def _add(self, part: Piece, at: int, items: list[Piece]) -> None:
        start, end = at, part.find(_CLAUSES | _AFTER_FROM | _SET_OPERATORS | {"RETURNING"}, at + 1)
        while part.key(start - 1) in _JOIN_WORDS:
            start -= 1
        while part.key(end - 1) in _JOIN_WORDS:
            end -= 1
        clause = part.part(start, end)
        names = _names(clause)
        if part.key(at + 1) == "BY" and not any(item.keys[-1] == "*" for item in items):
            # A number stands for an item of the select list.
            keys = (key for key in clause.part(2).items() if key.key(1) in ("", "ASC", "DESC", "NULLS"))
            places = {int(key.words[0].text) for key in keys if key.words[0].text.isdecimal()}
            names = names.union(*(_names(item) for n, item in enumerate(items, 1) if n in places))
        self._clauses.append((part.key(at), names, Quote(one_line(clause))))

    def naming(self, column: str, openers: frozenset[str]) -> list[Quote]:
        """Those of one kind that name a column, or a name that the statement gives to something made of it."""
        names = reachable([column], lambda known: (name for name, used in self._aliases if used & known))
        return list(dict.fromkeys(quote for opener, used, quote in self._clauses if opener in openers and used & names))


def _names(piece: Piece) -> set[str]:
    return set(map(name_of, piece.words))


def _nested(piece: Piece) -> Iterator[Piece]:
    """The piece, and what each of its brackets holds, at any depth."""
    yield piece
    for at in _outer(piece, frozenset({"("})):
        if "SELECT" in (inner := piece.bracket(at)[0]).keys:
            yield from _nested(inner)
