"""`kg template perimeter`, filled in from a run or from pipelines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from kg.errors import KgError
from kg.model.assertions import LineageAssertion
from kg.model.grouping import grouped
from kg.model.manifests import PinItem
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.model.runs import Run
from kg.model.times import format_time
from kg.questions.gap_finder import current_perimeters
from kg.questions.graph import Graph, near, not_found
from kg.questions.scope import RunScope

_LATEST_RUNS = 20
"""So many runs of each pipeline are read to find what it writes."""


@dataclass(frozen=True)
class Template(Result):
    kind: str
    text: str


def for_run(graph: Graph, wanted: str, today: datetime) -> Template:
    scope = RunScope(graph, wanted)
    run = scope.run
    if not (run.started_at and run.ended_at):
        raise KgError(f"run {run.id} has no recorded start or end, so no perimeter can be closed around it")
    capturers = [str(name) for name in scope.pin.agreed(PinItem.CAPTURER) if isinstance(name, str)]
    edges = (hop.record for hop in scope.hops.hops)
    capturers += sorted({edge.captured_by.name for edge in edges if isinstance(edge, LineageAssertion)})
    if not capturers:
        raise KgError(f"run {run.id} has no edges and pins no capturer, so no perimeter can be closed around it")
    reach = [
        "scope:",
        f"  run: {_text(run.id)}",
        f"  capturer: {_text(capturers[0])}",
        f"  interval: {{start: {format_time(run.started_at)}, end: {format_time(run.ended_at)}}}",
        f"  components: {_list(task.name for task in scope.tasks.values() if task.in_run == run.iri)}",
    ]
    return _template(graph, run.id, [scope], reach, "that this run's capture is complete", today)


def for_pipelines(graph: Graph, pipelines: Sequence[str], today: datetime) -> Template:
    """The pipelines that their runs start are closed too."""
    runs = grouped(graph.all(Run), lambda run: run.pipeline)
    for name in pipelines:
        if name not in runs:
            raise not_found(f"no run of a pipeline {name!r} is recorded", near(name, runs), "`kg runs` lists them.")
    ordered = [sorted(runs[name], key=lambda run: run.started_at or run.ended_at or today) for name in pipelines]
    scopes = [RunScope(graph, run.id) for own in ordered for run in own[-_LATEST_RUNS:]]
    first = min(own[0].started_at or own[0].ended_at or today for own in ordered)
    reach = [
        "closes:",
        f"  pipelines: {_list(run.pipeline for scope in scopes for run in scope.runs.values())}",
        f"  from: {first.date()}",
        "  # If the tables that they write held nothing before then, add: starts_empty: true",
    ]
    return _template(graph, pipelines[0], scopes, reach, "that nothing else writes these pipelines' tables", today)


def _template(
    graph: Graph, name: str, scopes: list[RunScope], reach: list[str], vouched: str, today: datetime
) -> Template:
    written = {graph.preferred(write.writes.dataset) for scope in scopes for write in scope.writes}
    revision = 1 + sum(perimeter.revision for perimeter in current_perimeters(graph) if perimeter.id == name)
    members = list(_members(graph, written))
    lines = [
        f"revision: {revision}",
        f"systems: {_list({dataset.namespace for dataset in written} or {scopes[0].run.namespace})}",
        "granularity: [dataset, field]",
        "world: closed",
        *reach,
        *(["# What should have lineage. Coverage is measured against it.", "denominator:"] if members else ()),
        *(f"  - {{dataset: {_text(dataset)}, namespace: {_text(namespace)}}}" for namespace, dataset in members),
        "agent: Data steward",
        f"date: {today.date()}",
    ]
    head = f"# Name the agent who vouches {vouched}.\n# Then check the file with: kg ingest --dry-run FILE\n"
    return Template("perimeter", f"{head}perimeters:\n  - id: {_text(name)}\n" + "".join(f"    {x}\n" for x in lines))


def _members(graph: Graph, written: set[DatasetReference]) -> Iterator[tuple[str, str]]:
    """A schema of which several tables were written, and no other is known, becomes one pattern."""
    others = set(graph.datasets()) - written
    schemas = grouped(written, lambda dataset: (dataset.namespace, dataset.name.rpartition(".")[0]))
    for (namespace, schema), own in sorted(schemas.items()):
        shared = any(other.namespace == namespace and other.name.startswith(f"{schema}.") for other in others)
        if schema and len(own) > 1 and not shared:
            yield namespace, f"{schema}.*"
        else:
            yield from sorted((namespace, dataset.name) for dataset in own)


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _list(values: Iterable[str]) -> str:
    return f"[{', '.join(map(_text, sorted(set(values))))}]"
