"""What the logs of databases and tables show, and what stewards say of it."""

from dataclasses import dataclass
from datetime import datetime

from kg.model.digests import Id, mint
from kg.model.record import Record
from kg.model.references import Agent, DatasetReference, Evidence

UNSURE_NAME = "the log does not show which table is meant"
"""Begins the reason of a gap that only doubts the name of its transaction's write."""


def logged_write_iri(name: str) -> Id:
    return mint(LoggedWrite.KIND, [name])


@dataclass(frozen=True)
class LoggedWrite(Record):
    """One transaction's statements of one kind on one table, or one version in a table's log."""

    KIND = "logged-write"
    KEY = ("id",)

    id: str
    made_by: Id
    """The attempt that it belongs to, or else the activity that stands for its transaction."""
    logged_target: DatasetReference | None
    """None for a statement whose writes the log does not show, such as the call of an unknown procedure."""
    operation: str
    account: str
    occurred_at: datetime
    evidence: tuple[Evidence, ...]
    certain: bool = True
    """False where the log does not show that it was committed."""
    join_rule: str | None = None
    """What shows that it belongs to an attempt. None if it belongs to none."""
    logged_column: tuple[str, ...] = ()
    logged_step: tuple[int, ...] = ()
    """The `statement` numbers of the `Write` records that hold its effects."""
    statement_count: int = 1
    transaction_count: int = 1
    reason: str | None = None
    """What the log leaves unseen."""
    only_logged_columns: bool | None = None
    """It only updated the columns that it lists, and left all others alone."""


@dataclass(frozen=True)
class Watch(Record):
    """A span in which a log would have shown each write."""

    KIND = "watch"

    namespace: str
    watches: str
    """A database, or a table that has a log of its own."""
    started_at: datetime
    ended_at: datetime
    evidence: tuple[Evidence, ...]
    reason: str | None = None
    """What the log would not have shown."""


@dataclass(frozen=True)
class Justification(Record):
    """A ticket for a logged write, which makes that write a correction."""

    KIND = "justification"

    justifies: Id
    agent: Agent
    evidence: tuple[Evidence, ...]
    reason: str
    control: str | None = None


@dataclass(frozen=True)
class Clearance(Record):
    """A steward's word that an account's writes to some tables are expected, as those of a loader are."""

    KIND = "clearance"

    account: str
    clears: tuple[Id, ...]
    """The tables, by IRI, so that a misspelled name makes no dataset."""
    agent: Agent
    evidence: tuple[Evidence, ...]
    reason: str
    started_at: datetime | None = None
    ended_at: datetime | None = None
