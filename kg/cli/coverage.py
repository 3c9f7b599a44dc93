"""`kg coverage` and `kg gaps`."""

from collections.abc import Iterator, Sequence

import click

from kg.cli.options import question
from kg.cli.output import exit_if, section, show
from kg.presentation.gaps import split
from kg.presentation.wording import cell, counted, namer
from kg.questions.answers import Gap
from kg.questions.coverage import CoverageFigure
from kg.questions.gaps import Gaps, RegisteredGap
from kg.questions.trend import CoverageTrend
from kg.workspace import Workspace


@question
@click.argument("perimeter")
@click.option("--revision", type=int, help="Default: the highest.")
@click.option("--min", "least", type=click.FloatRange(0, 1), metavar="RATIO", help="Exit 1 below this ratio.")
@click.option("--trend", is_flag=True, help="Also the figure on some earlier days.")
def coverage(
    workspace: Workspace, perimeter: str, revision: int | None, least: float | None, trend: bool, as_json: bool
) -> None:
    """The share of a perimeter's denominator that has an evidenced incoming edge."""
    figure = workspace.coverage(perimeter, revision=revision, trend=trend)
    show(figure, as_json, _coverage_lines)
    exit_if(least is not None and figure.ratio < least)


def _coverage_lines(figure: CoverageFigure) -> Iterator[str]:
    # Rounded down, so that 999 of 1,000 is not shown as all.
    share = f"{figure.covered} of {figure.denominator} ({100 * figure.covered // figure.denominator}%)"
    yield f"{share} of perimeter {cell(figure.perimeter)}, revision {figure.revision}, have evidenced lineage."
    yield from section("By capture method", [], figure.by_method.items())
    points = figure.trend if isinstance(figure, CoverageTrend) else ()
    yield from section("Over time", [], ((f"{p.at:%Y-%m-%d}", f"{p.covered} of {figure.denominator}") for p in points))
    yield from _gap_table("Not covered", figure.gaps)


def _gap_table(title: str, listed: Sequence[Gap]) -> Iterator[str]:
    name = namer(gap.at for gap in listed)
    return section(title, ["at", "cause", "why", "horizon"], ((name(g.at), g.cause, g.reason, _due(g)) for g in listed))


def _due(gap: Gap) -> str | None:
    if not isinstance(gap, RegisteredGap) or gap.horizon is None:
        return None
    return f"{gap.horizon:%Y-%m-%d}{', overdue' if gap.overdue else ''}"


@question
def gaps(workspace: Workspace, as_json: bool) -> None:
    """List where lineage cannot be seen, and why."""
    show(workspace.gaps(), as_json, _gap_lines)


def _gap_lines(answer: Gaps) -> Iterator[str]:
    overdue = sum(isinstance(gap, RegisteredGap) and gap.overdue for gap in answer.gaps)
    yield counted(len(answer.gaps) + len(answer.unplaced), "known gap") + (f", {overdue} overdue" if overdue else "")
    needing_action, ends = split(answer.gaps)
    yield from _gap_table("Upstream of a dataset", needing_action)
    rows = ((gap.task, gap.cause, gap.reason) for gap in answer.unplaced)
    yield from section("In a task that may have written anything", ["task", "cause", "why"], rows)
    yield from _gap_table("Where the record begins", ends)
