"""Places a picture's boxes and arrows. Graphviz is given sizes only: no user's text ever reaches it."""

import math
import operator
import re
import textwrap
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pygraphviz
from rich.cells import cell_len, chop_cells

from kg.model.grouping import grouped
from kg.presentation.pictures import Arrow, Box, Picture
from kg.presentation.wording import character, printable
from kg.questions.trace import TracedEdge

Point = tuple[float, float]
_MARGIN, _OPENER, _LOOP = 20, 26, 36
_LINE, _BASELINE = 15, 11
# Names are set in a monospaced font, so their width is known. For other text this is an upper estimate.
_NAME_WIDTH, _TEXT_WIDTH = 7.9, 6.1
_NAME_CELLS, _NAME_LINES = 32, 4
_LABELS_PER_ARROW = 3
_FINE_UP_TO = 150
_FITS = 1050
_GRAPHVIZ = threading.Lock()
"""Graphviz has global state, and the server draws pages in several threads."""


class Line(NamedTuple):
    text: str
    style: str
    """The name of its CSS class."""
    y: float = 0


@dataclass(frozen=True)
class PlacedBox:
    box: Box
    x: float
    y: float
    width: float
    height: float
    lines: list[Line]
    opener: int
    """The width, at its right, of the button that shows its columns."""


@dataclass(frozen=True)
class Label:
    edge: TracedEdge
    lines: list[Line]

    @property
    def width(self) -> int:
        return math.ceil(_width(self.lines))

    @property
    def height(self) -> int:
        return len(self.lines) * _LINE

    @property
    def top(self) -> float:
        return round(self.lines[0].y - _BASELINE, 1)


class Dot(NamedTuple):
    edge: TracedEdge
    x: float
    y: float


@dataclass(frozen=True)
class PlacedArrow:
    arrow: Arrow
    path: str
    x: float
    """Of its labels: where they start in a downward picture, and else their middle."""
    labels: list[Label]
    dots: tuple[Dot, ...] = ()


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    down: bool
    boxes: list[PlacedBox]
    arrows: list[PlacedArrow]


def lay_out(picture: Picture, most_labelled: float = math.inf) -> Layout:
    """Downwards, unless that is too wide for a page and sideways is narrower. Arrows between rows go sideways.

    Labels take more room than boxes do, so a picture with more than `most_labelled` arrows has dots for them.
    """
    brief = sum(bool(arrow.edges) for arrow in picture.arrows) > most_labelled
    with _GRAPHVIZ:
        if brief or _has_rows(picture):
            return _Placer(picture, "LR", brief).layout()
        down = _Placer(picture, "TB", brief).layout()
        if down.width <= _FITS:
            return down
        across = _Placer(picture, "LR", brief).layout()
    return across if 1.2 * across.width < down.width else down


def _wrapped_name(text: str) -> list[str]:
    """Broken after a dot or a slash, or else an underscore. The box's tooltip has the whole of a long one."""
    lines = [""]
    words = re.split(r"(?<=[./ ])", text)
    words = [p for word in words for p in (re.split(r"(?<=_)(?!_)", word) if len(word) > _NAME_CELLS else [word])]
    for part in (piece for word in words for piece in chop_cells(word, _NAME_CELLS)):
        if cell_len(lines[-1] + part) > _NAME_CELLS:
            lines.append("")
        lines[-1] += part
    return lines if len(lines) <= _NAME_LINES else [*lines[: _NAME_LINES - 2], "…", lines[-1]]


def _box_lines(box: Box) -> list[Line]:
    notes = [
        Line(text, "note") for note in box.notes for text in textwrap.wrap(note, 27, max_lines=6, placeholder=" …")
    ]
    if box.ref is None:
        return [Line(f"? {box.title}" if box.kind == "gap" else box.title, "note" if box.within else "heading"), *notes]
    if box.within:
        return [*(Line(text, "column") for text in _wrapped_name(printable(box.ref.column or ""))), *notes]
    if box.ref.column is None:
        return [*(Line(text, "name") for text in _wrapped_name(box.title)), *notes]
    dataset = printable(box.ref.name)
    column = box.title.removeprefix(f"{dataset}.")
    above = [Line(text, "note") for text in _wrapped_name(dataset)]
    return [*above, *(Line(text, "name") for text in _wrapped_name(column)), *notes]


