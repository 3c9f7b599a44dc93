"""What is claimed about datasets: other names, tags, owners, titles, and where sight ends."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from kg.model.codes import AliasKind, Cause, DescriptionKind, IdentifierKind
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.record import Record
from kg.model.references import Agent, DatasetReference, Endpoint, Evidence, Setting, Software
from kg.model.text import Text

_VERSION = re.compile(r"v?\d+(\.\d+)+[\w.-]*")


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
    KEY = ("describes", "kind", "reported_by", "occurred_at", "owner", "tagging")
    describes: DatasetReference
    kind: DescriptionKind
    reported_by: Software | Agent
    occurred_at: datetime | None = None
    owner: tuple[str, ...] = ()
    tagging: tuple[Tagging, ...] = ()
    column_order: tuple[str, ...] = ()
    """One for each list of columns that the reporter has given."""
    speaks_for: tuple[Software, ...] = ()
    """The projects in whose name it also counts."""

    def implied(self) -> Iterator["Description | CatalogEntry"]:
        """What it says in those names. A project's tags come with all else that it says, and so end the rest."""
        for project in (project for project in self.speaks_for if isinstance(project, Software)):
            yield replace(self, reported_by=project, speaks_for=())
            if self.kind is DescriptionKind.TAGS:
                yield Description(self.describes, DescriptionKind.OWNERSHIP, project, self.occurred_at)
                yield CatalogEntry(self.describes, project, self.occurred_at)


def _of_kind(kind: DescriptionKind, descriptions: Iterable[Description]) -> list[Description]:
    said = (each for description in descriptions for each in (description, *description.implied()))
    return [each for each in said if isinstance(each, Description) and each.kind is kind]


def standing_owners(descriptions: Iterable[Description]) -> dict[DatasetReference, set[str]]:
    """For each dataset that was ever given an owner, those that a program last named, and those that an agent last did.

    A report that names nobody ends only the owners that its own reporter gave. Reports of one time add up.
    """
    reports = _of_kind(DescriptionKind.OWNERSHIP, descriptions)
    empty = grouped((r for r in reports if not r.owner), lambda r: (r.describes, _unversioned(r.reported_by)))
    naming = grouped((r for r in reports if r.owner), lambda r: (r.describes, r.reported_by.KIND))
    owners: dict[DatasetReference, set[str]] = {}
    for (dataset, _), series in naming.items():
        last = max(map(_seconds, series))
        latest = [report for report in series if _seconds(report) == last]
        ended = (r for r in latest if any(_seconds(e) > last for e in empty[dataset, _unversioned(r.reported_by)]))
        named = {owner for report in latest for owner in report.owner}
        owners.setdefault(dataset, set()).update(named.difference(*(report.owner for report in ended)))
    return owners


def _seconds(description: Description) -> float:
    """A description without a time is the oldest."""
    return description.occurred_at.timestamp() if description.occurred_at else -math.inf


def standing_taggings(descriptions: Iterable[Description]) -> Iterator[tuple[DatasetReference, Tagging]]:
    """The tags that each reporter last gave each dataset. A reporter can take off only its own tags."""
    for dataset, series in tag_series(descriptions):
        last = max(filter(None, (description.occurred_at for description in series)), default=None)
        yield from ((dataset, tagging) for d in series if d.occurred_at in (last, None) for tagging in d.tagging)


def tag_series(descriptions: Iterable[Description]) -> Iterator[tuple[DatasetReference, list[Description]]]:
    """All that each reporter has said of each dataset's tags."""
    of_tags = _of_kind(DescriptionKind.TAGS, descriptions)
    by_reporter = grouped(of_tags, lambda d: (d.describes, _unversioned(d.reported_by)))
    return ((dataset, series) for (dataset, _), series in by_reporter.items())


def _unversioned(reporter: Software | Agent) -> tuple[str, str]:
    """A program chooses its own name, and is no steward by taking a steward's."""
    return reporter.KIND, _VERSION.sub("", reporter.name) if isinstance(reporter, Software) else reporter.name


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

    @classmethod
    def saying(cls, description: str, dataset: DatasetReference, by: Software, at: datetime) -> "CatalogEntry":
        """A producer's entry. With an empty description, it ends that producer's earlier one."""
        return cls(dataset, by, at, description=(Text(description),) if description else ())


def current_entries(entries: Iterable[CatalogEntry]) -> list[CatalogEntry]:
    """A producer's later entry ends its earlier one. Harvests may be of different catalogs, so they all stay."""
    by_source = grouped(entries, lambda entry: (entry.describes, entry.produced_by or entry.reported_by.name))
    return [entry for same in by_source.values() for entry in latest_entries(same)]


def latest_entries(entries: Sequence[CatalogEntry]) -> list[CatalogEntry]:
    """An entry without a time is the oldest."""
    last = max(filter(None, (entry.occurred_at for entry in entries)), default=None)
    return [entry for entry in entries if entry.occurred_at == last]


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
