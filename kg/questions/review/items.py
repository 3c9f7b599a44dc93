"""One thing that awaits a steward."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from kg.model.references import DatasetReference
from kg.model.results import HIDDEN, OPTIONAL, Result
from kg.questions.answers import Ref
from kg.questions.decided import short_ids


class Kind(StrEnum):
    """In the order in which they matter."""

    UNEXPLAINED_WRITE = "unexplained-write"
    LAPSED_RETRACTION = "lapsed-retraction"
    OVERDUE_GAP = "overdue-gap"
    QUIET_PIPELINE = "quiet-pipeline"
    LAPSED_CONFIRMATION = "lapsed-confirmation"
    DISAGREEMENT = "disagreement"
    INFERRED = "inferred"
    DECLARED = "declared"
    ALIAS_CANDIDATE = "alias-candidate"


@dataclass(frozen=True)
class Part(Result):
    """One of the edges or logged writes of an item."""

    id: str
    text: str


@dataclass(frozen=True)
class Item(Result):
    kind: Kind
    summary: str
    commands: tuple[str, ...]
    """Any one of them settles it. A word in capitals is for the steward to fill in."""
    at: Ref | None = None
    """The dataset that it is about. None for a pipeline, or for a statement whose target is not known."""
    parts: tuple[Part, ...] = ()
    since: datetime | None = None
    owners: tuple[str, ...] = ()
    downstream: int = 0
    """How many other datasets are made from it."""
    exposures: tuple[str, ...] = ()
    """Those that use it, or one of those datasets."""
    account: str | None = field(default=None, metadata=OPTIONAL)
    """The account that may be vouched for. None where a pipeline makes the table."""
    touches: tuple[DatasetReference, ...] = field(default=(), metadata=HIDDEN)
    """The datasets that give it its reach, and its owners unless it has its own."""
    urgency: int = field(default=0, metadata=HIDDEN)
    """Sets it apart from others of its kind, before its reach does. Below 0, it comes after all other kinds."""


def deciding(parts: tuple[Part, ...], *verbs: str) -> tuple[str, ...]:
    return tuple(f"kg {verb} {short_ids(part.id for part in parts)} --all --agent NAME" for verb in verbs)
