"""Servers that keep a time only to the millisecond, as Blazegraph does by default. Our times have microseconds."""

import re
from collections.abc import Set

from kg.rdf.terms import Triple, term

EXACT_TIMES = (
    "Use a store that keeps microseconds. "
    "In Blazegraph, make a namespace with com.bigdata.rdf.store.AbstractTripleStore.inlineDateTimes=false."
)
_DATE_TIME = '"^^' + term("xsd:dateTime")
_FRACTION = re.compile(r"(\.\d{1,3})\d*")


def cut(triple: Triple) -> Triple:
    """The triple as such a server gives it back."""
    subject, predicate, value = triple
    if not value.endswith(_DATE_TIME):
        return triple
    return subject, predicate, _FRACTION.sub(lambda match: match[1].rstrip("0").rstrip("."), value, count=1)


def as_held(sent: Set[Triple], held: Set[Triple]) -> set[Triple]:
    """The sent triples, each with its time cut if the server holds it only that way."""
    return {cut(triple) if triple not in held and cut(triple) in held else triple for triple in sent}
