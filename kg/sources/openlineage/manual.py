"""Finds what a person, and not the task, put into an Airflow task's events: inlets, outlets, and a success."""

from collections.abc import Sequence

from kg.model.references import DatasetReference
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.work import Listings, Report, revised


def with_inlets_marked(execution: Execution, reports: Sequence[Report]) -> list[Report]:
    """Marks the datasets that only a task's inlets and outlets gave.

    Airflow falls back on those, event by event, where neither the operator nor its hooks name a dataset.
    """
    if not any(map(_extracted_nothing, execution.events)):
        return list(reports)
    at_start = [
        _named(report) for event, report in zip(execution.events, reports, strict=True) if event.type == "START"
    ]
    found: set[tuple[bool, DatasetReference]] = set()
    for event, report in zip(execution.events, reports, strict=True):
        named = _named(report)
        # No hook has run at the start. So a later list that differs from the first is what the hooks saw.
        from_hooks = _may_add_hooks(event) and at_start and named not in at_start
        if from_hooks or not _extracted_nothing(event):
            found |= named
    sides: tuple[Listings, Listings] = {}, {}
    for is_output, dataset in set().union(*map(_named, reports)) - found:
        sides[is_output][dataset] = {"unconfirmed": True}
    return revised(reports, *sides)


def _named(report: Report) -> set[tuple[bool, DatasetReference]]:
    return {(False, dataset) for dataset, _ in report.inputs} | {(True, dataset) for dataset, _ in report.outputs}


def _operator(event: Event) -> str | None:
    name: str | None = event.body["run"]["facets"].get("airflow", {}).get("task", {}).get("operator_class")
    return name


def _extracted_nothing(event: Event) -> bool:
    if "run" not in event.body:
        return False
    if "unknownSourceAttribute" in event.body["run"]["facets"]:
        return True
    # Older stores kept neither that facet nor the operator. Only the Python and Bash extractors send source code.
    return _operator(event) is None and bool(event.body["job"]["facets"].get("sourceCode"))


def _may_add_hooks(event: Event) -> bool:
    """The Python extractor sends `unknownSourceAttribute` beside what hooks saw. Without an extractor it never is."""
    operator = _operator(event)
    return operator is None or "Python" in operator or bool(event.body["job"]["facets"].get("sourceCode"))


def is_marked_by_hand(execution: Execution) -> bool:
    """When a person marks a running task as a success, Airflow's COMPLETE names the parent, and nothing of the task."""
    events = [event for event in execution.events if "run" in event.body]
    ends = [event.body for event in events if event.type in ("COMPLETE", "FAIL", "ABORT")]
    return (
        bool(ends)
        and any(event.type == "START" and "airflow" in event.body["run"]["facets"] for event in events)
        and all(
            end["eventType"] == "COMPLETE"
            and "parent" in end["run"]["facets"]
            and not ("airflow" in end["run"]["facets"] or end["inputs"] or end["outputs"])
            for end in ends
        )
    )
