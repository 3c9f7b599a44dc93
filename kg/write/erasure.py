"""A tombstone: takes assertions' content out of the journal, with all that only they needed."""

from collections.abc import Collection, Iterable, Sequence

from kg.index import querylib
from kg.journal.records import Stored
from kg.model.assertions import LineageAssertion, Tombstone
from kg.model.datasets import Description, Tagging
from kg.model.definitions import ExpectedDerivation
from kg.model.digests import Id
from kg.model.record import Record, key_part
from kg.model.references import Endpoint, Evidence
from kg.model.writes import ColumnList, Write
from kg.questions.answers import Ref
from kg.questions.decided import between_the_same_ends
from kg.questions.graph import Graph
from kg.rdf.encoding import triples_of
from kg.rdf.merging import knowledge_time
from kg.rdf.terms import RECORDED_AT, Triple, literal
from kg.sources.registry import scrub
from kg.write.unnaming import PRODUCER_FIELDS, ErasedWork, unbound, without_columns
from kg.write.unsharing import cited_by_members, reports_of_groups, still_linked, take_out_of_groups
from kg.write.writer import Change, Writer

_DESCRIPTION = f"urn:lineage-kg:{Description.KIND}:"


class Erasure:
    def __init__(self, writer: Writer, change: Change, graph: Graph, *edges: LineageAssertion) -> None:
        self._writer, self._change, self._graph = writer, change, graph
        self._gone = change.erased
        self._first_rederived = 0
        self.kept: list[str] = []
        self.columns: set[Endpoint] = set()
        """The edges' columns that nothing points at any more. `remains.py` finds where their names stay as text."""
        self.edges = list(edges)
        """The edges, and the earlier forms of them that they superseded."""
        seen = {edge.iri for edge in edges}
        for later in self.edges:
            for earlier in graph.records.load(LineageAssertion, later.supersedes):
                if earlier.iri not in seen and earlier.source == later.source:
                    seen.add(earlier.iri)
                    self.edges.append(earlier)

    def stage(self) -> None:
        records, revision = self._writer.records, self._change.revision
        self._gone.update(take_out_of_groups(records, revision, self.edges))
        self._first_rederived = len(revision.written)
        keys = self._scrub_documents()
        for edge in self.edges:
            self._remove(edge.iri)
            revision.block(edge)
            # This family never stops vouching for the tombstone, so its two datasets can still be asked about.
            records.claims.vouch(f"tombstone:{edge.iri}", revision.keep([Tombstone.of(edge)]))
        self._change.rederive(keys)
        revision.finish()
        removed = {stored.iri for stored in revision.removed}
        # A description stays while another report gives it, but its past versions list the scrubbed reports' columns.
        self._gone.update(iri for iri in removed if iri.startswith(_DESCRIPTION) or not records.exists(iri))
        self._drop_references([*revision.removed, *self._unname_copies()])

    def _remove(self, iri: str) -> None:
        self._gone.add(iri)
        for stored in self._writer.records.live(iri):
            self._writer.records.remove(stored)

    def _scrub_documents(self) -> list[str]:
        """Remove the edges from the stored documents. Returns the keys of the families to derive again."""
        documents = self._writer.documents
        cited = {digest for edge in self.edges for digest in edge.cited_digests}
        keys = [family for edge in self.edges for family in self._writer.records.families(edge.iri)]
        keys += [document.keys[0] for digest in sorted(cited) if (document := documents.get(digest))]
        erased = {edge.iri for edge in self.edges}
        rows = querylib.select_terms(self._graph.store, "index/citing", digest=[literal(d) for d in cited])
        shared = {row["digest"].value for row in rows if row["edge"].value not in erased}
        shared |= cited_by_members(self._graph.store, cited, erased)
        staged = (edge for edge in self._change.revision.staged_assertions() if edge.iri not in erased)
        shared |= {digest for edge in staged for digest in edge.cited_digests}
        for document in [document for family in documents.families(keys) for document in family.documents]:
            scrubbed = document
            for edge in self.edges:
                scrubbed = scrub(scrubbed, edge, document.digest in shared)
            if scrubbed != document:
                documents.rewrite(scrubbed)
            elif document.digest in shared:
                place = ":".join(str(part) for part in (document.source, document.line) if part)
                self.kept.append(f"the redacted evidence from {place or document.digest}, which other edges share")
        return keys

    def _unname_copies(self) -> list[Stored]:
        """Do to copied records what scrubbing does to derived ones. Returns the entries that were removed."""
        graph = self._graph
        made = graph.linking(LineageAssertion, "produced_by", {edge.produced_by for edge in self.edges})
        made += between_the_same_ends(graph, self.edges)
        work = ErasedWork(self.edges, [edge for edge in made if edge.iri not in self._gone])
        said = [r for kind, field in PRODUCER_FIELDS.items() for r in graph.linking(kind, field, work.producers)]
        said += graph.linking(ExpectedDerivation, "expected_source", work.sources)
        removed = []
        for record in said:
            if (rest := work.unnamed(record)) != record and (entries := self._copied(record.iri)):
                removed += entries
                self._rewrite(entries, (rest.iri, triples_of(rest)) if rest else None)
        return removed + self._untag_copies(work)

    def _untag_copies(self, work: ErasedWork) -> list[Stored]:
        records, graph, removed = self._writer.records, self._graph, []
        ends = graph.linking(Endpoint, "dataset", {end.dataset.iri for end in work.columns})
        columns = {end.iri: end for end in ends if end.unpinned() in work.columns}
        on_columns = {found.iri for found in graph.linking(Tagging, "tags", columns)}
        reports = [found for found in graph.linking(Description, "tagging", on_columns) if found.iri not in self._gone]
        staying = (columns[Id(iri)] for iri in self._in_use(columns, besides=on_columns) if iri in columns)
        for report, rest in work.untagged(reports, staying).items():
            if entries := self._copied(report):
                removed += entries
                self._rewrite(entries, (rest.iri, triples_of(rest)))
        taggings = on_columns & _linked(removed)
        others = (found for found in graph.linking(Description, "tagging", taggings) if found.iri not in self._gone)
        used = {tagging.iri for found in others for tagging in found.tagging} | still_linked(records, taggings)
        for iri in sorted(taggings - used):
            removed += records.live(iri)
            self._remove(iri)
        return removed

    def _copied(self, iri: str) -> list[Stored]:
        """A record's entries, unless this store derives it too."""
        entries, claims = self._writer.records.live(iri), self._writer.records.claims
        return [] if any(claims.is_vouched_for(stored.seq, count_copies=False) for stored in entries) else entries

    def _rewrite(self, entries: Sequence[Stored], successor: tuple[str, list[Triple]] | None) -> None:
        """The successor takes over their knowledge time, and the families that vouch for them."""
        records = self._writer.records
        families = sorted({family for stored in entries for family in records.claims.vouching(stored.seq)})
        for stored in entries:
            records.remove(stored)
            self._gone.add(stored.iri)
        if successor:
            entry = records.put(*successor, min((stored.recorded_at for stored in entries), key=knowledge_time))
            for family in families:
                records.claims.vouch(family, [entry])

    def _in_use(self, iris: Collection[str], besides: Collection[str] = ()) -> set[str]:
        """Those that were derived again, or that a record which stays points at, `besides` some."""
        # Where the gate judges the full form, it must find the pinned columns that members of groups still use.
        rows = querylib.select(self._change.full_form or self._graph.store, "index/mentions", value=iris)
        ignored = self._gone.union(besides)
        used = {row["value"].value for row in rows if row["record"].value not in ignored}
        used.update(record.iri for record in self._change.revision.written[self._first_rederived :])
        return used | still_linked(self._writer.records, iris)

    def _drop_references(self, removed: Sequence[Stored]) -> None:
        """Endpoints and evidence go too, unless another record points at them."""
        own: list[Endpoint | Evidence] = [cited for edge in self.edges for cited in edge.evidence]
        own += [end for edge in self.edges for side in (edge.source, edge.target) for end in (side, side.unpinned())]
        linked = _linked(removed)
        others = [r for kind in (Endpoint, Evidence, ColumnList) for r in self._graph.records.load(kind, linked)]
        candidates: dict[str, Record] = {record.iri: record for record in (*own, *others)}
        used = self._in_use(candidates) | reports_of_groups(self._graph.store, self._writer.records, self.edges)
        for iri, record in candidates.items():
            if iri not in used:
                self._remove(iri)
            elif record in own and isinstance(record, Evidence):
                self.kept.append(f"the evidence {record.name!r}, which other records cite")
            elif record in own and isinstance(record, Endpoint) and record != record.dataset.at():
                self.kept.append(f"the name {Ref.of(record)}, which other records use")
        ends = (end for end in candidates.values() if isinstance(end, Endpoint) and end.field_name)
        gone = {end for end in ends if end == end.unpinned() and end.iri in self._gone}
        self._unlist(gone)
        self.columns = gone.intersection(own)

    def _unlist(self, columns: set[Endpoint]) -> None:
        """Reported orders and copied views list the columns of a table without pointing at them."""
        records, graph = self._writer.records, self._graph
        described = graph.linking(Description, "describes", {end.dataset.iri for end in columns})
        lists = graph.all(ColumnList) if columns else []
        bound = [found for found in lists if found.binding and unbound(found.binding, columns) != found.binding]
        views = graph.linking(Write, "columns", {found.iri for found in bound})
        derived = {key_part(view.columns) for view in views if records.exists(view.iri) and not self._copied(view.iri)}
        listing = {*(found.iri for found in described if found.column_order), *(found.iri for found in bound)} - derived
        for stored in [stored for iri in sorted(listing) for stored in records.live(iri)]:
            said = sorted(triple for triple in stored.triples if triple[1] != RECORDED_AT)
            if (unlisted := without_columns(said, columns)) != said:
                self._rewrite([stored], (stored.iri, unlisted))


def _linked(entries: Iterable[Stored]) -> set[Id]:
    return {Id(o[1:-1]) for stored in entries for _, _, o in stored.triples if o.startswith("<")}
