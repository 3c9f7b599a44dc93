"""A trace as a picture for paper: one box for each table, and no more boxes than stay legible."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kg.model.grouping import grouped
from kg.model.text import some
from kg.presentation.pictures import kind_of
from kg.presentation.wording import counted, namer, printable
from kg.questions.answers import Ref
from kg.questions.trace import Trace

_WIDTH, _HEIGHT = 500, 520
"""In points. The text is 9 points high before the picture is scaled to this."""
_LEAST_SCALE, _FAIR_SCALE = 0.75, 0.9
_LONGEST_LINE = 90
_ARROWS: dict[str, dict[str, str]] = {
    "evidenced": {},
    "manual": {"penwidth": "2.5"},
    "declared": {"style": "dashed"},
    "inferred": {"style": "dotted", "arrowhead": "empty"},
}


class Printed(NamedTuple):
    svg: str
    tables: int
    left_out: int
    kinds: set[str]
    """Of the arrows that are drawn."""
    prefix: str | None
    """What a leading dot stands for, where whole names would not fit."""


def for_paper(trace: Trace, notes: Mapping[str, Sequence[Ref]], most: int) -> Printed:
    """The nearest tables. `notes` are lines to add to boxes, each with the places that it is about."""
    places = [trace.start, *(node.ref for node in trace.nodes)]
    boxes = grouped(places, _box)
    shown, prefix = list(boxes)[:most], None
    while True:
        drawings = [_draw(trace, {box: boxes[box] for box in shown}, notes, way, prefix) for way in ("LR", "TB")]
        graph = max(drawings, key=lambda drawing: min(_scale(drawing), _FAIR_SCALE))
        if _scale(graph) >= _LEAST_SCALE or len(shown) <= 2:
            break
        if prefix is None:
            [(prefix, _)] = Counter(box.name[: box.name.rfind(".") + 1] for box in shown).most_common(1)
        else:
            shown = shown[: len(shown) * 9 // 10]
    graph.graph_attr["size"] = f"{_WIDTH / 72},{_HEIGHT / 72}"
    svg = graph.draw(format="svg", prog="dot").decode()
    kinds = {str(kind_of(link.edge)) for link in trace.links if {_box(link.near), _box(link.far)} <= set(shown)}
    return Printed(svg[svg.index("<svg") :], len(boxes), len(boxes) - len(shown), kinds, prefix)


def _box(ref: Ref) -> Ref:
    return Ref(ref.namespace, ref.name, None, ref.snapshot)


def _is_about(ref: Ref, box: Ref) -> bool:
    same_version = None in (ref.snapshot, box.snapshot) or ref.snapshot == box.snapshot
    return (ref.namespace, ref.name) == (box.namespace, box.name) and same_version


def _scale(graph: Any) -> float:
    *_, width, height = map(float, graph.graph_attr["bb"].split(","))
    return min(1.0, _WIDTH / width, _HEIGHT / height)


def _draw(
    trace: Trace, boxes: Mapping[Ref, list[Ref]], notes: Mapping[str, Sequence[Ref]], way: str, prefix: str | None
) -> Any:
    """With a prefix, the boxes are made small: they leave that out, and their columns."""
    import pygraphviz

    graph = pygraphviz.AGraph(directed=True, strict=False, rankdir=way, nodesep=0.15, ranksep=0.35, bgcolor="none")
    graph.node_attr.update(shape="box", fontname="Helvetica", fontsize=9, margin="0.09,0.05", height=0.3)
    graph.edge_attr.update(arrowsize=0.7, color="#444444")
    ids, name = {box: f"n{number}" for number, box in enumerate(boxes)}, namer(boxes)
    arrows = dict.fromkeys((_box(link.far), _box(link.near), kind_of(link.edge)) for link in trace.links)
    beyond = Counter(head for tail, head in {(tail, head) for tail, head, _ in arrows} if tail not in ids)
    sure = {_box(trace.start), *(_box(node.ref) for node in trace.nodes if node.basis != "possible")}
    for box, refs in boxes.items():
        columns = [ref.column for ref in refs if ref.column and prefix is None]
        title = (
            [name(box)[len(prefix) - 1 :]] if prefix and box.name.startswith(prefix) else _name_lines(name(box), box)
        )
        said = [note for note, marked in notes.items() if any(_is_about(ref, box) for ref in marked)]
        lines = [*title, *([f"({some(columns, 2)})"] if columns else []), *said]
        lines += ["only possible"] * (box not in sure) + [f"+ {counted(beyond[box], 'source')} not drawn"] * (
            box in beyond
        )
        fill = "#dbe9f6" if box == _box(trace.start) else "#fdf0d5" if said else "white"
        graph.add_node(
            ids[box], label=_label(lines), fillcolor=fill, style="filled" if box in sure else "filled,dashed"
        )
    for tail, head, kind in arrows:
        if tail in ids and head in ids and (tail != head or kind == "manual"):
            graph.add_edge(ids[tail], ids[head], **_ARROWS[kind])
    graph.layout(prog="dot")
    return graph


def _name_lines(name: str, box: Ref) -> list[str]:
    """A long name is broken after its schema or folder, and nowhere else."""
    at = max(name.rfind(mark, 0, len(box.name)) for mark in "./") + 1
    return [name[:at], name[at:]] if at and len(name) > 24 else [name]


def _label(lines: list[str]) -> str:
    half = _LONGEST_LINE // 2
    short = (line if len(line) <= _LONGEST_LINE else f"{line[:half]}…{line[-half:]}" for line in map(printable, lines))
    # XML forbids the last two characters. A leading space keeps Graphviz from taking <...> for its own markup.
    marks = {"\\": "\\\\", "&": "&amp;", "\ufffe": "\ufffd", "\uffff": "\ufffd"}
    return "\\n".join(f" {line.translate(str.maketrans(marks))} " for line in short)
