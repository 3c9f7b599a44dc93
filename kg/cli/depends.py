"""`kg depends`."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from kg.cli.folding import Fold, full_option, left_out, needing_attention
from kg.cli.options import at_option, namespace_option, question
from kg.cli.output import coloured, exit_if, heading, show, table
from kg.presentation.gaps import split
from kg.presentation.wording import cell, counted, described, namer, short_id
from kg.questions.answers import Edge
from kg.questions.depends import Dependency
from kg.workspace import Workspace

_HOPS_SHOWN, _HOPS_OF_A_LEAD, _LEADS_SHOWN = 30, 6, 3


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
@full_option
def depends(
    workspace: Workspace, target: str, source: str, expect: str | None, fold: Fold, as_json: bool, **options: Any
) -> None:
    """Does TARGET depend on SOURCE? Yes, no or unknown, with the evidence."""
    answer = workspace.depends(target, source, **options)
    show(answer, as_json, lambda answer: _lines(answer, fold))
    if unexpected := expect not in (None, answer.verdict):
        click.echo(f"expected {expect}, and the answer is {answer.verdict}", err=True)
    exit_if(unexpected)


def _lines(answer: Dependency, fold: Fold) -> Iterator[str]:
    yield f"{coloured(answer.verdict)}: {cell(answer.reason)}."
    edges = [*answer.path, *(edge for lead in answer.leads for edge in lead.path)]
    name = namer(end for edge in edges for end in (edge.source, edge.target))

    def hops(path: Sequence[Edge], shown: int, indent: str, weakest: str | None = None) -> Iterator[str]:
        """A long path keeps its two ends, and the edges that a reader would stop at."""
        plain = [n for n, edge in enumerate(path) if not edge.manual and edge.id != weakest]
        _, more = fold.first(plain, shown)
        cut = set(plain[shown // 2 :][:more])
        rows = (
            (f"{name(e.source)} -> {name(e.target)}", described(e), short_id(e.id) if e.capture_method else "")
            for n, e in enumerate(path)
            if n not in cut
        )
        yield from table([], rows, indent)
        yield from left_out(more, "hops between", indent)

    yield from [""] * bool(edges)
    yield from hops(answer.path, _HOPS_SHOWN, "  ")
    leads, more = fold.first(answer.leads, _LEADS_SHOWN)
    for lead in leads:
        yield f"  {coloured('lead')}  {lead.kind}" + (f": {cell(lead.reason)}" if lead.reason else "")
        yield from hops(lead.path, _HOPS_OF_A_LEAD, "        ", lead.id)
    yield from left_out(more, "more leads")
    yield from fold.texts("To settle it", answer.settle, 5)
    # Within a standing perimeter, the reason names the one thing in the way.
    needing_action, ends = split(() if answer.obstacle else answer.gaps)
    yield from needing_attention(fold.gaps(needing_action))
    yield from fold.ends("Where the record begins", ends)
    if grounds := answer.rests_on:
        yield from heading("It rests on")
        yield from (f"  perimeter {cell(held.id)}, revision {held.revision}" for held in grounds.perimeters)
        yield f"  {counted(len(grounds.runs), 'closed run')}: {cell(fold.some(grounds.runs, 5))}"
        yield from fold.texts(
            "It says nothing of where the points of entry got their data", map(str, answer.inputs), 12
        )
    elif answer.verdict == "no":
        yield "\nThis says nothing of other runs, or of where the run's own inputs came from:"
        inputs, more = fold.first(answer.inputs, 12)
        yield from (*(f"  {cell(ref)}" for ref in inputs), *left_out(more))
    yield from fold.texts("Assumptions" if answer.verdict == "yes" or grounds else "Notes", answer.assumptions, 8)
