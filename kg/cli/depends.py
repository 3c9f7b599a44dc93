"""`kg depends`."""

from collections.abc import Iterator
from typing import Any

import click

from kg.cli.options import at_option, namespace_option, question
from kg.cli.output import coloured, section, show, table
from kg.presentation.wording import cell, described, namer, short_id
from kg.questions.answers import Edge
from kg.questions.depends import Dependency
from kg.workspace import Workspace

_GAPS_SHOWN = 12


@question
@click.argument("target")
@click.argument("source")
@click.option("--target-column", help="Ask about one column of the target.")
@click.option("--source-column", help="Ask about one column of the source.")
@click.option("--run", help="Ask about one run. Only then can the answer be no.")
@at_option
@namespace_option
@click.option("--source-namespace", help="The source's namespace, where it differs from the target's.")
def depends(workspace: Workspace, target: str, source: str, as_json: bool, **options: Any) -> None:
    """Does TARGET depend on SOURCE? Yes, no or unknown, with the evidence."""
    show(workspace.depends(target, source, **options), as_json, _lines)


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
    yield from (f"  {coloured('gap')}   {name(g.at)} ({g.cause}): {cell(g.reason)}" for g in answer.gaps[:_GAPS_SHOWN])
    if len(answer.gaps) > _GAPS_SHOWN:
        yield f"  and {len(answer.gaps) - _GAPS_SHOWN} more gaps; `kg trace` shows them all"
    if answer.verdict == "no":
        yield "This says nothing of other runs, or of where the run's own inputs came from:"
        yield from (f"  {cell(ref)}" for ref in answer.inputs)
    yield from section(
        "Assumptions" if answer.verdict == "yes" else "Notes", [], ([text] for text in answer.assumptions)
    )
    if answer.settle:
        yield "\nTo settle it:"
        yield from (f"  {cell(step)}" for step in answer.settle)
