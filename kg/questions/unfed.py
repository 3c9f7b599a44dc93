"""What a column held that no edge into it accounts for: a load with no input, or rows older than the record."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import dropwhile, islice

from kg.index import querylib
from kg.index.series import Series
from kg.model.assertions import LineageAssertion, carries_values
from kg.model.codes import Effect
from kg.model.grouping import sets_by_key
from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.questions.walk.hops import Hop, Place, read_history, with_own_hops
from kg.questions.walk.order import BEGINNING
from kg.questions.walk.timeline import Contents, Timeline
from kg.questions.walk.writes import Write, unknown_write


def unfed_contents(timeline: Timeline, place: Place, feeding: Sequence[Hop]) -> Iterator[Contents]:
    for write in _unfed_writes(timeline, place.dataset, feeding):
        if _may_bring(timeline, write, str(place.column)):
            yield Contents(write, place.column)
    earliest = timeline.writes.earliest(place.dataset)
    if earliest and (first := timeline.first_use(place.dataset)) and first < earliest.begun:
        before = BEGINNING + timedelta(microseconds=1)
        yield Contents(unknown_write(place.dataset, "", before, before, None), place.column)


def _unfed_writes(timeline: Timeline, dataset: DatasetReference, hops: Sequence[Hop]) -> list[Write]:
    """Those whose producers asserted none of the hops. Where it can, one query picks them out, and no other is read."""
    graph, writes, names = timeline.graph, timeline.writes, timeline.graph.all_names([dataset])
    recent = graph.records.recent
    is_long = recent.with_list(Series.WRITES, names)
    # The query sees neither a materialization that has no write, nor an assertion outside a group.
    if not is_long or recent.having(Series.MATERIALIZATIONS, names) or with_own_hops(graph, names):
        read_history(graph, hops)
    candidates: Iterable[Write]
    if unread := {hop.iri for hop in hops if len(hop.sightings) < hop.seen}:
        sets = {row["set"].value for row in graph.records.sets_of(unread)}
        rows = querylib.select(graph.store, "groups/other-writes", dataset=names, set=sets)
        others = sets_by_key((parse_time(row["time"].value), row["producer"].value) for row in rows)
        near = ((time, write) for time in sorted(others) for write in writes.between(dataset, time, time))
        candidates = [write for time, write in near if write.ended == time and write.producer in others[time]]
    else:
        candidates = writes.into(dataset)
    fed_by = {sighting.producer for hop in hops for sighting in hop.sightings}
    return [write for write in candidates if write.producer not in fed_by]


def _may_bring(timeline: Timeline, write: Write, column: str) -> bool:
    """Whether a write can have put values into a column, though it has no edge into it."""
    if write.effect is Effect.DROP or write.in_place or write.lacks(column):
        return False
    if write.effect is Effect.UPDATE and write.sets:
        return column.casefold() in write.sets
    # A DELETE, or a TRUNCATE before a load, shows as such only by having no columns and no input.
    if not write.record.columns and (write.record.removes_rows or _clears_for_a_load(timeline, write)):
        graph = timeline.graph
        edges = graph.linking(LineageAssertion, "produced_by", [write.record.written_by])
        bringing = (edge for edge in edges if carries_values(edge.dependency_mode, edge.inference_rule))
        return any(graph.preferred(edge.target.dataset) == write.dataset for edge in bringing)
    return True


def _clears_for_a_load(timeline: Timeline, write: Write) -> bool:
    if write.effect is not Effect.REPLACE or not write.record.certain:
        return False
    from_it = dropwhile(lambda other: other is not write, timeline.writes.forwards(write.dataset, write.ended))
    return any(following.effect is Effect.APPEND for following in islice(from_it, 1, 2))
