"""Whether a standing perimeter rules out that some sources reached a target.

The walk goes back from the target through every write whose contents can have arrived there. It errs on one side only:
whatever may have been read is taken to have been read. It ends at the source, at the first write that no perimeter
closes, or at the points of entry.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kg.model.codes import Granularity, World
from kg.model.perimeters import StandingPerimeter
from kg.model.references import DatasetReference
from kg.model.times import format_time
from kg.questions import foreign
from kg.questions.answers import Ref
from kg.questions.assumptions import by_whom
from kg.questions.closure import span_in_words, span_of
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs
from kg.questions.logs.upstream import in_words, unplaced
from kg.questions.standing.closing import Closing, PerimeterRevision
from kg.questions.standing.explained import excused_calls
from kg.questions.standing.feeds import ROWS, Feeds, overlap
from kg.questions.standing.hazards import Hazard, Hazards, Obstacle
from kg.questions.standing.looks import Look, Period, starts_afresh, visible
from kg.questions.standing.makers import Makers
from kg.questions.standing.origins import Origins
from kg.questions.standing.outside import Outside
from kg.questions.standing.renames import all_names, failed_moves
from kg.questions.standing.retractions import retractions_between
from kg.questions.walk.hops import Place
from kg.questions.walk.order import END, Certainty, Instant
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write

UNSEEN_MEANS = (
    "no data moved by means that the captured code does not show, such as a trigger, partition or default that was "
    "never ingested, a user's cast, or a value passed as a literal or a parameter"
)


@dataclass(frozen=True)
class Enclosure:
    obstacle: Obstacle | None
    """The first thing in the way. None if the perimeter rules the sources out."""
    perimeters: tuple[PerimeterRevision, ...] = ()
    """The one that was named, then the others that close a write on the way."""
    runs: tuple[str, ...] = ()
    """The ids of the runs that made those writes."""
    entries: tuple[Ref, ...] = ()
    """Where data comes in. Nothing recorded leads there from a source, but no perimeter vouches for that."""
    assumptions: tuple[str, ...] = ()


def enclosure(
    graph: Graph,
    perimeter: StandingPerimeter,
    sources: Collection[Place],
    target: Place,
    look: Instant | None = None,
    *,
    steering: bool = True,
) -> Enclosure:
    """Places go by their preferred names. Without `look`, it is about all that the target held within the span.

    Without `steering`, the walk leaves out the columns that only filter, join, sort, group or branch.
    """
    walk = _Walk(graph, perimeter, sources, target, look, steering=steering)
    obstacle = next(walk.obstacles(), None)
    return Enclosure(obstacle) if obstacle else walk.grounds()


class _Walk:
    def __init__(
        self,
        graph: Graph,
        perimeter: StandingPerimeter,
        sources: Collection[Place],
        target: Place,
        look: Instant | None,
        *,
        steering: bool,
    ) -> None:
        self._graph, self._perimeter, self._target, self._look = graph, perimeter, target, look
        self._by_field = not steering or any(place.column for place in (target, *sources))
        self._grain = Granularity.FIELD if self._by_field else Granularity.DATASET
        self._closing = Closing(graph, perimeter, self._grain)
        self._timeline, self._feeds = Timeline(graph), graph.shared(Feeds)
        self._makers, self._hazards = graph.shared(Makers), graph.shared(Hazards)
        self._sources = {
            source._replace(dataset=name): source for source in sources for name in all_names(graph, source.dataset)
        }
        self._origins = Origins(graph, self._closing, look, by_field=self._by_field, steering=steering)
        self._closed: set[Write] = set()
        self._entries: set[DatasetReference] = set()
        self._taken_as_new: set[DatasetReference] = set()
        self._notes: list[str] = []
        self._unvouched: dict[Place, str] = {}
        """Places that the source must not reach by any means, each with its part in words."""

    def grounds(self) -> Enclosure:
        notes = [
            f"only the pipelines of perimeter {p.id} wrote their tables {span_in_words(p)}, as {p.agent.name} vouches"
            for p in self._closing.standing
            if PerimeterRevision(p.id, p.revision) in self._closing.perimeters and p.agent
        ]
        notes += (*self._closing.explained, *excused_calls(self._graph, span_of(self._perimeter)), UNSEEN_MEANS)
        if reporters := self._origins.reporters:
            names = ", ".join(sorted(reporters))
            notes.append(f"the column lineage that {names} reported is complete, also for filters and joins")
        if self._taken_as_new:
            names = ", ".join(sorted(dataset.name for dataset in self._taken_as_new))
            notes.append(f"{names} held nothing when the span began, as the steward vouches")
        entries = sorted(
            (Ref.of(dataset.at()) for dataset in self._entries | self._closing.loaded), key=lambda ref: ref.order
        )
        sources = {source.dataset for source in self._sources}
        return Enclosure(
            None,
            tuple(self._closing.perimeters),
            tuple(sorted(self._closing.runs)),
            tuple(entries),
            (*notes, *self._notes, *retractions_between(self._graph, sources, self._target.dataset)),
        )

    def obstacles(self) -> Iterator[Obstacle]:
        """The nearest to the target come first."""
        yield from self._unfit()
        frontier = [Look(self._target, self._look, self._look, is_asked=True) if self._look else self._whole_span()]
        seen, crossed = set(frontier), set[tuple[Write, str | None]]()
        while frontier:
            places = (*self._sources, *(look.place for look in frontier))
            for reason in foreign.unfollowed(self._graph, (place.dataset for place in places)):
                yield Obstacle(reason, foreign.REMEDY)
            self._feeds.read({look.place for look in frontier}, by_field=self._by_field)
            self._hazards.read({look.place.dataset for look in frontier})
            sights = [(look, *visible(self._timeline, look)) for look in frontier]
            self._makers.read(write.producer for _, writes, _ in sights for write in writes)
            wanted = {(write, look.place.column) for look, writes, _ in sights for write in writes} - crossed
            self._feeds.read_history(wanted, by_field=self._by_field)
            onward: list[Look] = []
            for look, writes, base in sights:
                yield from self._in_the_way(look, writes, base)
                if not self._closing.owner(look.place.dataset, writes):
                    continue
                yield from self._left_by_others(look, base, onward)
                for move in self._failed_moves(look, base):
                    onward += (found := list(self._origins.by_name(move, look)))
                    yield from self._reached(found, move)
                for write in writes:
                    found = list(self._origins.by_name(write, look))
                    if (write, look.place.column) not in crossed:
                        behind, settled = self._origins.behind(write, look, is_last=write is writes[0])
                        crossed.update([(write, look.place.column)] if settled else ())
                        found += behind
                    onward += found
                    yield from self._reached(found, write)
            frontier = [look for look in dict.fromkeys(onward) if look not in seen]
            seen.update(frontier)
        yield from self._from_outside()

    def _unfit(self) -> Iterator[Obstacle]:
        perimeter, target = self._perimeter, self._target.dataset
        if perimeter.issued_world is not World.CLOSED:
            yield Obstacle("its world is open", "record a revision with `world: closed`")
        if self._grain not in perimeter.granularity:
            yield Obstacle(f"it does not assert {self._grain} grain", f"record a revision that lists {self._grain}")
        if self._look and self._look.ended < span_of(perimeter).begun:
            yield Obstacle(f"its span, {span_in_words(perimeter)}, is later", "record a revision with an earlier start")
        if (end := perimeter.closes_until) and (self._look is None or self._look.ended > end):
            yield Obstacle(f"its span ended at {format_time(end)}", "ask about a time within the span (--at)")
        if any(s.dataset == target and overlap(s.column, self._target.column) for s in self._sources.values()):
            yield Obstacle("the source and the target are one", "ask about two different places")
        self._feeds.read([self._target], by_field=self._by_field)
        if not self._closing.is_written_under(perimeter, target):
            pipelines = ", ".join(perimeter.closes_pipeline) if len(perimeter.closes_pipeline) < 5 else "its pipelines"
            reason = f"no run of {pipelines} is known to have written {target.name} within its span"
            makers = (self._makers.of(write.producer) for write in self._timeline.writes.into(target, END))
            others = sorted({maker.pipeline for maker in makers if maker} - set(perimeter.closes_pipeline))
            hint = f": {', '.join(others)}" if others else ""
            yield Obstacle(reason, f"record a revision that names the pipeline that writes {target.name}{hint}")

    def _whole_span(self) -> Look:
        """From the target's first fresh start in the span on. What it held before is outside the question."""
        target, begun = self._target.dataset, span_of(self._perimeter).begun
        writes = self._timeline.writes.into(target)
        within = [write for write in writes if write.begun >= begun]
        first = next(filter(starts_afresh, within), None)
        if first and len(within) < len(writes):
            self._unvouched[self._target] = f"{target.name}, which was also written before the span"
        if first and (len(within) < len(writes) or not self._perimeter.starts_empty):
            since = format_time(first.ended)
            self._notes.append(f"this says nothing of what {target.name} held before it was made anew at {since}")
        span = Period(begun, END)
        return Look(self._target, span, span, is_asked=True, is_whole_span=first is not None)

    def _in_the_way(self, look: Look, writes: list[Write], base: Write | None) -> Iterator[Obstacle]:
        dataset = look.place.dataset
        if admitted := self._hazards.admitted.get(dataset):
            yield admitted
        for other in self._graph.shared(Outside).lookalikes(dataset):
            self._unvouched.setdefault(Place(other), f"{other.name}, which may be another name for {dataset.name}")
        if not (owner := self._closing.owner(dataset, writes)):
            self._entries.add(dataset)
            self._unvouched.setdefault(Place(dataset, ROWS), f"the point of entry {dataset.name}")
            yield from self._unexplained(look, base)
            return
        if look.unknown_version:
            reason = f"version {look.unknown_version} of {dataset.name} was read, and no recorded write made it"
            yield Obstacle(reason, "ingest the run or the table log that has that version")
        for claimed in self._feeds.claimed(look.place):
            self._unvouched.setdefault(claimed, f"{claimed.dataset.name}, which is said to feed {dataset.name}")
        for write in writes:
            if write not in self._closed:
                yield from self._closing.unclosed(write)
                yield from self._closing.passed_by(write, (source.dataset for source in self._sources))
                self._closed.add(write)
        if not (base or look.is_whole_span):
            if not owner.starts_empty:
                reason = f"{dataset.name} was not made or certainly replaced within the span before it was read"
                yield Obstacle(reason, f"rebuild {dataset.name}, or vouch with `starts_empty` that it held nothing")
            self._taken_as_new.add(dataset)

    def _unexplained(self, look: Look, base: Write | None) -> Iterator[Obstacle]:
        """Others may write a point of entry, but a write that nothing explains taints all that is made from it."""
        dataset, before = look.place.dataset, self._timeline.order.before
        for logged in self._graph.shared(Logs).into([dataset]):
            span, record = logged.span, logged.record
            is_gone = base and base.producer != span.producer and before(span, base) is Certainty.SURE
            if logged.is_unexplained and before(span, look.named) and not is_gone:
                what = f"{record.operation} by {record.account} at {format_time(record.occurred_at)}"
                reason = f"the point of entry {dataset.name} holds an unexplained {what}"
                yield Obstacle(reason, "explain that write, which `kg unexplained` lists")

    def _left_by_others(self, look: Look, base: Write | None, onward: list[Look]) -> Iterator[Obstacle]:
        """Work that may have written a table is in the way, unless the walk can go on to all that it read."""
        dataset, before = look.place.dataset, self._timeline.order.before
        for hazard in self._hazards_at(dataset):
            span = hazard.span
            is_earlier = look.is_whole_span and span.ended < look.named.begun
            # A DELETE through a view empties its table, and leaves the view.
            is_gone = base and before(span, base) is Certainty.SURE and not (hazard.as_view and base.empties)
            if is_earlier or is_gone or not before(span, look.named):
                continue
            maker = producers(self._graph, [str(span.producer)])[str(span.producer)]
            reason = f"{maker} {hazard.what}, and may have written {dataset.name}"
            closing = self._closing.of(span)
            if hazard.flows is None or closing is None:
                yield Obstacle(reason, hazard.remedy)
                continue
            self._closing.rest_on(closing, span)
            yield from self._closing.passed_by(span, (source.dataset for source in self._sources))
            for found in self._origins.behind_failure(hazard, look):
                onward.append(found)
                if source := self._source_at(found.place):
                    yield self._explained(found, Obstacle(f"{reason} from {Ref.of(source.at())}", hazard.remedy))

    def _failed_moves(self, look: Look, base: Write | None) -> Iterator[Write]:
        """The renames by which failed work may have taken a table off the name that is asked about."""
        before = self._timeline.order.before
        for move in failed_moves(self._timeline, look.place.dataset) if look.is_asked else ():
            is_earlier = look.is_whole_span and move.ended < look.named.begun
            if before(move, look.named) and not (is_earlier or (base and before(move, base) is Certainty.SURE)):
                yield move

    def _hazards_at(self, dataset: DatasetReference) -> Iterator[Hazard]:
        hazards, pipelines = self._hazards, {name for p in self._closing.standing for name in p.closes_pipeline}
        yield from (*hazards.failures(dataset), *hazards.unfinished(dataset))
        for write in self._timeline.writes.under_shorter_names[dataset]:
            yield Hazard(write, "wrote a table that it named only in part", "qualify that name in the SQL")
        for logged in unplaced(self._graph, dataset):
            yield Hazard(logged.span, f"is not settled: {in_words(logged)}", "ingest the rest of the log")
        for hazard in hazards.anywhere:
            if not (maker := self._makers.of(hazard.span.producer)) or maker.pipeline in pipelines:
                yield hazard

    def _source_at(self, place: Place) -> Place | None:
        own = (source for name, source in self._sources.items() if name.dataset == place.dataset)
        return next((source for source in own if overlap(source.column, place.column)), None)

    def _reached(self, looks: list[Look], write: Write) -> Iterator[Obstacle]:
        for look in looks:
            if source := self._source_at(look.place):
                reason = f"{Ref.of(source.at())} may have gone into {write.dataset.name} {by_whom(self._graph, write)}"
                remedy = "report the columns, the exact times and the effects of the writes on that way"
                yield self._explained(look, Obstacle(reason, remedy))

    def _explained(self, look: Look, reached: Obstacle) -> Obstacle:
        """With the reason why the walk came to a source that no edges lead to."""
        doubt = self._origins.doubts.get(look)
        return Obstacle(f"{doubt.reason}; {reached.reason}", doubt.remedy) if doubt else reached

    def _from_outside(self) -> Iterator[Obstacle]:
        outside = self._graph.shared(Outside)
        for place, part in self._unvouched.items():
            ancestors = outside.ancestors(place.dataset)
            source = next((source for name, source in self._sources.items() if name.dataset in ancestors), None)
            if source := source or (self._source_at(place) if place.column != ROWS else None):
                reason = f"outside the perimeter, {Ref.of(source.at())} may reach {part}"
                yield Obstacle(reason, f"close the pipelines that lead to {place.dataset.name} too")
