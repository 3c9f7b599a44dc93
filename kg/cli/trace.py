"""`kg trace` and `kg impact`."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click

from kg.cli.folding import UNFOLD, Fold, full_option, left_out, needing_attention
from kg.cli.options import at_option, namespace_option, question, together
from kg.cli.output import coloured, dim, show
from kg.cli.tree import Tree
from kg.exports.sheets import trace_csv
from kg.model.codes import Mode, Subtype, World
from kg.presentation.gaps import is_end, split
from kg.presentation.pictures import to_dot, to_mermaid, to_svg
from kg.presentation.wording import cell, counted, short_id
from kg.questions.answers import Gap
from kg.questions.trace import Trace
from kg.workspace import Workspace

_FORMATS = {"csv": trace_csv, "mermaid": to_mermaid, "dot": to_dot, "svg": to_svg}
_LINES = 80
_SMALL = 24
"""A tree of so many lines is shown whole. The sections below it never take more than the rest."""
_options = together(
    click.argument("name"),
    namespace_option,
    click.option("--column", help="Follow one column."),
    click.option("--snapshot", help="Start from this version of the dataset."),
    at_option,
    click.option("--run", help="Only what this run did."),
    click.option("--depth", type=click.IntRange(min=0), help="Stop after this many hops."),
    click.option("--evidenced", is_flag=True, help="Only what an evidenced path reaches."),
    click.option("--intended", is_flag=True, help="What the definitions expect, in place of assertions."),
    click.option("--values", is_flag=True, help="Leave out indirect edges."),
    click.option("--latest", is_flag=True, help="Only each target's last successful write."),
    click.option("--format", "form", type=click.Choice(["tree", *_FORMATS]), default="tree", show_default=True),
    full_option,
)


@question
@_options
def trace(workspace: Workspace, name: str, form: str, fold: Fold, as_json: bool, **options: Any) -> None:
    """Where a dataset, column or snapshot came from, and what cannot be seen."""
    _print(workspace, partial(Workspace.trace, name=name, **options), form, fold, as_json)


@question
@_options
def impact(workspace: Workspace, name: str, form: str, fold: Fold, as_json: bool, **options: Any) -> None:
    """What a change to a dataset, column or snapshot can reach, and what cannot be seen."""
    _print(workspace, partial(Workspace.impact, name=name, **options), form, fold, as_json)


def _print(workspace: Workspace, ask: Callable[..., Trace], form: str, fold: Fold, as_json: bool) -> None:
    if not as_json and form != "tree":
        click.echo(_FORMATS[form](ask(workspace)), nl=False)
        return
    with workspace._one_look() as view:
        result = ask(view)
        lines = [] if as_json else _lines(result, fold, partial(ask, view, values=True))
    show(result, as_json, lambda _: lines)


def _lines(result: Trace, fold: Fold, values: Callable[[], Trace]) -> list[str]:
    """The tree gets the lines that the sections leave. `values` walks again, without the indirect edges."""
    needing_action, ends = split(result.gaps)
    placed = result.gaps_by_node()
    marked = {ref for ref, gaps in placed.items() if not all(map(is_end, gaps))}
    tree, flow = Tree(result, marked).whole(), result
    is_folded = not fold.full and len(tree) > _SMALL
    if is_folded and any(edge.mode is Mode.INDIRECT for edge in result.edges):
        flow = values()
    # What the values meet comes first, and then what is nearest.
    depths = {(node.namespace, node.name): node.depth for node in reversed(result.nodes)}
    carrying = {(ref.namespace, ref.name) for ref in (flow.start, *flow.nodes)}

    def urgency(gap: Gap) -> tuple[bool, int]:
        return (key := (gap.at.namespace, gap.at.name)) not in carrying, depths.get(key, 0)

    up, reached = result.direction == "upstream", {gap.at for gap in flow.gaps}
    exposures = (
        [e.name, e.kind, ", ".join(e.owners), "uses " + fold.some(map(str, e.through))] for e in result.exposures
    )
    other_ends = sum(gap.at not in reached for gap in ends)
    after = [
        *needing_attention(
            [
                *_manual_lines(result, fold),
                *_caution_lines(result, fold),
                *fold.gaps(sorted(needing_action, key=urgency)),
            ]
        ),
        *fold.ends(f"Where the record {'begins' if up else 'ends'}", [gap for gap in ends if gap.at in reached]),
        *fold.section("Exposures", [], exposures, 5),
        *fold.owners(() if up else result.owners),
        *fold.texts("Assumptions", result.assumptions),
    ]
    before = [_summary(result, len(needing_action)), ""]
    if not is_folded:
        return [*before, *tree, *after]
    notes = list(_indirect_lines(result, flow, other_ends))
    tree, cut = Tree(flow, marked).within(_LINES - len(before) - len(after) - len(notes) - 2)
    title = f"The flow of values: {_extent(flow)}" if flow.nodes else "No value is on record as flowing this way."
    beyond = f", which lead to {counted(cut, 'more place')}" if cut else ""
    cuts = [f"(+N) counts the edges that are not drawn{beyond}; {UNFOLD}."]
    is_cut = cut or len(tree) < len(Tree(flow, marked).whole())
    return [*before, click.style(title, bold=True), *tree, *map(dim, cuts * bool(is_cut) + notes), *after]


def _summary(result: Trace, needing_action: int) -> str:
    bases = ", ".join(f"{number} {basis}" for basis, number in sorted(Counter(n.basis for n in result.nodes).items()))
    found = f"{bases} {result.direction}" if bases else f"nothing known {result.direction}"
    found += f", in {counted(_tables(result), 'dataset')}" if result.nodes and result.start.column else ""
    found += f"; {counted(needing_action, 'gap needs', 'gaps need')} action" if needing_action else ""
    world = "Closed within this run." if result.world is World.CLOSED else "The world is open: there may be more."
    cut = " Cut at --depth." if result.truncated else ""
    when = "" if result.at is None else " now" if result.at == "now" else f" at {result.at}"
    return f"{click.style(cell(result.start), bold=True)}{when}: {found}. {world}{cut}"


def _tables(result: Trace) -> int:
    return len({(node.namespace, node.name) for node in result.nodes})


def _extent(flow: Trace) -> str:
    places = f"{counted(len(flow.nodes), 'place')} in " if flow.start.column else ""
    return f"{places}{counted(_tables(flow), 'dataset')}, {counted(max(n.depth for n in flow.nodes), 'hop')} deep"


def _indirect_lines(result: Trace, flow: Trace, ends: int) -> Iterator[str]:
    kinds = Counter(
        "inferred" if edge.inference_rule else "other" if edge.subtype is Subtype.UNSPECIFIED else edge.subtype
        for edge in result.edges
        if edge.mode is Mode.INDIRECT
    )
    if kinds:
        edges = f"{counted(kinds.total(), 'indirect edge')} ({', '.join(f'{n} {k}' for k, n in kinds.most_common())})"
        places = counted(len({node.ref for node in result.nodes} - {node.ref for node in flow.nodes}), "place")
        yield f"Folded: {edges}, and {places} and {counted(ends, 'end')} that only those lead to; {UNFOLD}."


def _manual_lines(result: Trace, fold: Fold) -> Iterator[str]:
    about = f" {shlex.quote(result.start.name)}" if result.direction == "upstream" else ""
    command = cell(f"kg unexplained{about}")
    for explained, what, option in ((False, "unexplained write", ""), (True, "logged correction", " --all")):
        if own := [write for write in result.outside_writes if write.explained is explained]:
            accounts = cell(fold.some(dict.fromkeys(write.account for write in reversed(own))))
            yield f"  {coloured(counted(len(own), what), like='gap')} into it, by {accounts}: `{command}{option}`"
    if below := sum(edge.unexplained_upstream for edge in result.edges):
        yield f"  {coloured('unexplained writes', like='gap')} lie above {counted(below, 'edge')}: `{command}`"
    # A manual edge that the walk crossed is named below. A logged correction need have no edge.
    corrected = sum(edge.manual_upstream and not edge.unexplained_upstream for edge in result.edges)
    if corrected and not any(edge.manual for edge in result.edges):
        shows = f"`kg dossier{cell(about or ' NAME')}`"
        yield f"  {coloured('changes by hand', like='gap')} lie above {counted(corrected, 'edge')}: {shows}"
    if manual := [edge for edge in result.edges if edge.manual]:
        made = sum(edge.seen for edge in manual)
        steps = fold.some((cell(f"{e.source} -> {e.target} ({short_id(e.id)})") for e in manual), 1)
        yield f"  {coloured('made by hand', like='gap')} ({counted(made, 'edge')}; `kg explain ID`): {steps}"


def _caution_lines(result: Trace, fold: Fold) -> Iterator[str]:
    checks, more = fold.first(result.failed_checks, 1)
    for check in checks:
        if failure := check.last_failure:
            since = "" if check.latest == failure else f"; its latest outcome is {check.latest.outcome}"
            what = cell(f"{failure.name or failure.metric} on {failure.dataset}")
            yield f"  {coloured('failed check', like='gap')} {what}, {cell(failure.at)}{since}"
    yield from left_out(more, "more failed checks")
    retracted, more = fold.first(result.retracted, 1)
    yield from (f"  {coloured('retracted', like='gap')} {cell(text)}" for text in retracted)
    yield from left_out(more, "more retractions")