def _labels(arrow: Arrow) -> list[Label]:
    labels = []
    for edge in arrow.edges[:_LABELS_PER_ARROW]:
        method = f"{edge.capture_method}, {edge.effective_confidence}" if edge.capture_method else "intended"
        below = "below an unexplained write" if edge.unexplained_upstream else "below a manual step"
        remarks = [character(edge), below if edge.manual_upstream else ""]
        remarks += ["tie to the snapshot is inferred"] if edge.tied_by_inference else []
        remarks += ["by way of an emptied table"] if edge.reached_by and not edge.tied_by_inference else []
        labels.append(Label(edge, [Line(method, "method"), *(Line(text, "note") for text in remarks if text)]))
    if more := len(arrow.edges) - len(labels):
        labels.append(Label(arrow.edges[len(labels)], [Line(f"and {more} more", "note")]))
    return labels


def _width(lines: list[Line]) -> float:
    per_cell = {"name": _NAME_WIDTH, "column": _NAME_WIDTH, "heading": 7.2, "method": 6.6}
    return max(cell_len(line.text) * per_cell.get(line.style, _TEXT_WIDTH) for line in lines)


def _room(labels: list[Label]) -> int:
    """With space to spare, so that a label is nearer to its own arrow than to the next."""
    return max(label.width for label in labels) + 24


class _Stack(NamedTuple):
    """A box with the rows under it, which Graphviz places as one node."""

    boxes: list[Box]
    width: int
    heights: list[int]

    @classmethod
    def of(cls, boxes: list[Box]) -> "_Stack":
        width = max(_width(_box_lines(box)) + 28 + _opener(box) for box in boxes)
        heights = [len(_box_lines(box)) * _LINE + (9 if box.within else 22 if len(boxes) == 1 else 14) for box in boxes]
        return cls(boxes, math.ceil(max(width, 96)), heights)

    def dot(self) -> str:
        cells = "".join(
            f'<TR><TD PORT="{box.id}" WIDTH="{self.width}" HEIGHT="{height}" FIXEDSIZE="TRUE"></TD></TR>'
            for box, height in zip(self.boxes, self.heights, strict=True)
        )
        table = f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0">{cells}</TABLE>'
        return f"{self.boxes[0].id} [label=<{table}>]"

    def placed(self, x: float, y: float) -> Iterator[PlacedBox]:
        y -= sum(self.heights) / 2
        for box, height in zip(self.boxes, self.heights, strict=True):
            lines = _stacked(_box_lines(box), y + (height - len(_box_lines(box)) * _LINE) / 2)
            yield PlacedBox(box, round(x - self.width / 2, 1), round(y, 1), self.width, height, lines, _opener(box))
            y += height


def _opener(box: Box) -> int:
    return _OPENER if box.opens and box.ref else 0


def _stacked(lines: list[Line], first: float) -> list[Line]:
    return [line._replace(y=round(first + _LINE * number + _BASELINE, 1)) for number, line in enumerate(lines)]


def _has_rows(picture: Picture) -> bool:
    """Whether arrows start and end at columns inside their tables."""
    return any(box.within and box.kind not in ("cut", "column") for box in picture.boxes)


