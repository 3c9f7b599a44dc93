"""Keeps what a failed try listed from counting as the work of a retry under the same runId."""

from collections.abc import Sequence

from kg.model.codes import BAD_ENDS
from kg.sources.work import Listings, Report, last_try, listed, revised


def since_failure(reports: Sequence[Report]) -> Sequence[Report]:
    """The reports of the retry, or all of them if the try before it did not fail."""
    retry = last_try(reports)
    earlier = reports[: len(reports) - len(retry)]
    return retry if any(report.state in BAD_ENDS for report in earlier) else reports


def with_failed_tries_marked(reports: Sequence[Report]) -> list[Report]:
    """A retry that lists no inputs, or no outputs, is taken to have those of the try before it."""
    retry = since_failure(reports)
    if len(retry) == len(reports):
        return list(reports)
    sides: list[Listings] = [
        {dataset: {"unconfirmed": True} for dataset in ever if again and dataset not in again}
        for ever, again in zip(listed(reports), listed(retry), strict=True)
    ]
    return revised(reports, *sides)
