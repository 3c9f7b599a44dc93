"""Finds the columns that a reporter's column lineage passes over in silence."""

from collections.abc import Iterator, Sequence

from kg.model.assertions import CaptureGap
from kg.model.codes import Cause
from kg.model.columns import may_overlap
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.sources.facts import Link
from kg.sources.work import Basis, Work


def omitted_columns(attempt: Id, work: Work, links: Sequence[Link]) -> Iterator[CaptureGap]:
    """A gap for each output whose schema has columns that its lineage neither feeds nor lists as having no input."""
    into_columns = (link for link in links if link.target.field_name)
    for target, own in grouped(into_columns, lambda link: link.target.dataset).items():
        # Our own parse has a gap for each column that it cannot account for.
        if any(link.basis is Basis.PARSED for link in own):
            continue
        if omitted := _unaccounted(work, target, {str(link.target.field_name) for link in own}):
            reason = f"the column lineage of {target.name} does not say what went into {', '.join(omitted)}"
            yield CaptureGap(attempt, Cause.NO_LINEAGE_RECORDED, reason, (target,), tuple(work.inputs), omitted)


def _unaccounted(work: Work, target: DatasetReference, fed: set[str]) -> tuple[str, ...]:
    listing = work.outputs.get(target, {})
    paths, named = listing.get("column_paths", ()), fed.union(listing.get("lineage_columns", ()))
    structs = {path.rpartition(".")[0] for path in paths}
    leaves = (path for path in paths if path not in named and path not in structs)
    omitted = [path for path in leaves if not any(may_overlap(path, name) for name in named)]
    if work.script and work.script.settles(target):
        # Spark leaves out a column that holds a constant, and the SQL shows which those are.
        parsed = {flow.target_column for flow in work.script.flows if flow.target == target and flow.target_column}
        omitted = [path for path in omitted if any(may_overlap(path, name) for name in parsed)]
    return tuple(sorted(set(omitted)))
