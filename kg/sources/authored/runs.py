"""One authored run, from all the entries and reports on it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from kg.model.codes import ENDED_STATES, ActivityKind, Level, RunKind, RunState
from kg.model.definitions import component_iri, definition_iri
from kg.model.digests import Id
from kg.model.findings import Severity
from kg.model.manifests import Manifest, PinItem, manifest_iri
from kg.model.references import Unknown
from kg.model.runs import InputBinding, Run, run_iri
from kg.sources.authored.attempts import add_attempts
from kg.sources.authored.definitions import component_names
from kg.sources.authored.documents import definition_key
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.pins import read_pin
from kg.sources.authored.references import code
from kg.sources.authored.states import add_reports, counting


def add_run(out: Gathered, family: Sequence[Entry], definitions: Sequence[Entry]) -> None:
    """A family may hold reports alone, on a run that came from events."""
    entries = [entry for entry in family if entry.section == "runs"]
    later = [entry for entry in family if entry.section == "states"]
    run_id = entries[0]["id"] if entries else later[0]["run"]
    reports = counting(add_reports(out, run_iri(run_id), [*entries, *(e for e in later if not e["attempt"])]))
    started = min((entry.start_of("started") for entry in entries if entry["started"]), default=None)
    ended = max((entry.end_of("ended") for entry in entries if entry["ended"]), default=None)
    for entry in entries:
        for state, at in [(report.state, report.at) for report in reports] or [(RunState.UNKNOWN, None)]:
            out.add(entry, _run(entry, state, started, (ended or at) if state in ENDED_STATES else None))
    _add_manifest(out, [entry for entry in entries if entry["pin"]], started)
    add_attempts(out, entries, [entry for entry in later if entry["attempt"]], _components(out, entries, definitions))


def _run(entry: Entry, state: RunState, started: datetime | None, ended: datetime | None) -> Run:
    named = entry["predecessor"]
    return Run(
        entry["id"],
        entry["namespace"],
        entry["pipeline"],
        state,
        manifest_iri(entry["id"]),
        started,
        ended,
        code(entry["kind"], RunKind, ActivityKind),
        Unknown("its author knows of none") if named == "unknown" else named and run_iri(named),
        external_id=entry.names("other_ids"),
    )


def _add_manifest(out: Gathered, entries: Sequence[Entry], started: datetime | None) -> None:
    """Of two times for one seal the later counts, so that no second entry can make a late pin a timely one."""
    sealed: Any = max(
        (entry.part("pin").end_of("sealed") for entry in entries if entry["pin"].get("sealed")), default=None
    )
    for entry in entries:
        pin = read_pin(entry.part("pin"), run_iri(entry["id"]))
        manifest = Manifest.seal(entry["id"], pin, sealed)
        inputs = [value for value in pin[PinItem.INPUTS] if isinstance(value, InputBinding)]
        if not (sealed and started and sealed <= started):
            manifest = replace(manifest, claim=Level.EXPLAINABLE, reason="the pin was not sealed by the run's start")
        elif not all(bound.digest and bound.reads.snapshot for bound in inputs):
            manifest = replace(manifest, claim=Level.EXPLAINABLE, reason="an input lacks its snapshot or its digest")
        out.add(entry.part("pin"), manifest)


def _components(out: Gathered, entries: Sequence[Entry], definitions: Sequence[Entry]) -> dict[str, Id]:
    """Those of the pinned definition, by name."""
    for pinned in (found for entry in entries for found in entry.part("pin").part("definition").each("values")):
        iri = definition_iri(pinned["namespace"], pinned["pipeline"], pinned["version"])
        if versions := [entry for entry in definitions if definition_key(entry) == definition_key(pinned)]:
            return {name: component_iri(iri, name) for name in component_names(versions)}
        message = (
            f"Version {pinned['version']} of {pinned['pipeline']} is pinned, and not recorded. Add its definition."
        )
        out.report(Severity.WARNING, "run-pins", message, pinned, iri)
    return {}
