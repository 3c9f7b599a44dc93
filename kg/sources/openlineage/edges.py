"""Gives each link its capture method and confidence, and says what an execution leaves unseen."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from kg.model.assertions import CaptureGap, LineageAssertion, grain_of
from kg.model.codes import CaptureMethod, Cause, Confidence, EvidenceKind
from kg.model.digests import Id
from kg.model.references import THIS_PROGRAM, Evidence
from kg.sources.openlineage.execution import Event, Execution, Producer
from kg.sources.openlineage.links import Basis, Link, explicit_entries
from kg.sources.openlineage.scripts import names_table

Method: TypeAlias = tuple[CaptureMethod, Confidence]

DECLARED: Method = CaptureMethod.DECLARED, Confidence.LOW
_INFERRED: Method = CaptureMethod.INFERRED, Confidence.LOWEST
_CO_OCCURRENCE = Evidence(EvidenceKind.CO_OCCURRENCE, "one of several inputs, and one of several outputs")
_OPAQUE_SQL = re.compile(r"(?:^|;)\s*(?:call|exec|execute|do)\b", re.IGNORECASE)


def method_of(execution: Execution, basis: Basis) -> Method:
    """The method for a link that a successful execution reports."""
    if basis is Basis.CO_OCCURRENCE:
        return _INFERRED
    if basis is Basis.PARSED:
        return CaptureMethod.PARSED, Confidence.MEDIUM
    match execution.producer:
        case Producer.ENGINE:
            return CaptureMethod.OBSERVED, Confidence.HIGH
        case Producer.OTHER:
            return CaptureMethod.OBSERVED, Confidence.MEDIUM
        case Producer.AIRFLOW if basis is Basis.LISTED and not _may_be_inlets(execution):
            if execution.job_facets["sql"]:
                return CaptureMethod.PARSED, Confidence.LOW
            return CaptureMethod.OBSERVED, Confidence.MEDIUM
        case _:
            return DECLARED


def _may_be_inlets(execution: Execution) -> bool:
    """Airflow falls back on a task's inlets and outlets, both together, when it found no dataset at all."""
    task = execution.airflow.get("task", {})
    if not (task.get("inlets") and task.get("outlets")):
        return False
    sql = execution.job_facets["sql"].get("query", "")
    in_sql = all(names_table(sql, dataset) for dataset in (*execution.inputs, *execution.outputs))
    return not in_sql or bool(execution.run_facets["extractionError"].get("failed"))


def assertions(
    attempt: Id, execution: Execution, found: Iterable[Link], also: Sequence[Event] = ()
) -> Iterator[LineageAssertion]:
    """The edges of an execution that succeeded. `also` are further events on which that verdict rests."""
    deciding = execution.terminal or execution.events[-1]
    evidence = deciding.evidence([*execution.events, *execution.also, *also])
    if artifacts := set(execution.read_with) - {evidence.digest}:
        evidence = replace(evidence, also_read=tuple(sorted({*evidence.also_read, *artifacts})))
    # The premises are cited since other columns can give the same edge another masking, and one key has one content.
    premises = execution.script.premises if execution.script else ()
    code = Evidence(EvidenceKind.CODE, f"the SQL that {execution.name} ran", execution.logic_digest, None, premises)
    for link in found:
        edge = _assertion(attempt, execution, link, method_of(execution, link.basis), deciding, evidence)
        yield replace(edge, evidence=(evidence, code), captured_by=THIS_PROGRAM) if link.basis is Basis.PARSED else edge


def stream_assertions(attempt: Id, execution: Execution, found: Iterable[Link]) -> Iterator[LineageAssertion]:
    """The declared edges of a stream. Each cites the first event to list its ends, so heartbeats change nothing."""
    first: dict[tuple[str, str, str], Event] = {}
    for event in execution.events:
        for side in ("inputs", "outputs"):
            for listed in event.body[side]:
                first.setdefault((side, listed["namespace"], listed["name"]), event)
    for link in found:
        ends = (("inputs", link.source.dataset), ("outputs", link.target.dataset))
        listing = (first.get((side, end.namespace, end.name), execution.events[0]) for side, end in ends)
        deciding = max(listing, key=lambda event: event.order)
        method = _INFERRED if link.basis is Basis.CO_OCCURRENCE else DECLARED
        # What a facet says can change under the same first event, and one key has one content.
        stated = [execution.events[-1]] if link.masking is not None else []
        yield _assertion(attempt, Execution.of([deciding]), link, method, deciding, deciding.evidence(stated))


def _assertion(
    attempt: Id, execution: Execution, link: Link, method: Method, deciding: Event, evidence: Evidence
) -> LineageAssertion:
    inferred = method == _INFERRED
    return LineageAssertion(
        produced_by=attempt,
        source=link.source,
        target=link.target,
        granularity=grain_of(link.source, link.target),
        dependency_mode=link.mode,
        subtype=link.subtype,
        masking=link.masking,
        capture_method=method[0],
        confidence=method[1],
        evidence=(evidence, _CO_OCCURRENCE) if inferred else (evidence,),
        inference_rule=EvidenceKind.CO_OCCURRENCE.value if inferred else None,
        captured_by=deciding.software,
        logic_digest=execution.logic_digest,
        not_before=execution.events[0].time,
        occurred_at=deciding.time,
    )


def capture_gaps(attempt: Id, execution: Execution, found: Sequence[Link]) -> Iterator[CaptureGap]:
    outputs = tuple(dict.fromkeys([*execution.written, *explicit_entries(execution)]))
    inputs = tuple(execution.inputs)
    if execution.run_facets["extractionError"].get("failed"):
        yield CaptureGap(attempt, Cause.UNPARSED_CODE, "the producer could not read all of the code", outputs, inputs)
    if execution.script and execution.producer is not Producer.ENGINE:
        for blank in execution.script.blanks:
            reason = f"column {blank.column}: {blank.reason}" if blank.column else blank.reason
            yield CaptureGap(attempt, Cause.UNPARSED_CODE, reason, (blank.target,) if blank.target else outputs, inputs)
    elif _OPAQUE_SQL.search(execution.job_facets["sql"].get("query", "")):
        yield CaptureGap(attempt, Cause.UNPARSED_CODE, "the SQL calls a procedure or dynamic SQL", outputs, inputs)
    fed = {link.target.dataset for link in found}
    if unfed := tuple(dataset for dataset in outputs if dataset not in fed):
        reason = execution.origin or "it was written, and no input was reported"
        yield CaptureGap(attempt, Cause.NO_LINEAGE_RECORDED, reason, unfed)
