"""The OWL 2 RL closure, by owlrl, for stores that have no reasoner. The whole graph is held in memory."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import owlrl
import rdflib

from kg import resources
from kg.errors import KgError
from kg.exports.rdf import graph_parts
from kg.index.embedded import EmbeddedIndex
from kg.rdf.syntax import RdfFile
from kg.rdf.terms import TYPE, Triple, term, to_ntriples
from kg.shacl.reference import to_graph, to_node
from kg.sparql.protocol import Queryable

# PROV-O and DCAT are not shipped, and nothing is fetched. This is their hierarchy above the terms that we project.
_ABOVE = {
    "rdfs:subClassOf": {
        "prov:Plan": "prov:Entity",
        "prov:SoftwareAgent": "prov:Agent",
        "prov:Derivation": "prov:EntityInfluence",
        "prov:EntityInfluence": "prov:Influence",
        "prov:Association": "prov:AgentInfluence",
        "prov:Attribution": "prov:AgentInfluence",
        "prov:AgentInfluence": "prov:Influence",
        "dcat:Catalog": "dcat:Dataset",
        "dcat:Dataset": "dcat:Resource",
    },
    "rdfs:subPropertyOf": {
        "prov:wasDerivedFrom": "prov:wasInfluencedBy",
        "prov:qualifiedDerivation": "prov:qualifiedInfluence",
        "prov:used": "prov:wasInfluencedBy",
        "prov:wasGeneratedBy": "prov:wasInfluencedBy",
        "prov:wasAssociatedWith": "prov:wasInfluencedBy",
        "prov:wasAttributedTo": "prov:wasInfluencedBy",
        "prov:qualifiedAssociation": "prov:qualifiedInfluence",
        "prov:qualifiedAttribution": "prov:qualifiedInfluence",
        "prov:agent": "prov:influencer",
        "prov:entity": "prov:influencer",
        "prov:specializationOf": "prov:alternateOf",
    },
    "rdfs:range": {"prov:specializationOf": "prov:Entity"},
}
_ERROR = rdflib.URIRef("http://www.daml.org/2002/03/agents/agent-ont#error")
_SAME, _THING = term("owl:sameAs"), term("owl:Thing")


def closed(store: Queryable, ontologies: Sequence[Path] = (), more: Iterable[Triple] = ()) -> EmbeddedIndex:
    """The graph and `more`, with all that follows about their subjects. The ontologies' triples are not added."""
    data = [triple for triples in graph_parts(store) for triple in triples] + list(more)
    files = [resources.folder("ontology") / "alignment.ttl", *ontologies]
    axioms = [triple for path in files for triple in RdfFile(path).triples()]
    axioms += [(term(s), term(p), term(o)) for p, pairs in _ABOVE.items() for s, o in pairs.items()]
    subjects = {s for s, _, _ in data}
    entailed = (
        (s, p, o)
        for s, p, o in _closure([*data, *axioms])
        if s in subjects and p[0] == "<" and o[0] != "_" and (p, o) not in ((_SAME, s), (TYPE, _THING))
    )
    result = EmbeddedIndex()
    result.bulk_load(to_ntriples([*data, *entailed]))
    return result


def _closure(triples: list[Triple]) -> Iterator[Triple]:
    graph = to_graph(triples)
    written = {to_node(text): text for triple in triples for text in triple if text[0] != "<"}
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(graph)
    # owlrl reports a contradiction as triples, and raises nothing.
    if errors := sorted(map(str, graph.objects(None, _ERROR))):
        raise KgError(f"the graph contradicts the ontologies, so it has no closure: {errors[0]}")
    for triple in graph:
        texts = [f"<{part}>" if isinstance(part, rdflib.URIRef) else written.get(part) for part in triple]
        if texts[0] and texts[1] and texts[2]:
            yield texts[0], texts[1], texts[2]
