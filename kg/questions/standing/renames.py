"""What a name can stand for beyond its own writes: the table that was renamed away, or one that a script passed by."""

from collections.abc import Iterator
from dataclasses import replace

from kg.model import writes as records
from kg.model.codes import Effect
from kg.model.grouping import reachable
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.standing.hazards import Hazards
from kg.questions.standing.makers import Makers
from kg.questions.walk.order import Certainty, Span
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write


def failed_moves(timeline: Timeline, table: DatasetReference) -> list[Write]:
    """Writes that stand in for the renames of a table which failed work may have made as its last statement."""
    return timeline.graph.shared(Hazards).moves.get(table, [])


def all_moves(graph: Graph) -> list[tuple[DatasetReference, DatasetReference]]:
    """The old and the new name of each rename that may have taken place."""
    failed = graph.shared(Hazards).moves
    return [*graph.moves, *((old, write.moved_to) for old in failed for write in failed[old] if write.moved_to)]


def all_names(graph: Graph, table: DatasetReference) -> set[DatasetReference]:
    """A table's name, and those that it may have had before or after."""
    moves = all_moves(graph)
    return reachable([table], lambda names: (name for move in moves if names & set(move) for name in move))


def later_names(timeline: Timeline, left: Write, until: Span) -> Iterator[tuple[Write, Write | None]]:
    """Each write that may have given a renamed table a name, with the one that surely took that name off again.

    `Timeline.successor` follows only the renames that are certain. This also follows those of a script that failed.
    """
    before, pending, seen = timeline.order.before, [left], {left}
    while pending:
        if not (named := _continuation(timeline, pending.pop())):
            continue
        ends = *timeline.since(named.dataset, named.begun), *failed_moves(timeline, named.dataset)
        later = sorted((w for w in ends if before(named, w) and before(w, until)), key=lambda write: write.ended)
        gone = None
        for end in (write for write in later if write.effect is Effect.DROP):
            pending += {end} - seen
            seen.add(end)
            if end.record.certain and before(named, end) is before(end, until) is Certainty.SURE:
                gone = end
                break
        yield named, gone


def _continuation(timeline: Timeline, end: Write) -> Write | None:
    """The write by which a table got its new name. One stands in for it where failed work left none."""
    if end in failed_moves(timeline, end.dataset) and end.moved_to:
        return replace(end, dataset=end.moved_to, moved_to=None)
    return timeline.continuation(end)


def is_taken_at_once(timeline: Timeline, left: Write) -> bool:
    """Whether another table got the name in the very step that took it off one, as in a swap."""
    step = (w for w in timeline.since(left.dataset, left.ended) if w.producer == left.producer)
    taking = (w for w in step if w.effect in (Effect.REPLACE, Effect.RENAME, Effect.VIEW) and w.record.certain)
    return left.statement is not None and any(write.statement == left.statement for write in taking)


def is_passing(timeline: Timeline, name: DatasetReference, work: Span) -> bool:
    """Whether the script of some work gave this name to a table that has no edges."""
    return any(w.record.passing and w.producer == work.producer for w in timeline.since(name, work.begun))


def fillers(timeline: Timeline, write: Write) -> list[DatasetReference]:
    """All that a passing table can have held: what its script read, and the tables that it dropped or renamed."""
    graph = timeline.graph
    own = graph.linking(records.Write, "written_by", [write.record.written_by])
    dropped = (each.affects for each in own if each.effect is Effect.DROP)
    ended = graph.records.load(DatasetReference, {name if isinstance(name, str) else name.iri for name in dropped})
    ended += filter(None, (each.renamed_from for each in own))
    found = graph.shared(Makers).inputs(write.producer).union(graph.naming.meant(name, write.begun) for name in ended)
    return sorted(found, key=lambda dataset: dataset.iri)
