"""What a tombstone must know of groups and edge sets."""

from collections.abc import Collection, Sequence
from itertools import chain

from kg.index import querylib
from kg.journal.records import Records
from kg.model.assertions import LineageAssertion, hop_iri
from kg.model.edgesets import GROUP, SHARED_EDGE, AssertionGroup, groups_of, id_start, shared_edge_iri
from kg.rdf.decoding import Decoder
from kg.rdf.encoding import property_term
from kg.rdf.terms import literal
from kg.sparql.protocol import Queryable
from kg.write.revision import Revision


def take_out_of_groups(records: Records, revision: Revision, edges: Sequence[LineageAssertion]) -> set[str]:
    """Give the edges records of their own. Returns the groups and shared edges whose past versions state them."""
    revision.spell_out(edges)
    groups = {iri for producer in {e.produced_by for e in edges} for iri in records.ever_under(groups_of(producer))}
    return {iri for iri in groups if not records.exists(iri)} | {
        iri for edge in edges if records.ever_under(iri := shared_edge_iri(hop_iri(edge)))
    }


def cited_by_members(store: Queryable, digests: Collection[str], erased: Collection[str]) -> set[str]:
    """Those of some documents that a member of a group cites, other than the erased ones."""
    starts = set(map(id_start, erased))
    rows = querylib.select_terms(store, "groups/citing", digest=list(map(literal, digests)))
    return {row["digest"].value for row in rows if not starts.issuperset(row["starts"].value.split())}


def still_linked(records: Records, iris: Collection[str]) -> set[str]:
    """Those of the IRIs to which a group, a shared edge, or a staged record links.

    The index lacks what is staged, and a remote one has no groups or shared edges.
    """
    entries = chain(records.live_under(GROUP).values(), records.live_under(SHARED_EDGE).values())
    triples = chain(records.staged(), (t for seq in entries for t in records.get(seq).triples))
    return {o[1:-1] for _, _, o in triples if o[1:-1] in iris}


def reports_of_groups(store: Queryable, records: Records, edges: Sequence[LineageAssertion]) -> set[str]:
    """At least that evidence of these edges which a group that stays cites without a link."""
    digests = {literal(digest) for edge in edges for digest in edge.cited_digests}
    stored = [node[1:-1] for node in querylib.referrers(store, digests, [property_term("report_digest")])]
    decoder = Decoder(records.fetch)
    # A stored group may just have been pointed at a smaller set, under another IRI.
    producers = {found.produced_by for found in decoder.load(AssertionGroup, stored)}
    producers.update(edge.produced_by for edge in edges)
    groups = [iri for producer in producers for iri in records.live_under(groups_of(producer))]
    return {group.report.iri for group in decoder.load(AssertionGroup, groups) if group.report}
