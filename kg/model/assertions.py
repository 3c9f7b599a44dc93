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
from kg.model.digests import Id, mint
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
    supersedes: tuple[Id, ...] = ()

    @property
    def cited_digests(self) -> set[str]:
        """Those of the documents that its evidence was read from."""
        return {digest for cited in self.evidence for digest in (cited.digest, *cited.also_read) if digest}


def hop_iri(edge: LineageAssertion) -> str:
    """What an assertion shares with its repeats by other producer events, on other snapshots."""
    ends = [edge.source.unpinned().iri, edge.target.unpinned().iri]
    character = [edge.granularity, edge.dependency_mode, edge.subtype, edge.capture_method]
    return mint("hop", [*ends, *character, edge.masking, edge.manual])


def carries_values(mode: Mode, inference_rule: str | None) -> bool:
    """Whether values may flow along an edge. An inferred edge is never marked direct, so they may."""
    return mode is not Mode.INDIRECT or bool(inference_rule)


def grain_of(source: Endpoint, target: Endpoint) -> Granularity:
    """The only granularity that these two ends can fit."""
    if source.field_name is not None or target.field_name is not None:
        return Granularity.FIELD
    return Granularity.PARTITION if source.partition or target.partition else Granularity.DATASET


@dataclass(frozen=True)
class StateChange(Record):
    KIND = "change"
    KEY = ("changes", "state", "reported_by", "reason", "evidence", "occurred_at")
    changes: Id
    state: AssertionState
    reported_by: Software | Agent
    reason: str | None = None
    evidence: tuple[Evidence, ...] = ()
    occurred_at: datetime | None = None
    authenticated_by: str | None = None
    """`token` or `proxy`, if a server checked the agent's name. Any other agent is self-declared."""


@dataclass(frozen=True)
class Tombstone(Record):
    """It takes the IRI of the assertion that it stands for."""

    KIND = "assertion"
    source_dataset: DatasetReference
    target_dataset: DatasetReference
    relation: Relation
    occurred_at: datetime

    @classmethod
    def of(cls, edge: LineageAssertion) -> "Tombstone":
        return cls(edge.source.dataset, edge.target.dataset, edge.relation, edge.occurred_at).named(edge.iri)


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
    KEY = ("produced_by", "cause", "reason", "upstream_of", "downstream_of")
    produced_by: Id
    cause: Cause
    reason: str
    upstream_of: tuple[DatasetReference, ...] = ()
    downstream_of: tuple[DatasetReference, ...] = ()
    column_name: tuple[str, ...] = ()
    """Where given, only these columns of the written dataset are in doubt. The reason names them too."""
    without_input: bool | None = None
    """The only thing amiss is that the datasets were written, and no edge leads into them."""
    may_write_any: bool | None = None
    """The unseen code may also have written datasets that nobody named."""
    may_move_tables: bool | None = None
    """The code renames a schema or a database, so a table may go on under its last name in another."""


@dataclass(frozen=True)
class Disagreement(Record):
    """A column edge on which a producer's facet and our parse of the SQL differ. It is no assertion."""

    KIND = "disagreement"
    produced_by: Id
    disputed_source: Endpoint | None
    disputed_target: Endpoint
    reported_by: Software
    """Who has the edge: the producer, or this program."""
    reason: str
    name: str | None = None
    """The source as the facet spells it, where the SQL reads no such table. It must not become a dataset."""
