"""The facts that sources give. `merge` joins those of one family, and `build` makes records of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from kg.model.assertions import EvidencedActivity
from kg.model.codes import CaptureMethod, Confidence, DefinitionState, Mode, Relation, RunKind, RunState, Subtype
from kg.model.definitions import component_iri, definition_iri
from kg.model.digests import Id
from kg.model.findings import Finding
from kg.model.manifests import PinItem, PinValue
from kg.model.record import Record
from kg.model.references import (
    Agent,
    Columns,
    DatasetReference,
    Endpoint,
    Evidence,
    Interval,
    Setting,
    Software,
    Unknown,
)
from kg.model.runs import attempt_iri, run_iri
from kg.sources.logged import Joined, Transaction
from kg.sources.work import Basis, Report, Work
from kg.sql.warehouse import Change, Flow


class Read(NamedTuple):
    by: Id
    endpoint: Endpoint
    digest: str | None = None
    role: str | None = None
    interval: Interval | None = None
    subset: str | None = None


class Write(NamedTuple):
    by: Id
    endpoint: Endpoint
    at: datetime
    status: Literal["done", "possible", "declared"] = "done"
    digest: str | None = None
    visibility: str | None = None
    rows: int | None = None
    bytes: int | None = None
    subset: str | None = None
    published: Sequence[tuple[datetime, str | None, str | None, str | None]] = ()
    """The time, version, digest and visibility of each publication."""
    change: Change | None = None
    """What it did, or may have done, to the earlier contents. None: the effect is unknown."""
    not_before: datetime | None = None
    ended: datetime | None = None
    """When the work that made it ended, if the output has a time of its own."""


class StatedChange(NamedTuple):
    """A change to a table that someone tells of, with no data seen to be written."""

    by: Id
    change: Change
    at: datetime
    version: str | None = None


class Link(NamedTuple):
    """That a source fed a target, and how."""

    source: Endpoint
    target: Endpoint
    mode: Mode = Mode.UNSPECIFIED
    subtype: Subtype = Subtype.UNSPECIFIED
    masking: bool | None = None
    basis: Basis = Basis.LISTED


class Edge(NamedTuple):
    """A link, with who made it and how it is known. The other fields go into the assertion under the same names."""

    produced_by: Id
    link: Link
    capture_method: CaptureMethod
    confidence: Confidence
    evidence: tuple[Evidence, ...]
    captured_by: Software
    occurred_at: datetime
    not_before: datetime | None = None
    logic_digest: str | None = None
    inference_rule: str | None = None
    relation: Relation = Relation.DEPENDS_ON
    manual: bool = False
    supersedes: tuple[Id, ...] = ()


PinEntry: TypeAlias = tuple[PinItem, PinValue | Read]


class PinFacts(NamedTuple):
    entries: Collection[PinEntry] = ()
    others: Unknown | None = None
    """Why the items that have no entry are not known."""


class Seal(NamedTuple):
    """The pin that a run began with."""

    run_id: str
    pin: PinFacts
    at: datetime | None
    shortfall: str | None = None
    """Why the run is no more than explainable, however complete the pin is."""


class Attestation(NamedTuple):
    """Pin items that became known after the seal."""

    run_id: str
    pin: PinFacts
    by: Software | Agent
    at: datetime
    evidence: tuple[Evidence, ...]


class Status(NamedTuple):
    state: RunState
    started: datetime | None
    ended: datetime | None


class Succession(NamedTuple):
    kind: RunKind | None = None
    predecessor: Id | Unknown | None = None
    inference_rule: str | None = None


@dataclass(eq=False)
class AttemptFacts:
    work: Work
    task: str
    index: int | None = None
    number: int = 0
    """Its place among the attempts of its task, or 0 where the source does not say."""
    external_id: str | None = None
    """An id that holds across the several ids under which one attempt can be reported."""
    component: str | None = None
    """The run's name for its task, where that is not `task`."""
    statements: list[Work] = field(default_factory=list)
    windows: Sequence[Work] = ()
    """The closed windows of a stream. Each becomes an attempt of its own."""
    verdict: Report | None = None
    """Another's report that overrides the attempt's own state."""
    status: Status | None = None
    """Given by a source that has itself weighed its reports."""

    @property
    def iri(self) -> Id:
        return attempt_iri(self.external_id or self.work.id)

    @property
    def keys(self) -> set[str]:
        """The ids by which another source may know this attempt."""
        return {self.work.id, self.external_id or self.work.id}


