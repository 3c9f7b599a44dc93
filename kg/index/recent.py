"""Reads the latest records of a series: from the index's lists where those reach back far enough, or else from all."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property

from kg.index import querylib
from kg.index.embedded import EmbeddedIndex
from kg.index.series import Entries, Entry, Lists, Series
from kg.rdf.terms import literal
from kg.sparql.protocol import Queryable


class Recent:
    """For one view of a store. A remote one has no lists, and gives the same records."""

    def __init__(self, store: Queryable) -> None:
        self._store = store
        self._read: dict[Series, Entries] = defaultdict(dict)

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

    def since(self, series: Series, iris: Collection[str], moment: datetime | None) -> Iterator[tuple[str, Entry]]:
        """The records from a time on, or all, each with the IRI that it is under."""
        unlisted = [f"<{iri}>" for iri in iris]
        if moment is not None:
            lists = self._listed(series, unlisted)
            listed = {key: lists[key] for key in unlisted if lists[key] and min(lists[key])[0] <= moment}
            yield from (
                (key[1:-1], entry) for key, own in listed.items() for entry in sorted(own) if entry[0] >= moment
            )
            unlisted = [key for key in unlisted if key not in listed]
        period = {} if moment is None else {"since": [literal(moment)]}
        yield from ((key[1:-1], entry) for key, entry in series.rows(self._store, key=unlisted, **period))

    def having(self, series: Series, iris: Collection[str]) -> set[str]:
        """Those of the IRIs under which a series has any record."""
        keys = [f"<{iri}>" for iri in iris]
        if self._lists is None or series.only_when_full:
            query = querylib.text(f"series/{series.query}").replace("?key ?record ?time", "DISTINCT ?key", 1)
            parts = (querylib.bind(query, {"key": part}) for part in querylib.parts(keys))
            return {row["key"].value for part in parts for row in self._store.select(part)}
        lists = self._listed(series, keys)
        return {key[1:-1] for key in keys if lists[key]}
