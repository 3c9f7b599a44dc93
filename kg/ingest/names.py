"""Lets an authored file name a dataset or a run that is stored, or that came earlier in the same ingest."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property

from kg.importers.formats import derive
from kg.ingest.spool import Spool
from kg.model.references import DatasetReference
from kg.model.runs import Run
from kg.questions.graph import Graph
from kg.rdf.encoding import encode


class KnownNames:
    """Nothing is looked up until a reader asks."""

    def __init__(self, spool: Spool, graph: Callable[[], AbstractContextManager[Graph]] | None) -> None:
        self._spool, self._graph = spool, graph

    def namespaces(self, name: str) -> list[str]:
        return sorted(self._names["dataset", name])

    def run_ids(self, wanted: str) -> list[str]:
        return [wanted] if wanted in self._names["run", wanted] else sorted(self._names["run", wanted])

    @cached_property
    def _names(self) -> dict[tuple[str, str], set[str]]:
        names: dict[tuple[str, str], set[str]] = defaultdict(set)
        if self._graph:
            with self._graph() as graph:
                for dataset in graph.datasets():
                    names["dataset", dataset.name].add(dataset.namespace)
                for row in graph.rows("run-ids"):
                    for name in filter(None, (row["id"], row["external"])):
                        names["run", name.value].add(row["id"].value)
        for unit in (unit for batch in self._spool.batches() for unit in batch):
            for record, _ in encode(derive(sorted(unit.documents, key=lambda d: d.digest)).records):
                if isinstance(record, DatasetReference):
                    names["dataset", record.name].add(record.namespace)
                elif isinstance(record, Run):
                    for name in (record.id, *record.external_id):
                        names["run", name].add(record.id)
        return names
