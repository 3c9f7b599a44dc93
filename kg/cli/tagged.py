"""`kg tagged`."""

from collections.abc import Iterator

import click

from kg.cli.options import at_option, question
from kg.cli.output import section, show
from kg.presentation.wording import cell, counted, namer
from kg.questions.answers import Ref
from kg.questions.tagged import Tagged
from kg.workspace import Workspace


@question
@click.argument("tag")
@click.option("--intended", is_flag=True, help="What the definitions expect, in place of assertions.")
@at_option
def tagged(workspace: Workspace, tag: str, intended: bool, at: str | None, as_json: bool) -> None:
    """Where values that carry TAG can flow, and whether they are masked on every path.

    TAG is a tag's name, its value, or NAME=VALUE, in any case.
    """
    show(workspace.tagged(tag, intended=intended, at=at), as_json, _lines)


def _lines(answer: Tagged) -> Iterator[str]:
    name = namer([*answer.tagged, *answer.flows, *(gap.at for gap in answer.gaps)])

    def place(ref: Ref) -> str:
        return name(ref) + ("" if ref.column else " (any column)")

    def masking(masked: bool) -> str:
        return "masked" if masked else "not shown to be masked"

    plain = sum(not flow.masked for flow in answer.flows)
    yield (
        f"{click.style(cell(answer.tag), bold=True)} can reach {counted(len(answer.flows), 'place')} "
        f"({plain} not shown to be masked) and {counted(len(answer.exposures), 'exposure')}. "
        "The world is open: there may be more."
    )
    yield from section("Tagged", [], ([place(ref)] for ref in answer.tagged))
    yield from section("Flows to", [], ([place(flow), masking(flow.masked), flow.basis] for flow in answer.flows))
    rows = ([e.name, e.kind, masking(e.masked), "uses " + ", ".join(map(place, e.through))] for e in answer.exposures)
    yield from section("Exposures", [], rows)
    yield from section("Cannot see beyond", [], ([name(gap.at), gap.cause, gap.reason] for gap in answer.gaps))
    yield from section("Assumptions", [], ([text] for text in answer.assumptions))
