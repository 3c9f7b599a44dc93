"""Gives the decoder the triples of records. The embedded index has quicker ways to that than a plain query.

Oxigraph keeps a hash of each term, and most of a row's cost is in looking up the text of its three hashes.
"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from typing import Any

import pyoxigraph as ox

from kg.index import querylib
from kg.index.embedded import EmbeddedIndex
from kg.model.references import Endpoint
from kg.rdf.decoding import decoded_properties
from kg.sparql.protocol import Queryable

_ENDPOINT = f"urn:lineage-kg:{Endpoint.KIND}:"
_MANY = 50
_OF_A_PLAIN_ENDPOINT = 16
"""One with more triples has a history in its projection, which is not scanned."""


def fetch(store: Queryable, subjects: Collection[str]) -> Iterator[Any]:
    """At least the triples of `querylib.fetch` that the decoder reads."""
    if not isinstance(store, EmbeddedIndex):
        yield from querylib.fetch(store, subjects)
        return
    ends = [iri for iri in subjects if iri.startswith(_ENDPOINT)]
    others = [iri for iri in subjects if not iri.startswith(_ENDPOINT)]
    busy = []
    for iri in ends:
        triples = list(islice(_about(store, iri), _OF_A_PLAIN_ENDPOINT + 1))
        if len(triples) > _OF_A_PLAIN_ENDPOINT:
            busy.append(iri)
        else:
            yield from triples
    yield from querylib.fetch(store, busy)
    for part in querylib.parts(others):
        yield from _numbered(store, part) if len(part) >= _MANY else (t for iri in part for t in _about(store, iri))


def _about(store: EmbeddedIndex, iri: str) -> Iterator[Any]:
    node = ox.NamedNode(iri)
    quads = store.oxigraph.quads_for_pattern(node, None, None, ox.DefaultGraph())
    return ((node, quad.predicate, quad.object) for quad in quads)


@cache
def _properties() -> tuple[dict[str, ox.NamedNode], str]:
    return _with_numbers(decoded_properties())


def _with_numbers(iris: Collection[str]) -> tuple[dict[str, ox.NamedNode], str]:
    nodes = {str(number): ox.NamedNode(iri) for number, iri in enumerate(iris)}
    return nodes, " ".join([f"({node} {number})" for number, node in nodes.items()])


def _numbered(store: EmbeddedIndex, iris: Collection[str]) -> Iterator[Any]:
    """Each row names its record and its property by a number, which needs no looking up."""
    (records, of_records), (properties, of_properties) = _with_numbers(iris), _properties()
    rows: Any = store.select(
        f"""SELECT ?r ?p ?value {{
            {{ SELECT ?r ?property ?value {{ VALUES (?record ?r) {{ {of_records} }} ?record ?property ?value }} }}
            VALUES (?property ?p) {{ {of_properties} }}
        }}"""
    )
    return ((records[r.value], properties[p.value], value) for r, p, value in rows)
