"""What the ontology files say about codes and about PROV. They are the only source of these facts."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import TypeVar

import pyoxigraph as ox

from kg import resources
from kg.model.codes import CaptureMethod, Confidence
from kg.rdf.terms import LIN, term

Code = TypeVar("Code", bound=StrEnum)


@cache
def _statements(file: str) -> dict[str, dict[str, list[str]]]:
    """Subject to predicate to objects. IRIs are in angle brackets, and literals are bare text."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for quad in ox.parse(path=resources.folder("ontology") / file, format=ox.RdfFormat.TURTLE):
        value = quad.object.value if isinstance(quad.object, ox.Literal) else str(quad.object)
        found[str(quad.subject)][str(quad.predicate)].append(value)
    return found


@cache
def defined_names(file: str) -> tuple[str, ...]:
    """The `lin:` terms that an ontology file defines, without the prefix."""
    return tuple(subject[1:-1].removeprefix(LIN) for subject in _statements(file) if subject.startswith(f"<{LIN}"))


@cache
def codes(scheme: type[Code]) -> dict[str, Code]:
    """A code list's members, by their IRI in angle brackets."""
    wanted, in_scheme = term(f"lin:{scheme.__name__}Scheme"), term("skos:inScheme")
    return {
        concept: scheme(about[term("skos:notation")][0])
        for concept, about in _statements("codes.ttl").items()
        if wanted in about[in_scheme]
    }


@cache
def _code_terms(scheme: type[StrEnum]) -> dict[StrEnum, str]:
    return {code: concept for concept, code in codes(scheme).items()}


def code_term(code: StrEnum) -> str:
    return _code_terms(type(code))[code]


def _about(code: StrEnum, predicate: str) -> list[str]:
    return _statements("codes.ttl")[code_term(code)][term(predicate)]


def meaning(code: StrEnum) -> str:
    return _about(code, "skos:definition")[0]


@cache
def rank(confidence: Confidence) -> int:
    return int(_about(confidence, "lin:rank")[0])


@dataclass(frozen=True)
class MethodFacts:
    evidenced: bool
    lowest: Confidence
    blind_spots: tuple[str, ...]


@cache
def facts(method: CaptureMethod) -> MethodFacts:
    allowed = [codes(Confidence)[concept] for concept in _about(method, "lin:allowsConfidence")]
    return MethodFacts(
        evidenced=_about(method, "lin:evidenced") == ["true"],
        lowest=min(allowed, key=rank),
        blind_spots=tuple(_about(method, "lin:blindSpot")),
    )


@cache
def alignment() -> dict[str, str]:
    """Our classes and properties, each with the PROV or DCAT term above it."""
    return {
        ours: theirs
        for ours, about in _statements("alignment.ttl").items()
        for theirs in about[term("rdfs:subClassOf")] + about[term("rdfs:subPropertyOf")]
    }
