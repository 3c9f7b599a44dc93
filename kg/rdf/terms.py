"""RDF terms in N-Triples syntax. The write path holds triples as text, since that is what the journal keeps."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache, lru_cache
from typing import TypeAlias

import pyoxigraph as ox

from kg.model.text import Text
from kg.model.times import format_time

LIN = "urn:lineage-kg:ns#"
PREFIXES = {
    "lin": LIN,
    "dcat": "http://www.w3.org/ns/dcat#",
    "dct": "http://purl.org/dc/terms/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}

Triple: TypeAlias = tuple[str, str, str]
"""Subject, predicate and object, each as N-Triples text."""


@cache
def term(prefixed: str) -> str:
    """`lin:source` as `<urn:lineage-kg:ns#source>`."""
    prefix, name = prefixed.split(":")
    return f"<{PREFIXES[prefix]}{name}>"


TYPE = term("rdf:type")
RECORDED_AT = term("lin:recordedAt")
_BOOLEAN, _INTEGER, _DATE_TIME = term("xsd:boolean"), term("xsd:integer"), term("xsd:dateTime")


def iri(value: str) -> str:
    """An IRI from outside, checked. Raises ValueError if it is none."""
    return str(ox.NamedNode(value))


@lru_cache(maxsize=2**17)
def node(record: str) -> str:
    """A record's IRI as a term. A large commit is smaller and quicker where all its triples share one such text."""
    return f"<{record}>"


def literal(value: str | bool | int | datetime | Text) -> str:
    """A literal in the form that Oxigraph gives back, so that stored text and returned text are equal."""
    if isinstance(value, str):
        return str(ox.Literal(value if value.isascii() else value.encode("utf-8", "replace").decode()))
    if isinstance(value, Text):
        return literal(value.value) + (f"@{value.language}" if value.language else "")
    if isinstance(value, bool):
        return f'"{str(value).lower()}"^^{_BOOLEAN}'
    if isinstance(value, int):
        return f'"{value}"^^{_INTEGER}'
    return f'"{format_time(value)}"^^{_DATE_TIME}'


def prefix_lines(prefixes: Mapping[str, str]) -> str:
    return "".join(f"@prefix {prefix}: <{namespace}> .\n" for prefix, namespace in prefixes.items())


def to_ntriples(triples: Iterable[Triple]) -> str:
    return "".join([f"{s} {p} {o} .\n" for s, p, o in triples])


def from_ntriples(text: str) -> list[Triple]:
    """The inverse of `to_ntriples`. It is no parser for other people's files."""
    parts = (line[:-2].split(" ", 2) for line in text.split("\n") if line)
    return [(s, p, o) for s, p, o in parts]
