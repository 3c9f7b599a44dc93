"""Lists of the latest records of each table, edge set and pipeline, since Oxigraph has no index on time.

A series is a query in `queries/series/` that gives records, each with a key and a time. The list for one key holds the
latest few records, and all others of the same times. So it has every record from its earliest time on. Some series keep
the earlier records too, in `pages`.

Each list is a named graph of the embedded index, out of sight of the gate, of exports and of users' queries. It follows
from the records alone, in whatever order they came, and changes in the same transaction as they do.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from enum import Enum
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import pyoxigraph as ox

from kg.index import pages, querylib
from kg.index.outlines import OUTLINES
from kg.index.pages import Entry
from kg.index.repeats import REPEATS
from kg.index.tallies import RESULTS, TALLIES
from kg.index.whole import Whole, in_memory
from kg.model.digests import mint
from kg.model.grouping import grouped, sets_by_key
from kg.model.times import parse_time
from kg.rdf.terms import TYPE, Triple, literal, term, to_ntriples
from kg.sparql.protocol import Queryable, Row

POSITION = "urn:lineage-kg:index:position"
LONG = timedelta(days=1)
"""Work that lasted no longer began within this of its end, so its end alone tells whether it can bear on a time."""
_PAGES, _IN, _KEPT = "urn:lineage-kg:index:pages", "urn:lineage-kg:index:in-", "<urn:lineage-kg:index:lists>"
_TO_AN_ENDPOINT = frozenset(map(term, ("lin:writes", "lin:mayHaveWritten")))
_TO_A_KEY = _TO_AN_ENDPOINT.union(map(term, ("lin:affects", "lin:renamedFrom", "lin:edgeSet", "lin:pipeline")))
_DETAILS = ("rdf:type", "lin:occurredAt", "lin:startedAt", "lin:endedAt", "lin:effect", "lin:renamedTo", "lin:dataset")
_TO_A_PRODUCER = frozenset(map(term, ("lin:boundTo", "lin:writtenBy")))
READ = _TO_A_KEY.union(_TO_A_PRODUCER, map(term, (*_DETAILS, "lin:notBefore")))
"""Every property that a query in `queries/series/` names."""
_DATASET = term("lin:dataset")

Entries: TypeAlias = dict[str, set[Entry]]
"""By key, in N-Triples syntax."""


class _Kind(NamedTuple):
    query: str
    length: int
    only_when_full: bool = False
    """A key with fewer records has no list. Its whole history is quick to read, and most tables stay that way."""
    links: tuple[str, ...] = ()
    """The properties that lead from a record straight to its key, by which records are quick to count."""
    is_paged: bool = False
    """Its list is the last of its pages, and so a few records longer on average."""


class Series(_Kind, Enum):
    WRITES = "writes", 10, True, ("lin:affects", "lin:renamedFrom"), True
    MATERIALIZATIONS = "materializations", 10
    """Only those without a write, so most stores have none."""
    GROUPS = "groups", 10, True, ("lin:edgeSet",), True
    LONG = "long", 10, False, (), True
    """The writes and groups that lasted more than `LONG`."""
    RUNS = "runs", 32
    PIPELINE_RUNS = "pipeline-runs", 100
    POSSIBLE_WRITES = "possible-writes", 10
    # Of these, questions only ask whether there is any.
    VIEWS = "views", 1
    PASSING_NAMES = "passing-names", 1

    def rows(self, store: Queryable, /, **terms: Collection[str]) -> Iterator[tuple[str, Entry]]:
        """From the records themselves, which takes as long as the history of the keys."""
        for row in querylib.select_terms(store, f"series/{self.query}", **terms):
            if entry := _entry(row, only_long=self is Series.LONG):
                yield str(row["key"]), entry

    def list_of(self, key: str) -> str:
        return mint("recent", [self.query, key])

    @property
    def predicate(self) -> str:
        return f"<{_IN}{self.query}>"

    def reaches(self, listed: set[Entry], moment: datetime | None) -> bool:
        """Whether a list has all the records from a time on, or else all there are."""
        if len(listed) < self.length:
            return not self.only_when_full
        return moment is not None and min(listed)[0] <= moment

    def kept(self, entries: set[Entry]) -> tuple[set[str], set[Entry]]:
        """The pages and the list of some entries."""
        if len(entries) < self.length:
            return set(), set() if self.only_when_full else entries
        if self.is_paged:
            return pages.split(entries, self.length)
        least = sorted(entries)[-self.length][0]
        return set(), {entry for entry in entries if entry[0] >= least}


def is_long(begun: datetime, ended: datetime) -> bool:
    return ended - begun > LONG


def _entry(row: Row, *, only_long: bool) -> Entry | None:
    """None if it is too short, or its time is no time.

    The gate checks the times of a series' own records, but an export may put their properties on any other. The lists
    are made after the commit, so an error here would stop the store for good.
    """
    try:
        time = parse_time(row["time"].value)
        return None if only_long and not is_long(parse_time(row["begun"].value), time) else (time, row["record"].value)
    except ValueError:
        return None


class Lists:
    def __init__(self, store: Callable[[], ox.Store]) -> None:
        """The store is not held, since it stays open for as long as anything holds it."""
        self._store = Whole(store)

    @property
    def are_kept(self) -> bool:
        """A copy in the full form answers no question, and so has none."""
        return self._store.ask(f"ASK {{ GRAPH {_KEPT} {{ {_KEPT} {_KEPT} true }} }}")

    def digest(self) -> bytes:
        """A hash of all quads outside the default graph, but for the index's position."""
        rows = self._store.select(f"SELECT * {{ GRAPH ?g {{ ?s ?p ?o }} FILTER (?g != <{POSITION}>) }}")
        quads = sorted(" ".join(str(row[part]) for part in "gspo") for row in rows)
        return hashlib.sha256("\n".join(quads).encode()).digest()

    def has_strays(self) -> bool:
        """Whether some named graph holds more than lists, pages, outlines, repeats, tallies and the position."""
        is_ours = f'STRSTARTS(STR(?g), "urn:lineage-kg:recent:") && STRSTARTS(STR(?p), "{_IN}")'
        is_ours += f" || ?g = {_KEPT} && ?s = ?g && ?p = ?g"
        is_ours += "".join(f" || ?g = <{graph}>" for graph in (_PAGES, OUTLINES, REPEATS, RESULTS, *TALLIES))
        rows = self._store.select(f"SELECT (COUNT(*) AS ?n) {{ GRAPH ?g {{ ?s ?p ?o }} FILTER (!({is_ours})) }}")
        return any(int(row["n"].value) > 1 for row in rows)

    def has_any(self, series: Series) -> bool:
        return self._store.ask(f"ASK {{ GRAPH ?list {{ ?record {series.predicate} ?time }} }}")

    def read(self, series: Series, keys: Iterable[str]) -> Entries:
        lists = {series.list_of(key): key for key in keys}
        rows: Iterable[Any] = querylib.select(self._store, "index/recent", list=lists)
        # These times were written from Python's own, and need none of the care of `parse_time`.
        return sets_by_key((lists[name.value], (datetime.fromisoformat(at.value), iri.value)) for name, iri, at in rows)

    def pages(self, series: Series, keys: Iterable[str]) -> dict[str, list[str]]:
        """In order of time."""
        lists = {series.list_of(key): key for key in keys}
        found = grouped(querylib.select(self._store, "index/pages", list=lists), lambda row: row["list"].value)
        return {key: sorted(row["text"].value for row in found[name]) for name, key in lists.items()}

    def all_quads(self) -> Iterator[str]:
        """For a store that has no lists yet, in the syntax of INSERT DATA."""
        for series in Series:
            for found in self._histories(series) if series.is_paged else [self._pruned(series)]:
                yield from (_quads(series, key, *series.kept(entries)) for key, entries in found.items())
        yield f"GRAPH {_KEPT} {{ {_KEPT} {_KEPT} true }}"

    def _histories(self, series: Series) -> Iterator[Entries]:
        """A few keys at a time, which keeps the memory level. The keys come from the links, with no record read."""
        links = " ".join(map(term, series.links or (*Series.WRITES.links, *Series.GROUPS.links)))
        rows = self._store.select(f"SELECT DISTINCT ?key {{ VALUES ?link {{ {links} }} ?record ?link ?key }}")
        keys = {str(row["key"]) for row in rows}
        return (sets_by_key(series.rows(self._store, key=part)) for part in querylib.parts(keys, 20))

    def _pruned(self, series: Series) -> Entries:
        found: Entries = defaultdict(set)
        for key, entry in series.rows(self._store):
            found[key].add(entry)
            # Pruning at each power of two keeps the memory level, and the time linear where many records tie.
            if (size := len(found[key])) > series.length and size & (size - 1) == 0:
                _, found[key] = series.kept(found[key])
        return found

    def changed(self, added: Iterable[Triple], removed: Iterable[Triple], new: set[str]) -> tuple[str, str]:
        """The quads that a change with some `new` records gains and loses. The store may hold added triples already."""
        touched, before, after = self._around(
            [t for t in added if t[1] in READ], {t for t in removed if t[1] in READ}, new
        )
        gained, lost = [], []
        for series in Series if touched else ():
            coming, old = sets_by_key(series.rows(after)), sets_by_key(series.rows(before))
            keys = {*coming, *old}
            held = self.read(series, keys)
            keys -= self._too_few(series, {key: len(coming[key]) for key in keys if not held[key]})
            pools = {key: {entry for entry in held[key] if entry[1] not in touched} | coming[key] for key in keys}
            # A key's history is read only where the change reaches behind its list, or that would fall short.
            short = [key for key in keys if not _suffices(series, held[key], pools[key], old[key])]
            were = self.pages(series, [key for key in short if held[key] and series.is_paged])
            paged = ((key, entry) for key, own in were.items() for entry in pages.entries_of(own))
            for key, entry in chain(paged, series.rows(self._store, key=[key for key in short if key not in were])):
                pools[key].update(() if entry[1] in touched else [entry])
            for key in keys:
                (are, listed), stored = series.kept(pools[key]), set(were.get(key, ()))
                gained.append(_quads(series, key, are - stored, listed - held[key]))
                lost.append(_quads(series, key, stored - are, held[key] - listed))
        return "".join(gained), "".join(lost)

    def _too_few(self, series: Series, adding: dict[str, int]) -> set[str]:
        """The keys that cannot have enough records for a list, though they gain so many."""
        if not series.links:
            return set()
        rows = querylib.select_terms(self._store, "index/links", key=adding, link=list(map(term, series.links)))
        stored = {str(row["key"]): int(row["number"].value) for row in rows}
        return {key for key, number in adding.items() if stored.get(key, 0) + number < series.length}

    def _around(
        self, added: list[Triple], removed: set[Triple], new: set[str]
    ) -> tuple[set[str], Queryable, Queryable]:
        """The records of any series that a change touches, and two small stores of them: before it, and after it."""
        # A change holds only the triples that differ, so the rest of a record that was there before is read.
        old = {s for s, _, _ in chain(added, removed)} - new
        stored = querylib.stated(self._store, old, READ)
        stored += querylib.stated(self._store, self._of_the_same_producers([*added, *stored], new) - old - new, READ)
        emptied = {(s, p) for s, p, _ in removed if p != TYPE}
        staying = [triple for triple in stored if triple[:2] not in emptied and triple not in removed]
        touched = {s for s, p, _ in chain(added, stored) if p in _TO_A_KEY}
        ends = {o for _, p, o in chain(added, stored) if p in _TO_AN_ENDPOINT}
        places = querylib.stated(self._store, ends - new, [_DATASET])

        def store(*parts: list[Triple]) -> Queryable:
            return in_memory(t for t in chain(*parts) if t[0] in touched or (t[0] in ends and t[1] == _DATASET))

        return {s[1:-1] for s in touched}, store(stored, places), store(staying, added, places)

    def _of_the_same_producers(self, triples: list[Triple], new: set[str]) -> set[str]:
        """Whether a materialization is in its series depends on the writes of its producer."""
        outputs = {s for s, p, _ in triples if p in _TO_A_KEY}
        producers = {o for s, p, o in triples if p in _TO_A_PRODUCER and s in outputs} - new
        return querylib.referrers(self._store, producers, _TO_A_PRODUCER)


def _suffices(series: Series, held: set[Entry], pool: set[Entry], old: set[Entry]) -> bool:
    """Whether the pool has all that is new: the list's entries that stay, and those of the change, which were `old`."""
    if len(held) < series.length:
        return not series.only_when_full
    least = min(held)[0]
    if sum(time >= least for time, _ in pool) < series.length:
        return False
    # The last page must still start where it did, and the others stay as they are.
    return not series.is_paged or min(pool)[0] == min(pool | old)[0] == least


def _quads(series: Series, key: str, texts: set[str], entries: set[Entry]) -> str:
    name, predicate = f"<{series.list_of(key)}>", series.predicate
    listed = to_ntriples((f"<{record}>", predicate, literal(time)) for time, record in entries)
    paged = to_ntriples((name, predicate, literal(text)) for text in texts)
    return (listed and f"GRAPH {name} {{ {listed} }}\n") + (paged and f"GRAPH <{_PAGES}> {{ {paged} }}\n")
