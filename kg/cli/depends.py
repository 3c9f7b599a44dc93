"""`kg depends`."""

from collections.abc import Iterator
from typing import Any

import click

from kg.cli.options import at_option, namespace_option, question
from kg.cli.output import coloured, exit_if, section, show, table
from kg.presentation.wording import cell, counted, described, namer, short_id
from kg.questions.answers import Edge
from kg.questions.depends import Dependency
from kg.workspace import Workspace

_GAPS_SHOWN, _RUNS_SHOWN = 12, 5


@question
@click.argument("target")
@click.argument("source")
@click.option("--target-column", help="Ask about one column of the target.")
@click.option("--source-column", help="Ask about one column of the source.")
@click.option("--run", help="Ask about one run. The answer can be no if that run has a closed perimeter.")
@click.option("--perimeter", metavar="ID", help="Ask within a standing perimeter, where the answer can be no.")
@click.option("--expect", type=click.Choice(["yes", "no", "unknown"]), help="Exit 1 on any other verdict.")
@at_option
@namespace_option
@click.option("--source-namespace", help="The source's namespace, where it differs from the target's.")
def depends(workspace: Workspace, target: str, source: str, expect: str | None, as_json: bool, **options: Any) -> None:
    """Does TARGET depend on SOURCE? Yes, no or unknown, with the evidence."""
    answer = workspace.depends(target, source, **options)
    show(answer, as_json, _lines)
    if unexpected := expect not in (None, answer.verdict):
        click.echo(f"expected {expect}, and the answer is {answer.verdict}", err=True)
    exit_if(unexpected)


def _lines(answer: Dependency) -> Iterator[str]:
    yield f"{coloured(answer.verdict)}: {cell(answer.reason)}.\n"
    edges = [*answer.path, *(edge for lead in answer.leads for edge in lead.path)]
    name = namer([*(end for edge in edges for end in (edge.source, edge.target)), *(gap.at for gap in answer.gaps)])

    def row(edge: Edge) -> tuple[str, ...]:
        id = short_id(edge.id) if edge.capture_method else ""
        return f"{name(edge.source)} -> {name(edge.target)}", described(edge), id

    yield from table([], map(row, answer.path), "  ")
    for lead in answer.leads:
        yield f"  {coloured('lead')}  {lead.kind}" + (f": {cell(lead.reason)}" if lead.reason else "")
        yield from table([], map(row, lead.path), "        ")
    # Within a standing perimeter, the reason names the one thing in the way.
    gaps = () if answer.obstacle else answer.gaps
    yield from (f"  {coloured('gap')}   {name(g.at)} ({g.cause}): {cell(g.reason)}" for g in gaps[:_GAPS_SHOWN])
    if len(gaps) > _GAPS_SHOWN:
        yield f"  and {len(gaps) - _GAPS_SHOWN} more gaps; `kg trace` shows them all"
    if grounds := answer.rests_on:
        yield "It rests on:"
        yield from (f"  perimeter {cell(held.id)}, revision {held.revision}" for held in grounds.perimeters)
        more = ", and more that --json lists" if len(grounds.runs) > _RUNS_SHOWN else ""
        yield f"  {counted(len(grounds.runs), 'closed run')}: {cell(', '.join(grounds.runs[:_RUNS_SHOWN]))}{more}"
        yield from ["\nIt says nothing of where the points of entry got their data:"] * bool(answer.inputs)
    elif answer.verdict == "no":
        yield "This says nothing of other runs, or of where the run's own inputs came from:"
    yield from (f"  {cell(ref)}" for ref in answer.inputs)
    heading = "Assumptions" if answer.verdict == "yes" or grounds else "Notes"
    yield from section(heading, [], ([text] for text in answer.assumptions))
    if answer.settle:
        yield "\nTo settle it:"
        yield from (f"  {cell(step)}" for step in answer.settle)
