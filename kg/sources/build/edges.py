"""Makes assertions. It gives each reported link a capture method and a confidence, and says what stays unseen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from kg.model.assertions import CaptureGap, LineageAssertion, grain_of
from kg.model.codes import ENDED_STATES, CaptureMethod, Cause, Confidence, EvidenceKind, RunState
from kg.model.digests import Id
from kg.model.references import THIS_PROGRAM, Evidence
from kg.sources import sqlgaps
from kg.sources.facts import Edge, Link
from kg.sources.limits import LeftOut, bounded
from kg.sources.links import reported_links, targets
from kg.sources.work import Basis, Report, Reporter, Work, listed
from kg.sql.warehouse import calls_procedure, names_table

_CO_OCCURRENCE = Evidence(EvidenceKind.CO_OCCURRENCE, "one of several inputs, and one of several outputs")


def assertion(edge: Edge) -> LineageAssertion:
    details = edge._asdict()
    link: Link = details.pop("link")
    return LineageAssertion(
        source=link.source,
        target=link.target,
        granularity=grain_of(link.source, link.target),
        dependency_mode=link.mode,
        subtype=link.subtype,
        masking=link.masking,
        **details,
    )


def _method(work: Work, basis: Basis) -> tuple[CaptureMethod, Confidence]:
    """The method for a link that the reporter of successful work states."""
    match work.reporter:
        case _ if basis is Basis.UNCONFIRMED:
            return CaptureMethod.DECLARED, Confidence.LOW
        case Reporter.ENGINE:
            return CaptureMethod.OBSERVED, Confidence.HIGH
        case Reporter.PROGRAM:
            return CaptureMethod.OBSERVED, Confidence.MEDIUM
        case Reporter.ORCHESTRATOR if basis is Basis.LISTED and not _may_be_declared(work):
            if work.sql_digest:
                return CaptureMethod.PARSED, Confidence.LOW
            return CaptureMethod.OBSERVED, Confidence.MEDIUM
        case _:
            return CaptureMethod.DECLARED, Confidence.LOW


def _may_be_declared(work: Work) -> bool:
    """Whether the listed datasets may be an author's own list, and not what the reporter found in the SQL."""
    named = (names_table(work.query, dataset) for dataset in (*work.inputs, *work.outputs))
    return work.may_list_by_hand and (work.code_unread or not all(named))


def of_success(attempt: Id, work: Work, links: Iterable[Link], attempt_end: Report | None) -> Iterator[Edge]:
    """The edges of work that succeeded. A statement's edges also rest on the report that ended its attempt."""
    deciding = work.deciding
    evidence = deciding.evidence([*work.reports, *work.statement_reports, *filter(None, [attempt_end])])
    if corrections := set(work.corrected_by) - {evidence.digest}:
        evidence = replace(evidence, also_read=tuple(sorted({*evidence.also_read, *corrections})))
    # Other known columns can give the same edge another masking. Citing the premises gives that edge another id.
    premises = work.script.premises if work.script else ()
    code = Evidence(EvidenceKind.CODE, f"the SQL that {work.name} ran", work.logic_digest, None, premises)
    began = work.reports[0].time
    edge = partial(Edge, attempt, occurred_at=deciding.time, not_before=began, logic_digest=work.logic_digest)
    for link in links:
        if link.basis is Basis.PARSED:
            yield edge(link, CaptureMethod.PARSED, Confidence.MEDIUM, (evidence, code), THIS_PROGRAM)
        else:
            yield _weakened(edge(link, *_method(work, link.basis), (evidence,), deciding.software))


def of_stream(attempt: Id, work: Work, state: RunState) -> Iterator[Edge]:
    """The declared edges of a stream. Those that it had while it ran stay the same when it stops."""
    reports = [report for report in work.reports if report.state not in ENDED_STATES]
    inputs, outputs = listed(reports)
    running = bounded(replace(work, reports=reports, inputs=inputs, outputs=outputs))[0] if work.end else work
    links = reported_links(running) if reports else []
    yield from _declared(attempt, running, links)
    if work.end and state is not RunState.SUCCEEDED:
        known = {(link.source.unpinned(), link.target.unpinned()) for link in links}
        late = (link for link in reported_links(work) if (link.source.unpinned(), link.target.unpinned()) not in known)
        yield from _declared(attempt, work, late)


def _declared(attempt: Id, work: Work, links: Iterable[Link]) -> Iterator[Edge]:
    """Each edge cites the first report to list its ends, so heartbeats change nothing."""
    first_read = {dataset: report for report in reversed(work.reports) for dataset, _ in report.inputs}
    first_written = {dataset: report for report in reversed(work.reports) for dataset, _ in report.outputs}
    for link in links:
        ends = first_read.get(link.source.dataset), first_written.get(link.target.dataset)
        deciding = max((report or work.reports[0] for report in ends), key=lambda report: report.order)
        # A later report can change the masking. Citing that report gives the changed edge another id.
        evidence = deciding.evidence(work.reports[-1:] if link.masking is not None else [])
        details = deciding.software, deciding.time, deciding.time, deciding.logic_digest
        yield _weakened(Edge(attempt, link, CaptureMethod.DECLARED, Confidence.LOW, (evidence,), *details))


def _weakened(edge: Edge) -> Edge:
    """An edge that rests on co-occurrence alone is inferred, whoever reported its ends."""
    if edge.link.basis is not Basis.CO_OCCURRENCE:
        return edge
    evidence, rule = (*edge.evidence, _CO_OCCURRENCE), EvidenceKind.CO_OCCURRENCE.value
    return edge._replace(
        capture_method=CaptureMethod.INFERRED, confidence=Confidence.LOWEST, evidence=evidence, inference_rule=rule
    )


def capture_gaps(attempt: Id, work: Work, links: Sequence[Link], left_out: Sequence[LeftOut]) -> Iterator[CaptureGap]:
    outputs, inputs = tuple(targets(work)), tuple(work.inputs)
    if work.code_unread:
        reason, anywhere = "the producer could not read all of the code", work.reporter is not Reporter.BUILD_TOOL
        yield CaptureGap(attempt, Cause.UNPARSED_CODE, reason, outputs, inputs, may_write_any=anywhere or None)
    for part in sqlgaps.unresolved(work, links):
        reason = f"column {part.column}: {part.reason}" if part.column else part.reason
        written = (part.target,) if part.target else outputs
        columns = (part.column,) if part.target and part.column else ()
        reach = not (part.target or part.column) or None, part.moves_tables or None
        yield CaptureGap(attempt, Cause.UNPARSED_CODE, reason, written, inputs, columns, None, *reach)
    if (not work.script or work.reporter is Reporter.ENGINE) and calls_procedure(work.query):
        reason = "the SQL calls a procedure or dynamic SQL"
        yield CaptureGap(attempt, Cause.UNPARSED_CODE, reason, outputs, inputs, may_write_any=True)
    fed = {link.target.dataset for link in links}.union(*(part.targets for part in left_out))
    if unfed := tuple(dataset for dataset in outputs if dataset not in fed):
        reason = work.origin or "it was written, and no input was reported"
        yield CaptureGap(attempt, Cause.NO_LINEAGE_RECORDED, reason, unfed, without_input=True)
