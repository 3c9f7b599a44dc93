"""`kg runs`."""

from collections import Counter
from collections.abc import Iterable, Iterator

import click

from kg.cli.options import question
from kg.cli.output import coloured, section, show, table
from kg.model.codes import RunState
from kg.presentation.wording import cell, counted
from kg.questions.runs import Check, RunDetail, Runs, RunSummary
from kg.workspace import Workspace


@question
@click.argument("run", required=False)
@click.option("--pipeline", metavar="NAME", help="List only this pipeline's runs.")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="List only the latest N.")
def runs(workspace: Workspace, run: str | None, pipeline: str | None, last: int | None, as_json: bool) -> None:
    """List the runs, or show one with its attempts, pin and conflicts. RUN may be the start or end of an id."""
    show(workspace.runs(run, pipeline=pipeline, last=last), as_json, _list_lines if run is None else _run_lines)


def _interval(run: RunSummary) -> str:
    if run.interval is None:
        return "-"
    start, end = (cell(moment).removesuffix(" 00:00:00") for moment in (run.interval.start, run.interval.end))
    return f"at {start}" if run.interval.start == run.interval.end else f"{start} to {end}"


def _follows(run: RunSummary) -> str | None:
    if run.kind is None:
        return None
    inferred = f" (inferred: {run.predecessor_inferred_by})" if run.predecessor_inferred_by else ""
    return f"{run.kind} of {run.predecessor or 'a run that is not known'}{inferred}"


def _attempts(run: RunSummary) -> str:
    others = Counter(attempt.status for attempt in run.attempts if attempt.status is not RunState.SUCCEEDED)
    return ", ".join([str(len(run.attempts)), *(f"{number} {status}" for status, number in others.items())])


def _list_lines(result: Runs) -> Iterator[str]:
    attempts = sum(len(run.attempts) for run in result.runs)
    yield f"{counted(len(result.runs), 'run')}, {counted(attempts, 'attempt')}\n"
    rows = ((r.id, r.pipeline, r.status, _interval(r), _attempts(r)) for r in result.runs)
    yield from table(["run", "pipeline", "status", "interval (UTC)", "attempts"], rows)
    yield from section("Successors", [], ((run.id, _follows(run)) for run in result.runs if run.kind))
    conflicts = ((r.id, c.item, " / ".join(s.value for s in c.values)) for r in result.runs for c in r.conflicts)
    yield from section("Conflicts", ["run", "on", "reports say"], conflicts)


def _run_lines(result: Runs) -> Iterator[str]:
    [run] = result.runs
    yield f"{coloured(run.status)}: run {cell(run.id)} of {cell(run.pipeline)} ({cell(run.namespace)})\n"
    facts = {
        "started (UTC)": run.started_at,
        "ended (UTC)": run.ended_at,
        "interval": _interval(run),
        "follows": _follows(run),
        "started by": run.started_by,
        "also known as": ", ".join(run.external_ids),
    }
    yield from table([], ((name, value) for name, value in facts.items() if value), "  ")
    conflicts = ((conflict.item, said.value, said.source) for conflict in run.conflicts for said in conflict.values)
    yield from section("Conflicts (the reports differ)", ["on", "value", "according to"], conflicts)
    attempts = (
        (a.task if a.index is None else f"{a.task}[{a.index}]", a.sequence, a.status, a.started_at, a.id)
        for a in run.attempts
    )
    yield from section("Attempts", ["task", "try", "status", "started (UTC)", "id"], attempts)
    yield from section("Tasks without events", [], ((task.task, task.status) for task in run.tasks_without_events))
    if run.detail:
        yield from _detail_lines(run.detail)


def quality_lines(checks: Iterable[Check]) -> Iterator[str]:
    rows = ((c.outcome, c.metric, c.dataset, c.value, c.threshold, c.name) for c in checks)
    return section("Quality", ["outcome", "metric", "of", "value", "threshold", "check"], rows)


def _detail_lines(detail: RunDetail) -> Iterator[str]:
    yield from section("Inputs", [], ([ref] for ref in detail.inputs))
    outputs = ((o.dataset, o.stage, o.at, o.row_count, o.digest) for o in detail.outputs)
    yield from section("Outputs", ["dataset", "stage", "at (UTC)", "rows", "digest"], outputs)
    yield from quality_lines(detail.quality)
    yield from section("Not seen", [], ((gap.task, gap.cause, gap.reason) for gap in detail.gaps))
    rows: list[tuple[object, ...]] = []
    unknown: dict[str, list[str]] = {}
    for item in detail.pin:
        rows += [(item.item, "pinned", value) for value in item.pinned]
        rows += [(item.item, "attested", f"{said.value}  ({said.source}, {cell(said.at)})") for said in item.attested]
        if item.unknown:
            unknown.setdefault(item.unknown, []).append(item.item)
    yield from section(f"Pin {cell(detail.pin_digest)}", [], rows)
    yield from section("Not pinned", [], ([f"{', '.join(items)}: {reason}"] for reason, items in unknown.items()))
