"""What the compact form leaves implied of each run, since a triple takes more room in the index than in the journal.

An attempt's PROV triples follow from the alignment. A *part*, such as an attempt's input or a run's task, states its
knowledge time only if that is not the time of its *whole*. So no fact is lost, and `implied_times` gives them back.
"""

from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain, filterfalse

from kg.index import querylib
from kg.model.record import Record
from kg.model.runs import Attempt, InputBinding, Materialization, Run, StateReport, Task
from kg.model.writes import Write
from kg.rdf.ontology import alignment
from kg.rdf.terms import RECORDED_AT, TYPE, Triple, term
from kg.sparql.protocol import Queryable


def _starts(*kinds: type[Record]) -> tuple[str, ...]:
    return tuple(f"<urn:lineage-kg:{kind.KIND}:" for kind in kinds)


_ATTEMPTS = _starts(Attempt)
_LINKS = {
    term("lin:boundTo"): (_starts(InputBinding, Materialization), _ATTEMPTS),
    term("lin:writtenBy"): (_starts(Write), _ATTEMPTS),
    term("lin:about"): (_starts(StateReport), _ATTEMPTS),
    term("lin:inRun"): (_starts(Task), _starts(Run)),
}
"""How the IRIs of a part and its whole start. A whole sorts before its parts, so a replay has it first."""
_PARTS, _WHOLES = (tuple(chain.from_iterable(starts)) for starts in zip(*_LINKS.values(), strict=True))
OF_RUNS = tuple({start[1:] for start in _WHOLES})
"""Without a record whose IRI starts so, nothing is implied."""
_Change = tuple[list[Triple], list[Triple]]


def compacted(store: Queryable, added: Collection[Triple], removed: Collection[Triple] = ()) -> _Change:
    """A change as it is made in the compact form. The store may hold some of the added triples already."""
    new, old = _times(added), _times(removed)
    linked, unlinked = _wholes(added), _wholes(removed)
    # A record can stay and change its time, as when it comes again in the export of a store that had it earlier.
    changed = (s for s in chain(new.keys() ^ linked.keys(), unlinked.keys() - old.keys()) if s.startswith(_PARTS))
    gone = old.keys() - new.keys()
    staying = querylib.stated(store, {*changed, *parts_of(store, old)} - gone, [*_LINKS, RECORDED_AT])
    was_of, own = _wholes(staying), _times(staying)
    is_of = {part: whole for part, whole in was_of.items() if part not in unlinked} | linked
    before = _times(querylib.stated(store, {*was_of.values(), *linked.values()} - new.keys(), [RECORDED_AT])) | old
    after = before | new
    times = {part: before[whole] for part, whole in was_of.items() if whole in before} | own | new
    implied = {(s, RECORDED_AT, times[s]) for s, whole in is_of.items() if s in times and times[s] == after.get(whole)}
    restated = {(s, RECORDED_AT, times[s]) for s in was_of.keys() & times.keys()} - implied
    prov = _aligned()
    kept = (t for t in added if not (t[0].startswith(_ATTEMPTS) and (t[2] if t[1] == TYPE else t[1]) in prov))
    return [*filterfalse(implied.__contains__, kept), *restated], [*removed, *implied.intersection(staying)]


def implied_times(triples: Collection[Triple]) -> list[Triple]:
    """The knowledge times that a graph in the compact form leaves out."""
    times = _times(triples)
    return [(s, RECORDED_AT, times[o]) for s, o in _wholes(triples).items() if s not in times and o in times]


def parts_of(store: Queryable, nodes: Iterable[str]) -> set[str]:
    """At least the records that may take their knowledge time from these. All are in N-Triples syntax."""
    wholes = [node for node in nodes if node.startswith(_WHOLES)]
    return {
        str(row["record"]) for row in querylib.select_terms(store, "answers/referrers", value=wholes, property=_LINKS)
    }


@cache
def _aligned() -> frozenset[str]:
    return frozenset(alignment().values())


def _times(triples: Iterable[Triple]) -> dict[str, str]:
    return {s: o for s, p, o in triples if p == RECORDED_AT}


def _wholes(triples: Iterable[Triple]) -> dict[str, str]:
    """By part."""
    links = (triple for triple in triples if triple[1] in _LINKS)
    return {s: o for s, p, o in links if s.startswith(_LINKS[p][0]) and o.startswith(_LINKS[p][1])}
