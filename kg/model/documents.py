"""What the journal keeps of an input, and what importers make of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from kg.model.edgesets import ungrouped
from kg.model.findings import Finding
from kg.model.record import Record

COPY = "copy"
"""The kind of a document that holds another store's records, as N-Triples. No importer derives anything from it."""
LOG_SPAN = "log-span:"
"""Begins the key of a document which says that its file has every write of some span of time."""
ROUTINE = "routine:"
"""Begins the name of a resource that is a stored routine. See `kg/journal/routines.py`."""
LEADS_TO, COMES_FROM = ">", "<"
"""These join two such names, where a table was renamed."""


@dataclass(frozen=True)
class Document:
    """One event or authored document, redacted. Records can always be derived from these again."""

    kind: str
    """Which importer reads it."""
    digest: str
    """Of the content before redaction. Two documents with one digest are one document."""
    body: Mapping[str, Any]
    keys: tuple[str, ...]
    """Documents that share a key, directly or through others, are a family, and are derived together."""
    source: str | None = None
    line: int | None = None
    whole: bool = False
    """True if all the documents of its file land together, or none does."""
    reads: tuple[str, ...] = ()
    offers: tuple[str, ...] = ()
    """A family that reads a resource is shown the documents that offer it, and is derived anew when those change.

    An offer may be `resource#version`. Documents with the same version say the same, so a reader is shown one of them.
    """
    ties: tuple[str, ...] = ()
    """Further names by which the journal finds it. Unlike keys, they join no families."""


@dataclass
class Derived:
    """All that one family of documents says."""

    own: list[Record] = field(default_factory=list)
    bundles: dict[str, Callable[[], Iterable[Record]]] = field(default_factory=dict)
    """Records that other families may give too, by a digest of their facts. They are built only if they are new."""
    findings: list[Finding] = field(default_factory=list)
    origins: dict[str, tuple[str | None, int | None]] = field(default_factory=dict)
    """The file and line behind a record's IRI, for the gate's findings."""
    origins_in: dict[str, dict[str, tuple[str | None, int | None]]] = field(default_factory=dict)
    """The same by document digest, where several state one record. The newest document is the one to mend."""

    @property
    def records(self) -> list[Record]:
        """All of them, with each group of assertions and each list of columns spelled out."""
        return list(ungrouped(chain(self.own, *(records() for records in self.bundles.values()))))


WORK = "work:"
"""The start of the resources by which a log finds the attempts that it may belong to. Journals hold them."""


def reporting_key(document: Document) -> str | None:
    """The key that a report of some work which a log can find shares with the other reports of that work."""
    is_found = document.keys[0].startswith("run:") and any(offer.startswith(WORK) for offer in document.offers)
    return document.keys[0] if is_found else None
