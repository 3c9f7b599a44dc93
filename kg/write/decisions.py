"""What an agent decides about recorded assertions and aliases: to confirm, retract or erase them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from kg.errors import KgError, NotFoundError
from kg.journal.log import dump
from kg.journal.signatures import sign
from kg.model.actors import Actor
from kg.model.assertions import LineageAssertion, StateChange, hop_iri
from kg.model.codes import AssertionState, EvidenceKind
from kg.model.decisions import DECISION, StandingDecision
from kg.model.digests import Id
from kg.model.findings import APPEND_ONLY, Finding, Severity
from kg.model.grouping import grouped
from kg.model.references import Agent, Evidence
from kg.model.results import Result
from kg.presentation.wording import counted
from kg.questions.decided import (
    Standing,
    between_the_same_ends,
    confirmed_among,
    current_repeats,
    ends_of,
    latest,
    logic_of,
    short_ids,
)
from kg.questions.edges import state_of
from kg.questions.explain import find_edge_or_alias
from kg.questions.graph import Graph
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.steps import ANY_GRAIN
from kg.redaction.text import clean_message
from kg.storage.session import Session
from kg.write.authorship import own_corrections
from kg.write.erasure import Erasure
from kg.write.migration import MIGRATION
from kg.write.writer import Change, Writer

_ORDER = list(AssertionState)
_VERBS = {
    AssertionState.CONFIRMED: "confirm",
    AssertionState.RETRACTED: "retract",
    AssertionState.TOMBSTONED: "tombstone",
}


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
    """The assertions or aliases that were decided on."""
    standing: tuple[str, ...] = ()
    """With `all`: the standing decisions that carry it to later runs. Retracting one ends that."""
    repeats: int = 0
    """Without `all`: how many other assertions of the same edge stay as they are."""
    latest_repeats: tuple[str, ...] = ()
    """The latest of them for each edge."""
    parallel: tuple[str, ...] = ()
    """After a retraction: the latest assertion of each edge of another kind that still joins the same two ends."""

    def aftermath(self) -> Iterator[str]:
        """What it carries on to, and what it leaves, in words."""
        if self.standing:
            is_erasure = self.status is AssertionState.TOMBSTONED
            later = "Later repeats are erased as they come" if is_erasure else "It holds for later runs of this logic"
            yield f"{later}. `kg retract {short_ids(self.standing)} --agent NAME` ends that."
        if self.repeats:
            command = f"kg {_VERBS[self.status]} {short_ids(self.latest_repeats)} --all --agent NAME"
            remain = counted(self.repeats, "repeat remains", "repeats remain")
            yield f"{remain}. `{command}` decides on the edge in every run."
        if self.parallel:
            others = counted(len(self.parallel), "edge of another kind", "edges of other kinds")
            yield f"The same two ends are still joined by {others}: {short_ids(self.parallel)}."


@dataclass
class Grounds:
    agent: str
    evidence: str | None
    reason: str | None
    authenticated_by: str | None = None

    def __post_init__(self) -> None:
        if not self.agent.strip():
            raise KgError("a decision needs its agent: the position or person who answers for it")
        self.evidence, self.reason = (text and clean_message(text) for text in (self.evidence, self.reason))

    def change(self, iri: str, state: AssertionState, at: datetime) -> StateChange:
        return StateChange(Id(iri), state, Agent(self.agent), self.reason, self._cited, at, self.authenticated_by)

    def standing(
        self, graph: Graph, repeats: Sequence[LineageAssertion], state: AssertionState, at: datetime
    ) -> StandingDecision:
        last, is_erasure = latest(repeats), state is AssertionState.TOMBSTONED
        return StandingDecision(
            decides=Id(hop_iri(last)),
            state=state,
            reported_by=Agent(self.agent),
            occurred_at=at,
            reason=self.reason,
            evidence=self._cited,
            holds_for=() if is_erasure else tuple(sorted(set(logic_of(graph.records, repeats).values()))),
            last_seen_at=None if is_erasure else last.occurred_at,
            authenticated_by=self.authenticated_by,
        )

    @property
    def _cited(self) -> tuple[Evidence, ...]:
        return (Evidence(EvidenceKind.TICKET, self.evidence),) if self.evidence else ()


def decide(
    session: Session,
    wanted: Sequence[str],
    state: AssertionState,
    grounds: Grounds,
    *,
    every_run: bool,
    on_erasure: Callable[[Erasure], None],
) -> Decision:
    """One commit decides on all that is named, or on none of it."""
    writer, actor = Writer(session, "decision"), Actor(grounds.agent, grounds.authenticated_by)
    if not wanted:
        raise KgError("a decision needs the id of what it is about")
    if any(name.startswith(MIGRATION) for name in wanted):
        raise KgError("a migration brings no evidence, and cannot be taken back. --as-of shows the store before it.")
    if state is AssertionState.RETRACTED and any(name.startswith("ingest-") for name in wanted):
        if len(wanted) > 1 or every_run:
            raise KgError("an ingest is retracted on its own, with no other id and without --all")
        sign(writer.log, writer.id, actor, _VERBS[state], wanted)
        return _retract_ingest(writer, wanted[0], grounds)
    graph = Graph(session.index)
    named = [Id(iri) for iri in dict.fromkeys(find_edge_or_alias(graph, name) for name in wanted)]
    own = graph.records.load(LineageAssertion, named)
    repeats = _repeats(graph, own, state)
    edges = {edge.iri: edge for edge in (*own, *(repeats if every_run else ()))}
    iris = list(dict.fromkeys([*named, *edges]))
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
    if state is not AssertionState.RETRACTED and (other := next((iri for iri in due if iri not in edges), None)):
        what = "a standing decision" if other.startswith(DECISION) else "an alias"
        raise KgError(f"{other} is {what}. It can be retracted, and not {state}.")
    for iri in named if every_run else ():
        if was[iri] is AssertionState.TOMBSTONED and not _was_erased_in_every_run(graph, changes[iri]):
            raise KgError(f"{iri} is erased, so its repeats cannot be found by it. Give the id of one of them.")
    lasting = _lasting(graph, [edges[iri] for iri in edges if iri not in past], state, due) if every_run else []
    left = _left(graph, own, [edge for edge in repeats if edge.iri not in edges], state)
    if not (due or lasting):
        return left(Decision(iris[0], was[iris[0]], changed=False))
    if state is AssertionState.CONFIRMED and (
        own_work := own_corrections(writer, graph, [edges[iri] for iri in due], grounds.agent)
    ):
        refused = Id(own_work[0].focus or "")
        return Decision(refused, was[refused], changed=False, findings=own_work)

    sign(writer.log, writer.id, actor, _VERBS[state], named, every_run=every_run)
    with writer.change() as change:
        erasure = None
        standing = [grounds.standing(graph, same, state, change.recorded_at) for same in lasting]
        if state is AssertionState.TOMBSTONED and due:
            erasure = Erasure(writer, change, graph, *(edges[iri] for iri in due))
            edges = {edge.iri: edge for edge in erasure.edges}
            due = list(edges)
        # The other repeats are confirmed by the standing decision, and go on sharing their edge sets.
        marked = {*named, *(latest(same).iri for same in lasting)} if state is AssertionState.CONFIRMED else set(due)
        change.revision.keep(grounds.change(iri, state, change.recorded_at) for iri in due if iri in marked)
        if erasure:
            erasure.stage()
        change.revision.keep(standing)
        for iri in due if state is AssertionState.RETRACTED else ():
            if iri in edges:
                change.revision.block(edges[iri])
            else:
                writer.records.block(iri)
        if refusals := _refusals(change):
            return Decision(iris[0], was[iris[0]], changed=False, findings=refusals)
        change.commit()
    if erasure:
        on_erasure(erasure)
    kept, made = tuple(dict.fromkeys(erasure.kept if erasure else ())), tuple(found.iri for found in standing)
    count = len(edges.keys() & due)
    return left(Decision((due or iris)[0], state, True, count, kept=kept, ids=tuple(due), standing=made))


def _repeats(graph: Graph, edges: Sequence[LineageAssertion], state: AssertionState) -> list[LineageAssertion]:
    """An erasure is for the two names, so it takes every assertion between them, of any kind and in any state."""
    if state is AssertionState.TOMBSTONED:
        return between_the_same_ends(graph, edges)
    makers = {edge.produced_by for edge in edges}
    # Another correction of the same table has its own ticket, and is no repeat.
    return [e for e in current_repeats(graph, set(map(hop_iri, edges))) if not e.manual or e.produced_by in makers]


def _lasting(
    graph: Graph, edges: Sequence[LineageAssertion], state: AssertionState, due: Collection[str]
) -> list[list[LineageAssertion]]:
    """The repeats of each hop that needs a standing decision."""
    covered = graph.shared(Standing).covering(edges, state)
    hops = grouped(edges, hop_iri).values()
    return [same for same in hops if any(edge.iri in due or edge.iri not in covered for edge in same)]


def _was_erased_in_every_run(graph: Graph, changes: Sequence[StateChange]) -> bool:
    """A change that a standing decision made has the decision's time, or none."""
    times = {found.occurred_at for found in graph.all(StandingDecision) if found.state is AssertionState.TOMBSTONED}
    return any(c.state is AssertionState.TOMBSTONED and c.occurred_at in (None, *times) for c in changes)


def _left(
    graph: Graph, named: Sequence[LineageAssertion], repeats: Sequence[LineageAssertion], state: AssertionState
) -> Callable[[Decision], Decision]:
    """Gives what adds to a result all that the decision leaves as it is. Call this before the decision is made."""
    if state is AssertionState.CONFIRMED:
        agreed = confirmed_among(graph, repeats)
        repeats = [edge for edge in repeats if edge.iri not in agreed]
    others: tuple[str, ...] = ()
    if state is AssertionState.RETRACTED:
        pairs, hops = set(map(ends_of, named)), set(map(hop_iri, named))
        places = {Place(graph.preferred(edge.target.dataset), edge.target.field_name) for edge in named}
        into = (hop for hop in CurrentHops(graph).touching(places, Direction.UP, ANY_GRAIN) if hop.iri not in hops)
        others = tuple(sorted(h.record.iri for h in into if (h.source.unpinned(), h.target.unpinned()) in pairs))
    last = tuple(latest(same).iri for same in grouped(repeats, hop_iri).values())
    return lambda decision: replace(decision, repeats=len(repeats), latest_repeats=last, parallel=others)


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
