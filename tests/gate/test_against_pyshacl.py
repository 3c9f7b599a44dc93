"""Spoilt lineage gets the same findings from us as from pySHACL."""

import random
from pathlib import Path

import pytest

from kg.gate.validation import Validation
from kg.gate.validator import Validator
from kg.rdf.terms import to_ntriples
from kg.shacl.checks import sh
from tests.gate.support import HEAD, lineage, mutation, store_of, turtle

pytestmark = pytest.mark.slow


def _assert_same(ours: Validation, reference: Validation) -> None:
    found, expected = (
        {(r.origin.component, r.focus, r.origin.rule, r.origin.severity, r.value, r.messages) for r in results}
        for results in (ours.results, reference.results)
    )
    assert found >= expected
    # pySHACL puts values of different datatypes in order, where SHACL says that they fail: see DEPARTURES.
    assert {component for component, *_ in found - expected} <= {sh("LessThanOrEqualsConstraintComponent")}


def test_generated_lineage_has_no_violation() -> None:
    validation = Validator(engine="pyshacl").validate_store(store_of(lineage()))
    assert validation.conforms
    assert validation.checked


@pytest.mark.parametrize("seed", range(16))
def test_mutated_lineage_has_the_same_findings(seed: int, tmp_path: Path) -> None:
    chance, graph = random.Random(seed), set(lineage())
    for _ in range(30):
        added, removed = mutation(chance, graph)
        graph = graph - removed | added
    (path := tmp_path / "graph.nt").write_text(to_ntriples(graph))
    reference = Validator(engine="pyshacl").validate_files([path])
    assert not reference.conforms
    _assert_same(Validator().validate_files([path]), reference)
    _assert_same(Validator().validate_store(store_of(graph)), reference)


DEPARTURES = {
    "a time and a number have no order": (
        "sh:lessThanOrEquals :q",
        '"2025-01-01T00:00:00Z"^^xsd:dateTime ; :q 3',
        False,
    ),
    "XSD asks for a time in a dateTime": (
        "sh:datatype xsd:dateTime",
        '"2025-01-01"^^xsd:dateTime',
        False,
    ),
    "XSD allows years past 9999": ("sh:datatype xsd:dateTime", '"10000-01-01T00:00:00Z"^^xsd:dateTime', True),
    "XSD has no underscore in an integer": ("sh:datatype xsd:integer", '"1_000"^^xsd:integer', False),
}


@pytest.mark.parametrize("why", DEPARTURES)
def test_we_follow_the_specification_where_pyshacl_departs(why: str) -> None:
    constraint, value, conforms = DEPARTURES[why]
    shapes = [f"{HEAD} :S sh:targetNode :a ; sh:property [ sh:path :p ; {constraint} ] ."]
    store = store_of(turtle(f":a :p {value} ."))
    assert Validator(shapes).validate_store(store).conforms == conforms
    assert Validator(shapes, engine="pyshacl").validate_store(store).conforms != conforms
