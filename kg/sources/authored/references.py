"""The datasets, agents, evidence and codes that entries name."""

from enum import StrEnum
from typing import Any

from kg.model.codes import EvidenceKind
from kg.model.references import Agent, DatasetReference, Endpoint, Evidence, Interval, Software
from kg.sources.authored.entries import Entry


def code(text: str | None, *schemes: type[StrEnum]) -> Any:
    """A word that is in none of the code lists stays as it is, for the gate to refuse."""
    return next((member for scheme in schemes for member in scheme if member == text), text)


def dataset(entry: Entry) -> DatasetReference:
    return DatasetReference(entry["namespace"], entry["dataset"])


def datasets(entry: Entry, key: str) -> tuple[DatasetReference, ...]:
    return tuple(dict.fromkeys(map(dataset, entry.each(key))))


def endpoint(entry: Entry) -> Endpoint:
    return dataset(entry).at(
        entry["snapshot"], entry["column"], partition=entry["partition"], field_id=entry["field_id"]
    )


def interval(entry: Entry) -> Interval | None:
    return Interval(entry.start_of("start"), entry.end_of("end")) if entry else None


def agent(entry: Entry) -> Any:
    return entry["agent"] and Agent(entry["agent"])


def reporter(entry: Entry) -> Any:
    return Software(entry["reported_by"]) if entry["reported_by"] else agent(entry)


def evidence(entry: Entry, usual: EvidenceKind = EvidenceKind.DOCUMENT) -> tuple[Evidence, ...]:
    return tuple(
        Evidence(EvidenceKind(cited["kind"] or usual), cited["name"], cited["digest"], cited["locator"])
        for cited in entry.each("evidence")
    )
