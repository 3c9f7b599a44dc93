"""A PROV-O or DCAT document as one harvest. Its assertions and catalog entries cite the document."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from kg.model.assertions import EvidencedActivity, LineageAssertion
from kg.model.codes import ActivityKind, CaptureMethod, Confidence, EvidenceKind, Mode
from kg.model.datasets import CatalogEntry, Party
from kg.model.documents import Document
from kg.model.references import THIS_PROGRAM, Agent, DatasetReference, Endpoint, Evidence
from kg.model.text import Text
from kg.model.times import parse_time
from kg.sources.facts import Edge, Fact, Facts, Link, Place
from kg.sources.prov.ends import StoredEnd, restored
from kg.sources.prov.reading import KIND, read, recognises
from kg.sources.reading import Format, Importer

_HARVESTER = Agent("lineage-kg PROV importer")
# Every store must derive the same records from one document, so the clock cannot date it. `recordedAt` has the clock.
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
_MET = Evidence(EvidenceKind.CO_OCCURRENCE, "an activity used the one, and generated the other")


def facts_of(documents: Sequence[Document], _context: Sequence[Document]) -> Facts:
    facts = Facts()
    for document in documents:
        facts.add(*_harvest(document), place=Place(document.source))
    return facts


def _harvest(document: Document) -> Iterator[Fact]:
    """A document that an earlier release stored has pairs alone."""
    body = document.body
    time = parse_time(body["time"]) if body["time"] else _UNDATED
    dated = "dated by the latest time in it" if body["time"] else "undated"
    evidence = (Evidence(EvidenceKind.DOCUMENT, f"{body['file']} (PROV-O, {dated})", document.digest),)
    name = f"prov-{document.digest.removeprefix('sha256:')[:24]}"
    harvest = EvidencedActivity(name, ActivityKind.HARVEST, _HARVESTER, time, evidence)
    yield harvest
    for pair in body["pairs"]:
        source, target = _ends(document, pair)
        # The model has one edge from a column to a whole table: the column steers it.
        steers = source.field_name is not None and target.field_name is None
        link = Link(source, target, Mode.INDIRECT if steers else Mode.UNSPECIFIED)
        yield Edge(harvest.iri, link, CaptureMethod.DECLARED, Confidence.LOW, evidence, THIS_PROGRAM, time)
    for pair in body.get("leads", ()):
        how = CaptureMethod.INFERRED, Confidence.LOWEST, (*evidence, _MET), THIS_PROGRAM
        yield Edge(harvest.iri, Link(*_ends(document, pair), Mode.INDIRECT), *how, time, inference_rule=_MET.kind.value)
    for end, said in body.get("datasets", ()):
        dataset = restored(end, body["namespace"]).dataset
        yield _entry(dataset, {"time": body["time"], **said}, harvest) if said else dataset


def _ends(document: Document, pair: Sequence[StoredEnd]) -> tuple[Endpoint, Endpoint]:
    source, target = (restored(end, document.body["namespace"]) for end in pair)
    return source, target


def _entry(dataset: DatasetReference, said: Mapping[str, Any], harvest: EvidencedActivity) -> CatalogEntry:
    def texts(key: str) -> tuple[Text, ...]:
        return tuple(Text(*text) for text in said.get(key, ()))

    def parties(key: str) -> tuple[Party, ...]:
        found = (Party(p.get("name"), p.get("id"), tuple(p.get("locator", ()))) for p in said.get(key, ()))
        return tuple(dict.fromkeys(found))

    return CatalogEntry(
        dataset,
        harvest.agent,
        parse_time(said["time"]) if said["time"] else None,
        title=texts("title"),
        description=texts("description"),
        keyword=texts("keyword"),
        identifier=tuple(said.get("identifier", ())),
        publisher=parties("publisher"),
        contact=parties("contact"),
        owner=tuple(said.get("owner", ())),
        produced_by=harvest.iri,
        evidence=harvest.evidence,
    )


def scrub(document: Document, edge: LineageAssertion, _shared: bool) -> Document:
    if document.digest not in edge.cited_digests:
        return document
    key, erased = "leads" if edge.inference_rule else "pairs", (edge.source.iri, edge.target.iri)
    kept = [pair for pair in document.body.get(key, ()) if tuple(end.iri for end in _ends(document, pair)) != erased]
    return replace(document, body={**document.body, key: kept})


IMPORTER = Importer([Format(recognises, read)], {KIND}, facts_of, scrub)
