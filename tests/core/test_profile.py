"""The RDF files work in other people's tools, without our Python."""

import inspect
import json
import re
from dataclasses import fields
from enum import StrEnum

import owlrl
import pyshacl
import pytest
import rdflib
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rdflib import OWL, PROV, RDF, RDFS, SH, SKOS
from rdflib.plugins.sparql.parser import parseQuery

import kg
from kg import resources
from kg.index import querylib
from kg.model import codes
from kg.model.digests import digest_json, digest_text, mint, representable
from kg.rdf import ontology
from kg.rdf.decoding import RECORD_CLASSES
from kg.rdf.encoding import PIN_TERMS, property_term
from tests.support import DBT, EXAMPLES, SPARK, columns, feed, field, job, public, table
from tests.vocabulary.profile import load

pytestmark = pytest.mark.slow

LIN = rdflib.Namespace("urn:lineage-kg:ns#")


@pytest.fixture(scope="module")
def vocabulary():
    return load(resources.ontology_files())


@pytest.fixture(scope="module")
def shapes():
    return load(resources.shape_files())


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Edges of every method, mode and state, as Turtle."""
    store = kg.open(tmp_path_factory.mktemp("mixed") / "store")
    store.ingest(EXAMPLES / "partial-evidence")
    typed = columns([field("a", "day", "INDIRECT/FILTER")], y=[field("a", "x", "DIRECT/IDENTITY")])
    feed(store, job("said", 0, ["b"], ["c"], producer=DBT), job("several", 0, ["c", "d"], ["e", "f"]))
    for name in ("b", "taken-back"):
        feed(store, job(name, 0, ["a"], [table(name, columnLineage=typed)], producer=SPARK))
    for edge in store.edges(run="taken-back").edges:
        store.retract(edge.id, agent="data steward")
    return store.export()


def violations(graph, shapes):
    _, report, _ = pyshacl.validate(graph, shacl_graph=shapes, inference="none")
    results = report.subjects(SH.resultSeverity, SH.Violation)
    return {str(report.value(result, SH.resultMessage)).partition(":")[0] for result in results}


def test_stock_pyshacl_finds_no_violation_in_an_export(airflow, mixed, shapes):
    assert violations(rdflib.Graph().parse(data=airflow.export()).parse(data=mixed), shapes) == set()


def test_stock_pyshacl_finds_a_missing_method_and_a_direct_guess(mixed, shapes):
    graph = rdflib.Graph().parse(data=mixed)
    graph.remove((graph.value(None, LIN.captureMethod, LIN.Declared), LIN.captureMethod, None))
    graph.set((graph.value(None, LIN.captureMethod, LIN.Inferred), LIN.dependencyMode, LIN.Direct))
    assert violations(graph, shapes) == {"assertion-complete", "inferred-never-direct"}


def test_a_reasoner_finds_no_inconsistency_and_no_derivation_beyond_the_projection(mixed, vocabulary):
    graph = rdflib.Graph().parse(data=mixed)
    projected = set(graph.subject_objects(PROV.wasDerivedFrom))
    backing = """SELECT ?target ?source {
        ?edge lin:source ?source ; lin:target ?target ; lin:dependencyMode lin:Direct ;
        lin:captureMethod/lin:evidenced true . FILTER NOT EXISTS { ?change lin:changes ?edge } }"""
    graph += vocabulary
    assert projected == set(map(tuple, graph.query(backing, initNs={"lin": LIN}))) != set()

    standards = load(sorted(public("w3c-ns").glob("*.ttl")))
    # Their prose, in many languages, entails nothing and takes most of the time.
    graph += (triple for triple in standards if not isinstance(triple[2], rdflib.Literal) or triple[2].datatype)
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(graph)
    assert list(graph.objects(None, rdflib.URIRef("http://www.daml.org/2002/03/agents/agent-ont#error"))) == []
    # The standards' files state their own revisions.
    assert {pair for pair in graph.subject_objects(PROV.wasDerivedFrom) if "www.w3.org" not in pair[0]} == projected
    assert (graph.value(None, RDF.type, LIN.Definition), RDF.type, PROV.Entity) in graph


def test_every_term_in_use_is_defined_once(vocabulary, shapes):
    defined = set(vocabulary.subjects(SKOS.definition))
    for term in defined:
        labels = [*vocabulary.objects(term, RDFS.label), *vocabulary.objects(term, SKOS.prefLabel)]
        assert len(labels) == len(list(vocabulary.objects(term, SKOS.definition))) == 1, term
    properties = {property_term(f.name) for kind in RECORD_CLASSES.values() for f in fields(kind) if f.name != "pin"}
    used = {*RECORD_CLASSES, *(term[1:-1] for term in (*properties, *PIN_TERMS.values()))}
    used |= {str(term) for triple in shapes for term in triple[1:] if (term, None, None) not in shapes}
    for path in resources.folder("queries").rglob("*.rq"):
        used |= {f"{LIN}{word}" for word in re.findall(r"\blin:(\w+)", path.read_text())}
    assert {name for name in used if name.startswith(LIN) and name != str(LIN)} - set(map(str, defined)) == set()
    assert (LIN.Transformation, RDF.type, OWL.Class) not in vocabulary


def test_the_code_lists_in_python_are_those_of_the_ontology():
    schemes = [kind for kind in vars(codes).values() if inspect.isclass(kind) and StrEnum in kind.__bases__]
    assert [scheme for scheme in schemes if set(ontology.codes(scheme).values()) != set(scheme)] == []
    assert all(ontology.facts(method).blind_spots for method in codes.CaptureMethod)


def test_every_query_file_is_valid_as_it_stands(airflow):
    folder = resources.folder("queries")
    for path in folder.rglob("*.rq"):
        parseQuery(querylib.text(path.relative_to(folder).with_suffix("").as_posix()))
    assert len(airflow.query(folder / "answers" / "datasets.rq").rows) == len(airflow.datasets().datasets)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.sampled_from(["\U0001f577", "\ufb33"]), inner),
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(JSON)
@example([1.0, -0.0, 1e16, 1e21, 1e-5, 1e-7, 0.1])
@example({"a": None, "b": float("nan")})
@example(1e-7)
@example([2**53 - 1, 2**53, "\ud800"])
def test_a_digest_is_that_of_rfc_8785(value):
    assert digest_json(value) == digest_text(rfc8785.dumps(representable(value)).decode())


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.none() | st.booleans() | st.integers() | st.text() | st.lists(st.text())))
@example(["".join(map(chr, range(0x100))), "\u2028\U0001f577", 2**64])
@example(["".join(map(chr, range(0x100))), "\u2028\U0001f577"])
def test_an_id_is_minted_from_the_same_json_as_in_the_release(key):
    text = json.dumps(key, ensure_ascii=False, separators=(",", ":"))
    assert mint("run", key) == f"urn:lineage-kg:run:{digest_text(text)[7:39]}"
