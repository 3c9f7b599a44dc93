"""What the compact form leaves implied of each run, since a triple takes more room in the index than in the journal.

An attempt's PROV triples follow from the alignment. A *part*, such as an attempt's input or a run's task, states its
knowledge time only if that is not the time of its *whole*. So no fact is lost, and `implied_times` gives them back.
"""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple

from kg.index import querylib
from kg.model.edgesets import AssertionGroup
from kg.model.record import Record
from kg.model.runs import Attempt, InputBinding, Materialization, Run, StateReport, Task
from kg.model.writes import Write
from kg.rdf.projection import aligned
from kg.rdf.terms import RECORDED_AT, Triple, term
from kg.sparql.protocol import Queryable


def _starts(*kinds: type[Record]) -> tuple[str, ...]:
    return tuple(f"<urn:lineage-kg:{kind.KIND}:" for kind in kinds)


_ATTEMPTS, _RUNS = _starts(Attempt), _starts(Run)
_LINKS = {
    term("lin:boundTo"): (_starts(InputBinding, Materialization), _ATTEMPTS),
    term("lin:writtenBy"): (_starts(Write), _ATTEMPTS),
    term("lin:producedBy"): (_starts(AssertionGroup), _ATTEMPTS),
    term("lin:about"): (_starts(StateReport), _ATTEMPTS),
    term("lin:inRun"): (_starts(Task), _RUNS),
}
"""How the IRIs of a part and its whole start. A whole sorts before its parts, so a replay has it first."""
_PARTS = tuple(chain.from_iterable(parts for parts, _ in _LINKS.values()))
WHOLES = tuple(start[1:] for start in _ATTEMPTS + _RUNS)
"""Without a record whose IRI starts so, nothing is implied."""
TELLING = frozenset((*_LINKS, RECORDED_AT))
"""The properties that decide which times are implied."""


class Times(NamedTuple):
    """What a change to the records means for the knowledge times in the compact form."""

    implied: set[Triple]
    """They are not to be added."""
    gained: set[Triple]
    lost: set[Triple]
    """Stored parts come to state their time, or cease to."""


def changed_times(store: Queryable, added: Collection[Triple], removed: Collection[Triple] = ()) -> Times:
    """The store may hold some of the added triples already."""
    new, old = _times(added), _times(removed)
    linked, unlinked = _wholes(added), _wholes(removed)
    # A record can stay and change its time, as when it comes again in the export of a store that had it earlier.
    changed = (s for s in chain(new.keys() ^ linked.keys(), unlinked.keys() - old.keys()) if s.startswith(_PARTS))
    staying = querylib.stated(store, {*changed, *parts_of(store, old)} - (old.keys() - new.keys()), TELLING)
    was_of = _wholes(staying)
    is_of = {part: whole for part, whole in was_of.items() if part not in unlinked} | linked
    before = _times(querylib.stated(store, {*was_of.values(), *linked.values()} - new.keys(), [RECORDED_AT])) | old
    after = before | new
    times = {part: before[whole] for part, whole in was_of.items() if whole in before} | _times(staying) | new
    implied = {(s, RECORDED_AT, times[s]) for s, whole in is_of.items() if s in times and times[s] == after.get(whole)}
    gained = {(s, RECORDED_AT, times[s]) for s in was_of if s in times} - implied
    return Times(implied, gained, implied.intersection(staying))


def compactly_aligned(triples: Iterable[Triple]) -> list[Triple]:
    return [triple for triple in aligned(triples) if not triple[0].startswith(_ATTEMPTS)]


def implied_times(triples: Collection[Triple]) -> list[Triple]:
    """The knowledge times that a graph in the compact form leaves out."""
    times = _times(triples)
    return [(s, RECORDED_AT, times[o]) for s, o in _wholes(triples).items() if s not in times and o in times]


def parts_of(store: Queryable, nodes: Iterable[str]) -> set[str]:
    """At least the records that may take their knowledge time from these. All are in N-Triples syntax."""
    return querylib.referrers(store, [node for node in nodes if node.startswith(WHOLES, 1)], _LINKS)


def _times(triples: Iterable[Triple]) -> dict[str, str]:
    return {s: o for s, p, o in triples if p == RECORDED_AT}


def _wholes(triples: Iterable[Triple]) -> dict[str, str]:
    """By part."""
    return {s: o for s, p, o in triples if p in _LINKS and s.startswith(_LINKS[p][0]) and o.startswith(_LINKS[p][1])}
