"""Whether anything at all, however weak, leads from a source to a table that a perimeter does not vouch for."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import pairwise

from kg.model.assertions import Tombstone
from kg.model.grouping import grouped, reachable
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs
from kg.questions.standing.hazards import Hazards
from kg.questions.standing.makers import Makers
from kg.questions.standing.renames import all_moves
from kg.questions.walk.hops import CurrentHops
from kg.questions.walk.writes import Writes


class Outside:
    """It goes by whole tables, at any time: outside a perimeter, neither columns nor times are complete."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._feeders: dict[DatasetReference, set[DatasetReference]] = {}

    def ancestors(self, dataset: DatasetReference) -> set[DatasetReference]:
        """The tables that may have fed it. It is among them only if it lies on a cycle."""
        return reachable(list(self.feeding([dataset])), self.feeding)

    def lookalikes(self, dataset: DatasetReference) -> set[DatasetReference]:
        """Other names that may stand for it: in another spelling or case, or with fewer or more qualifiers."""
        return self._lookalikes.get(dataset, set())

    def feeding(self, datasets: Collection[DatasetReference]) -> Iterator[DatasetReference]:
        for dataset in datasets:
            if dataset not in self._feeders:
                self._feeders[dataset] = set(self._feeders_of(dataset))
            yield from self._feeders[dataset]

    def _feeders_of(self, dataset: DatasetReference) -> Iterator[DatasetReference]:
        graph = self._graph
        hazards, makers = graph.shared(Hazards), graph.shared(Makers)
        yield from CurrentHops(graph).sources([dataset])
        expected = graph.load(DatasetReference, "expected-sources", "source", target=graph.by_iri([dataset]))
        yield from map(graph.preferred, expected)
        yield from self.lookalikes(dataset) | self._hidden.get(dataset, set())
        # Work that read a table may have used it, whether or not an edge says so.
        hazards.read([dataset])
        producers = [hazard.span.producer for hazard in (*hazards.failures(dataset), *hazards.unfinished(dataset))]
        producers += (write.producer for write in graph.shared(Writes).into(dataset) if not write.moved_to)
        makers.read(producers)
        yield from (read for producer in producers for read in makers.inputs(producer))

    @cached_property
    def _hidden(self) -> dict[DatasetReference, set[DatasetReference]]:
        """The links that no current edge shows."""
        graph = self._graph
        links = [(stone.source_dataset, stone.target_dataset) for stone in graph.all(Tombstone)]
        links += ((a, b) for segment in graph.shared(Hazards).segments for a in segment.entry for b in segment.exit)
        # A view can follow a renamed table, and a shared name can stand for any of its places.
        both_ways = [*all_moves(graph), *((name, p) for name, places in graph.naming.shared.items() for _, p in places)]
        both_ways += self._namesakes()
        found = defaultdict(set)
        for source, target in (*links, *both_ways, *((b, a) for a, b in both_ways)):
            if graph.preferred(source) != graph.preferred(target):
                found[graph.preferred(target)].add(graph.preferred(source))
        return dict(found)

    def _namesakes(self) -> Iterator[tuple[DatasetReference, DatasetReference]]:
        """Once a schema was renamed, a table may be one that had the same last name in another."""
        graph = self._graph
        is_logged = any(call.record.operation == "move" for call in graph.shared(Logs).unseen)
        if is_logged or any(graph.rows("any-moved-schema")):
            groups = grouped(graph.datasets(), lambda d: (d.namespace, d.name.rpartition(".")[2].casefold()))
            yield from (pair for group in groups.values() for pair in pairwise(group))

    @cached_property
    def _lookalikes(self) -> dict[DatasetReference, set[DatasetReference]]:
        graph, datasets = self._graph, self._graph.datasets()
        folded = defaultdict(list)
        for dataset in datasets:
            folded[dataset.namespace, dataset.name.casefold()].append(dataset)
        pairs = [(one, other) for group in graph.lookalike_places for one in group for other in group]
        for dataset in datasets:
            parts = dataset.name.casefold().split(".")
            endings = ((dataset.namespace, ".".join(parts[start:])) for start in range(len(parts)))
            pairs += ((dataset, other) for ending in endings for other in folded.get(ending, ()))
        found = defaultdict(set)
        for one, other in (map(graph.preferred, pair) for pair in pairs):
            if one != other:
                found[one].add(other)
                found[other].add(one)
        return dict(found)
