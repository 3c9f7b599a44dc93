"""A PROV-O document as one harvest, whose assertions are declared and cite the document."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from kg.model.assertions import EvidencedActivity, LineageAssertion
from kg.model.codes import ActivityKind, CaptureMethod, Confidence, EvidenceKind
from kg.model.documents import Document
from kg.model.references import THIS_PROGRAM, Agent, DatasetReference, Evidence
from kg.model.times import parse_time
from kg.sources.facts import Edge, Facts, Link, Place
from kg.sources.prov.reading import KIND, read, recognises
from kg.sources.reading import Format, Importer

_HARVESTER = Agent("lineage-kg PROV importer")
# Every store must derive the same records from one document, so the clock cannot date it. `recordedAt` has the clock.
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


def facts_of(documents: Sequence[Document], _context: Sequence[Document]) -> Facts:
    facts = Facts()
    for document in documents:
        body = document.body
        time = parse_time(body["time"]) if body["time"] else _UNDATED
        dated = "dated by the latest time in it" if body["time"] else "undated"
        evidence = (Evidence(EvidenceKind.DOCUMENT, f"{body['file']} (PROV-O, {dated})", document.digest),)
        name = f"prov-{document.digest.removeprefix('sha256:')[:24]}"
        harvest = EvidencedActivity(name, ActivityKind.HARVEST, _HARVESTER, time, evidence)
        facts.add(harvest, place=Place(document.source))
        for pair in body["pairs"]:
            source, target = (DatasetReference(body["namespace"], name).at() for name in pair)
            how = CaptureMethod.DECLARED, Confidence.LOW, evidence, THIS_PROGRAM
            facts.add(Edge(harvest.iri, Link(source, target), *how, time), place=Place(document.source))
    return facts


def scrub(document: Document, edge: LineageAssertion, _shared: bool) -> Document:
    erased = [edge.source.dataset.name, edge.target.dataset.name]
    if document.digest not in edge.cited_digests:
        return document
    return replace(document, body={**document.body, "pairs": [p for p in document.body["pairs"] if p != erased]})


IMPORTER = Importer([Format(recognises, read)], {KIND}, facts_of, scrub)
