"""SPARQL and shapes written against the release keep working."""

import pytest

from tests.promises import vocabulary
from tests.promises.doors import answer, kept_store
from tests.promises.lists import lost


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return kept_store(tmp_path_factory.mktemp("vocabulary") / "store")


def test_the_ontology_keeps_its_terms():
    assert lost("rdf-terms", vocabulary.terms()) == []


def test_a_store_keeps_its_classes_and_properties(kept):
    assert lost("rdf-in-a-store", vocabulary.stored_terms(kept)) == []


def test_rules_keep_their_codes():
    assert lost("rules", vocabulary.rules()) == []


def test_library_queries_keep_their_parameters_and_columns(kept):
    assert lost("queries", vocabulary.queries(kept)) == []


@pytest.mark.parametrize("prefix", ["lin", "prov", "dcat", "dct", "owl", "skos", "rdf", "rdfs", "xsd"])
def test_a_prefix_needs_no_declaration(kept, prefix):
    assert answer(kept, "query", f"ASK {{ ?node a {prefix}:Nothing }}")["boolean"] is False
