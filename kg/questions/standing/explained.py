"""Logged writes outside any run. Once a steward explains one, its SQL is followed like that of a closed run."""

from collections.abc import Iterator

from kg.model.logs import LoggedWrite
from kg.model.times import format_time
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs, Unjoined
from kg.questions.walk.order import Span
from kg.questions.walk.writes import Write


def logged_as(graph: Graph, write: Write) -> list[Unjoined]:
    """What a log shows of its transaction's work on that table."""
    logs = graph.shared(Logs)
    if not (write.producer and logs.show_any):
        return []
    own = logs.weighed(record.iri for record in graph.linking(LoggedWrite, "made_by", [write.producer]))
    return [each for each in own if each.record.logged_target and logs.target(each) == write.dataset]


def is_seen_whole(graph: Graph, write: Write) -> bool:
    """A table's own log gives a version and no SQL. A database's log may show a call of code that it lacks."""
    return not write.snapshot and all(each.record.made_by != write.producer for each in graph.shared(Logs).unseen)


def named(logged: Unjoined) -> str:
    record = logged.record
    return f"{record.operation} by {record.account} at {format_time(record.occurred_at)} ({record.id})"


def explanation(logged: Unjoined, table: str) -> str:
    word = logged.justification or logged.clearance
    assert word is not None
    return f"the {named(logged)}, which {word.agent.name} explained, put into {table} only what its SQL shows"


def excused_calls(graph: Graph, span: Span) -> Iterator[str]:
    """A ticket takes a call of unseen code out of the way, though what it wrote is still not known."""
    for call in graph.shared(Logs).unseen:
        if call.justification and call.span.ended >= span.begun and call.span.begun <= span.ended:
            agent = call.justification.agent.name
            yield f"the unseen code of the {named(call)}, which {agent} explained, played no part"
