"""Reads the latest records of a series: from the index's lists where those reach back far enough, or else from all."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property

from kg.index import querylib
from kg.index.embedded import EmbeddedIndex
from kg.index.series import Entries, Entry, Lists, Series
from kg.model.grouping import grouped
from kg.rdf.terms import literal
from kg.sparql.protocol import Queryable


class Recent:
    """For one view of a store. A remote one has no lists, and gives the same records."""

    def __init__(self, store: Queryable) -> None:
        self._store = store
        self._read: dict[Series, Entries] = defaultdict(dict)
        self._scanned: dict[Series, set[str]] = defaultdict(set)
        self._whole: dict[Series, dict[str, list[Entry]]] = defaultdict(dict)

    @cached_property
    def _lists(self) -> Lists | None:
        lists = self._store.lists if isinstance(self._store, EmbeddedIndex) else None
        return lists if lists and lists.are_kept else None

    @property
    def has_lists(self) -> bool:
        return self._lists is not None

    def _listed(self, series: Series, keys: Collection[str]) -> Entries:
        known = self._read[series]
        if new := set(keys) - known.keys():
            found = self._lists.read(series, new) if self._lists else {}
            known.update((key, found.get(key, set())) for key in new)
        return known

    def latest(self, series: Series, key: str) -> list[Entry]:
        """The entries of a list, the latest first, for a key in N-Triples syntax. Empty if it has no list."""
        return sorted(self._listed(series, [key])[key], reverse=True)

    def since(
        self, series: Series, iris: Collection[str], moment: datetime | None, before: datetime | None = None
    ) -> Iterator[tuple[str, Entry]]:
        """The records from a time on, or all, each with the IRI that it is under. `before` leaves out later ones."""
        keys, whole = [f"<{iri}>" for iri in iris], self._whole[series]
        found = {key: whole[key] for key in keys if key in whole}
        if self._lists and (moment is not None or not series.only_when_full):
            lists = self._listed(series, keys)
            found |= {key: sorted(lists[key]) for key in keys if series.reaches(lists[key], moment)}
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
        lists = self._listed(series, keys)
        return {key[1:-1] for key in keys if lists[key]}
