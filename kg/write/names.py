"""Lets an authored file name a dataset or a run that is stored, or that came earlier in the same ingest."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property

from kg.model.assertions import LineageAssertion
from kg.model.record import Record
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import Run
from kg.questions.explain import matching_ids
from kg.questions.graph import Graph
from kg.rdf.encoding import encode
from kg.sources.registry import derive
from kg.write.spool import Spool


class KnownNames:
    """Nothing is looked up until a reader asks."""

    def __init__(self, spool: Spool, graph: Callable[[], AbstractContextManager[Graph]] | None) -> None:
        self._spool, self._graph = spool, graph
        self._derived: set[str] = set()

    def namespaces(self, name: str) -> list[str]:
        return sorted(self._look_up("dataset", name))

    def datasets(self) -> list[DatasetReference]:
        self._catch_up()
        named = ((name, found) for (kind, name), found in self._names.items() if kind == "dataset")
        return [DatasetReference(namespace, name) for name, namespaces in named for namespace in namespaces]

    def columns(self, namespace: str, name: str) -> list[str]:
        dataset = DatasetReference(namespace, name)
        found = set(self._look_up("column", dataset.iri))
        if self._graph:
            with self._graph() as graph:
                found.update(graph.columns(dataset))
        return sorted(found)

    def run_ids(self, wanted: str) -> list[str]:
        found = self._look_up("run", wanted)
        return [wanted] if wanted in found else sorted(found)

    def edge_ids(self, start: str) -> list[str]:
        if self._graph is None:
            return []
        with self._graph() as graph:
            return [edge.iri for edge in graph.records.load(LineageAssertion, matching_ids(graph, start))]

    def _look_up(self, kind: str, name: str) -> set[str]:
        self._catch_up()
        return self._names[kind, name]

    def _catch_up(self) -> None:
        if len(self._derived) < self._spool.size:
            for unit in (unit for batch in self._spool.batches() for unit in batch):
                if not self._derived.issuperset(digests := [document.digest for document in unit.documents]):
                    self._derived.update(digests)
                    self._learn(derive(sorted(unit.documents, key=lambda document: document.digest)).records)

    def _learn(self, records: list[Record]) -> None:
        for record, _ in encode(records):
            if isinstance(record, DatasetReference):
                self._names["dataset", record.name].add(record.namespace)
            elif isinstance(record, Endpoint) and record.field_name:
                self._names["column", record.dataset.iri].add(record.field_name)
            elif isinstance(record, Run):
                for name in (record.id, *record.external_id):
                    self._names["run", name].add(record.id)

    @cached_property
    def _names(self) -> dict[tuple[str, str], set[str]]:
        """It starts as what the store holds."""
        names: dict[tuple[str, str], set[str]] = defaultdict(set)
        if self._graph:
            with self._graph() as graph:
                for dataset in graph.datasets():
                    names["dataset", dataset.name].add(dataset.namespace)
                for row in graph.rows("run-ids"):
                    for name in filter(None, (row["id"], row["external"])):
                        names["run", name.value].add(row["id"].value)
        return names
