"""`kg match`: proposes links from a boundary node's columns to columns of the same name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from kg.errors import KgError
from kg.model.assertions import LineageAssertion, Tombstone
from kg.model.codes import CaptureMethod, Confidence, Mode
from kg.model.findings import Finding
from kg.model.references import DatasetReference, Endpoint
from kg.model.results import Result
from kg.model.times import now
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.sources.authored.matching import harvest, name_key

if TYPE_CHECKING:
    from kg.write.intake import Ingestion


@dataclass(frozen=True)
class Match(Result):
    source: Ref
    target: Ref
    status: Literal["proposed", "recorded", "known"]
    """Known: an edge between the two is recorded already, or was taken back. It is left alone."""
    capture_method: CaptureMethod = CaptureMethod.INFERRED
    mode: Mode = Mode.INDIRECT
    confidence: Confidence = Confidence.LOWEST


@dataclass(frozen=True)
class Matches(Result):
    boundary: Ref
    columns: tuple[str, ...]
    matches: tuple[Match, ...]
    ingest: str | None = None
    """The id by which what was recorded can be retracted."""
    findings: tuple[Finding, ...] = ()


class Proposal:
    def __init__(
        self, graph: Graph, boundary: str, namespace: str | None, targets: Sequence[str], columns: Sequence[str]
    ) -> None:
        self._source = graph.dataset(boundary, namespace)
        self._columns = _boundary_columns(graph, self._source, columns)
        others = [graph.dataset(name, namespace, hint=True) for name in targets] or graph.datasets()
        self._pairs = list(_namesakes(graph, self._source, self._columns, others))

    def matches(self, fresh: Literal["proposed", "recorded"] = "proposed") -> Matches:
        found = (Match(Ref.of(start), Ref.of(end), "known" if known else fresh) for start, end, known in self._pairs)
        return Matches(Ref.of(self._source.at()), tuple(self._columns), tuple(found))

    def record(self, agent: str, land: "Callable[[Mapping[str, object], str], Ingestion]") -> Matches:
        """Write the links that are not known yet."""
        new = [(start, end) for start, end, known in self._pairs if not known]
        if not new:
            return self.matches()
        done = land(harvest(new, agent, now()), "kg match")
        return replace(
            self.matches("proposed" if done.rejected else "recorded"), ingest=done.ingest, findings=done.findings
        )


def _boundary_columns(graph: Graph, source: DatasetReference, wanted: Sequence[str]) -> list[str]:
    if source not in graph.boundaries:
        raise KgError(f"{source.name} is no boundary node. Declare it as one, or capture the steps that read it.")
    known = graph.columns(source)
    if not known:
        raise KgError(f"no column of {source.name} is known. List them under `columns` where the boundary is declared.")
    for column in (column for column in wanted if column not in known):
        raise KgError(f"no column {column!r} of {source.name} is known. Known: {', '.join(known[:30])}")
    return [column for column in known if column in wanted or not wanted]


def _namesakes(
    graph: Graph, source: DatasetReference, columns: Sequence[str], others: Sequence[DatasetReference]
) -> Iterator[tuple[Endpoint, Endpoint, bool]]:
    """Each pair of columns with one name, and whether anything was ever recorded between them."""
    ends = [end.iri for end in graph.linking(Endpoint, "dataset", graph.by_iri([source]))]
    linked = {
        (edge.source.field_name, graph.preferred(edge.target.dataset), edge.target.field_name)
        for edge in graph.linking(LineageAssertion, "source", ends)
    }
    # A tombstone keeps no columns, so any match between its datasets might bring back what was erased.
    stones = graph.linking(Tombstone, "source_dataset", graph.by_iri([source]))
    erased = {graph.preferred(stone.target_dataset) for stone in stones}
    by_key: dict[str, list[str]] = {}
    for column in columns:
        by_key.setdefault(name_key(column), []).append(column)
    # Nobody may give another boundary an upstream.
    for target in (d for d in dict.fromkeys(map(graph.preferred, others)) if d not in graph.boundaries):
        for theirs in graph.columns(target):
            for own in by_key.get(name_key(theirs), ()):
                yield (
                    source.at(column=own),
                    target.at(column=theirs),
                    target in erased or (own, target, theirs) in linked,
                )
