"""Whether a team's shapes could judge the compact form otherwise than the full one."""

import re
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any

from kg.model.assertions import LineageAssertion
from kg.model.edgesets import AssertionGroup, EdgeSet, SharedEdge
from kg.model.references import Endpoint, Evidence
from kg.model.runs import StateReport
from kg.rdf.encoding import class_term, property_term
from kg.rdf.folding import FOLDED
from kg.rdf.ontology import defined_names
from kg.rdf.terms import LIN, PREFIXES, TYPE, term
from kg.shacl.checks import sh

_IRI = re.compile(rf"(?!{re.escape(TYPE)} <)<[^<> ]*>")
"""Any IRI but the `rdf:type` that gives a shape its own class. As a path, that reaches the PROV classes."""
_SUMMARY = ("Hop", "hop", "seen", "earliest", "latest", "madeHop", "recordedAt")
# These can read any triple without naming its property.
_OPEN_ENDED = ("sparql", "select", "ask", "closed")
_BACKWARDS = frozenset(map(sh, ("targetSubjectsOf", "targetObjectsOf", "inversePath")))
_OURS = "<urn:lineage-kg:"


@cache
def _differing() -> frozenset[str]:
    """The terms that some triple has in one form and not in the other."""
    kinds = (LineageAssertion, Endpoint, AssertionGroup, EdgeSet, SharedEdge)
    classes = map(class_term, (*kinds, StateReport, Evidence))
    summary = (term(f"lin:{name}") for name in _SUMMARY)
    return frozenset((TYPE, *classes, *_properties(*kinds), *FOLDED, *summary, *map(sh, _OPEN_ENDED)))


def _properties(*kinds: Any) -> set[str]:
    return {property_term(field.name) for kind in kinds for field in fields(kind)}


def need_full_form(shapes: Iterable[str]) -> bool:
    """False only where the shapes, in N-Triples, name nothing by which the two forms differ."""
    plain = {f"<{LIN}{name}>" for file in ("vocabulary.ttl", "codes.ttl") for name in defined_names(file)}
    named = {iri for text in shapes for iri in _IRI.findall(text)}
    # Reports and evidence share their properties with many records, and only these ways lead from those to them.
    if named & _BACKWARDS and named & _properties(StateReport, Evidence):
        return True
    # Any other IRI of ours is a record, or one of the profile's shapes.
    return any(
        iri in _differing() or iri.startswith(f"<{PREFIXES['prov']}") or (iri.startswith(_OURS) and iri not in plain)
        for iri in named
    )
