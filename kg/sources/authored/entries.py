"""Stored documents as the importer reads them, and the facts that it gathers from them."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from kg.model.documents import Document
from kg.model.findings import BAD_INPUT, Finding, Severity
from kg.model.times import parse_moment, parse_time
from kg.sources.authored.documents import content
from kg.sources.authored.grammar import LINE
from kg.sources.facts import Fact, Facts, Place

UNDATED = datetime.min.replace(tzinfo=UTC)


class Entry(dict[str, Any]):
    """An item, or a part of one. A key that was left out reads as None, and so reaches the gate as missing."""

    def __init__(self, values: dict[str, Any], document: Document) -> None:
        super().__init__(values)
        self.document = document

    @classmethod
    def of(cls, document: Document) -> "Entry":
        return cls(document.body["item"], document)

    def __missing__(self, key: str) -> None:
        return None

    @property
    def section(self) -> str:
        return str(self.document.body["section"])

    @property
    def place(self) -> tuple[str | None, int | None]:
        return self.document.source, self[LINE] or self.document.line

    def part(self, key: str) -> "Entry":
        return Entry(self[key] or {}, self.document)

    def each(self, key: str) -> list["Entry"]:
        return [Entry(values, self.document) for values in self[key] or ()]

    def names(self, key: str) -> tuple[str, ...]:
        return tuple(sorted(set(self[key] or ())))

    def start_of(self, key: str) -> Any:
        """A time. A bare date is the first instant of that day."""
        return self[key] and parse_time(self[key])

    def end_of(self, key: str) -> Any:
        """A time. A bare date is the last instant of that day."""
        return self[key] and parse_moment(self[key])


class Gathered:
    def __init__(self) -> None:
        self.facts = Facts()

    def add(self, entry: Entry, *facts: Fact) -> None:
        """The gate's findings on what comes of these facts will point at the entry."""
        self.facts.add(*facts, place=Place(*entry.place, entry.document.digest))

    def report(self, severity: Severity, rule: str, message: str, entry: Entry, focus: str | None = None) -> None:
        self.facts.add(Finding(rule, severity, message, focus, *entry.place))

    def check_agreement(self, entries: Sequence[Entry], keys: Sequence[str], rule: str, mend: str) -> None:
        """Refuse entries on one thing that give one key two values, where the records could not show it."""
        for key in keys:
            giving = [entry for entry in entries if key in entry]
            other = next((entry for entry in giving if content(entry[key]) != content(giving[0][key])), None)
            for entry in (giving[0], other) if other else ():
                self.report(Severity.VIOLATION, rule, f"Two entries give a different {key}. {mend}", entry)

    def latest(self, entries: Sequence[Entry], keys: Sequence[str], when: Callable[[Entry], Any]) -> Entry:
        """One entry with the latest value of each key. Arrival cannot break a tie, so a tie is refused."""
        ordered = sorted(entries, key=when)
        values: dict[str, Any] = {}
        for _, tied in groupby(ordered, key=when):
            same_time = list(tied)
            self.check_agreement(same_time, keys, BAD_INPUT, "Give the newer one a later date, or a time.")
            for entry in same_time:
                values |= entry
        return Entry(values, ordered[-1].document)


def dated(entry: Entry) -> datetime:
    return entry.end_of("date") or UNDATED
