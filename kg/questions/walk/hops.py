"""Hops: repeats of an edge folded into one. They come from the index's summary, from one run, or from intent."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum
from typing import NamedTuple, Protocol

from kg.index import querylib
from kg.index.members import LastUse
from kg.index.querylib import Term
from kg.index.series import Series, is_long
from kg.model.assertions import LineageAssertion, carries_values, grain_of, hop_iri
from kg.model.codes import Granularity, Mode
from kg.model.definitions import ExpectedDerivation
from kg.model.edgesets import groups_of
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.model.times import parse_time
from kg.questions.graph import FEW, Graph
from kg.questions.walk.order import BEGINNING, END
from kg.rdf.ontology import code_term, facts
from kg.rdf.terms import LIN, literal
from kg.sparql.protocol import Row


class Direction(Enum):
    UP = "to"
    DOWN = "from"


class Place(NamedTuple):
    """A dataset under its preferred name. At field grain, no column means every column."""

    dataset: DatasetReference
    column: str | None = None

    def at(self, snapshot: str | None = None) -> Endpoint:
        return self.dataset.at(snapshot, self.column)


class Sighting(NamedTuple):
    """One assertion of a hop."""

    edge: str
    producer: str
    begun: datetime
    ended: datetime
    source_snapshot: str | None
    target_snapshot: str | None

    @classmethod
    def of(cls, edge: LineageAssertion) -> "Sighting":
        begun = edge.not_before or edge.occurred_at
        return cls(edge.iri, edge.produced_by, begun, edge.occurred_at, edge.source.snapshot, edge.target.snapshot)


@dataclass(eq=False)
class Hop:
    iri: str
    record: LineageAssertion | ExpectedDerivation
    """The latest assertion, or what is expected."""
    source: Endpoint
    target: Endpoint
    mode: Mode
    evidenced: bool
    seen: int = 0
    sightings: set[Sighting] = field(default_factory=set)
    """Those read so far. Most questions are settled by the latest."""
    read_since: datetime = END
    """All the sightings from this time on have been read."""
    makers: Collection[str] | None = None
    """Where given, only the assertions of these producers count. They are named as by `groups_of`."""

    @classmethod
    def asserted(cls, iri: str, latest: LineageAssertion, seen: int) -> "Hop":
        evidenced = facts(latest.capture_method).evidenced
        ends = latest.source, latest.target
        return cls(iri, latest, *ends, latest.dependency_mode, evidenced, seen, {Sighting.of(latest)})

    @classmethod
    def intended(cls, expected: ExpectedDerivation) -> "Hop":
        ends = expected.expected_source, expected.expected_target
        return cls(expected.iri, expected, *ends, expected.expected_mode, evidenced=False)

    @property
    def grain(self) -> Granularity:
        return grain_of(self.source, self.target)

    @property
    def carries_values(self) -> bool:
        rule = self.record.inference_rule if isinstance(self.record, LineageAssertion) else None
        return carries_values(self.mode, rule)

    def add(self, sighting: Sighting) -> None:
        if self.makers is None or groups_of(sighting.producer) in self.makers:
            self.sightings.add(sighting)

    def near(self, direction: Direction) -> Endpoint:
        return self.target if direction is Direction.UP else self.source

    def far(self, direction: Direction) -> Endpoint:
        return self.source if direction is Direction.UP else self.target


class Hops(Protocol):
    def touching(self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]) -> Iterable[Hop]:
        """At least the hops of these grains whose near end is at one of the places."""

    def sources(self, datasets: Iterable[DatasetReference]) -> set[DatasetReference]:
        """The datasets from which a hop of any grain leads into these. The hops need not be read for it."""


class Listing(Hops, Protocol):
    @property
    def hops(self) -> list[Hop]:
        """All of them."""


def fold(edges: Iterable[LineageAssertion]) -> list[Hop]:
    hops = []
    for iri, group in grouped(edges, hop_iri).items():
        hops.append(Hop.asserted(iri, max(group, key=lambda edge: (edge.occurred_at, edge.iri)), len(group)))
        hops[-1].sightings.update(map(Sighting.of, group))
    return hops


class ListedHops:
    """Hops that are all at hand."""

    def __init__(self, graph: Graph, hops: Iterable[Hop]) -> None:
        self._graph, self.hops = graph, list(hops)
        self._up = grouped(self.hops, lambda hop: graph.preferred(hop.target.dataset))
        self._down = grouped(self.hops, lambda hop: graph.preferred(hop.source.dataset))

    def touching(self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]) -> Iterable[Hop]:
        at = self._up if direction is Direction.UP else self._down
        return [hop for dataset in {place.dataset for place in places} for hop in at[dataset] if hop.grain in grains]

    def sources(self, datasets: Iterable[DatasetReference]) -> set[DatasetReference]:
        return {self._graph.preferred(hop.source.dataset) for dataset in datasets for hop in self._up[dataset]}


class JoinedHops:
    def __init__(self, *parts: Listing) -> None:
        self._parts = parts

    @property
    def hops(self) -> list[Hop]:
        return [hop for part in self._parts for hop in part.hops]

    def touching(self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]) -> Iterable[Hop]:
        return [hop for part in self._parts for hop in part.touching(places, direction, grains)]

    def sources(self, datasets: Iterable[DatasetReference]) -> set[DatasetReference]:
        datasets = list(datasets)
        return {source for part in self._parts for source in part.sources(datasets)}


def grain_iris(grains: Iterable[Granularity]) -> set[str]:
    return {code_term(grain)[1:-1] for grain in grains}


def _columns(graph: Graph, places: Collection[Place], direction: Direction) -> set[str]:
    """The endpoints of those places that are columns. An edge that steers a whole table bears on each column of it."""
    return {
        name.at(column=column).iri
        for place in places
        if place.column is not None
        for name in graph.names(place.dataset)
        for column in ([place.column, None] if direction is Direction.UP else [place.column])
    }


def _any_partition_hop(graph: Graph) -> bool:
    return any(graph.rows("any-partition-hop"))


def shared_at(
    graph: Graph, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]
) -> Iterator[Row]:
    """The rows of `groups/hops` for the shared edges of these grains whose near end is at one of the places."""
    side, tables = f"{LIN}hop{direction.value.title()}", {place.dataset for place in places if place.column is None}

    def select(nodes: Collection[str], link: str, wanted: Collection[Granularity]) -> Iterator[Row]:
        if wanted:
            yield from querylib.select(graph.store, "groups/hops", node=nodes, side=[link], grain=grain_iris(wanted))

    yield from select(_columns(graph, places, direction), side, grains)
    # A table has many more edges between columns than edges as a whole, and these are found without passing those.
    wholes = {name.at().iri for dataset in tables for name in graph.names(dataset)}
    yield from select(wholes, side, {Granularity.DATASET}.intersection(grains))
    finer = set(grains) - {Granularity.DATASET}
    if tables and Granularity.PARTITION in finer and not graph.shared(_any_partition_hop):
        finer.remove(Granularity.PARTITION)
    yield from select(graph.by_iri(tables), f"{side}Dataset", finer)


def _on_own_hops(graph: Graph) -> set[str] | None:
    rows = list(querylib.select(graph.store, "own/some-hops"))
    return {row[end].value for row in rows for end in ("source", "target")} if len(rows) < FEW else None


def with_own_hops(graph: Graph, datasets: Collection[str]) -> Collection[str]:
    """At least those of some datasets that are on a hop outside groups. Most stores have few such hops, or none."""
    known = graph.shared(_on_own_hops) if datasets else None
    return datasets if known is None else known.intersection(datasets)


class CurrentHops:
    """All current assertions, through the summary, so that the cost does not follow their history."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._hops: dict[str, Hop] = {}

    def touching(self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]) -> Iterable[Hop]:
        graph, wanted = self._graph, grain_iris(grains)
        datasets = with_own_hops(graph, graph.by_iri(place.dataset for place in places if place.column is None))
        columns = [
            place
            for place in places
            if place.column is not None and with_own_hops(graph, graph.by_iri([place.dataset]))
        ]
        rows = [
            *graph.rows(f"hops-{direction.value}-dataset", node=datasets),
            *graph.rows(f"hops-{direction.value}-column", node=_columns(graph, columns, direction)),
        ]
        own = [row for row in rows if row["grain"].value in wanted]
        return self._read(own, self._shared_at(places, direction, grains))

    def _shared_at(
        self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]
    ) -> Iterable[tuple[str, LineageAssertion, int]]:
        return self._of_sets(shared_at(self._graph, places, direction, grains))

    def _of_sets(self, rows: Iterable[Row]) -> Iterable[tuple[str, LineageAssertion, int]]:
        return self._graph.records.hops(list(map(LastUse.of, rows)))

    @property
    def hops(self) -> list[Hop]:
        graph = self._graph
        shared = self._of_sets(querylib.select(graph.store, "groups/shared-edges"))
        return self._read(list(graph.rows("all-hops")), shared)

    def _read(self, rows: Sequence[Row], shared: Iterable[tuple[str, LineageAssertion, int]]) -> list[Hop]:
        """Join what the summary has of some hops to what their edge sets have."""
        latest = {row["latest"].value: row for row in rows}
        own = self._graph.records.load(LineageAssertion, latest)
        parts = [(latest[edge.iri]["hop"].value, edge, int(latest[edge.iri]["seen"].value)) for edge in own]
        by_hop = grouped([*parts, *shared], lambda part: part[0])
        for iri in by_hop.keys() - self._hops.keys():
            last = max((edge for _, edge, _ in by_hop[iri]), key=lambda edge: (edge.occurred_at, edge.iri))
            self._hops[iri] = Hop.asserted(iri, last, sum(seen for *_, seen in by_hop[iri]))
        return [self._hops[iri] for iri in by_hop]

    def sources(self, datasets: Iterable[DatasetReference]) -> set[DatasetReference]:
        graph = self._graph
        return set(
            map(
                graph.preferred,
                graph.load(DatasetReference, "source-datasets", "source", target=graph.by_iri(datasets)),
            )
        )


