"""What a reader is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from kg.model.documents import Document
from kg.model.findings import Finding, Severity


@dataclass(frozen=True)
class Options:
    namespace: str | None = None
    """For inputs that name none."""


@dataclass(frozen=True)
class Skipped:
    """A file in a folder that is of no known kind."""

    source: str


Reading: TypeAlias = Iterator[Document | Finding | Skipped]


def refusal(reason: str, source: str, line: int | None = None, rule: str = "bad-input") -> Finding:
    return Finding(rule, Severity.VIOLATION, reason, source=source, line=line)


def warning(rule: str, message: str, source: str | None, line: int | None = None) -> Finding:
    return Finding(rule, Severity.WARNING, message, source=source, line=line)
