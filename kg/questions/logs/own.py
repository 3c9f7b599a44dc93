"""The logged writes into one table, which no edge need show: an UPDATE to a constant, or a DELETE, has none."""

from dataclasses import dataclass
from datetime import datetime

from kg.model.results import Result
from kg.questions.graph import Graph
from kg.questions.logs.spread import Spread
from kg.questions.logs.unjoined import Logs
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant
from kg.questions.walk.timeline import Timeline


@dataclass(frozen=True)
class OutsideWrite(Result):
    id: str
    operation: str
    account: str
    at: datetime
    explained: bool
    """A ticket has made it a correction."""


def outside_writes(graph: Graph, place: Place, look: Instant | None) -> tuple[OutsideWrite, ...]:
    """Those of which the place can hold something at a time, or else at any. Where they went is not worked out."""
    logs, timeline = graph.shared(Logs), Timeline(graph)
    return tuple(
        OutsideWrite(w.record.id, w.record.operation, w.record.account, w.record.occurred_at, not w.is_unexplained)
        for w in logs.into([place.dataset])
        if Spread(timeline, logs.contents(w)).is_in(place, look)
    )
