"""`kg publish`: brings a remote graph to the journal's last commit, and sends only what differs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from typing import NamedTuple

from kg.errors import KgError, StoreError
from kg.index import querylib
from kg.index.implied import parts_of
from kg.index.indexing import mark, position_in
from kg.index.remote.address import DEFAULT, shown
from kg.index.remote.changes import Changes, Ownership, is_lineage
from kg.index.remote.connection import Connection
from kg.index.remote.marker import PUBLICATIONS, Marker
from kg.index.reports import reported_on, reports_on
from kg.index.sorting import sorted_on_disk
from kg.index.stamp import STAMP
from kg.journal.log import Log, Position
from kg.journal.records import Records
from kg.model.edgesets import GROUP
from kg.model.grouping import reachable
from kg.model.results import Result
from kg.rdf.decoding import Decoder
from kg.rdf.expansion import load_groups
from kg.rdf.folding import SUBJECTS
from kg.rdf.terms import LIN
from kg.sparql.protocol import Queryable, Row

_REPLACE = "--graph names another graph; --replace removes the other store's records from this one."


@dataclass(frozen=True)
class Published(Result):
    endpoint: str
    graph: str
    added: int
    removed: int
    """Numbers of triples. Each change was verified by reading it back."""
    head: str
    """The digest at the end of the journal's chain, as in `kg history`."""
    resumed: bool
    """An earlier publish had stopped half way."""
    changed_elsewhere: bool
    """Something else had changed the graph since the last publish, so all of it was compared, and ours restored."""
    foreign: int
    """Triples in the graph that are not ours, and were left alone."""
    milliseconds: bool = False
    """The server has cut times to the millisecond, so they were verified only that far."""
    merged_times: int = 0
    """How many different times the cut has made equal to another. Unless it is 0, the graph answers no question."""


class _State(NamedTuple):
    fingerprint: str | None
    foreign: int


