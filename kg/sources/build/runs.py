"""The records of one run: the run itself, its tasks, and its attempts in sequence."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from kg.model.codes import BAD_ENDS, RunState
from kg.model.manifests import manifest_iri
from kg.model.record import Record
from kg.model.runs import Run, Task
from kg.sources.build import pins
from kg.sources.build.attempts import attempt_records, state_report, state_reports, status_of, window_records
from kg.sources.facts import AttemptFacts, RunFacts
from kg.sources.work import Report, Work

_NEVER = datetime.max.replace(tzinfo=UTC)


def run_records(run: RunFacts) -> Iterator[Record]:
    yield _run(run)
    yield from state_reports(run.iri, run.work)
    tasks = _tasks(run)
    verdicts = _verdicts(run, (list(attempts.values()) for attempts in tasks.values()))
    for task, attempts in tasks.items():
        yield task
        following = max(attempts)
        for sequence, attempt in attempts.items():
            yield from attempt_records(attempt, task.iri, sequence, attempt.verdict or verdicts.get(attempt))
            for window in attempt.windows:
                following += 1
                yield from window_records(window, task.iri, following)
    attempted = set(map(_component, run.attempts))
    for name, report in run.task_reports:
        if name not in attempted:
            task = Task(run.iri, name, of_component=run.components.get(name))
            yield from (task, state_report(task.iri, report))
    if run.seal:
        yield pins.manifest(run.seal)
    yield from pins.reported_supplements(run, (attempts[max(attempts)] for attempts in tasks.values()))


def numbered_attempt(run: RunFacts, attempt: AttemptFacts) -> Iterator[Record]:
    yield (task := _task(run, attempt))
    yield from attempt_records(attempt, task.iri, attempt.number, attempt.verdict)


def _run(run: RunFacts) -> Run:
    work = run.work
    state, started, ended = run.status or status_of(work)
    invocations = {part.invocation or work.id for part in (work, *(a.work for a in run.attempts))} - {work.id}
    other_ids = tuple(sorted({*run.other_ids, *invocations}))
    details = *run.succession, run.started_by, other_ids, run.owners, run.tags
    return Run(work.id, work.namespace, work.name, state, manifest_iri(work.id), started, ended, *details)


def _component(attempt: AttemptFacts) -> str:
    return attempt.component or attempt.task


def _task(run: RunFacts, attempt: AttemptFacts) -> Task:
    elsewhere = None if attempt.work.namespace == run.work.namespace else attempt.work.namespace
    return Task(run.iri, attempt.task, attempt.index, elsewhere, run.components.get(_component(attempt)))


def _tasks(run: RunFacts) -> dict[Task, dict[int, AttemptFacts]]:
    grouped: dict[tuple[str, str, int | None], list[AttemptFacts]] = {}
    for attempt in run.attempts:
        grouped.setdefault((attempt.work.namespace, attempt.task, attempt.index), []).append(attempt)
    return {_task(run, attempts[0]): _in_sequence(attempts) for attempts in grouped.values()}


def _in_sequence(attempts: list[AttemptFacts]) -> dict[int, AttemptFacts]:
    """By their numbers if each has its own, and else in the order in which they began."""
    numbered = {attempt.number: attempt for attempt in attempts}
    if len(numbered) == len(attempts) and 0 not in numbered:
        return dict(sorted(numbered.items()))
    return dict(enumerate(sorted(attempts, key=lambda attempt: (_began(attempt), attempt.work.id)), start=1))


def _began(attempt: AttemptFacts) -> datetime:
    return attempt.work.reports[0].time if attempt.work.reports else _NEVER


def _verdicts(run: RunFacts, tasks: Iterable[list[AttemptFacts]]) -> dict[AttemptFacts, Report]:
    """Where the run's word on a task overrides an attempt's own. `tasks` are each task's attempts, in sequence."""
    by_name: dict[str, list[list[AttemptFacts]]] = {}
    for attempts in tasks:
        by_name.setdefault(_component(attempts[0]), []).append(attempts)
    found: dict[AttemptFacts, Report] = {}
    judged: set[AttemptFacts] = set()
    for name, report in run.task_reports:
        indexes = by_name.get(name, [])
        for attempts in indexes:
            last = next((attempt for attempt in reversed(attempts) if _began(attempt) <= report.time), None)
            if last is None or last in found:
                continue
            # A person can change a task's state after the run has ended, so a later report can contradict it too.
            if last.index is None and _contradicts(report, last.work):
                found[last] = report
            if last in judged:
                continue
            judged.add(last)
            if report.state is RunState.SKIPPED and last.work.state is not RunState.FAILED:
                # One state stands for all the indexes of a mapped task, and does not say whose it is.
                found[last] = report if len(indexes) == 1 else replace(report, state=RunState.UNKNOWN)
            elif report.state is RunState.FAILED and not last.work.end and len(indexes) == 1:
                found[last] = report
    return found


def _contradicts(report: Report, work: Work) -> bool:
    if report.state is RunState.SUCCEEDED:
        return work.state in BAD_ENDS or not work.end
    return report.state in BAD_ENDS and work.state is RunState.SUCCEEDED
