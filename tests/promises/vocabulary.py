"""What a user's own SPARQL and shapes can name today: RDF terms, rule codes, and the library's queries."""

import re

import rdflib
from rdflib.namespace import RDF, SH, SKOS

from tests.promises.doors import ROOT, answer, command

LIN = rdflib.Namespace("urn:lineage-kg:ns#")


def terms():
    """The ontology's terms with their types, each code's spelling, and the shapes that a team's shapes can refer to."""
    ontology = _parsed("ontology")
    for term, kind in ontology.subject_objects(RDF.type):
        if term.startswith(LIN):
            yield f"<{term}> a <{kind}>"
    yield from (f'<{term}> is spelled "{spelling}"' for term, spelling in ontology.subject_objects(SKOS.notation))
    shapes = _parsed("shapes").subjects(RDF.type, SH.NodeShape)
    yield from (f"<{shape}> is a shape" for shape in shapes if shape.startswith(LIN))


def stored_terms(store):
    """The properties that the nodes of each class have in a store's graph."""
    query = "SELECT DISTINCT ?class ?property { ?node a ?class ; ?property ?value }"
    for row in answer(store, "query", query)["results"]["bindings"]:
        yield f"<{row['class']['value']}> has <{row['property']['value']}>"


def rules():
    """The codes of the shapes, and those that the manual gives for all findings."""
    yield from (f"in the shapes: {code}" for code in _parsed("shapes").objects(None, LIN.rule))
    for cell in re.findall(r"^\| (`.+?) \|", (ROOT / "docs" / "rules.md").read_text(encoding="utf-8"), re.MULTILINE):
        yield from (f"in the manual: {code}" for code in re.findall(r"`(.+?)`", cell))


def queries(store):
    """Each library query's file, parameters, and columns in order."""
    yield from (f"{path.stem}: is in queries/" for path in (ROOT / "queries").glob("*.rq"))
    for entry in answer(store, "query", "--list")["queries"]:
        name = entry["name"]
        yield from (f"{name}: takes {parameter}" for parameter in entry["parameters"])
        header = command("--store", store, "query", name, "--format", "csv").out.splitlines()[0]
        yield from (f"{name}: column {number} is {column}" for number, column in enumerate(header.split(","), 1))


def _parsed(folder):
    graph = rdflib.Graph()
    for path in (ROOT / folder).rglob("*.ttl"):
        graph.parse(path)
    return graph
