"""Reads the records of a series by time: from the index's lists and pages where it has them, or else from all."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property
from typing import cast

from kg.index import pages, querylib
from kg.index.embedded import EmbeddedIndex
from kg.index.pages import Entry
from kg.index.series import Entries, Lists, Series
from kg.model.grouping import grouped
from kg.rdf.terms import literal
from kg.sparql.protocol import Queryable


class Recent:
    """For one view of a store. A remote one has no lists, and gives the same records."""

    def __init__(self, store: Queryable) -> None:
        self._store = store
        self._read: dict[Series, Entries] = defaultdict(dict)
        self._pages: dict[Series, dict[str, list[str]]] = defaultdict(dict)
        self._scanned: dict[Series, set[str]] = defaultdict(set)
        self._whole: dict[Series, dict[str, list[Entry]]] = defaultdict(dict)

    @cached_property
    def _lists(self) -> Lists | None:
        lists = self._store.lists if isinstance(self._store, EmbeddedIndex) else None
        return lists if lists and lists.are_kept else None

    @property
    def has_lists(self) -> bool:
        return self._lists is not None

    @property
    def index_with_lists(self) -> EmbeddedIndex | None:
        """The store, if it keeps lists. It then keeps outlines, tallies and repeats too."""
        return cast(EmbeddedIndex, self._store) if self.has_lists else None

    def _listed(self, series: Series, keys: Collection[str]) -> Entries:
        known = self._read[series]
        if new := set(keys) - known.keys():
            # Of some series most stores have no list at all, and one look tells that for any number of keys.
            found = self._lists.read(series, new) if self._lists and self._lists.has_any(series) else {}
            known.update((key, found.get(key, set())) for key in new)
        return known

    def _paged(self, series: Series, keys: Collection[str]) -> dict[str, list[str]]:
        """The pages of those keys that have a list. With the list, they hold all the key's records."""
        if self._lists is None or not series.is_paged:
            return {}
        known, lists = self._pages[series], self._listed(series, keys)
        known |= self._lists.pages(series, [key for key in keys if lists[key] and key not in known])
        return {key: known[key] for key in keys if lists[key]}

    def with_list(self, series: Series, iris: Collection[str]) -> set[str]:
        """Those of the IRIs that have a list."""
        lists = self._listed(series, [f"<{iri}>" for iri in iris])
        return {iri for iri in iris if lists[f"<{iri}>"]}

    def latest(self, series: Series, key: str) -> list[Entry]:
        """The entries of a list, the latest first, for a key in N-Triples syntax. Empty if it has no list."""
        return sorted(self._listed(series, [key])[key], reverse=True)

    def since(
        self, series: Series, iris: Collection[str], moment: datetime | None, before: datetime | None = None
    ) -> Iterator[tuple[str, Entry]]:
        """The records from a time on, or all, each with the IRI that it is under. `before` leaves out later ones."""
        keys, whole = [f"<{iri}>" for iri in iris], self._whole[series]
        found = {key: whole[key] for key in keys if key in whole}
        if self._lists:
            lists = self._listed(series, keys)
            found |= {key: sorted(lists[key]) for key in keys if series.reaches(lists[key], moment)}
            for key, own in self._paged(series, [key for key in keys if key not in found]).items():
                found[key] = [*pages.between(own, moment, before), *sorted(lists[key])]
        # A search that goes back step by step would scan a history at each step. So the second scan keeps all of it.
        unlisted = {key for key in keys if key not in found}
        again = unlisted if moment is None else unlisted & self._scanned[series]
        self._scanned[series] |= unlisted
        whole |= self._scan(series, again)
        found |= {key: whole[key] for key in again}
        if moment is not None:
            found |= self._scan(series, unlisted - again, since=[literal(moment)])
        for key in keys:
            entries = found[key]
            start = bisect_left(entries, (moment,)) if moment else 0
            yield from ((key[1:-1], e) for e in entries[start : bisect_left(entries, (before,)) if before else None])

    def lasting(
        self, series: Series, iris: Collection[str], moment: datetime | None, before: datetime | None
    ) -> list[tuple[str, Entry]]:
        """As `since`, with the later writes or groups that lasted long, and so may have begun by then."""
        later = self.since(Series.LONG, iris, max(before, moment or before)) if before else ()
        return [*self.since(series, iris, moment, before), *later]

    def times_near(self, series: Series, iris: Collection[str], moment: datetime, number: int) -> Iterator[datetime]:
        """At least those of so many records on either side of a moment, under each IRI."""
        paged = self._paged(series, [f"<{iri}>" for iri in iris])
        for key, own in paged.items():
            yield from (time for time, _ in (*pages.between(own, moment, moment, number), *self.latest(series, key)))
        yield from (time for _, (time, _) in self.since(series, [i for i in iris if f"<{i}>" not in paged], None))

    def extent(self, series: Series, iris: Collection[str]) -> tuple[int, datetime, datetime] | None:
        """The number of records, and the times of the first and the last. None unless each IRI has a list."""
        paged = self._paged(series, [f"<{iri}>" for iri in iris])
        if len(paged) < len(iris):
            return None
        listed = [entry for key in paged for entry in self.latest(series, key)]
        first, _ = min(*listed, *pages.entries_of(own[0] for own in paged.values() if own))
        return len(listed) + sum(map(pages.count, paged.values())), first, max(listed)[0]

    def _scan(self, series: Series, keys: Collection[str], **period: list[str]) -> dict[str, list[Entry]]:
        found = grouped(series.rows(self._store, key=keys, **period), lambda row: row[0])
        return {key: sorted({entry for _, entry in found[key]}) for key in keys}

    def having(self, series: Series, iris: Collection[str]) -> set[str]:
        """Those of the IRIs under which a series has any record."""
        keys = [f"<{iri}>" for iri in iris]
        if self._lists is None or series.only_when_full:
            query = querylib.text(f"series/{series.query}").replace("?key ?record ?time", "DISTINCT ?key", 1)
            parts = (querylib.bind(query, {"key": part}) for part in querylib.parts(keys))
            return {row["key"].value for part in parts for row in self._store.select(part)}
        return self.with_list(series, iris)
