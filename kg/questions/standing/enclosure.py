"""Whether a standing perimeter rules out that some sources reached a target.

The walk goes back from the target through every write whose contents can have arrived there. It errs on one side only:
whatever may have been read is taken to have been read. It ends at the source, at the first write that no perimeter
closes, or at the points of entry.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kg.model.codes import Effect, Granularity, RunState, World
from kg.model.grouping import reachable
from kg.model.perimeters import StandingPerimeter
from kg.model.references import DatasetReference
from kg.model.times import format_time
from kg.questions.answers import Ref
from kg.questions.assumptions import by_whom
from kg.questions.closure import span_in_words, span_of
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs
from kg.questions.logs.upstream import in_words, unplaced
from kg.questions.standing.closing import Closing, PerimeterRevision
from kg.questions.standing.explained import excused_calls
from kg.questions.standing.feeds import ROWS, Feed, Feeds, overlap
from kg.questions.standing.hazards import Hazard, Hazards, Obstacle
from kg.questions.standing.makers import Makers
from kg.questions.standing.outside import Outside
from kg.questions.standing.renames import fillers, is_taken_at_once, later_names
from kg.questions.standing.retractions import retractions_between
from kg.questions.standing.views import gained_columns, renamed_columns, renamed_tables
from kg.questions.walk.hops import Place
from kg.questions.walk.order import BEGINNING, END, Certainty, Instant, Span
from kg.questions.walk.timeline import Contents, Read, Timeline
from kg.questions.walk.writes import Write, unknown_write

_STARTS_AFRESH = (Effect.REPLACE, Effect.DROP, Effect.RENAME, Effect.VIEW)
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


@dataclass(frozen=True)
class _Period(Span):
    """Any moment between two times."""


class _Look(NamedTuple):
    place: Place
    named: Span
    """When the name is looked up."""
    shown: Span
    """When a view of that name shows its sources. It is later than `named` for a view that was then renamed."""
    is_asked: bool = False
    """It is the question's own look at the target."""
    unknown_version: str | None = None
    """The snapshot that was read, if no recorded write made it."""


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
        self._steering = steering
        self._by_field = not steering or any(place.column for place in (target, *sources))
        self._grain = Granularity.FIELD if self._by_field else Granularity.DATASET
        self._closing = Closing(graph, perimeter, self._grain)
        self._timeline, self._feeds = Timeline(graph), graph.shared(Feeds)
        self._makers, self._hazards = graph.shared(Makers), graph.shared(Hazards)
        self._sources = {source._replace(dataset=name): source for source in sources for name in self._names(source)}
        self._closed: set[Write] = set()
        self._entries: set[DatasetReference] = set()
        self._taken_as_new: set[DatasetReference] = set()
        self._notes: list[str] = []
        self._reporters: set[str] = set()
        self._is_made_anew = False
        self._unvouched: dict[Place, str] = {}
        """Places that the source must not reach by any means, each with its part in words."""

    def _names(self, source: Place) -> set[DatasetReference]:
        """A source's table may have been read under a former or a later name."""
        moves = self._graph.moves
        return reachable([source.dataset], lambda names: (n for move in moves if names & set(move) for n in move))

    def grounds(self) -> Enclosure:
        notes = [
            f"only the pipelines of perimeter {p.id} wrote their tables {span_in_words(p)}, as {p.agent.name} vouches"
            for p in self._closing.standing
            if PerimeterRevision(p.id, p.revision) in self._closing.perimeters and p.agent
        ]
        notes += (*self._closing.explained, *excused_calls(self._graph, span_of(self._perimeter)), UNSEEN_MEANS)
        if self._reporters:
            names = ", ".join(sorted(self._reporters))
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
        moment = self._look or self._whole_span()
        frontier = [_Look(self._target, moment, moment, is_asked=True)]
        seen, crossed = set(frontier), set[tuple[Write, str | None]]()
        while frontier:
            self._feeds.read({look.place for look in frontier}, by_field=self._by_field)
            self._hazards.read({look.place.dataset for look in frontier})
            visible = [(look, *self._visible(look)) for look in frontier]
            self._makers.read(write.producer for _, writes, _ in visible for write in writes)
            wanted = {(write, look.place.column) for look, writes, _ in visible for write in writes} - crossed
            self._feeds.read_history(wanted, by_field=self._by_field)
            onward: list[_Look] = []
            for look, writes, base in visible:
                yield from self._in_the_way(look, writes, base)
                if not self._closing.owner(look.place.dataset, writes):
                    continue
                yield from self._left_by_others(look, base, onward)
                for write in writes:
                    found = list(self._by_name(write, look))
                    if (write, look.place.column) not in crossed:
                        behind, settled = self._behind(write, look, is_last=write is writes[0])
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

    def _whole_span(self) -> Span:
        """From the target's first fresh start in the span on. What it held before is outside the question."""
        target, begun = self._target.dataset, span_of(self._perimeter).begun
        writes = self._timeline.writes.into(target)
        within = [write for write in writes if write.begun >= begun]
        first = next(filter(_starts_afresh, within), None)
        self._is_made_anew = first is not None
        if first and len(within) < len(writes):
            self._unvouched[self._target] = f"{target.name}, which was also written before the span"
        if first and (len(within) < len(writes) or not self._perimeter.starts_empty):
            since = format_time(first.ended)
            self._notes.append(f"this says nothing of what {target.name} held before it was made anew at {since}")
        return _Period(begun, END)

    def _visible(self, look: _Look) -> tuple[list[Write], Write | None]:
        """The writes whose contents a look can see, the latest first, and the one that ended all earlier ones."""
        dataset, moment, before = look.place.dataset, look.named, self._timeline.order.before
        # The recent writes are at hand. The rest of the history is read only if none of them started afresh.
        for since in (END, BEGINNING):
            writes = self._timeline.writes.into(dataset, since)
            earlier = (writes[i] for i in reversed(range(len(writes))))
            if base := next((w for w in earlier if _starts_afresh(w) and before(w, moment) is Certainty.SURE), None):
                writes = self._timeline.since(dataset, base.begun)
                break
        if self._is_whole_span(look):
            writes = [write for write in writes if write.begun >= moment.begun]
            base = None
        found = (w for w in reversed(writes) if not (base and before(w, base) is Certainty.SURE))
        return [write for write in found if before(write, moment)], base

    def _is_whole_span(self, look: _Look) -> bool:
        """Whether it is the question's own look at the target, and the target was made anew within the span."""
        return look.is_asked and self._is_made_anew and look.named == _Period(span_of(self._perimeter).begun, END)

    def _in_the_way(self, look: _Look, writes: list[Write], base: Write | None) -> Iterator[Obstacle]:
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
        if not (base or self._is_whole_span(look)):
            if not owner.starts_empty:
                reason = f"{dataset.name} was not made or certainly replaced within the span before it was read"
                yield Obstacle(reason, f"rebuild {dataset.name}, or vouch with `starts_empty` that it held nothing")
            self._taken_as_new.add(dataset)

    def _unexplained(self, look: _Look, base: Write | None) -> Iterator[Obstacle]:
        """Others may write a point of entry, but a write that nothing explains taints all that is made from it."""
        dataset, before = look.place.dataset, self._timeline.order.before
        for logged in self._graph.shared(Logs).into([dataset]):
            span, record = logged.span, logged.record
            is_gone = base and base.producer != span.producer and before(span, base) is Certainty.SURE
            if logged.is_unexplained and before(span, look.named) and not is_gone:
                what = f"{record.operation} by {record.account} at {format_time(record.occurred_at)}"
                reason = f"the point of entry {dataset.name} holds an unexplained {what}"
                yield Obstacle(reason, "explain that write, which `kg unexplained` lists")

    def _left_by_others(self, look: _Look, base: Write | None, onward: list[_Look]) -> Iterator[Obstacle]:
        """Work that may have written a table is in the way, unless the walk can go on to all that it read."""
        dataset, before = look.place.dataset, self._timeline.order.before
        for hazard in self._hazards_at(dataset):
            span = hazard.span
            is_earlier = self._is_whole_span(look) and span.ended < look.named.begun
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
            for found in self._used_by(hazard, look):
                onward.append(found)
                if source := self._source_at(found.place):
                    yield Obstacle(f"{reason} from {Ref.of(source.at())}", hazard.remedy)

    def _used_by(self, hazard: Hazard, look: _Look) -> Iterator[_Look]:
        """What a look would find behind failed work, if that work did write the table."""
        span = hazard.span
        # Its statements may have read what each other wrote, which a period of its own allows for.
        read = _Period(span.begun, span.ended, span.producer)
        write = unknown_write(look.place.dataset, str(span.producer), span.begun, span.ended, None)
        kept, feeds = hazard.as_view or self._keeps(write, look), []
        for source, column in hazard.flows or ():
            values = source.column if column is None or (kept and overlap(column, look.place.column)) else ROWS
            place = Place(source.dataset, values if self._by_field else None)
            feeds.append(Feed(place))
            yield _Look(place, read, read)
            yield from (self._pinned(place, read, pin, span) for table, pin in hazard.pins if table == place.dataset)
        for feed in self._as_shown(write, feeds, look.shown) if hazard.as_view else ():
            # A view may keep to a table that is renamed.
            for name in sorted(self._names(feed.source), key=lambda name: name.iri):
                yield _Look(feed.source._replace(dataset=name), look.shown, look.shown)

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

    def _by_name(self, write: Write, look: _Look) -> Iterator[_Look]:
        """The other tables for which the name of a look can stand, by what a write did to that name."""
        named = look.named
        if write.record.passing and (named.begun < write.ended or named.producer == write.producer):
            script = _Period(write.begun, write.ended, write.producer)
            yield from (_Look(Place(dataset), script, script) for dataset in fillers(self._timeline, write))
        if not (look.is_asked and write.effect is Effect.DROP) or is_taken_at_once(self._timeline, write):
            return
        # The name in the question still finds a renamed table, until another table takes that name.
        free = self._while(write, named)
        for renamed, gone in later_names(self._timeline, write, self._look or Instant.after(free)):
            place = look.place._replace(dataset=renamed.dataset)
            if self._look is None:
                begun = max(free.begun, renamed.ended)
                period = _Period(begun, max(begun, min(free.ended, gone.ended if gone else END)))
                yield _Look(place, period, period)
            elif not gone:
                yield _Look(place, named, named)

    def _behind(self, write: Write, look: _Look, *, is_last: bool) -> tuple[list[_Look], bool]:
        """Where a write's contents came from. The flag is set if any other look at that write finds the same."""
        timeline, column = self._timeline, look.place.column
        if write.effect is Effect.DROP:
            return [], True
        kept = is_last or self._keeps(write, look)
        if write.effect is Effect.RENAME and write.record.renamed_from:
            former = Place(self._graph.naming.meant(write.record.renamed_from, write.begun), column if kept else ROWS)
            return [_Look(former, write, self._while(write, look.shown))], False
        maker = self._makers.of(write.producer)
        if maker and maker.state is not RunState.SUCCEEDED:
            return [], True
        is_view = write.effect is Effect.VIEW
        if is_view and timeline.saw(Contents(write), Read(look.named)).certainty <= Certainty.CUT:
            return [], False
        read = self._while(write, look.shown, renamed=look.named is not look.shown) if is_view else write
        found, feeds = [], list(self._feeds.of(write, column, by_field=self._by_field))
        for feed in self._as_shown(write, feeds, read) if is_view else feeds:
            self._reporters.update(filter(None, [feed.narrowed_by]))
            if (kept or not feed.is_value) and (self._steering or not feed.only_steers):
                found.append(_Look(feed.source, read, read))
                found += [self._pinned(feed.source, read, feed.snapshot, write)] if feed.snapshot else ()
        return found, kept and not is_view

    def _pinned(self, place: Place, read: Span, snapshot: str, reader: Span) -> _Look:
        version = self._timeline.version(place.dataset, Read(reader, snapshot))
        moment = Instant.after(version) if version else read
        return _Look(place, moment, moment, unknown_version=None if version else snapshot)

    def _as_shown(self, view: Write, feeds: list[Feed], read: Span) -> list[Feed]:
        """What feeds a view when it is read. Its tables may have changed their names or columns since it was made."""
        if not view.record.follows_renames and any(self._may_lack(feed.source, read) for feed in feeds):
            # Such a view is bound anew at each read. The name of a lost column may find an alias, or another table's.
            return [Feed(Place(feed.source.dataset)) for feed in feeds]
        feeds = [*feeds, *(f._replace(source=p) for f in feeds for p in renamed_tables(self._graph, view, f.source))]
        if not self._by_field:
            return feeds
        tables = dict.fromkeys(feed.source.dataset for feed in feeds)
        gained = [Feed(place) for table in tables for place in gained_columns(self._graph, view, table)]
        renamed = (f._replace(source=p) for f in feeds for p in renamed_columns(self._graph, view, f.source))
        return [*feeds, *gained, *renamed]

    def _keeps(self, write: Write, look: _Look) -> bool:
        """Whether what a write put into the column of a look can still be there. It may be overwritten or dropped."""
        if (column := look.place.column) in (None, ROWS):
            return True
        return self._timeline.saw(Contents(write, column), Read(look.named)).certainty > Certainty.CUT

    def _may_lack(self, place: Place, read: Span) -> bool:
        if not place.column or place.column == ROWS:
            return False
        writes, _ = self._visible(_Look(place, read, read))
        renames = (Instant.after(write) for write in writes if write.effect is Effect.RENAME)
        return any(w.lacks(place.column) for w in writes) or any(self._timeline.absence(place, at) for at in renames)

    def _while(self, write: Write, shown: Span, *, renamed: bool = False) -> Span:
        """The part of a period for which a name stood for what a write left."""
        if not isinstance(shown, _Period) or renamed:
            return shown
        ends = [e for sure, e in self._timeline.enders(Contents(write)) if e and sure is Certainty.SURE]
        ended = END if write.effect is Effect.RENAME else min((end.ended for end in ends), default=END)
        begun = max(shown.begun, write.ended)
        return _Period(begun, max(begun, min(shown.ended, ended)))

    def _source_at(self, place: Place) -> Place | None:
        own = (source for name, source in self._sources.items() if name.dataset == place.dataset)
        return next((source for source in own if overlap(source.column, place.column)), None)

    def _reached(self, looks: list[_Look], write: Write) -> Iterator[Obstacle]:
        for look in looks:
            if source := self._source_at(look.place):
                reason = f"{Ref.of(source.at())} may have gone into {write.dataset.name} {by_whom(self._graph, write)}"
                yield Obstacle(reason, "report the columns, the exact times and the effects of the writes on that way")

    def _from_outside(self) -> Iterator[Obstacle]:
        outside = self._graph.shared(Outside)
        for place, part in self._unvouched.items():
            ancestors = outside.ancestors(place.dataset)
            source = next((source for name, source in self._sources.items() if name.dataset in ancestors), None)
            if source := source or (self._source_at(place) if place.column != ROWS else None):
                reason = f"outside the perimeter, {Ref.of(source.at())} may reach {part}"
                yield Obstacle(reason, f"close the pipelines that lead to {place.dataset.name} too")


def _starts_afresh(write: Write) -> bool:
    return write.effect in _STARTS_AFRESH and write.record.certain and not write.record.if_absent
