"""What a write can have brought into a table or a column. Where its edges leave that open, all its inputs count."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kg.model.assertions import EvidencedActivity, LineageAssertion
from kg.model.codes import ActivityKind, DescriptionKind, Effect, Granularity
from kg.model.columns import may_overlap
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, DatasetReference
from kg.questions.graph import Graph
from kg.questions.standing.hazards import Hazards, Obstacle
from kg.questions.standing.makers import Makers
from kg.questions.standing.renames import is_passing
from kg.questions.walk.detail import is_our_parse
from kg.questions.walk.hops import CurrentHops, Direction, Hop, Place, Sighting, read_history
from kg.questions.walk.naming import NamedHops
from kg.questions.walk.order import Span
from kg.questions.walk.steps import FIELDS
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write, Writes
from kg.rdf.ontology import code_term

ROWS = "\0"
"""Stands for a column that has no values of its own. Only what decides the rows of its table leads into it."""
_TABLES = (Granularity.DATASET, Granularity.PARTITION)


class Feed(NamedTuple):
    source: Place
    snapshot: str | None = None
    is_value: bool = False
    """It fills the one column that was asked about, and so ends when that column is overwritten."""
    only_steers: bool = False
    """It decides rows, or picks among values, and none of its own values get through."""
    narrowed_by: str | None = None
    """The reporter on whose column lineage alone the source's other columns are left out."""
    doubt: Obstacle | None = None
    """Why it may feed the write, though no edge says so."""


def overlap(one: str | None, other: str | None) -> bool:
    """Whether two names may share values. No name means every column."""
    return one is None or other is None or may_overlap(one, other)


