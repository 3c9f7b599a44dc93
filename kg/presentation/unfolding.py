"""A picture for exploring: the flow of values first, columns inside their tables, and boxes that open in place."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kg.model.assertions import carries_values
from kg.model.codes import Cause
from kg.model.grouping import grouped, reachable
from kg.presentation.gaps import is_end
from kg.presentation.pictures import Arrow, Box, Picture, kind_of, sketch
from kg.presentation.wording import counted, namer, printable
from kg.questions.answers import Ref
from kg.questions.trace import Link, Trace

ARROWS, MOST_ARROWS = 40, 640
_AT_A_TIME, _MOST_COLUMNS = 20, 60


class Unfolded(NamedTuple):
    picture: Picture
    steering: int
    """The edges that are left out because they only filter, join, sort or group, or lie beyond one that does."""
    valued: int | None
    """How many of a column's nodes the flow of values reaches."""


def key_of(ref: Ref) -> str:
    """Names a box in an address. It outlasts changes to the rest of the picture."""
    return hashlib.sha256(repr(ref.order).encode()).hexdigest()[:8]


def value_links(trace: Trace) -> list[Link]:
    """Those on a path from the start on which no edge only steers."""
    carrying = [link for link in trace.links if carries_values(link.edge.mode, link.edge.inference_rule)]
    onward = grouped(carrying, lambda link: link.near)
    reached = reachable([trace.start], lambda refs: (link.far for ref in refs for link in onward[ref]))
    return [link for link in carrying if link.near in reached]


def unfold(
    trace: Trace, limit: int, *, opened: Mapping[str, int], joins: bool, columns: Callable[[Ref], Sequence[str]]
) -> Unfolded:
    """`opened` says how often each box's `opens` was chosen. `columns` lists those of a table that was opened."""
    by_column = trace.start.column is not None
    values = value_links(trace) if by_column else []
    links = trace.links if joins or not values else values
    arrows = grouped(links, lambda link: (link.near, link.far, kind_of(link.edge)))
    drawn, cut = _nearest(trace.start, [same[0] for same in arrows.values()], limit, opened)
    part, ends = _part(trace, [link for one in drawn for link in arrows[one.near, one.far, kind_of(one.edge)]])
    picture = sketch(part)
    picture.left_out = len(arrows) - len(drawn)
    end_note = f"nothing recorded {trace.direction}"
    if by_column:
        picture = in_tables(picture, dict.fromkeys(ends, end_note))
    else:
        picture.boxes = [
            row
            for box in picture.boxes
            for row in _with_columns(_noted(box, end_note if box.ref in ends else None), opened, columns)
        ]
    picture.boxes = [row for box in picture.boxes for row in _with_cut(box, cut)]
    valued = len({link.far for link in values} - {trace.start}) if by_column else None
    return Unfolded(picture, len(trace.edges) - len({link.edge.id for link in links}), valued)


def _nearest(start: Ref, links: list[Link], limit: int, opened: Mapping[str, int]) -> tuple[list[Link], Counter[Ref]]:
    """The links to draw, and how many more each place has. Opening a box adds to the picture, and takes nothing out."""
    waiting, drawn, reached = grouped(links, lambda link: link.near), list[Link](), [start]

    def draw(room: Callable[[Ref], int]) -> None:
        for ref in reached:
            number = max(min(room(ref), MOST_ARROWS - len(drawn)), 0)
            taken, waiting[ref] = waiting[ref][:number], waiting[ref][number:]
            drawn.extend(taken)
            reached.extend(dict.fromkeys(link.far for link in taken if link.far not in reached))

    draw(lambda _: limit - len(drawn))
    draw(lambda ref: _AT_A_TIME * opened.get(key_of(ref), 0))
    return drawn, Counter({ref: len(waiting[ref]) for ref in reached})


