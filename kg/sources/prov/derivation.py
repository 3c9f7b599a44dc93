"""A PROV-O document as one harvest, whose assertions are declared and cite the document."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from kg.model.assertions import EvidencedActivity, LineageAssertion
from kg.model.codes import ActivityKind, CaptureMethod, Confidence, EvidenceKind, Granularity
from kg.model.documents import Derived, Document
from kg.model.references import THIS_PROGRAM, Agent, DatasetReference, Evidence
from kg.model.times import parse_time

_HARVESTER = Agent("lineage-kg PROV importer")
# Every store must derive the same records from one document, so the clock cannot date it. `recordedAt` has the clock.
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


def derive(documents: Sequence[Document], _context: Sequence[Document]) -> Derived:
    derived = Derived()
    for document in documents:
        body = document.body
        time = parse_time(body["time"]) if body["time"] else _UNDATED
        dated = "dated by the latest time in it" if body["time"] else "undated"
        evidence = (Evidence(EvidenceKind.DOCUMENT, f"{body['file']} (PROV-O, {dated})", document.digest),)
        name = f"prov-{document.digest.removeprefix('sha256:')[:24]}"
        harvest = EvidencedActivity(name, ActivityKind.HARVEST, _HARVESTER, time, evidence)
        edges = [
            LineageAssertion(
                produced_by=harvest.iri,
                source=DatasetReference(body["namespace"], source).at(),
                target=DatasetReference(body["namespace"], target).at(),
                granularity=Granularity.DATASET,
                capture_method=CaptureMethod.DECLARED,
                confidence=Confidence.LOW,
                evidence=evidence,
                captured_by=THIS_PROGRAM,
                occurred_at=time,
            )
            for source, target in body["pairs"]
        ]
        derived.records += [harvest, *edges]
        derived.origins |= {record.iri: (document.source, None) for record in (harvest, *edges)}
    return derived


def scrub(document: Document, edge: LineageAssertion, _shared: bool) -> Document:
    erased = [edge.source.dataset.name, edge.target.dataset.name]
    if document.digest not in edge.cited_digests:
        return document
    return replace(document, body={**document.body, "pairs": [p for p in document.body["pairs"] if p != erased]})
