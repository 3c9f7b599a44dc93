"""Stages another store's records. They have no evidence here to be derived from, and are kept as they came."""

from collections import defaultdict
from datetime import datetime
from itertools import groupby, permutations

from kg.index.derived import Overlay
from kg.index.embedded import EmbeddedIndex
from kg.model.assertions import LineageAssertion, StateChange, hop_iri
from kg.model.codes import AssertionState
from kg.model.datasets import BoundaryNode, Description, Tagging
from kg.model.decisions import StandingDecision
from kg.model.definitions import ExpectedDerivation
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.model.record import Record, Reference
from kg.model.references import Endpoint, Evidence
from kg.model.runs import Attempt, Materialization
from kg.model.writes import ColumnList
from kg.questions.decided import current_repeats
from kg.questions.graph import Graph
from kg.rdf.decoding import RECORD_CLASSES, Decoder
from kg.rdf.encoding import class_term, triples_of
from kg.rdf.merging import knowledge_time
from kg.rdf.projection import ended
from kg.rdf.terms import RECORDED_AT, TYPE, Triple, from_ntriples, literal, term
from kg.write.erasure import Erasure
from kg.write.revision import IN_USE, SUPERSEDES, link_digest
from kg.write.standing import Endings
from kg.write.unnaming import PRODUCER_FIELDS, ErasedWork, without_columns
from kg.write.writer import Change, Writer

_TOMBSTONE, _ASSERTION, _CHANGE = (term(f"lin:{name}") for name in ("Tombstone", "LineageAssertion", "StateChange"))
_DECISION = class_term(StandingDecision)
_PERMANENT = {class_term(kind) for kind in RECORD_CLASSES.values() if issubclass(kind, Reference | StateChange)}
_PERMANENT.add(_DECISION)
_REPORTED_ON = (term("lin:Run"), term("lin:Attempt"), term("lin:Definition"))
_ABOUT, _BOUND_TO, _MANIFEST = term("lin:about"), term("lin:boundTo"), term("lin:manifest")
_WRITTEN_BY, _TAGS = term("lin:writtenBy"), term("lin:tags")
_ERASABLE = ((Tagging, ColumnList), (Endpoint, Evidence))
"""What goes with its last user. The first may be the last users of the second."""
_REPORTED_BY, _AGENT, _RESOLVES = term("lin:reportedBy"), term("lin:Agent"), term("lin:resolves")
_OVERTAKEN, _CHANGES = term("lin:overtakenBy"), term("lin:changes")
_ADDED_LATER = (SUPERSEDES, _OVERTAKEN)


def stage_copy(writer: Writer, change: Change, document: Document) -> list[Finding]:
    """Gives the violations that the document has on its own. Stored records must not hide what it lacks."""
    triples = from_ntriples(document.body["triples"])
    alone = writer.validator.check_write(EmbeddedIndex(), triples, ())
    about = {subject[1:-1]: list(group) for subject, group in groupby(sorted(triples), key=lambda triple: triple[0])}
    change.attribute(document, about)
    if violations := [finding for finding in alone if finding.severity is Severity.VIOLATION]:
        return violations
    copy = _Copy(writer, change, about)
    decoder = Decoder(Overlay(EmbeddedIndex(), triples).fetch)
    copy.erase_here()
    decided = copy.adopt_decisions(decoder, over := ended(triples))
    copy.leave_out_erased(decoder)
    copy.prefer_the_better_informed()
    shared = copy.meet_groups(decoder)
    writer.records.claims.vouch(document.keys[0], [*shared, *copy.put()])
    copy.block_retracted()
    copy.carry_retractions(decoder, decided, over)
    copy.mark_overtaken(decoder)
    copy.offer_boundaries(decoder, triples)
    return []


