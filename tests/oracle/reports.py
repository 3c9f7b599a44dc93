"""Writes a history as its producers would report it, and what a steward adds."""

import json

from tests.oracle.engine import SOURCES, TRAIL
from tests.support import AIRFLOW, SPARK, at, event, parent, table, write_events

NAMESPACE = "duckdb://oracle"
TAGGED = ("s0", "a")
STANDING, STANDING_MIDWAY = "standing", "standing-midway"
"""Two standing perimeters over all the pipelines. Only the first says that their tables were empty at its start."""


def write_reports(history, folder, random):
    """The files and folders to ingest. Events are dealt at random over three files."""
    folder.mkdir()
    if history.form == "dbt":
        return list(_dbt_targets(history, folder))
    events = [item for run in history.runs for item in EVENTS[history.form](history, run)]
    random.shuffle(events)
    return [write_events(folder / f"{part}.jsonl", events[part::3]) for part in range(3)]


def _dataset(history, name, state, **facets):
    if name in state and state[name].words:
        facets["schema"] = {"fields": [{"name": column} for column in ("n", *state[name].words)]}
    return table(history.full(name), NAMESPACE, **facets)


def _job_type(integration, kind):
    return {"jobType": {"processingType": "BATCH", "integration": integration, "jobType": kind}}


def _attempt_events(attempt, run_id, inputs, outputs, **more):
    yield event("START", run_id, attempt.minute, **more)
    for delay, end in enumerate(attempt.ends, start=1):
        yield event(end, run_id, attempt.minute + delay, inputs, outputs, **more)


def _airflow_events(history, run):
    """As Airflow does, a task lists the tables that its SQL names, with the columns that they have at its end."""
    run_id, dag = history.run_id(run), history.database
    more = {"job": dag, "producer": AIRFLOW, "job_facets": _job_type("AIRFLOW", "DAG")}
    yield event("START", run_id, run.attempts[0].minute - 1, **more)
    yield event("FAIL" if run.attempts[-1].ends[-1] == "FAIL" else "COMPLETE", run_id, _end(run), **more)
    for attempt in run.attempts:
        statements = attempt.statements
        read = {name for s in statements for name in (*s.reads, s.renamed_from) if name}
        inputs, outputs = (
            [_dataset(history, name, attempt.after) for name in sorted(names)]
            for names in (read, {statement.target for statement in statements})
        )
        sql = {"query": ";\n".join(statement.sql for statement in statements), "dialect": "duckdb"}
        more = {"producer": AIRFLOW, "job_facets": _job_type("AIRFLOW", "TASK") | {"sql": sql}}
        more |= {"job": f"{dag}.task_{attempt.minute}", "parent": parent(run_id, dag)}
        yield from _attempt_events(attempt, f"{run_id}-{attempt.minute}", inputs, outputs, **more)


def _end(run):
    return run.attempts[-1].minute + 3


def _spark_events(history, run):
    [attempt] = run.attempts
    [statement] = attempt.statements

    def origin(name, column):
        step = {"type": "DIRECT", "subtype": "TRANSFORMATION"}
        return {"namespace": NAMESPACE, "name": history.full(name), "field": column, "transformations": [step]}

    facets = {}
    if statement.fields:
        fields = {c: {"inputFields": [origin(*one) for one in found]} for c, found in statement.fields.items()}
        facets["columnLineage"] = {"fields": fields}
    if statement.lifecycle:
        change = facets["lifecycleStateChange"] = {"lifecycleStateChange": statement.lifecycle}
        if statement.renamed_from:
            change["previousIdentifier"] = {"namespace": NAMESPACE, "name": history.full(statement.renamed_from)}
    inputs = [_dataset(history, name, attempt.before) for name in statement.reads]
    outputs = [_dataset(history, statement.target, attempt.after, **facets)]
    more = {"producer": SPARK, "job_facets": _job_type("SPARK", "SQL_JOB")}
    return _attempt_events(attempt, history.run_id(run), inputs, outputs, **more)


EVENTS = {"sql": _airflow_events, "facets": _spark_events}


