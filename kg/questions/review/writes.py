"""Unexplained writes, gathered by account and table."""

import shlex
from collections.abc import Iterator, Sequence

from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.model.runs import is_attempt
from kg.questions.graph import Graph
from kg.questions.logs.listing import ShownWrite, Unexplained, UnseenWrite
from kg.questions.review.items import Item, Kind, Part
from kg.questions.walk.writes import Writes


def unexplained_items(graph: Graph, found: Unexplained) -> Iterator[Item]:
    """First come edits of what a pipeline makes, then copies of other tables, and last those that left no trace."""
    alike = grouped((*found.writes, *found.possible), lambda w: (w.account, w.target.namespace, w.target.name))
    built = {table for table in (DatasetReference(*key[1:]) for key in alike) if _is_built(graph, table)}
    for (account, namespace, name), writes in alike.items():
        table, remains = DatasetReference(namespace, name), any(write.current or write.still_in for write in writes)
        state = "still there" if any(write.current for write in writes) else "since replaced"
        state += ", but still in what was made from it" if remains and state != "still there" else ""
        state += "" if any(write.committed for write in writes) else ", if it was committed"
        sources = sorted({ref.name for write in writes for ref in write.reads} - {name})
        copied = f", from {', '.join(sources[:3])}{' and more' * (len(sources) > 3)}" if sources else ""
        parts = _parts(writes)
        vouch = f"kg vouch {shlex.quote(account)} {shlex.quote(name)} --agent NAME --reason WHY"
        vouch += f" --namespace {shlex.quote(namespace)}" if len(graph.datasets(name)) > 1 else ""
        yield Item(
            Kind.UNEXPLAINED_WRITE,
            f"{_operations(writes)} on {name} by {account}{copied}: {state}",
            (_justifying(parts), *([] if table in built else [vouch])),
            writes[0].target,
            parts,
            min(write.at for write in writes),
            account=None if table in built else account,
            touches=(table,),
            urgency=(2 if table in built else int(bool(sources))) if remains else -1,
        )
    unseen = (gap for gap in found.gaps if gap.operation != "select")
    for (account, reason), calls in grouped(unseen, lambda gap: (gap.account, gap.reason)).items():
        summary, parts = f"{_operations(calls)} by {account} may have written: {reason}", _parts(calls)
        since = min(call.at for call in calls)
        yield Item(Kind.UNEXPLAINED_WRITE, summary, (_justifying(parts),), None, parts, since, urgency=1)


def _operations(writes: Sequence[ShownWrite] | Sequence[UnseenWrite]) -> str:
    operations = ", ".join(dict.fromkeys(write.operation for write in writes))
    return operations + (f" ({len(writes)} writes)" if len(writes) > 1 else "")


def _parts(writes: Sequence[ShownWrite] | Sequence[UnseenWrite]) -> tuple[Part, ...]:
    def columns(write: ShownWrite | UnseenWrite) -> str:
        return f" of {', '.join(write.columns)}" if isinstance(write, ShownWrite) and write.columns else ""

    return tuple(
        Part(write.id, f"{write.operation}{columns(write)} at {write.at:%Y-%m-%d %H:%M:%S}") for write in writes
    )


def _justifying(parts: Sequence[Part]) -> str:
    return f"kg justify {' '.join(part.id for part in parts)} --agent NAME --ticket TICKET --reason WHY"


def _is_built(graph: Graph, table: DatasetReference) -> bool:
    writes = graph.shared(Writes).backwards(graph.preferred(table))
    return any(is_attempt(write.record.written_by) for write in writes)
