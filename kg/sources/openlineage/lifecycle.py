"""Reads the `lifecycleStateChange` facet as the effect of a write."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kg.model.assertions import EvidencedActivity
from kg.model.codes import ENDED_STATES, ActivityKind, CaptureMethod, Confidence, Effect, EvidenceKind, Mode
from kg.model.references import Agent, DatasetReference, Evidence
from kg.sources.facts import Edge, Fact, Link, StatedChange
from kg.sources.work import Listing, Listings, Report, Work, listed, revised
from kg.sql.warehouse import Change


def change_of(dataset: DatasetReference, said: Listing, columns: tuple[str, ...] | None) -> Change | None:
    """None where no facet says what happened. `columns` are those of a schema that was sent after the write."""
    # A location tells where the files are, and not that they are only some of the table's.
    in_part = not (said.get("subset") or "location").startswith("location")
    match said.get("lifecycle"):
        case "OVERWRITE" | "TRUNCATE" | "DROP" if in_part:
            return Change(dataset, Effect.UPDATE, removes_rows=True)
        case "CREATE" | "OVERWRITE":
            # Spark says CREATE for a table that was there already, and OVERWRITE where it replaced one partition.
            return Change(dataset, Effect.REPLACE, certain=False, columns=columns)
        case "TRUNCATE":
            return Change(dataset, Effect.REPLACE, columns=columns)
        case "DROP":
            return Change(dataset, Effect.DROP)
        case "ALTER":
            return Change(dataset, Effect.UPDATE, columns=columns)
        case "RENAME" if said.get("former_name") not in (None, dataset):
            return Change(dataset, Effect.RENAME, columns=columns, renamed_from=said["former_name"])
    return None


def with_changes(reports: Sequence[Report], *, is_engine: bool) -> list[Report]:
    """The reports, each with what the run did to its outputs. One event may have the facet, and another the subset."""
    outputs = listed(reports)[1]
    at_end = listed(report for report in reports if report.state in ENDED_STATES)[1]
    former_names = {said.get("former_name") for said in outputs.values()}
    changes: Listings = {}
    for dataset, said in outputs.items():
        # An engine takes an altered table's schema from its catalog. Others may list only the columns that changed.
        is_whole = is_engine or said.get("lifecycle") != "ALTER"
        columns = at_end.get(dataset, {}).get("columns") if is_whole else None
        if dataset in former_names and said.get("lifecycle") in (None, "DROP"):
            # The rename frees its old name, and writes nothing under it.
            changes[dataset] = {"dropped": True}
        elif change := change_of(dataset, said, columns or None):
            changes[dataset] = {"change": change}
    return revised(reports, {}, changes)


def join_nested_writes(works: Iterable[Work]) -> None:
    """Spark reports CREATE TABLE AS as one job that creates the table and, within it, another that fills it.

    They are one replacement. It goes to the job that tells more of the lineage, and the other job ends nothing.
    """
    writers: dict[DatasetReference, list[Work]] = defaultdict(list)
    for work in works:
        if work.tool == "spark" and work.end and not work.is_pipeline:
            for dataset in work.written:
                writers[dataset].append(work)
    for dataset, own in writers.items():
        for outer in sorted(own, key=lambda work: work.reports[0].order):
            change = outer.outputs[dataset].get("change")
            if not change or change.effect is not Effect.REPLACE or change.certain:
                continue
            parts = [*(inner for inner in own if _is_part(inner, outer, dataset)), outer]
            teller = max(parts, key=lambda work: (len(work.inputs), bool(work.outputs[dataset].get("column_flows"))))
            for part in parts:
                part.outputs[dataset]["change"] = change if part is teller else Change(dataset, Effect.APPEND)


def _is_part(inner: Work, outer: Work, dataset: DatasetReference) -> bool:
    """Two jobs that overlap and read different tables are two writers, and not one."""
    change = inner.outputs[dataset].get("change")
    return (
        inner is not outer
        and inner.state is outer.state
        and outer.reports[0].time <= inner.reports[0].time
        and inner.deciding.time <= outer.deciding.time
        and (change is None or (change.effect is Effect.REPLACE and not change.certain))
        and (inner.inputs.keys() <= outer.inputs.keys() or outer.inputs.keys() <= inner.inputs.keys())
    )


def declared_changes(report: Report) -> Iterator[Fact]:
    """A DatasetEvent has no run, so the change that it tells of is its producer's declaration."""
    [(dataset, said)] = report.inputs
    columns = said.get("columns") if said.get("lifecycle") != "ALTER" else None
    if not (change := change_of(dataset, said, columns or None)):
        return
    name = f"DatasetEvent of {dataset.name} at {report.document.body['eventTime']}"
    evidence = (Evidence(EvidenceKind.DOCUMENT, name, report.document.digest),)
    activity = EvidencedActivity(
        f"dataset-event/{report.document.digest}",
        ActivityKind.DECLARATION,
        Agent(report.software.name),
        report.time,
        evidence,
    )
    yield activity
    yield StatedChange(activity.iri, change, report.time, said.get("snapshot"))
    if change.renamed_from:
        link = Link(change.renamed_from.at(), dataset.at(said.get("snapshot")), Mode.DIRECT)
        method = CaptureMethod.DECLARED, Confidence.LOW
        yield Edge(activity.iri, link, *method, evidence, report.software, report.time, report.time)
