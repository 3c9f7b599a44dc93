"""One step back from a look: where the contents that it sees came from."""

from collections.abc import Iterator
from dataclasses import replace

from kg.model.codes import Effect, RunState
from kg.model.references import DatasetReference
from kg.model.writes import ColumnList
from kg.questions.graph import Graph
from kg.questions.standing.closing import Closing
from kg.questions.standing.feeds import ROWS, Feed, Feeds, overlap
from kg.questions.standing.hazards import Hazard, Obstacle
from kg.questions.standing.looks import Look, Period, keeps, pinned, while_named
from kg.questions.standing.makers import Makers
from kg.questions.standing.renames import all_names, fillers, is_taken_at_once, later_names
from kg.questions.standing.views import Views
from kg.questions.walk.hops import Place
from kg.questions.walk.order import END, Certainty, Instant
from kg.questions.walk.timeline import Contents, Read, Timeline
from kg.questions.walk.writes import Write, unknown_write


class Origins:
    def __init__(self, graph: Graph, closing: Closing, at: Instant | None, *, by_field: bool, steering: bool) -> None:
        """`at` is the time that the question is about, if it has one."""
        self._graph, self._timeline, self._at = graph, Timeline(graph), at
        self._by_field, self._steering = by_field, steering
        self._feeds, self._makers = graph.shared(Feeds), graph.shared(Makers)
        self._views = Views(graph, closing, by_field=by_field)
        self.reporters: set[str] = set()
        """Those on whose column lineage alone a column was left out."""
        self.doubts: dict[Look, Obstacle] = {}
        """Why the walk came to a look, where no edges lead there."""

    def by_name(self, write: Write, look: Look) -> Iterator[Look]:
        """The other tables for which the name of a look can stand, by what a write did to that name."""
        named, timeline = look.named, self._timeline
        if write.record.passing and (named.begun < write.ended or named.producer == write.producer):
            script = Period(write.begun, write.ended, write.producer)
            yield from (Look(Place(dataset), script, script) for dataset in fillers(timeline, write))
        if not (look.is_asked and write.effect is Effect.DROP) or is_taken_at_once(timeline, write):
            return
        # The name in the question still finds a renamed table, until another table takes that name.
        free = while_named(timeline, write, named)
        for renamed, gone in later_names(timeline, write, self._at or Instant.after(free)):
            place = look.place._replace(dataset=renamed.dataset)
            if self._at is None:
                begun = max(free.begun, renamed.ended)
                period = Period(begun, max(begun, min(free.ended, gone.ended if gone else END)))
                yield Look(place, period, period)
            elif not gone:
                yield Look(place, named, named)

    def behind(self, write: Write, look: Look, *, is_last: bool) -> tuple[list[Look], bool]:
        """Where a write's contents came from. The flag is set if any other look at that write finds the same."""
        timeline, column = self._timeline, look.place.column
        if write.effect is Effect.DROP:
            return [], True
        kept = is_last or keeps(timeline, write, look)
        if write.effect is Effect.RENAME and write.record.renamed_from:
            former = Place(self._graph.naming.meant(write.record.renamed_from, write.begun), column if kept else ROWS)
            return [self._step(look, Look(former, write, while_named(timeline, write, look.shown)))], False
        maker = self._makers.of(write.producer)
        if maker and maker.state is not RunState.SUCCEEDED:
            return [], True
        is_view = write.effect is Effect.VIEW
        if is_view and timeline.saw(Contents(write), Read(look.named)).certainty <= Certainty.CUT:
            return [], False
        found, feeds, read = [], list(self._feeds.of(write, column, by_field=self._by_field)), look.shown
        if is_view:
            read = while_named(timeline, write, read) if look.named is look.shown else read
            feeds = self._views.shown(write, column, feeds, read)
        else:
            read = write
        for feed in feeds:
            self.reporters.update(filter(None, [feed.narrowed_by]))
            if (kept or not feed.is_value) and (self._steering or not feed.only_steers):
                found.append(self._step(look, Look(feed.source, read, read), feed.doubt))
                found += [pinned(timeline, feed.source, read, feed.snapshot, write)] if feed.snapshot else ()
        return found, kept and not is_view

    def behind_failure(self, hazard: Hazard, look: Look) -> Iterator[Look]:
        """What a look would find behind failed work, if that work did write the table."""
        span, timeline, asked = hazard.span, self._timeline, look.place.column
        # Its statements may have read what each other wrote, which a period of its own allows for.
        read = Period(span.begun, span.ended, span.producer)
        write = unknown_write(look.place.dataset, str(span.producer), span.begun, span.ended, None)
        kept, feeds = hazard.as_view or keeps(timeline, write, look), []
        for former in hazard.renamed:
            # What was renamed may be a view, which shows its sources as they are at the look.
            yield self._step(look, Look(Place(former, asked if kept else ROWS), read, look.shown))
        for source, column in hazard.flows or ():
            values = source.column if column is None or (kept and overlap(column, asked)) else ROWS
            place = Place(source.dataset, values if self._by_field else None)
            feeds.append(Feed(place))
            yield self._step(look, Look(place, read, read))
            yield from (
                pinned(timeline, place, read, pin, span) for table, pin in hazard.pins if table == place.dataset
            )
        for layout in (hazard.layouts or [None]) if hazard.as_view else ():
            view = replace(
                write, record=replace(write.record, columns=layout if isinstance(layout, ColumnList) else None)
            )
            for feed in self._views.shown(view, asked, feeds, look.shown):
                # A view may keep to a table that is renamed.
                for name in sorted(all_names(self._graph, feed.source.dataset), key=_iri):
                    yield self._step(look, Look(feed.source._replace(dataset=name), look.shown, look.shown), feed.doubt)

    def _step(self, look: Look, onward: Look, doubt: Obstacle | None = None) -> Look:
        if doubt := self.doubts.get(look, doubt):
            self.doubts.setdefault(onward, doubt)
        return onward


def _iri(dataset: DatasetReference) -> str:
    return dataset.iri
