"""The outcome of a validation."""

from dataclasses import dataclass

from kg.model.findings import Finding
from kg.model.results import Result


@dataclass(frozen=True, slots=True)
class Profile(Result):
    version: str
    digest: str


@dataclass(frozen=True, slots=True)
class Validation(Result):
    conforms: bool
    """No violation."""
    complete: bool
    """No violation and no warning."""
    findings: tuple[Finding, ...]
    profile: Profile
