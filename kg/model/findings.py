"""What the gate and the readers have to say about data."""

from dataclasses import dataclass, field
from enum import StrEnum

from kg.model.results import OPTIONAL, Result


class Severity(StrEnum):
    VIOLATION = "violation"
    WARNING = "warning"


@dataclass(frozen=True, slots=True)
class Finding(Result):
    rule: str
    severity: Severity
    message: str
    focus: str | None = None
    source: str | None = None
    line: int | None = None
    label: str | None = field(default=None, metadata=OPTIONAL)
    """The focus in a reader's words, such as a run's id or a dataset's name."""
