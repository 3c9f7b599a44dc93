"""`kg disagreements`: where a producer's column lineage and our parse of the SQL differ."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from kg.model.assertions import Disagreement
from kg.model.references import THIS_PROGRAM
from kg.model.results import Result
from kg.model.runs import Attempt
from kg.questions.answers import Ref
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.scope import RunScope


@dataclass(frozen=True)
class Dispute(Result):
    """One difference, with its repeats folded in."""

    source: Ref | None
    """None where the producer's source is no table that the SQL reads, such as a CTE."""
    source_name: str
    target: Ref
    claimed_by: Literal["producer", "sql"]
    reason: str
    task: str
    seen: int
    last_run: str


@dataclass(frozen=True)
class Disagreements(Result):
    disagreements: tuple[Dispute, ...]


def list_disagreements(graph: Graph, name: str | None, namespace: str | None, run: str | None) -> Disagreements:
    """All of them, or those about the columns of one dataset."""
    found = (
        graph.linking(Disagreement, "produced_by", RunScope(graph, run).attempts) if run else graph.all(Disagreement)
    )
    if name is not None:
        wanted = graph.dataset(name, namespace)
        found = [record for record in found if graph.preferred(record.disputed_target.dataset) == wanted]
    attempts = {a.iri: a for a in graph.records.load(Attempt, {record.produced_by for record in found})}
    made_by = producers(graph, attempts)

    repeats: dict[tuple[Ref | None, str, Ref, bool, str, str], list[tuple[str, str]]] = defaultdict(list)
    for record in found:
        attempt, maker = attempts[record.produced_by], made_by[record.produced_by]
        source = Ref.of(record.disputed_source) if record.disputed_source else None
        ends = source, record.name or str(source), Ref.of(record.disputed_target)
        ended = attempt.ended_at.isoformat() if attempt.ended_at else ""
        key = *ends, record.reported_by == THIS_PROGRAM, record.reason, maker.task or ""
        repeats[key].append((ended, maker.run or ""))
    disputes = [
        Dispute(source, spelled, target, "sql" if ours else "producer", reason, task, len(seen), max(seen)[1])
        for (source, spelled, target, ours, reason, task), seen in repeats.items()
    ]
    return Disagreements(tuple(sorted(disputes, key=lambda d: (d.target.order, d.source_name, d.reason, d.task))))
