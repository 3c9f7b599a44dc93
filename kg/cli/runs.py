"""`kg runs`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import click

from kg.cli.folding import Fold, full_option, left_out
from kg.cli.options import question
from kg.cli.output import coloured, section, show, table
from kg.model.codes import RunState
from kg.model.manifests import PinItem
from kg.presentation.wording import cell, counted
from kg.questions.runs import Check, RunDetail, Runs, RunSummary
from kg.workspace import Workspace

_ATTEMPTS = 10
_ONE_FOR_EACH_TASK = (PinItem.COMPONENTS, PinItem.LOGIC, PinItem.DEPENDENCIES)
_URGENCY: dict[str, int] = {RunState.SKIPPED: 1, RunState.SUCCEEDED: 2}


@question
@click.argument("run", required=False)
@click.option("--pipeline", metavar="NAME", help="List only this pipeline's runs.")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="List only the latest N.")
@full_option
def runs(
    workspace: Workspace, run: str | None, pipeline: str | None, last: int | None, fold: Fold, as_json: bool
) -> None:
    """List the runs, or show one with its attempts, pin and conflicts. RUN may be the start or end of an id."""
    answer = workspace.runs(run, pipeline=pipeline, last=last)
    show(answer, as_json, _list_lines if run is None else lambda answer: _run_lines(answer, fold))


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


def _run_lines(result: Runs, fold: Fold) -> Iterator[str]:
    [run] = result.runs
    yield f"{coloured(run.status)}: run {cell(run.id)} of {cell(run.pipeline)} ({cell(run.namespace)})\n"
    facts = {
        "started (UTC)": run.started_at,
        "ended (UTC)": run.ended_at,
        "interval": _interval(run),
        "attempts": _attempts(run),
        "follows": _follows(run),
        "started by": run.started_by,
        "also known as": ", ".join(run.external_ids),
    }
    yield from table([], ((name, value) for name, value in facts.items() if value), "  ")
    conflicts = ((conflict.item, said.value, said.source) for conflict in run.conflicts for said in conflict.values)
    yield from fold.section("Conflicts (the reports differ)", ["on", "value", "according to"], conflicts, 8)
    # In order of time if they all fit. Otherwise those that did not succeed come first, and then the retries.
    tries = run.attempts
    if fold.first(tries, _ATTEMPTS)[1]:
        tries = tuple(sorted(tries, key=lambda a: (_URGENCY.get(a.status, 0), a.sequence == 1)))
    attempts = (
        (a.task if a.index is None else f"{a.task}[{a.index}]", a.sequence, a.status, a.started_at, a.id) for a in tries
    )
    yield from fold.section("Attempts", ["task", "try", "status", "started (UTC)", "id"], attempts, _ATTEMPTS)
    silent = sorted(run.tasks_without_events, key=lambda task: _URGENCY.get(task.status, 0))
    yield from fold.section("Tasks without events", [], ((task.task, task.status) for task in silent), 4)
    if run.detail:
        yield from _detail_lines(run.detail, fold)


def quality_lines(checks: Sequence[Check], fold: Fold) -> Iterator[str]:
    """The failed ones come first. The rest are counted by their outcome."""
    kept, more = fold.first(checks, 8)
    rows = ((c.outcome, c.metric, c.dataset, c.value, c.threshold, c.name) for c in kept)
    yield from section("Quality", ["outcome", "metric", "of", "value", "threshold", "check"], rows)
    yield from left_out(more, f"more ({_tally(check.outcome for check in checks[len(kept) :])})")


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{number} {word}" for word, number in Counter(words).items())


def _detail_lines(detail: RunDetail, fold: Fold) -> Iterator[str]:
    yield from quality_lines(detail.quality, fold)
    yield from fold.section("Not seen", [], ((gap.task, gap.cause, gap.reason) for gap in detail.gaps), 5)
    yield from fold.texts("Inputs", map(str, detail.inputs), 4)
    outputs, more = fold.first(sorted(detail.outputs, key=lambda output: output.stage != "may-have-written"), 6)
    written = ((o.dataset, o.stage, o.at, o.row_count, o.digest) for o in outputs)
    yield from section("Outputs", ["dataset", "stage", "at (UTC)", "rows", "digest"], written)
    yield from left_out(more, f"more ({_tally(o.stage for o in detail.outputs if o not in outputs)})")
    rows: list[tuple[object, ...]] = []
    unknown: dict[str, list[str]] = {}
    for item in detail.pin:
        attested = [f"{said.value}  ({said.source}, {cell(said.at)})" for said in item.attested]
        for how, values in (("pinned", item.pinned), ("attested", attested)):
            kept, more = fold.first(values, 1 if item.item in _ONE_FOR_EACH_TASK else 5)
            rows += [(item.item, how, value + f"  and {more} more (--full)" * bool(more)) for value in kept]
        if item.unknown:
            unknown.setdefault(item.unknown, []).append(item.item)
    yield from section(f"Pin {cell(detail.pin_digest)}", [], rows)
    yield from section("Not pinned", [], ([f"{', '.join(items)}: {reason}"] for reason, items in unknown.items()))
