"""The assertion plane: what was derived from what, and who says so."""

from dataclasses import dataclass, field
from datetime import datetime

from kg.model.codes import (
    Absence,
    ActivityKind,
    AssertionState,
    CaptureMethod,
    Cause,
    Confidence,
    Granularity,
    Mode,
    Relation,
    Subtype,
)
from kg.model.digests import Id
from kg.model.manifests import Pin
from kg.model.record import UNREPORTED, Record
from kg.model.references import Agent, DatasetReference, Endpoint, Evidence, Software


@dataclass(frozen=True, kw_only=True)
class LineageAssertion(Record):
    KIND = "assertion"
    KEY = (
        "produced_by",
        "source",
        "target",
        "granularity",
        "capture_method",
        "evidence",
        "dependency_mode",
        "subtype",
    )
    produced_by: Id
    source: Endpoint
    target: Endpoint
    granularity: Granularity
    capture_method: CaptureMethod
    confidence: Confidence
    evidence: tuple[Evidence, ...]
    captured_by: Software
    occurred_at: datetime
    not_before: datetime | None = None
    dependency_mode: Mode = Mode.UNSPECIFIED
    subtype: Subtype = Subtype.UNSPECIFIED
    masking: bool | None = field(default=None, metadata=UNREPORTED)
    relation: Relation = Relation.DEPENDS_ON
    manual: bool = False
    logic_digest: str | None = None
    inference_rule: str | None = None


def grain_of(source: Endpoint, target: Endpoint) -> Granularity:
    """The only granularity that these two ends can fit."""
    if source.field_name is not None or target.field_name is not None:
        return Granularity.FIELD
    return Granularity.PARTITION if source.partition or target.partition else Granularity.DATASET


@dataclass(frozen=True)
class StateChange(Record):
    KIND = "change"
    changes: Id
    state: AssertionState
    reported_by: Software | Agent
    reason: str | None = None
    evidence: tuple[Evidence, ...] = ()
    occurred_at: datetime | None = None


@dataclass(frozen=True)
class ManifestFragment(Record):
    KIND = "fragment"
    reason: str
    pin: Pin = field(default_factory=Pin)


@dataclass(frozen=True)
class EvidencedActivity(Record):
    KIND = "activity"
    KEY = ("id",)
    id: str
    kind: ActivityKind
    agent: Agent
    occurred_at: datetime
    evidence: tuple[Evidence, ...]
    in_run: Absence = Absence.NONE
    step: str | None = None
    fragment: ManifestFragment | None = None
    control: str | None = None


@dataclass(frozen=True)
class CaptureGap(Record):
    KIND = "capture-gap"
    produced_by: Id
    cause: Cause
    reason: str
    upstream_of: tuple[DatasetReference, ...] = ()
    downstream_of: tuple[DatasetReference, ...] = ()
