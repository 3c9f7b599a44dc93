"""The projection alone: plain PROV-O and DCAT, with labels, for a catalog that knows nothing of the profile."""

from collections.abc import Iterator

from kg.exports.labels import labels
from kg.exports.rdf import blocks, graph_parts
from kg.index.stamp import STAMP
from kg.rdf.terms import PREFIXES, TYPE, Triple, literal, prefix_lines, term
from kg.sparql.protocol import Queryable

_PLAIN = (f"<{PREFIXES['prov']}", f"<{PREFIXES['dcat']}")
_ENTITY, _LABEL = term("prov:Entity"), term("rdfs:label")
# Readers without a reasoner, such as the prov package, go by PROV's three base classes.
_BASES = {term("dcat:Dataset"): _ENTITY, term("prov:Plan"): _ENTITY, term("prov:SoftwareAgent"): term("prov:Agent")}
_OF_DATASETS = {term("lin:name"): term("dct:title"), term("lin:namespace"): term("dct:description")}
_OF_STAMP = {term("lin:digest"): term("dct:identifier"), term("dct:conformsTo"): term("dct:conformsTo")}


def prov(store: Queryable) -> Iterator[str]:
    # PROV's data model names everything by a prefix and a local part.
    prefixes = {name: PREFIXES[name] for name in ("dcat", "dct", "prov", "rdfs", "xsd")}
    yield prefix_lines(prefixes | {"kg": "urn:lineage-kg:"})
    for triples in graph_parts(store):
        plain = set(_plain(triples))
        named = labels(store, {s[1:-1] for s, _, _ in plain} - {STAMP})
        yield blocks(sorted(plain | {(f"<{iri}>", _LABEL, literal(label)) for iri, label in named.items()}), {})


def _plain(triples: list[Triple]) -> Iterator[Triple]:
    datasets = {s for s, p, o in triples if p == TYPE and o == term("dcat:Dataset")}
    for s, p, o in triples:
        if (o if p == TYPE else p).startswith(_PLAIN):
            yield s, p, o
            if p == TYPE and o in _BASES:
                yield s, p, _BASES[o]
        elif s in datasets and p in _OF_DATASETS:
            yield s, _OF_DATASETS[p], o
        elif s == f"<{STAMP}>" and p in _OF_STAMP:
            yield from ((s, _OF_STAMP[p], o), (s, TYPE, _ENTITY))
