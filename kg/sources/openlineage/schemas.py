"""Finds the columns that an event's lineage names, and that the same event's schema lacks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from kg.model.columns import field_path
from kg.model.findings import Finding
from kg.model.references import DatasetReference
from kg.sources.limits import bounded
from kg.sources.links import reported_links
from kg.sources.reading import warning
from kg.sources.sqllinks import merged
from kg.sources.work import Basis, Column, Listing, Report, Reporter, Work
from kg.sql.warehouse import Flow

# Spark, Iceberg, Delta and BigQuery let a query read these, and list them in no schema.
_HIDDEN = {
    *("*", "_metadata", "_file", "_pos", "_partition", "_spec_id", "_deleted"),
    *("_change_type", "_commit_version", "_commit_timestamp"),
    *("_partitiontime", "_partitiondate", "_table_suffix", "_file_name"),
}


def absent_columns(work: Work) -> dict[Column, Report]:
    """Each with the report that shows it. A later report with both lineage and schema has the last word."""
    absent: dict[Column, Report] = {}
    of_job = [flow for flows in (work.stated_flows or {}).values() for flow, _ in flows]
    for report in work.reports:
        flows = [*_flows(report), *(of_job if report.document.body["job"]["facets"].get("lineage") else ())]
        if not flows:
            continue
        read, wrote = (_schemas(side, work.reporter) for side in (report.inputs, report.outputs))
        sources = ((flow.source, flow.source_column) for flow in flows)
        targets = ((flow.target, flow.target_column) for flow in flows)
        for ends, schemas, is_output in ((sources, read, False), (targets, wrote, True)):
            for dataset, column in ends:
                if column and (names := schemas.get(dataset)):
                    if not _has(names, column):
                        absent[Column(dataset, column, is_output)] = report
                    elif absent:
                        absent.pop(Column(dataset, column, is_output), None)
    return absent


def _flows(report: Report) -> Iterator[Flow]:
    for _, listing in report.outputs:
        yield from listing.get("column_flows", ())
        yield from (flow for flow, _ in listing.get("stated_flows") or ())


def _schemas(side: Sequence[tuple[DatasetReference, Listing]], reporter: Reporter) -> dict[DatasetReference, set[str]]:
    """The names of each dataset's fields. Spark lists a table once for each scan, with the columns of that scan."""
    schemas: dict[DatasetReference, set[str]] = defaultdict(set)
    for dataset, listing in side:
        # Without a catalog, dbt lists only the columns that a project describes.
        if reporter is not Reporter.BUILD_TOOL or listing.get("from_catalog"):
            for name in (dataset, *listing.get("other_names", ())):
                schemas[name] |= _field_names(tuple(listing.get("column_paths", ())))
    return schemas


# A table's schema is listed again by each event that touches it.
@lru_cache(maxsize=256)
def _field_names(paths: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for path in map(field_path, paths) for name in (".".join(path), path[-1]))


def _has(names: set[str], column: str) -> bool:
    """A nested field counts if its outermost column is there, since producers spell the rest of a path differently."""
    path = field_path(column)
    return path[0] in names or path[0] in _HIDDEN or ".".join(path) in names


def schema_warnings(works: Iterable[Work]) -> Iterator[Finding]:
    """Where our parse of the SQL replaces the reported edge, the disagreement with it is the warning."""
    for work in (bounded(work)[0] for work in works if work.absent_columns):
        links = merged(work, reported_links(work))
        kept = {end.unpinned() for link in links if link.basis is Basis.UNCONFIRMED for end in link[:2]}
        for column, report in work.absent_columns.items():
            if column.dataset.at(column=column.name) not in kept:
                continue
            message = (
                f"The lineage of {work.name} names the column {column.name!r} of {column.dataset.name}, which the "
                "same event's schema lacks. Its edges are no evidence."
            )
            yield warning("column-not-in-schema", message, report.document.source, report.document.line)
