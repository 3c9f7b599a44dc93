"""Whether a read saw what a write left: it must come after the write, and before anything ended those contents."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, TypeAlias

from kg.index.series import Series
from kg.model.codes import Effect
from kg.model.grouping import reachable
from kg.model.references import DatasetReference
from kg.model.runs import InputBinding
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.hops import Place
from kg.questions.walk.order import BEGINNING, END, Certainty, Instant, Order, Span
from kg.questions.walk.snapshots import SnapshotTimes
from kg.questions.walk.writes import Write, Writes

Window: TypeAlias = tuple[datetime, datetime]
ALWAYS: Window = BEGINNING, END
_ENDS_A_NAME = (Effect.DROP, Effect.RENAME)
_ENDS_ALL = (*_ENDS_A_NAME, Effect.REPLACE, Effect.VIEW)
_KEEPS = (Effect.APPEND, Effect.UPDATE)


class Contents(NamedTuple):
    """What one write left in a table, or in one of its columns."""

    write: Write
    column: str | None = None
    snapshot: str | None = None
    shows: DatasetReference | None = None
    """For a view: the source that it shows."""
    name_only: bool = False
    """Only that the name still stands for the same table counts, whatever it holds."""


class Read(NamedTuple):
    span: Span | None
    """None: at any time."""
    snapshot: str | None = None


class Junction(NamedTuple):
    """How sure it is that a read saw some contents, and which write, if any, puts that in doubt."""

    certainty: Certainty
    ender: Write | None = None


SEEN, UNSURE, UNSEEN = Junction(Certainty.SURE), Junction(Certainty.POSSIBLE), Junction(Certainty.NO)


def weakest(*junctions: Junction) -> Junction:
    return min(junctions, key=lambda junction: junction.certainty, default=SEEN)


def meeting(chain: Sequence[Contents]) -> list[tuple[Contents, Read]]:
    """For all these to be there at one time, each must last until the latest of them has come."""
    timed = [contents for contents in chain if not contents.write.timeless]
    if len(timed) < 2:
        return []
    last = max((contents.write for contents in timed), key=lambda write: (write.ended, write.statement or 0))
    return [(contents, Read(Instant.after(last))) for contents in timed if contents.write is not last]


class Timeline:
    def __init__(self, graph: Graph, *, by_snapshot: bool = False) -> None:
        """In a walk `by_snapshot`, a read with no pin is mostly an inference."""
        self.graph, self.by_snapshot = graph, by_snapshot
        self.writes, self.order = graph.shared(Writes), graph.shared(Order)
        self._snapshots = graph.shared(SnapshotTimes)
        self.carriers: set[tuple[str | None, Place]] = set()
        """Writes with an edge from one snapshot of their table to the next. Paths by pins go through that edge."""
        self.last_carried: dict[DatasetReference, datetime] = {}
        """When the last of those ended."""
        self._versions: dict[tuple[DatasetReference, Read], Write | None] = {}
        self._bases: dict[Write, set[str]] = {}
        self._enders: dict[tuple[Contents, bool, datetime], list[Junction]] = {}

    def saw(self, contents: Contents, read: Read) -> Junction:
        write, pin = contents.write, contents.snapshot
        version = None if read.snapshot is None else self.version(write.dataset, read, write.begun)
        if pin is not None and pin == read.snapshot:
            if read.span and not write.timeless and not self.order.before(write, read.span):
                return UNSEEN
            # A table that was dropped and made again may use the same version a second time.
            if version is None or version.producer == write.producer or write.timeless:
                return SEEN
        elif read.snapshot is not None and version is None and (pin is not None or read.span is None):
            too_late = read.span and not write.timeless and not self.order.before(write, read.span)
            if too_late or (write.effect in _KEEPS and read.snapshot in self._built_on(write)):
                return UNSEEN
            return UNSURE if write.effect in _KEEPS or (write.timeless and pin is None) else UNSEEN
        if write.timeless:
            return UNSEEN if pin is not None and read.snapshot is not None else UNSURE
        if (until := version or read.span) is None:
            return SEEN
        by_pins = self.by_snapshot or (pin is not None and version is not None)
        junction = self._lasted(contents, until, version, by_pins=by_pins)
        if self.by_snapshot and version is None and junction == SEEN and not self._was_all_there_was(write, until):
            return UNSURE
        return junction

    def _built_on(self, write: Write) -> set[str]:
        """The snapshots of its own table that a write read, and those that they were made from. All are older."""
        names, writes = self.graph.names(write.dataset), self.writes.into(write.dataset)

        def read_by(producers: list[str]) -> set[str]:
            reads = (binding.reads for binding in self.graph.linking(InputBinding, "bound_to", producers))
            return {end.snapshot for end in reads if end.snapshot and end.dataset in names}

        def older(snapshots: set[str]) -> set[str]:
            return read_by([other.record.written_by for other in writes if other.snapshot in snapshots])

        if write not in self._bases:
            self._bases[write] = reachable(read_by([write.record.written_by]), older)
        return self._bases[write]

    def together(self, chain: Sequence[Contents]) -> Junction:
        """Whether there was a time at which all these were there, such as a view and the rows of its table."""
        return weakest(*(self.saw(contents, read) for contents, read in meeting(chain)))

    def _lasted(self, contents: Contents, until: Span, version: Write | None, *, by_pins: bool) -> Junction:
        write, before = contents.write, self.order.before
        came = Certainty.SURE if write is version else before(write, until)
        if came is Certainty.POSSIBLE and write.producer == until.producer:
            # A job that reports both a -> b and b -> c, in no order, is taken at its word. Answers say so.
            came = Certainty.SURE
        if came is Certainty.NO:
            return UNSEEN
        found = Junction(came)
        for strength, ender in self.enders(contents, by_pins=by_pins, until=until.ended):
            assert ender is not None
            if ended := min(strength, Certainty.SURE if ender is version else before(ender, until)):
                if ended is Certainty.SURE:
                    return Junction(Certainty.CUT, ender)
                found = Junction(Certainty.POSSIBLE, ender)
        if contents.shows and isinstance(until, Instant):
            gone = self.last_before(contents.shows, until, write.ended)
            if gone and gone.effect is Effect.DROP and gone.record.certain and before(write, gone) is Certainty.SURE:
                return Junction(Certainty.CUT, gone)
        return found

    def enders(
        self, contents: Contents, *, by_pins: bool = False, until: datetime = END, least: Certainty = Certainty.SURE
    ) -> list[Junction]:
        """The writes that end these contents or may do so, each with how sure that is, up to the first sure one.

        It may leave out those that began after `until`, and those after the first that is as sure as `least`.
        """
        dataset, written = contents.write.dataset, contents.write.ended
        for reach in self.writes.reaches(dataset, written):
            found = self._enders_by(contents, by_pins, reach)
            if reach >= until or any(sure >= least and ender and ender.ended <= reach for sure, ender in found):
                break
            if by_pins and not self._is_past_pins(contents.write, found, reach):
                continue
            if self.writes.are_many(dataset, written, reach) and self._last_ender(contents) <= reach:
                break
        return found

    def _is_past_pins(self, write: Write, enders: list[Junction], reach: datetime) -> bool:
        """Whether the snapshots after a time can only repeat a doubt that an earlier one has raised."""
        if self.by_snapshot or self.last_carried.get(write.dataset, BEGINNING) > reach:
            return False
        return any(e and e.ended <= reach and self.order.before(write, e) is Certainty.SURE for _, e in enders)

    def _last_ender(self, contents: Contents) -> datetime:
        """`_ends` is false of every later write, unless it goes by pins."""
        effects = _ENDS_A_NAME if contents.name_only else _ENDS_ALL
        traits = self.writes.traits(contents.write.dataset)
        return traits.last_ender(effects, contents.column, of_a_view=contents.write.effect is Effect.VIEW)

    def _enders_by(self, contents: Contents, by_pins: bool, reach: datetime) -> list[Junction]:
        if (key := (contents, by_pins, reach)) not in self._enders:
            found = self._enders[key] = []
            write, horizon, doubted = contents.write, END, END
            since = self.writes.between(write.dataset, write.begun, reach)
            others = *since, *self.writes.under_shorter_names[write.dataset]
            for other in sorted(others, key=lambda other: other.ended):
                if other.begun > horizon or other is write or not self._ends(other, contents, by_pins):
                    continue
                later = self.order.before(write, other)
                if later is Certainty.NO or (later is Certainty.POSSIBLE and self._is_same_work(write, other)):
                    continue
                if self._surely_ends(other, contents) and later is Certainty.SURE:
                    found.append(Junction(Certainty.SURE, other))
                    horizon = min(horizon, other.ended)
                elif other.begun <= doubted:
                    found.append(Junction(Certainty.POSSIBLE, other))
                    doubted = min(doubted, other.begun) if later is Certainty.SURE else doubted
        return self._enders[key]

    def _ends(self, other: Write, contents: Contents, by_pins: bool) -> bool:
        if other.record.if_absent:
            return False
        if contents.name_only:
            return other.effect in _ENDS_A_NAME
        if other.effect in _ENDS_ALL or (other.record.replaces_view and contents.write.effect is Effect.VIEW):
            return True
        if contents.column and other.lacks(contents.column):
            return True
        if other.sets:
            columns = {contents.column.casefold()} if contents.column else contents.write.sets
            if columns and columns <= other.sets:
                return True
        # A new snapshot holds an older one only where its write says so.
        return (
            by_pins
            and other.snapshot not in (None, contents.snapshot)
            and (
                other.effect is Effect.UNKNOWN
                or (other.producer, Place(other.dataset, contents.column)) in self.carriers
            )
        )

    def _surely_ends(self, other: Write, contents: Contents) -> bool:
        """A new snapshot of unknown effect may be an append. Only a walk by snapshot keeps to each one's own edges."""
        carries = (other.producer, Place(other.dataset, contents.column)) in self.carriers
        return other.record.certain and (self.by_snapshot or carries or self._ends(other, contents, by_pins=False))

    def _is_same_work(self, write: Write, other: Write) -> bool:
        """One write may be reported twice: by a task and the job that it started, or by two of Spark's nested jobs."""
        if write.producer == other.producer:
            return False
        return self.order.is_nested(write, other) or (not other.record.certain and self.order.in_one_run(write, other))

    def _was_all_there_was(self, write: Write, span: Span) -> bool:
        """Whether a read with no pin can have seen this write alone, and both belong to one run."""
        if not self.order.in_one_run(write, span):
            return False
        whole = write.effect in _ENDS_ALL and write.record.certain
        writes, dataset, end = self.writes, write.dataset, span.ended
        others = writes.between(dataset, write.ended, end) if whole else writes.backwards(dataset, start=end)
        return not any(other is not write and self.order.before(other, span) for other in others)

    def since(self, dataset: DatasetReference, moment: datetime) -> list[Write]:
        return self.writes.between(dataset, moment, END)

    def version(self, dataset: DatasetReference, read: Read, likely_since: datetime = END) -> Write | None:
        """The write that made the snapshot that a read pins."""
        if (dataset, read) not in self._versions:
            start, snapshot = read.span.ended if read.span else END, str(read.snapshot)
            if read.span is None or not self.writes.has_read(dataset, snapshot):
                # The snapshot may be far older than its read.
                start = min(start, max(self._snapshots.written(dataset, snapshot), default=BEGINNING))
            if not self.writes.are_many(dataset, likely_since, start):
                self.writes.between(dataset, likely_since, max(start, likely_since))
            made = (write for write in self.writes.backwards(dataset, start=start) if write.snapshot == read.snapshot)
            in_time = (write for write in made if not read.span or self.order.before(write, read.span))
            self._versions[dataset, read] = next(in_time, None)
        return self._versions[dataset, read]

    def horizon(self, dataset: DatasetReference, moment: datetime, floor: datetime = BEGINNING) -> datetime:
        """What was written before the time returned is surely gone at a moment. The search stops at `floor`."""
        later: Write | None = None
        for write in self.writes.backwards(dataset, floor, moment) if moment > floor else ():
            if write.ended < moment and write.record.certain and not write.record.if_absent:
                if write.effect in _ENDS_ALL:
                    return max(floor, write.begun)
                # A snapshot does not end an earlier write of the same name, but one of two different snapshots does.
                if self.by_snapshot and write.effect is Effect.UNKNOWN and write.snapshot is not None:
                    if later and later.snapshot != write.snapshot:
                        return max(floor, min(write.begun, later.begun))
                    later = write
        return floor

    def lifetime(self, contents: Contents, least: Certainty) -> Window:
        """Outside these times, no read sees the contents that surely."""
        if contents.write.timeless:
            return ALWAYS
        if least is Certainty.CUT:
            return contents.write.begun, END
        enough = Certainty.POSSIBLE if least is Certainty.SURE else Certainty.SURE
        enders = self.enders(contents, by_pins=self.by_snapshot, least=enough)
        ends = (ender.ended for sure, ender in enders if ender and sure >= enough)
        return contents.write.begun, min(ends, default=END)

    def snapshots_with(self, contents: Contents, until: datetime) -> set[str]:
        """Those made by then that may have these contents. A read that pins one sees them at any later time."""
        writes = self.writes.between(contents.write.dataset, contents.write.begun, until)
        return {
            pin for pin in (contents.snapshot, *(w.snapshot for w in writes if w.begun <= until)) if pin is not None
        }

    def last_read(self, contents: Contents, until: datetime) -> datetime:
        """No assertion that began later saw some contents, which lasted until a time."""
        if contents.snapshot is not None and contents.write.effect in _KEEPS:
            # A snapshot that no known write made may have been built on this one.
            return END
        return max([until, *self._snapshots.read(contents.write.dataset, self.snapshots_with(contents, until))])

    def window(self, dataset: DatasetReference, read: Read) -> Window:
        """The times of the contents that a read can have seen."""
        span = read.span if read.snapshot is None else self.version(dataset, read)
        return (span.begun, span.ended) if span else ALWAYS

    def last_before(self, dataset: DatasetReference, span: Span, since: datetime | None = None) -> Write | None:
        """The last write that is sure to have been over by then."""
        between, start = self.writes.between, span.ended
        writes = (
            self.writes.backwards(dataset, start=start) if since is None else reversed(between(dataset, since, start))
        )
        return next((write for write in writes if self.order.before(write, span) is Certainty.SURE), None)

    def did_nothing(self, write: Write) -> bool:
        """Whether a CREATE IF NOT EXISTS met a table that is known to have been there."""
        if not write.record.if_absent:
            return False
        earlier = self.writes.backwards(write.dataset, start=write.ended)
        if last := next((w for w in earlier if self.order.before(w, write)), None):
            return not (last.effect is Effect.DROP and last.record.certain)
        return (self.first_use(write.dataset) or END) < write.begun

    def first_use(self, dataset: DatasetReference) -> datetime | None:
        """When a table was first written, or first on an edge."""
        uses = self.graph.rows("uses", dataset=self.graph.by_iri([dataset]))
        return min((parse_time(row["first"].value) for row in uses if row["use"].value != "failure"), default=None)

    def successor(self, place: Place, look: Instant) -> tuple[Place, Write | None]:
        """What a name finds at a time, with the rename that gave that table its new name, if it has one.

        After a rename the old name still finds the table, until the table is dropped or another takes the name.
        """
        graph, name = self.graph, place.dataset
        was_renamed = name in graph.former_names or graph.having(Series.PASSING_NAMES, [name])
        last = self.last_before(name, look) if was_renamed else None
        while last and last.record.certain and (rename := self.continuation(last)):
            ends = (e for sure, e in self.enders(Contents(rename, name_only=True)) if e and sure is Certainty.SURE)
            last = next((end for end in ends if self.order.before(end, look) is Certainty.SURE), None)
            if last is None:
                return place._replace(dataset=rename.dataset), rename
        return place, None

    def continuation(self, end: Write) -> Write | None:
        """The write by which a table got its new name, if it lost the old one to a rename."""
        if end.moved_to:
            return self._new_side(end)
        new = self.graph.records.one(DatasetReference, end.record.renamed_to) if end.record.renamed_to else None
        later = self.since(self.graph.preferred(new), end.begun) if new else ()
        arrivals = (w for w in later if w.effect in (Effect.REPLACE, Effect.VIEW, Effect.RENAME) and not w.moved_to)
        own = (write for write in arrivals if write.producer == end.producer)
        return next((write for write in own if self.order.before(write, end) is not Certainty.SURE), None)

    def _new_side(self, old_side: Write) -> Write:
        assert old_side.moved_to is not None
        writes = self.since(old_side.moved_to, old_side.ended)
        return next(write for write in writes if write.record.iri == old_side.record.iri and not write.moved_to)

    def absence(self, place: Place, look: Instant) -> Write | None:
        """The write since which a table or a column is known not to be there, at a time."""
        earlier = self.writes.backwards(place.dataset, start=look.ended)
        last = next((w for w in earlier if self.order.before(w, look)), None)
        if last is None or self.order.before(last, look) is not Certainty.SURE:
            return None
        if last.effect is Effect.DROP:
            return last if last.record.certain else None
        if place.column and last.effect is Effect.RENAME and last.record.renamed_from:
            former = place._replace(dataset=self.graph.preferred(last.record.renamed_from))
            return last if self.absence(former, Instant.before(last)) else None
        return last if place.column and last.lacks(place.column) else None

    def moved(self, contents: Contents) -> Write | None:
        """The rename that took some contents away from their name, if that is how they ended there."""
        end = next((ender for sure, ender in self.enders(contents) if sure is Certainty.SURE), None)
        return end if end and end.moved_to else None

    def names_after(self, view: Write, source: DatasetReference) -> Iterator[Contents]:
        """Each name that a view's source table has had since the view was made, with the time for which it had it."""
        named = replace(view, dataset=source)
        for _ in range(len(self.graph.renames) + 1):
            held = Contents(named, name_only=True)
            yield held
            if (end := self.moved(held)) is None or end.moved_to is None:
                return
            named = self._new_side(end)

    def views(self, dataset: DatasetReference, span: Span) -> list[Write]:
        """The writes that can have made a name stand for a view during a span: definitions, and renames of a view."""
        found = []
        for write in self.writes.between(dataset, self.horizon(dataset, span.begun), span.ended):
            if (
                write.effect in (Effect.VIEW, Effect.RENAME)
                and self.saw(Contents(write), Read(span)).certainty > Certainty.CUT
            ):
                former = write.record.renamed_from
                if former is None or self.views(self.graph.preferred(former), Instant.before(write)):
                    found.append(write)
        return found

    def overlooked(self, contents: Contents, read: Read) -> list[Write]:
        """The writes between some contents and their read that may have removed them, and are taken not to have."""
        write, before = contents.write, self.order.before
        if write.timeless or contents.name_only or (read.snapshot is not None and read.snapshot == contents.snapshot):
            return []
        version = None if read.snapshot is None else self.version(write.dataset, read, write.begun)
        if (until := version or read.span) is None:
            return []
        end = until.ended
        if self.writes.are_many(write.dataset, write.ended, end):
            end = max(write.ended, min(end, self.writes.traits(write.dataset).last_doubt()))
        later = self.writes.between(write.dataset, write.begun, end)
        doubtful = (other for other in later if other.effect is Effect.UNKNOWN or other.record.removes_rows)
        return [other for other in doubtful if before(write, other) and (other is version or before(other, until))]
