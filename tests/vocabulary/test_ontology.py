"""What the ontology says of its own terms is complete, and true of real exports."""

import re
from dataclasses import fields

import pytest
import rdflib
from rdflib import OWL, RDF, RDFS, SH, SKOS

import kg
from kg.index.stamp import STAMP
from kg.rdf.decoding import RECORD_CLASSES
from kg.rdf.encoding import PIN_TERMS, property_term
from tests.exchange.support import ESTATE, edge_between
from tests.promises.doors import kept_store
from tests.questions.histories import changed, ran, spark
from tests.support import EXAMPLES, feed
from tests.vocabulary import reference
from tests.vocabulary.profile import (
    EXAMPLE_PREFIXES,
    LIN,
    classes,
    code_lists,
    domain,
    example,
    ontology,
    properties,
    range_of,
    shapes,
)

CATALOG = """
@prefix dcat: <http://www.w3.org/ns/dcat#> . @prefix dct: <http://purl.org/dc/terms/> .
<urn:example:rainfall> a dcat:Dataset ; dct:title "Rainfall"@en ; dct:description "By day." ; dcat:keyword "rain" ;
    dct:identifier "R-1" ; dct:publisher <urn:example:office> ;
    dcat:contactPoint [ <http://www.w3.org/2006/vcard/ns#hasEmail> <mailto:data@example.org> ] .
"""


def misplaced(graph):
    """Each use of a `lin:` property whose subject or value the ontology does not provide for."""
    found = set()
    for term in {term for term in graph.predicates() if term.startswith(LIN)}:
        subjects, values, lists = domain(term), range_of(term), code_lists(term)
        for subject, value in graph.subject_objects(term):
            if subjects.isdisjoint(kinds := {OWL.Thing, *graph.objects(subject, RDF.type)}):
                found.add((term, "subject", *sorted(kinds - {OWL.Thing})))
            if isinstance(value, rdflib.Literal):
                sorts = {RDF.langString if value.language else value.datatype or rdflib.XSD.string}
            else:
                sorts = {*graph.objects(value, RDF.type), *ontology().objects(value, SKOS.inScheme)}
            # A link may outlast its record, as that of a write to a hop whose assertions were all retracted.
            if sorts.isdisjoint(values | lists) and (sorts or values.isdisjoint(classes())):
                found.add((term, "value", *sorted(sorts)))
    return found


@pytest.fixture(scope="module", params=["written now", "written by the release"])
def real(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("real") / "store"
    if request.param == "written by the release":
        return kg.open(kept_store(path))
    store = kg.open(path)
    assert store.ingest(*(folder for folder in EXAMPLES.iterdir() if folder.is_dir()), ESTATE).rejected == 0
    feed(store, ran("create view v as select * from a; update t set x = 1; delete from t where y; drop table u"))
    feed(store, spark(30, ["old"], changed("new", "RENAME", "old")))
    (path.parent / "catalog.ttl").write_text(CATALOG, encoding="utf-8")
    assert store.ingest(path.parent / "catalog.ttl").accepted
    store.retract(edge_between(store, "lab.wrong", "lab.summary"), agent="Auditor", reason="a mix-up")
    store.tombstone(edge_between(store, "lab.private", "lab.summary"), agent="Counsel")
    return store


def test_every_property_has_its_domain_and_range_and_they_entail_nothing():
    assert [term for term in properties() if not domain(term) or not range_of(term)] == []
    named = {kind for term in properties() for kind in domain(term) | range_of(term) if kind.startswith(LIN)}
    assert named == set(classes())
    assert [term for term in properties() if (SKOS.Concept in range_of(term)) != bool(code_lists(term))] == []
    assert {*ontology().subjects(RDFS.domain), *ontology().subjects(RDFS.range)} == set()


def test_each_field_of_a_record_is_in_its_propertys_domain():
    for kind, record in RECORD_CLASSES.items():
        for field in fields(record):
            for term in PIN_TERMS.values() if field.name == "pin" else [property_term(field.name)]:
                assert rdflib.URIRef(kind) in domain(rdflib.URIRef(term[1:-1])), (kind, term)


@pytest.mark.slow
def test_an_export_keeps_to_the_domains_and_ranges(real):
    graph = rdflib.Graph().parse(data=real.export("ntriples"), format="nt")
    # The stamp names the profile that wrote the export. It is no record, and has no class.
    graph.remove((rdflib.URIRef(STAMP), None, None))
    assert len(set(graph.objects(None, RDF.type)).intersection(classes())) >= 30
    assert misplaced(graph) == set()


def test_no_record_that_the_product_writes_is_incomplete(real):
    assert [finding for finding in real.validate().findings if finding.rule == "record-complete"] == []


@pytest.mark.parametrize("statement", ["lin:sequence 1", "lin:name 1", "lin:state lin:Replace", "lin:inRun :run"])
def test_a_misplaced_property_or_value_is_noticed(statement):
    text = f"{EXAMPLE_PREFIXES} :run a lin:Run ; {statement} ."
    assert misplaced(rdflib.Graph().parse(data=text, format="turtle"))


@pytest.mark.parametrize("kind", classes(), ids=lambda kind: kind.removeprefix(LIN))
def test_a_class_has_an_example_and_a_shape(kind):
    graph = rdflib.Graph().parse(data=EXAMPLE_PREFIXES + example(kind), format="turtle")
    assert set(graph.objects(None, RDF.type)) == {kind}
    assert (None, SH.targetClass, kind) in shapes()


@pytest.mark.parametrize("engine", ["sparql", "pyshacl"])
def test_the_examples_make_one_graph_that_conforms(store, tmp_path, engine):
    path = tmp_path / "examples.ttl"
    path.write_text(EXAMPLE_PREFIXES + "\n".join(map(example, classes())), encoding="utf-8")
    assert store.validate([path], engine=engine).findings == ()
    graph = rdflib.Graph().parse(path)
    assert misplaced(graph) == set()
    assert {node for node in graph.objects() if node.startswith("urn:example:")} <= set(graph.subjects())


def test_every_constraint_that_reports_a_rule_has_an_iri_of_its_own():
    holders = set(shapes().subjects(LIN.rule))
    parts = [part for holder in holders for part in shapes().objects(holder, SH.property | SH.sparql)]
    assert set(shapes().subjects(SH.message)) <= {*holders, *parts}
    assert [node for node in (*holders, *parts) if not node.startswith(LIN)] == []
    assert len(parts) == len(set(parts))


def test_the_reference_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.text(), "run python -m tests.vocabulary.reference"


def test_the_reference_page_has_every_term_and_no_dead_link():
    text = reference.text()
    headings = {name.lower() for name in re.findall(r"^### (\w+)", text, re.MULTILINE)}
    assert {kind.removeprefix(LIN).lower() for kind in classes()} | set(re.findall(r"\]\(#(\w+)\)", text)) <= headings
    assert [term for term in properties() if f"| `lin:{term.removeprefix(LIN)}` |" not in text] == []
