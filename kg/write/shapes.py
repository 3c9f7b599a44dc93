"""A team's own shapes, kept in the journal so that the gate enforces them."""

from dataclasses import dataclass

from kg.errors import NotFoundError
from kg.gate.validator import Validator
from kg.journal.derivation import Derivation
from kg.journal.log import Action
from kg.model.findings import Finding, Severity
from kg.model.results import Result
from kg.write.writer import Writer, team_shapes


@dataclass(frozen=True)
class KeptShapes(Result):
    shapes: tuple[str, ...]
    """The names of those that the gate now enforces."""
    findings: tuple[Finding, ...] = ()
    """The stored data's violations, for which new shapes were refused."""


def keep_shapes(writer: Writer, name: str, turtle: str | None) -> KeptShapes:
    """Keep shapes under a name, or with None remove them.

    The gate looks only at what a write can affect, so shapes that the stored data already breaks are refused.
    """
    kept = team_shapes(writer.log)
    if turtle is None and name not in kept:
        raise NotFoundError(f"the store keeps no shapes named {name!r}. `kg shapes` lists them.")
    texts = {**kept, name: turtle or ""}
    validator = Validator([text for text in texts.values() if text])
    with writer.judged_by(validator) as graph:
        found = validator.validate_store(graph).findings
    if violations := tuple(finding for finding in found if finding.severity is Severity.VIOLATION):
        return KeptShapes(tuple(kept), violations)
    if turtle != kept.get(name):
        with writer.change() as change:
            writer.log.append(Action.SHAPES, name, turtle or "")
            # What the earlier shapes kept a migration from deriving may pass now.
            Derivation(writer.log.db).retry()
            change.check()
            change.commit()
    return KeptShapes(tuple(team_shapes(writer.log)))
