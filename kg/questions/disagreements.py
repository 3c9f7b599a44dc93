"""`kg disagreements`: where a producer's column lineage and our parse of the SQL differ."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from kg.index import querylib
from kg.index.repeats import Repeat, summed
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, Endpoint
from kg.model.results import Result
from kg.questions.answers import Ref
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
    names = None if name is None else graph.by_iri([graph.dataset(name, namespace)])
    found = _of_a_run(graph, run, names) if run else graph.repeats("disagreements", names)
    iris = {said[end] for said, _, _ in found for end in ("source", "target") if end in said}
    refs = {str(end.iri): Ref.of(end) for end in graph.records.load(Endpoint, iris)}

    def what(repeat: Repeat) -> tuple[Ref | None, str, Ref, bool, str, str]:
        said, source = repeat.values, refs.get(repeat.values.get("source", ""))
        ends = source, said.get("name") or str(source), refs[said["target"]]
        return *ends, said["reporter"] == THIS_PROGRAM.iri, said["reason"], said["task"]

    disputes = []
    for (source, spelled, target, ours, reason, task), same in grouped(found, what).items():
        seen, last_run = sum(repeat.seen for repeat in same), max(repeat.last for repeat in same).partition(" ")[2]
        disputes.append(Dispute(source, spelled, target, "sql" if ours else "producer", reason, task, seen, last_run))
    return Disagreements(tuple(sorted(disputes, key=lambda d: (d.target.order, d.source_name, d.reason, d.task))))


def _of_a_run(graph: Graph, run: str, names: Collection[str] | None) -> list[Repeat]:
    rows = querylib.select(graph.store, "repeats/disagreements", attempt=RunScope(graph, run).attempts)
    return summed("disagreements", (row for row in rows if names is None or row["owner"].value in names))
