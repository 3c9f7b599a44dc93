"""One record from several versions of it, as when two stores have met.

Versions add up, and the shapes refuse those that contradict each other. Only what is known to be
provisional gives way. The rules do not depend on order, so both stores come to the same record.
"""

from collections.abc import Sequence
from functools import cache

from kg.model.codes import ENDED_STATES, DefinitionState, RunState
from kg.model.times import parse_time
from kg.rdf.encoding import PIN_TERMS
from kg.rdf.ontology import code_term
from kg.rdf.terms import RECORDED_AT, Triple, term

_STATE, _PREDECESSOR, _UNKNOWN = term("lin:state"), term("lin:predecessor"), "<urn:lineage-kg:unknown:"
_PINS = frozenset(PIN_TERMS.values())


@cache
def _progress() -> dict[str, int]:
    """No end of a run is further than another, so two of them stay a contradiction."""
    runs = {state: len(RunState) if state in ENDED_STATES else rank for rank, state in enumerate(RunState)}
    definitions = {state: rank for rank, state in enumerate(DefinitionState)}
    ranks = {code_term(state): rank for ranked in (runs, definitions) for state, rank in ranked.items()}
    return ranks | {code_term(RunState.UNKNOWN): -1}


def knowledge_time(literal: str) -> float:
    """For ordering. What is no time comes last."""
    try:
        return parse_time(literal.split('"')[1]).timestamp()
    except (ValueError, IndexError):
        return float("inf")


def merge(versions: Sequence[list[Triple]]) -> list[Triple]:
    if len(versions) < 2:
        return versions[0] if versions else []
    times = {triple for version in versions for triple in version if triple[1] == RECORDED_AT}
    informed = [version for version in versions if not _is_blank_pin(version)]
    triples = {triple for version in informed for triple in version} - times
    if not any(p in _PINS for _, p, _ in triples):
        triples.update(triple for version in versions for triple in version if triple not in times)

    states = {triple: _progress()[triple[2]] for triple in triples if triple[1] == _STATE and triple[2] in _progress()}
    triples -= {triple for triple, rank in states.items() if rank < max(states.values())}
    links = {triple for triple in triples if triple[1] == _PREDECESSOR}
    unknown = {triple for triple in links if triple[2].startswith(_UNKNOWN)}
    if links != unknown:
        triples -= unknown
    return [*triples, *sorted(times, key=lambda triple: (knowledge_time(triple[2]), triple))[:1]]


def _is_blank_pin(version: list[Triple]) -> bool:
    """The manifest of a run whose start has not arrived."""
    values = [value for _, name, value in version if name in _PINS]
    return bool(values) and all(value.startswith(_UNKNOWN) for value in values)
