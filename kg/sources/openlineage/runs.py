"""The records of one run: the run itself, its tasks, and its attempts in sequence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from kg.model.codes import RunKind
from kg.model.digests import Id
from kg.model.manifests import manifest_iri
from kg.model.record import Record
from kg.model.references import Unknown
from kg.model.runs import Run, Task
from kg.sources.openlineage import airflow
from kg.sources.openlineage.attempts import (
    Verdict,
    attempt_records,
    closed_windows,
    report,
    state_reports,
    window_records,
)
from kg.sources.openlineage.datasets import owners, tags
from kg.sources.openlineage.definitions import dag_definition, revision
from kg.sources.openlineage.execution import Execution
from kg.sources.openlineage.pins import manifest_records
from kg.sources.openlineage.structure import RunTree, Try

_NEVER = datetime.max.replace(tzinfo=UTC)


class Succession(NamedTuple):
    kind: RunKind | None
    predecessor: Id | Unknown | None
    rule: str | None = None


@dataclass
class Insight:
    """What other evidence than its events says of a run."""

    components: dict[str, Id] = field(default_factory=dict)
    verdicts: dict[Try, Verdict] = field(default_factory=dict)
    succession: Succession | None = None
    pins: list[Record] | None = None
    """The manifest and its supplements, in place of those that the events give."""


def run_records(tree: RunTree, family: Sequence[RunTree], insight: Insight) -> Iterator[Record]:
    yield _run(tree, insight.succession or Succession(*airflow.succession(tree, family)))
    yield from state_reports(tree.iri, tree.root)
    reports = [Execution.of([event]) for event in tree.root.events]
    definitions = [found for execution in reports if (found := dag_definition(execution))]
    for definition, listed in definitions:
        yield from (definition, *listed)
    # Where reports disagree on what ran, no task is tied to a component of either.
    revisions = {revision(execution) for execution in reports} - {None}
    agreed = len(revisions) <= 1 and len({definition for definition, _ in definitions}) == 1
    components = {component.name: component.iri for component in definitions[0][1]} if agreed else {}

    tasks = _tasks(tree, components | insight.components)
    verdicts = airflow.verdicts(tree, [list(tries.values()) for tries in tasks.values()]) | insight.verdicts
    for task, tries in tasks.items():
        yield task
        following = max(tries)
        for sequence, attempt in tries.items():
            yield from attempt_records(attempt, task.iri, sequence, verdicts.get(attempt))
            for window in closed_windows(attempt.execution):
                following += 1
                yield from window_records(attempt, window, task.iri, following)
    with_events = {airflow.task_name(tree, attempt) for attempt in tree.tries}
    for _, name, verdict in airflow.task_states(tree):
        if name not in with_events:
            task = Task(tree.iri, name, of_component=components.get(name))
            yield from (task, report(task.iri, verdict.state, verdict.event))
    yield from insight.pins or manifest_records(tree, [tries[max(tries)] for tries in tasks.values()])


def _run(tree: RunTree, succession: Succession) -> Run:
    root = tree.root
    other_ids = {event.body["run"]["runId"] for event in root.events}
    other_ids.add(airflow.dag_run(tree).get("run_id"))
    for execution in (root, *(attempt.execution for attempt in tree.tries)):
        other_ids.add(execution.run_facets["dbt_run"].get("invocation_id"))
    return Run(
        root.id,
        root.namespace,
        root.name,
        root.state,
        manifest_iri(root.id),
        started_at=root.start.time if root.start else None,
        ended_at=root.terminal.time if root.terminal else None,
        kind=succession.kind,
        predecessor=succession.predecessor,
        inference_rule=succession.rule,
        started_by=tree.started_by,
        external_id=tuple(sorted(other_ids - {root.id, None})),
        owner=owners(root.job_facets),
        tag=tuple(dict.fromkeys(tags(root.job_facets) + tags(root.run_facets))),
    )


def _tasks(tree: RunTree, components: dict[str, Id]) -> dict[Task, dict[int, Try]]:
    grouped: dict[tuple[str, str, int | None], list[Try]] = {}
    for attempt in tree.tries:
        grouped.setdefault((attempt.execution.namespace, attempt.task, attempt.index), []).append(attempt)
    tasks = {}
    for (namespace, name, index), tries in grouped.items():
        elsewhere = None if namespace == tree.root.namespace else namespace
        component = components.get(airflow.task_name(tree, tries[0]))
        tasks[Task(tree.iri, name, index, elsewhere, component)] = _in_sequence(tries)
    return tasks


def _in_sequence(tries: list[Try]) -> dict[int, Try]:
    """By Airflow's try numbers if each has its own, and else in the order in which they began."""
    numbered = {t.execution.airflow.get("taskInstance", {}).get("try_number", 0): t for t in tries}
    if len(numbered) == len(tries) and 0 not in numbered:
        return dict(sorted(numbered.items()))

    def began(attempt: Try) -> tuple[datetime, str]:
        events = attempt.execution.events
        return events[0].time if events else _NEVER, attempt.execution.id

    return dict(enumerate(sorted(tries, key=began), start=1))
