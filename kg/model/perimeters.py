"""What an organisation vouches for, and the holes that it admits."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from kg.model.codes import Cause, Granularity, World
from kg.model.digests import Id
from kg.model.record import Record
from kg.model.references import Agent, DatasetReference, Endpoint, Interval


@dataclass(frozen=True)
class Perimeter(Record):
    KIND = "perimeter"
    KEY = ("id", "revision")
    id: str
    revision: int
    digest: str
    """Of the revision's whole content, its opaque segments included."""
    system: tuple[str, ...]
    granularity: tuple[Granularity, ...]
    world_assumption: World
    recognises: tuple[str, ...] = ()
    denominator: tuple[Endpoint, ...] = ()
    scope_run: Id | None = None
    scope_capturer: str | None = None
    scope_interval: Interval | None = None
    scope_component: tuple[str, ...] = ()
    agent: Agent | None = None
    occurred_at: datetime | None = None


@dataclass(frozen=True)
class StandingPerimeter(Record):
    """It closes nothing itself. Each completely captured run of its pipelines has a closed perimeter by it."""

    # Both classes share their ids and revisions, so that one name never stands for two perimeters.
    KIND, KEY = Perimeter.KIND, Perimeter.KEY
    id: str
    revision: int
    digest: str
    system: tuple[str, ...]
    granularity: tuple[Granularity, ...]
    issued_world: World
    closes_pipeline: tuple[str, ...]
    closes_from: datetime | None = None
    closes_until: datetime | None = None
    starts_empty: bool | None = None
    """The steward vouches that the tables which these pipelines write held nothing when the span began."""
    recognises: tuple[str, ...] = ()
    denominator: tuple[Endpoint, ...] = ()
    agent: Agent | None = None
    occurred_at: datetime | None = None


AnyPerimeter: TypeAlias = Perimeter | StandingPerimeter


@dataclass(frozen=True)
class OpaqueSegment(Record):
    KIND = "segment"
    in_perimeter: Id
    entry: tuple[DatasetReference, ...]
    exit: tuple[DatasetReference, ...]
    reason: str | None = None


@dataclass(frozen=True)
class Gap(Record):
    KIND = "gap"
    KEY = ("id",)
    id: str
    upstream_of: DatasetReference
    cause: Cause
    owner: str
    horizon: datetime | None = None
    reason: str | None = None
    occurred_at: datetime | None = None
    closed_at: datetime | None = None


@dataclass(frozen=True)
class Coverage(Record):
    KIND = "coverage"
    in_perimeter: Id
    covered: int
    out_of: int
    occurred_at: datetime
    agent: Agent | None = None
