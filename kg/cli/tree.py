"""A trace as a tree of lines, whole or cut to fit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

import click

from kg.cli.output import coloured, dim
from kg.presentation.wording import cell, character, namer, short_id, standing
from kg.questions.answers import Ref
from kg.questions.trace import Trace, TracedEdge

_LEVELS_PER_TREE = 12
_FEW_EDGES = 5


class Tree:
    """Each node is opened once, at its least depth. A deep trace goes on in further trees."""

    def __init__(self, result: Trace, marked: Collection[Ref]) -> None:
        """`marked` are the nodes that have a gap which needs action."""
        self._start, self._marked = result.start, marked
        self._nodes = {node.ref: node for node in result.nodes}
        self._name = namer([result.start, *self._nodes])
        self._children: dict[Ref, dict[Ref, list[TracedEdge]]] = defaultdict(lambda: defaultdict(list))
        for link in result.links:
            self._children[link.near][link.far].append(link.edge)
        self._usual = None
        if len(result.edges) > _FEW_EDGES:
            [(self._usual, _)] = Counter(map(_belief, result.edges)).most_common(1)
        self._shown: Collection[tuple[Ref, Ref]] | None = None
        self._opened: set[Ref] = set()
        self._roots: list[Ref] = []

    def whole(self) -> list[str]:
        return self._lines(None)

    def within(self, room: int) -> tuple[list[str], int]:
        """The nearest links that fit in so many lines, and how many nodes that leaves out."""
        links = [(near, far) for near, children in self._children.items() for far in children]
        if len(links) < room and len(lines := self.whole()) <= room:
            return lines, 0
        # Each node once, and every parent's first child before any parent's second.
        rank = {(near, far): n for near, children in self._children.items() for n, far in enumerate(children)}
        firsts: dict[Ref, tuple[Ref, Ref]] = {}
        for near, far in sorted(links, key=lambda link: (self._depth(link[1]), rank[link])):
            if self._depth(far) > self._depth(near) and (near == self._start or near in firsts):
                firsts.setdefault(far, (near, far))
        kept = list(firsts.values())[:room]
        while len(lines := self._lines(set(kept))) > room and kept:
            kept.pop()
        return lines, len(self._nodes) - len(kept)

    def _lines(self, shown: Collection[tuple[Ref, Ref]] | None) -> list[str]:
        self._shown, self._opened, self._roots = shown, {self._start}, [self._start]
        lines = [dim(f"Each edge is {cell(self._usual)}, unless its line says otherwise.")] if self._usual else []
        for root in self._roots:
            lines += [""] * (root != self._start)
            title = self._name(root) + self._marks(root) + self._cut(root)
            lines += [title if root == self._start else f"{title} {dim('(continued)')}", *self._branch(root, "", 1)]
        return lines

    def _depth(self, ref: Ref) -> int:
        return self._nodes[ref].depth if ref in self._nodes else 0

    def _below(self, ref: Ref) -> dict[Ref, list[TracedEdge]]:
        children = self._children.get(ref, {})
        return {far: edges for far, edges in children.items() if self._shown is None or (ref, far) in self._shown}

    def _branch(self, ref: Ref, indent: str, level: int) -> Iterator[str]:
        children = self._below(ref)
        for number, (child, edges) in enumerate(children.items(), 1):
            is_last = number == len(children)
            below = indent + ("   " if is_last else "│  ")
            note = self._note(ref, child, level)
            opens = not note and bool(self._below(child))
            first, *others = (self._edge(edge) for edge in edges)
            after = dim(f" ({note})") if note else self._cut(child)
            yield f"{indent}{'└' if is_last else '├'}─ {self._label(child)}{after}  {first}"
            if self._shown is None:
                yield from (f"{below}{'│' if opens else ' '}  also {other}" for other in others)
            if opens:
                yield from self._branch(child, below, level + 1)

    def _cut(self, ref: Ref) -> str:
        """How many of a node's links are not drawn."""
        if self._shown is None:
            return ""
        drawn = self._below(ref)
        number = sum(len(edges) - (far in drawn) for far, edges in self._children.get(ref, {}).items())
        return dim(f" (+{number})") if number else ""

    def _note(self, parent: Ref, child: Ref, level: int) -> str:
        """Why a node is not opened here. Empty if it is."""
        if child == parent:
            return "itself"
        if not self._below(child):
            return ""
        if child in self._opened or self._depth(child) <= self._depth(parent):
            return "shown elsewhere"
        self._opened.add(child)
        if level < _LEVELS_PER_TREE:
            return ""
        self._roots.append(child)
        return "continued below"

    def _label(self, ref: Ref) -> str:
        whole = " (any column)" if self._is_possible(ref) else " (every column)"
        text = self._name(ref) + (whole if self._start.column and not ref.column else "")
        return click.style(text, bold=True) + self._marks(ref)

    def _is_possible(self, ref: Ref) -> bool:
        return ref in self._nodes and self._nodes[ref].basis == "possible"

    def _marks(self, ref: Ref) -> str:
        marks = ["possible"] * self._is_possible(ref) + ["gap"] * (ref in self._marked)
        return "".join(f" [{coloured(mark)}]" for mark in marks)

    def _edge(self, edge: TracedEdge) -> str:
        parts = [character(edge), "" if _belief(edge) == self._usual else _belief(edge)]
        snapshots = [end.snapshot for end in (edge.source, edge.target)]
        if any(snapshots) and self._start.snapshot is None:
            parts.append(("last " if edge.seen > 1 else "") + " to ".join(f"@{name or '?'}" for name in snapshots))
        words = "; ".join(filter(None, [*parts, edge.reached_by])) or "mode unspecified"
        return cell(words) + (dim(f"  {short_id(edge.id)}") if edge.capture_method else "")


def _belief(edge: TracedEdge) -> str:
    return standing(edge) + (f"; seen {edge.seen} times" if edge.seen > 1 else "")
