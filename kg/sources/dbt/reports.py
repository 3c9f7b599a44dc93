"""Run results in the form of events, so that one derivation serves a run whichever of the two report it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from kg.model.codes import EvidenceKind
from kg.model.documents import Document
from kg.model.references import Evidence
from kg.sources.dbt.results import FAILURES
from kg.sources.openlineage.execution import Event, Execution

SUCCESSES = ("success", "pass", "warn")


class Report(Event):
    """It is cited as the artifact that it came from."""

    def evidence(self, also: Iterable[Event] = (), kind: EvidenceKind = EvidenceKind.RUN_REPORT) -> Evidence:
        name = f"dbt's run results for {self.body['job']['name']} at {self.body['eventTime']}"
        return replace(super().evidence(also, kind), name=name)


def _report(results: Document, named: Execution, kind: str, time: str, job_facets: Any, **run_facets: Any) -> Report:
    body = {
        "eventType": kind,
        "eventTime": time,
        "producer": "dbt",
        "schemaURL": results.body["schema"],
        "run": {"runId": named.id, "facets": {"dbt_run": {"invocation_id": results.body["invocation"]}, **run_facets}},
        "job": {"namespace": named.namespace, "name": named.name, "facets": job_facets},
        "inputs": [],
        "outputs": [],
    }
    return Report(replace(results, body=body))


def of_run(results: Document, named: Execution) -> list[Report]:
    """Its start, where that is known, and its end."""
    outcomes = results.body["results"].values()
    first = min((result["started_at"].rstrip("Z") for result in outcomes if "started_at" in result), default=None)
    start = results.body["started_at"] or (first and first + "Z")
    end = "FAIL" if any(result["status"] in FAILURES for result in outcomes) else "COMPLETE"
    facets = {"jobType": {"integration": "DBT", "jobType": "JOB"}}
    times = [("START", start), (end, results.body["generated_at"])]
    return [_report(results, named, kind, time, facets) for kind, time in times if time]


def of_node(results: Document, named: Execution, unique_id: str, result: Mapping[str, Any]) -> list[Report]:
    """A status that is not known ends nothing."""
    facets = {
        "jobType": {"integration": "DBT", "jobType": unique_id.partition(".")[0].upper()},
        "dbt_node": {"unique_id": unique_id},
    }
    error = {"errorMessage": {"digest": result["error_digest"]}} if "error_digest" in result else {}
    end = "COMPLETE" if result["status"] in SUCCESSES else "FAIL" if result["status"] in FAILURES else "OTHER"
    start = result.get("started_at") if end != "OTHER" else None
    times = [("START", start), (end, result.get("ended_at", results.body["generated_at"]))]
    return [_report(results, named, kind, time, facets, **error) for kind, time in times if time]
