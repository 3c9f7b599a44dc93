"""Runs as OpenLineage events, in JSON Lines.

A consumer takes whatever an event lists as fact. So only current, evidenced edges of attempts are written: an event
has no way to say that an edge is a guess, or that it was made by hand outside any run.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import Any, TypeVar

from kg import resources
from kg.index import querylib
from kg.index.sorting import sorted_on_disk
from kg.model.assertions import LineageAssertion
from kg.model.codes import Granularity, Mode, RunState, Subtype
from kg.model.grouping import grouped
from kg.model.record import Record
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import Attempt, InputBinding, Materialization, PossibleWrite, Run, StateReport, Task
from kg.model.times import format_time
from kg.presentation.wording import counted
from kg.questions.graph import Graph
from kg.rdf.ontology import facts
from kg.sparql.protocol import Queryable

R = TypeVar("R", bound=Record)
Json = dict[str, Any]

PRODUCER = "urn:lineage-kg:export"
_SPEC = "https://openlineage.io/spec"
_FACETS = {
    "columnLineage": "1-2-0/ColumnLineageDatasetFacet.json#/$defs/ColumnLineageDatasetFacet",
    "lineage": "1-0-0/LineageFacet.json#/$defs/LineageDatasetFacet",
    "outputStatistics": "1-0-2/OutputStatisticsOutputDatasetFacet.json#/$defs/OutputStatisticsOutputDatasetFacet",
    "parent": "1-2-0/ParentRunFacet.json#/$defs/ParentRunFacet",
    "version": "1-0-1/DatasetVersionDatasetFacet.json#/$defs/DatasetVersionDatasetFacet",
}
_EVENT_TYPES = {
    RunState.SUCCEEDED: "COMPLETE",
    RunState.FAILED: "FAIL",
    RunState.TIMED_OUT: "FAIL",
    RunState.CANCELLED: "ABORT",
    RunState.STARTED: "RUNNING",
    RunState.RUNNING: "RUNNING",
}
_RUNS_AT_A_TIME = 50


def events(store: Queryable, note: Callable[[str], None]) -> Iterator[str]:
    """The events of each run, in order of start. `note` is called with what events cannot express."""
    rows = querylib.select(store, "exports/runs")
    order = sorted_on_disk(f"{row['started'].value if row['started'] else ''} {row['run'].value}" for row in rows)
    written = untimed = 0
    for keys in querylib.parts(order, _RUNS_AT_A_TIME):
        runs = _Runs(Graph(store), [key.partition(" ")[2] for key in keys])
        yield "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in runs.events())
        written, untimed = written + runs.edges_written, untimed + runs.untimed
    current = sum(int(row["edges"].value) for row in querylib.select(store, "exports/edge-count"))
    if current > written:
        note(
            f"Left out: {current - written} of {counted(current, 'current assertion')}. OpenLineage events cannot hold "
            "declared, inferred, manual or partition edges. The RDF formats hold all."
        )
    if untimed:
        note(f"Left out: {counted(untimed, 'execution')} of which no time is known. An event needs one.")


class _Runs:
    def __init__(self, graph: Graph, iris: list[str]) -> None:
        def linking(kind: type[R], field: str, targets: Iterable[str]) -> dict[str, list[R]]:
            return grouped(graph.linking(kind, field, list(targets)), attrgetter(field))

        self._runs = graph.records.load(Run, iris)
        self._tasks = linking(Task, "in_run", iris)
        self._attempts = linking(Attempt, "of_task", (task.iri for some in self._tasks.values() for task in some))
        attempts = [attempt.iri for some in self._attempts.values() for attempt in some]
        self._reports = linking(StateReport, "about", iris + attempts)
        self._reads = linking(InputBinding, "bound_to", attempts)
        self._writes = linking(Materialization, "bound_to", attempts)
        self._possible = linking(PossibleWrite, "bound_to", attempts)
        edges = graph.load(LineageAssertion, "run-edges", "edge", run=iris)
        held = (e for e in edges if facts(e.capture_method).evidenced and e.granularity is not Granularity.PARTITION)
        self._edges = grouped(held, attrgetter("produced_by"))
        self.edges_written = self.untimed = 0

    def events(self) -> Iterator[Json]:
        for run in self._runs:
            tried = [(task, attempt) for task in self._tasks[run.iri] for attempt in self._attempts[task.iri]]
            job = {"namespace": run.namespace, "name": run.pipeline}
            # A job with no parent and no children is one OpenLineage run, and both a run and an attempt here.
            alone = len(tried) == 1 and tried[0][1].id == run.id
            own = [] if alone else self._pair(run, _uuid(run), job, {}, {})
            parent = {} if alone else _facet("parent", run={"runId": _uuid(run)}, job=job)
            children = []
            for task, attempt in tried:
                step = {"namespace": task.namespace or run.namespace, "name": task.name}
                run_id = _uuid(run) if alone else _uuid(attempt, taken=_uuid(run))
                pair = self._pair(attempt, run_id, step, parent, self._datasets(attempt))
                self.edges_written += len(self._edges[attempt.iri]) if pair else 0
                children += pair
            ends = [pair for pair in own if pair[1]["eventType"] != "START"]
            yield from (event for _, event in sorted(own[: len(own) - len(ends)] + children + ends, key=lambda p: p[0]))

    def _pair(
        self, work: Run | Attempt, run_id: str, job: Json, facets: Json, datasets: Json
    ) -> list[tuple[datetime, Json]]:
        """Its START where that is known, and an event for the state that it is in."""
        reported = max((report.occurred_at for report in self._reports[work.iri]), default=None)
        last = work.ended_at or reported or work.started_at
        if last is None:
            self.untimed += 1
            return []

        def event(kind: str, moment: datetime, more: Json, lists: Json) -> tuple[datetime, Json]:
            profile = {"version": resources.profile_version(), "digest": resources.profile_digest()}
            ours = _facet("lineageKg_record", id=work.id, profile=profile, worldAssumption="open", **more)
            return moment, {
                "eventType": kind,
                "eventTime": format_time(moment),
                "producer": PRODUCER,
                "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
                "run": {"runId": run_id, "facets": facets | ours},
                "job": job,
                "inputs": [],
                "outputs": [],
            } | lists

        said = {"state": work.state.value, "assertions": [_assertion(edge) for edge in self._edges[work.iri]]}
        start = [event("START", work.started_at, {}, {})] if work.started_at else []
        return [*start, event(_EVENT_TYPES.get(work.state, "OTHER"), last, said, datasets)]

    def _datasets(self, attempt: Attempt) -> Json:
        """Inputs beside outputs read as edges, so beside an output only the sources of its edges are listed."""
        edges, writes = self._edges[attempt.iri], self._writes[attempt.iri]
        read = [binding.reads for binding in self._reads[attempt.iri]]
        if edges:
            read, written = [edge.source for edge in edges], [edge.target for edge in edges]
        elif _EVENT_TYPES.get(attempt.state) in ("FAIL", "ABORT"):
            written = [write.may_have_written for write in self._possible[attempt.iri]]
        else:
            written = [write.writes for write in writes]
            # A sink, or a write with no evidenced source.
            read = [] if written else read
        outputs = _listed(written)
        for dataset, output in outputs.items():
            output["facets"] |= _lineage([edge for edge in edges if edge.target.dataset == dataset])
            own = [write for write in writes if write.writes.dataset == dataset]
            sizes = {"rowCount": own[0].row_count, "size": own[0].byte_count} if len(own) == 1 else {}
            if known := {name: size for name, size in sizes.items() if size is not None}:
                output["outputFacets"] = _facet("outputStatistics", **known)
        return {"inputs": list(_listed(read).values()), "outputs": list(outputs.values())}


def _uuid(work: Run | Attempt, taken: str | None = None) -> str:
    try:
        if str(uuid.UUID(work.id)) == work.id != taken:
            return work.id
    except ValueError:
        pass
    return str(uuid.uuid5(uuid.NAMESPACE_URL, work.iri))


def _facet(key: str, /, **content: Any) -> Json:
    schema = f"facets/{_FACETS[key]}" if key in _FACETS else "2-0-2/OpenLineage.json#/$defs/RunFacet"
    return {key: {"_producer": PRODUCER, "_schemaURL": f"{_SPEC}/{schema}", **content}}


def _named(end: Endpoint) -> Json:
    field = {} if end.field_name is None else {"field": end.field_name}
    return {"namespace": end.dataset.namespace, "name": end.dataset.name, **field}


def _assertion(edge: LineageAssertion) -> Json:
    ends = {"source": _named(edge.source), "target": _named(edge.target)}
    return {"id": edge.iri, **ends, "captureMethod": edge.capture_method.value, "confidence": edge.confidence.value}


def _listed(ends: Iterable[Endpoint]) -> dict[DatasetReference, Json]:
    snapshots = defaultdict(set)
    for end in ends:
        snapshots[end.dataset].add(end.snapshot)
    listed = {}
    for dataset in sorted(snapshots, key=lambda dataset: (dataset.namespace, dataset.name)):
        only = snapshots[dataset].pop() if len(snapshots[dataset]) == 1 else None
        listed[dataset] = _named(dataset.at()) | {"facets": _facet("version", datasetVersion=only) if only else {}}
    return listed


def _steps(edge: LineageAssertion) -> list[Json]:
    if edge.dependency_mode is Mode.UNSPECIFIED:
        return []
    subtype = {} if edge.subtype is Subtype.UNSPECIFIED else {"subtype": edge.subtype.name}
    return [
        {"type": edge.dependency_mode.name, **subtype, **({} if edge.masking is None else {"masking": edge.masking})}
    ]


def _lineage(edges: list[LineageAssertion]) -> Json:
    """The `lineage` facet says which input fed this output. Older consumers read only `columnLineage`."""
    if not edges:
        return {}
    sources: dict[str | None, dict[Endpoint, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for edge in edges:
        steps = sources[edge.target.field_name][edge.source.unpinned()]
        steps += [step for step in _steps(edge) if step not in steps]

    def inputs(column: str | None, **more: str) -> list[Json]:
        items = ({**_named(end), **more, "transformations": steps} for end, steps in sources[column].items())
        return sorted(items, key=str)

    columns = sorted(column for column in sources if column is not None)
    fields = {column: {"inputs": inputs(column, type="DATASET")} for column in columns}
    facets = _facet("lineage", inputs=inputs(None, type="DATASET"), fields=fields)
    steering = [item for item in inputs(None) if "field" in item]
    if columns or steering:
        fields = {column: {"inputFields": inputs(column)} for column in columns}
        facets |= _facet("columnLineage", fields=fields, dataset=steering)
    return facets
