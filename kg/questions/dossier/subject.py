"""What a figure is, and the versions of what it was made from."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from kg.model.assertions import EvidencedActivity
from kg.model.codes import ActivityKind
from kg.model.grouping import grouped, reachable
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.model.runs import InputBinding, Materialization
from kg.model.text import shown
from kg.questions.answers import Producer, Ref
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.owners import owners_now
from kg.questions.trace import Trace
from kg.questions.walk.order import END, Instant
from kg.questions.walk.timeline import Timeline


@dataclass(frozen=True)
class Version(Result):
    snapshot: str
    digests: tuple[str, ...]
    """More than one where its writer and its readers disagree."""
    rows: int | None


@dataclass(frozen=True)
class Subject(Result):
    """Of the dataset, also where one column was asked about."""

    description: str | None
    owners: tuple[str, ...]
    version: Version | None
    """The one that was asked for, or else the one that the last write made."""
    written_at: datetime | None
    written_by: Producer | None
    account: str | None
    """Set where only a log shows that write."""


@dataclass(frozen=True)
class Source(Result):
    """A dataset at which the record begins."""

    dataset: Ref
    columns: tuple[str, ...]
    versions: tuple[Version, ...]
    """Those that the latest edges out of it read."""
    is_possible: bool
    """No evidenced path leads from it."""


def subject_of(graph: Graph, dataset: DatasetReference, snapshot: str | None, look: Instant | None) -> Subject:
    writes = Timeline(graph).writes
    if snapshot:
        last = next(reversed(writes.making(dataset, snapshot)), None)
    else:
        last = writes.last_by(dataset, look.ended if look else END)
    work = graph.records.one(EvidencedActivity, last.record.written_by) if last else None
    named = snapshot or (last.snapshot if last else None)
    return Subject(
        " / ".join(shown(graph.words([dataset])[dataset].descriptions)) or None,
        owners_now(graph, [dataset]).get(dataset, ()),
        _version(graph, dataset, named) if named else None,
        last.ended if last else None,
        producers(graph, [last.record.written_by])[last.record.written_by] if last else None,
        work.agent.name if work and work.kind is ActivityKind.LOGGED else None,
    )


def sources_of(graph: Graph, flow: Trace) -> tuple[Source, ...]:
    read, first = grouped(flow.links, lambda link: link.far), _beginnings(flow)
    leaves = grouped(
        (node for node in flow.nodes if node.ref in first), lambda n: DatasetReference(n.namespace, n.name)
    )

    def snapshots(refs: Iterable[Ref]) -> list[str]:
        pins = (ref.snapshot or link.edge.source.snapshot for ref in refs for link in read[ref])
        return sorted(set(filter(None, pins)))

    return tuple(
        Source(
            Ref.of(dataset.at()),
            tuple(sorted({node.column for node in nodes if node.column})),
            tuple(_version(graph, dataset, snapshot) for snapshot in snapshots(node.ref for node in nodes)),
            all(node.basis == "possible" for node in nodes),
        )
        for dataset, nodes in sorted(leaves.items(), key=lambda pair: (pair[0].name, pair[0].namespace))
    )


def _beginnings(flow: Trace) -> set[Ref]:
    """The places that nothing feeds, and those that only feed each other, as a table and its restored copy do."""
    into = grouped((link for link in flow.links if link.far != link.near), lambda link: link.near)
    out_of = grouped(flow.links, lambda link: link.far)
    refs = {node.ref for node in flow.nodes}
    unfed = {ref for ref in refs if not into[ref]}
    fed: set[Ref] = reachable(unfed, lambda some: (link.near for ref in some for link in out_of[ref]))

    def feeding(some: set[Ref]) -> Iterable[Ref]:
        return (link.far for ref in some for link in into[ref])

    above = {ref: reachable([ref], feeding) for ref in refs - fed}
    return unfed | {ref for ref in above if all(ref in above.get(other, ()) for other in above[ref])}


def _version(graph: Graph, dataset: DatasetReference, snapshot: str) -> Version:
    ends = [name.at(snapshot).iri for name in graph.names(dataset)]
    written = [write for write in graph.linking(Materialization, "writes", ends) if not write.subset]
    read = [found for found in graph.linking(InputBinding, "reads", ends) if not (found.subset or found.interval)]
    digests = {*(write.digest for write in written), *(found.digest for found in read)}
    rows = {write.row_count for write in written}
    return Version(snapshot, tuple(sorted(filter(None, digests))), rows.pop() if len(rows) == 1 else None)
