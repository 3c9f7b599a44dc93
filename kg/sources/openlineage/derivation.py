"""From a family of stored events to facts. The result depends on the set of events alone."""

from collections.abc import Sequence
from dataclasses import replace

from kg.model.assertions import LineageAssertion
from kg.model.documents import Document
from kg.model.findings import Finding
from kg.sources.facts import AttemptFacts, Facts, RunFacts
from kg.sources.openlineage import airflow, pins, spark
from kg.sources.openlineage.definitions import dag_components, job_definitions
from kg.sources.openlineage.envelope import KIND, renewed
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.openlineage.lifecycle import declared_changes, join_nested_writes
from kg.sources.openlineage.reading import read, recognises
from kg.sources.openlineage.schemas import schema_warnings
from kg.sources.openlineage.scripts import attach_scripts
from kg.sources.openlineage.structure import RunTree, run_trees
from kg.sources.openlineage.translation import owners, report_of, tags, work_of
from kg.sources.reading import Format, Importer, warning
from kg.sources.routines import Routines
from kg.sources.work import Work


def facts_of(documents: Sequence[Document], context: Sequence[Document]) -> Facts:
    events = [Event(document) for document in documents]
    static = sorted((event for event in events if "run" not in event.body), key=lambda event: event.order)
    facts = Facts(dataset_reports=[report_of(event) for event in static])
    for report in facts.dataset_reports:
        if "dataset" in report.document.body:
            facts.add(*declared_changes(report))
    facts.add(*job_definitions([event for event in static if "job" in event.body]))
    trees = run_trees(event for event in events if "run" in event.body)
    routines = Routines([*documents, *context])
    facts.runs += [_run(tree, trees, facts, routines) for tree in trees]
    return facts


def _run(tree: RunTree, family: Sequence[RunTree], facts: Facts, routines: Routines) -> RunFacts:
    root, work = tree.root, work_of(tree.root)
    attempts = [_attempt(tree, task, work if task is root else work_of(task)) for task in tree.tasks]
    other_ids = {event.body["run"]["runId"] for event in root.events} | {airflow.dag_run(tree).get("run_id", root.id)}
    singly = [Execution.of([event]) for event in root.events]
    run = RunFacts(
        work,
        attempts,
        pins.seal(root, work),
        pins.pin_reports(tree, singly, work, attempts),
        list(airflow.task_reports(root, work)),
        dag_components(singly, facts),
        airflow.succession(tree, family),
        tree.started_by,
        other_ids - {root.id},
        owners(root.job_facets["ownership"]),
        tuple(dict.fromkeys(tags(root.job_facets) + work.tags)),
    )
    spark.doubt_silent_failures(attempt.work for attempt in attempts)
    join_nested_writes(attempt.work for attempt in attempts)
    facts.add(*(_shared_id(execution) for execution in dict.fromkeys([root, *tree.tasks]) if execution.shares_id))
    attach_scripts(attempts, routines)
    spark.complete_effects(attempt.work for attempt in attempts)
    facts.add(*schema_warnings(part for attempt in attempts for part in (attempt.work, *attempt.statements)))
    return run


def _shared_id(execution: Execution) -> Finding:
    document = execution.events[0].document
    message = (
        f"{execution.name} reports under the runId {document.body['run']['runId']}, which another job or mapped index "
        f"used first. It is recorded apart, as {execution.id}."
    )
    return warning("shared-run-id", message, document.source, document.line)


def _attempt(tree: RunTree, execution: Execution, work: Work) -> AttemptFacts:
    instance, task_id = execution.airflow.get("taskInstance", {}), execution.airflow.get("task", {}).get("task_id")
    index = execution.map_index
    return AttemptFacts(
        work,
        execution.dbt_node or execution.name,
        index if index is not None and index >= 0 else None,
        instance.get("try_number", 0),
        execution.dbt_attempt,
        f"{tree.root.name}.{task_id}" if task_id else None,
        [work_of(statement) for statement in execution.statements],
        _closed_windows(execution),
    )


def _closed_windows(stream: Execution) -> list[Work]:
    """A stream's events that each give the complete state of a window that had ended."""
    pattern = stream.job_facets["jobType"].get("emissionPattern", {})
    if not stream.is_stream or pattern.get("eventContentMode") != "COMPLETE_SNAPSHOT":
        return []
    windows = {}
    for event in stream.events:
        window = Execution.of([event])
        span, times = window.interval, window.run_facets["nominalTime"]
        if event.type == "RUNNING" and span and span.start < span.end <= event.time:
            window.id = f"{stream.id}/{times['nominalStartTime']}/{times['nominalEndTime']}"
            windows[span.start, span.end] = window
    return [work_of(windows[span]) for span in sorted(windows)]


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    """An event that no other edge rests on loses its datasets and its SQL. It still reports its run's state."""
    if shared or document.digest not in edge.cited_digests or "job" not in document.body:
        return document
    job = document.body["job"]
    facets = {name: facet for name, facet in job["facets"].items() if name != "lineage"}
    if facets.get("sql"):
        facets["sql"] = {"query": "", "digest": facets["sql"]["digest"]}
    return replace(document, body={**document.body, "job": {**job, "facets": facets}, "inputs": [], "outputs": []})


IMPORTER = Importer([Format(recognises, read)], {KIND}, facts_of, scrub, renewed=renewed)
