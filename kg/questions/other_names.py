"""What a question about one name leaves out, because the table had another name or the name another table."""

from collections.abc import Iterator

from kg.index.series import Series
from kg.model.codes import Cause
from kg.model.references import DatasetReference
from kg.model.times import format_time
from kg.questions.answers import Gap, Ref
from kg.questions.graph import Graph
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.order import NOW
from kg.questions.walk.steps import ANY_GRAIN
from kg.questions.walk.timeline import Timeline


def other_places(graph: Graph, name: DatasetReference, taken: DatasetReference) -> Iterator[Gap]:
    """The places besides `taken` for which a name stood in their time."""
    for since, place in graph.naming.shared.get(name, ()):
        if graph.preferred(place) != taken:
            reason = f"from {format_time(since)} the name {name.name} stood for {place.name}, which is not followed"
            yield Gap(Ref.of(taken.at()), Cause.OTHER, reason)


def unfollowed_downstream(timeline: Timeline, *starts: DatasetReference) -> Iterator[Gap]:
    """A walk from a name misses what was read under the table's former name, and written under its next."""
    renamed = timeline.graph.having(Series.PASSING_NAMES, starts).union(*timeline.graph.moves)
    return (gap for start in starts if start in renamed for gap in _unfollowed(timeline, start))


def _unfollowed(timeline: Timeline, start: DatasetReference) -> Iterator[Gap]:
    graph, at = timeline.graph, Ref.of(start.at())
    for old in (old for old, new in graph.moves if new == start != old):
        hops = CurrentHops(graph).touching([Place(old)], Direction.DOWN, ANY_GRAIN)
        if any(graph.preferred(hop.target.dataset) not in (old, start) for hop in hops):
            yield Gap(at, Cause.OTHER, f"it was called {old.name}, and what read it under that name is not followed")
    now = timeline.successor(Place(start), NOW)[0].dataset
    if now != start and not next(timeline.writes.backwards(now)).record.renamed_from:
        yield Gap(at, Cause.OTHER, f"it is now called {now.name}, and what was written there later is not followed")
