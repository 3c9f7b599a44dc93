"""`kg reproducible` and `kg diff`."""

from collections.abc import Iterator

import click

from kg.cli.folding import Fold, full_option, left_out
from kg.cli.options import namespace_option, question
from kg.cli.output import coloured, dim, exit_if, section, show
from kg.cli.runs import quality_lines
from kg.cli.unexplained import write_lines
from kg.model.codes import Level
from kg.presentation.pins import Lack, lacks
from kg.presentation.wording import cell, counted, duration
from kg.questions.diff import Diff
from kg.questions.reproducible import Reproducibility
from kg.workspace import Workspace


@question
@click.argument("run", required=False)
@click.option("--dataset", metavar="NAME", help="With --snapshot: ask about one version of a dataset.")
@click.option("--snapshot")
@namespace_option
@click.option("--check", is_flag=True, help="Exit 1 unless it is reproducible.")
@full_option
def reproducible(workspace: Workspace, check: bool, fold: Fold, as_json: bool, **subject: str | None) -> None:
    """Can a run, or a snapshot, be reproduced? If not: what is missing, and how to pin it next time."""
    answer = workspace.reproducible(**subject)
    show(answer, as_json, lambda answer: _reproducibility_lines(answer, fold))
    exit_if(check and answer.level is not Level.REPRODUCIBLE)


def _reproducibility_lines(answer: Reproducibility, fold: Fold) -> Iterator[str]:
    runs = f"run {fold.some(answer.runs)}"
    subject = runs if answer.snapshot is None else f"{answer.snapshot}{f', made by {runs},' if answer.runs else ''}"
    if answer.unknowns:
        why = (
            f"is not shown to be reproducible: {counted(len(answer.unknowns), 'item')} missing, attested or in conflict"
        )
    else:
        why = "was pinned by its start, with no unknown and no conflict"
    yield f"{coloured(answer.level)}: {cell(subject)} {why}." + ("\n" if answer.unknowns else "")
    shown, more = fold.first(lacking := lacks(answer.unknowns), 10)
    for lack in shown:
        yield from _lack_lines(lack, fold)
    others = dict.fromkeys(item for lack in lacking[len(shown) :] for item in lack.items)
    yield from left_out(more, f"more, on {cell(fold.some(others, 8))}")
    late = ((pin.run, pin.recorded_at, f"{duration(pin.seconds_late)} after its start") for pin in answer.late_pins)
    title = "Pins recorded late (the time of a seal is its reporter's word)"
    yield from fold.section(title, ["run", "recorded", ""], late, 3)
    steps = ((s.id, s.dataset, s.agent, ", ".join(s.tickets), s.at, s.basis) for s in answer.manual_upstream)
    yield from fold.section("Manual steps upstream", ["step", "made", "agent", "ticket", "at", "path"], steps, 6)
    yield from write_lines(answer.unexplained, fold, 4, "Unexplained writes")
    yield from fold.texts("Assumed", answer.assumptions)
    yield from fold.texts("Declared non-determinism", answer.nondeterminism)
    yield from quality_lines(answer.quality, fold)


def _lack_lines(lack: Lack, fold: Fold) -> Iterator[str]:
    reasons, more = fold.first(lack.reasons, 2)
    for reason in reasons:
        # A reason may list every output of a large build.
        yield f"  {click.style(cell(', '.join(lack.items)), bold=True)}: {cell(fold.some(reason.split(', '), 6))}"
    yield from left_out(more, "more like it", "      ")
    attested, more = fold.first(lack.attested, 1)
    for said in attested:
        yield f"      attested: {cell(said.value)}  {dim(f'by {cell(said.source)}, {cell(said.at)}')}"
    yield from left_out(more, "more attested", "      ")
    remedies, more = fold.first(lack.remedies, 0)
    yield from (f"      next time: {remedy}" for remedy in remedies)
    if more:
        yield "      next time: Pin them at the start of the run, as `kg run` does. --full has a remedy for each."


@question
@click.argument("left", metavar="RUN")
@click.argument("right", metavar="RUN")
def diff(workspace: Workspace, left: str, right: str, as_json: bool) -> None:
    """Compare the manifests of two runs. Two unknowns are never equal."""
    show(workspace.diff(left, right), as_json, _diff_lines)


def _diff_lines(answer: Diff) -> Iterator[str]:
    verdict, why = {
        True: ("equal", "pin the same things"),
        False: ("different", f"differ in {counted(len(answer.differences), 'place')}"),
        None: ("unknown", "differ in nothing that is known, but not all is pinned"),
    }[answer.equal]
    yield f"{coloured(verdict)}: the manifests of {cell(answer.left)} (-) and {cell(answer.right)} (+) {why}."
    for difference in answer.differences:
        yield f"\n  {click.style(difference.item, bold=True)}"
        for mark, value in (("-", difference.left), ("+", difference.right)):
            yield f"    {mark} {cell(value or f'no {difference.part or difference.item}')}"
    undecided: dict[tuple[str, str], list[str]] = {}
    for found in answer.undecided:
        undecided.setdefault((found.left, found.right), []).append(found.item)
    rows = ((*standings, ", ".join(items)) for standings, items in undecided.items())
    yield from section("Not pinned on both sides", ["-", "+", "items"], rows)
