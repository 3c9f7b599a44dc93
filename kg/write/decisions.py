"""What an agent decides about recorded assertions and aliases: to confirm, retract or erase them."""

from dataclasses import dataclass, replace
from datetime import datetime

from kg.errors import KgError, NotFoundError
from kg.journal.log import dump
from kg.model.assertions import LineageAssertion, StateChange
from kg.model.codes import AssertionState, EvidenceKind
from kg.model.digests import Id
from kg.model.findings import APPEND_ONLY, Finding, Severity
from kg.model.references import Agent, Evidence
from kg.model.results import Result
from kg.questions.edges import state_of
from kg.questions.explain import find_edge_or_alias
from kg.questions.graph import Graph
from kg.redaction.text import clean_message
from kg.storage.session import Session
from kg.write.erasure import Erasure
from kg.write.migration import MIGRATION
from kg.write.writer import Change, Writer

_ORDER = list(AssertionState)


@dataclass(frozen=True)
class Decision(Result):
    id: str
    status: AssertionState
    """The state that it is in now."""
    changed: bool
    edges: int = 0
    """How many assertions changed their state."""
    findings: tuple[Finding, ...] = ()
    """Why it was refused."""
    kept: tuple[str, ...] = ()
    """After a tombstone: what stays, since other records need it."""


@dataclass
class Grounds:
    agent: str
    evidence: str | None
    reason: str | None

    def __post_init__(self) -> None:
        if not self.agent.strip():
            raise KgError("a decision needs its agent: the position or person who answers for it")
        self.evidence, self.reason = (text and clean_message(text) for text in (self.evidence, self.reason))

    def change(self, iri: str, state: AssertionState, at: datetime) -> StateChange:
        cited = (Evidence(EvidenceKind.TICKET, self.evidence),) if self.evidence else ()
        return StateChange(Id(iri), state, Agent(self.agent), self.reason, cited, at)


def decide(session: Session, wanted: str, state: AssertionState, grounds: Grounds) -> Decision:
    writer = Writer(session, "decision")
    if wanted.startswith(MIGRATION):
        raise KgError("a migration brings no evidence, and cannot be taken back. --as-of shows the store before it.")
    if wanted.startswith("ingest-") and state is AssertionState.RETRACTED:
        return _retract_ingest(writer, wanted, grounds)
    graph = Graph(session.index)
    iri = find_edge_or_alias(graph, wanted)
    edge = graph.records.one(LineageAssertion, iri)
    was = state_of(graph.linking(StateChange, "changes", [iri]))
    if was is state and state is not AssertionState.CONFIRMED:
        return Decision(iri, was, changed=False)
    if _ORDER.index(was) > _ORDER.index(state):
        message = f"It is {was}, and states only move forward. To claim it again, record a new edge."
        return Decision(iri, was, changed=False, findings=(Finding(APPEND_ONLY, Severity.VIOLATION, message, iri),))
    if edge is None and state is not AssertionState.RETRACTED:
        raise KgError(f"{iri} is an alias. It can be retracted, and not {state}.")

    with writer.change() as change:
        erasure = Erasure(writer, change, graph, edge) if edge and state is AssertionState.TOMBSTONED else None
        edges = erasure.edges if erasure else [edge] if edge else []
        iris = [found.iri for found in edges] or [Id(iri)]
        change.revision.keep(grounds.change(name, state, change.recorded_at) for name in iris)
        if erasure:
            erasure.stage()
        elif edge is None:
            writer.records.block(iri)
        elif state is AssertionState.RETRACTED:
            change.revision.block(edge)
        if refusals := _refusals(change):
            return Decision(iri, was, changed=False, findings=refusals)
        change.commit()
    return Decision(
        iri, state, changed=True, edges=len(edges), kept=tuple(dict.fromkeys(erasure.kept if erasure else ()))
    )


def _refusals(change: Change) -> tuple[Finding, ...]:
    return tuple(finding for finding in change.check() if finding.severity is Severity.VIOLATION)


def _retract_ingest(writer: Writer, ingest: str, grounds: Grounds) -> Decision:
    """Take back its documents, and derive anew from the rest. They can be ingested again later."""
    if ingest not in dict(writer.log.ingests()):
        raise NotFoundError(f"no ingest has the id {ingest!r}. `kg history` lists them.")
    documents = writer.documents.brought_by(ingest)
    done = Decision(ingest, AssertionState.RETRACTED, changed=bool(documents))
    if not documents:
        return done
    with writer.change() as change:
        for document in documents:
            writer.documents.withdraw(document, dump(vars(grounds)))
        change.rederive([key for document in documents for key in document.keys] + writer.documents.readers(documents))
        change.revision.finish()
        ended = [record for record in change.revision.written if isinstance(record, StateChange)]
        change.revision.keep([grounds.change(end.changes, end.state, change.recorded_at) for end in ended])
        if refusals := _refusals(change):
            return Decision(ingest, AssertionState.ASSERTED, changed=False, findings=refusals)
        change.commit()
    return replace(done, edges=len(ended))