@dataclass(eq=False)
class RunFacts:
    work: Work
    attempts: list[AttemptFacts] = field(default_factory=list)
    seal: Seal | None = None
    pin_reports: list[tuple[Report, set[PinEntry]]] = field(default_factory=list)
    """The pin items that each report states. Those that are new become supplements."""
    task_reports: list[tuple[str, Report]] = field(default_factory=list)
    """What the run says became of a task, by the task's name, in order of time."""
    components: dict[str, Id] = field(default_factory=dict)
    succession: Succession = field(default_factory=Succession)
    started_by: Id | None = None
    other_ids: Collection[str] = ()
    owners: tuple[str, ...] = ()
    tags: tuple[Setting, ...] = ()
    status: Status | None = None
    """Given by a source that has itself weighed its reports."""

    @property
    def iri(self) -> Id:
        return run_iri(self.work.id)


class NumberedAttempt(NamedTuple):
    """An attempt that is stated apart from its run. Its number stands as given, for the gate to check."""

    run: RunFacts
    attempt: AttemptFacts


class Addition(NamedTuple):
    """What a source saw of an attempt that another source reports."""

    key: str
    """One of that attempt's keys."""
    reports: Sequence[Report] = ()
    """They tell its state and times. What it read and wrote goes into `statements`."""
    statements: Sequence[Work] = ()
    error_digest: str | None = None


class ActivityFacts(NamedTuple):
    """Work outside any run. Its pin is kept only with a reason."""

    activity: EvidencedActivity
    reason: str | None
    pin: PinFacts


class DefinitionFacts(NamedTuple):
    namespace: str
    pipeline: str
    version: str
    digest: str
    state: DefinitionState = DefinitionState.UNKNOWN
    version_derived: bool | None = None
    previous: Id | None = None
    seen: tuple[Software, datetime, str] | None = None
    """Who saw this version, when, and the digest of the document that says so."""

    @property
    def iri(self) -> Id:
        unfrozen = self.digest if self.state is DefinitionState.UNKNOWN else None
        return definition_iri(self.namespace, self.pipeline, self.version, unfrozen)


class ComponentFacts(NamedTuple):
    definition: Id
    name: str
    classification: str | None = None
    logic_digest: str | None = None
    after: Sequence[str] = ()
    """The names of the components that it follows."""
    inputs: Sequence[DatasetReference] = ()
    outputs: Sequence[DatasetReference] = ()
    flows: Sequence[Flow] = ()

    @property
    def iri(self) -> Id:
        return component_iri(self.definition, self.name)


class Expectation(NamedTuple):
    """A link that a component is meant to make, where a `Flow` could not hold its snapshots or partitions."""

    component: Id
    link: Link


class Mention(NamedTuple):
    """It makes no record. The gate's findings on this IRI will point at the place where it is added."""

    iri: Id


class Place(NamedTuple):
    source: str | None
    line: int | None = None
    document: str | None = None
    """The digest of a hand-written document. Findings on what a record refers to then point here too."""


class Bundle(NamedTuple):
    """Facts that many families state alike, as each build of a dbt project states its definition."""

    facts: Sequence[ComponentFacts | Columns]


_RunPlane: TypeAlias = RunFacts | NumberedAttempt | Read | Write | StatedChange | Seal | Attestation
_DefinitionPlane: TypeAlias = DefinitionFacts | ComponentFacts | Expectation | Bundle
Fact: TypeAlias = _RunPlane | _DefinitionPlane | Edge | ActivityFacts | Joined | Mention | Record | Finding
"""A record that involves no judgement, such as an alias or a perimeter, is given as it is."""


@dataclass
class Facts:
    runs: list[RunFacts] = field(default_factory=list)
    """Runs as programs reported them. Other sources may correct these."""
    additions: list[Addition] = field(default_factory=list)
    dataset_reports: list[Report] = field(default_factory=list)
    """Reports that describe datasets and belong to no run, in order of time."""
    logged: list[Transaction] = field(default_factory=list)
    """What logs show. `merge` states each as `Joined`, with the attempt that it belongs to."""
    stated: list[tuple[Fact, Place | None]] = field(default_factory=list)

    def add(self, *facts: Fact, place: Place | None = None) -> None:
        self.stated += ((fact, place) for fact in facts)
