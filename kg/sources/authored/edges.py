"""Authored edges. Where an entry does not say, an edge claims the least that its producer allows."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from kg.model.assertions import LineageAssertion, StateChange, grain_of
from kg.model.codes import AssertionState, CaptureMethod, Cause, Confidence, EvidenceKind, Mode, Relation, Subtype
from kg.model.datasets import BoundaryNode
from kg.model.digests import Id, mint
from kg.model.references import THIS_PROGRAM, Agent, Evidence, Software
from kg.sources.authored.completion import CORRELATIONS
from kg.sources.authored.documents import content
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.references import endpoint, evidence

_USUAL_CONFIDENCE = {
    CaptureMethod.OBSERVED: Confidence.MEDIUM,
    CaptureMethod.PARSED: Confidence.LOW,
    CaptureMethod.MANUAL: Confidence.MEDIUM,
    CaptureMethod.DECLARED: Confidence.LOW,
    CaptureMethod.INFERRED: Confidence.LOWEST,
}
_DIRECT = (Subtype.IDENTITY, Subtype.TRANSFORMATION, Subtype.AGGREGATION)


@dataclass(frozen=True)
class Producer:
    """What the edges of one attempt or activity share."""

    iri: Id
    not_before: datetime | None
    occurred_at: datetime
    source: Software | Agent | None
    evidence: tuple[Evidence, ...] = ()
    """For an edge that cites none of its own."""
    by_hand: bool = False
    logic_digest: str | None = None


def activity_iri(activity_id: str) -> Id:
    return mint("activity", [activity_id])


def assertion(entry: Entry, producer: Producer) -> LineageAssertion:
    source, target = endpoint(entry.part("source")), endpoint(entry.part("target"))
    cited = evidence(entry, EvidenceKind.TICKET if producer.by_hand else EvidenceKind.DOCUMENT) or producer.evidence
    # A correlation that the whole activity rests on is not lifted by an edge's own note.
    cited += tuple(item for item in producer.evidence if item.kind in CORRELATIONS and item not in cited)
    correlation = next((item.kind.value for item in cited if item.kind in CORRELATIONS), None)
    usual = "inferred" if correlation or entry["rule"] else "manual" if producer.by_hand else "declared"
    method = CaptureMethod(entry["method"] or usual)
    inferred = method is CaptureMethod.INFERRED
    return LineageAssertion(
        produced_by=producer.iri,
        source=source,
        target=target,
        granularity=grain_of(source, target),
        capture_method=method,
        confidence=Confidence(entry["confidence"] or _USUAL_CONFIDENCE[method]),
        evidence=cited,
        captured_by=producer.source if isinstance(producer.source, Software) else THIS_PROGRAM,
        not_before=producer.not_before,
        occurred_at=producer.occurred_at,
        dependency_mode=Mode.INDIRECT if inferred and not entry["mode"] else mode(entry),
        subtype=Subtype(entry["subtype"] or Subtype.UNSPECIFIED),
        masking=entry["masking"],
        relation=Relation.CORRECTS if entry["corrects"] else Relation.DEPENDS_ON,
        manual=producer.by_hand or method is CaptureMethod.MANUAL,
        logic_digest=producer.logic_digest,
        inference_rule=(entry["rule"] or correlation) if inferred else None,
        supersedes=tuple(map(Id, entry.names("supersedes"))),
    )


def mode(entry: Entry) -> Mode:
    """A subtype belongs to one mode, and so implies it."""
    if entry["mode"] or entry["subtype"] in (None, Subtype.UNSPECIFIED):
        return Mode(entry["mode"] or Mode.UNSPECIFIED)
    return Mode.DIRECT if entry["subtype"] in _DIRECT else Mode.INDIRECT


def add_edges(out: Gathered, stated: Iterable[tuple[Entry, Producer]]) -> None:
    """The edges of one family. One that several documents state is one edge, and cites the shortest of them.

    A file grows as a run goes on, so the shortest was there first, and the edge keeps its id.
    """
    stated = list(stated)
    documents = {entry.document.digest: entry.document for entry, _ in stated}
    sizes = {digest: len(json.dumps(content(document.body))) for digest, document in documents.items()}
    first: dict[Id, str] = {}
    for entry, producer in sorted(stated, key=lambda pair: (sizes[pair[0].document.digest], pair[0].document.digest)):
        edge = assertion(entry, producer)
        digest = first.setdefault(edge.iri, entry.document.digest)
        edge = replace(edge, evidence=tuple(_read_from(cited, digest) for cited in edge.evidence))
        out.add(entry, edge)
        for earlier in edge.supersedes:
            source = producer.source or THIS_PROGRAM
            out.add(entry, StateChange(earlier, AssertionState.SUPERSEDED, source, occurred_at=edge.occurred_at))
        if edge.source.dataset != edge.target.dataset:
            # The rule against a made-up upstream names the boundary, and it is this line that must change.
            out.locate(BoundaryNode(edge.target.dataset, Cause.OTHER).iri, entry)


def _read_from(cited: Evidence, digest: str) -> Evidence:
    """A run's report is the document itself. A ticket is only cited in it, and may have a digest of its own."""
    if cited.kind is EvidenceKind.RUN_REPORT and cited.digest is None:
        return replace(cited, digest=digest)
    return replace(cited, also_read=(digest,))
