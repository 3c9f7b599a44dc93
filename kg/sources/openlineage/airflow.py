"""What only an Airflow DAG's own events reveal: skipped tasks, tasks without events, and reruns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kg.model.codes import RunKind, RunState
from kg.model.references import Unknown
from kg.sources.facts import Succession
from kg.sources.openlineage.execution import Execution
from kg.sources.openlineage.structure import RunTree
from kg.sources.work import Report, Work

_STATES = {
    "success": RunState.SUCCEEDED,
    "failed": RunState.FAILED,
    "skipped": RunState.SKIPPED,
    "upstream_failed": RunState.SKIPPED,
}
_NONE_KNOWN = Unknown("no earlier execution of this DAG run has arrived")


def task_reports(root: Execution, work: Work) -> Iterator[tuple[str, Report]]:
    """What the DAG's events say of each task, by the name of the task's job, in order of time."""
    for event, report in zip(root.events, work.reports, strict=True):
        for task_id, state in event.body["run"]["facets"].get("airflowState", {}).get("tasksState", {}).items():
            if state in _STATES:
                yield f"{root.name}.{task_id}", replace(report, state=_STATES[state])


def dag_run(tree: RunTree) -> Mapping[str, Any]:
    """Airflow's own record of the run. Its tasks carry a copy, which serves until the DAG's events arrive."""
    return next((found for execution in (tree.root, *tree.tasks) if (found := execution.airflow.get("dagRun"))), {})


def succession(tree: RunTree, family: Sequence[RunTree]) -> Succession:
    """Only an equal `run_id` and a higher `clear_number` link a rerun to the execution before it."""

    def identity(run: RunTree) -> tuple[str, str, str | None]:
        return run.root.namespace, run.root.name, dag_run(run).get("run_id")

    def clears(run: RunTree) -> int:
        return int(dag_run(run).get("clear_number", 0))

    backfill = dag_run(tree).get("run_type") == "backfill"
    if not backfill and not clears(tree):
        return Succession()
    earlier = [run for run in family if identity(run) == identity(tree) and clears(run) < clears(tree)]
    latest = max(earlier, key=lambda run: (clears(run), run.root.id), default=None)
    return Succession(RunKind.BACKFILL if backfill else RunKind.RERUN, latest.iri if latest else _NONE_KNOWN)
