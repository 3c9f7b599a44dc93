"""`kg tagged`."""

from collections.abc import Callable, Iterator
from typing import Any

import click

from kg.cli.options import at_option, namespace_option, question
from kg.cli.output import exit_if, owner_lines, section, show
from kg.presentation.wording import cell, counted, namer, some
from kg.questions.answers import Ref
from kg.questions.tagged import Tagged
from kg.workspace import Workspace


@question
@click.argument("tag")
@click.option("--intended", is_flag=True, help="What the definitions expect, in place of assertions.")
@click.option("--indirect", is_flag=True, help="Also follow columns that only filter, join, sort, group or branch.")
@click.option("--deny", metavar="NAME", multiple=True, help="Exit 1 if the tag can reach this dataset. Repeatable.")
@click.option("--perimeter", metavar="ID", help="Ask within this standing perimeter, where a table can get a no.")
@at_option
@namespace_option
def tagged(workspace: Workspace, tag: str, as_json: bool, **options: Any) -> None:
    """Where values that carry TAG can flow, and whether they are masked on every path.

    TAG is a tag's name, its value, or NAME=VALUE, in any case.
    """
    answer = workspace.tagged(tag, **options)
    show(answer, as_json, _lines)
    exit_if(any(denial.failed for denial in answer.denied))


def _lines(answer: Tagged) -> Iterator[str]:
    judged = [*(d.at for d in answer.denied), *(table.at for table in answer.unreached)]
    name = namer([*answer.tagged, *answer.flows, *(g.at for g in answer.gaps), *judged])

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
    checks = (["FAILED" if d.failed else "passed", name(d.at), d.verdict, d.reason] for d in answer.denied)
    yield from section("Denied", [], checks)
    yield from _within(answer, name)
    yield from section("Tagged", [], ([place(ref)] for ref in answer.tagged))
    values, steered = ([flow for flow in answer.flows if flow.indirect is kind] for kind in (False, True))
    yield from section("Flows to", [], ([place(flow), masking(flow.masked), flow.basis] for flow in values))
    yield from section("Steers", [], ([place(flow), masking(flow.masked), flow.basis] for flow in steered))
    rows = (
        [e.name, e.kind, masking(e.masked), ", ".join(e.owners), "uses " + ", ".join(map(place, e.through))]
        for e in answer.exposures
    )
    yield from section("Exposures", [], rows)
    yield from owner_lines(answer.owners)
    yield from section("Cannot see beyond", [], ([name(gap.at), gap.cause, gap.reason] for gap in answer.gaps))
    yield from section("Assumptions", [], ([text] for text in answer.assumptions))


def _within(answer: Tagged, name: Callable[[Ref], str]) -> Iterator[str]:
    if not (perimeter := answer.perimeter):
        return
    by = f"by perimeter {cell(perimeter.id)}, revision {perimeter.revision}"
    closed, left_open = ([table for table in answer.unreached if table.verdict == word] for word in ("no", "unknown"))
    yield from section(f"Not ruled out {by}", [], ([name(t.at), t.reason, *t.settle] for t in left_open))
    yield from section(f"Ruled out {by}", [], ([name(table.at), table.verdict, table.reason] for table in closed))
    entries = sorted({name(entry) for table in closed for entry in table.inputs})
    runs = sorted({run for table in closed if table.rests_on for run in table.rests_on.runs})
    grounds = [f"{counted(len(runs), 'closed run')}: {some(runs)}"] * bool(runs)
    grounds += [f"the points of entry hold no such values but in the tagged places: {some(entries)}"] * bool(entries)
    grounds += dict.fromkeys(text for table in closed for text in table.assumptions)
    yield from section("A no rests on", [], ([text] for text in grounds))
