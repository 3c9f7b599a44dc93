"""What the gate and the readers have to say about data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from kg.model.results import OPTIONAL, Result

BAD_INPUT = "bad-input"

# Rules that shapes state. Code reports under them too, for a breach that the records themselves could not show.
APPEND_ONLY = "append-only"
ATTEMPT_PRESERVED = "attempt-preserved"
DEFINITION_IMMUTABLE = "definition-immutable"
RUN_PINS = "run-pins"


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


Suspects: TypeAlias = Mapping[str, Sequence[str] | None]
"""The rules that may have findings, each with the IRIs of the nodes that may have one. None stands for any node."""
