"""Takes an erased edge out of a stored document."""

from dataclasses import replace
from typing import Any

from kg.model.assertions import LineageAssertion
from kg.model.digests import Id
from kg.model.documents import Document
from kg.model.runs import attempt_iri
from kg.sources.authored.activities import named_producer
from kg.sources.authored.documents import ACTIVITIES
from kg.sources.authored.edges import Producer, activity_iri, edge_of
from kg.sources.authored.entries import Entry
from kg.sources.authored.references import evidence


def scrub(document: Document, edge: LineageAssertion, _shared: bool) -> Document:
    """What an attempt or a correction read and wrote stays, since those are records of their own."""
    entry = Entry.of(document)
    item: dict[str, Any] = entry
    if entry.section == "runs" and entry["attempts"]:
        item = entry | {"attempts": [_without(a, attempt_iri(a["id"]), edge) for a in entry.each("attempts")]}
    elif entry.section in ACTIVITIES and entry["edges"]:
        item = _without(entry, activity_iri(entry["id"]), edge)
        if not item["edges"] and entry.section != "corrections":
            # It was there for this edge alone, so its evidence is the edge's own.
            item = {}
    elif entry.section == "edges" and entry and _states(entry, Entry({}, document), named_producer(entry), edge):
        item = {}
    return document if item == entry else replace(document, body={**document.body, "item": item})


def _without(owner: Entry, producer: Id, edge: LineageAssertion) -> dict[str, Any]:
    if not owner["edges"]:
        return dict(owner)
    return owner | {
        "edges": [dict(entry) for entry in owner.each("edges") if not _states(entry, owner, producer, edge)]
    }


def _states(entry: Entry, owner: Entry, producer: Id, edge: LineageAssertion) -> bool:
    """Whether an entry states the edge. Its evidence and method may differ, since a tombstone covers those too."""
    link = edge_of(entry, Producer(producer, None, edge.occurred_at, None, evidence(owner))).link
    stated = producer, link.source, link.target, link.mode, link.subtype
    return stated == (edge.produced_by, edge.source, edge.target, edge.dependency_mode, edge.subtype)
