"""What a name can stand for beyond its own writes: the table that was renamed away, or one that a script passed by."""

from collections.abc import Iterator

from kg.model import writes as records
from kg.model.codes import Effect
from kg.model.references import DatasetReference
from kg.questions.standing.makers import Makers
from kg.questions.walk.order import Certainty, Span
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write


def later_names(timeline: Timeline, left: Write, until: Span) -> Iterator[tuple[Write, Write | None]]:
    """Each write that may have given a renamed table a name, with the one that surely took that name off again.

    `Timeline.successor` follows only the renames that are certain. This also follows those of a script that failed.
    """
    before, pending, seen = timeline.order.before, [left], {left}
    while pending:
        if not (named := timeline.continuation(pending.pop())):
            continue
        later = (w for w in timeline.since(named.dataset, named.begun) if before(named, w) and before(w, until))
        gone = None
        for end in (write for write in later if write.effect is Effect.DROP):
            pending += {end} - seen
            seen.add(end)
            if end.record.certain and before(named, end) is before(end, until) is Certainty.SURE:
                gone = end
                break
        yield named, gone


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
