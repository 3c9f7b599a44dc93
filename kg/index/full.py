"""The full form of the journal's graph, in which every assertion is spelled out and no edge set is left."""

from collections.abc import Collection, Iterator, Set
from itertools import chain

from kg.index import querylib
from kg.journal.records import Records
from kg.model.edgesets import COMPACT_KINDS
from kg.model.grouping import grouped
from kg.rdf.decoding import Decoder
from kg.rdf.expansion import IMPLIED_KINDS, expanded
from kg.rdf.merging import knowledge_time
from kg.rdf.terms import RECORDED_AT, Triple, from_ntriples, to_ntriples
from kg.sparql.protocol import Queryable

_IMPLIED, _COMPACT = (tuple(f"<{kind}" for kind in kinds) for kinds in (IMPLIED_KINDS, COMPACT_KINDS))
_TIME = RECORDED_AT[1:-1]
_RECORDS_AT_A_TIME = 2000
_Change = tuple[set[Triple], set[Triple]]


def graph_at(records: Records, seq: int) -> Iterator[str]:
    """Each record in N-Triples. An index of them has the triples of `later_times` too many."""
    for part in querylib.parts(records.graph_at(seq), _RECORDS_AT_A_TIME):
        yield from (content for content in part if not content.startswith(_COMPACT))
        compact = from_ntriples("".join(content for content in part if content.startswith(_COMPACT)))
        about = grouped(expanded(compact, Decoder(records.fetch)), lambda triple: triple[0])
        yield from map(to_ntriples, about.values())


def later_times(store: Queryable) -> list[Triple]:
    """A reference that several groups imply has been known since the first of them."""
    return [(str(r["record"]), RECORDED_AT, str(r["later"])) for r in querylib.select(store, "index/known-later")]


def change(store: Queryable, records: Records, added: Collection[Triple], removed: Set[Triple]) -> _Change:
    """What a change to the records adds to, and removes from, a store that holds the full form."""
    decoder = Decoder(records.fetch)
    plus, minus = set(expanded(added, decoder)), set(expanded(removed, decoder, references=False))
    offered = {triple for triple in plus if triple[1] == RECORDED_AT and triple[0].startswith(_IMPLIED)}
    rows = querylib.select(store, "answers/properties", record={s[1:-1] for s, _, _ in offered}, property=[_TIME])
    held = {(str(row["record"]), RECORDED_AT, str(row["value"])) for row in rows}
    times = grouped(chain(held, offered), lambda triple: triple[0])
    first = {min(same, key=lambda triple: knowledge_time(triple[2])) for same in times.values()}
    plus, minus = plus - offered | first - held, minus - first | held - first
    return plus - minus, minus - plus
