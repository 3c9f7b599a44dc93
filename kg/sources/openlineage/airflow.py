"""What only an Airflow DAG's own events reveal: skipped tasks, tasks without events, and reruns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kg.model.codes import RunKind, RunState
from kg.model.digests import Id
from kg.model.references import Unknown
from kg.sources.openlineage.attempts import Verdict
from kg.sources.openlineage.execution import Event
from kg.sources.openlineage.structure import RunTree, Try

_STATES = {
    "success": RunState.SUCCEEDED,
    "failed": RunState.FAILED,
    "skipped": RunState.SKIPPED,
    "upstream_failed": RunState.SKIPPED,
}
_NONE_KNOWN = Unknown("no earlier execution of this DAG run has arrived")


def task_states(tree: RunTree) -> Iterator[tuple[str, str, Verdict]]:
    """Each task's id, its job's name, and what a DAG event says of it, in order of time."""
    for event in tree.root.events:
        stated = event.body["run"]["facets"].get("airflowState", {}).get("tasksState", {})
        for task_id, state in stated.items():
            if state in _STATES:
                yield task_id, f"{tree.root.name}.{task_id}", Verdict(_STATES[state], event)


def task_name(tree: RunTree, attempt: Try) -> str:
    """The name under which the DAG knows an attempt's task."""
    task_id = attempt.execution.airflow.get("task", {}).get("task_id")
    return f"{tree.root.name}.{task_id}" if task_id else attempt.task


def verdicts(tree: RunTree, tasks: Sequence[Sequence[Try]]) -> dict[Try, Verdict]:
    """Where the DAG overrides an attempt's events. `tasks` are the attempts of each task, in sequence."""
    by_name: dict[str, list[Sequence[Try]]] = {}
    for tries in tasks:
        by_name.setdefault(task_name(tree, tries[0]), []).append(tries)
    found: dict[Try, Verdict] = {}
    judged: set[Try] = set()
    for _, name, verdict in task_states(tree):
        indexes = by_name.get(name, [])
        for tries in indexes:
            last = next((t for t in reversed(tries) if _began_by(t, verdict.event)), None)
            if last is None or last in judged:
                continue
            judged.add(last)
            execution = last.execution
            if verdict.state is RunState.SKIPPED and execution.state is not RunState.FAILED:
                # One state stands for all the indexes of a mapped task, and does not say whose it is.
                found[last] = verdict if len(indexes) == 1 else Verdict(RunState.UNKNOWN, verdict.event)
            elif verdict.state is RunState.FAILED and not execution.terminal and len(indexes) == 1:
                found[last] = verdict
    return found


def _began_by(attempt: Try, event: Event) -> bool:
    return bool(attempt.execution.events) and attempt.execution.events[0].time <= event.time


def dag_run(tree: RunTree) -> Mapping[str, Any]:
    """Airflow's own record of the run. Its tasks carry a copy, which serves until the DAG's events arrive."""
    executions = (tree.root, *(attempt.execution for attempt in tree.tries))
    return next((found for execution in executions if (found := execution.airflow.get("dagRun"))), {})


def succession(tree: RunTree, family: Sequence[RunTree]) -> tuple[RunKind | None, Id | Unknown | None]:
    """Only an equal `run_id` and a higher `clear_number` link a rerun to the execution before it."""

    def identity(run: RunTree) -> tuple[str, str, str | None]:
        return run.root.namespace, run.root.name, dag_run(run).get("run_id")

    def clears(run: RunTree) -> int:
        return int(dag_run(run).get("clear_number", 0))

    backfill = dag_run(tree).get("run_type") == "backfill"
    if not backfill and not clears(tree):
        return None, None
    earlier = [run for run in family if identity(run) == identity(tree) and clears(run) < clears(tree)]
    latest = max(earlier, key=lambda run: (clears(run), run.root.id), default=None)
    return RunKind.BACKFILL if backfill else RunKind.RERUN, latest.iri if latest else _NONE_KNOWN
