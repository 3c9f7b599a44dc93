"""Works out which source fed which target, from the datasets and the lineage that a piece of work reports."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kg.model.codes import Effect, Mode
from kg.model.references import DatasetReference
from kg.sources.facts import Link
from kg.sources.work import Basis, Column, Reporter, StatedFlows, Work
from kg.sql.warehouse import Flow

_MASKING = (False, None, True)
EYEWITNESSES = (Reporter.ENGINE, Reporter.PROGRAM)
"""The reporters that watched the work, and did not only read its code."""


def link_of(work: Work, flow: Flow, basis: Basis) -> Link:
    """The flow, between the snapshots that the work read and wrote."""
    ends = work.reading(flow.source, flow.source_column), work.writing(flow.target, flow.target_column)
    return Link(*ends, flow.mode, flow.subtype, flow.masking, basis)


def once(links: Iterable[Link]) -> list[Link]:
    """Each link once. Where one is given twice, it masks only if it does both times."""
    found: dict[object, Link] = {}
    for link in links:
        key = link.source.iri, link.target.iri, link.mode, link.subtype, link.basis
        if key not in found or _MASKING.index(link.masking) < _MASKING.index(found[key].masking):
            found[key] = link
    return list(found.values())


def reported_links(work: Work) -> list[Link]:
    links = _all_links(work)
    return once(link._replace(basis=Basis.UNCONFIRMED) if _is_unconfirmed(work, link) else link for link in links)


def _is_unconfirmed(work: Work, link: Link) -> bool:
    if link.basis is Basis.CO_OCCURRENCE:
        return False
    return any(
        listings.get(end.dataset, {}).get("unconfirmed")
        or (end.field_name and Column(end.dataset, end.field_name, is_output) in work.absent_columns)
        for end, listings, is_output in ((link.source, work.inputs, False), (link.target, work.outputs, True))
    )


def targets(work: Work) -> list[DatasetReference]:
    """The datasets that the work wrote, and those that it states lineage into."""
    return list(dict.fromkeys([*work.written, *_stated(work)]))


def _stated(work: Work) -> dict[DatasetReference, StatedFlows]:
    stated = dict(work.stated_flows or {})
    for dataset, listing in work.outputs.items():
        if (flows := listing.get("stated_flows")) is not None:
            stated[dataset] = [*stated.get(dataset, ()), *flows]
    return stated


def _all_links(work: Work) -> Iterator[Link]:
    stated = _stated(work)
    yield from (link_of(work, flow, basis) for flows in stated.values() for flow, basis in flows)
    written = work.written if work.stated_flows is None else []
    for target in written:
        if target not in stated:
            columns = [link_of(work, flow, Basis.COLUMNS) for flow in work.outputs[target].get("column_flows", ())]
            yield from columns
            yield from _dataset_links(work, target, columns, unambiguous=1 in (len(work.inputs), len(written)))


def _dataset_links(work: Work, target: DatasetReference, columns: list[Link], *, unambiguous: bool) -> Iterator[Link]:
    trusted = work.reporter in EYEWITNESSES
    for source, listing in work.inputs.items():
        names = {source, *listing.get("other_names", ())}
        modes = {link.mode for link in columns if link.source.dataset in names}
        ends = work.reading(source), work.writing(target)
        if source == target and _is_emptied_or_renamed(work, target):
            continue
        paired = unambiguous and not _is_listed_for_its_lifecycle(work, source, target)
        if paired or modes:
            basis = Basis.LISTED if paired else Basis.COLUMNS
            yield Link(*ends, Mode.DIRECT if Mode.DIRECT in modes and trusted else Mode.UNSPECIFIED, basis=basis)
            read, wrote = listing.get("partitions", ()), work.outputs[target].get("partitions", ())
            if 1 in (len(read), len(wrote)):
                for pair in ((a, b) for a in read for b in wrote):
                    yield Link(replace(ends[0], partition=pair[0]), replace(ends[1], partition=pair[1]), basis=basis)
        elif not (columns and trusted) and source != work.outputs[target].get("former_name"):
            yield Link(*ends, Mode.INDIRECT, basis=Basis.CO_OCCURRENCE)


def _is_emptied_or_renamed(work: Work, table: DatasetReference) -> bool:
    """Such a table may be listed as an input too, though none of its earlier rows went into it."""
    change = work.outputs[table].get("change")
    return bool(change and change.certain and change.effect in (Effect.REPLACE, Effect.RENAME))


def _is_listed_for_its_lifecycle(work: Work, source: DatasetReference, target: DatasetReference) -> bool:
    """Whether a drop or a rename explains why the work lists both, so that the lists do not show a flow."""
    if former := work.outputs[target].get("former_name"):
        return source != former
    if any(source == said.get("former_name") for said in work.outputs.values()):
        return True
    return len(work.inputs) > 1 and bool(work.outputs.get(source, {}).get("dropped"))
