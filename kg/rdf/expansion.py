"""From the compact form to the full form: each group of assertions is spelled out, and the edge sets go."""

from collections.abc import Collection, Iterable, Iterator

from kg.model.assertions import LineageAssertion
from kg.model.edgesets import COMPACT_KINDS, GROUP, AssertionGroup, EdgeSet, Grouped, SharedEdge
from kg.model.references import Endpoint, Evidence
from kg.rdf.decoding import Decoder
from kg.rdf.encoding import triples_of
from kg.rdf.terms import RECORDED_AT, Triple

IMPLIED_KINDS = tuple(f"urn:lineage-kg:{kind.KIND}:" for kind in (Endpoint, Evidence))
"""How the IRIs of `implied_references` start."""
_GROUP, _COMPACT = f"<{GROUP}", tuple(f"<{kind}" for kind in COMPACT_KINDS)


def load_groups(decoder: Decoder, iris: Iterable[str]) -> list[Grouped]:
    """The groups with their sets and edges."""
    groups = decoder.load(AssertionGroup, iris)
    sets = {found.iri: found for found in decoder.load(EdgeSet, {group.edge_set for group in groups})}
    decoder.load(SharedEdge, {iri for found in sets.values() for iri in found.member})
    edges = {iri: decoder.load(SharedEdge, found.member) for iri, found in sets.items()}
    return [Grouped(g, sets[g.edge_set], {g.id_of(edge): edge for edge in edges[g.edge_set]}) for g in groups]


def expanded(triples: Collection[Triple], decoder: Decoder, *, references: bool = True) -> Iterator[Triple]:
    """Whole records, in the full form. An assertion and its `references` get the knowledge time of their group.

    Several groups may imply one reference, so it may come out with several knowledge times. The earliest counts.
    """
    yield from (triple for triple in triples if not triple[0].startswith(_COMPACT))
    times = {s[1:-1]: o for s, p, o in triples if p == RECORDED_AT and s.startswith(_GROUP)}
    for found in load_groups(decoder, times):
        yield from spelled_out(found, times[found.iri], references=references)


def spelled_out(found: Grouped, recorded_at: str, *, references: bool = True) -> Iterator[Triple]:
    edges = found.assertions()
    for record in (*edges, *(implied_references(found.group, edges) if references else ())):
        yield from triples_of(record)
        yield f"<{record.iri}>", RECORDED_AT, recorded_at


def implied_references(group: AssertionGroup, members: Iterable[LineageAssertion]) -> list[Endpoint | Evidence]:
    """What members link to that need have no record while they are in a group: their pinned ends, and its report."""
    ends = {end.iri: end for edge in members for end in (edge.source, edge.target) if end.snapshot is not None}
    return [*ends.values(), *filter(None, [group.report])]
