"""When a snapshot was written and read. The store finds that by its version, however long ago it was."""

from collections.abc import Collection
from datetime import datetime

from kg.index.querylib import Term
from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.rdf.terms import literal
from kg.sparql.protocol import Row


class SnapshotTimes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._writes: dict[str, list[Row]] = {}

    def written(self, dataset: DatasetReference, snapshot: str) -> list[datetime]:
        """At least the ends of the writes that made it."""
        if snapshot not in self._writes:
            self._writes[snapshot] = list(self._graph.rows("version-times", version=[Term(literal(snapshot))]))
        names = self._graph.all_names([dataset])
        return [parse_time(row["occurred"].value) for row in self._writes[snapshot] if row["dataset"].value in names]

    def read(self, dataset: DatasetReference, snapshots: Collection[str | None]) -> list[datetime]:
        """At least the first and the last time of the assertions that read some snapshots. None stands for no pin."""
        names, pins = self._graph.all_names([dataset]), [Term(literal(pin)) for pin in snapshots if pin is not None]
        rows = [row for row in self._graph.rows("pinned-reads", version=pins) if row["dataset"].value in names]
        rows += self._graph.rows("unpinned-reads", dataset=names if None in snapshots else ())
        return [parse_time(row[end].value) for row in rows for end in ("earliest", "latest") if row[end]]
