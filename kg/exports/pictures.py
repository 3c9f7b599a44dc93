"""A trace as Mermaid, DOT or SVG. Methods differ by line and label, and not by colour alone."""

import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field

from kg.exports.wording import described, namer, printable
from kg.model.codes import Cause
from kg.questions.answers import Ref
from kg.questions.trace import Trace, TracedEdge

_LINES = {"observed": "solid", "parsed": "solid", "manual": "bold", "declared": "dashed"}
_STRENGTH = ["bold", "solid", "dashed", "dotted"]
_DOT_BOXES = {
    "start": 'shape=box, style="filled,bold", fillcolor="#dbe9f6"',
    "evidenced": 'shape=box, style=filled, fillcolor="white"',
    "possible": 'shape=box, style="dashed,rounded"',
    "boundary": 'shape=box, peripheries=2, style=filled, fillcolor="#fdf0d5"',
    "gap": 'shape=note, style="filled,dashed", fillcolor="#eeeeee", fontcolor="#444444", fontsize=9',
}
_MERMAID_BOXES = {"boundary": '[["{}"]]', "possible": '(["{}"])', "gap": '>"{}"]'}
_MERMAID_LINES = {"bold": "==>", "solid": "-->"}


@dataclass
class _Picture:
    boxes: list[tuple[str, list[str], str]] = field(default_factory=list)
    """Name, lines of text, and kind."""
    arrows: list[tuple[str, str, list[str], str]] = field(default_factory=list)
    """From, to, lines of text, and line style. They point the way that data flows."""


def _lay_out(trace: Trace) -> _Picture:
    up, picture = trace.direction == "upstream", _Picture()
    kinds = {trace.start: "start"} | {
        node.ref: "evidenced" if node.basis == "evidenced" else "possible" for node in trace.nodes
    }
    notes: dict[Ref, list[str]] = {node.ref: [node.basis] for node in trace.nodes if node.basis != "evidenced"}
    ids, name = {ref: f"n{number}" for number, ref in enumerate(kinds)}, namer(kinds)

    def join(near: str, far: str, text: list[str], style: str) -> None:
        picture.arrows.append((far, near, text, style) if up else (near, far, text, style))

    gap_boxes: dict[object, str] = {}
    for ref, gaps in trace.gaps_by_node().items():
        for gap in gaps:
            if gap.cause is Cause.BOUNDARY:
                kinds[ref] = "boundary"
                notes.setdefault(ref, []).extend(textwrap.wrap(printable(f"boundary: {gap.reason}"), 36))
                continue
            if gap not in gap_boxes:
                gap_boxes[gap] = f"g{len(gap_boxes)}"
                picture.boxes.append((gap_boxes[gap], textwrap.wrap(printable(f"unknown: {gap.reason}"), 30), "gap"))
            join(ids[ref], gap_boxes[gap], [], "dotted")
    if trace.truncated:
        picture.boxes.append(("cut", ["cut at the depth asked for:", "there is more"], "gap"))
    picture.boxes[:0] = [(ids[ref], [name(ref), *notes.get(ref, ())], kind) for ref, kind in kinds.items()]

    parallel: dict[tuple[Ref, Ref], list[TracedEdge]] = defaultdict(list)
    for link in trace.links:
        parallel[link.near, link.far].append(link.edge)
    for (near, far), edges in parallel.items():
        style = min((_LINES.get(edge.capture_method or "", "dotted") for edge in edges), key=_STRENGTH.index)
        text = [line for edge in edges for line in textwrap.wrap(printable(described(edge)), 34)]
        text += ["inferred tie to the snapshot"] if all(edge.reached_by for edge in edges) else []
        join(ids[near], ids[far], text, style)
    return picture


def to_dot(trace: Trace) -> str:
    def label(lines: list[str]) -> str:
        escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    picture = _lay_out(trace)
    lines = ["rankdir=LR", 'node [fontname="Helvetica", fontsize=11]', 'edge [fontname="Helvetica", fontsize=9]']
    lines += [f"{name} [label={label(text)}, {_DOT_BOXES[kind]}]" for name, text, kind in picture.boxes]
    lines += [f"{tail} -> {head} [label={label(text)}, style={style}]" for tail, head, text, style in picture.arrows]
    return "digraph lineage {\n" + "".join(f"    {line};\n" for line in lines) + "}\n"


def to_svg(trace: Trace) -> str:
    import pygraphviz

    return str(pygraphviz.AGraph(string=to_dot(trace)).draw(format="svg", prog="dot").decode())


def to_mermaid(trace: Trace) -> str:
    def label(lines: list[str]) -> str:
        return "<br>".join(re.sub(r"[^\w .,:/@()-]", lambda match: f"#{ord(match[0])};", line) for line in lines)

    picture = _lay_out(trace)
    lines = [name + _MERMAID_BOXES.get(kind, '["{}"]').format(label(text)) for name, text, kind in picture.boxes]
    for tail, head, text, style in picture.arrows:
        words = f'|"{label(text)}"|' if text else ""
        lines.append(f"{tail} {_MERMAID_LINES.get(style, '-.->')}{words} {head}")
    return "flowchart LR\n" + "".join(f"    {line}\n" for line in lines)
