"""Sums up what goes wrong in run after run, such as a capture gap, so that a question reads each trouble once.

A query in `queries/repeats/` gives rows about one `?attempt` each. Rows that differ only in that, in their `?record`
and in their `?order` are one repeat. The embedded index keeps the repeats in a named graph, by the `?owner` of their
rows. Like the lists, they follow from the records alone.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from kg import resources
from kg.index import querylib
from kg.index.whole import in_memory
from kg.model.digests import mint
from kg.model.edgesets import ASSERTION
from kg.model.grouping import grouped, reachable
from kg.rdf.terms import TYPE, Triple, literal, term
from kg.sparql.protocol import Queryable, Row

REPEATS = "urn:lineage-kg:index:repeats"
_PER_ROW = ("attempt", "record", "order")


def _terms(names: str) -> frozenset[str]:
    return frozenset(term(f"lin:{name}") for name in names.split())


_TO_AN_ATTEMPT, _OF_AN_ATTEMPT = _terms("producedBy boundTo"), _terms("ofTask endedAt")
_MARKS = _terms("reason mayHaveWritten")
"""An attempt is in a row only if one of its records has one of these."""
_ONWARD = _terms("ofTask inRun reads mayHaveUsed mayHaveWritten edgeSet disputedTarget")
READ = frozenset((TYPE, *_TO_AN_ATTEMPT, *_OF_AN_ATTEMPT, *_MARKS, *_ONWARD)) | _terms(
    "id name dataset targetDataset flowsFrom cause upstreamOf downstreamOf columnName disputedSource reportedBy "
    "inClear fromColumn intoColumn"
)
"""Every property that a query in `queries/repeats/` names."""


class Repeat(NamedTuple):
    values: Mapping[str, str]
    """By variable: an IRI, or the text of a literal. An unbound one is left out."""
    seen: int
    last: str
    """The highest `?order`."""


_Sums = dict[str, tuple[int, str]]
"""The number of rows and their last order, by their values in JSON."""


@cache
def _queries() -> list[str]:
    return sorted(path.stem for path in resources.folder("queries").glob("repeats/*.rq"))


def rows(store: Queryable, query: str, owners: Collection[str] | None = None) -> Iterator[Row]:
    """From the records themselves, which takes as long as their history."""
    name = f"repeats/{query}"
    if owners is not None and "owner" in querylib.parameters(querylib.text(name)):
        return querylib.select(store, name, owner=owners)
    found = store.select(querylib.unbound(name))
    return (row for row in found if owners is None or row["owner"].value in owners)


def summed(query: str, found: Iterable[Row]) -> list[Repeat]:
    return _repeats(_sums(query, found))


def _repeats(sums: _Sums) -> list[Repeat]:
    return [Repeat(json.loads(values), *total) for values, total in sums.items()]


def values_of(query: str, row: Row) -> dict[str, str]:
    """Those of the repeat that a row counts for."""
    selected = querylib.selected(f"repeats/{query}")
    return {name: row[name].value for name in selected if name not in _PER_ROW and row[name] is not None}


def _sums(query: str, found: Iterable[Row]) -> _Sums:
    selected, sums = querylib.selected(f"repeats/{query}"), _Sums()
    for row in found:
        values = json.dumps(values_of(query, row))
        seen, last = sums.get(values, (0, ""))
        sums[values] = seen + 1, max(last, row["order"].value if "order" in selected and row["order"] else "")
    return sums


def _list_of(query: str, owner: str | None) -> str:
    """Each repeat is listed under its owner, and under None."""
    return mint("recent", [REPEATS, query, owner])


def _quads(query: str, sums: _Sums) -> Iterator[str]:
    for values, (seen, last) in sums.items():
        lists = {_list_of(query, owner) for owner in (None, json.loads(values).get("owner"))}
        said = [*(("listed-in", f"<{name}>") for name in lists), ("values", literal(values))]
        for name, value in (*said, ("seen", literal(seen)), ("last", literal(last))):
            yield f"GRAPH <{REPEATS}> {{ <{mint('recent', [query, values])}> <urn:lineage-kg:index:{name}> {value} }}\n"


class Repeats:
    def __init__(self, store: Queryable) -> None:
        """`store` has all its graphs in sight."""
        self._store = store

    def read(self, query: str, owners: Collection[str] | None = None) -> list[Repeat]:
        # Of most queries a store has no repeat at all, and one look tells that for any number of owners.
        if not self._store.ask(f"ASK {{ GRAPH <{REPEATS}> {{ ?sum ?listed <{_list_of(query, None)}> }} }}"):
            return []
        return _repeats(self._stored(query, owners))

    def _stored(self, query: str, owners: Iterable[str | None] | None) -> _Sums:
        lists = [_list_of(query, owner) for owner in ([None] if owners is None else owners)]
        found = querylib.select(self._store, "index/repeats", list=lists)
        return {row["values"].value: (int(row["seen"].value), row["last"].value) for row in found}

    def all_quads(self) -> Iterator[str]:
        """For a store that has none yet, in the syntax of INSERT DATA."""
        for query in _queries():
            yield from map("".join, querylib.parts(_quads(query, _sums(query, rows(self._store, query)))))

    def changed(self, added: Iterable[Triple], removed: Iterable[Triple], new: set[str]) -> tuple[str, str]:
        """The quads that a change with some `new` records gains and loses. The store may hold added triples already."""
        coming, going = [t for t in added if t[1] in READ], {t for t in removed if t[1] in READ}
        if not (attempts := self._troubled(coming, going, new)):
            return "", ""
        around, gained = self._around(attempts, coming, new), set(coming)
        before, after, were, are = in_memory(around - gained), in_memory(around - going), set[str](), set[str]()
        for query in _queries():
            old, now = _sums(query, rows(before, query)), _sums(query, rows(after, query))
            stored = self._stored(query, {json.loads(values).get("owner") for values in (*old, *now)})
            stored = {values: total for values, total in stored.items() if values in old or values in now}
            were.update(_quads(query, stored))
            are.update(_quads(query, self._replaced(query, attempts, stored, old, now)))
        return "".join(are - were), "".join(were - are)

    def _replaced(self, query: str, attempts: set[str], stored: _Sums, old: _Sums, now: _Sums) -> _Sums:
        """Some stored sums, with what these attempts give now in place of what they gave."""
        sums, others = _Sums(), None
        for values in {*old, *now}:
            (total, last), (lost, was), (more, latest) = (each.get(values, (0, "")) for each in (stored, old, now))
            if latest < was == last and total > lost:
                # The last row is gone, and only the other attempts' records tell which came before it.
                if others is None:
                    others = _sums(query, (r for r in rows(self._store, query) if str(r["attempt"]) not in attempts))
                last = others.get(values, (0, ""))[1]
            if seen := total - lost + more:
                sums[values] = seen, max(last if total > lost else "", latest)
        return sums

    def _troubled(self, coming: list[Triple], going: set[Triple], new: set[str]) -> set[str]:
        """The attempts whose rows a change may alter."""
        changed = [*coming, *going]
        # A change holds only the triples that differ, so the link of a record that was there before is read.
        stored = querylib.stated(self._store, {s for s, _, _ in changed} - new, _TO_AN_ATTEMPT)
        links = [(s, o) for s, p, o in chain(changed, stored) if p in _TO_AN_ATTEMPT]
        marked = {s for s, p, _ in changed if p in _MARKS}
        touched = {attempt for _, attempt in links}.union(s for s, p, _ in changed if p in _OF_AN_ATTEMPT)
        found = querylib.select_terms(self._store, "index/troubled", attempt=touched - new)
        return {attempt for record, attempt in links if record in marked}.union(str(row["attempt"]) for row in found)

    def _around(self, attempts: set[str], coming: list[Triple], new: set[str]) -> set[Triple]:
        """All that the queries read of some attempts, before a change or after it."""
        said = defaultdict(set[Triple], {s: set(own) for s, own in grouped(coming, itemgetter(0)).items()})

        def onward(nodes: set[str]) -> Iterator[str]:
            stored = [node[1:-1] for node in nodes - new]
            for s, p, o in querylib.properties(self._store, stored, tuple(sorted(name[1:-1] for name in READ))):
                said[str(s)].add((str(s), str(p), str(o)))
            return (o for node in nodes for _, p, o in said[node] if p in _ONWARD and o.startswith("<"))

        parts = querylib.referrers(self._store, attempts - new, _TO_AN_ATTEMPT)
        parts.update(s for s, p, o in coming if p in _TO_AN_ATTEMPT and o in attempts)
        nodes = reachable(attempts.union(part for part in parts if not part.startswith(ASSERTION, 1)), onward)
        return {triple for node in nodes for triple in said[node]}
