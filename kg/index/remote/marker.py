"""The note that a publish keeps beside a remote graph, and the reading of a graph that it vouches for.

No server changes a large graph in one transaction. So the note says "unfinished" from before the first change until
the last has been read back, and nothing is answered from the graph in between.
"""

import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from kg.errors import StoreError
from kg.index import querylib
from kg.index.remote.address import DEFAULT, Address
from kg.index.remote.connection import Connection
from kg.index.remote.milliseconds import EXACT_TIMES
from kg.index.remote.paging import RemoteGraph
from kg.index.remote.transport import BadRequestError
from kg.model.edgesets import Form
from kg.rdf.terms import literal

PUBLICATIONS = "urn:lineage-kg:publications"
_NOTE = "<urn:lineage-kg:publication>"
_LOG = logging.getLogger("kg.remote")


@dataclass(frozen=True)
class Marker:
    position: str
    """The entry of the publishing store's journal that the graph has reached, or is being brought to."""
    writer: str | None = None
    """A random name of the publish that is under way. None once it has finished."""
    fingerprint: str | None = None
    foreign: int = 0
    """How many triples in the graph were someone else's."""
    milliseconds: bool = False
    """Whether the server has cut the graph's times to the millisecond."""
    merged_times: int = 0
    """How many different times the cut has made equal to another."""
    compact: bool = False
    """Whether the graph is in the compact form."""

    @property
    def finished(self) -> bool:
        return self.writer is None


class Markers:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._graph = connection, connection.address.graph
        self._store = RemoteGraph(connection, PUBLICATIONS)
        self.is_served = False
        """Whether a read has shown that the server is `kg serve`. Its last commit then stands in for the note."""

    def read(self) -> Marker | None:
        if self._graph == DEFAULT or self.is_served:
            return self._served()
        try:
            notes = list(querylib.select(self._store, "remote/marker", graph=[self._graph]))
        except BadRequestError:
            # `kg serve` has one graph, and refuses a request that names another.
            if marker := self._served():
                return marker
            raise
        found = [_parsed(row["note"].value) for row in notes]
        if len(found) > 1:
            return Marker(min(found, key=lambda marker: marker.finished).position, "unknown")
        return found[0] if found else None

    def _served(self) -> Marker | None:
        for row in querylib.select(RemoteGraph(self._connection), "remote/served-position"):
            self.is_served = True
            return Marker(row["position"].value)
        return None

    def begin(self, position: str, *, compact: bool = False) -> Marker:
        begun = Marker(position, secrets.token_hex(8), compact=compact)
        self.write(begun)
        return begun

    def write(self, marker: Marker) -> None:
        """The new note goes in before the old ones go, so that a crash leaves two and never none."""
        fields = asdict(marker)
        if not marker.milliseconds:
            # A release that does not know these fields would refuse the graph.
            del fields["milliseconds"], fields["merged_times"]
        if not marker.compact:
            del fields["compact"]
        note, old = literal(json.dumps(fields)), f"GRAPH <{PUBLICATIONS}> {{ <{self._graph}> {_NOTE} ?old }}"
        self._connection.update(f"INSERT DATA {{ GRAPH <{PUBLICATIONS}> {{ <{self._graph}> {_NOTE} {note} }} }}")
        self._connection.update(f"DELETE {{ {old} }} WHERE {{ {old} FILTER (STR(?old) != {note}) }}")
        if self.read() != marker:
            raise StoreError(
                f"a write for {self._connection.address} was accepted, and does not show at the query endpoint. "
                "Check that --update-url belongs to the same store, and that no other publish is running."
            )


def _parsed(note: str) -> Marker:
    try:
        marker = Marker(**json.loads(note))
        if isinstance(marker.position, str) and isinstance(marker.foreign, int):
            return marker
    except (ValueError, TypeError):
        pass
    return Marker("unreadable", "unknown")


@contextmanager
def published(address: Address, *, for_questions: bool, form: Form = Form.EITHER) -> Iterator[RemoteGraph]:
    """A remote graph at one commit. The exit raises if that changed, so show no result before the block ends."""
    connection = Connection(address)
    store, markers = RemoteGraph(connection), Markers(connection)

    def finds(query: str) -> bool:
        return bool(list(querylib.select(store, f"remote/{query}")))

    marker = markers.read()
    if marker and not marker.finished:
        raise StoreError(f"{address} is incomplete: a publish is under way, or was stopped. `kg publish` finishes it.")
    if not finds("any-triple"):
        raise StoreError(f"{address} is empty, or may not be read. `kg publish` fills it; --graph names another.")
    if form is Form.COMPACT and marker and not marker.compact:
        raise StoreError(f"{address} holds the full form, which has no groups or edge sets. Leave out --compact.")
    if form is Form.FULL and ((marker and marker.compact) or finds("any-group")):
        raise StoreError(
            f"{address} holds the compact form, in which most assertions are not spelled out. "
            "Add --compact to use it as it is, or publish the full form to another graph."
        )
    # Someone may have loaded an export, or several, with the server's own tools.
    if marker is None and for_questions:
        if not finds("any-record"):
            raise StoreError(f"{address} holds no lineage records. `kg publish` sends them; --graph names another.")
        if finds("unsummarised"):
            raise StoreError(f"{address} is not one whole export: its hop summary does not fit its assertions.")
    if marker and marker.milliseconds:
        if marker.merged_times and for_questions:
            raise StoreError(
                f"{address} keeps times only to the millisecond, and has made different times equal. "
                f"Their order can decide an answer, so none is given. {EXACT_TIMES}"
            )
        _LOG.warning("%s keeps times only to the millisecond, so its times are up to 1 ms early.", address)
    yield store
    if markers.read() != marker:
        change = "took in a write" if markers.is_served else "was published to"
        raise StoreError(f"{address} {change} while it was being read, so nothing is answered. Ask again.")
