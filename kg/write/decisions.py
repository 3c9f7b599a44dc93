"""What an agent decides about recorded assertions and aliases: to confirm, retract or erase them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from kg.errors import KgError, NotFoundError
from kg.journal.log import dump
from kg.model.assertions import LineageAssertion, StateChange
from kg.model.codes import AssertionState, EvidenceKind
from kg.model.digests import Id
from kg.model.findings import APPEND_ONLY, Finding, Severity
from kg.model.grouping import grouped
from kg.model.references import Agent, Endpoint, Evidence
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
    """The first that was decided on, or the one that was refused."""
    status: AssertionState
    """The state that it is in now."""
    changed: bool
    edges: int = 0
    """How many assertions changed their state."""
    findings: tuple[Finding, ...] = ()
    """Why it was refused."""
    kept: tuple[str, ...] = ()
    """After a tombstone: what stays, since other records need it."""
    ids: tuple[str, ...] = ()
    """The assertions or aliases that the decision was recorded on."""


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


def decide(
    session: Session, wanted: Sequence[str], state: AssertionState, grounds: Grounds, *, every_run: bool = False
) -> Decision:
    """One commit decides on all that is named, or on none of it."""
    writer = Writer(session, "decision")
    if not wanted:
        raise KgError("a decision needs the id of what it is about")
    if any(name.startswith(MIGRATION) for name in wanted):
        raise KgError("a migration brings no evidence, and cannot be taken back. --as-of shows the store before it.")
    if state is AssertionState.RETRACTED and any(name.startswith("ingest-") for name in wanted):
        if len(wanted) > 1 or every_run:
            raise KgError("an ingest is retracted on its own, with no other id and without --all")
        return _retract_ingest(writer, wanted[0], grounds)
    graph = Graph(session.index)
    named = list(dict.fromkeys(find_edge_or_alias(graph, name) for name in wanted))
    edges = {edge.iri: edge for edge in graph.records.load(LineageAssertion, named)}
    if every_run:
        edges |= {edge.iri: edge for edge in _in_every_run(graph, list(edges.values()))}
    iris = [Id(iri) for iri in dict.fromkeys([*named, *edges])]
    changes = grouped(graph.linking(StateChange, "changes", iris), lambda found: found.changes)
    was = {iri: state_of(changes.get(iri, [])) for iri in iris}
    past = {iri for iri in iris if _ORDER.index(was[iri]) > _ORDER.index(state)}
    due = [iri for iri in iris if iri not in past and (was[iri] is not state or state is AssertionState.CONFIRMED)]
    # With `every_run`, an id only points at the edge, so it is passed over like any other that has moved on.
    if (stuck := next((iri for iri in iris if iri in past), None)) and not (every_run and due):
        message = f"It is {was[stuck]}, and states only move forward. To claim it again, record a new edge."
        finding = Finding(APPEND_ONLY, Severity.VIOLATION, message, stuck)
        if not every_run or stuck == iris[0]:
            return Decision(stuck, was[stuck], changed=False, findings=(finding,))
    if not due:
        return Decision(iris[0], was[iris[0]], changed=False)
    if state is not AssertionState.RETRACTED and (alias := next((iri for iri in due if iri not in edges), None)):
        raise KgError(f"{alias} is an alias. It can be retracted, and not {state}.")

    with writer.change() as change:
        erasure = None
        if state is AssertionState.TOMBSTONED:
            erasure = Erasure(writer, change, graph, *(edges[iri] for iri in due))
            edges = {edge.iri: edge for edge in erasure.edges}
            due = list(edges)
        change.revision.keep(grounds.change(iri, state, change.recorded_at) for iri in due)
        if erasure:
            erasure.stage()
        for iri in due if state is AssertionState.RETRACTED else ():
            if iri in edges:
                change.revision.block(edges[iri])
            else:
                writer.records.block(iri)
        if refusals := _refusals(change):
            return Decision(iris[0], was[iris[0]], changed=False, findings=refusals)
        change.commit()
    kept = tuple(dict.fromkeys(erasure.kept if erasure else ()))
    return Decision(due[0], state, changed=True, edges=len(edges.keys() & due), kept=kept, ids=tuple(due))


def _in_every_run(graph: Graph, edges: Sequence[LineageAssertion]) -> list[LineageAssertion]:
    """The assertions, in any state, between the same columns or datasets as one of these, whatever their snapshots."""
    pairs = {(edge.source.unpinned(), edge.target.unpinned()) for edge in edges}
    sources = {source for source, _ in pairs}
    ends = graph.linking(Endpoint, "dataset", {source.dataset.iri for source in sources})
    found = graph.linking(LineageAssertion, "source", [end.iri for end in ends if end.unpinned() in sources])
    return [edge for edge in found if (edge.source.unpinned(), edge.target.unpinned()) in pairs]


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
