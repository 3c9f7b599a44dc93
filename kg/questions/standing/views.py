"""What a view shows when it is read. Its tables may have changed their names or their columns since it was made."""

from collections.abc import Iterable, Iterator

from kg.model.bindings import Binding, BoundTable, Reliance
from kg.model.codes import Effect
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.standing.closing import Closing
from kg.questions.standing.feeds import ROWS, Feed, Feeds, overlap
from kg.questions.standing.hazards import Hazards, Obstacle
from kg.questions.standing.layouts import Layout, Layouts
from kg.questions.standing.looks import Look, visible
from kg.questions.standing.renames import failed_moves, later_names
from kg.questions.walk.hops import Place
from kg.questions.walk.order import END, Certainty, Instant, Span
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write


class Views:
    def __init__(self, graph: Graph, closing: Closing, *, by_field: bool) -> None:
        self._graph, self._timeline, self._by_field = graph, Timeline(graph), by_field
        self._feeds, self._hazards, self._layouts = graph.shared(Feeds), graph.shared(Hazards), Layouts(graph, closing)
        self._unsettled: dict[tuple[Write, Span], DatasetReference | None] = {}
        self._gained: dict[tuple[Write, DatasetReference, Span], list[str]] = {}

    def shown(self, view: Write, column: str | None, feeds: list[Feed], read: Span) -> list[Feed]:
        """What feeds a column of a view during a read. `feeds` is what fed it when the view was made."""
        if self._by_field:
            tables = _tables(feeds)
            # The name of a lost column may find an alias, or another table's column.
            lost = () if view.record.follows_renames else (f for f in feeds if self._may_lack(f.source, read))
            if changed := next(iter(_tables(lost)), None) or self._unsettling(view, tables, read):
                doubt = _rebound(view, f"the columns of {changed.name} may have changed")
                feeds = [Feed(Place(table), doubt=doubt) for table in tables]
            else:
                feeds = [*feeds, *(feed for table in tables for feed in self._new_feeds(view, column, table, read))]
        feeds = [*feeds, *(f._replace(source=p) for f in feeds for p in self._renamed_tables(view, f.source))]
        return [*feeds, *(f._replace(source=p) for f in feeds for p in self._renamed_columns(view, f.source))]

    def _may_lack(self, place: Place, read: Span) -> bool:
        if not place.column or place.column == ROWS:
            return False
        writes, _ = visible(self._timeline, Look(place, read, read))
        renames = (Instant.after(write) for write in writes if write.effect is Effect.RENAME)
        return any(w.lacks(place.column) for w in writes) or any(self._timeline.absence(place, at) for at in renames)

    def _new_feeds(self, view: Write, column: str | None, table: DatasetReference, read: Span) -> Iterator[Feed]:
        """The new columns of a table that take over a name in the view, or that its `*` shows."""
        if not (binding := view.binding):
            return
        shows_all = any(bound.reliance >= Reliance.ALL for bound in self._bound(binding, table))
        for name in self._gains(view, table, read):
            if name.casefold() in binding.open_names or (shows_all and column != ROWS and overlap(name, column)):
                yield Feed(Place(table, name), doubt=_rebound(view, f"{table.name} may have gained the column {name}"))

    def _unsettling(self, view: Write, tables: Iterable[DatasetReference], read: Span) -> DatasetReference | None:
        """A table whose columns may have changed so that the view's column edges no longer hold."""
        if view.binding and (view, read) not in self._unsettled:
            # Views may read each other in a circle, at different times.
            self._unsettled[view, read] = None
            pairs = ((table, bound) for table in tables for bound in self._bound(view.binding, table))
            self._unsettled[view, read] = next((t for t, bound in pairs if self._unsettles(view, t, bound, read)), None)
        return self._unsettled.get((view, read))

    def _unsettles(self, view: Write, table: DatasetReference, bound: BoundTable, read: Span) -> bool:
        if bound.reliance is Reliance.NAMES:
            return False
        # A new column with the name of one of the view's own pushes that one to another name.
        gains = [n for n in self._gains(view, table, read) if bound.reliance is Reliance.EXACT or not view.lacks(n)]
        if not bound.has_more and any(self._may_have(table, name, view, read) for name in gains):
            return True
        if bound.reliance is Reliance.ALL:
            return False
        return not all(_fits(bound, layout) for layout in self._layouts_of(table, view, read, set()))

    def _may_have(self, table: DatasetReference, column: str, view: Write, read: Span) -> bool:
        """Whether a column can have been there between the making of a view and a read, and not only at other times."""
        is_behind_view = any(self._views_named(table, read))
        return is_behind_view or self._layouts.may_have(table, column, view, read)

    def _layouts_of(self, table: DatasetReference, view: Write, read: Span, seen: set[Write]) -> Iterator[Layout]:
        """The columns that a table has got since a view was made. If it is a view too, they change with no write."""
        yield from self._layouts.since(table, view, read)
        for inner in self._views_named(table, read):
            if inner not in seen:
                seen.add(inner)
                for behind, bound in self._starred(inner):
                    layouts = self._layouts_of(behind, inner, read, seen)
                    yield from (None for layout in layouts if layout != bound.columns)

    def _gains(self, view: Write, table: DatasetReference, read: Span) -> list[str]:
        """The columns that a table has at any time, and did not have when the view was made."""
        if (key := (view, table, read)) not in self._gained:
            self._gained[key] = []
            names = self._layouts.ever(table)
            for inner in self._views_named(table, read):
                names |= {name for behind, _ in self._starred(inner) for name in self._gains(inner, behind, read)}
            had = [bound.columns for bound in self._bound(view.binding, table)] if view.binding else []
            self._gained[key] = sorted(n for n in names if not all(_is_among(n, columns) for columns in had))
        return self._gained[key]

    def _views_named(self, table: DatasetReference, read: Span) -> Iterator[Write]:
        """The definitions, under whatever name they were made, for which a name can stand during a read."""
        for write in self._timeline.views(table, read):
            if former := write.record.renamed_from:
                yield from self._views_named(self._graph.preferred(former), Instant.before(write))
            else:
                yield write

    def _starred(self, view: Write) -> Iterator[tuple[DatasetReference, BoundTable]]:
        """The tables on whose columns those of a view depend."""
        if view.binding:
            self._feeds.read([Place(view.dataset)], by_field=False)
            tables = _tables(self._feeds.of(view, ROWS, by_field=False))
            yield from ((t, bound) for t in tables for bound in self._bound(view.binding, t) if bound.reliance)

    def _bound(self, binding: Binding, table: DatasetReference) -> list[BoundTable]:
        """What a binding says of a table. The SQL may have named it with fewer or more qualifiers."""
        names = {name.name.casefold() for name in (table, *self._graph.names(table))}
        last = {name.rpartition(".")[2] for name in names}
        alike = [bound for bound in binding.tables if bound.name.rpartition(".")[2] in last]
        return [bound for bound in alike if bound.name in names] or alike

    def _renamed_columns(self, view: Write, source: Place) -> Iterator[Place]:
        """The later names of a view's column. RENAME COLUMN is an update that ends one and fills another from it.

        Of a view that failed work may have made, the effect is unknown, and so is whether it follows renames.
        """
        if source.column in (None, ROWS) or not (view.record.follows_renames or view.effect is Effect.UNKNOWN):
            return
        table, before, names = source.dataset, self._timeline.order.before, {str(source.column).casefold()}
        self._hazards.read([table])
        altering = (write for write in self._timeline.since(table, view.begun) if write.sets)
        failed = {hazard.span: hazard.flows or () for hazard in self._hazards.failures(table) if hazard.layouts}
        for work in sorted([*altering, *failed], key=lambda work: work.ended):
            if before(work, view) is Certainty.SURE:
                continue
            if isinstance(work, Write):
                moved = self._feeds.moved_to(work, names) if work.sets & names else []
            else:
                own = ((place.column or "", into) for place, into in failed[work] if place.dataset == table)
                moved = [into for old, into in own if into and old.casefold() in names]
            names.update(map(str.casefold, moved))
            yield from (source._replace(column=column) for column in moved)

    def _renamed_tables(self, view: Write, source: Place) -> Iterator[Place]:
        """The names that a view's table has if a rename in doubt took place. Its edges follow only the sure ones."""
        timeline, table = self._timeline, source.dataset
        ends = (
            (*timeline.since(table, view.begun), *failed_moves(timeline, table)) if view.record.follows_renames else ()
        )
        for write in ends:
            if write.moved_to and not write.record.certain and timeline.order.before(view, write):
                yield from (source._replace(dataset=w.dataset) for w, _ in later_names(timeline, write, Span(END, END)))


def _tables(feeds: Iterable[Feed]) -> list[DatasetReference]:
    return list(dict.fromkeys(feed.source.dataset for feed in feeds))


def _is_among(column: str, columns: tuple[str, ...]) -> bool:
    return column.casefold() in columns or any(overlap(column, each) for each in columns)


def _fits(bound: BoundTable, layout: Layout) -> bool:
    """Whether a view finds each of these columns where it did when it was made."""
    if layout is None or bound.has_more:
        return False
    common = None if bound.reliance is Reliance.EXACT else min(len(layout), len(bound.columns))
    return layout[:common] == bound.columns[:common]


def _rebound(view: Write, change: str) -> Obstacle:
    name = view.dataset.name
    reason = f"the view {name} is bound anew at each read, and {change} since it was made"
    return Obstacle(reason, f"create {name} again, and ask about its contents since then (--at)")
