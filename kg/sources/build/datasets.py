"""What reports say of a dataset itself: its columns, other names, tags, owners, description and quality."""

from collections.abc import Iterator, Sequence

from kg.model.bindings import order_text
from kg.model.codes import AliasKind, DescriptionKind, EvidenceKind
from kg.model.datasets import Alias, CatalogEntry, Description, Tagging
from kg.model.digests import Id
from kg.model.record import Record
from kg.model.references import Columns, DatasetReference, Endpoint
from kg.model.runs import QualityResult
from kg.sources.work import Check, Listing, Report, Work


def describe(reports: Sequence[Report], *, done: bool) -> Iterator[Record]:
    """The last report on each aspect of a dataset counts. A rename counts only if the work was `done`."""
    latest: dict[DatasetReference, dict[str, tuple[Report, Listing]]] = {}
    for report in reports:
        for dataset, listing in (*report.inputs, *report.outputs):
            latest.setdefault(dataset, {}).update(dict.fromkeys(listing, (report, listing)))
    for dataset, aspects in latest.items():
        yield dataset
        for aspect, (report, listing) in aspects.items():
            by = report.software
            if aspect == "column_paths" and listing["column_paths"]:
                yield Description(dataset, DescriptionKind.COLUMNS, by, column_order=(order_text(listing["columns"]),))
                yield Columns(dataset, tuple(listing["column_paths"]))
            elif aspect == "other_names":
                others = (other for other in listing["other_names"] if other != dataset)
                yield from (Alias(other, dataset, AliasKind.SYMLINK, by) for other in others)
            elif aspect == "former_name" and done and (former := listing["former_name"]) and former != dataset:
                yield Alias(former, dataset, AliasKind.RENAME, by)
            elif aspect == "tags":
                tagged = dict.fromkeys(Tagging(dataset.at(column=column), tag) for column, tag in listing["tags"])
                yield Description(dataset, DescriptionKind.TAGS, by, report.time, tagging=tuple(tagged))
            elif aspect == "owners":
                yield Description(dataset, DescriptionKind.OWNERSHIP, by, report.time, owner=listing["owners"])
            elif aspect == "description":
                yield CatalogEntry.saying(listing["description"], dataset, by, report.time)


def quality_results(attempt: Id, work: Work) -> Iterator[QualityResult]:
    """They come from checks alone, whatever became of the attempt."""
    checks: list[tuple[Check, Endpoint | None]] = [(check, None) for check in work.checks]
    for datasets, endpoint in ((work.inputs, work.reading), (work.outputs, work.writing)):
        for dataset, listing in datasets.items():
            own = (*listing.get("checks", ()), *listing.get("metrics", ()))
            checks += ((check, endpoint(dataset, check.column)) for check in own)
    if not checks:
        return
    evidence, time = (work.deciding.evidence(work.reports, EvidenceKind.TEST_REPORT),), work.deciding.time
    for (metric, outcome, _, name, threshold, value), checked in checks:
        yield QualityResult(attempt, metric, outcome, evidence, time, checked, name, threshold, value)
