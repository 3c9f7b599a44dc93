"""CSV that a spreadsheet opens as text."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime

from kg.model.times import format_time
from kg.questions.answers import Ref
from kg.questions.trace import Trace

_EDGE_KEYS = (
    *("granularity", "mode", "subtype", "masking", "capture_method", "confidence", "effective_confidence"),
    *("manual", "manual_upstream", "status", "seen", "last_seen", "reached_by", "id"),
)
_END_KEYS = ("namespace", "name", "column", "snapshot")


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return format_time(value)
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    is_formula = isinstance(value, str) and (text.lstrip().startswith(tuple("=+-@")) or text.startswith(tuple("\t\r")))
    return f"'{text}" if is_formula else text


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in (header, *rows))
    return text.getvalue()


def trace_csv(trace: Trace) -> str:
    """A row for each edge, and one for each gap, so that the sheet does not pass for complete."""

    def end(ref: Ref) -> list[object]:
        return [getattr(ref, key) for key in _END_KEYS]

    basis = {node.ref: node.basis for node in trace.nodes}
    reached = {link.edge.id: basis.get(link.far) for link in trace.links}
    header = [side if key == "name" else f"{side}_{key}" for side in ("source", "target") for key in _END_KEYS]
    rows = [
        [
            "edge",
            *end(edge.source),
            *end(edge.target),
            reached[edge.id],
            *(getattr(edge, key) for key in _EDGE_KEYS),
            None,
            None,
        ]
        for edge in trace.edges
    ]
    blank: list[object] = [None] * len(_END_KEYS)
    for gap in trace.gaps:
        ends = blank + end(gap.at) if trace.direction == "upstream" else end(gap.at) + blank
        rows.append(["gap", *ends, None, *[None] * len(_EDGE_KEYS), gap.cause, gap.reason])
    if trace.truncated:
        rows.append(["truncated", *[None] * (len(header) + len(_EDGE_KEYS) + 2), "the trace stops at --depth"])
    return to_csv(["row", *header, "basis", *_EDGE_KEYS, "cause", "reason"], rows)
