"""`kg tagged`."""

from collections.abc import Callable, Iterator
from typing import Any

import click

from kg.cli.folding import Fold, full_option, left_out, needing_attention
from kg.cli.options import at_option, namespace_option, question
from kg.cli.output import exit_if, section, show
from kg.presentation.gaps import split
from kg.presentation.wording import cell, counted, namer
from kg.questions.answers import Ref
from kg.questions.tagged import Flow, Tagged
from kg.workspace import Workspace


@question
@click.argument("tag")
@click.option("--intended", is_flag=True, help="What the definitions expect, in place of assertions.")
@click.option("--indirect", is_flag=True, help="Also follow columns that only filter, join, sort, group or branch.")
@click.option("--deny", metavar="NAME", multiple=True, help="Exit 1 if the tag can reach this dataset. Repeatable.")
@click.option("--perimeter", metavar="ID", help="Ask within this standing perimeter, where a table can get a no.")
@at_option
@namespace_option
@full_option
def tagged(workspace: Workspace, tag: str, fold: Fold, as_json: bool, **options: Any) -> None:
    """Where values that carry TAG can flow, and whether they are masked on every path.

    TAG is a tag's name, its value, or NAME=VALUE, in any case.
    """
    answer = workspace.tagged(tag, **options)
    show(answer, as_json, lambda answer: _lines(answer, fold))
    exit_if(any(denial.failed for denial in answer.denied))


def _lines(answer: Tagged, fold: Fold) -> Iterator[str]:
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
    yield from _within(answer, name, fold)
    yield from fold.texts("Tagged", map(place, answer.tagged), 5)

    def flows(title: str, listed: list[Flow], shown: int) -> Iterator[str]:
        kept, more = fold.first(sorted(listed, key=lambda flow: flow.masked), shown)
        yield from section(title, [], ([place(flow), masking(flow.masked), flow.basis] for flow in kept))
        rest = set(listed) - set(kept)
        tables, unmasked = len({(flow.namespace, flow.name) for flow in rest}), sum(not flow.masked for flow in rest)
        yield from left_out(more, f"more in {counted(tables, 'dataset')}, {unmasked} of them not shown to be masked")

    values, steered = ([flow for flow in answer.flows if flow.indirect is kind] for kind in (False, True))
    yield from flows("Flows to", values, 16 if steered else 24)
    yield from flows("Steers", steered, 6)
    rows = (
        [e.name, e.kind, masking(e.masked), ", ".join(e.owners), "uses " + fold.some(map(place, e.through))]
        for e in sorted(answer.exposures, key=lambda exposure: exposure.masked)
    )
    yield from fold.section("Exposures", [], rows, 5)
    yield from fold.owners(answer.owners)
    needing_action, ends = split(answer.gaps)
    yield from needing_attention(fold.gaps(needing_action))
    yield from fold.ends("Where the record ends", ends)
    yield from fold.texts("Assumptions", answer.assumptions)


def _within(answer: Tagged, name: Callable[[Ref], str], fold: Fold) -> Iterator[str]:
    if not (perimeter := answer.perimeter):
        return
    by = f"by perimeter {cell(perimeter.id)}, revision {perimeter.revision}"
    closed, left_open = ([table for table in answer.unreached if table.verdict == word] for word in ("no", "unknown"))
    yield from fold.section(f"Not ruled out {by}", [], ([name(t.at), t.reason, *t.settle] for t in left_open), 8)
    yield from fold.section(f"Ruled out {by}", [], ([name(t.at), t.verdict, t.reason] for t in closed), 5)
    entries = sorted({name(entry) for table in closed for entry in table.inputs})
    runs = sorted({run for table in closed if table.rests_on for run in table.rests_on.runs})
    grounds = [f"{counted(len(runs), 'closed run')}: {fold.some(runs)}"] * bool(runs)
    grounds += [f"the points of entry hold no such values but in the tagged places: {fold.some(entries)}"] * bool(
        entries
    )
    grounds += dict.fromkeys(text for table in closed for text in table.assumptions)
    yield from fold.texts("A no rests on", grounds, 5)
