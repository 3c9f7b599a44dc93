"""Works out which source fed which target, from the datasets and the lineage that a piece of work reports."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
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
    listings = (*work.inputs.values(), *work.outputs.values())
    if not (work.absent_columns or any(listing.get("unconfirmed") for listing in listings)):
        return once(links)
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
    return list(dict.fromkeys([*work.written, *stated_flows(work)]))


def stated_flows(work: Work) -> dict[DatasetReference, StatedFlows]:
    stated = dict(work.stated_flows or {})
    for dataset, listing in work.outputs.items():
        if (flows := listing.get("stated_flows")) is not None:
            stated[dataset] = [*stated.get(dataset, ()), *flows]
    return stated


def _all_links(work: Work) -> Iterator[Link]:
    stated = stated_flows(work)
    yield from (link_of(work, flow, basis) for flows in stated.values() for flow, basis in flows)
    written = work.written if work.stated_flows is None else []
    unambiguous = 1 in (len(work.inputs), len(written))
    former_names = {former for said in work.outputs.values() if (former := said.get("former_name"))}
    known_as = defaultdict(list)
    for source, listing in work.inputs.items():
        for name in (source, *listing.get("other_names", ())):
            known_as[name].append(source)
    for target in written:
        if target not in stated:
            columns = [link_of(work, flow, Basis.COLUMNS) for flow in work.outputs[target].get("column_flows", ())]
            yield from columns
            modes = defaultdict(set)
            for link in columns:
                for source in known_as.get(link.source.dataset, ()):
                    modes[source].add(link.mode)
            guessing = not (columns and work.reporter in EYEWITNESSES) and not work.outputs[target].get("unpaired")
            for source in work.inputs if unambiguous or guessing else modes:
                if source == target and _is_emptied_or_renamed(work, target):
                    continue
                paired = unambiguous and not _is_listed_for_its_lifecycle(work, source, target, former_names)
                if paired or source in modes:
                    basis = Basis.LISTED if paired else Basis.COLUMNS
                    yield from _dataset_links(work, source, target, basis, modes.get(source, ()))
                elif guessing and source != work.outputs[target].get("former_name"):
                    yield Link(work.reading(source), work.writing(target), Mode.INDIRECT, basis=Basis.CO_OCCURRENCE)


def _dataset_links(
    work: Work, source: DatasetReference, target: DatasetReference, basis: Basis, modes: Container[Mode]
) -> Iterator[Link]:
    """The link between two datasets, and those between their partitions. `modes` are those of their columns' links."""
    ends = work.reading(source), work.writing(target)
    direct = Mode.DIRECT in modes and work.reporter in EYEWITNESSES
    yield Link(*ends, Mode.DIRECT if direct else Mode.UNSPECIFIED, basis=basis)
    read, wrote = work.inputs[source].get("partitions", ()), work.outputs[target].get("partitions", ())
    if 1 in (len(read), len(wrote)):
        for pair in ((a, b) for a in read for b in wrote):
            yield Link(replace(ends[0], partition=pair[0]), replace(ends[1], partition=pair[1]), basis=basis)


def _is_emptied_or_renamed(work: Work, table: DatasetReference) -> bool:
    """Such a table may be listed as an input too, though none of its earlier rows went into it."""
    change = work.outputs[table].get("change")
    return bool(change and change.certain and change.effect in (Effect.REPLACE, Effect.RENAME))


def _is_listed_for_its_lifecycle(
    work: Work, source: DatasetReference, target: DatasetReference, former_names: Container[DatasetReference]
) -> bool:
    """Whether a drop or a rename explains why the work lists both, so that the lists do not show a flow."""
    if former := work.outputs[target].get("former_name"):
        return source != former
    if source in former_names:
        return True
    return len(work.inputs) > 1 and bool(work.outputs.get(source, {}).get("dropped"))
