"""The work of a migration: derives the outdated documents again, in ordinary commits through the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from kg.errors import KgError
from kg.journal.derivation import DERIVATION, TRIES, Derivation
from kg.journal.documents import Family, freeze
from kg.journal.log import Action, dump
from kg.model.assertions import CaptureGap, LineageAssertion, StateChange
from kg.model.codes import AssertionState, Cause
from kg.model.findings import Finding, Severity
from kg.model.grouping import grouped
from kg.model.record import Record
from kg.model.references import THIS_PROGRAM
from kg.model.runs import Attempt, Materialization
from kg.questions.graph import Graph
from kg.sources import registry
from kg.storage.session import Session
from kg.write.faults import blame_on_input
from kg.write.writer import Change, Writer

_BYTES_PER_BATCH = 2_000_000


class Rederivation:
    def __init__(self, session: Session, name: str) -> None:
        self._writer = Writer(session)
        self._writer.id = name
        self._progress = Derivation(session.log.db)
        self._refused: dict[str, Finding] = {}

    def run(self) -> dict[str, Finding]:
        """Each commit notes its own progress, so a kill loses one batch. Gives the refused documents, by digest."""
        if self._progress.version < DERIVATION:
            with self._writer.change() as change:
                self._progress.begin()
                self._renew_offers()
                change.check()
                change.commit()
        for refusals in range(TRIES):
            while batch := list(self._batch(refusals)):
                self._land(batch, last_try=refusals == TRIES - 1)
        return self._refused

    @cached_property
    def _decided(self) -> set[str]:
        """The assertions that have a state change. Those that the migration itself ends are not derived again."""
        return {found.changes for found in Graph(self._writer.index).all(StateChange)}

    def _renew_offers(self) -> None:
        documents = self._writer.documents
        for document in filter(None, map(documents.get, list(self._progress.outdated(0)))):
            if (renewed := registry.renewed(document)) != document:
                documents.renew(renewed)

    def _batch(self, refusals: int) -> Iterator[Family]:
        documents, size = self._writer.documents, 0
        waiting = filter(None, map(documents.get, self._progress.outdated(refusals)))
        for family in documents.families(document.keys[0] for document in waiting):
            yield family
            size += sum(len(freeze(document)) for document in (*family.documents, *family.context))
            if size >= _BYTES_PER_BATCH:
                return

    def _land(self, families: Sequence[Family], *, last_try: bool) -> None:
        """A batch that is refused is halved, so that only the families at fault keep their old records."""
        with self._writer.change() as change:
            faults = self._stage(change, families, spare_confirmed=not last_try)
            if not faults:
                self._progress.settle(document.digest for family in families for document in family.documents)
                change.commit()
                return
        if half := len(families) // 2:
            self._land(families[:half], last_try=last_try)
            self._land(families[half:], last_try=last_try)
        else:
            self._set_aside(families[0], faults if last_try else [])

    def _stage(self, change: Change, families: Sequence[Family], *, spare_confirmed: bool) -> list[Finding]:
        try:
            graph = Graph(self._writer.index)
            change.revision.decided = self._decided
            change.rederive(family.name for family in families)
            if spare_confirmed:
                self._spare_confirmed(change, graph, families)
            change.revision.finish()
            change.revision.keep(list(_explained_endings(graph, change.revision.written)))
            return [finding for finding in change.check() if finding.severity is Severity.VIOLATION]
        except (KgError, MemoryError):
            raise
        except Exception as error:
            # Every command migrates first, so a document that triggers a bug must not lock the store for good.
            return [blame_on_input(error)]

    def _spare_confirmed(self, change: Change, graph: Graph, families: Sequence[Family]) -> None:
        """No new evidence has come, so an edge that an agent confirmed stays, if the gate allows that."""
        owners = {document.digest: family.name for family in families for document in family.documents}
        dropped = {stored.iri: stored.seq for stored in change.revision.unsupported()}
        decisions = graph.linking(StateChange, "changes", dropped)
        confirmed = {found.changes for found in decisions if found.state is AssertionState.CONFIRMED}
        for edge in graph.records.load(LineageAssertion, sorted(confirmed)):
            owner = next((owners[d] for d in sorted(edge.cited_digests) if d in owners), None)
            if owner := owner or change.family_of.get(edge.produced_by):
                self._writer.records.claims.vouch(owner, [dropped[edge.iri]])

    def _set_aside(self, family: Family, faults: Sequence[Finding]) -> None:
        first = family.documents[0]
        placed = [found if found.source else replace(found, source=first.source, line=first.line) for found in faults]
        with self._writer.change() as change:
            self._progress.refuse(document.digest for document in family.documents)
            for finding in dict.fromkeys(placed):
                self._writer.log.append(Action.SET_ASIDE, self._writer.id, dump(finding.to_json()))
            change.check()
            change.commit()
        if placed:
            self._refused.update((document.digest, placed[0]) for document in family.documents)


def _explained_endings(graph: Graph, written: Sequence[Record]) -> Iterator[StateChange]:
    """For each edge that the commit ends, a record of why. The graph is as before the commit."""
    endings = {r.changes: r for r in written if isinstance(r, StateChange) and r.reported_by == THIS_PROGRAM}
    failures = grouped(
        (r for r in written if isinstance(r, CaptureGap) and r.cause is Cause.FAILED_ATTEMPT), lambda r: r.produced_by
    )
    attempts = {r.iri for r in written if isinstance(r, Attempt)}
    made = {(r.bound_to, r.writes.dataset) for r in written if isinstance(r, Materialization)}
    for edge in graph.records.load(LineageAssertion, sorted(endings)):
        ending = endings[edge.iri]
        if ending.state is AssertionState.SUPERSEDED:
            cause = "the same evidence gives this edge in another form"
        elif edge.produced_by in failures:
            cause = min(gap.reason for gap in failures[edge.produced_by])
        elif edge.produced_by in attempts and (edge.produced_by, edge.target.dataset) not in made:
            cause = "the evidence does not show that its attempt wrote the target"
        elif edge.produced_by not in attempts and graph.records.one(Attempt, edge.produced_by):
            cause = "the evidence belongs to other attempts than the one that it was put under"
        else:
            cause = "the evidence does not show that the target was made from this source"
        yield replace(ending, reason=f"a migration derived the stored evidence again: {cause}")
