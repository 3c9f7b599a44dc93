"""The verbs by which stewards and Python pipelines record things."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from kg.errors import KgError
from kg.model.assertions import LineageAssertion, Tombstone
from kg.model.codes import CaptureMethod, Confidence, Mode
from kg.model.findings import Finding, Severity
from kg.model.references import DatasetReference, Endpoint
from kg.model.results import Result
from kg.model.times import now
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.workspace.writing import Writing

# Only a write needs the importers and the gate, and they are slow to import.
if TYPE_CHECKING:
    from kg.recorder import RunOptions, RunRecorder
    from kg.sources.reading import Known, Reading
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


class Authoring(Writing):
    def record(self, pipeline: str, *, namespace: str, **options: "Unpack[RunOptions]") -> "RunRecorder":
        """A context manager that records a run of the calling code."""
        from kg.recorder import RunRecorder

        caller = sys._getframe(1)
        # A notebook's cells have names that are no files, or files that do not last.
        file = caller.f_globals.get("__file__")
        script = Path(file).resolve() if isinstance(file, str) and Path(file).is_file() else None
        return RunRecorder(self._land_recorded, pipeline, namespace, script, options)

    def match(
        self,
        boundary: str,
        *,
        namespace: str | None = None,
        targets: Sequence[str] = (),
        columns: Sequence[str] = (),
        record: bool = False,
        agent: str | None = None,
    ) -> Matches:
        """Propose links from a boundary node's columns to columns of the same name. Nothing is written unless asked."""
        from kg.sources.authored.matching import harvest

        if record and not (agent or "").strip():
            raise KgError("recording needs its agent: the position or person who answers for it")
        with self._graph() as graph:
            source = graph.dataset(boundary, namespace)
            own = _boundary_columns(graph, source, columns)
            others = [graph.dataset(name, namespace, hint=True) for name in targets] or graph.datasets()
            found = list(_namesakes(graph, source, own, others))
        new = [(start, end) for start, end, known in found if not known]
        done = self._land_items(harvest(new, str(agent), now()), "kg match") if record and new else None
        fresh: Literal["proposed", "recorded"] = "recorded" if done and not done.rejected else "proposed"
        matches = tuple(Match(Ref.of(start), Ref.of(end), "known" if known else fresh) for start, end, known in found)
        result = Matches(Ref.of(source.at()), tuple(own), matches)
        return replace(result, ingest=done.ingest, findings=done.findings) if done else result

    def _land_items(self, sections: Mapping[str, object], source: str, new_run: str | None = None) -> "Ingestion":
        """Take what a YAML file would hold through the same reader and the same gate."""
        from kg.sources.authored.documents import read_documents
        from kg.sources.authored.nodes import Context, Node
        from kg.sources.reading import Options

        def read(known: "Known") -> "Reading":
            if new_run is not None and new_run in known.run_ids(new_run):
                raise KgError(f"the run {new_run!r} is already recorded. Give each execution an id of its own.")
            return read_documents([Node.of(sections)], Context(source, Options(None, known)))

        return self._land(read)

    def _land_recorded(self, sections: Mapping[str, object], new_run: str | None) -> None:
        done = self._land_items(sections, "the recorder", new_run)
        if done.rejected:
            reasons = (f"{f.rule}: {f.message}" for f in done.findings if f.severity is Severity.VIOLATION)
            raise KgError("\n  ".join(["the run could not be recorded:", *dict.fromkeys(reasons)]))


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
    from kg.sources.authored.matching import name_key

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