def _dbt_targets(history, folder):
    project = history.database

    def unique_id(name):
        return f"source.{project}.raw.{name}" if name in SOURCES else f"model.{project}.{name}"

    def node(name, kind, **more):
        place = {"database": project, "schema": "main", "relation_name": history.full(name)}
        return {"unique_id": unique_id(name), "name": name, "resource_type": kind, **place, **more}

    sources = {unique_id(name): node(name, "source", source_name="raw", identifier=name) for name in SOURCES}
    # Only a catalog tells a source's column from an alias of the same name, as in `SELECT b AS a, a AS b`.
    columns = {name: {"name": name, "index": index} for index, name in enumerate(("n", TRAIL, "a", "b"))}
    catalog = {
        unique_id(name): {"metadata": {"database": project, "schema": "main", "name": name}, "columns": columns}
        for name in SOURCES
    }
    nodes = {}
    for run in history.runs:
        results = []
        for attempt in run.attempts:
            model = attempt.statements[-1]
            name, config = model.target, {"materialized": model.materialized}
            config |= {"incremental_strategy": "append"} if model.materialized == "incremental" else {}
            parents = {"nodes": [unique_id(other) for other in model.reads if other != name]}
            code = {"raw_code": model.select, "compiled_code": model.select, "language": "sql"}
            nodes[unique_id(name)] = node(name, "model", alias=name, config=config, depends_on=parents, **code)
            timing = {"name": "execute", "started_at": at(attempt.minute), "completed_at": at(attempt.minute + 1)}
            status = "error" if "FAIL" in attempt.ends else "success"
            results.append({"unique_id": unique_id(name), "status": status, "timing": [timing]})
        start, arguments = at(run.attempts[0].minute - 1), {"which": "run", "full_refresh": run.full_refresh}
        metadata = {"invocation_id": history.run_id(run), "invocation_started_at": start}
        about = {"project_name": project, "adapter_type": "duckdb"}
        (folder / run.name).mkdir()
        for name, schema, more, content in (
            ("manifest", "manifest/v12", about | {"generated_at": start}, {"nodes": nodes, "sources": sources}),
            ("catalog", "catalog/v1", {"generated_at": at(_end(run))}, {"nodes": {}, "sources": catalog}),
            ("run_results", "run-results/v6", {"generated_at": at(_end(run))}, {"results": results, "args": arguments}),
        ):
            more = metadata | more | {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json"}
            (folder / run.name / f"{name}.json").write_text(json.dumps({"metadata": more, **content}))
        yield folder / run.name


def write_stewardship(histories, store, path):
    """Tags one source column of each history, and closes a perimeter around each run with edges, and around all."""
    signed = {"agent": "Data steward", "date": "2026-02-01"}
    capturers, tasks = {}, {}
    in_run = "lin:inRun/lin:id ?run"
    for found, pattern in (
        (capturers, f"?edge lin:capturedBy/lin:name ?name ; lin:producedBy/lin:ofTask/{in_run}"),
        (tasks, f"?task a lin:Task ; lin:name ?name ; {in_run}"),
    ):
        for run, name in store.query(f"SELECT DISTINCT ?run ?name {{ {pattern} }}").rows:
            found.setdefault(run.value, []).append(name.value)
    perimeters = [
        {"id": run, "revision": 1, "systems": [NAMESPACE], "granularity": ["dataset", "field"], "world": "closed"}
        | {"scope": {"run": run, "capturer": min(names), "components": tasks[run], "interval": _ALWAYS}, **signed}
        for run, names in capturers.items()
    ]
    pipelines = [name.value for (name,) in store.query("SELECT DISTINCT ?name { ?run lin:pipeline ?name }").rows]
    perimeters += [
        {"id": name, "revision": 1, "systems": [NAMESPACE], "granularity": ["dataset", "field"], "world": "closed"}
        | {"closes": {"pipelines": pipelines, "from": _ALWAYS["start"], "starts_empty": starts_empty}, **signed}
        for name, starts_empty in ((STANDING, True), (STANDING_MIDWAY, False))
    ]
    datasets = [
        {"dataset": history.full(TAGGED[0]), "tags": [{"name": history.database, "column": TAGGED[1]}], **signed}
        for history in histories
    ]
    path.write_text(json.dumps({"namespace": NAMESPACE, "perimeters": perimeters, "datasets": datasets}))
    return path


_ALWAYS = {"start": "2026-02-01", "end": "2026-04-01"}