class Feeds:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._makers, self._writes = graph, graph.shared(Makers), graph.shared(Writes)
        self._hops = NamedHops(graph, graph.shared(CurrentHops))
        self._tables: dict[DatasetReference, list[Hop]] = {}
        self._columns: dict[DatasetReference, list[Hop]] = {}
        self._steering: dict[DatasetReference, list[Hop]] = {}
        self._listed_by: dict[DatasetReference, set[str]] = {}
        self._by_maker: dict[Hop, dict[str, list[Sighting]]] = {}

    def read(self, places: Collection[Place], *, by_field: bool) -> None:
        """Fetch the hops into several places at once, and the writes since their latest sightings."""
        self._fetch(self._tables, {Place(place.dataset) for place in places}, _TABLES)
        if by_field:
            self._fetch(self._columns, {Place(place.dataset) for place in places if place.column != ROWS}, FIELDS)
            self._fetch(self._steering, {place for place in places if place.column == ROWS}, FIELDS)
        self._writes.read_for(hop for place in places for hop in self._tables[place.dataset])

    def _fetch(
        self, known: dict[DatasetReference, list[Hop]], places: set[Place], grains: tuple[Granularity, ...]
    ) -> None:
        if new := [place for place in places if place.dataset not in known]:
            hops = dict.fromkeys(self._hops.touching(new, Direction.UP, grains))
            found = grouped(hops, lambda hop: self._graph.preferred(hop.target.dataset))
            known.update((place.dataset, found[place.dataset]) for place in new)

    def read_history(self, wanted: Iterable[tuple[Write, str | None]], *, by_field: bool) -> None:
        """Fetch at once the sightings that `of` needs for several writes, each with a column."""
        hops = (
            hop
            for write, column in wanted
            for hop in (*self._tables[write.dataset], *(self._into(write.dataset, column) if by_field else ()))
            if _is_unsettled(hop, write)
        )
        read_history(self._graph, hops)

    def _into(self, dataset: DatasetReference, column: str | None) -> list[Hop]:
        if column == ROWS:
            return [hop for hop in self._steering[dataset] if hop.target.field_name is None]
        self._fetch(self._columns, {Place(dataset)}, FIELDS)
        return [hop for hop in self._columns[dataset] if overlap(hop.target.field_name, column)]

    def _sightings(self, hop: Hop, work: Span) -> list[Sighting]:
        if hop not in self._by_maker:
            if _is_unsettled(hop, work):
                read_history(self._graph, [hop])
            if len(hop.sightings) < hop.seen:
                return [sighting for sighting in hop.sightings if sighting.producer == work.producer]
            self._by_maker[hop] = grouped(hop.sightings, lambda sighting: sighting.producer)
        return self._by_maker[hop].get(work.producer or "", [])

    def _made(self, hops: Iterable[Hop], write: Write) -> list[tuple[Hop, Sighting]]:
        own = ((hop, sighting) for hop in hops for sighting in self._sightings(hop, write))
        return [(hop, sighting) for hop, sighting in own if write in self._writes.behind(hop, sighting)]

    def unevidenced(self, write: Write) -> Hop | None:
        """An edge that its maker only claims. Its list of sources may then be incomplete."""
        made = [hop for hop, _ in self._made(self._tables[write.dataset], write)]
        shown = {hop.source.dataset for hop in made if hop.evidenced}
        return next((hop for hop in made if hop.source.dataset not in shown), None)

    def of(self, write: Write, column: str | None, *, by_field: bool) -> Iterator[Feed]:
        preferred, dataset = self._graph.preferred, write.dataset
        tables = self._made(self._tables[dataset], write)
        # Our own parse names every column that it has no gap for. Another's list may leave some out.
        parsed = bool(tables) and all(is_our_parse(hop) for hop, _ in tables)
        every = [] if parsed else self._made(self._into(dataset, None), write)
        detailed = {hop.source.dataset for hop, _ in every if hop.evidenced and hop.target.field_name}
        explained = column == ROWS or parsed or self._is_explained(write, column, (hop for hop, _ in every))
        for hop, seen in (*tables, *every):
            if not by_field:
                yield Feed(Place(preferred(hop.source.dataset)), seen.source_snapshot)
                continue
            known = is_our_parse(hop) or (explained and hop.source.dataset in detailed)
            source = Place(preferred(hop.source.dataset), ROWS if known else None)
            edge = hop.record
            reporter = edge.captured_by if known and isinstance(edge, LineageAssertion) else THIS_PROGRAM
            by = None if reporter == THIS_PROGRAM else reporter.name
            yield Feed(source, seen.source_snapshot, only_steers=known, narrowed_by=by)
        for hop, seen in self._made(self._into(dataset, column), write) if by_field else ():
            source = Place(preferred(hop.source.dataset), hop.source.field_name)
            yield Feed(source, seen.source_snapshot, hop.target.field_name is not None, not hop.carries_values)
        if by_field and column != ROWS:
            yield from (Feed(Place(preferred(parent), column)) for parent in write.record.may_copy_all_of)
        shown = {dataset, *(preferred(hop.source.dataset) for hop, _ in (*tables, *every))}
        for read in sorted(self._makers.inputs(write.producer) - shown, key=lambda read: read.iri):
            if write.effect is not Effect.DROP and not self._went_elsewhere(read, write):
                yield Feed(Place(read))

    def moved_to(self, write: Write, columns: Collection[str]) -> list[str]:
        """The other columns of its table into which a write put some columns, whose names are case-folded."""
        own = (hop for hop in self._into(write.dataset, None) if hop.source.dataset == hop.target.dataset)
        moving = (hop for hop in own if (hop.source.field_name or "").casefold() in columns)
        filled = {hop.target.field_name for hop, _ in self._made(moving, write)}
        return sorted(name for name in filled if name and name.casefold() not in columns)

    def _is_explained(self, write: Write, column: str | None, hops: Iterable[Hop]) -> bool:
        """Whether a reporter's column lineage says what went into a column, or else into all of them."""
        gaps = self._graph.shared(Hazards).gaps(write.dataset, write.producer)
        if any(overlap(omitted, column) for gap in gaps for omitted in gap.column_name):
            return False
        filling = [hop for hop in hops if hop.evidenced and hop.target.field_name]
        fed = {hop.target.field_name for hop in filling}
        if column is not None:
            return any(overlap(name, column) for name in fed) or write.lacks(column)
        # A reporter that lists the table's columns has a gap for each that it passes over. Another may fill any.
        listers = self._listers(write.dataset)
        if any(isinstance(hop.record, LineageAssertion) and hop.record.captured_by.iri in listers for hop in filling):
            return True
        known = self._graph.columns(write.dataset) if listers else ()
        return bool(known) and all(any(overlap(name, each) for name in fed) for each in known)

    def _listers(self, dataset: DatasetReference) -> set[str]:
        """The reporters that have listed a table's columns."""
        if dataset not in self._listed_by:
            kind = [code_term(DescriptionKind.COLUMNS)[1:-1]]
            rows = self._graph.rows("column-listers", dataset=self._graph.by_iri([dataset]), kind=kind)
            self._listed_by[dataset] = {row["reporter"].value for row in rows}
        return self._listed_by[dataset]

    def _went_elsewhere(self, read: DatasetReference, write: Write) -> bool:
        """Whether an edge of the same attempt says what became of an input, or its script made that table itself."""
        hops = self._hops.touching([Place(read)], Direction.DOWN, _TABLES)
        is_shown = any(hop.evidenced and self._sightings(hop, write) for hop in hops)
        return is_shown or is_passing(Timeline(self._graph), read, write)

    def claimed(self, place: Place) -> Iterator[Place]:
        """The sources of the edges that belong to no write, such as those of a declaration or a stream."""
        dataset = place.dataset
        read = self._tables[dataset], self._columns.get(dataset, ()), self._steering.get(dataset, ())
        ends = [(hop.source, hop.target) for hops in read for hop in hops if not hop.evidenced]
        for source, target in (*ends, *((edge.source, edge.target) for edge in self._claims.get(dataset, ()))):
            if overlap(target.field_name, place.column):
                yield Place(self._graph.preferred(source.dataset), source.field_name)

    @cached_property
    def _claims(self) -> dict[DatasetReference, list[LineageAssertion]]:
        graph, found = self._graph, defaultdict(list)
        kinds = [code_term(kind)[1:-1] for kind in (ActivityKind.DECLARATION, ActivityKind.HARVEST)]
        activities = [activity.iri for activity in graph.linking(EvidencedActivity, "kind", kinds)]
        claims = [edge.iri for edge in graph.linking(LineageAssertion, "produced_by", activities)]
        for edge in graph.load(LineageAssertion, "hop-of", "edge", edge=claims):
            found[graph.preferred(edge.target.dataset)].append(edge)
        return dict(found)


def _is_unsettled(hop: Hop, work: Span) -> bool:
    """Whether only a hop's history can tell what some work had to do with it. Pins can differ within one attempt."""
    return len(hop.sightings) < hop.seen and any(
        seen.ended >= work.begun and (seen.producer != work.producer or seen.source_snapshot) for seen in hop.sightings
    )
