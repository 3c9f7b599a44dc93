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
    basis = {node.ref: node.basis for node in trace.nodes}
    reached = {link.edge.id: basis.get(link.far) for link in trace.links}
    rows: list[dict[str, object]] = []
    for edge in trace.edges:
        ends = _end("source", edge.source) | _end("target", edge.target)
        rows.append({"row": "edge", **ends, "basis": reached[edge.id], **{k: getattr(edge, k) for k in _EDGE_KEYS}})
    side = "target" if trace.direction == "upstream" else "source"
    rows += [{"row": "gap", **_end(side, gap.at), "cause": gap.cause, "reason": gap.reason} for gap in trace.gaps]
    if trace.truncated:
        rows.append({"row": "truncated", "reason": "the trace stops at --depth"})
    ends = _end("source", trace.start) | _end("target", trace.start)
    header = ["row", *ends, "basis", *_EDGE_KEYS, "cause", "reason"]
    return to_csv(header, ([row.get(column) for column in header] for row in rows))


def _end(side: str, ref: Ref) -> dict[str, object]:
    return {side if key == "name" else f"{side}_{key}": getattr(ref, key) for key in _END_KEYS}
