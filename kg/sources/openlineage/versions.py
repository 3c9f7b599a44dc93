"""Decides which version of a table a run read or wrote, where its events name several."""

from collections.abc import Sequence

from kg.model.codes import ENDED_STATES
from kg.model.references import DatasetReference
from kg.sources.openlineage.retries import since_failure
from kg.sources.work import Listings, Report, listed, revised


def with_versions(reports: Sequence[Report], *, is_spark: bool) -> list[Report]:
    """The reports, each with the versions that the run really used.

    Spark looks a table's version up again for each event, so a commit during the run moves it. Iceberg's scan and
    commit reports name the snapshot itself.
    """
    retry = since_failure(reports)
    inputs, outputs = listed(retry)
    wrote = _from_iceberg(outputs)
    read = _earliest(retry, outputs | wrote) if is_spark else {}
    return revised(reports, read | _from_iceberg(inputs), wrote)


def _from_iceberg(listings: Listings) -> Listings:
    return {d: {"snapshot": exact} for d, said in listings.items() if (exact := said.get("exact_snapshot"))}


def _earliest(reports: Sequence[Report], outputs: Listings) -> Listings:
    found: dict[DatasetReference, str | None] = {}
    for report in reports:
        for dataset, listing in listed([report])[0].items():
            if version := listing.get("snapshot"):
                # A version that was first looked up after the run's own commit is not the one that it read.
                is_own = report.state in ENDED_STATES and version == outputs.get(dataset, {}).get("snapshot")
                found.setdefault(dataset, None if is_own else version)
    return {dataset: {"snapshot": version} for dataset, version in found.items()}
