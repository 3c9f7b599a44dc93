"""The queries are plain SPARQL 1.1: an engine that shares nothing with Oxigraph gives the same findings."""

import random
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pytest

from kg.gate.validator import Validator
from kg.rdf.terms import Triple
from kg.shacl.reference import to_graph
from tests.gate.support import lineage, mutation, store_of

pytestmark = pytest.mark.slow


class RdflibStore:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self._graph = to_graph(triples)

    def select(self, query: str) -> list[Any]:
        rows: Any = self._graph.query(query)
        return [defaultdict(lambda: None, {name: v.n3() for name, v in row.asdict().items()}) for row in rows]

    def ask(self, query: str) -> bool:
        return bool(self._graph.query(query).askAnswer)

    def construct(self, query: str) -> Any:
        raise AssertionError("the whole store was read")


def test_rdflib_finds_what_oxigraph_finds() -> None:
    chance, graph = random.Random(3), set(lineage())
    for _ in range(40):
        added, removed = mutation(chance, graph)
        graph = graph - removed | added
    expected = Validator().validate_store(store_of(graph))
    assert not expected.conforms
    assert Validator().validate_store(RdflibStore(graph)).findings == expected.findings
