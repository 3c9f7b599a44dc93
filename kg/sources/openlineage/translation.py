"""Puts what events and their facets say into the terms that all sources share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kg.model.codes import Mode, Outcome, RunState, Subtype
from kg.model.references import DatasetReference, Setting
from kg.sources.allowlist import setting
from kg.sources.limits import MAX_PAIRS
from kg.sources.openlineage.envelope import project_of
from kg.sources.openlineage.execution import Event, Execution, Facets
from kg.sources.openlineage.lifecycle import with_changes
from kg.sources.openlineage.manual import is_marked_by_hand, with_inlets_marked
from kg.sources.openlineage.retries import with_failed_tries_marked
from kg.sources.openlineage.schemas import absent_columns
from kg.sources.openlineage.spark import with_merge_sources
from kg.sources.openlineage.versions import with_versions
from kg.sources.work import Basis, Check, Listing, Report, Reporter, StatedFlows, Work, listed
from kg.sql.warehouse import Flow

_STATES = {
    "START": RunState.STARTED,
    "RUNNING": RunState.RUNNING,
    "COMPLETE": RunState.SUCCEEDED,
    "ABORT": RunState.CANCELLED,
    "FAIL": RunState.FAILED,
}
_REPORTERS = {"airflow": Reporter.ORCHESTRATOR, "dbt": Reporter.BUILD_TOOL, "": Reporter.PROGRAM}
_OUTCOMES = {"pass": Outcome.PASS, "fail": Outcome.FAIL, "skip": Outcome.SKIPPED}
_MODES = {"direct": Mode.DIRECT, "indirect": Mode.INDIRECT}
_SUBTYPES = {(subtype.mode, subtype.value): subtype for subtype in Subtype}
_LEGACY = {
    "IDENTITY": {"type": "DIRECT", "subtype": "IDENTITY", "masking": False},
    "MASKED": {"type": "DIRECT", "subtype": "TRANSFORMATION", "masking": True},
}


class _Writer(NamedTuple):
    execution: Execution
    inputs: Sequence[DatasetReference]
    """Those that go into each dataset which names the job itself as its source."""


def work_of(execution: Execution) -> Work:
    run, job = execution.run_facets, execution.job_facets
    reporter = _REPORTERS.get(execution.integration, Reporter.ENGINE)
    into, sources = _job_outputs(execution), _job_inputs(execution)
    too_many = len(sources) > 1 and len(into) > 1 and len(into) * len(sources) > MAX_PAIRS
    writer = _Writer(execution, () if too_many else sources)
    reports = [report_of(event, writer) for event in execution.events]
    reports = with_failed_tries_marked(reports)
    reports = with_merge_sources(execution.name, reports)
    reports = with_versions(reports, is_spark=execution.integration == "spark")
    reports = with_changes(reports, is_engine=reporter is Reporter.ENGINE)
    if reporter is Reporter.ORCHESTRATOR:
        reports = with_inlets_marked(execution, reports)
    task, tests = execution.airflow.get("task", {}), run["test"].get("tests", ())
    work = Work(
        execution.id,
        execution.namespace,
        execution.name,
        reports,
        *listed(reports),
        reporter=reporter,
        tool=execution.integration,
        kind=execution.job_type,
        project=next(filter(None, (project_of(event.body) for event in execution.events)), None),
        invocation=run["dbt_run"].get("invocation_id"),
        external_ids=tuple(filter(None, [run["externalQuery"].get("externalQueryId")])),
        application=run["spark_applicationDetails"].get("applicationId"),
        full_refresh=bool(run["dbt_run"].get("full_refresh")),
        is_pipeline=execution.is_pipeline,
        is_stream=execution.is_stream,
        interval=execution.interval,
        tags=tags(run),
        error_digest=run["errorMessage"].get("digest"),
        checks=[_check(t.get("type") or t["name"], _OUTCOMES.get(t["status"].lower()), t) for t in tests],
        query=job["sql"].get("query", ""),
        dialect=job["sql"].get("dialect"),
        sql_digest=job["sql"].get("digest"),
        code_digest=job["sourceCode"].get("digest"),
        code_locator=execution.code_locator,
        stated_flows=_job_lineage(writer) if job["lineage"] else None,
        unpaired=(into, sources) if too_many else None,
        # Airflow falls back on a task's inlets and outlets, both together, when it found no dataset at all.
        may_list_by_hand=bool(task.get("inlets") and task.get("outlets")),
        code_unread=bool(run["extractionError"].get("failed")),
        marked_by_hand=is_marked_by_hand(execution),
    )
    work.absent_columns = absent_columns(work)
    return work


def report_of(event: Event, writer: _Writer | None = None) -> Report:
    """Without a writer, the report describes its datasets and states no lineage."""
    body, job = event.body, event.body.get("job", {})
    sides = ([body["dataset"]], []) if "dataset" in body else (body["inputs"], body["outputs"])
    inputs = [_listing(item, None) for item in sides[0]]
    outputs = [_listing(item, writer) for item in sides[1]]
    name = f"{event.type} event of {job.get('name')} at {body['eventTime']}"
    facets = Facets(job.get("facets", {}))
    logic = facets["sql"].get("digest") or facets["sourceCode"].get("digest")
    return Report(_STATES.get(event.type), event.time, event.software, event.document, name, inputs, outputs, logic)


def tags(facets: Facets) -> tuple[Setting, ...]:
    return tuple(dict.fromkeys(setting(tag) for tag in facets["tags"].get("tags", ())))


def owners(ownership: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(sorted({owner["name"] for owner in ownership.get("owners", ())}))


def _dataset(identifier: Mapping[str, Any]) -> DatasetReference:
    return _reference(identifier["namespace"], identifier["name"])


# Column lineage names a dataset once for each field, and each new reference would work out its IRI again.
_reference = lru_cache(maxsize=4096)(DatasetReference)


def _listing(item: Mapping[str, Any], writer: _Writer | None) -> tuple[DatasetReference, Listing]:
    """A facet sets all its keys, even where it is deleted, so that it replaces the whole of an earlier one."""
    dataset, said = _dataset(item), Listing()
    for name, sent in item["facets"].items():
        facet = sent or {}
        match name:
            case "schema":
                fields = facet.get("fields", ())
                said["columns"], said["column_paths"] = tuple(field["name"] for field in fields), list(_paths(fields))
                said["from_catalog"] = bool(facet.get("from_catalog"))
            case "version":
                said["snapshot"] = facet.get("datasetVersion")
            case "icebergScanReport" | "icebergCommitReport":
                said["exact_snapshot"] = facet.get("snapshotId")
            case "subset":
                said["subset"], said["partitions"] = facet.get("text"), facet.get("partitions", ())
            case "outputStatistics":
                said["rows"], said["bytes"] = facet.get("rowCount"), facet.get("size")
            case "symlinks":
                said["other_names"] = [_dataset(other) for other in facet.get("identifiers", ())]
            case "lifecycleStateChange":
                change, former = facet.get("lifecycleStateChange", "").upper(), facet.get("previousIdentifier")
                said["lifecycle"], said["dropped"] = change or None, change == "DROP"
                said["former_name"] = _dataset(former) if former and change == "RENAME" else None
            case "dbt_model":
                said["materialized"] = facet.get("config", {}).get("materialized")
                said["incremental"] = facet.get("config", {}).get("incremental")
            case "tags":
                said["tags"] = [(tag.get("field"), setting(tag)) for tag in facet.get("tags", ())]
            case "ownership":
                said["owners"] = owners(facet)
            case "documentation":
                said["description"] = facet.get("description", "")
            case "dataQualityAssertions":
                said["checks"] = [
                    _check(check["assertion"], Outcome.PASS if check["success"] else Outcome.FAIL, check)
                    for check in facet.get("assertions", ())
                ]
            case "dataQualityMetrics":
                said["metrics"] = list(_metrics(dict(facet)))
            case "columnLineage" if writer:
                said["column_flows"] = list(_column_flows(dataset, facet))
                said["lineage_columns"] = list(facet.get("fields", ()))
            case "lineage" if writer:
                said["stated_flows"] = list(_stated(writer, dataset, facet)) if facet else None
                said["lineage_columns"] = [*said.get("lineage_columns", ()), *facet.get("fields", ())]
    return dataset, said


def _paths(fields: Iterable[Mapping[str, Any]], prefix: str = "") -> Iterator[str]:
    for field in fields:
        yield prefix + field["name"]
        if "fields" in field:
            yield from _paths(field["fields"], f"{prefix}{field['name']}.")


def _check(metric: str, outcome: Outcome | None, check: Mapping[str, Any]) -> Check:
    details = check.get("column") or None, check.get("name"), check.get("expected"), check.get("actual")
    return Check(metric, outcome or Outcome.MEASURED, *details)


def _metrics(whole: dict[str, Any]) -> Iterator[Check]:
    for column, metrics in [*whole.pop("columnMetrics", {}).items(), (None, whole)]:
        yield from (Check(metric, Outcome.MEASURED, column, value=str(value)) for metric, value in metrics.items())


def _flows(item: Mapping[str, Any], target: DatasetReference, column: str | None, usual: Any = None) -> Iterator[Flow]:
    """A flow for each transformation of an input. `usual` stands in where the input lists none."""
    steps: Sequence[Mapping[str, Any]] = item.get("transformations") or [usual or {}]
    # A field that bears on a whole table steers it. Its value has no column to flow into.
    steers = "field" in item and column is None
    for step in steps:
        mode, subtype = _character("indirect" if steers else step.get("type", ""), step.get("subtype", ""))
        yield Flow(_dataset(item), item.get("field"), target, column, mode, subtype, step.get("masking"))


@lru_cache(maxsize=64)
def _character(kind: str, subtype: str) -> tuple[Mode, Subtype]:
    mode = _MODES.get(kind.lower(), Mode.UNSPECIFIED)
    return mode, _SUBTYPES.get((mode, subtype.lower().replace("_", "-")), Subtype.UNSPECIFIED)


def _column_flows(target: DatasetReference, facet: Mapping[str, Any]) -> Iterator[Flow]:
    for column, entry in {**facet.get("fields", {}), None: {"inputFields": facet.get("dataset", ())}}.items():
        legacy = _LEGACY.get(entry.get("transformationType", "").upper())
        for item in entry.get("inputFields", ()):
            yield from _flows(item, target, column, legacy)


def _job_lineage(writer: _Writer) -> Mapping[DatasetReference, StatedFlows]:
    stated: dict[DatasetReference, list[tuple[Flow, Basis]]] = {}
    for entry in writer.execution.job_facets["lineage"].get("entries", ()):
        if entry["type"] == "DATASET":
            stated.setdefault(_dataset(entry), []).extend(_stated(writer, _dataset(entry), entry))
    return stated


def _stated(writer: _Writer, target: DatasetReference, entry: Mapping[str, Any]) -> Iterator[tuple[Flow, Basis]]:
    """What an entry of a `lineage` facet says went into a dataset."""
    if _names_own_job(writer.execution, entry):
        for source in writer.inputs:
            yield Flow(source, None, target, None, Mode.INDIRECT), Basis.CO_OCCURRENCE
    for column, items in _by_column(entry).items():
        for item in items:
            if item["type"] == "DATASET" and "field" in item:
                yield from ((flow, Basis.COLUMNS) for flow in _flows(item, target, column))
            elif item["type"] == "DATASET":
                yield from ((flow, Basis.LISTED) for flow in _flows(item, target, None))


def _by_column(entry: Mapping[str, Any]) -> dict[str | None, Sequence[Mapping[str, Any]]]:
    return {None: entry.get("inputs", ()), **{k: v["inputs"] for k, v in entry.get("fields", {}).items()}}


def _names_own_job(execution: Execution, entry: Mapping[str, Any]) -> bool:
    return any(_is_own_job(execution, item) for items in _by_column(entry).values() for item in items)


def _job_outputs(execution: Execution) -> tuple[DatasetReference, ...]:
    """The datasets that a `lineage` facet says came from the job itself."""
    entries = [(e, e) for e in execution.job_facets["lineage"].get("entries", ()) if e["type"] == "DATASET"]
    listed = (item for event in execution.events for item in event.body.get("outputs", ()))
    entries += ((item, facet) for item in listed if (facet := item["facets"].get("lineage")))
    return tuple(dict.fromkeys(_dataset(item) for item, entry in entries if _names_own_job(execution, entry)))


def _is_own_job(execution: Execution, item: Mapping[str, Any]) -> bool:
    named = item.get("namespace", execution.namespace), item.get("name", execution.name)
    return item["type"] == "JOB" and named == (execution.namespace, execution.name)


def _job_inputs(execution: Execution) -> tuple[DatasetReference, ...]:
    """The datasets that the `lineage` facet says went into the job itself."""
    entries = execution.job_facets["lineage"].get("entries", ())
    own = (entry for entry in entries if _is_own_job(execution, entry))
    items = (item for entry in own for item in entry.get("inputs", ()))
    return tuple(dict.fromkeys(_dataset(item) for item in items if item["type"] == "DATASET"))
