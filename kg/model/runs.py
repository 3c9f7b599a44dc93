"""The run plane: what was executed, and what it read and wrote."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from kg.model.codes import Absence, DefinitionState, Outcome, RunKind, RunState
from kg.model.digests import Id, mint
from kg.model.record import Record, Reference
from kg.model.references import Agent, Endpoint, Evidence, Interval, Setting, Software, Unknown
from kg.model.writes import ColumnList


def run_iri(run_id: str) -> Id:
    return mint("run", [run_id])


def attempt_iri(attempt_id: str) -> Id:
    return mint("attempt", [attempt_id])


def is_attempt(iri: str) -> bool:
    return iri.startswith("urn:lineage-kg:attempt:")


@dataclass(frozen=True)
class Run(Record):
    KIND = "run"
    KEY = ("id",)
    id: str
    namespace: str
    pipeline: str
    state: RunState
    manifest: Id
    started_at: datetime | None = None
    ended_at: datetime | None = None
    kind: RunKind | None = None
    predecessor: Id | Unknown | None = None
    inference_rule: str | None = None
    """Set where the predecessor is inferred, and not reported."""
    started_by: Id | None = None
    external_id: tuple[str, ...] = ()
    owner: tuple[str, ...] = ()
    tag: tuple[Setting, ...] = ()


@dataclass(frozen=True)
class Task(Record):
    KIND = "task"
    KEY = ("in_run", "name", "index", "namespace")
    in_run: Id
    name: str
    index: int | None = None
    namespace: str | None = None
    """Set only where it differs from the run's."""
    of_component: Id | None = None


@dataclass(frozen=True)
class Attempt(Record):
    KIND = "attempt"
    id: str
    of_task: Id
    sequence: int
    state: RunState
    started_at: datetime | None = None
    ended_at: datetime | None = None
    logic_digest: str | None = None
    error_digest: str | None = None
    interval: Interval | None = None
    external_id: str | None = None
    """An id that holds across the several ids under which one execution can be reported."""
    tag: tuple[Setting, ...] = ()

    @cached_property
    def iri(self) -> Id:
        return attempt_iri(self.external_id or self.id)


@dataclass(frozen=True)
class StateReport(Record):
    KIND = "report"
    about: Id
    state: RunState | DefinitionState
    reported_by: Software | Agent
    occurred_at: datetime
    digest: str | None = None
    """Of the event or document that made the report."""


@dataclass(frozen=True)
class InputBinding(Record):
    KIND = "input"
    bound_to: Id
    reads: Endpoint
    digest: str | None = None
    role: str | None = None
    interval: Interval | None = None
    subset: str | None = None


@dataclass(frozen=True)
class DeclaredOutput(Record):
    KIND = "declared-output"
    bound_to: Id
    declares: Endpoint
    occurred_at: datetime
    digest: str | None = None
    visibility: str | None = None


@dataclass(frozen=True)
class Materialization(Record):
    KIND = "materialization"
    KEY = ("bound_to", "writes", "occurred_at")
    bound_to: Id
    writes: Endpoint
    occurred_at: datetime
    digest: str | None = None
    visibility: str | None = None
    row_count: int | None = None
    byte_count: int | None = None
    subset: str | None = None


@dataclass(frozen=True)
class Publication(Record):
    KIND = "publication"
    publishes: Id
    occurred_at: datetime
    version: str | None = None
    digest: str | None = None
    visibility: str | None = None


@dataclass(frozen=True)
class PossibleFlow(Reference):
    """What failed work would have read for one output. Its code may name unknown columns, so these are text."""

    KIND = "possible-flow"
    flows_from: Id
    from_column: str | None = None
    into_column: str | None = None
    """None for all of them, as with `from_column`."""
    in_clear: bool | None = None
    """It may have carried values, and is not known to mask them."""


@dataclass(frozen=True)
class PossibleWrite(Record):
    KIND = "possible-write"
    KEY = ("bound_to", "may_have_written", "occurred_at")
    bound_to: Id
    may_have_written: Endpoint
    occurred_at: datetime
    may_have_used: tuple[PossibleFlow | Absence, ...] = ()
    """All that it can have brought in. Empty where that is not known."""
    as_view: bool | None = None
    """It may have left a view, which goes on showing what it used."""
    may_have_renamed: tuple[Id, ...] = ()
    """The tables to which it may have given this name, where no write says so."""
    may_have_left: tuple[ColumnList | Absence, ...] = ()
    """The columns that it may have left the table with. Empty if it cannot have changed them."""


@dataclass(frozen=True)
class QualityResult(Record):
    KIND = "quality"
    produced_by: Id
    metric: str
    outcome: Outcome
    evidence: tuple[Evidence, ...]
    occurred_at: datetime
    checks: Endpoint | None = None
    name: str | None = None
    threshold: str | None = None
    value: str | None = None
    interval: Interval | None = None
