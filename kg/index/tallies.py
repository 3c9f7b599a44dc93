"""How often each check has had each outcome, and its latest such result, so that a trace reads no earlier ones.

A tally belongs to the dataset that is checked or, where the result names none, to the component that made it. Like the
lists of recent records, tallies are in named graphs of the embedded index, and follow from the records alone.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

from kg.index import querylib
from kg.model.codes import Outcome
from kg.model.grouping import grouped
from kg.model.times import parse_time
from kg.rdf.ontology import code_term
from kg.rdf.terms import LIN, TYPE, Triple, literal, term
from kg.sparql.protocol import Queryable

TALLIES = _FAILED, _OTHER = "urn:lineage-kg:index:failures", "urn:lineage-kg:index:other-outcomes"
_OF_A_RESULT = _OUTCOME, _METRIC, _NAME, _OCCURRED, _CHECKS, _PRODUCED_BY = tuple(
    term(f"lin:{name}") for name in ("outcome", "metric", "name", "occurredAt", "checks", "producedBy")
)
_DATASET, _COLUMN, _OF_TASK, _OF_COMPONENT = map(
    term, ("lin:dataset", "lin:fieldName", "lin:ofTask", "lin:ofComponent")
)
_READ = frozenset((*_OF_A_RESULT, _DATASET, _COLUMN, _OF_TASK, _OF_COMPONENT))


class _Check(NamedTuple):
    """What the results in one tally share. Here and below, terms are in N-Triples syntax."""

    owner: str
    outcome: str
    metric: str
    name: str | None
    column: str | None


class _Counted(NamedTuple):
    check: _Check
    time: datetime
    result: str
    number: int = 1


class _View:
    """The graph as it is after a change."""

    def __init__(self, store: Queryable, added: Iterable[Triple] = (), removed: Set[Triple] = frozenset()) -> None:
        self._store, self._added, self._removed = store, grouped(added, lambda triple: triple[0]), removed

    def _about(self, subjects: Iterable[str | None], *properties: str) -> dict[str | None, dict[str, str]]:
        wanted = set(filter(None, subjects))
        rows = querylib.properties(self._store, [s[1:-1] for s in wanted], tuple(p[1:-1] for p in properties))
        stored = {(str(s), str(p), str(o)) for s, p, o in rows} - self._removed
        about: dict[str | None, dict[str, str]] = defaultdict(dict)
        for s, p, o in sorted(chain(stored, *(self._added[subject] for subject in wanted))):
            about[s][p] = o
        return about

    def results(self, subjects: Iterable[str]) -> Iterator[_Counted]:
        """Those of the subjects that are results with an owner."""
        found = {s: own for s, own in self._about(subjects, *_OF_A_RESULT).items() if {_OUTCOME, _METRIC} <= own.keys()}
        ends = self._about((own.get(_CHECKS) for own in found.values()), _DATASET, _COLUMN)
        attempts = self._about((own.get(_PRODUCED_BY) for own in found.values() if _CHECKS not in own), _OF_TASK)
        tasks = self._about((own.get(_OF_TASK) for own in attempts.values()), _OF_COMPONENT)
        for result, own in found.items():
            end, task = ends[own.get(_CHECKS)], tasks[attempts[own.get(_PRODUCED_BY)].get(_OF_TASK)]
            if owner := end.get(_DATASET) if _CHECKS in own else task.get(_OF_COMPONENT):
                check = _Check(owner, own[_OUTCOME], own[_METRIC], own.get(_NAME), end.get(_COLUMN))
                yield _Counted(check, _time(own.get(_OCCURRED, "")), str(result))


def _time(text: str) -> datetime:
    """An export may put a result's properties on any record, and an error after its commit would stop the store."""
    try:
        return parse_time(text.partition('"')[2].partition('"')[0])
    except ValueError:
        return datetime.min.replace(tzinfo=UTC)


class Tallies:
    def __init__(self, store: Queryable) -> None:
        """`store` has all its graphs in sight."""
        self._store = store

    def read(self, owners: Collection[str]) -> dict[str, tuple[str, int]]:
        """By the IRI of the latest result in each tally: that of its owner, and the number of results."""
        rows = querylib.select(self._store, "index/tallies", owner=owners, tallies=TALLIES)
        return {row["latest"].value: (row["owner"].value, int(row["number"].value)) for row in rows}

    def failing(self) -> set[str]:
        """The owners of a failure."""
        return {
            row["owner"].value
            for row in self._store.select(f"SELECT ?owner {{ GRAPH <{_FAILED}> {{ ?owner ?r ?n }} }}")
        }

    def all_quads(self) -> Iterator[str]:
        """For a store that has none yet, in the syntax of INSERT DATA."""
        results = (str(row["result"]) for row in self._store.select(f"SELECT ?result {{ ?result {_OUTCOME} ?any }}"))
        counted = (each for part in querylib.parts(results) for each in _View(self._store).results(part))
        yield from map("".join, querylib.parts(map(_quad, _summed(counted))))

    def changed(self, added: Collection[Triple], removed: Collection[Triple]) -> tuple[str, str]:
        """The quads that a change gains and loses. The store may hold some of the added triples already."""
        coming, going = [t for t in added if t[1] in _READ], {t for t in removed if t[1] in _READ}
        new = {s for s, p, o in added if p == TYPE and o.startswith(f"<{LIN}")} - {s for s, _, _ in removed}
        amended = {triple for triple in coming if triple[0] not in new}
        moved = self._results_of({s for s, p, _ in amended | going if p in (_OF_TASK, _OF_COMPONENT)}) - new
        touched = {s for s, p, _ in amended | going if p in _OF_A_RESULT} | moved
        if not (results := touched.union(s for s, p, _ in coming if p == _OUTCOME)):
            return "", ""
        stored, after = _View(self._store, removed=amended), _View(self._store, coming, going)
        were, are = set(stored.results(touched)), set(after.results(results))
        # An owner's earlier results are read only where it loses one.
        losing = {each.check.owner for each in were - are}
        tallied = self.read({each.check.owner[1:-1] for each in were ^ are})
        held = {c._replace(number=tallied[c.result[1:-1]][1]) for c in stored.results(f"<{iri}>" for iri in tallied)}
        recounted = after.results(self._results_of(losing) | results) if losing else ()
        kept = _summed(
            chain(
                (each for each in chain(held, are - were) if each.check.owner not in losing),
                (each for each in recounted if each.check.owner in losing),
            )
        )
        before, now = set(map(_quad, held)), set(map(_quad, kept))
        return "".join(now - before), "".join(before - now)

    def _results_of(self, nodes: Collection[str]) -> set[str]:
        return {str(row["result"]) for row in querylib.select_terms(self._store, "index/results", node=nodes)}


def _summed(counted: Iterable[_Counted]) -> Iterable[_Counted]:
    tallies: dict[_Check, _Counted] = {}
    for each in counted:
        held = tallies.get(each.check)
        tallies[each.check] = max(held, each)._replace(number=held.number + each.number) if held else each
    return tallies.values()


def _quad(tally: _Counted) -> str:
    graph = _FAILED if tally.check.outcome == code_term(Outcome.FAIL) else _OTHER
    return f"GRAPH <{graph}> {{ {tally.check.owner} {tally.result} {literal(tally.number)} }}\n"
