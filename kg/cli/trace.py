"""`kg trace` and `kg impact`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import click

from kg.cli.options import at_option, namespace_option, question, together
from kg.cli.output import coloured, dim, owner_lines, section, show
from kg.exports.sheets import trace_csv
from kg.model.codes import World
from kg.presentation.pictures import to_dot, to_mermaid, to_svg
from kg.presentation.wording import cell, counted, described, namer, short_id, some
from kg.questions.answers import Ref
from kg.questions.trace import Trace, TracedEdge
from kg.workspace import Workspace

_FORMATS = {"csv": trace_csv, "mermaid": to_mermaid, "dot": to_dot, "svg": to_svg}
_LEVELS_PER_TREE = 12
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
)


@question
@_options
def trace(workspace: Workspace, name: str, form: str, as_json: bool, **options: Any) -> None:
    """Where a dataset, column or snapshot came from, and what cannot be seen."""
    _print(workspace.trace(name, **options), form, as_json)


@question
@_options
def impact(workspace: Workspace, name: str, form: str, as_json: bool, **options: Any) -> None:
    """What a change to a dataset, column or snapshot can reach, and what cannot be seen."""
    _print(workspace.impact(name, **options), form, as_json)


def _print(result: Trace, form: str, as_json: bool) -> None:
    if as_json or form == "tree":
        show(result, as_json, _lines)
    else:
        click.echo(_FORMATS[form](result), nl=False)


def _lines(result: Trace) -> Iterator[str]:
    bases = ", ".join(f"{number} {basis}" for basis, number in sorted(Counter(n.basis for n in result.nodes).items()))
    found = f"{bases} {result.direction}" if bases else f"nothing known {result.direction}"
    world = "Closed within this run." if result.world is World.CLOSED else "The world is open: there may be more."
    cut = " Cut at --depth." if result.truncated else ""
    when = "" if result.at is None else " now" if result.at == "now" else f" at {result.at}"
    subject = click.style(cell(result.start), bold=True) + when
    yield f"{subject}: {found}, {counted(len(result.gaps), 'gap')}. {world}{cut}\n"
    yield from _Tree(result).lines()
    rows = ([e.name, e.kind, ", ".join(e.owners), "uses " + some(map(str, e.through))] for e in result.exposures)
    yield from section("Exposures", [], rows)
    yield from owner_lines(result.owners if result.direction == "downstream" else ())
    yield from section("Assumptions", [], ([text] for text in result.assumptions))


class _Tree:
    """Each node is opened once, at its least depth. A deep trace goes on in further trees."""

    def __init__(self, result: Trace) -> None:
        self._start = result.start
        self._nodes = {node.ref: node for node in result.nodes}
        self._name = namer([result.start, *self._nodes])
        self._gaps = result.gaps_by_node()
        self._by_column = result.start.column is not None
        self._children: dict[Ref, dict[Ref, list[TracedEdge]]] = defaultdict(lambda: defaultdict(list))
        for link in result.links:
            self._children[link.near][link.far].append(link.edge)
        self._opened = {result.start}
        self._roots = [result.start]

    def lines(self) -> Iterator[str]:
        for root in self._roots:
            yield self._name(root) if root == self._start else f"\n{self._name(root)} {dim('(continued)')}"
            yield from self._branch(root, "", 1)

    def _depth(self, ref: Ref) -> int:
        return self._nodes[ref].depth if ref in self._nodes else 0

    def _branch(self, ref: Ref, indent: str, level: int) -> Iterator[str]:
        gaps, children = self._gaps.get(ref, []), self._children.get(ref, {})
        remaining = len(gaps) + len(children)
        for gap in gaps:
            remaining -= 1
            at = f" @{gap.at.snapshot}" if gap.at.snapshot not in (None, ref.snapshot) else ""
            yield f"{indent}{'├' if remaining else '└'}╌ {coloured('gap')} {cell(f'{gap.cause}{at}: {gap.reason}')}"
        for child, edges in children.items():
            remaining -= 1
            below = indent + ("│  " if remaining else "   ")
            note = self._note(ref, child, level)
            opens = not note and (child in self._gaps or child in self._children)
            first, *others = (self._edge(edge) for edge in edges)
            yield f"{indent}{'├' if remaining else '└'}─ {self._label(child)}{note and dim(f' ({note})')}  {first}"
            yield from (f"{below}{'│' if opens else ' '}  also {other}" for other in others)
            if opens:
                yield from self._branch(child, below, level + 1)

    def _note(self, parent: Ref, child: Ref, level: int) -> str:
        """Why a node is not opened here. Empty if it is."""
        if child == parent:
            return "itself"
        if child not in self._children:
            return ""
        if child in self._opened or self._depth(child) <= self._depth(parent):
            return "shown elsewhere"
        self._opened.add(child)
        if level < _LEVELS_PER_TREE:
            return ""
        self._roots.append(child)
        return "continued below"

    def _label(self, ref: Ref) -> str:
        possible = ref in self._nodes and self._nodes[ref].basis == "possible"
        whole = " (any column)" if possible else " (every column)"
        label = click.style(self._name(ref) + (whole if self._by_column and not ref.column else ""), bold=True)
        return f"{label} [{coloured('possible')}]" if possible else label

    def _edge(self, edge: TracedEdge) -> str:
        parts = [described(edge)]
        parts += [f"seen {edge.seen} times"] if edge.seen > 1 else []
        snapshots = [end.snapshot for end in (edge.source, edge.target)]
        if any(snapshots) and self._start.snapshot is None:
            parts.append(("last " if edge.seen > 1 else "") + " to ".join(f"@{name or '?'}" for name in snapshots))
        parts += [edge.reached_by] if edge.reached_by else []
        return cell("; ".join(parts)) + (dim(f"  {short_id(edge.id)}") if edge.capture_method else "")
