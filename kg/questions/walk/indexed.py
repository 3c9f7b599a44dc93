"""The hops that some definitions expect. A dbt project has thousands, so a walk reads only those it comes to."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from kg.model.codes import Granularity
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.hops import Direction, Hop, Place
from kg.sparql.protocol import Row


class _Link(NamedTuple):
    """The hops between two datasets, by their IRIs: those between columns, or the others."""

    source: str
    target: str
    by_field: bool

    @classmethod
    def of(cls, row: Row) -> "_Link":
        return cls(row["source"].value, row["target"].value, row["field"].value in ("true", "1"))


class IndexedHops:
    def __init__(self, graph: Graph, rows: Iterable[Row], read: Callable[[list[str]], Iterable[Hop]]) -> None:
        """Each row has a `record`, its `source` and `target` dataset, and whether it is at `field` grain.

        `read` makes hops of some of those records.
        """
        self._graph, self._hops_of = graph, read
        self._rows = grouped(rows, _Link.of)
        self._into = grouped(self._rows, lambda link: link.target)
        self._out_of = grouped(self._rows, lambda link: link.source)
        self._hops: dict[_Link, list[Hop]] = {}

    @property
    def hops(self) -> list[Hop]:
        return self._read(self._rows)

    def touching(self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]) -> Iterable[Hop]:
        at = self._into if direction is Direction.UP else self._out_of
        kinds, names = {grain is Granularity.FIELD for grain in grains}, self._graph.by_iri(p.dataset for p in places)
        links = [link for name in names for link in at[name] if link.by_field in kinds]
        return [hop for hop in self._read(links) if hop.grain in grains]

    def sources(self, datasets: Iterable[DatasetReference]) -> set[DatasetReference]:
        graph = self._graph
        links = (link for name in graph.by_iri(datasets) for link in self._into[name])
        return set(map(graph.preferred, graph.records.load(DatasetReference, {link.source for link in links})))

    def _read(self, links: Collection[_Link]) -> list[Hop]:
        new = {row["record"].value: link for link in links if link not in self._hops for row in self._rows[link]}
        self._hops.update((link, []) for link in new.values())
        for hop in self._hops_of(sorted(new)):
            self._hops[new[hop.record.iri]].append(hop)
        return [hop for link in sorted(links) for hop in self._hops[link]]
