"""One version of a pipeline, from all the entries on it. A draft can change; a release cannot."""

from collections.abc import Sequence
from datetime import datetime

from kg.model.codes import DefinitionState
from kg.model.definitions import definition_iri
from kg.model.digests import Id, digest_json
from kg.model.findings import BAD_INPUT, DEFINITION_IMMUTABLE, Severity
from kg.model.runs import StateReport
from kg.sources.authored.documents import content
from kg.sources.authored.edges import link_of
from kg.sources.authored.entries import Entry, Gathered, dated
from kg.sources.authored.nodes import suggestion
from kg.sources.authored.references import agent, datasets
from kg.sources.facts import ComponentFacts, DefinitionFacts, Expectation

_STATES = list(DefinitionState)


def add_definition(out: Gathered, entries: Sequence[Entry]) -> None:
    retirements = [entry for entry in entries if entry["state"] == DefinitionState.RETIRED]
    last = min(retirements, key=_order) if retirements else max(entries, key=_order)
    identity = last["namespace"], last["pipeline"], last["version"]
    iri = definition_iri(*identity)
    for entry in entries:
        out.add(entry, StateReport(iri, DefinitionState(entry["state"]), agent(entry), dated(entry)))
        # A refusal would fall on whichever entry came second, and could so keep the retirement itself out.
        if entry not in retirements and _order(entry) > _order(last):
            message = (
                f"Version {last['version']} of {last['pipeline']} was retired on {last['date']}, and stays retired. "
                "To use it again, record a new version that succeeds it."
            )
            out.report(Severity.WARNING, DEFINITION_IMMUTABLE, message, entry, iri)
    standing = _standing(entries)
    # Contents that differ add up under one IRI, and the gate refuses that.
    for entry in standing or [last]:
        previous = entry["previous"] and definition_iri(*identity[:2], entry["previous"])
        out.add(entry, DefinitionFacts(*identity, _digest(entry), DefinitionState(last["state"]), None, previous))
    for entry in standing:
        _add_components(out, entry, iri)
    _explain(out, entries, standing, iri)


def component_names(entries: Sequence[Entry]) -> set[str]:
    return {component["name"] for entry in _standing(entries) for component in entry.each("components")}


def _order(entry: Entry) -> tuple[datetime, int]:
    return dated(entry), _STATES.index(entry["state"])


def _is_release(entry: Entry) -> bool:
    return _STATES.index(entry["state"]) >= _STATES.index(DefinitionState.PUBLISHED)


def _standing(entries: Sequence[Entry]) -> list[Entry]:
    """The entries whose content counts: all from the first release on, or else the latest draft.

    A release lists its components itself. If it took them from a draft, a backdated draft could change it.
    """
    full = [entry for entry in entries if entry["components"]]
    releases = [_order(entry) for entry in entries if _is_release(entry)]
    if releases and not any(map(_is_release, full)):
        return []
    since = min(releases) if releases else max(map(_order, full), default=None)
    return [entry for entry in full if since and _order(entry) >= since]


def _digest(entry: Entry) -> str:
    components = sorted(content(entry["components"] or []), key=lambda component: str(component["name"]))
    return digest_json([entry["previous"], components])


def _explain(out: Gathered, entries: Sequence[Entry], standing: Sequence[Entry], iri: Id) -> None:
    """What the gate's findings alone would leave a puzzle."""
    digests = {_digest(entry) for entry in standing}
    released = [entry for entry in entries if _is_release(entry)]
    if not released and len(digests) > 1:
        message = "Two drafts of this version have one date. Give the newer one a later date, or a time."
        out.report(Severity.VIOLATION, BAD_INPUT, message, standing[-1], iri)
    if released and not standing:
        message = "The entry that releases a version lists its components, since that is what it freezes. Add them."
        out.report(Severity.VIOLATION, BAD_INPUT, message, released[0], iri)
    days = {dated(entry) for entry in released}
    for draft in entries:
        if standing and draft["components"] and dated(draft) in days and _digest(draft) not in digests:
            message = "A draft with the date of this version's release differs from it. The release stands."
            out.report(Severity.WARNING, DEFINITION_IMMUTABLE, message, draft, iri)


def _add_components(out: Gathered, definition: Entry, iri: Id) -> None:
    components = definition.each("components")
    names = [component["name"] for component in components]
    for entry in components:
        if names.count(entry["name"]) > 1:
            message = f"Two components are named {entry['name']!r}. Give each its own name."
            out.report(Severity.VIOLATION, BAD_INPUT, message, entry, iri)
        for missing in (name for name in entry.names("after") if name not in names):
            message = f"after names {missing!r}, which is no component of this version. {suggestion(missing, names)}"
            out.report(Severity.VIOLATION, BAD_INPUT, message, entry, iri)
        ends = datasets(entry, "inputs"), datasets(entry, "outputs")
        component = ComponentFacts(
            iri, entry["name"], entry["classification"], entry["logic"], entry.names("after"), *ends
        )
        out.add(entry, component)
        for edge in entry.each("edges"):
            out.add(edge, Expectation(component.iri, link_of(edge)))
