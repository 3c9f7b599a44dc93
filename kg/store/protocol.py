"""What questions and the gate may ask of an index."""

from collections.abc import Iterable
from typing import Any, Protocol

import pyoxigraph as ox


class Row(Protocol):
    """One solution. A variable gives a pyoxigraph term, or None where it is unbound."""

    def __getitem__(self, variable: str, /) -> Any: ...


class Store(Protocol):
    """Plain SPARQL 1.1 and nothing else, so that a remote store can stand in for the embedded one."""

    def select(self, query: str) -> Iterable[Row]: ...

    def ask(self, query: str) -> bool: ...

    def construct(self, query: str) -> Iterable[ox.Triple]: ...
