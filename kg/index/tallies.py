"""How often each check has had each outcome, and its latest such result, so that a trace reads no earlier ones.

A tally belongs to the dataset that is checked or, where the result names none, to the component that made it. Like the
lists of recent records, tallies are in named graphs of the embedded index, and follow from the records alone.
Each has its results' times in `pages`, from which it is worked out for a past time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from datetime import UTC, datetime
from itertools import chain, groupby
from typing import NamedTuple

from kg.index import pages, querylib
from kg.index.pages import Entry
from kg.index.sorting import sorted_on_disk
from kg.model.codes import Outcome
from kg.model.digests import mint
from kg.model.grouping import grouped, sets_by_key
from kg.model.times import parse_time
from kg.rdf.ontology import code_term
from kg.rdf.terms import Triple, literal, term
from kg.sparql.protocol import Queryable

TALLIES = _FAILED, _OTHER = "urn:lineage-kg:index:failures", "urn:lineage-kg:index:other-outcomes"
RESULTS = "urn:lineage-kg:index:results"
_CLOSED, _OPEN = "<urn:lineage-kg:index:closed-page>", "<urn:lineage-kg:index:open-page>"
_OF_A_RESULT = _OUTCOME, _METRIC, _NAME, _OCCURRED, _CHECKS, _PRODUCED_BY = tuple(
    term(f"lin:{name}") for name in ("outcome", "metric", "name", "occurredAt", "checks", "producedBy")
)
_DATASET, _COLUMN, _SNAPSHOT, _OF_TASK, _OF_COMPONENT = map(
    term, ("lin:dataset", "lin:fieldName", "lin:snapshot", "lin:ofTask", "lin:ofComponent")
)
READ = frozenset((*_OF_A_RESULT, _DATASET, _COLUMN, _SNAPSHOT, _OF_TASK, _OF_COMPONENT))


class _Tally(NamedTuple):
    """Here and below, terms are in N-Triples syntax."""

    name: str
    """From what its results share: owner, outcome, metric, name and column, and whether they pin a snapshot."""
    owner: str
    graph: str


class _Counted(NamedTuple):
    tally: _Tally
    entry: Entry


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
        ends = self._about((own.get(_CHECKS) for own in found.values()), _DATASET, _COLUMN, _SNAPSHOT)
        attempts = self._about((own.get(_PRODUCED_BY) for own in found.values() if _CHECKS not in own), _OF_TASK)
        tasks = self._about((own.get(_OF_TASK) for own in attempts.values()), _OF_COMPONENT)
        for result, own in found.items():
            end, task = ends[own.get(_CHECKS)], tasks[attempts[own.get(_PRODUCED_BY)].get(_OF_TASK)]
            if owner := end.get(_DATASET) if _CHECKS in own else task.get(_OF_COMPONENT):
                is_pinned = end.get(_SNAPSHOT, "").startswith('"')
                name = mint("recent", [owner, own[_OUTCOME], own[_METRIC], own.get(_NAME), end.get(_COLUMN), is_pinned])
                tally = _Tally(f"<{name}>", owner, _FAILED if own[_OUTCOME] == code_term(Outcome.FAIL) else _OTHER)
                yield _Counted(tally, (_time(own.get(_OCCURRED, "")), str(result)[1:-1]))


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

    def before(self, moments: Mapping[str, datetime]) -> dict[str, tuple[str, int]]:
        """As `read`, for the tallies of some results, each without those from its moment on."""
        counted = list(_View(self._store).results(f"<{iri}>" for iri in moments))
        stored, found = self._pages([tally for tally, _ in counted], _CLOSED, _OPEN), {}
        for tally, (_, result) in counted:
            if earlier := pages.earlier(stored[tally.name], moments[result]):
                number, (_, latest) = earlier
                found[latest] = tally.owner[1:-1], number
        return found

    def _pages(self, tallies: Iterable[_Tally], *kinds: str) -> dict[str, list[str]]:
        """By the tally's name, in order of time."""
        names = {tally.name for tally in tallies}
        rows = querylib.select_terms(self._store, "index/result-pages", tally=names, kind=kinds)
        found = grouped(rows, lambda row: str(row["tally"]))
        return {name: sorted(row["text"].value for row in found[name]) for name in names}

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
        # They are sorted on disk, so that memory holds one tally at a time.
        lines = sorted_on_disk(" ".join([*tally, time.isoformat(), iri]) for tally, (time, iri) in counted)
        tallies = groupby((line.split(" ") for line in lines), lambda words: _Tally(*words[:3]))
        entries = ((tally, {(datetime.fromisoformat(at), iri) for *_, at, iri in own}) for tally, own in tallies)
        yield from map("".join, querylib.parts(quad for tally, own in entries for quad in _quads(tally, own, len(own))))

    def changed(self, added: Iterable[Triple], removed: Iterable[Triple], new: set[str]) -> tuple[str, str]:
        """The quads that a change with some `new` records gains and loses. The store may hold added triples already."""
        coming, going = [t for t in added if t[1] in READ], {t for t in removed if t[1] in READ}
        amended = {triple for triple in coming if triple[0] not in new}
        moved = self._results_of({s for s, p, _ in amended | going if p in (_OF_TASK, _OF_COMPONENT)}) - new
        touched = {s for s, p, _ in amended | going if p in _OF_A_RESULT} | moved
        if not (results := touched.union(s for s, p, _ in coming if p == _OUTCOME)):
            return "", ""
        stored, after = _View(self._store, removed=amended), _View(self._store, coming, going)
        were, are = set(stored.results(touched)), set(after.results(results))
        return self._moved(sets_by_key(are - were), sets_by_key(were - are))

    def _moved(self, coming: dict[_Tally, set[Entry]], going: dict[_Tally, set[Entry]]) -> tuple[str, str]:
        tallies = {*coming, *going}
        held = {name: pages.entries_of(texts) for name, texts in self._pages(tallies, _OPEN).items()}
        # Closed pages are read only where the change reaches behind the open one.
        late = (t for t in tallies if going[t] or (held[t.name] and min(coming[t]) < held[t.name][0]))
        for name, texts in self._pages(late, _CLOSED).items():
            held[name] += pages.entries_of(texts)
        numbers, before, now = self.read({tally.owner[1:-1] for tally in tallies}), set[str](), set[str]()
        for tally in tallies:
            old = set(held[tally.name])
            new, number = old - going[tally] | coming[tally], numbers[max(old)[1]][1] if old else 0
            before.update(_quads(tally, old, number))
            now.update(_quads(tally, new, number + len(new) - len(old)))
        return "".join(now - before), "".join(before - now)

    def _results_of(self, nodes: Collection[str]) -> set[str]:
        return {str(row["result"]) for row in querylib.select_terms(self._store, "index/results", node=nodes)}


def _quads(tally: _Tally, entries: set[Entry], number: int) -> Iterator[str]:
    """The entries are the last of so many, from the start of a page on."""
    if entries:
        closed, last = pages.split(entries, 1)
        yield f"GRAPH <{tally.graph}> {{ {tally.owner} <{max(last)[1]}> {literal(number)} }}\n"
        for kind, text in (*((_CLOSED, page) for page in closed), (_OPEN, pages.text_of(sorted(last)))):
            yield f"GRAPH <{RESULTS}> {{ {tally.name} {kind} {literal(text)} }}\n"
