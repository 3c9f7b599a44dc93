"""CSV that a spreadsheet opens as text."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime

from kg.model.times import format_time
from kg.presentation.gaps import split
from kg.presentation.unfolding import value_links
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


def for_spreadsheets(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Without the byte order mark, Excel reads UTF-8 in the machine's own code page."""
    return "\ufeff" + to_csv(header, rows)


def reach_sheet(trace: Trace) -> str:
    """A row for each place and exposure, with its depth and owners. Gaps follow, as in `trace_csv`."""
    owners = {(ref.namespace, ref.name): owner.owners for owner in trace.owners for ref in owner.datasets}
    nearest = {(nodes[0].namespace, nodes[0].name): nodes[0] for nodes in trace.by_dataset()}
    valued = {link.far for link in value_links(trace)}

    def row(kind: str, at: Ref, depth: int | None, basis: str | None, note: str | None) -> list[object]:
        whom = ", ".join(owners.get((at.namespace, at.name), ()))
        # A snapshot stands within the name, since a spreadsheet would round a long number that stood alone.
        return [kind, str(at), depth, basis, whom, at.namespace, at.name, at.column, note]

    rows = []
    for node in trace.nodes:
        steers = trace.start.column is not None and node.ref not in valued
        note = "only by way of a filter, join, sort or grouping" if steers else None
        rows.append(row("dataset" if node.column is None else "column", node.ref, node.depth, node.basis, note))
    for used in trace.exposures if trace.direction == "downstream" else ():
        is_start = any((ref.namespace, ref.name) == (trace.start.namespace, trace.start.name) for ref in used.through)
        depths = (nearest[key].depth for ref in used.through if (key := (ref.namespace, ref.name)) in nearest)
        depth = 1 if is_start else 1 + min(depths, default=0)
        note = f"{used.kind or 'an exposure'} that uses {', '.join(map(str, used.through))}"
        rows.append(["exposure", used.name, depth, "declared", ", ".join(used.owners), None, None, None, note])
    needing_action, ends = split(trace.gaps)
    rows += (row("gap", gap.at, None, None, gap.reason) for gap in needing_action)
    rows += (row("end", gap.at, None, None, gap.reason) for gap in ends)
    if trace.truncated:
        rows.append(["truncated", *[None] * 7, "the list stops at the depth asked for, and there is more"])
    return for_spreadsheets(["row", "what", "depth", "basis", "owners", "namespace", "dataset", "column", "note"], rows)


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