def _part(trace: Trace, links: list[Link]) -> tuple[Trace, set[Ref]]:
    """The trace of these links alone, and its plain ends, which get a note in the place of a box of their own."""
    refs = {trace.start, *(link.far for link in links)}
    if len(links) == len(trace.links):
        refs.update(node.ref for node in trace.nodes)
    placed = [(ref, gap) for ref, gaps in trace.gaps_by_node().items() if ref in refs for gap in gaps]
    plain = {gap for _, gap in placed if is_end(gap) and gap.cause is not Cause.BOUNDARY}
    nodes = tuple(node for node in trace.nodes if node.ref in refs)
    deepest = [max((node.depth for node in some), default=0) for some in (nodes, trace.nodes)]
    part = replace(
        trace,
        nodes=nodes,
        links=tuple(links),
        gaps=tuple(dict.fromkeys(gap for _, gap in placed if gap not in plain)),
        truncated=trace.truncated and deepest[0] == deepest[1],
    )
    return part, {ref for ref, gap in placed if gap in plain}


def _noted(box: Box, note: str | None) -> Box:
    return replace(box, notes=(*box.notes, note)) if note else box


def _with_columns(box: Box, opened: Mapping[str, int], columns: Callable[[Ref], Sequence[str]]) -> Iterator[Box]:
    if box.ref is None or box.ref.column is not None:
        yield box
        return
    key = f"c{key_of(box.ref)}"
    yield replace(box, opens=key)
    if opened.get(key):
        names = columns(box.ref)
        for number, name in enumerate(names[:_MOST_COLUMNS]):
            yield Box(f"{box.id}c{number}", "column", printable(name), ref=replace(box.ref, column=name), within=box.id)
        if not 0 < len(names) <= _MOST_COLUMNS:
            words = f"and {len(names) - _MOST_COLUMNS} more" if names else "no column is known"
            yield Box(f"{box.id}c", "column", words, within=box.id)


def _with_cut(box: Box, cut: Counter[Ref]) -> Iterator[Box]:
    yield box
    if box.ref and box.kind not in ("table", "column") and cut[box.ref]:
        words = f"+ {counted(cut[box.ref], 'more link')}"
        yield Box(f"c{box.id}", "cut", words, within=box.within or box.id, opens=key_of(box.ref))


def in_tables(picture: Picture, notes: Mapping[Ref, str]) -> Picture:
    """The columns of one table become rows of one box. A note that all of them have is said once, at the top."""
    tables = grouped((box for box in picture.boxes if box.ref), lambda box: box.ref and replace(box.ref, column=None))
    name, boxes, heads = namer(filter(None, tables)), list[Box](), dict[str, str]()
    for table, own in tables.items():
        assert table is not None
        own = [_noted(box, notes.get(box.ref) if box.ref else None) for box in own]
        rows = [box for box in own if box.ref != table]
        head = next((box for box in own if box.ref == table), None)
        if head is None:
            shared = tuple(note for note in rows[0].notes if all(note in row.notes for row in rows))
            head = Box(f"t{rows[0].id}", "table", name(table), shared, table)
            rows = [replace(row, notes=tuple(note for note in row.notes if note not in shared)) for row in rows]
        boxes += [head, *(replace(row, within=head.id) for row in rows)]
        heads.update((box.id, head.id) for box in own)
    # A gap that stands at several columns of a table is joined to the table.
    gaps = {box.id for box in picture.boxes if box.ref is None}
    ties = grouped(
        (arrow for arrow in picture.arrows if {arrow.tail, arrow.head} & gaps),
        lambda arrow: Arrow(heads.get(arrow.tail, arrow.tail), heads.get(arrow.head, arrow.head), arrow.kind),
    )
    arrows = [arrow for arrow in picture.arrows if not {arrow.tail, arrow.head} & gaps]
    arrows += (whole if len(same) > 1 else same[0] for whole, same in ties.items())
    return Picture([*boxes, *(box for box in picture.boxes if box.ref is None)], arrows, picture.left_out)
