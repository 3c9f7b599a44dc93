"""A remote graph as a store's index: every commit is published as it is made, and questions and the gate run there.

It holds the full form, since users' own SPARQL can ask the server directly.
"""

from collections.abc import Callable, Iterable

from kg.errors import StoreError
from kg.index import indexing, querylib
from kg.index.remote.address import Address
from kg.index.remote.changes import Changes
from kg.index.remote.connection import Connection
from kg.index.remote.marker import Markers
from kg.index.remote.milliseconds import EXACT_TIMES
from kg.index.remote.paging import RemoteGraph
from kg.index.remote.publish import Published, Publisher
from kg.journal.log import Log, Position
from kg.rdf.terms import Triple


class RemoteIndex(RemoteGraph):
    def __init__(self, address: Address, before_change: Callable[[], None]) -> None:
        """`before_change` returns when nobody reads the graph."""
        super().__init__(Connection(address))
        self._before_change = before_change

    def shows(self, position: Position) -> bool:
        return self.position() == indexing.mark(position) and indexing.is_stamped(self)

    def position(self) -> str | None:
        marker = Markers(self.connection).read()
        return marker.position if marker and marker.finished and not (marker.milliseconds or marker.compact) else None

    def apply(self, added: Iterable[Triple], removed: Iterable[Triple], position: str) -> None:
        plus = set(added)
        minus = set(removed) - plus
        self._before_change()
        try:
            changes = Changes(self.connection, position)
            before = changes.markers.read()
            held = set(querylib.triples(self, sorted({s[1:-1] for s, _, o in minus if o[0] != "<"})))
            changes.make(plus, minus, held - minus)
            if changes.milliseconds:
                raise _inexact(self.address)
            changes.finish(before, None, before.foreign if before else 0)
        except StoreError as error:
            kept = "What the journal has committed is kept, and the index catches up when the store is next used."
            raise StoreError(f"{error}\n{kept}") from None

    def close(self) -> None:
        """No connection stays open."""


def open_index(address: Address, log: Log, before_change: Callable[[], None]) -> RemoteIndex:
    """The index at the journal's head. One that is behind is caught up, and any other is rebuilt."""
    index = RemoteIndex(address, before_change)
    if not (indexing.is_stamped(index) and indexing.catch_up(index, log, full=True)):
        before_change()
        rebuild(address, log)
    return index


def rebuild(address: Address, log: Log, *, replace: bool = False) -> Published:
    """Compare all of the remote graph with one made afresh from the journal."""
    with indexing.replayed(log, log.head.seq, full=True) as local:
        result = Publisher(log, local, Connection(address), replace=replace).publish(quick=True, compare_all=True)
    if result.milliseconds:
        raise _inexact(address)
    return result


def _inexact(address: Address) -> StoreError:
    """The gate and the hop summary compare times in the index, so cut times would change what is committed."""
    return StoreError(f"{address} keeps times only to the millisecond, so it cannot be an index. {EXACT_TIMES}")
