"""A trace as boxes and arrows, and those as Mermaid, DOT or SVG. Kinds differ by shape and label, not by colour."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from kg.model.codes import CaptureMethod, Cause
from kg.presentation.wording import counted, described, namer, printable
from kg.questions.answers import Edge, Ref
from kg.questions.trace import Trace, TracedEdge

BoxKind = Literal["evidenced", "possible", "intended", "boundary", "gap", "cut", "table", "column"]
ArrowKind = Literal["evidenced", "manual", "declared", "inferred", "intended", "gap", "cut"]

_END_OF_NAME = 200
_BY_METHOD: dict[CaptureMethod | None, ArrowKind] = {
    CaptureMethod.OBSERVED: "evidenced",
    CaptureMethod.PARSED: "evidenced",
    CaptureMethod.MANUAL: "manual",
    CaptureMethod.DECLARED: "declared",
    CaptureMethod.INFERRED: "inferred",
    None: "intended",
}
_DOT_BOXES = {
    "evidenced": 'shape=box, style=filled, fillcolor="white"',
    "possible": 'shape=box, style="dashed,rounded"',
    "intended": 'shape=box, style="dashed,rounded"',
    "boundary": 'shape=box, peripheries=2, style=filled, fillcolor="#fdf0d5"',
    "gap": 'shape=note, style="filled,dashed", fillcolor="#eeeeee", fontcolor="#444444", fontsize=9',
    "cut": "shape=plaintext, fontsize=9",
}
_DOT_START = 'shape=box, style="filled,bold", fillcolor="#dbe9f6"'
_DOT_ARROWS = {
    "evidenced": "style=solid",
    "manual": "style=bold, dir=both, arrowtail=diamond",
    "declared": "style=dashed",
    "inferred": "style=dotted, arrowhead=empty",
    "intended": "style=dashed, arrowhead=empty",
    "gap": "style=dotted, arrowhead=none",
    "cut": "style=dotted, arrowhead=none",
}
_MERMAID_BOXES = {"evidenced": '["{}"]', "boundary": '[["{}"]]', "gap": '>"{}"]', "cut": '>"{}"]'}
_MERMAID_ARROWS = {"evidenced": "-->", "manual": "==>", "gap": "-.-", "cut": "-.-"}


@dataclass(frozen=True)
class Box:
    id: str
    kind: BoxKind
    title: str
    notes: tuple[str, ...] = ()
    ref: Ref | None = None
    start: bool = False
    within: str | None = None
    """The id of the box under which this one is a row."""
    opens: str | None = None
    """The key by which it shows more: its columns, or the links that were cut."""


@dataclass(frozen=True)
class Arrow:
    """An arrow in the direction of data flow. Edges of different kinds never share an arrow."""

    tail: str
    head: str
    kind: ArrowKind
    edges: tuple[TracedEdge, ...] = ()


@dataclass
class Picture:
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    left_out: int = 0
    """The arrows that a limit kept out."""


def kind_of(edge: Edge) -> ArrowKind:
    """An edge that only an inference ties to the snapshot in question is drawn as an inference."""
    return "inferred" if isinstance(edge, TracedEdge) and edge.tied_by_inference else _BY_METHOD[edge.capture_method]


def sketch(trace: Trace, limit: int | None = None) -> Picture:
    """Draw at most `limit` arrows, the nearest first, and mark each place where more were left out."""
    depths = {trace.start: 0} | {node.ref: node.depth for node in trace.nodes}
    parallel: dict[tuple[Ref, Ref, ArrowKind], list[TracedEdge]] = defaultdict(list)
    for link in sorted(trace.links, key=lambda link: depths[link.near]):
        parallel[link.near, link.far, kind_of(link.edge)].append(link.edge)
    drawn = list(parallel)[:limit]
    reached = {trace.start, *(ref for near, far, _ in drawn for ref in (near, far))}
    ids = {ref: f"n{number}" for number, ref in enumerate(depths) if ref in reached or len(drawn) == len(parallel)}
    picture = Picture(left_out=len(parallel) - len(drawn))

    def join(near: str, far: str, kind: ArrowKind, edges: Iterable[TracedEdge] = ()) -> None:
        tail, head = (far, near) if trace.direction == "upstream" else (near, far)
        picture.arrows.append(Arrow(tail, head, kind, tuple(edges)))

    name, gaps = namer(depths), trace.gaps_by_node()
    bases = {node.ref: node.basis for node in trace.nodes}
    for ref, box in ids.items():
        basis = bases.get(ref, "evidenced")
        walls = [printable(f"boundary: {gap.reason}") for gap in gaps.get(ref, ()) if gap.cause is Cause.BOUNDARY]
        notes = (*([] if basis == "evidenced" else [basis]), *walls)
        picture.boxes.append(Box(box, "boundary" if walls else basis, name(ref), notes, ref, ref == trace.start))
    for near, far, kind in drawn:
        join(ids[near], ids[far], kind, parallel[near, far, kind])

    # A gap that stands at several columns of one dataset is one box.
    unknown: dict[object, str] = {}
    for ref, box in ids.items():
        for gap in (gap for gap in gaps.get(ref, ()) if gap.cause is not Cause.BOUNDARY):
            if gap not in unknown:
                unknown[gap] = f"g{len(unknown)}"
                picture.boxes.append(Box(unknown[gap], "gap", "unknown", (printable(gap.reason),)))
            join(box, unknown[gap], "gap")

    for ref, number in Counter(near for near, _, _ in list(parallel)[len(drawn) :] if near in ids).items():
        picture.boxes.append(Box(f"c{ids[ref]}", "cut", counted(number, "more link"), ("not drawn",)))
        join(ids[ref], f"c{ids[ref]}", "cut")
    if trace.truncated:
        picture.boxes.append(Box("cut", "cut", "cut at the depth asked for:", ("there is more",)))
        deepest = max(depths.values())
        for ref in (ref for ref in ids if depths[ref] == deepest):
            join(ids[ref], "cut", "cut")
    return picture


def _box_lines(box: Box) -> list[str]:
    if box.kind == "gap":
        return textwrap.wrap(f"{box.title}: {' '.join(box.notes)}", 30)
    # Graphviz cannot read a very long word. The CSV and the JSON have the whole of such a name.
    title = box.title
    if len(title) > 2 * _END_OF_NAME:
        title = f"{title[:_END_OF_NAME]}…{title[-_END_OF_NAME:]}"
    return [title, *(line for note in box.notes for line in textwrap.wrap(note, 36))]


def _arrow_lines(arrow: Arrow) -> list[str]:
    lines = [line for edge in arrow.edges for line in textwrap.wrap(printable(described(edge)), 34)]
    notes = ("inferred tie to the snapshot" if e.tied_by_inference else e.reached_by for e in arrow.edges)
    return lines + [line for note in dict.fromkeys(notes) if note for line in textwrap.wrap(printable(note), 34)]


def to_dot(trace: Trace) -> str:
    def label(lines: list[str]) -> str:
        escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    picture = sketch(trace)
    lines = ["rankdir=LR", 'node [fontname="Helvetica", fontsize=11]', 'edge [fontname="Helvetica", fontsize=9]']
    for box in picture.boxes:
        look = _DOT_START if box.start and box.kind != "boundary" else _DOT_BOXES[box.kind]
        lines.append(f"{box.id} [label={label(_box_lines(box))}, {look}]")
    lines += [f"{a.tail} -> {a.head} [label={label(_arrow_lines(a))}, {_DOT_ARROWS[a.kind]}]" for a in picture.arrows]
    return "digraph lineage {\n" + "".join(f"    {line};\n" for line in lines) + "}\n"


def to_svg(trace: Trace) -> str:
    import pygraphviz

    # XML forbids these two, and they are no control characters, so nothing has spelled them out yet.
    dot = to_dot(trace).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    return str(pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot").decode())


def to_mermaid(trace: Trace) -> str:
    def label(lines: list[str]) -> str:
        return "<br>".join(re.sub(r"[^\w .,:/@()-]", lambda match: f"#{ord(match[0])};", line) for line in lines)

    picture = sketch(trace)
    lines = [box.id + _MERMAID_BOXES.get(box.kind, '(["{}"])').format(label(_box_lines(box))) for box in picture.boxes]
    for arrow in picture.arrows:
        words = f'|"{label(_arrow_lines(arrow))}"|' if arrow.edges else ""
        lines.append(f"{arrow.tail} {_MERMAID_ARROWS.get(arrow.kind, '-.->')}{words} {arrow.head}")
    return "flowchart LR\n" + "".join(f"    {line}\n" for line in lines)
