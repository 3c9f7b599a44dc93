"""`kg reproducible` and `kg diff`."""

from collections.abc import Iterator

import click

from kg.cli.options import namespace_option, question
from kg.cli.output import coloured, dim, exit_if, section, show
from kg.cli.runs import quality_lines
from kg.cli.unexplained import write_lines
from kg.model.codes import Level
from kg.presentation.wording import cell, counted, duration
from kg.questions.diff import Diff
from kg.questions.reproducible import Reproducibility
from kg.workspace import Workspace

_ATTESTED_SHOWN = 8


@question
@click.argument("run", required=False)
@click.option("--dataset", metavar="NAME", help="With --snapshot: ask about one version of a dataset.")
@click.option("--snapshot")
@namespace_option
@click.option("--check", is_flag=True, help="Exit 1 unless it is reproducible.")
def reproducible(workspace: Workspace, check: bool, as_json: bool, **subject: str | None) -> None:
    """Can a run, or a snapshot, be reproduced? If not: what is missing, and how to pin it next time."""
    answer = workspace.reproducible(**subject)
    show(answer, as_json, _reproducibility_lines)
    exit_if(check and answer.level is not Level.REPRODUCIBLE)


def _reproducibility_lines(answer: Reproducibility) -> Iterator[str]:
    runs = f"run {', '.join(answer.runs)}"
    subject = runs if answer.snapshot is None else f"{answer.snapshot}{f', made by {runs},' if answer.runs else ''}"
    if answer.unknowns:
        why = (
            f"is not shown to be reproducible: {counted(len(answer.unknowns), 'item')} missing, attested or in conflict"
        )
    else:
        why = "was pinned by its start, with no unknown and no conflict"
    yield f"{coloured(answer.level)}: {cell(subject)} {why}." + ("\n" if answer.unknowns else "")
    for missing in answer.unknowns:
        yield f"  {click.style(cell(missing.item), bold=True)}: {cell(missing.reason)}"
        for said in missing.attested[:_ATTESTED_SHOWN]:
            yield f"      attested: {cell(said.value)}  {dim(f'by {cell(said.source)}, {cell(said.at)}')}"
        if len(missing.attested) > _ATTESTED_SHOWN:
            yield f"      and {len(missing.attested) - _ATTESTED_SHOWN} more; `kg runs` shows them all"
        yield f"      next time: {missing.remedy}"
    late = ((pin.run, pin.recorded_at, f"{duration(pin.seconds_late)} after its start") for pin in answer.late_pins)
    yield from section("Pins recorded late (the time of a seal is its reporter's word)", ["run", "recorded", ""], late)
    steps = ((s.id, s.dataset, s.agent, ", ".join(s.tickets), s.at, s.basis) for s in answer.manual_upstream)
    yield from section("Manual steps upstream", ["step", "made", "agent", "ticket", "at", "path"], steps)
    yield from write_lines(answer.unexplained, "Unexplained writes")
    yield from section("Assumed", [], ([assumption] for assumption in answer.assumptions))
    yield from section("Declared non-determinism", [], ([source] for source in answer.nondeterminism))
    yield from quality_lines(answer.quality)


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
