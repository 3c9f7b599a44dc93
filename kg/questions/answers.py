"""The typed results that several questions share. Field names are the JSON keys."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from kg.model.codes import CaptureMethod, Cause, Confidence, EvidenceKind, Granularity, Mode, Subtype
from kg.model.references import DatasetReference, Endpoint, Evidence
from kg.model.results import OPTIONAL, Result


@dataclass(frozen=True)
class DatasetName(Result):
    namespace: str
    name: str

    @classmethod
    def of(cls, dataset: DatasetReference) -> "DatasetName":
        return cls(dataset.namespace, dataset.name)


@dataclass(frozen=True)
class Ref(Result):
    namespace: str
    name: str
    column: str | None = None
    snapshot: str | None = None
    partition: str | None = field(default=None, metadata=OPTIONAL)

    @classmethod
    def of(cls, endpoint: Endpoint, dataset: DatasetReference | None = None) -> "Ref":
        """`dataset` is the name to show, where an alias is preferred to the endpoint's own."""
        named = dataset or endpoint.dataset
        return Ref(named.namespace, named.name, endpoint.field_name, endpoint.snapshot, endpoint.partition)

    @property
    def order(self) -> tuple[str, ...]:
        return self.name, self.namespace, self.column or "", self.snapshot or "", self.partition or ""

    def __str__(self) -> str:
        parts = ((".", self.column), (" partition ", self.partition), (" @", self.snapshot))
        return self.name + "".join(mark + part for mark, part in parts if part is not None)


@dataclass(frozen=True)
class Citation(Result):
    kind: EvidenceKind
    name: str
    digest: str | None
    locator: str | None

    @classmethod
    def of(cls, evidence: Evidence) -> "Citation":
        return cls(evidence.kind, evidence.name, evidence.digest, evidence.locator)


@dataclass(frozen=True)
class Producer(Result):
    kind: Literal["attempt", "activity", "component"]
    id: str
    run: str | None
    task: str | None = None

    def __str__(self) -> str:
        return f"{self.task} (run {self.run})" if self.task and self.task != self.run else self.task or self.id


@dataclass(frozen=True)
class Edge(Result):
    """An assertion. An expected derivation has the status `intended`, and no method or confidence."""

    id: str
    source: Ref
    target: Ref
    granularity: Granularity
    mode: Mode
    subtype: Subtype
    masking: bool | None
    capture_method: CaptureMethod | None
    confidence: Confidence | None
    effective_confidence: Confidence | None
    manual: bool
    manual_upstream: bool
    status: str
    evidence: tuple[Citation, ...]
    produced_by: Producer
    inference_rule: str | None
    occurred_at: datetime | None
    unexplained_upstream: bool = field(default=False, kw_only=True)
    """It can have read what an unexplained write left. `manual_upstream` is then true too."""

    @property
    def order(self) -> tuple[object, ...]:
        character = self.mode, self.subtype, self.capture_method or ""
        return self.target.order, self.source.order, *character, str(self.occurred_at), self.id


@dataclass(frozen=True)
class Gap(Result):
    at: Ref
    cause: Cause
    reason: str
