"""Makes one run of an invocation's run results, and of what other sources report of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from kg.model.codes import EvidenceKind, Outcome, RunState
from kg.model.documents import Document
from kg.model.runs import QualityResult
from kg.model.times import parse_time
from kg.sources.dbt.definition import pipeline_name
from kg.sources.dbt.invocation import Invocation, software_of
from kg.sources.dbt.nodes import TESTS, Node, kind_of
from kg.sources.dbt.project import Project
from kg.sources.dbt.results import FAILURES, SUCCESSES
from kg.sources.facts import Addition, AttemptFacts, RunFacts
from kg.sources.merge import completed, join
from kg.sources.work import Report, Reporter, Work

_OUTCOMES = {"pass": Outcome.PASS, "success": Outcome.PASS, "fail": Outcome.FAIL, "warn": Outcome.FAIL}
_STATES = dict.fromkeys(SUCCESSES, RunState.SUCCEEDED) | dict.fromkeys(FAILURES, RunState.FAILED)
_NOT_RUN = ("skipped", "no-op", "reused")


def is_dbt_run(run: RunFacts) -> bool:
    return run.work.name.startswith("dbt-run-") or (run.work.is_pipeline and run.work.tool == "dbt")


def node_reports(results: Document, name: str, start: str | None, state: RunState | None, end: str) -> list[Report]:
    """The start of a run or a node, where that is known, and its end."""
    return [
        Report(reached, parse_time(time), software_of(results), results, f"dbt's run results for {name} at {time}")
        for reached, time in ((RunState.STARTED, start), (state, end))
        if time
    ]


def own_run(invocation: Invocation, results: Document, runs: list[RunFacts]) -> RunFacts:
    """The invocation's run. It is made here if no report began it, and ended here if none ended it."""
    run, body = invocation.run, results.body
    if run is None or not is_dbt_run(run):
        work = Work(body["invocation"], "dbt", pipeline_name(invocation.project))
        host, run = run, RunFacts(work, list(invocation.attempts))
        runs.append(run)
        if host:
            host.attempts = [attempt for attempt in host.attempts if attempt not in invocation.attempts]
            if any(attempt.work is host.work for attempt in invocation.attempts):
                runs.remove(host)
            else:
                run.started_by = host.iri
    if not run.work.end:
        outcomes = body["results"].values()
        first = min((result["started_at"].rstrip("Z") for result in outcomes if "started_at" in result), default=None)
        start = body["started_at"] or (first and first + "Z")
        state = RunState.FAILED if any(result["status"] in FAILURES for result in outcomes) else RunState.SUCCEEDED
        reports = node_reports(results, run.work.name, start, state, body["generated_at"])
        run.work = replace(completed(run.work, reports), invocation=invocation.id)
    return run


def join_results(invocation: Invocation, results: Document, project: Project, run: RunFacts) -> Iterator[QualityResult]:
    """Gives each node that ran one attempt, and each skipped one a report. Yields the tests' results."""
    # One event sums up all the tests on a model, and the results have each of them.
    attempts = {a.task: a for a in invocation.attempts if a.task in invocation.outcomes or kind_of(a) not in TESTS}
    for name, result in sorted(invocation.outcomes.items()):
        node, key, state = project.nodes[name], f"{invocation.id}/{name}", _STATES.get(result["status"])
        if name not in attempts:
            attempts[name] = AttemptFacts(Work(key, run.work.namespace, name, reporter=Reporter.BUILD_TOOL), name)
        attempt, end = attempts[name], result.get("ended_at", results.body["generated_at"])
        # A status that is not known neither starts nor ends the attempt.
        reports = node_reports(results, attempt.work.name, result.get("started_at") if state else None, state, end)
        if result["status"] in _NOT_RUN or node.kind == "exposure":
            del attempts[name]
            if node.kind != "exposure":
                run.task_reports.append((name, replace(reports[-1], state=RunState.SKIPPED)))
            continue
        if not attempt.work.end:
            attempt.work, attempt.external_id = replace(attempt.work, invocation=invocation.id), key
        join(attempt, Addition(key, reports, error_digest=result.get("error_digest")))
        if node.kind in TESTS and result["status"] in _OUTCOMES:
            yield _quality(project, node, attempt, reports[-1], result)
    replaced = set(invocation.attempts)
    run.attempts = [attempt for attempt in run.attempts if attempt not in replaced] + list(attempts.values())
    invocation.attempts = list(attempts.values())


def _quality(
    project: Project, node: Node, attempt: AttemptFacts, end: Report, result: Mapping[str, Any]
) -> QualityResult:
    checked = project.referred(node.attached or (node.depends[0] if len(node.depends) == 1 else ""))
    return QualityResult(
        attempt.iri,
        node.metric or node.kind.replace("_", " "),
        _OUTCOMES[result["status"]],
        (end.evidence(kind=EvidenceKind.TEST_REPORT),),
        end.time,
        checks=checked.at(column=project.spelled(checked, node.column)) if checked else None,
        name=node.name or node.id,
        value=str(result["failures"]) if "failures" in result else None,
    )
