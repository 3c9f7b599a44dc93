"""Reads from an execution's datasets and facets which source fed which target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from kg.model.codes import Mode, Subtype
from kg.model.references import DatasetReference, Endpoint
from kg.sources.openlineage.execution import Execution, Facets, Producer, dataset_of

_SUBTYPES = {
    Mode.DIRECT: {Subtype.IDENTITY, Subtype.TRANSFORMATION, Subtype.AGGREGATION},
    Mode.INDIRECT: {
        Subtype.JOIN,
        Subtype.FILTER,
        Subtype.GROUP_BY,
        Subtype.SORT,
        Subtype.WINDOW,
        Subtype.CONDITIONAL,
    },
}
_LEGACY = {
    "IDENTITY": {"type": "DIRECT", "subtype": "IDENTITY", "masking": False},
    "MASKED": {"type": "DIRECT", "subtype": "TRANSFORMATION", "masking": True},
}


class Basis(Enum):
    LISTED = auto()
    """The producer's datasets say so: it is explicit, or there is one input or one output."""
    COLUMNS = auto()
    """The producer's column lineage says so."""
    PARSED = auto()
    """Our own parse of the SQL says so."""
    CO_OCCURRENCE = auto()
    """Nothing says so, but both are in the job."""


@dataclass(frozen=True)
class Link:
    source: Endpoint
    target: Endpoint
    basis: Basis
    mode: Mode = Mode.UNSPECIFIED
    subtype: Subtype = Subtype.UNSPECIFIED
    masking: bool | None = None


def links(execution: Execution) -> list[Link]:
    """Each link once. Where one is given twice, it masks only if it does both times."""
    found: dict[Link, bool | None] = {}
    for link in _all_links(execution):
        key = replace(link, masking=None)
        values = {found.get(key, link.masking), link.masking}
        found[key] = False if False in values else None if None in values else True
    return [replace(link, masking=masking) for link, masking in found.items()]


def explicit_entries(execution: Execution) -> dict[DatasetReference, list[Mapping[str, Any]]]:
    """The targets of `lineage` facets, on the job and on its outputs."""
    entries: dict[DatasetReference, list[Mapping[str, Any]]] = {}
    for entry in execution.job_facets["lineage"].get("entries", ()):
        if entry["type"] == "DATASET":
            entries.setdefault(dataset_of(entry), []).append(entry)
    for dataset, facets in execution.outputs.items():
        if facets["lineage"]:
            entries.setdefault(dataset, []).append(facets["lineage"])
    return entries


def _all_links(execution: Execution) -> Iterator[Link]:
    explicit = explicit_entries(execution)
    for target, entries in explicit.items():
        for entry in entries:
            yield from _explicit(execution, target, entry)
    if not execution.job_facets["lineage"]:
        for target in execution.written:
            if target not in explicit:
                columns = list(_columns(execution, target, execution.outputs[target]["columnLineage"]))
                yield from columns
                yield from _datasets(execution, target, columns)


def _typed(source: Endpoint, target: Endpoint, basis: Basis, steps: Sequence[Mapping[str, Any]]) -> Iterator[Link]:
    for step in steps or [{}]:
        mode = next((m for m in _SUBTYPES if m == step.get("type", "").lower()), Mode.UNSPECIFIED)
        if source.field_name is not None and target.field_name is None:
            # A field that bears on a whole table steers it. Its value has no column to flow into.
            mode = Mode.INDIRECT
        name = step.get("subtype", "").lower().replace("_", "-")
        subtype = next((s for s in _SUBTYPES.get(mode, ()) if s == name), Subtype.UNSPECIFIED)
        yield Link(source, target, basis, mode, subtype, step.get("masking"))


def _columns(execution: Execution, target: DatasetReference, facet: Mapping[str, Any]) -> Iterator[Link]:
    by_column = {**facet.get("fields", {}), None: {"inputFields": facet.get("dataset", ())}}
    for column, entry in by_column.items():
        legacy = _LEGACY.get(entry.get("transformationType", "").upper())
        written = execution.writing(target, column)
        for item in entry.get("inputFields", ()):
            steps = item.get("transformations") or ([legacy] if legacy else [])
            yield from _typed(execution.reading(dataset_of(item), item["field"]), written, Basis.COLUMNS, steps)


def _names(dataset: DatasetReference, facets: Facets) -> set[DatasetReference]:
    return {dataset, *map(dataset_of, facets["symlinks"].get("identifiers", ()))}


def _datasets(execution: Execution, target: DatasetReference, columns: list[Link]) -> Iterator[Link]:
    unambiguous = len(execution.inputs) == 1 or len(execution.written) == 1
    trusted = execution.producer in (Producer.ENGINE, Producer.OTHER)
    for source, facets in execution.inputs.items():
        names = _names(source, facets)
        modes = {link.mode for link in columns if link.source.dataset in names}
        ends = execution.reading(source), execution.writing(target)
        if unambiguous or modes:
            basis = Basis.LISTED if unambiguous else Basis.COLUMNS
            mode = Mode.DIRECT if Mode.DIRECT in modes and trusted else Mode.UNSPECIFIED
            yield Link(*ends, basis, mode)
            read, wrote = (f["subset"].get("partitions", ()) for f in (facets, execution.outputs[target]))
            if read and wrote and 1 in (len(read), len(wrote)):
                for pair in ((a, b) for a in read for b in wrote):
                    yield Link(replace(ends[0], partition=pair[0]), replace(ends[1], partition=pair[1]), basis)
        elif not (columns and trusted):
            yield Link(*ends, Basis.CO_OCCURRENCE, Mode.INDIRECT)


def _is_own_job(execution: Execution, item: Mapping[str, Any]) -> bool:
    named = item.get("namespace", execution.namespace), item.get("name", execution.name)
    return item["type"] == "JOB" and named == (execution.namespace, execution.name)


def _explicit(execution: Execution, target: DatasetReference, entry: Mapping[str, Any]) -> Iterator[Link]:
    whole = execution.writing(target)
    by_column = {
        None: entry.get("inputs", ()),
        **{k: v["inputs"] for k, v in entry.get("fields", {}).items()},
    }
    for column, items in by_column.items():
        for item in items:
            steps = item.get("transformations", ())
            if _is_own_job(execution, item):
                for source in _job_inputs(execution):
                    yield Link(execution.reading(source), whole, Basis.CO_OCCURRENCE, Mode.INDIRECT)
            elif item["type"] == "DATASET" and "field" in item:
                source_field = execution.reading(dataset_of(item), item["field"])
                yield from _typed(source_field, execution.writing(target, column), Basis.COLUMNS, steps)
            elif item["type"] == "DATASET":
                yield from _typed(execution.reading(dataset_of(item)), whole, Basis.LISTED, steps)


def _job_inputs(execution: Execution) -> list[DatasetReference]:
    """The datasets that the `lineage` facet says went into the job itself."""
    entries = execution.job_facets["lineage"].get("entries", ())
    own = (entry for entry in entries if _is_own_job(execution, entry))
    return [dataset_of(item) for entry in own for item in entry.get("inputs", ()) if item["type"] == "DATASET"]
