"""The steps on from a place: hops, under the names that their tables had, and across a change of grain."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.codes import Granularity
from kg.model.columns import may_overlap
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.columns import HopColumns
from kg.questions.walk.detail import Across, Coarse, Detail
from kg.questions.walk.hops import Direction, Hop, Hops, Place
from kg.questions.walk.naming import NamedHops

DATASETS, FIELDS, ANY_GRAIN = (Granularity.DATASET,), (Granularity.FIELD,), tuple(Granularity)
_TABLES = (Granularity.DATASET, Granularity.PARTITION)


class Step(NamedTuple):
    """A hop, between the two places that a walk crosses it from and to."""

    near: Place
    hop: Hop
    to: Place
    evidenced: bool
    across: Across | None = None

    def by_other_name(self, near: Place) -> "Step":
        return self._replace(near=near, evidenced=False, across=Across.OTHER_NAME)


class Steps:
    """At field grain a place is a column. At any other, or at several, it is a dataset."""

    def __init__(self, graph: Graph, hops: Hops, direction: Direction, grains: Sequence[Granularity]) -> None:
        self.graph, self.direction, self.grains = graph, direction, grains
        self.hops = NamedHops(graph, hops)

    def __call__(self, places: Collection[Place]) -> dict[Place, list[Step]]:
        preferred, direction, by_field = self.graph.preferred, self.direction, self.grains == FIELDS
        at: dict[Place, list[Hop]] = defaultdict(list)
        anywhere: dict[Place, list[Hop]] = defaultdict(list)
        for hop in _in_order(self.hops.touching(places, direction, self.grains)):
            near = hop.near(direction)
            at[Place(preferred(near.dataset), near.field_name)].append(hop)
            anywhere[Place(preferred(near.dataset))].append(hop)

        def step(place: Place, hop: Hop) -> Step:
            far = hop.far(direction)
            return Step(place, hop, Place(preferred(far.dataset), far.field_name if by_field else None), hop.evidenced)

        # An edge that steers a whole table bears on each of its columns.
        found = {p: anywhere[p] if p.column is None else at[p] + at[Place(p.dataset)] for p in places}
        return {place: [step(place, hop) for hop in hops] for place, hops in found.items()}


class ColumnSteps(Steps):
    """Steps by columns that go on where a write has edges only for whole tables."""

    def __init__(self, graph: Graph, hops: Hops, direction: Direction) -> None:
        super().__init__(graph, hops, direction, FIELDS)
        self._whole: dict[DatasetReference, list[Coarse]] = {}
        self._columns, self._fed = HopColumns(graph, direction), HopColumns(graph, Direction.UP)
        self.linked: set[DatasetReference] = set()
        """The datasets from which an edge between whole tables leads on."""

    def __call__(self, places: Collection[Place]) -> dict[Place, list[Step]]:
        alike = self._columns.alike([place for place in places if place.column])
        named = super().__call__({*places, *(other for others in alike.values() for other in others)})
        self._read({place.dataset for place in places} - self._whole.keys())
        found = {}
        for place in places:
            steps = named[place] + [
                step.by_other_name(place)
                for other in alike.get(place, ())
                for step in named[other]
                if step.hop.near(self.direction).field_name
            ]
            found[place] = [*steps, *self._coarse_steps(place, named[place])]
        return found

    def _coarse_steps(self, place: Place, named: list[Step]) -> Iterator[Step]:
        up = self.direction is Direction.UP
        explained = up and place.column and any(step.hop.target.field_name for step in named)
        for hop, across, in_part, columns in self._whole[place.dataset]:
            far = self.graph.preferred(hop.far(self.direction).dataset)
            if columns and not up:
                yield from (Step(place, hop, Place(far, column), False, across) for column in columns)
            elif columns:
                if place.column is None or any(may_overlap(place.column, column) for column in columns):
                    yield Step(place, hop, Place(far), False, across)
            elif not (in_part and explained):
                # A write that reads its own table, as a correction does, is taken to keep each column in its place.
                to = Place(far, place.column if across is Across.RENAME or far == place.dataset else None)
                yield Step(place, hop, to, hop.evidenced and across is Across.RENAME, across)

    def _read(self, datasets: set[DatasetReference]) -> None:
        graph, direction = self.graph, self.direction
        self._whole.update((dataset, []) for dataset in datasets)
        touching = self.hops.touching([Place(dataset) for dataset in datasets], direction, _TABLES)
        hops = _in_order(hop for hop in touching if graph.preferred(hop.near(direction).dataset) in datasets)
        self.linked.update(graph.preferred(hop.near(direction).dataset) for hop in hops)
        asserted = [hop for hop in hops if isinstance(hop.record, LineageAssertion)]
        lacking = Detail(graph, asserted, self._fed).lacking()
        for coarse in (*lacking, *self._intended(set(hops) - set(asserted))):
            self._whole[graph.preferred(coarse.hop.near(direction).dataset)].append(coarse)

    def _intended(self, hops: Collection[Hop]) -> Iterator[Coarse]:
        fields = self.hops.touching([Place(self.graph.preferred(h.target.dataset)) for h in hops], Direction.UP, FIELDS)
        detailed = {(hop.source.dataset, hop.target.dataset) for hop in fields}
        for hop in _in_order(hops):
            if (hop.source.dataset, hop.target.dataset) not in detailed:
                yield Coarse(hop)


def steps_at(graph: Graph, hops: Hops, direction: Direction, grains: Sequence[Granularity]) -> Steps:
    return ColumnSteps(graph, hops, direction) if grains == FIELDS else Steps(graph, hops, direction, grains)


def _in_order(hops: Iterable[Hop]) -> list[Hop]:
    return sorted(hops, key=lambda hop: (not hop.evidenced, hop.iri))