class _Placer:
    def __init__(self, picture: Picture, direction: str, brief: bool) -> None:
        self._picture, self._down, self._brief, self._by_rows = picture, direction == "TB", brief, _has_rows(picture)
        self._heads = {box.id: box.within or box.id for box in picture.boxes}
        self._stacks = [_Stack.of(own) for own in grouped(picture.boxes, lambda box: self._heads[box.id]).values()]
        self._graph = pygraphviz.AGraph(string="digraph {" + ";\n".join(self._dot(direction)) + "}")
        self._graph.layout("dot")
        self._left, self._bottom, self._right, self._top = map(float, self._graph.graph_attr["bb"].split(","))

    def _is_inner(self, arrow: Arrow) -> bool:
        """Graphviz draws a loop between two rows across their box, so such an arrow is drawn here."""
        return self._by_rows and self._heads[arrow.tail] == self._heads[arrow.head]

    @property
    def _is_crowded(self) -> bool:
        return len(self._picture.arrows) > 2 * len(self._stacks)

    def _dot(self, direction: str) -> Iterator[str]:
        effort = "" if len(self._picture.arrows) <= _FINE_UP_TO else "nslimit=2; nslimit1=2; mclimit=0.2;"
        apart = (
            f"nodesep=0.2; ranksep={1.4 if self._is_crowded else 0.9}" if self._brief else "nodesep=0.3; ranksep=0.42"
        )
        yield f"rankdir={direction}; {apart}; {effort} node [shape=plain]"
        yield from (stack.dot() for stack in self._stacks)
        for number, arrow in enumerate(self._picture.arrows):
            tail, head, room = self._heads[arrow.tail], self._heads[arrow.head], ""
            if not self._brief and (lines := [line for label in _labels(arrow) for line in label.lines]):
                size = f'WIDTH="{_room(_labels(arrow))}" HEIGHT="{len(lines) * _LINE}"'
                room = f', label=<<TABLE BORDER="0" CELLSPACING="0" {size}><TR><TD></TD></TR></TABLE>>'
            if not self._is_inner(arrow):
                ends = f"{tail}:{arrow.tail}:e -> {head}:{arrow.head}:w" if self._by_rows else f"{tail} -> {head}"
                yield f"{ends} [key={number}{room}]"

    def _point(self, text: str) -> Point:
        x, y = map(float, text.split(","))
        return round(x - self._left + _MARGIN, 1), round(self._top - y + _MARGIN, 1)

    def layout(self) -> Layout:
        centres = (self._point(self._graph.get_node(stack.boxes[0].id).attr["pos"]) for stack in self._stacks)
        boxes = {b.box.id: b for stack, at in zip(self._stacks, centres, strict=True) for b in stack.placed(*at)}
        arrows = [
            _loop(arrow, boxes[arrow.tail], boxes[arrow.head]) if self._is_inner(arrow) else self._arrow(arrow, number)
            for number, arrow in enumerate(self._picture.arrows)
        ]
        width = (
            math.ceil(self._right - self._left) + 2 * _MARGIN + _LOOP * any(map(self._is_inner, self._picture.arrows))
        )
        return Layout(
            width, math.ceil(self._top - self._bottom) + 2 * _MARGIN, self._down, list(boxes.values()), arrows
        )

    def _arrow(self, arrow: Arrow, number: int) -> PlacedArrow:
        placed = self._graph.get_edge(self._heads[arrow.tail], self._heads[arrow.head], str(number)).attr
        tip, *curve = (self._point(text.removeprefix("e,")) for text in placed["pos"].split())
        if self._brief or not (labels := _labels(arrow)):
            return _dotted(arrow, curve, tip)
        x, y = self._point(placed["lp"])
        if self._down:
            x = round(x - _room(labels) / 2 + 7, 1)
        y -= sum(len(label.lines) for label in labels) * _LINE / 2
        for index, label in enumerate(labels):
            labels[index] = Label(label.edge, _stacked(label.lines, y))
            y += len(label.lines) * _LINE
        return PlacedArrow(arrow, _path(curve, tip), x, labels)


def _path(curve: list[Point], tip: Point) -> str:
    first, *rest = (f"{x},{y}" for x, y in curve)
    return f"M{first} C{' '.join(rest)} L{tip[0]},{tip[1]}"


def _dotted(arrow: Arrow, curve: list[Point], tip: Point) -> PlacedArrow:
    """With a dot on the curve for each edge, in the place of its label."""
    edges, pieces, dots = arrow.edges[:_LABELS_PER_ARROW], len(curve) // 3, []
    for number, edge in enumerate(edges, 1):
        piece, t = divmod(pieces * number / (len(edges) + 1), 1)
        weights = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3
        controls = curve[3 * int(piece) : 3 * int(piece) + 4]
        x, y = (round(sum(map(operator.mul, weights, axis)), 1) for axis in zip(*controls, strict=True))
        dots.append(Dot(edge, x, y))
    return PlacedArrow(arrow, _path(curve, tip), 0, [], tuple(dots))


def _loop(arrow: Arrow, tail: PlacedBox, head: PlacedBox) -> PlacedArrow:
    x, start, end = tail.x + tail.width, tail.y + tail.height / 2 - 5, head.y + head.height / 2 + 5
    if tail is head:
        # It hangs below the arrows that leave the same row.
        return _dotted(arrow, [(x, end), (x + 46, end + 6), (x + 26, end + 42), (x + 6, end + 13)], (x + 1, end + 6))
    out = x + min(30 + abs(end - start) / 8, _LOOP + 12)
    return _dotted(arrow, [(x, start), (out, start), (out, end), (x + 8, end)], (x + 1, end))
