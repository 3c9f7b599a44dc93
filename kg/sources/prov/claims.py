"""Finds in a PROV-O graph which entity is said to come from which.

Usage and generation make no edge: PROV itself says that an activity's output need not come from its inputs.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from kg.errors import InputError
from kg.rdf.terms import PREFIXES, TYPE, Triple
from kg.sources import limits

PROV = f"<{PREFIXES['prov']}"


def _prov(*names: str) -> set[str]:
    return {f"{PROV}{name}>" for name in names}


_DERIVED = _prov("wasDerivedFrom", "wasRevisionOf", "wasQuotedFrom", "hadPrimarySource")
_DERIVED_INVERSE = _prov("hadDerivation", "hadRevision", "quotedAs", "wasPrimarySourceOf")
_QUALIFIED = _prov("qualifiedDerivation", "qualifiedRevision", "qualifiedQuotation", "qualifiedPrimarySource")
_INFLUENCED, _INFLUENCED_INVERSE = _prov("wasInfluencedBy"), _prov("influenced")
_QUALIFIED_INFLUENCE, _INFLUENCER = _prov("qualifiedInfluence"), _prov("entity", "influencer")
_ENTITY_CLASSES = _prov("Entity", "Collection", "EmptyCollection", "Bundle", "Plan") | {f"<{PREFIXES['dcat']}Dataset>"}
_OF_AN_ENTITY = _DERIVED | _DERIVED_INVERSE | _QUALIFIED | _prov("wasGeneratedBy", "qualifiedGeneration")
_TO_AN_ENTITY = _DERIVED | _DERIVED_INVERSE | _prov("used", "generated", "entity")


def find_claims(triples: Collection[Triple]) -> tuple[set[tuple[str, str]], Counter[str]]:
    """The pairs of source and target, and the statements that no pair rests on, counted by property or by class."""
    entities = {s for s, p, o in triples if p in _OF_AN_ENTITY or (p == TYPE and o in _ENTITY_CLASSES)}
    entities |= {o for _, p, o in triples if p in _TO_AN_ENTITY}
    influencers = defaultdict(list)
    for triple in triples:
        if triple[1] in _INFLUENCER:
            influencers[triple[0]].append(triple)
    pairs: set[tuple[str, str]] = set()
    understood: set[Triple] = set()

    def claim(source: str, target: str, *basis: Triple) -> None:
        if '"' not in (source[0], target[0]):
            pairs.add((source, target))
            understood.update(basis)
        # Many entities can share one qualified derivation, which names many sources.
        if len(pairs) > limits.MAX_IN_FILE:
            raise InputError(limits.FILE_TOO_LARGE)

    for triple in triples:
        s, p, o = triple
        # An influence may be of an agent or an activity, and those are no datasets.
        between_entities = s in entities and o in entities
        if p in _DERIVED or (p in _INFLUENCED and between_entities):
            claim(o, s, triple)
        elif p in _DERIVED_INVERSE or (p in _INFLUENCED_INVERSE and between_entities):
            claim(s, o, triple)
        elif p in _QUALIFIED or p in _QUALIFIED_INFLUENCE:
            for cited in influencers.get(o, ()):
                if p in _QUALIFIED or (s in entities and cited[2] in entities):
                    claim(cited[2], s, triple, cited)

    used = {node for s, _, o in understood for node in (s, o)}
    return pairs, Counter(
        o if p == TYPE and o.startswith(PROV) else p
        for s, p, o in triples
        if (s, p, o) not in understood and not (p == TYPE and s in used and o.startswith(PROV))
    )
