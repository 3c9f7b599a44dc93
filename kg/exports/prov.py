"""Plain PROV-O and DCAT, with labels, for a catalog that knows nothing of the profile."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from kg.exports.activities import activity_triples
from kg.exports.dcat import Catalog
from kg.exports.labels import labels
from kg.exports.nodes import about
from kg.exports.rdf import blocks, graph_parts
from kg.index.stamp import STAMP
from kg.questions.graph import Graph
from kg.rdf.catalogs import CATALOG_PREFIXES, OURS, OWNER, REPORTER
from kg.rdf.terms import PREFIXES, TYPE, Triple, literal, prefix_lines, term
from kg.sparql.protocol import Queryable

_PLAIN = (f"<{PREFIXES['prov']}", f"<{PREFIXES['dcat']}")
_ENTITY, _LABEL = term("prov:Entity"), term("rdfs:label")
# Readers without a reasoner, such as the prov package, go by PROV's three base classes.
_BASES = {term("dcat:Dataset"): _ENTITY, term("prov:Plan"): _ENTITY, term("prov:SoftwareAgent"): term("prov:Agent")}
_OF_STAMP = {term("lin:digest"): term("dct:identifier"), term("dct:conformsTo"): term("dct:conformsTo")}
_ROLES = [
    *about(OWNER, ("a", "prov:Role"), ("a", "dcat:Role"), ("rdfs:label", literal("owner"))),
    *about(REPORTER, ("a", "prov:Role"), ("rdfs:label", literal("reporter"))),
]


def prov(
    store: Queryable,
    publisher: str | None = None,
    note: Callable[[str], None] | None = None,
    ontologies: Sequence[Path] | None = None,
) -> Iterator[str]:
    """With `ontologies`, even none, the closure is added. What DCAT-AP would miss is noted, and ends the file."""
    # PROV's data model names everything by a prefix and a local part.
    yield prefix_lines(CATALOG_PREFIXES | {"kg": OURS})
    catalog = Catalog(Graph(store), publisher)
    parts: Iterable[set[Triple]] = _parts(store, catalog)
    if ontologies is not None:
        from kg.exports.closure import closed

        stated = {triple for part in parts for triple in part}
        parts = [stated.union(*map(_plain, graph_parts(closed(store, ontologies, stated))))]
    for part in parts:
        yield blocks(sorted(part), {}, tuple(CATALOG_PREFIXES.items()))
    for sentence in catalog.missing():
        yield f"\n# {sentence}\n"
        if note:
            note(sentence)


def _parts(store: Queryable, catalog: Catalog) -> Iterator[set[Triple]]:
    for triples in graph_parts(store):
        plain = set(_plain(triples))
        named = labels(store, {s[1:-1] for s, _, _ in plain} - {STAMP})
        activities, datasets = (_of_class(plain, name) for name in ("prov:Activity", "dcat:Dataset"))
        # Each part has a view of its own, so that the records that were read do not pile up.
        plain.update(activity_triples(Graph(store), activities), catalog.dataset_triples(datasets))
        yield plain | {(f"<{iri}>", _LABEL, literal(label)) for iri, label in named.items()}
    yield {*catalog.triples(), *_ROLES}


def _of_class(triples: Iterable[Triple], name: str) -> list[str]:
    return [s[1:-1] for s, p, o in triples if p == TYPE and o == term(name)]


def _plain(triples: list[Triple]) -> Iterator[Triple]:
    for s, p, o in triples:
        if (o if p == TYPE else p).startswith(_PLAIN):
            yield s, p, o
            if p == TYPE and o in _BASES:
                yield s, p, _BASES[o]
        elif s == f"<{STAMP}>" and p in _OF_STAMP:
            yield from ((s, _OF_STAMP[p], o), (s, TYPE, _ENTITY))
