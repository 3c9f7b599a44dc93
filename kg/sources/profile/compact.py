"""Reads an export in the compact form as the records that it stands for."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import pyoxigraph as ox

from kg.errors import InputError
from kg.index.implied import TELLING, implied_times
from kg.model.digests import Id
from kg.model.edgesets import AssertionGroup, EdgeSet, SharedEdge
from kg.model.references import DatasetReference, Endpoint, Evidence
from kg.rdf.decoding import Decoder, single_valued
from kg.rdf.encoding import class_term
from kg.rdf.expansion import load_groups, spelled_out
from kg.rdf.folding import FOLDED, SHARED, unfolded
from kg.rdf.terms import TYPE, Triple, literal, to_ntriples


def decoder_of(graph: ox.Store) -> Decoder:
    def fetch(subjects: Collection[str]) -> Iterator[Any]:
        return (quad.triple for iri in subjects for quad in graph.quads_for_pattern(ox.NamedNode(iri), None, None))

    return Decoder(fetch)


def spell_out(graph: ox.Store, source: str) -> None:
    """Have a graph state what the compact form folds, leaves implied, or keeps in groups."""
    quads = [q for name in TELLING | FOLDED | SHARED for q in graph.quads_for_pattern(None, _node(name), None)]
    given = {(str(quad.subject), str(quad.predicate), str(quad.object)): quad for quad in quads}
    stated = set(unfolded(given))
    if lacking := min((s for s, p, _ in stated if p in FOLDED), default=None):
        raise InputError(f"{lacking} lacks a part of a report that is folded into it. `kg validate` says more", source)
    for triple in given.keys() - stated:
        graph.remove(given[triple])
    graph.bulk_load(to_ntriples([*stated.difference(given), *implied_times(stated)]), ox.RdfFormat.N_TRIPLES)
    _spell_out_groups(graph, source)


def _spell_out_groups(graph: ox.Store, source: str) -> None:
    """Put each group's assertions into the graph, and take the groups, sets and shared edges out."""

    def instances(kind: type[Any]) -> list[Any]:
        return [quad.subject for quad in graph.quads_for_pattern(None, _node(TYPE), _node(class_term(kind)))]

    decoder, groups = decoder_of(graph), instances(AssertionGroup)
    triples: set[Triple] = set()
    parts = [(kind, node) for kind in (AssertionGroup, EdgeSet, SharedEdge) for node in instances(kind)]
    for kind, node in parts:
        # Spelling out keeps one value, so the gate would never see the other.
        given = Counter(quad.predicate.value for quad in graph.quads_for_pattern(node, None, None))
        if doubled := min((name for name in single_valued(kind) if given[name] > 1), default=None):
            raise InputError(f"{node} has several values of <{doubled}>, and takes one. Remove the others", source)
    for node in groups:
        if lack := _lack(decoder, node.value) if isinstance(node, ox.NamedNode) else "an IRI":
            raise InputError(f"the group of assertions {node} lacks {lack}. `kg validate` says more", source)
        [found], time = load_groups(decoder, [node.value]), decoder.recorded_at(node.value)
        assert time is not None
        triples.update(spelled_out(found, literal(time)))
    graph.bulk_load(to_ntriples(triples), ox.RdfFormat.N_TRIPLES)
    for _, node in parts:
        for quad in list(graph.quads_for_pattern(node, None, None)):
            graph.remove(quad)


def _node(term: str) -> ox.NamedNode:
    return ox.NamedNode(term[1:-1])


def _lack(decoder: Decoder, iri: str) -> str | None:
    """What keeps a group from being spelled out. Any other fault shows in its assertions, which the gate checks."""
    group = decoder.one(AssertionGroup, iri)
    edge_set = decoder.one(EdgeSet, group.edge_set) if group and isinstance(group.edge_set, Id) else None
    if group is None or edge_set is None:
        return "its edge set"
    edges = decoder.load(SharedEdge, [member for member in edge_set.member if isinstance(member, Id)])
    if not edges or len(edges) < len(edge_set.member):
        return "an edge of its set"
    pins = [*group.source_pin, *filter(None, [group.target_pin])]
    ends = [*pins, *(end for edge in edges for end in (edge.hop_from, edge.hop_to))]
    if not all(isinstance(end, Endpoint) and isinstance(end.dataset, DatasetReference) for end in ends):
        return "an endpoint, or its dataset"
    report = filter(None, [group.report_name, group.report_digest, *group.also_read])
    if not all(isinstance(cited, Evidence) for cited in group.evidence) or any(type(t) is not str for t in report):
        return "a piece of its evidence"
    return None if decoder.recorded_at(iri) else "its knowledge time"
