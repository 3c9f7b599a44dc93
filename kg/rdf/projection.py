"""Plain PROV for other catalogs. It is derived from the records, and can be rebuilt from them."""

from collections.abc import Iterable
from datetime import datetime

from kg.model.assertions import LineageAssertion
from kg.model.codes import Mode
from kg.model.record import Record
from kg.rdf.ontology import alignment, facts
from kg.rdf.terms import TYPE, Triple, term

_DERIVED_FROM, _INFLUENCED_BY = term("prov:wasDerivedFrom"), term("prov:wasInfluencedBy")
_QUALIFIED, _DERIVATION = term("prov:qualifiedDerivation"), term("prov:Derivation")
_CHANGES, _STATE, _CONFIRMED = term("lin:changes"), term("lin:state"), term("lin:Confirmed")
ENDING = _CHANGES, _STATE
"""The properties that `ended` reads."""
_ENTITY, _ACTIVITY = term("prov:entity"), term("prov:hadActivity")
OWNER, TAG, TAGGING = term("lin:owner"), term("lin:tag"), term("lin:tagging")
LATEST_DESCRIPTION = term("lin:latestDescription")
SHORTCUTS = frozenset((OWNER, TAG, TAGGING, LATEST_DESCRIPTION))
"""On a dataset, these properties are derived from its descriptions."""


def aligned(triples: Iterable[Triple]) -> list[Triple]:
    """What `alignment.ttl` entails from these triples."""
    above = alignment()
    return [
        (s, TYPE, above[o]) if p == TYPE else (s, above[p], o)
        for s, p, o in triples
        if (o if p == TYPE else p) in above
    ]


def ended(triples: Iterable[Triple]) -> set[str]:
    """The IRIs of what the state changes among these triples supersede, retract or erase."""
    changes, endings = {}, set()
    for s, p, o in triples:
        if p == _CHANGES:
            changes[s] = o[1:-1]
        elif p == _STATE and o != _CONFIRMED:
            endings.add(s)
    return {changes[change] for change in endings & changes.keys()}


def is_whole(edge: LineageAssertion) -> bool:
    """This runs before the gate, which is what reports an edge that lacks a part."""
    ends = (edge.source, edge.target)
    codes = (edge.granularity, edge.capture_method)
    return (
        all(isinstance(getattr(end, "dataset", None), Record) for end in ends)
        and all(hasattr(code, "value") for code in codes)
        and isinstance(edge.occurred_at, datetime)
    )


def project(edge: LineageAssertion) -> list[Triple]:
    """A current assertion in PROV. The first triple may be shared with other assertions; the rest are its own."""
    if not facts(edge.capture_method).evidenced:
        return []
    node, source, target = f"<{edge.iri}>", f"<{edge.source.iri}>", f"<{edge.target.iri}>"
    if edge.dependency_mode is not Mode.DIRECT:
        return [(target, _INFLUENCED_BY, source)]
    return [
        (target, _DERIVED_FROM, source),
        (target, _QUALIFIED, node),
        (node, TYPE, _DERIVATION),
        (node, _ENTITY, source),
        (node, _ACTIVITY, f"<{edge.produced_by}>"),
    ]
