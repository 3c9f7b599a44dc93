"""A tombstone: takes assertions' content out of the journal, with all that only they needed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kg.index import querylib
from kg.model.assertions import LineageAssertion, Tombstone
from kg.model.bindings import ERASED_ORDER, order_in
from kg.model.datasets import Description
from kg.model.digests import Id
from kg.model.record import Record, key_part
from kg.model.references import Endpoint, Evidence
from kg.model.writes import ColumnList, Write
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.rdf.terms import RECORDED_AT, Triple, literal, term
from kg.shacl.literals import text_of
from kg.sources.registry import scrub
from kg.write.unsharing import cited_by_members, still_linked, take_out_of_groups
from kg.write.writer import Change, Writer

_DESCRIPTION = f"urn:lineage-kg:{Description.KIND}:"
_DESCRIBES, _ORDER = term("lin:describes"), term("lin:columnOrder")


def without_columns(description: Sequence[Triple], erased: Iterable[Endpoint]) -> list[Triple]:
    """A description's triples, with a mark in the place of each order that lists one of these columns."""
    datasets = {o[1:-1] for _, p, o in description if p == _DESCRIBES}
    names = {end.field_name.casefold() for end in erased if end.field_name and end.dataset.iri in datasets}
    mark = literal(ERASED_ORDER)
    return sorted(
        {(s, p, mark if p == _ORDER and names.intersection(order_in(text_of(o))) else o) for s, p, o in description}
    )


class Erasure:
    def __init__(self, writer: Writer, change: Change, graph: Graph, *edges: LineageAssertion) -> None:
        self._writer, self._change, self._graph = writer, change, graph
        self._gone = change.erased
        self._first_rederived = 0
        self.kept: list[str] = []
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
        self._drop_references()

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

    def _drop_references(self) -> None:
        """Endpoints and evidence go too, unless another record points at them."""
        revision, graph = self._change.revision, self._graph
        own: list[Endpoint | Evidence] = [cited for edge in self.edges for cited in edge.evidence]
        own += [end for edge in self.edges for side in (edge.source, edge.target) for end in (side, side.unpinned())]
        linked = {Id(o[1:-1]) for stored in revision.removed for _, _, o in stored.triples if o.startswith("<")}
        others = [record for kind in (Endpoint, Evidence, ColumnList) for record in graph.records.load(kind, linked)]
        candidates: dict[str, Record] = {record.iri: record for record in (*own, *others)}
        users = defaultdict(set)
        # Where the gate judges the full form, it must find the pinned columns that members of groups still use.
        for row in querylib.select(self._change.full_form or graph.store, "index/mentions", value=candidates):
            users[row["value"].value].add(row["record"].value)
        linked_now = still_linked(self._writer.records, candidates)
        rederived = {record.iri for record in revision.written[self._first_rederived :]}
        for iri, record in candidates.items():
            if not (users[iri] - self._gone or iri in rederived or iri in linked_now):
                self._remove(iri)
            elif record in own and isinstance(record, Evidence):
                self.kept.append(f"the evidence {record.name!r}, which other records cite")
            elif record in own and isinstance(record, Endpoint) and (record.field_name or record.snapshot):
                self.kept.append(f"the name {Ref.of(record)}, which other records use")
        ends = (end for end in own if isinstance(end, Endpoint) and end.field_name and end == end.unpinned())
        self._unlist({end for end in ends if end.iri in self._gone})

    def _unlist(self, columns: set[Endpoint]) -> None:
        """A list of columns that came from another store has no document here to be derived again from."""
        records, datasets = self._writer.records, {end.dataset.iri for end in columns}
        described = self._graph.linking(Description, "describes", datasets)
        for stored in [stored for found in described if found.column_order for stored in records.live(found.iri)]:
            said = sorted(triple for triple in stored.triples if triple[1] != RECORDED_AT)
            if (unlisted := without_columns(said, columns)) != said:
                entry = records.put(stored.iri, unlisted, stored.recorded_at)
                for family in records.claims.vouching(stored.seq):
                    records.claims.vouch(family, [entry])
                records.remove(stored)
                self._gone.add(stored.iri)
        # A write's list is named by its content, so it cannot lose a name.
        listed = {
            (key_part(write.affects), name)
            for write in self._graph.linking(Write, "affects", datasets)
            if isinstance(write.columns, ColumnList) and records.exists(write.columns.iri)
            for name in write.columns.column_name
        }
        kept = (end for end in columns if (end.dataset.iri, end.field_name) in listed)
        self.kept += sorted(f"the name {Ref.of(end)}, which a write lists" for end in kept)
