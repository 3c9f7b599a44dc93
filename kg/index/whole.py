"""Oxigraph stores as the index's own summaries query them."""

from collections.abc import Callable, Iterable
from typing import cast

import pyoxigraph as ox

from kg.rdf.terms import Triple, to_ntriples
from kg.sparql.protocol import Row


class Whole:
    """A store with all its graphs in sight."""

    def __init__(self, store: Callable[[], ox.Store]) -> None:
        self._store = store

    def select(self, query: str) -> Iterable[Row]:
        return cast(ox.QuerySolutions, self._store().query(query))

    def ask(self, query: str) -> bool:
        return bool(self._store().query(query))

    def construct(self, query: str) -> Iterable[ox.Triple]:
        return cast(ox.QueryTriples, self._store().query(query))


def in_memory(triples: Iterable[Triple]) -> Whole:
    (store := ox.Store()).load(to_ntriples(triples), ox.RdfFormat.N_TRIPLES, lenient=True)
    return Whole(lambda: store)
