"""Authored edges. Where an entry does not say, an edge claims the least that its producer allows."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from kg.model.assertions import StateChange
from kg.model.codes import AssertionState, CaptureMethod, Cause, Confidence, EvidenceKind, Mode, Relation, Subtype
from kg.model.datasets import BoundaryNode
from kg.model.digests import Id, mint
from kg.model.references import THIS_PROGRAM, Agent, Evidence, Software
from kg.sources.authored.completion import CORRELATIONS
from kg.sources.authored.documents import content
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.references import endpoint, evidence
from kg.sources.facts import Edge, Link, Mention

_USUAL_CONFIDENCE = {
    CaptureMethod.OBSERVED: Confidence.MEDIUM,
    CaptureMethod.PARSED: Confidence.LOW,
    CaptureMethod.MANUAL: Confidence.MEDIUM,
    CaptureMethod.DECLARED: Confidence.LOW,
    CaptureMethod.INFERRED: Confidence.LOWEST,
}


class Producer(NamedTuple):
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


def edge_of(entry: Entry, producer: Producer) -> Edge:
    cited = evidence(entry, EvidenceKind.TICKET if producer.by_hand else EvidenceKind.DOCUMENT) or producer.evidence
    # A correlation that the whole activity rests on is not lifted by an edge's own note.
    cited += tuple(item for item in producer.evidence if item.kind in CORRELATIONS and item not in cited)
    correlation = next((item.kind.value for item in cited if item.kind in CORRELATIONS), None)
    usual = "inferred" if correlation or entry["rule"] else "manual" if producer.by_hand else "declared"
    method = CaptureMethod(entry["method"] or usual)
    inferred = method is CaptureMethod.INFERRED
    link = link_of(entry)
    return Edge(
        producer.iri,
        link._replace(mode=Mode.INDIRECT) if inferred and not entry["mode"] else link,
        method,
        Confidence(entry["confidence"] or _USUAL_CONFIDENCE[method]),
        cited,
        captured_by=producer.source if isinstance(producer.source, Software) else THIS_PROGRAM,
        occurred_at=producer.occurred_at,
        not_before=producer.not_before,
        logic_digest=producer.logic_digest,
        inference_rule=(entry["rule"] or correlation) if inferred else None,
        relation=Relation.CORRECTS if entry["corrects"] else Relation.DEPENDS_ON,
        manual=producer.by_hand or method is CaptureMethod.MANUAL,
        supersedes=tuple(map(Id, entry.names("supersedes"))),
    )


def link_of(entry: Entry) -> Link:
    """A subtype belongs to one mode, and so implies it."""
    subtype = Subtype(entry["subtype"] or Subtype.UNSPECIFIED)
    ends = endpoint(entry.part("source")), endpoint(entry.part("target"))
    return Link(*ends, Mode(entry["mode"] or subtype.mode), subtype, entry["masking"])


def add_edges(out: Gathered, stated: Iterable[tuple[Entry, Producer]]) -> None:
    """The edges of one family. One that several documents state is one edge, and cites the shortest of them.

    A file grows as a run goes on, so the shortest was there first, and the edge keeps its id.
    """
    stated = list(stated)
    documents = {entry.document.digest: entry.document for entry, _ in stated}
    sizes = {digest: len(json.dumps(content(document.body))) for digest, document in documents.items()}
    first: dict[object, str] = {}
    for entry, producer in sorted(stated, key=lambda pair: (sizes[pair[0].document.digest], pair[0].document.digest)):
        edge = edge_of(entry, producer)
        cites = sorted(cited.iri for cited in edge.evidence)
        identity = producer.iri, edge.link._replace(masking=None), edge.capture_method, *cites
        digest = first.setdefault(identity, entry.document.digest)
        edge = edge._replace(evidence=tuple(_read_from(cited, digest) for cited in edge.evidence))
        out.add(entry, edge)
        for earlier in edge.supersedes:
            source = producer.source or THIS_PROGRAM
            out.add(entry, StateChange(earlier, AssertionState.SUPERSEDED, source, occurred_at=edge.occurred_at))
        if edge.link.source.dataset != edge.link.target.dataset:
            # The gate refuses an edge into a boundary by naming the boundary, but it is the edge that must change.
            out.add(entry, Mention(BoundaryNode(edge.link.target.dataset, Cause.OTHER).iri))


def _read_from(cited: Evidence, digest: str) -> Evidence:
    """A run's report is the document itself. A ticket is only cited in it, and may have a digest of its own."""
    if cited.kind is EvidenceKind.RUN_REPORT and cited.digest is None:
        return replace(cited, digest=digest)
    return replace(cited, also_read=(digest,))
