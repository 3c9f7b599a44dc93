"""The successful writes into datasets, in order of time."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import pyoxigraph as ox

from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.questions.graph import Graph


class Write(NamedTuple):
    at: datetime
    iri: str
    producer: str
    snapshot: str | None
    by_attempt: bool


class Writes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known: dict[DatasetReference, list[Write]] = {}

    def read(self, datasets: Iterable[DatasetReference]) -> None:
        """Fetch those of several datasets in one query."""
        wanted = self._graph.by_iri(d for d in datasets if self._graph.preferred(d) not in self._known)
        self._known.update((dataset, []) for dataset in wanted.values())
        for row in self._graph.rows("writes", dataset=wanted):
            snapshot = row["snapshot"].value if isinstance(row["snapshot"], ox.Literal) else None
            made = parse_time(row["occurred"].value), row["write"].value, row["producer"].value
            self._known[wanted[row["dataset"].value]].append(Write(*made, snapshot, row["task"] is not None))
        for dataset in set(wanted.values()):
            self._known[dataset].sort()

    def into(self, dataset: DatasetReference) -> list[Write]:
        self.read([dataset])
        return self._known[self._graph.preferred(dataset)]

    def last(self, dataset: DatasetReference) -> set[str]:
        """The attempt that wrote it last, and the corrections since."""
        writes = self.into(dataset)
        since = max((write.at for write in writes if write.by_attempt), default=None)
        return {write.producer for write in writes if since is None or write.at >= since}

    def last_before(self, dataset: DatasetReference, moment: datetime, reader: str) -> Write | None:
        earlier = (write for write in self.into(dataset) if write.at <= moment and write.producer != reader)
        return max(earlier, default=None)
