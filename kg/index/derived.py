"""What the index derives from the records: the PROV projection, the summaries of hops and edge sets, and shortcuts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from datetime import datetime
from functools import cache, cached_property
from itertools import chain, filterfalse
from operator import itemgetter
from typing import Any, NamedTuple

import pyoxigraph as ox

from kg.index import implied, querylib, shortcuts, uses
from kg.index.fetching import fetch
from kg.index.reports import folded_change
from kg.journal.records import Records
from kg.model.assertions import LineageAssertion, hop_iri
from kg.model.datasets import Description
from kg.model.grouping import grouped, ordered_set
from kg.model.record import Record
from kg.model.times import parse_time
from kg.rdf.decoding import Decoder
from kg.rdf.ontology import alignment, code_term
from kg.rdf.projection import ENDING, aligned, ended, is_whole, project
from kg.rdf.terms import TYPE, Triple, literal, term, to_ntriples
from kg.sparql.protocol import Queryable

_ASSERTION, _HOP = term("lin:LineageAssertion"), term("lin:hop")
_Sighting = tuple[datetime, str]


class Delta(NamedTuple):
    added: Collection[Triple]
    removed: Collection[Triple]
    summaries: tuple[Set[Triple], Set[Triple]] = (frozenset(), frozenset())
    """Those of the added and the removed that sum up the history of a dataset's descriptions or of an edge set."""


def with_derived(
    store: Queryable,
    records: Records,
    added: Collection[Triple],
    removed: Set[Triple],
    known: Iterable[Record] = (),
    *,
    summaries: bool = True,
    full: bool = False,
) -> Delta:
    """Extend a change with the derived triples that follow from it. The index must not hold the change yet.

    `full` says which form it holds.
    """
    if not full:
        added, removed = folded_change(store, added, removed, records.fetch)
    # A large change is gone through once here, and not again for each kind of derived triple.
    sources = _sources()
    telling = ordered_set([t for t in added if (t[2] if t[1] == TYPE else t[1]) in sources])
    over = ended(telling) | {s[1:-1] for s, p, o in removed if p == TYPE and o == _ASSERTION}
    opened = {s[1:-1] for s, p, o in telling if p == TYPE and o == _ASSERTION}.union(_revived(store, removed)) - over
    closed = [row["edge"].value for row in querylib.select(store, "answers/hop-of", edge=over)]
    # A tombstone has its assertion's IRI, and it is the stored assertion whose derived triples must go.
    decoder = Decoder(Overlay(store, added, besides=over).fetch)
    # Another family may give the same description in the name of another project.
    decoder.know(record for record in known if record.iri not in over and not isinstance(record, Description))
    hops, gained, lost = summarise(store, decoder, opened, closed), set[Triple](), set[Triple]()
    if summaries:
        of_datasets = shortcuts.changed_shortcuts(store, decoder, telling, removed)
        of_sets = uses.changed_uses(store, telling, removed)
        gained, lost = of_datasets[0] | of_sets[0], of_datasets[1] | of_sets[1]
    align = aligned if full else implied.compactly_aligned
    times = implied.Times(set(), set(), set()) if full else implied.changed_times(store, telling, removed)
    stated = filterfalse(times.implied.__contains__, added) if times.implied else added
    return Delta(
        [*stated, *times.gained, *align(telling), *hops.added, *gained],
        [*removed, *times.lost, *align(removed), *hops.removed, *lost],
        (gained, lost),
    )


@cache
def _sources() -> frozenset[str]:
    """The classes and properties that derived triples follow from."""
    return frozenset((_ASSERTION, *alignment(), *ENDING, *shortcuts.TELLING, *uses.TELLING, *implied.TELLING))


def _revived(store: Queryable, removed: Set[Triple]) -> set[str]:
    """The assertions that lose their every ending. That happens only when an index is taken back in time."""
    edges, gone = ended(removed), {s[1:-1] for s, p, _ in removed if p == TYPE}
    rows = querylib.select(store, "index/endings", edge=edges)
    return edges - {row["edge"].value for row in rows if row["change"].value not in gone}


