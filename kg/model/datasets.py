"""What is claimed about datasets: other names, tags, owners, titles, and where sight ends."""

from dataclasses import dataclass
from datetime import datetime

from kg.model.codes import AliasKind, Cause, DescriptionKind, IdentifierKind
from kg.model.digests import Id
from kg.model.record import Record
from kg.model.references import Agent, DatasetReference, Endpoint, Evidence, Setting, Software
from kg.model.text import Text


@dataclass(frozen=True)
class Alias(Record):
    KIND = "alias"
    alias: DatasetReference
    alias_of: DatasetReference
    kind: AliasKind
    reported_by: Software | Agent
    evidence: tuple[Evidence, ...] = ()
    occurred_at: datetime | None = None


@dataclass(frozen=True)
class Tagging(Record):
    """A tag on a dataset or on one of its fields."""

    KIND = "tagging"
    tags: Endpoint
    tag: Setting


@dataclass(frozen=True)
class Description(Record):
    KIND = "description"
    describes: DatasetReference
    kind: DescriptionKind
    reported_by: Software | Agent
    occurred_at: datetime | None = None
    owner: tuple[str, ...] = ()
    tagging: tuple[Tagging, ...] = ()


@dataclass(frozen=True)
class Party(Record):
    """A publisher or a contact."""

    KIND = "party"
    name: str | None = None
    id: str | None = None
    """Its IRI in the catalog that gave it."""
    locator: tuple[str, ...] = ()
    """Mail addresses, telephone numbers and pages, as IRIs."""


@dataclass(frozen=True)
class CatalogEntry(Record):
    """What a catalog or a producer says of a dataset in words."""

    KIND = "entry"
    describes: DatasetReference
    reported_by: Software | Agent
    occurred_at: datetime | None = None
    title: tuple[Text, ...] = ()
    description: tuple[Text, ...] = ()
    keyword: tuple[Text, ...] = ()
    identifier: tuple[str, ...] = ()
    publisher: tuple[Party, ...] = ()
    contact: tuple[Party, ...] = ()
    owner: tuple[str, ...] = ()
    produced_by: Id | None = None
    """The harvest that declares it."""
    evidence: tuple[Evidence, ...] = ()


@dataclass(frozen=True)
class BoundaryNode(Record):
    KIND = "boundary"
    KEY = ("bounds",)
    bounds: DatasetReference
    cause: Cause
    reason: str | None = None
    id: str | None = None
    kind: IdentifierKind | None = None
    agent: Agent | None = None
    occurred_at: datetime | None = None


@dataclass(frozen=True)
class Resolution(Record):
    KIND = "resolution"
    resolves: Id
    resolved_by: Id
