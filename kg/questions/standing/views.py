"""The tables and columns that a view can have come to show since it was made, beyond those of its edges."""

from collections.abc import Iterator

from kg.model.codes import Effect
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.standing.feeds import ROWS, Feeds, overlap
from kg.questions.standing.renames import later_names
from kg.questions.walk.hops import Place
from kg.questions.walk.order import END, Certainty, Span
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write


def gained_columns(graph: Graph, view: Write, table: DatasetReference) -> list[Place]:
    """The columns of a table that a view's `*` did not stand for when the view was made."""
    if not view.record.expanded:
        return []
    names = {name.name.rpartition(".")[2].casefold() for name in (table, *graph.names(table))}
    pairs = (column.partition(".") for column in view.record.expanded.column_name)
    had = [column for name, _, column in pairs if name.casefold() in names]
    known = graph.columns(table) if had else ()
    return [Place(table, column) for column in known if not any(overlap(column, each) for each in had)]


def renamed_columns(graph: Graph, view: Write, source: Place) -> Iterator[Place]:
    """The later names of a view's column. RENAME COLUMN is an update that ends one column and fills another from it.

    Of a view that failed work may have made, the effect is unknown, and so is whether it follows renames.
    """
    if source.column in (None, ROWS) or not (view.record.follows_renames or view.effect is Effect.UNKNOWN):
        return
    timeline, feeds, names = Timeline(graph), graph.shared(Feeds), {str(source.column).casefold()}
    for write in timeline.since(source.dataset, view.begun):
        if write.sets & names and timeline.order.before(write, view) is not Certainty.SURE:
            for column in feeds.moved_to(write, names):
                names.add(column.casefold())
                yield source._replace(column=column)


def renamed_tables(graph: Graph, view: Write, source: Place) -> Iterator[Place]:
    """The names that a view's table has if a rename in doubt took place. Its edges follow only those that are sure."""
    timeline = Timeline(graph)
    for write in timeline.since(source.dataset, view.begun) if view.record.follows_renames else ():
        if write.moved_to and not write.record.certain and timeline.order.before(view, write):
            yield from (source._replace(dataset=w.dataset) for w, _ in later_names(timeline, write, Span(END, END)))
