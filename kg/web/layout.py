"""Places a picture's boxes and arrows. Graphviz is given sizes only: no user's text ever reaches it."""

import math
import re
import textwrap
import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import pygraphviz
from rich.cells import cell_len, chop_cells

from kg.presentation.pictures import Arrow, Box, Picture
from kg.presentation.wording import character, printable
from kg.questions.trace import TracedEdge

_POINTS = 72
_MARGIN = 20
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


@dataclass(frozen=True)
class PlacedArrow:
    arrow: Arrow
    path: str
    x: float
    """Of its labels: where they start in a downward picture, and else their middle."""
    labels: list[Label]


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    down: bool
    boxes: list[PlacedBox]
    arrows: list[PlacedArrow]


def lay_out(picture: Picture) -> Layout:
    """Downwards, unless that is too wide for a page and sideways is narrower."""
    with _GRAPHVIZ:
        down = _place(picture, "TB")
        if down.width <= _FITS:
            return down
        across = _place(picture, "LR")
    return across if 1.2 * across.width < down.width else down


def _wrapped_name(text: str) -> list[str]:
    """Broken after a dot or a slash where it can be. The box's tooltip and the tables have the whole of a long one."""
    lines = [""]
    for part in (piece for word in re.split(r"(?<=[./ ])", text) for piece in chop_cells(word, _NAME_CELLS)):
        if cell_len(lines[-1] + part) > _NAME_CELLS:
            lines.append("")
        lines[-1] += part
    return lines if len(lines) <= _NAME_LINES else [*lines[: _NAME_LINES - 2], "…", lines[-1]]


def _box_lines(box: Box) -> list[Line]:
    notes = [
        Line(text, "note") for note in box.notes for text in textwrap.wrap(note, 26, max_lines=6, placeholder=" …")
    ]
    if box.ref is None:
        return [Line(f"? {box.title}" if box.kind == "gap" else box.title, "heading"), *notes]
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
        remarks = [character(edge), "below a manual step" if edge.manual_upstream else ""]
        remarks += ["tie to the snapshot is inferred"] if edge.tied_by_inference else []
        remarks += ["by way of an emptied table"] if edge.reached_by and not edge.tied_by_inference else []
        labels.append(Label(edge, [Line(method, "method"), *(Line(text, "note") for text in remarks if text)]))
    if more := len(arrow.edges) - len(labels):
        labels.append(Label(arrow.edges[len(labels)], [Line(f"and {more} more", "note")]))
    return labels


def _width(lines: list[Line]) -> float:
    per_cell = {"name": _NAME_WIDTH, "heading": 7.2, "method": 6.6}
    return max(cell_len(line.text) * per_cell.get(line.style, _TEXT_WIDTH) for line in lines)


def _room(labels: list[Label]) -> int:
    """With space to spare, so that a label is nearer to its own arrow than to the next."""
    return max(label.width for label in labels) + 24


def _graph(picture: Picture, direction: str) -> Any:
    effort = "" if len(picture.arrows) <= _FINE_UP_TO else "nslimit=2; nslimit1=2; mclimit=0.2;"
    dot = [f'rankdir={direction}; nodesep=0.3; ranksep=0.42; {effort} node [shape=box, fixedsize=true, label=""]']
    for box in picture.boxes:
        lines = _box_lines(box)
        width, height = max(_width(lines) + 28, 96), len(lines) * _LINE + 22
        dot.append(f"{box.id} [width={width / _POINTS:.3f}, height={height / _POINTS:.3f}]")
    for number, arrow in enumerate(picture.arrows):
        room = ""
        if lines := [line for label in _labels(arrow) for line in label.lines]:
            size = f'WIDTH="{_room(_labels(arrow))}" HEIGHT="{len(lines) * _LINE}"'
            room = f', label=<<TABLE BORDER="0" CELLSPACING="0" {size}><TR><TD></TD></TR></TABLE>>'
        dot.append(f"{arrow.tail} -> {arrow.head} [key={number}{room}]")
    graph = pygraphviz.AGraph(string="digraph {" + ";\n".join(dot) + "}")
    graph.layout("dot")
    return graph


def _place(picture: Picture, direction: str) -> Layout:
    graph, down = _graph(picture, direction), direction == "TB"
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(","))
        return round(x - left + _MARGIN, 1), round(top - y + _MARGIN, 1)

    def stacked(lines: list[Line], first: float) -> list[Line]:
        return [line._replace(y=round(first + _LINE * number + _BASELINE, 1)) for number, line in enumerate(lines)]

    boxes = []
    for box in picture.boxes:
        placed, lines = graph.get_node(box.id).attr, _box_lines(box)
        (x, y), width, height = point(placed["pos"]), *(round(float(placed[k]) * _POINTS) for k in ("width", "height"))
        lines = stacked(lines, y - len(lines) * _LINE / 2)
        boxes.append(PlacedBox(box, x - width / 2, y - height / 2, width, height, lines))
    arrows = []
    for number, arrow in enumerate(picture.arrows):
        placed, labels = graph.get_edge(arrow.tail, arrow.head, str(number)).attr, _labels(arrow)
        x, y = point(placed["lp"]) if labels else (0, 0)
        if labels and down:
            x = round(x - _room(labels) / 2 + 7, 1)
        y -= sum(len(label.lines) for label in labels) * _LINE / 2
        for index, label in enumerate(labels):
            labels[index] = Label(label.edge, stacked(label.lines, y))
            y += len(label.lines) * _LINE
        tip, *curve = (point(text.removeprefix("e,")) for text in placed["pos"].split())
        first, *rest = (f"{x},{y}" for x, y in curve)
        arrows.append(PlacedArrow(arrow, f"M{first} C{' '.join(rest)} L{tip[0]},{tip[1]}", x, labels))
    return Layout(math.ceil(right - left) + 2 * _MARGIN, math.ceil(top - bottom) + 2 * _MARGIN, down, boxes, arrows)
