"""`kg writes`: what was done to one table, in order."""

from dataclasses import dataclass, field
from datetime import datetime

from kg.model.codes import Effect
from kg.model.references import DatasetReference
from kg.model.results import OPTIONAL, Result
from kg.model.runs import PossibleWrite
from kg.questions import foreign
from kg.questions.answers import Producer, Ref
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.walk.timeline import Timeline


@dataclass(frozen=True)
class TableWrite(Result):
    target: Ref
    """For a rename, the new name."""
    effect: Effect
    at: datetime
    produced_by: Producer
    not_before: datetime
    certain: bool
    """False where the effect is in doubt: the write may have hit one partition only, or have done nothing."""
    removes_rows: bool
    sets_columns: tuple[str, ...]
    """Those that it set in every row, or dropped."""
    renamed_from: Ref | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True)
class FailedWrite(Result):
    target: Ref
    at: datetime
    produced_by: Producer


@dataclass(frozen=True)
class TableWrites(Result):
    dataset: Ref
    writes: tuple[TableWrite, ...]
    possible: tuple[FailedWrite, ...]
    """Attempts that did not succeed, or whose reports conflict, and that may have written to it."""
    assumptions: tuple[str, ...] = ()


def list_writes(graph: Graph, name: DatasetReference) -> TableWrites:
    """A name that stood for several places lists the writes into each."""
    places = graph.naming.places(name)
    parts = [_writes_into(graph, place) for place in reversed(places)]
    writes, possible = (w for part in parts for w in part.writes), (w for part in parts for w in part.possible)
    dataset = parts[0].dataset if len(parts) == 1 else Ref.of(name.at())
    return TableWrites(dataset, tuple(writes), tuple(possible), tuple(foreign.unfollowed(graph, places)))


def _writes_into(graph: Graph, dataset: DatasetReference) -> TableWrites:
    timeline = Timeline(graph)
    writes = timeline.writes.successful(dataset)
    ends = {row["endpoint"].value for row in graph.rows("failed-writes", dataset=graph.by_iri([dataset]))}
    left = graph.linking(PossibleWrite, "may_have_written", ends)
    failed = {(write.occurred_at, write.bound_to): write.may_have_written.snapshot for write in left}
    for write in set(timeline.writes.into(dataset)).difference(writes):
        failed.setdefault((write.ended, write.record.written_by), None)
    makers = producers(graph, {*(write.record.written_by for write in writes), *(maker for _, maker in failed)})
    listed = (
        TableWrite(
            target=Ref.of((write.moved_to or dataset).at(write.snapshot)),
            effect=write.record.effect,
            at=write.ended,
            produced_by=makers[write.record.written_by],
            not_before=write.begun,
            certain=write.record.certain and not timeline.did_nothing(write),
            removes_rows=bool(write.record.removes_rows),
            sets_columns=tuple(sorted(write.record.sets_column)),
            renamed_from=Ref.of(write.record.renamed_from.at()) if write.record.renamed_from else None,
        )
        for write in writes
    )
    possible = (FailedWrite(Ref.of(dataset.at(failed[at, by])), at, makers[by]) for at, by in sorted(failed))
    return TableWrites(Ref.of(dataset.at()), tuple(listed), tuple(possible))
