"""Finds in a PROV-O graph which entity is said to come from which, and which only met in an activity.

Usage with generation is no derivation: PROV itself says that an activity's output need not come from its inputs.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kg.errors import InputError
from kg.rdf.catalogs import standard
from kg.rdf.terms import Triple
from kg.sources import limits
from kg.sources.prov.statements import Statements, is_literal


def _prov(*names: str) -> tuple[str, ...]:
    return tuple(f"prov:{name}" for name in names)


_DERIVED = _prov("wasDerivedFrom", "wasRevisionOf", "wasQuotedFrom", "hadPrimarySource")
_DERIVED_INVERSE = _prov("hadDerivation", "hadRevision", "quotedAs", "wasPrimarySourceOf")
_QUALIFIED = _prov("qualifiedDerivation", "qualifiedRevision", "qualifiedQuotation", "qualifiedPrimarySource")
_INFLUENCER = _prov("entity", "influencer")
_ENTITY_CLASSES = (*_prov("Entity", "Collection", "EmptyCollection", "Bundle", "Plan"), "dcat:Dataset")
_OF_AN_ENTITY = _DERIVED + _DERIVED_INVERSE + _QUALIFIED + _prov("wasGeneratedBy", "qualifiedGeneration")
_TO_AN_ENTITY = _DERIVED + _DERIVED_INVERSE + _prov("used", "generated", "entity")
_NO_DATA = _prov("Plan", "Activity", "Agent", "Person", "Organization", "SoftwareAgent")


class Relation(NamedTuple):
    """Two nodes that the document relates, and the statements that do so."""

    subject: str
    object: str
    basis: tuple[Triple, ...]


class Activity(NamedTuple):
    used: set[str]
    generated: set[str]
    basis: list[Triple]


def _relations(
    document: Statements,
    plain: tuple[str, ...],
    inverse: tuple[str, ...],
    qualified: tuple[str, ...],
    cited: tuple[str, ...],
) -> Iterator[Relation]:
    """One relation in PROV's three forms. The qualified form leads to a node that has the `cited` property."""
    found = [Relation(s, o, ((s, p, o),)) for s, p, o in document.having(*plain)]
    found += (Relation(o, s, ((s, p, o),)) for s, p, o in document.having(*inverse))
    pairs: set[tuple[str, str]] = set()
    for first in document.having(*qualified):
        for second in document.peek(first[2], *cited):
            found.append(Relation(first[0], second[2], (first, second)))
            pairs.add((first[0], second[2]))
        # Many entities can share one qualified derivation, which names many sources.
        if len(pairs) > limits.MAX_IN_FILE:
            raise InputError(limits.FILE_TOO_LARGE)
    return (relation for relation in found if not (is_literal(relation.subject) or is_literal(relation.object)))


def find_claims(document: Statements) -> set[tuple[str, str]]:
    """The pairs of source and target."""
    classes = set(map(standard, _ENTITY_CLASSES))
    entities = {s for s, _, o in document.having("rdf:type") if o in classes}
    entities |= {s for s, _, _ in document.having(*_OF_AN_ENTITY)} | {o for _, _, o in document.having(*_TO_AN_ENTITY)}
    claims = list(_relations(document, _DERIVED, _DERIVED_INVERSE, _QUALIFIED, _INFLUENCER))
    influences = _relations(
        document, _prov("wasInfluencedBy"), _prov("influenced"), _prov("qualifiedInfluence"), _INFLUENCER
    )
    # An influence may be of an agent or an activity, and those are no datasets.
    claims += (found for found in influences if found.subject in entities and found.object in entities)
    document.understood.update(triple for claim in claims for triple in claim.basis)
    return {(claim.object, claim.subject) for claim in claims}


def find_activities(document: Statements) -> dict[str, Activity]:
    """Those that both used and generated something. A plan or an agent is no data."""
    found: dict[str, Activity] = defaultdict(lambda: Activity(set(), set(), []))
    usages = _relations(document, _prov("used"), _prov("wasUsedBy"), _prov("qualifiedUsage"), _prov("entity"))
    for activity, entity, basis in usages:
        if not document.is_a(entity, *_NO_DATA):
            found[activity].used.add(entity)
            found[activity].basis.extend(basis)
    generations = _relations(
        document, _prov("wasGeneratedBy"), _prov("generated"), _prov("qualifiedGeneration"), _prov("activity")
    )
    for entity, activity, basis in generations:
        if not document.is_a(entity, *_NO_DATA):
            found[activity].generated.add(entity)
            found[activity].basis.extend(basis)
    return {node: activity for node, activity in found.items() if activity.used and activity.generated}