def read_history(graph: Graph, hops: Iterable[Hop], since: datetime = BEGINNING, before: datetime = END) -> bool:
    """Read the sightings of these hops between two times, and later ones that lasted long. False if all are read."""
    wanted = [hop for hop in dict.fromkeys(hops) if len(hop.sightings) < hop.seen and since < hop.read_since]
    by_iri = grouped(wanted, lambda hop: hop.iri)
    period = {} if since == BEGINNING else {"since": [Term(literal(since))]}
    later = querylib.select(graph.store, "answers/sightings", hop=_maybe_own(graph, wanted), **period)
    rows = [row for row in later if before == END or _times(row)[1] < before or is_long(*_times(row))]
    known = min(before, max((hop.read_since for hop in wanted), default=END))
    members = graph.records.of_hops(by_iri, since if period else None, None if known == END else known)
    found = [(iri, Sighting.of(edge)) for iri, edge in members]
    ends = {row[end].value for row in rows for end in ("source", "target")}
    snapshots: dict[str, str | None] = {end.iri: end.snapshot for end in graph.records.load(Endpoint, ends)}
    for row in rows:
        pins = snapshots.get(row["source"].value), snapshots.get(row["target"].value)
        found.append((row["hop"].value, Sighting(row["edge"].value, row["producer"].value, *_times(row), *pins)))
    for iri, sighting in found:
        for hop in by_iri[iri]:
            hop.add(sighting)
    for hop in wanted:
        hop.read_since = since if before >= hop.read_since else hop.read_since
    return bool(wanted)


