"""The steps on from a place: hops, under the names that their tables had, and across a change of grain."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.codes import CaptureMethod, DescriptionKind, EvidenceKind, Granularity
from kg.model.columns import may_overlap
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.columns import HopColumns
from kg.questions.walk.hops import Direction, Hop, Hops, Place, Sighting, narrowed, read_history
from kg.questions.walk.naming import NamedHops
from kg.questions.walk.unparsed import Unparsed
from kg.rdf.ontology import code_term

DATASETS, FIELDS, ANY_GRAIN = (Granularity.DATASET,), (Granularity.FIELD,), tuple(Granularity)
_TABLES = (Granularity.DATASET, Granularity.PARTITION)


class Across(Enum):
    """How a walk by columns crosses an edge that does not name its column."""

    RENAME = auto()
    """Each column goes along under its own name."""
    UNKNOWN_COLUMNS = auto()
    """The write does not say which columns it used, so any of them is possible."""
    OTHER_NAME = auto()
    """The edge names the column in another case, the struct that it is in, or one of its fields."""


class Step(NamedTuple):
    """A hop, between the two places that a walk crosses it from and to."""

    near: Place
    hop: Hop
    to: Place
    evidenced: bool
    across: Across | None = None

    def by_other_name(self, near: Place) -> "Step":
        return self._replace(near=near, evidenced=False, across=Across.OTHER_NAME)


class _Coarse(NamedTuple):
    """A hop between whole tables, for which edges between columns do not account in full."""

    hop: Hop
    across: Across = Across.UNKNOWN_COLUMNS
    in_part: bool = False
    """Its writes do name some columns."""
    columns: tuple[str, ...] = ()
    """Where given, the only columns of the target that are unaccounted for."""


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
        self._whole: dict[DatasetReference, list[_Coarse]] = {}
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
        lacking = _Detail(graph, asserted, self._fed).lacking()
        for coarse in (*lacking, *self._intended(set(hops) - set(asserted))):
            self._whole[graph.preferred(coarse.hop.near(direction).dataset)].append(coarse)

    def _intended(self, hops: Collection[Hop]) -> Iterator[_Coarse]:
        fields = self.hops.touching([Place(self.graph.preferred(h.target.dataset)) for h in hops], Direction.UP, FIELDS)
        detailed = {(hop.source.dataset, hop.target.dataset) for hop in fields}
        for hop in _in_order(hops):
            if (hop.source.dataset, hop.target.dataset) not in detailed:
                yield _Coarse(hop)


def steps_at(graph: Graph, hops: Hops, direction: Direction, grains: Sequence[Granularity]) -> Steps:
    return ColumnSteps(graph, hops, direction) if grains == FIELDS else Steps(graph, hops, direction, grains)


def _in_order(hops: Iterable[Hop]) -> list[Hop]:
    return sorted(hops, key=lambda hop: (not hop.evidenced, hop.iri))


class _Detail:
    """Finds the assertions between whole tables for which no edges between columns account."""

    def __init__(self, graph: Graph, hops: Sequence[Hop], fed: HopColumns) -> None:
        self._graph, self._hops, self._fed = graph, hops, fed
        self._seen: dict[tuple[DatasetReference, DatasetReference], int] = defaultdict(int)
        self._pairs: set[tuple[str, DatasetReference, DatasetReference]] = set()
        self._with_values: set[tuple[str, DatasetReference]] = set()
        self._unparsed = graph.shared(Unparsed)

    def _target(self, hop: Hop) -> DatasetReference:
        return self._ends(hop)[1]

    def _ends(self, hop: Hop) -> tuple[DatasetReference, DatasetReference]:
        """As the assertion names them, and not as a later rename or a shared name resolves them."""
        assert isinstance(hop.record, LineageAssertion)
        return self._graph.preferred(hop.record.source.dataset), self._graph.preferred(hop.record.target.dataset)

    def lacking(self) -> Iterator[_Coarse]:
        graph = self._graph
        pairs, unparsed = graph.moves, self._unparsed.among(map(self._target, self._hops))
        # Our own parse names every column that it has no gap for. `count(*)` uses none.
        reported = [hop for hop in self._hops if not is_our_parse(hop)]
        self._learn("column-hops", reported)
        seen = {ends: sum(hop.seen for hop in same) for ends, same in grouped(reported, self._ends).items()}
        doubtful = {hop for hop in reported if not self._always_detailed(hop, seen[self._ends(hop)])}
        self._learn("column-producers", [hop for hop in doubtful if self._seen[self._ends(hop)]])
        hops = [h for h in self._hops if h in doubtful or self._ends(h) in pairs or self._target(h) in unparsed]
        plain = {h for h in doubtful if not self._seen[self._ends(h)] and self._ends(h) not in pairs}
        alike = self._unparsed.alike([h for h in hops if h not in doubtful and self._ends(h) not in pairs])
        read_history(graph, (hop for hop in hops if hop not in plain and hop not in alike))
        for hop in hops:
            if hop in plain:
                yield _Coarse(hop)
                continue
            if hop in alike:
                yield from [] if (columns := alike[hop]) is None else [_Coarse(hop, in_part=True, columns=columns)]
                continue
            kinds: dict[tuple[Across, bool, tuple[str, ...]], list[Sighting]] = defaultdict(list)
            for sighting in hop.sightings:
                made = sighting.producer, *self._ends(hop)
                if sighting.producer in pairs.get(self._ends(hop), ()):
                    kinds[Across.RENAME, False, ()].append(sighting)
                elif hop in doubtful and not self._is_detailed(*made):
                    kinds[Across.UNKNOWN_COLUMNS, False, ()].append(sighting)
                elif (columns := self._unparsed.columns(sighting.producer, self._target(hop))) is not None:
                    kinds[Across.UNKNOWN_COLUMNS, True, columns].append(sighting)
            for kind, sightings in sorted(kinds.items(), key=lambda item: (item[0][0].value, *item[0][1:])):
                yield _Coarse(narrowed(graph, hop, sightings), *kind)
        yield from self._never_fed([hop for hop in reported if hop not in plain and self._ends(hop) not in pairs])

    def _never_fed(self, hops: list[Hop]) -> Iterator[_Coarse]:
        """A reporter that lists no columns may have filled those which others know of, and into which no edge leads."""
        graph, targets = self._graph, self._graph.by_iri(map(self._target, hops))
        rows = graph.rows("column-listers", dataset=targets, kind=[code_term(DescriptionKind.COLUMNS)[1:-1]])
        listers = {(targets[row["dataset"].value], row["reporter"].value) for row in rows}
        unlisted = [
            hop
            for hop in hops
            if isinstance(hop.record, LineageAssertion)
            and (self._target(hop), hop.record.captured_by.iri) not in listers
        ]
        self._fed.read(map(self._target, unlisted))
        for target, own in grouped(unlisted, self._target).items():
            if columns := tuple(c for c in graph.columns(target) if not self._fed.overlapping(Place(target, c))):
                yield from (_Coarse(hop, in_part=True, columns=columns) for hop in own)

    def _learn(self, query: str, hops: Collection[Hop]) -> None:
        names = self._graph.by_iri(end for hop in hops for end in self._ends(hop))
        for row in self._graph.rows(query, target=self._graph.by_iri(map(self._target, hops))):
            producer, source, target = row["producer"].value, names.get(row["source"].value), names[row["target"].value]
            self._with_values.update([(producer, target)] if row["named"] else ())
            if source:
                self._pairs.add((producer, source, target))
                seen = int(row["seen"].value) if query == "column-hops" else 1
                self._seen[source, target] = max(self._seen[source, target], seen)

    def _is_detailed(self, producer: str, source: DatasetReference, target: DatasetReference) -> bool:
        return (producer, source, target) in self._pairs and (producer, target) in self._with_values

    def _always_detailed(self, hop: Hop, seen: int) -> bool:
        """The summary shows that without the history: the latest has its columns, and they were seen as often.

        `seen` counts all the hops between its tables. Where one of their edges was withdrawn, counts prove nothing.
        """
        assert isinstance(hop.record, LineageAssertion)
        ends = self._ends(hop)
        if not self._is_detailed(hop.record.produced_by, *ends):
            return False
        return hop.seen == 1 or (seen <= self._seen[ends] and ends not in self._graph.shared(_withdrawn_pairs))


def _withdrawn_pairs(graph: Graph) -> set[tuple[DatasetReference, DatasetReference]]:
    pairs = [(row["source"].value, row["target"].value) for row in graph.rows("withdrawn-pairs")]
    datasets = graph.records.load(DatasetReference, {iri for pair in pairs for iri in pair})
    named = {str(dataset.iri): graph.preferred(dataset) for dataset in datasets}
    return {(named[source], named[target]) for source, target in pairs}


def is_our_parse(hop: Hop) -> bool:
    edge = hop.record
    return (
        isinstance(edge, LineageAssertion)
        and (edge.capture_method, edge.captured_by) == (CaptureMethod.PARSED, THIS_PROGRAM)
        and any(cited.kind is EvidenceKind.CODE for cited in edge.evidence)
    )
