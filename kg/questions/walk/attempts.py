"""The hops of some attempts, such as a run's. A dbt build has thousands, so a walk reads only those it comes to."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from kg.index import querylib
from kg.model.assertions import LineageAssertion
from kg.model.codes import Granularity
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.hops import Direction, Hop, Place, fold, grain_iris, shared_at
from kg.rdf.terms import LIN
from kg.sparql.protocol import Row

_TARGET_DATASET = f"{LIN}targetDataset"


class AttemptHops:
    def __init__(self, graph: Graph, attempts: Collection[str]) -> None:
        self._graph = graph
        own = list(querylib.select(graph.store, "own/attempt-edges", attempt=attempts))
        self._own = grouped(own, lambda row: row["hop"].value)
        self._at = {
            Direction.UP: grouped(own, lambda row: row["target"].value),
            Direction.DOWN: grouped(own, lambda row: row["source"].value),
        }
        self._groups: dict[str, list[str]] = defaultdict(list)
        """By their edge set."""
        for row in querylib.select(graph.store, "groups/of-attempts", attempt=attempts):
            self._groups[row["set"].value].append(row["group"].value)
        self._hops: dict[str, Hop] = {}

    @property
    def hops(self) -> list[Hop]:
        shared = list(querylib.select(self._graph.store, "groups/members", set=self._groups))
        return self._read({*self._own, *(row["hop"].value for row in shared)}, shared)

    def touching(self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]) -> Iterable[Hop]:
        graph, wanted = self._graph, grain_iris(grains)
        rows = (row for name in graph.by_iri(place.dataset for place in places) for row in self._at[direction][name])
        own = {row["hop"].value for row in rows if row["grain"].value in wanted}
        shared = list(shared_at(graph, places, direction, grains)) if self._groups else []
        found = {row["hop"].value for row in shared if row["set"].value in self._groups}
        # One attempt may have a record of an edge that another has in a group.
        unread = own - found - self._hops.keys() if self._groups else ()
        return self._read(own | found, [*shared, *querylib.select(graph.store, "groups/sets-of", hop=unread)])

    def sources(self, datasets: Iterable[DatasetReference] | None = None) -> set[DatasetReference]:
        """Without `datasets`, those of all the hops."""
        graph, into = self._graph, self._at[Direction.UP]
        if datasets is None:
            rows, sets = [row for own in into.values() for row in own], set(self._groups)
        else:
            names = graph.by_iri(datasets)
            rows = [row for name in names for row in into[name]]
            targeting = graph.rows("referrers", value=names, property=[_TARGET_DATASET]) if self._groups else ()
            sets = {row["record"].value for row in targeting} & self._groups.keys()
        rows += querylib.select(graph.store, "groups/set-sources", set=sets)
        return set(map(graph.preferred, graph.records.load(DatasetReference, {row["source"].value for row in rows})))

    def _read(self, hops: set[str], shared: Iterable[Row]) -> list[Hop]:
        """`shared` has at least the shared edge of each hop that is not read yet, with all its sets."""
        records, new = self._graph.records, hops - self._hops.keys()
        members = {
            (group, row["member"].value)
            for row in shared
            if row["hop"].value in new
            for group in self._groups.get(row["set"].value, ())
        }
        own = records.load(LineageAssertion, [row["record"].value for hop in new for row in self._own.get(hop, ())])
        edges = {edge.iri: edge for edge in (*own, *records.assertions(list(members)))}
        self._hops.update((hop.iri, hop) for hop in fold(edges.values()))
        return sorted(map(self._hops.__getitem__, hops), key=_order)


def _order(hop: Hop) -> tuple[str, ...]:
    return hop.source.dataset.iri, hop.target.dataset.iri, hop.grain, hop.record.iri
