"""What an evidenced path takes for granted, and what puts a weaker one in doubt, in words."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta

from kg.index.series import Series
from kg.model.codes import Effect
from kg.model.grouping import grouped
from kg.model.runs import PossibleWrite
from kg.model.times import format_time
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.walk.order import Certainty, Instant, shifted
from kg.questions.walk.paths import Paths
from kg.questions.walk.timeline import Contents, Junction, Read
from kg.questions.walk.trails import Arrival
from kg.questions.walk.writes import Write

_TICK = timedelta(microseconds=1)
_DONE = {Effect.DROP: "dropped", Effect.UPDATE: "overwritten", Effect.VIEW: "defined anew"}


def by_whom(graph: Graph, write: Write) -> str:
    maker = producers(graph, [write.record.written_by])[write.record.written_by]
    return f"by {maker} at {format_time(write.ended)}"


def ending(graph: Graph, write: Write, *, sure: bool = True) -> str:
    """What a write did to the earlier contents of its table."""
    done = f"renamed to {write.moved_to.name}" if write.moved_to else _DONE.get(write.effect, "replaced")
    subject = write.dataset.name
    if write.effect is Effect.UPDATE and write.sets:
        subject = f"{', '.join(sorted(write.record.sets_column))} in {subject}"
    elif write.effect is Effect.UPDATE and write.record.columns:
        subject, done = f"a column of {subject}", "dropped"
    return f"{subject} {'was' if sure else 'may have been'} {done} {by_whom(graph, write)}"


def absent(graph: Graph, write: Write, column: str | None) -> str:
    """Why a table or a column is not there."""
    if write.effect is Effect.DROP:
        return ending(graph, write)
    return f"{write.dataset.name} has no column {column!r} as it was written {by_whom(graph, write)}"


def doubt(graph: Graph, junction: Junction, arrival: Arrival) -> str | None:
    """Why a junction falls short of evidence. None if it does not."""
    if junction.certainty is Certainty.SURE:
        return None
    if junction.ender:
        return ending(graph, junction.ender, sure=junction.certainty is Certainty.CUT)
    write = arrival.transfer.write
    if not arrival.transfer.happened:
        return f"{write.dataset.name} was there already, so its creation {by_whom(graph, write)} may have done nothing"
    return "a write and the read that needs it overlap in time, so either can have come first"


def assumptions(paths: Paths, ends: Collection[Arrival], look: Instant | None = None) -> tuple[str, ...]:
    """All those on the paths with these ends. With `look`, also those from each end until then."""
    graph, arrivals = paths.timeline.graph, _with_predecessors(ends)
    junctions = [junction for arrival in arrivals for junction in paths.junctions(arrival)]
    junctions += [junction for end in ends for junction in paths.last_junctions(end, look)]
    overlooked = {write: None for junction in junctions for write in paths.timeline.overlooked(*junction)}
    found = [*_unordered(junctions), *_failed_between(paths, junctions), *_followed_renames(graph, arrivals)]
    for (dataset, unknown), writes in grouped(overlooked, lambda w: (w.dataset, w.effect is Effect.UNKNOWN)).items():
        last = by_whom(graph, max(writes, key=lambda write: (write.ended, write.producer)))
        which = f"a later write, {last}," if len(writes) == 1 else f"{len(writes)} later writes, the last {last},"
        found.append(
            f"{dataset.name} is taken to have kept its earlier contents through {which} of unknown effect"
            if unknown
            else f"{dataset.name} is taken to have kept some of its earlier rows through {which} that removed rows"
        )
    return tuple(sorted(set(found)))


def _with_predecessors(ends: Iterable[Arrival]) -> list[Arrival]:
    """A path may pass a place by another assertion than that place's own path ends with."""
    found: dict[int, Arrival] = {}
    for last in ends:
        arrival: Arrival | None = last
        while arrival and id(arrival) not in found:
            found[id(arrival)], arrival = arrival, arrival.before
    return list(found.values())


def _failed_between(paths: Paths, junctions: Iterable[tuple[Contents, Read]]) -> Iterator[str]:
    """An attempt may empty a table and then fail, as Spark does when it overwrites a folder."""
    graph = paths.timeline.graph
    unpinned = [(c.write, read.span) for c, read in junctions if read.span and not (c.name_only or read.snapshot)]
    if not unpinned:
        return
    doubtful = graph.having(Series.POSSIBLE_WRITES, (write.dataset for write, _ in unpinned))
    entries = (
        entry
        for write, span in unpinned
        if write.dataset in doubtful
        for _, entry in graph.records.recent.since(
            Series.POSSIBLE_WRITES, graph.by_iri([write.dataset]), write.ended, shifted(span.begun, _TICK)
        )
    )
    left = graph.records.load(PossibleWrite, {iri for _, iri in entries})
    # What was left under a snapshot of its own changed no other.
    failed = grouped(
        (found for found in left if not found.may_have_written.snapshot),
        lambda found: graph.preferred(found.may_have_written.dataset),
    )
    for write, span in unpinned:
        if any(write.ended < found.occurred_at <= span.begun for found in failed[write.dataset]):
            yield f"{write.dataset.name} is taken to have kept its contents through an attempt that did not succeed"


def _unordered(junctions: Iterable[tuple[Contents, Read]]) -> Iterator[str]:
    for contents, read in junctions:
        write = contents.write
        own = read.span and not isinstance(read.span, Instant) and read.span.producer == write.producer
        if read.span and own and None in (write.statement, read.span.statement):
            yield f"one attempt wrote and read {write.dataset.name}, and is taken to have done so in that order"


def _followed_renames(graph: Graph, arrivals: Iterable[Arrival]) -> Iterator[str]:
    for arrival in arrivals:
        *names, view = arrival.transfer.left
        for name in (name.write for name in names if name.write.record.renamed_from):
            yield f"the view {view.write.dataset.name} follows its source to the new name {name.dataset.name}"
