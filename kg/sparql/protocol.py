"""What questions and the gate may ask of an index."""

from collections.abc import Iterable
from typing import Any, Protocol

import pyoxigraph as ox

from kg.errors import QueryError
from kg.rdf.terms import Triple


class UnreliableQueryError(QueryError):
    """The store is known to answer this kind of query wrongly, so it was not asked."""


class Row(Protocol):
    """One solution. A variable gives a pyoxigraph term, or None where it is unbound."""

    def __getitem__(self, variable: str, /) -> Any: ...


class Queryable(Protocol):
    """Plain SPARQL 1.1 and nothing else, so that a remote store can stand in for the embedded one."""

    def select(self, query: str) -> Iterable[Row]: ...

    def ask(self, query: str) -> bool: ...

    def construct(self, query: str) -> Iterable[ox.Triple]: ...


class Index(Queryable, Protocol):
    """A store that the write path keeps in step with the journal."""

    def position(self) -> str | None:
        """The mark that the last finished write left."""

    def apply(self, added: Iterable[Triple], removed: Iterable[Triple], position: str) -> object:
        """Change the triples. If that stops half way, `position` never says that it finished."""

    def close(self) -> None: ...
