"""Gives the decoder the triples of records. The embedded index has quicker ways to that than a plain query.

Oxigraph keeps a hash of each term, and most of a row's cost is in looking up the text of its three hashes.
"""

from collections.abc import Collection, Iterator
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
    """At least the triples of `querylib.fetch` that records are decoded from."""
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
    if len(others) >= _MANY:
        yield from querylib.properties(store, others, decoded_properties())
    else:
        yield from (triple for iri in others for triple in _about(store, iri))


def _about(store: EmbeddedIndex, iri: str) -> Iterator[Any]:
    node = ox.NamedNode(iri)
    quads = store.oxigraph.quads_for_pattern(node, None, None, ox.DefaultGraph())
    return ((node, quad.predicate, quad.object) for quad in quads)


def mentioned(store: Queryable, iris: Collection[str]) -> Collection[str]:
    """At least those that something links to. The embedded index tells that at a fraction of a query's cost."""
    if not isinstance(store, EmbeddedIndex):
        return iris
    find, default = store.oxigraph.quads_for_pattern, ox.DefaultGraph()
    return [iri for iri in iris if next(find(None, None, ox.NamedNode(iri), default), None)]