def summarise(store: Queryable, decoder: Decoder, opened: Collection[str], closed: Collection[str]) -> Delta:
    """The derived triples to add and remove as some assertions become current and others cease to be."""
    new = [edge for edge in decoder.load(LineageAssertion, opened) if is_whole(edge)]
    old = decoder.load(LineageAssertion, closed)
    gained = {triple for edge in new for triple in project(edge)}
    lost = {triple for edge in old for triple in project(edge)}
    projected = [edge.iri for edge in old if project(edge)]
    parallel = {row["other"].value for row in querylib.select(store, "index/parallel-edges", edge=projected)}
    for edge in decoder.load(LineageAssertion, parallel - set(closed)):
        lost.difference_update(project(edge))
    _update_hops(store, new, old, gained, lost)
    return Delta(gained - lost, lost - gained)


def _update_hops(
    store: Queryable,
    new: list[LineageAssertion],
    old: list[LineageAssertion],
    gained: set[Triple],
    lost: set[Triple],
) -> None:
    examples: dict[str, LineageAssertion] = {}
    sightings: dict[str, set[_Sighting]] = defaultdict(set)
    shrinking = set()
    for edge in new:
        hop = hop_iri(edge)
        examples[hop] = edge
        sightings[hop].add((edge.occurred_at, edge.iri))
        gained.add((f"<{edge.iri}>", _HOP, f"<{hop}>"))
    for edge in old:
        hop = hop_iri(edge)
        examples[hop] = edge
        shrinking.add(hop)
        lost.add((f"<{edge.iri}>", _HOP, f"<{hop}>"))

    gone = {edge.iri for edge in old}
    for row in querylib.select(store, "answers/sightings", hop=shrinking):
        if row["edge"].value not in gone:
            sightings[row["hop"].value].add((parse_time(row["occurred"].value), row["edge"].value))
    counts = {hop: len(sightings[hop]) for hop in examples}
    for row in querylib.select(store, "index/hop-totals", hop=examples):
        hop, seen = row["hop"].value, int(row["seen"].value)
        earliest, latest = row["earliest"].value, row["latest"].value
        lost.update(_hop_triples(hop, examples[hop], seen, earliest, latest))
        if hop not in shrinking:
            counts[hop] += seen
            sightings[hop] |= {
                (parse_time(row["first"].value), earliest),
                (parse_time(row["last"].value), latest),
            }
    for hop, edge in examples.items():
        if counts[hop]:
            gained.update(_hop_triples(hop, edge, counts[hop], min(sightings[hop])[1], max(sightings[hop])[1]))


def _hop_triples(hop: str, edge: LineageAssertion, seen: int, earliest: str, latest: str) -> list[Triple]:
    about = {
        "rdf:type": term("lin:Hop"),
        "lin:hopFrom": f"<{edge.source.unpinned().iri}>",
        "lin:hopTo": f"<{edge.target.unpinned().iri}>",
        "lin:hopFromDataset": f"<{edge.source.dataset.iri}>",
        "lin:hopToDataset": f"<{edge.target.dataset.iri}>",
        "lin:hopGrain": code_term(edge.granularity),
        "lin:seen": literal(seen),
        "lin:earliest": f"<{earliest}>",
        "lin:latest": f"<{latest}>",
    }
    return [(f"<{hop}>", term(name), value) for name, value in about.items()]


class Overlay:
    """Reads subjects from the store and from triples that are not in it yet."""

    def __init__(self, store: Queryable, added: Collection[Triple], besides: Set[str] = frozenset()) -> None:
        self._store, self._triples, self._besides = store, added, besides

    @cached_property
    def _added(self) -> dict[str, list[Triple]]:
        return grouped(self._triples, itemgetter(0))

    def fetch(self, subjects: Collection[str]) -> Iterator[Any]:
        staged = (self._added.get(f"<{subject}>", ()) for subject in subjects if subject not in self._besides)
        text = to_ntriples(chain.from_iterable(staged))
        new = (quad.triple for quad in ox.parse(text, ox.RdfFormat.N_TRIPLES))
        return chain(new, fetch(self._store, subjects))
