"""What a check finds."""

from dataclasses import dataclass
from enum import StrEnum

from kg.model.results import Result
from kg.questions.answers import Ref
from kg.questions.exposures import UsedBy


class Kind(StrEnum):
    DATASET_DROPPED = "dataset-dropped"
    COLUMN_DROPPED = "column-dropped"
    TAG_FLOW_ADDED = "tag-flow-added"
    LOGIC_CHANGED = "logic-changed"
    COLUMN_ADDED = "column-added"
    DATASET_ADDED = "dataset-added"


@dataclass(frozen=True)
class Break(Result):
    """A model, a test or another pipeline's job that would fail."""

    at: Ref
    reason: str
    file: str | None = None


@dataclass(frozen=True)
class Change(Result):
    kind: Kind
    at: Ref
    breaking: bool
    reaches: tuple[Ref, ...]
    """Without a column, every column of that dataset."""
    exposures: tuple[UsedBy, ...]
    owners: tuple[str, ...]
    """Names and addresses: those of the changed dataset, of what it reaches, and of the exposures."""
    reason: str
    breaks: tuple[Break, ...] = ()
    file: str | None = None
    inherited: bool = False
    """Its own code is as it was. It follows from a change upstream, as through `select *`."""
    tag: str | None = None
    masked: bool | None = None


@dataclass(frozen=True)
class Doubt(Result):
    """Something that the check could not see."""

    at: Ref
    reason: str


@dataclass(frozen=True)
class Check(Result):
    base: str
    changes: tuple[Change, ...]
    gaps: tuple[Doubt, ...]
    compared: int
    """How many datasets the new version builds."""
    notes: tuple[str, ...] = ()

    @property
    def owners(self) -> list[str]:
        """Each name stands next to the addresses that begin like it."""
        return sorted({owner for change in self.changes for owner in change.owners}, key=str.casefold)

    @property
    def breaking(self) -> bool:
        return any(change.breaking for change in self.changes)
