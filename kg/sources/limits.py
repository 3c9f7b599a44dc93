"""Bounds the edges that one piece of work gives. A few kilobytes can pair thousands of sources with as many targets.

Work that ran keeps its reads and writes, and one gap stands for the edges that were left out. Anything else has no
record that could show such a gap, and is refused.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from kg.model.findings import Finding, Severity
from kg.model.references import DatasetReference
from kg.sources.links import EYEWITNESSES, stated_flows, targets
from kg.sources.work import Basis, Listing, Reporter, StatedFlows, Work
from kg.sql.warehouse import Flow

RULE = "too-many-edges"
MAX_PAIRS = 5_000
"""Of inputs and outputs that nothing pairs but that one piece of work lists them."""
MAX_EDGES = 20_000
"""Of one piece of work, or one component of a definition."""
MAX_IN_FILE = 50_000
"""Of a file that lands whole."""
TOO_MANY_PAIRS = f"nothing says which input fed which output, and there are more than {MAX_PAIRS:,} pairs"
TOO_MANY_EDGES = f"its lineage has more than {MAX_EDGES:,} edges"
FILE_TOO_LARGE = f"it states more than {MAX_IN_FILE:,} edges, which is the limit for one file. Split it."


class LeftOut(NamedTuple):
    """Any of these sources may have fed any of these targets."""

    reason: str
    targets: tuple[DatasetReference, ...]
    sources: tuple[DatasetReference, ...]


def refusal(what: str, reason: str, source: str | None = None, line: int | None = None) -> Finding:
    message = f"{what} is past a limit: {reason}. Split it into parts."
    return Finding(RULE, Severity.VIOLATION, message, source=source, line=line)


def bounded(work: Work) -> tuple[Work, list[LeftOut]]:
    """The work with no more lineage than the limits allow. Columns and partitions go first, and then datasets."""
    left_out = []
    if work.unpaired:
        left_out.append(LeftOut(TOO_MANY_PAIRS, *work.unpaired))
    if len(_flows(work)) + _partition_pairs(work) > MAX_EDGES:
        sources = [*work.inputs, *(flow.source for flow in _flows(work))]
        into = [*targets(work), *(flow.target for flow in _flows(work))]
        left_out.append(LeftOut(TOO_MANY_EDGES, tuple(dict.fromkeys(into)), tuple(dict.fromkeys(sources))))
        work = _coarse(work, datasets=True)
        if len(_flows(work)) > MAX_EDGES:
            work = _coarse(work, datasets=False)
    unpaired = _unpaired(work)
    if len(unpaired) * len(work.inputs) > MAX_PAIRS:
        if untold := _untold(work, unpaired):
            left_out.append(LeftOut(TOO_MANY_PAIRS, tuple(untold), tuple(work.inputs)))
        said = {target: work.outputs[target] | Listing(unpaired=True) for target in unpaired}
        work = replace(work, outputs=work.outputs | said)
    return work, left_out


def _flows(work: Work) -> list[Flow]:
    """The longer of the reporter's lineage and our parse, since they describe the same work."""
    reported = [flow for flows in stated_flows(work).values() for flow, _ in flows]
    reported += (flow for listing in work.outputs.values() for flow in listing.get("column_flows", ()))
    return max(reported, list(work.script.flows if work.script else ()), key=len)


def _partition_pairs(work: Work) -> int:
    """No fewer than the edges between partitions, which are made where one side of a pair of datasets has just one."""
    read, wrote = ([len(said.get("partitions", ())) for said in side.values()] for side in (work.inputs, work.outputs))
    if 1 not in (len(work.inputs), len(work.written)) and not any(map(_has_columns, work.outputs.values())):
        return 0
    return read.count(1) * sum(wrote) + wrote.count(1) * (sum(read) - read.count(1))


def _has_columns(listing: Listing) -> bool:
    return bool(listing.get("column_flows"))


def _unpaired(work: Work) -> list[DatasetReference]:
    """The outputs that would get an edge from every input, by co-occurrence."""
    written, stated = work.written, stated_flows(work)
    if work.stated_flows is not None or 1 in (len(work.inputs), len(written)):
        return []
    trusted = work.reporter in EYEWITNESSES
    return [t for t in written if t not in stated and not (trusted and _has_columns(work.outputs[t]))]


def _untold(work: Work, outputs: list[DatasetReference]) -> list[DatasetReference]:
    """Of these outputs, those of which our parse of the SQL does not tell for every input whether it went into them."""
    script = work.script
    if script is None or (work.reporter is not Reporter.BUILD_TOOL and work.inputs.keys() - set(script.reads)):
        return outputs
    return [output for output in outputs if not script.settles(output)]


def _coarse(work: Work, *, datasets: bool) -> Work:
    """The work without lineage of columns and partitions. Unless `datasets` is set, it has no stated lineage at all."""

    def stays(flow: Flow) -> bool:
        return datasets and not flow.source_column

    def stated(flows: Collection[tuple[Flow, Basis]]) -> StatedFlows:
        return [(flow, basis) for flow, basis in flows if stays(flow)]

    def plain(listing: Listing) -> Listing:
        listing = listing | Listing(column_flows=(), partitions=())
        if flows := listing.get("stated_flows"):
            listing["stated_flows"] = stated(flows)
        return listing

    return replace(
        work,
        inputs={dataset: plain(listing) for dataset, listing in work.inputs.items()},
        outputs={dataset: plain(listing) for dataset, listing in work.outputs.items()},
        stated_flows=work.stated_flows and {target: stated(flows) for target, flows in work.stated_flows.items()},
        script=work.script and replace(work.script, flows=tuple(filter(stays, work.script.flows))),
    )