class Publisher:
    def __init__(
        self,
        log: Log,
        local: Queryable,
        connection: Connection,
        *,
        replace: bool = False,
        compact: bool = False,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        """`local` is the graph at the journal's head, in the full form unless `compact`.

        `progress` is told how many subjects have been compared.
        """
        self._address = connection.address
        if self._address.graph in (DEFAULT, PUBLICATIONS):
            raise KgError("a publish needs a named graph of its own: give --graph an IRI, or leave it out")
        self._log, self._local, self._replace = log, local, replace
        self._progress = progress or (lambda _: None)
        self._changes = Changes(connection, mark(log.head), compact=compact)
        self._remote, self._is_ours = self._changes.remote, Ownership(log, local, all_lineage=replace)
        self._both: tuple[Queryable, Queryable] = local, self._remote

    def publish(self, *, quick: bool = False, compare_all: bool = False) -> Published:
        """`quick` leaves out the scans of the whole graph that show whether something else has changed it."""
        changes, marker = self._changes, self._changes.markers.read()
        if changes.markers.is_served:
            raise StoreError(f"{shown(self._address.endpoint)} is the endpoint of `kg serve`, which is read-only.")
        changes.milliseconds = bool(marker and marker.milliseconds)
        since = position_in(self._log, marker.position if marker else None)
        if marker and since is None and not self._replace:
            raise StoreError(
                f"{self._address} was published by another store, or by a later state of this one. "
                f"Nothing was changed. {_REPLACE}"
            )
        if marker and marker.compact != changes.compact:
            if not self._replace:
                raise StoreError(
                    f"{self._address} holds the {'compact' if marker.compact else 'full'} form. Nothing was changed. "
                    "--graph names another graph; --replace changes the form of this one."
                )
            compare_all = True
        state, changed = None, False
        if marker and since and marker.finished and marker.position == mark(since) and not compare_all:
            if self._is_intact(marker, quick):
                state = self._send_commits(marker, since, quick)
            else:
                changed = quick or marker.fingerprint is not None
        state = state or self._compare_all(quick)
        merged = self._merged_times(marker)
        changes.finish(marker, *state, merged)
        return Published(
            endpoint=shown(self._address.endpoint),
            graph=self._address.graph,
            added=changes.added,
            removed=changes.removed,
            head=f"sha256:{self._log.head.chain.hex()}",
            resumed=bool(marker and since and not marker.finished),
            changed_elsewhere=changed,
            foreign=state.foreign,
            milliseconds=changes.milliseconds,
            merged_times=merged,
        )

    def _merged_times(self, last: Marker | None) -> int:
        if not self._changes.milliseconds:
            return 0
        if last and last.finished and not self._changes.begun:
            return last.merged_times
        here, there = (
            int(self._totals(store, "remote/distinct-times", "times")["times"].value) for store in self._both
        )
        return here - there

    def _is_intact(self, last: Marker, quick: bool) -> bool:
        if quick:
            return bool(list(querylib.triples(self._remote, [STAMP])))
        return last.fingerprint is not None and last.fingerprint == self._fingerprint()

    def _send_commits(self, last: Marker, since: Position, quick: bool) -> _State | None:
        """None if the graphs still differ in size afterwards."""
        self._mirror(sorted_on_disk(self._touched_after(since.seq)))
        if since == self._log.head and not self._changes.begun:
            return _State(last.fingerprint, last.foreign)
        state = _State(None if quick else self._fingerprint(), last.foreign)
        return state if self._adds_up(state) else None

    def _touched_after(self, seq: int) -> Iterator[str]:
        """The subjects that later commits may have changed. Only the remote graph still knows an erased edge's ends."""
        yield STAMP
        query = "SELECT DISTINCT name FROM entries WHERE seq > ? AND action IN ('add', 'remove')"
        for part in querylib.parts(name for (name,) in self._log.db.execute(query, (seq,))):
            yield from reachable([*part, *self._spelled_out(part)], self._knock_on)
            if self._changes.compact:
                yield from (node[1:-1] for node in self._stated_with(part))

    def _stated_with(self, records: list[str]) -> Iterator[str]:
        """The nodes whose compact form rests on some records: implied times, and reports that fold or unfold."""
        nodes = {f"<{name}>" for name in records} | reported_on(records, Records(self._log).fetch)
        subjects = [node for node in nodes if node.startswith(SUBJECTS)]
        yield from (*subjects, *parts_of(self._local, subjects))
        for store in self._both:
            yield from reports_on(store, subjects)

    def _spelled_out(self, records: Iterable[str]) -> Iterator[str]:
        """What stands for the groups among some records in the full form. A removed one has left its members."""
        stored = Records(self._log)
        groups = (iri for iri in records if iri.startswith(GROUP) and not self._changes.compact and stored.exists(iri))
        for found in load_groups(Decoder(stored.fetch), groups):
            yield from (part.iri for edge in found.assertions() for part in (edge, edge.source, edge.target))
            yield from (cited.iri for cited in found.group.cited)

    def _knock_on(self, subjects: set[str]) -> Iterator[str]:
        for store in self._both:
            yield from (row["value"].value for row in querylib.select(store, "remote/knock-on", subject=subjects))

    def _compare_all(self, quick: bool) -> _State:
        blank = self._check_strangers()
        subjects = (name for name, _ in groupby(merge(*map(querylib.subjects, self._both))))
        foreign = blank + self._mirror(subjects)
        state = _State(None if quick else self._fingerprint(), foreign)
        if not self._adds_up(state):
            self._changes.markers.begin(mark(self._log.head), compact=self._changes.compact)
            raise StoreError(f"{self._address} changed during the publish, or the server hides triples. Try again.")
        return state

    def _check_strangers(self) -> int:
        """Refuse a graph with another store's lineage, which would mix into answers. Counts blank nodes' triples."""
        blank = list(querylib.select(self._remote, "remote/blank-subjects"))
        if any(row["property"].value.startswith(LIN) for row in blank):
            raise StoreError(f"{self._address} has lineage on blank nodes. Remove it, or name another graph.")
        if not self._replace:
            unknown = (name for name in querylib.subjects(self._remote) if not self._is_ours.knows(f"<{name}>"))
            for part in querylib.parts(unknown):
                if stranger := next(filter(is_lineage, querylib.triples(self._remote, part)), None):
                    raise StoreError(
                        f"{self._address} holds records that this store never had, such as {stranger[0]}. "
                        f"They were left alone. {_REPLACE}"
                    )
        return sum(int(row["triples"].value) for row in blank)

    def _mirror(self, subjects: Iterable[str]) -> int:
        foreign = done = 0
        for part in querylib.parts(subjects):
            foreign += self._changes.mirror(self._local, part, self._is_ours)
            done += len(part)
            self._progress(done)
        return foreign

    def _fingerprint(self) -> str:
        row = self._totals(self._remote, "remote/fingerprint")
        return f"{row['triples'].value}:{row['sum'].value if row['sum'] else ''}"

    def _adds_up(self, state: _State) -> bool:
        if state.fingerprint is None:
            return True
        ours = int(self._totals(self._local, "remote/size")["triples"].value)
        return state.fingerprint.startswith(f"{ours + state.foreign}:")

    def _totals(self, store: Queryable, query: str, count: str = "triples") -> Row:
        rows = list(querylib.select(store, query))
        if len(rows) != 1 or rows[0][count] is None:
            raise StoreError(f"the {count} of {self._address} could not be counted")
        return rows[0]
