"""The ontology and the shapes as graphs, and what the tests and the reference page read from them."""

from functools import cache

import rdflib
from rdflib import OWL, RDF, SDO, SKOS

from kg import resources
from kg.rdf.terms import PREFIXES, prefix_lines

LIN = rdflib.Namespace(PREFIXES["lin"])
PROPERTY_TYPES = (OWL.ObjectProperty, OWL.DatatypeProperty, OWL.AnnotationProperty, RDF.Property)
EXAMPLE_PREFIXES = prefix_lines({"": "urn:example:", "lin": PREFIXES["lin"], "xsd": PREFIXES["xsd"]})


def load(paths):
    graph = rdflib.Graph()
    for path in paths:
        graph.parse(path)
    return graph


@cache
def ontology():
    return load(resources.ontology_files())


@cache
def shapes():
    return load(resources.shape_files())


def classes():
    return sorted(ontology().subjects(RDF.type, OWL.Class))


def properties():
    return sorted(term for kind in PROPERTY_TYPES for term in ontology().subjects(RDF.type, kind))


def domain(term):
    return set(ontology().objects(term, SDO.domainIncludes))


def range_of(term):
    return set(ontology().objects(term, SDO.rangeIncludes))


def code_lists(term):
    return set(ontology().objects(term, LIN.codeList))


def example(kind):
    return ontology().value(kind, SKOS.example, default="").strip()
