"""What a store adds to a check: other pipelines' readers, and the owners, tags and exposures that it knows."""

from collections.abc import Collection, Iterator
from itertools import islice

from kg.check.version import Consumer
from kg.model.codes import Effect
from kg.model.datasets import Tagging
from kg.model.definitions import Component, Definition
from kg.model.references import DatasetReference, Setting
from kg.questions.exposures import exposures_of
from kg.questions.graph import Graph
from kg.questions.owners import owners_now
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.steps import ANY_GRAIN, ColumnSteps, Step, Steps
from kg.questions.walk.timeline import Timeline


class Estate:
    def __init__(self, graph: Graph, inside: Collection[DatasetReference], pipeline: str | None) -> None:
        """`inside` are the datasets that either version builds. For those, the versions know better than the store."""
        self._graph, self._pipeline = graph, pipeline
        self._inside = {graph.preferred(dataset): dataset for dataset in inside}
        hops = CurrentHops(graph)
        self._by_column, self._whole = (
            ColumnSteps(graph, hops, Direction.DOWN),
            Steps(graph, hops, Direction.DOWN, ANY_GRAIN),
        )
        self._readers: dict[DatasetReference, set[DatasetReference]] = {}
        self._counts: dict[DatasetReference, bool] = {}

    def steps(self, places: Collection[Place]) -> Iterator[tuple[Place, Step]]:
        """From each place to what others made of it."""
        graph = self._graph
        own = {place._replace(dataset=graph.preferred(place.dataset)): place for place in places}
        self._find_readers({place.dataset for place in own} - self._readers.keys())
        read = [place for place in own if self._readers[place.dataset]]
        found = self._by_column([p for p in read if p.column]) | self._whole([p for p in read if not p.column])
        for place, steps in found.items():
            yield from ((own[place], step) for step in steps if step.to.dataset in self._readers[place.dataset])

    def _find_readers(self, datasets: set[DatasetReference]) -> None:
        graph, names = self._graph, self._graph.by_iri(datasets)
        self._readers.update((dataset, set()) for dataset in datasets)
        rows = list(graph.rows("target-datasets", source=names))
        targets = {
            found.iri: found for found in graph.records.load(DatasetReference, {r["target"].value for r in rows})
        }
        for row in rows:
            if self._is_anothers(target := graph.preferred(targets[row["target"].value])):
                self._readers[names[row["source"].value]].add(target)

    def _is_anothers(self, dataset: DatasetReference) -> bool:
        """False for a dropped table, and for one that this project once built, or builds for another target."""
        if dataset in self._inside:
            return False
        if dataset not in self._counts:
            graph = self._graph
            components = graph.linking(Component, "expected_output", graph.by_iri([dataset]))
            definitions = graph.records.load(Definition, {component.in_definition for component in components})
            last = islice(Timeline(graph).writes.backwards(dataset), 1)
            is_dropped = any(
                write.effect is Effect.DROP and write.record.certain and not write.moved_to for write in last
            )
            self._counts[dataset] = not is_dropped and all(found.pipeline != self._pipeline for found in definitions)
        return self._counts[dataset]

    def owners(self, datasets: Collection[DatasetReference]) -> dict[DatasetReference, set[str]]:
        owners = owners_now(self._graph, [self._graph.preferred(dataset) for dataset in datasets])
        return {dataset: set(owners.get(self._graph.preferred(dataset), ())) for dataset in datasets}

    def consumers(self, datasets: Collection[DatasetReference]) -> Iterator[Consumer]:
        """Those that other projects declare."""
        graph = self._graph
        for exposure, used in exposures_of(graph, {graph.preferred(dataset) for dataset in datasets}).items():
            definition = graph.records.one(Definition, exposure.in_definition)
            if definition is None or definition.pipeline != self._pipeline:
                uses = [self._inside.get(dataset, dataset) for dataset in used]
                yield Consumer(exposure.name, exposure.classification, exposure.owner, uses)

    def tags(self) -> Iterator[tuple[DatasetReference, str | None, Setting]]:
        graph = self._graph
        standing = {row["tagging"].value for row in graph.rows("taggings") if row["standing"]}
        for tagging in graph.records.load(Tagging, standing):
            for dataset in graph.names(tagging.tags.dataset):
                yield dataset, tagging.tags.field_name, tagging.tag
