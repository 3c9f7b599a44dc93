"""The outcome of a validation."""

from dataclasses import dataclass, field

from kg.model.findings import Finding
from kg.model.results import HIDDEN, Result
from kg.shacl.checks import Outcome


@dataclass(frozen=True, slots=True)
class Profile(Result):
    version: str
    digest: str


@dataclass(frozen=True)
class Validation(Result):
    conforms: bool
    """No violation."""
    complete: bool
    """No violation and no warning."""
    findings: tuple[Finding, ...]
    profile: Profile
    checked: bool = True
    """False where no shape found a target, so that `conforms` says nothing."""
    notes: tuple[str, ...] = ()
    """What limits the verdict, such as a file in which nothing was checked."""
    team_shapes: tuple[str, ...] = ()
    """The digests of the shapes that were enforced beside the profile's."""
    rules: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    """Every rule that was applied, whether it found anything or not."""
    results: tuple[Outcome, ...] = field(default=(), metadata=HIDDEN, repr=False)
    """The findings in SHACL's terms, with one result for each constraint and value."""
