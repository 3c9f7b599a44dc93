"""The summary of each edge set: how many groups use it, and which are its first and last.

A shared edge has no summary of its own, so one more group changes three triples however large its set is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Set
from datetime import datetime

from kg.index import querylib
from kg.model.times import parse_time
from kg.rdf.terms import Triple, literal, term
from kg.sparql.protocol import Queryable

_EDGE_SET, _OCCURRED = term("lin:edgeSet"), term("lin:occurredAt")
TELLING = _EDGE_SET, _OCCURRED
"""Of a change, `changed_uses` needs only the triples with these properties."""
_SEEN, _EARLIEST, _LATEST = (term(f"lin:{name}") for name in ("seen", "earliest", "latest"))
_Use = tuple[datetime, str]


def all_uses(store: Queryable) -> Iterator[set[Triple]]:
    """The summaries of a graph that has none yet, some sets at a time."""
    for sets in querylib.parts([row["set"].value for row in querylib.select(store, "index/edge-sets")]):
        yield {triple for iri, uses in _stored(store, sets).items() for triple in _summary(iri, len(uses), uses)}


def changed_uses(store: Queryable, added: Set[Triple], removed: Set[Triple]) -> tuple[set[Triple], set[Triple]]:
    """The triples that a change gains and loses. The summaries in `store` must not count it yet."""
    new, gone = ({s: o[1:-1] for s, p, o in triples if p == _EDGE_SET} for triples in (added, removed))
    shrinking = set(gone.values())
    uses = _stored(store, shrinking)
    for found in uses.values():
        found -= {use for use in found if f"<{use[1]}>" in gone}
    for s, _, o in (triple for triple in added if triple[1] == _OCCURRED and triple[0] in new):
        uses[new[s]].add((parse_time(o.split('"')[1]), s[1:-1]))
    counts = {iri: len(found) for iri, found in uses.items()}
    before: set[Triple] = set()
    for row in querylib.select(store, "index/set-totals", set=shrinking.union(new.values())):
        iri = row["set"].value
        subject = f"<{iri}>"
        if iri not in shrinking:
            counts[iri] += 0 if (subject, _SEEN, str(row["seen"])) in before else int(row["seen"].value)
            uses[iri].add((parse_time(row["first"].value), row["earliest"].value))
            uses[iri].add((parse_time(row["last"].value), row["latest"].value))
        before.update((subject, term(f"lin:{name}"), str(row[name])) for name in ("seen", "earliest", "latest"))
    after = {triple for iri, found in uses.items() if found for triple in _summary(iri, counts[iri], found)}
    return after - before, before - after


def _stored(store: Queryable, sets: Collection[str]) -> dict[str, set[_Use]]:
    uses = defaultdict(set)
    for row in querylib.select(store, "index/set-uses", set=sets):
        uses[row["set"].value].add((parse_time(row["occurred"].value), row["group"].value))
    return uses


def _summary(iri: str, seen: int, uses: Set[_Use]) -> Iterator[Triple]:
    """All the groups of the last moment are latest, since the ids of their members decide which is a hop's latest."""
    subject, last = f"<{iri}>", max(uses)[0]
    yield subject, _SEEN, literal(seen)
    yield subject, _EARLIEST, f"<{min(uses)[1]}>"
    yield from ((subject, _LATEST, f"<{group}>") for time, group in uses if time == last)