def _maybe_own(graph: Graph, hops: Iterable[Hop]) -> list[str]:
    """At least those with assertions outside groups."""
    asserted = {hop.iri: hop.record for hop in hops if isinstance(hop.record, LineageAssertion)}
    return [iri for iri, edge in asserted.items() if with_own_hops(graph, [edge.target.dataset.iri])]


def _times(row: Row) -> tuple[datetime, datetime]:
    return parse_time((row["begun"] or row["occurred"]).value), parse_time(row["occurred"].value)


def sighting_times(graph: Graph, hop: Hop, moment: datetime, number: int) -> list[datetime]:
    """When its assertions were made, in order: at least so many on either side of a moment. None is read for that."""
    if len(hop.sightings) >= hop.seen:
        return sorted(sighting.ended for sighting in hop.sightings)
    sets = {row["set"].value for row in graph.records.sets_of([hop.iri])}
    own = (_times(row)[1] for row in querylib.select(graph.store, "answers/sightings", hop=_maybe_own(graph, [hop])))
    return sorted([*own, *graph.records.recent.times_near(Series.GROUPS, sets, moment, number)])


def narrowed(graph: Graph, hop: Hop, sightings: Collection[Sighting]) -> Hop:
    """The hop as if it had only these sightings."""
    latest = max(sightings, key=lambda sighting: (sighting.ended, sighting.edge))
    [record] = graph.records.load(LineageAssertion, [latest.edge])
    return replace(hop, record=record, seen=len(sightings), sightings=set(sightings))
