"""pySHACL: the reference engine, and the one for shapes that do not compile. It is slow to import."""

import logging
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

import pyshacl
from rdflib import SH, BNode, Graph, Literal, URIRef
from rdflib.term import Node

from kg.errors import KgError
from kg.rdf.terms import TYPE, Triple, literal
from kg.shacl.checks import Outcome, sh
from kg.shacl.compiler import origin
from kg.shacl.literals import datatype_of, is_typed, language_of, text_of
from kg.shacl.shapes import TARGETS, ShapesGraph

# rdflib logs a traceback for each ill-formed literal. The gate reports those as findings.
logging.getLogger("rdflib.term").setLevel(logging.ERROR)
_ONE_AT_A_TIME = threading.Lock()
"""Warning filters and rdflib's SPARQL parser are global, and the server validates in several threads."""


def to_graph(triples: Iterable[Triple]) -> Graph:
    graph, node = Graph(), cache(to_node)
    graph.addN((node(s), node(p), node(o), graph) for s, p, o in triples)
    return graph


def run(shapes: ShapesGraph, chosen: Collection[str], data: Graph) -> list[Outcome]:
    """Run the chosen shapes alone. The others lose their targets, and can still be referred to."""
    kept = [(s, p, o) for s, p, o in shapes.triples if s in chosen or p not in TARGETS]
    kept = [(s, p, o) for s, p, o in kept if p != TYPE or s not in shapes.class_shapes]
    kept += [(shape, TYPE, sh("NodeShape")) for shape in shapes.class_shapes if not shapes.all(shape, sh("path"))]
    kept += [(shape, sh("targetClass"), shape) for shape in shapes.class_shapes if shape in chosen]
    advanced = any(p in (sh("target"), sh("expression"), sh("returnType")) for _, p, _ in kept)
    try:
        with _ONE_AT_A_TIME, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            report: Any = pyshacl.validate(data, shacl_graph=to_graph(kept), inference="none", advanced=advanced)[1]
    except Exception as error:  # pySHACL lets rdflib's and Python's own errors through.
        raise KgError(f"pySHACL could not run the shapes: {error}") from error
    if not isinstance(report, Graph):
        raise KgError(f"pySHACL could not run the shapes: {report}")
    return list(_outcomes(shapes, report))


def _outcomes(shapes: ShapesGraph, report: Graph) -> Iterator[Outcome]:
    for result in report.objects(None, SH.result):
        about = {str(p).removeprefix(str(SH)): _to_text(o) for p, o in report.predicate_objects(result)}
        said = tuple(sorted(map(_to_text, report.objects(result, SH.resultMessage))))
        line, component = shapes.holders(about["sourceShape"]), about["sourceConstraintComponent"]
        source = origin(shapes, line, component, "does not conform", about.get("sourceConstraint"))
        is_plain = source.messages and not any("{" in message for message in source.messages)
        path = about["resultPath"] if about.get("resultPath", "")[:1] == "<" else source.path
        yield Outcome(source, about["focusNode"], about.get("value"), path, source.messages if is_plain else said)


def to_node(node: str) -> Node:
    """A literal keeps its lexical form, which rdflib would normalise."""
    if node[0] != '"':
        return URIRef(node[1:-1]) if node[0] == "<" else BNode(node[2:])
    datatype = text_of(datatype_of(node) or "") if is_typed(node) else None
    return Literal(text_of(node), language_of(node).split("--")[0] or None, datatype, normalize=False)


def _to_text(node: Node) -> str:
    if not isinstance(node, Literal):
        return f"_:{node}" if isinstance(node, BNode) else f"<{node}>"
    is_plain = node.datatype is None or node.datatype.endswith("XMLSchema#string")
    return literal(str(node)) + (f"@{node.language}" if node.language else "" if is_plain else f"^^<{node.datatype}>")