class _Copy:
    def __init__(self, writer: Writer, change: Change, about: dict[str, list[Triple]]) -> None:
        self._writer, self._change, self._about = writer, change, about
        self._stale: set[str] = set()
        self._of_type: dict[str, set[str]] = defaultdict(set)
        for iri, triples in about.items():
            for kind in (o for _, p, o in triples if p == TYPE):
                self._of_type[kind].add(iri)

    def erase_here(self) -> None:
        """Erase the local assertions for which the copy has a tombstone."""
        graph = Graph(self._writer.index)
        ours = graph.records.load(LineageAssertion, sorted(self._of_type[_TOMBSTONE]))
        if due := [edge for edge in ours if not self._is_tombstone_here(edge.iri)]:
            Erasure(self._writer, self._change, graph, *due).stage()

    def adopt_decisions(self, decoder: Decoder, over: set[str]) -> list[StandingDecision]:
        """Have each store's standing erasures take the other's repeats. Gives the copy's decisions in force."""
        records, revision = self._writer.records, self._change.revision
        theirs = decoder.load(StandingDecision, sorted(self._of_type[_DECISION]))
        for decision in theirs:
            content = [triple for triple in self._about[decision.iri] if triple[1] != RECORDED_AT]
            records.put(decision.iri, content, self._first_known(decision.iri))
            if decision.iri in over:
                records.block(decision.iri)
        theirs = [decision for decision in theirs if not records.is_blocked(decision.iri)]
        revision.endings = Endings(records)
        if erasing := {str(d.decides): d for d in theirs if d.state is AssertionState.TOMBSTONED}:
            graph = Graph(self._writer.index)
            changed = graph.records.load(LineageAssertion, {found.changes for found in graph.all(StateChange)})
            ours = {e.iri: e for e in (*current_repeats(graph, erasing), *changed, *revision.staged_assertions())}
            if due := [e for e in ours.values() if hop_iri(e) in erasing and not self._is_tombstone_here(e.iri)]:
                erasure = Erasure(self._writer, self._change, graph, *due)
                first = erasing[hop_iri(due[0])]
                revision.keep(erasing.get(hop_iri(edge), first).change(edge.iri) for edge in erasure.edges)
                erasure.stage()
        for edge in decoder.load(LineageAssertion, sorted(self._of_type[_ASSERTION])) if revision.endings else ():
            revision.bury(edge)
        return theirs

    def carry_retractions(self, decoder: Decoder, decided: list[StandingDecision], over: set[str]) -> None:
        """Have each store's standing retractions take the other's repeats."""
        revision, graph = self._change.revision, Graph(self._writer.index)
        theirs = decoder.load(LineageAssertion, sorted(self._of_type[_ASSERTION] & self._about.keys() - over))
        revision.copied += theirs
        hops = {decision.decides for decision in decided if decision.state is AssertionState.RETRACTED}
        ours = [*current_repeats(graph, hops), *revision.staged_assertions()] if hops else []
        revision.carry_retractions(list({edge.iri: edge for edge in (*ours, *theirs)}.values()))

    def _first_known(self, iri: str) -> str:
        times = (o for _, p, o in self._about[iri] if p == RECORDED_AT)
        return min([literal(self._change.recorded_at), *times], key=knowledge_time)

    def _is_tombstone_here(self, iri: str) -> bool:
        records = self._writer.records
        marker = (f"<{iri}>", TYPE, _TOMBSTONE)
        return records.is_blocked(iri) and any(marker in stored.triples for stored in records.live(iri))

    def leave_out_erased(self, decoder: Decoder) -> None:
        """Drop the copy's assertions that were erased here, and all that their tombstones would have taken."""
        erased = {iri for iri in self._of_type[_ASSERTION] if self._is_tombstone_here(iri)}
        if not erased:
            return
        work = ErasedWork(
            *(decoder.load(LineageAssertion, iris) for iris in (erased, self._of_type[_ASSERTION] - erased))
        )
        dropped = [triple for iri in erased for triple in self._about.pop(iri)]
        parts: list[type[Record]] = [*PRODUCER_FIELDS, ExpectedDerivation]
        for kind in parts:
            for record in decoder.load(kind, self._of_type[class_term(kind)]):
                if (rest := work.unnamed(record)) != record:
                    dropped += self._rewrite(record.iri, rest)
        ends = decoder.load(Endpoint, self._of_type[class_term(Endpoint)])
        linked = {o[1:-1] for triples in self._about.values() for _, p, o in triples if p != _TAGS}
        used = (end for end in ends if end.iri in linked or self._writer.records.exists(end.iri))
        for iri, rest in work.untagged(decoder.load(Description, self._of_type[class_term(Description)]), used).items():
            dropped += self._rewrite(iri, rest)
        for kinds in _ERASABLE:
            orphans = {o for _, _, o in dropped} - {o for triples in self._about.values() for _, _, o in triples}
            for iri in (iri for kind in kinds for iri in self._of_type[class_term(kind)] if f"<{iri}>" in orphans):
                dropped += self._about.pop(iri)
        left_out = {end.unpinned() for end in ends if end.iri not in self._about}
        columns = [end for end in left_out if not self._writer.records.exists(end.iri)]
        for iri in (
            self._of_type[class_term(Description)] | self._of_type[class_term(ColumnList)]
        ) & self._about.keys():
            self._about[iri] = without_columns(self._about[iri], columns)

    def _rewrite(self, iri: str, successor: Record | None) -> list[Triple]:
        """Gives the triples that are dropped. The successor takes over their knowledge time."""
        triples = self._about.pop(iri)
        if successor:
            times = [(f"<{successor.iri}>", p, o) for _, p, o in triples if p == RECORDED_AT]
            self._about.setdefault(successor.iri, sorted([*triples_of(successor), *times]))
        return triples

    def prefer_the_better_informed(self) -> None:
        """Of a run, attempt or definition in both stores, keep the one whose reports include all of the other's."""
        records, graph = self._writer.records, Graph(self._writer.index)
        shared = [iri for kind in _REPORTED_ON for iri in self._of_type[kind] if records.exists(iri)]
        reports: dict[str, tuple[set[str], set[str]]] = {iri: (set(), set()) for iri in shared}
        parts: dict[str, tuple[set[str], set[str]]] = {iri: ({iri}, {iri}) for iri in shared}
        for report in graph.records.reports_on(shared):
            reports[report.about][0].add(report.iri)
        for links, found in ((_ABOUT, reports), (_BOUND_TO, parts), (_WRITTEN_BY, parts)):
            for row in graph.rows("referrers", value=shared, property=[links[1:-1]]):
                found[row["value"].value][0].add(row["record"].value)
            for s, p, o in (triple for triples in self._about.values() for triple in triples):
                if p == links and o[1:-1] in found:
                    found[o[1:-1]][1].add(s[1:-1])
        for iri, (here, there) in reports.items():
            manifest = {o[1:-1] for _, p, o in self._about[iri] if p == _MANIFEST}
            if here > there:
                self._stale |= parts[iri][1] | manifest
            elif here < there:
                for stored in (stored for part in parts[iri][0] | manifest for stored in records.live(part)):
                    if {*stored.triples} - {*self._about.get(stored.iri, ())}:
                        records.remove(stored)

    def meet_groups(self, decoder: Decoder) -> list[int]:
        """Gives the entries of the local groups that say all that the copy does of their members.

        Any other member that the copy has is spelled out, so that the two versions of it add up.
        """
        revision, same = self._change.revision, []
        linked = {o[1:-1] for triples in self._about.values() for _, p, o in triples if p in (_CHANGES, SUPERSEDES)}
        theirs = decoder.load(LineageAssertion, sorted(self._of_type[_ASSERTION] & self._about.keys()))
        for producer in dict.fromkeys(edge.produced_by for edge in theirs):
            for stored, found in revision.groups.of(producer):
                edges = found.assertions()
                if linked.isdisjoint(found.edges) and all(self._adds_nothing(e, stored.recorded_at) for e in edges):
                    same.append(stored.seq)
                    for iri in found.edges:
                        del self._about[iri]
        revision.spell_out(edge for edge in theirs if edge.iri in self._about)
        return same

    def _adds_nothing(self, edge: LineageAssertion, recorded_at: str) -> bool:
        theirs = self._about.get(edge.iri, [])
        is_later = all(knowledge_time(o) >= knowledge_time(recorded_at) for _, p, o in theirs if p == RECORDED_AT)
        return is_later and [triple for triple in theirs if triple[1] != RECORDED_AT] == triples_of(edge)

    def put(self) -> list[int]:
        """Write the copy's records. Returns the entries that must go if the document is retracted."""
        records = self._writer.records
        permanent = set().union(*(self._of_type[kind] for kind in _PERMANENT))
        vouched = []
        for iri, triples in self._about.items():
            if iri in self._stale:
                vouched += [stored.seq for stored in records.live(iri)]
                continue
            first = self._first_known(iri)
            # Split into entries as local records are, so that an equal record is not stored twice.
            entries = [
                records.put(iri, [t for t in triples if t[1] not in (RECORDED_AT, IN_USE, *_ADDED_LATER)], first)
            ]
            entries += records.backdate(iri, first)
            vouched += [] if iri in permanent else entries
            vouched += [records.put(iri, [triple], first) for triple in triples if triple[1] == IN_USE]
            for triple in (triple for triple in triples if triple[1] in _ADDED_LATER):
                records.put(iri, [triple], first)
        return vouched

    def block_retracted(self) -> None:
        """Block the edges that an agent ended in the other store, so that a later event cannot restore them."""
        agents = {f"<{iri}>" for iri in self._of_type[_AGENT]}
        changes = (self._about[iri] for iri in self._of_type[_CHANGE])
        by_agent = [triples for triples in changes if any(p == _REPORTED_BY and o in agents for _, p, o in triples)]
        by_derivation = ended(
            t for iri in self._of_type[_CHANGE] if self._about[iri] not in by_agent for t in self._about[iri]
        )
        for iri in sorted(
            ended(t for triples in by_agent for t in triples) - by_derivation | self._of_type[_TOMBSTONE]
        ):
            self._writer.records.block(iri)
            if iri in self._of_type[_ASSERTION] and iri in self._about:
                self._writer.records.block(link_digest(self._about[iri]))

    def mark_overtaken(self, decoder: Decoder) -> None:
        """One store may have confirmed an edge that the other had already ended. Both records stay."""
        theirs = decoder.load(StateChange, sorted(self._of_type[_CHANGE]))
        ours = Graph(self._writer.index).linking(StateChange, "changes", {found.changes for found in theirs})
        dated: dict[str, list[tuple[datetime, StateChange]]] = defaultdict(list)
        for found in {found.iri: found for found in (*ours, *theirs)}.values():
            if found.occurred_at:
                dated[found.changes].append((found.occurred_at, found))
        now = literal(self._change.recorded_at)
        for (confirmed, late), (closed, end) in (pair for found in dated.values() for pair in permutations(found, 2)):
            if closed < confirmed and late.state is AssertionState.CONFIRMED and end.state is not late.state:
                self._writer.records.put(late.iri, [(f"<{late.iri}>", _OVERTAKEN, f"<{end.iri}>")], now)

    def offer_boundaries(self, decoder: Decoder, triples: list[Triple]) -> None:
        """Have boundaries resolved across the two stores: the copy's by local writes, and local ones by its writes."""
        resolved = {o[1:-1] for _, p, o in triples if p == _RESOLVES}
        for kind in (BoundaryNode, Attempt, Materialization):
            self._change.revision.written += decoder.load(kind, sorted(self._of_type[class_term(kind)] - resolved))
