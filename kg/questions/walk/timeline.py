"""The writes into datasets, in order of time, and whether a read saw one of them."""

from collections.abc import Iterable
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

import pyoxigraph as ox

from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.hops import Sighting


class Certainty(IntEnum):
    NO = 0
    POSSIBLE = 1
    SURE = 2


class Write(NamedTuple):
    ended: datetime
    begun: datetime
    producer: str
    snapshot: str | None
    by_attempt: bool


def before(first: Write | Sighting, second: Write | Sighting) -> Certainty:
    """Whether one piece of work was over when another began."""
    if first.producer == second.producer or first.ended <= second.begun:
        return Certainty.SURE
    return Certainty.POSSIBLE if first.begun <= second.ended else Certainty.NO


class Timeline:
    def __init__(self, graph: Graph, *, by_snapshot: bool = False) -> None:
        """In a walk `by_snapshot`, only equal pins make a junction sure."""
        self.graph, self.by_snapshot = graph, by_snapshot
        self._writes: dict[DatasetReference, list[Write]] = {}

    def read(self, datasets: Iterable[DatasetReference]) -> None:
        """Fetch the writes of several datasets in one query."""
        wanted = self.graph.by_iri(d for d in datasets if self.graph.preferred(d) not in self._writes)
        self._writes.update((dataset, []) for dataset in wanted.values())
        for row in self.graph.rows("writes", dataset=wanted):
            snapshot = row["snapshot"].value if isinstance(row["snapshot"], ox.Literal) else None
            times = parse_time(row["occurred"].value), parse_time((row["begun"] or row["occurred"]).value)
            write = Write(*times, row["producer"].value, snapshot, row["task"] is not None)
            self._writes[wanted[row["dataset"].value]].append(write)

    def into(self, dataset: DatasetReference) -> list[Write]:
        self.read([dataset])
        return self._writes[self.graph.preferred(dataset)]

    def last(self, dataset: DatasetReference) -> set[str]:
        """The attempt that wrote it last, and the corrections since."""
        writes = self.into(dataset)
        since = max((write.ended for write in writes if write.by_attempt), default=None)
        return {write.producer for write in writes if since is None or write.ended >= since}

    def saw(self, dataset: DatasetReference, write: Sighting | str, read: Sighting | str) -> Certainty:
        """Whether one edge read what another wrote. The snapshot that a walk starts from stands in for either."""
        written = write if isinstance(write, str) else write.target_snapshot
        pinned = read if isinstance(read, str) else read.source_snapshot
        in_order = Certainty.SURE if isinstance(write, str) or isinstance(read, str) else before(write, read)
        if written is not None and pinned is not None:
            return Certainty.SURE if written == pinned and in_order else Certainty.NO
        if not self.by_snapshot:
            return in_order
        writes = self.into(dataset)
        own = [w for w in writes if (w.snapshot == write if isinstance(write, str) else w.producer == write.producer)]
        if not own:
            # A declaration or a harvest speaks of the dataset at any time.
            return Certainty.NO if written is not None and writes else Certainty.POSSIBLE
        if isinstance(read, str) or (pinned is not None and any(w.snapshot == pinned for w in writes)):
            return Certainty.NO
        earlier = [w for w in writes if w.ended <= read.ended and w.producer != read.producer]
        return Certainty.POSSIBLE if max(earlier, key=lambda w: w[:3], default=None) in own else Certainty.NO
