"""One authored run, from all the entries and reports on it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from kg.model.codes import ENDED_STATES, ActivityKind, RunKind, RunState
from kg.model.definitions import component_iri, definition_iri
from kg.model.digests import Id
from kg.model.findings import RUN_PINS, Severity
from kg.model.references import Unknown
from kg.model.runs import run_iri
from kg.sources.authored.attempts import add_attempts
from kg.sources.authored.definitions import component_names
from kg.sources.authored.documents import definition_key
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.pins import read_pin
from kg.sources.authored.references import code
from kg.sources.authored.states import add_reports, counting
from kg.sources.facts import Read, RunFacts, Seal, Status, Succession
from kg.sources.work import Work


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
            out.add(entry, _run(entry, Status(state, started, (ended or at) if state in ENDED_STATES else None)))
    _add_manifest(out, [entry for entry in entries if entry["pin"]], started)
    add_attempts(out, entries, [entry for entry in later if entry["attempt"]], _components(out, entries, definitions))


def _run(entry: Entry, status: Status) -> RunFacts:
    named = entry["predecessor"]
    predecessor = Unknown("its author knows of none") if named == "unknown" else named and run_iri(named)
    succession = Succession(code(entry["kind"], RunKind, ActivityKind), predecessor)
    work = Work(entry["id"], entry["namespace"], entry["pipeline"])
    return RunFacts(work, succession=succession, other_ids=entry.names("other_ids"), status=status)


def _add_manifest(out: Gathered, entries: Sequence[Entry], started: datetime | None) -> None:
    """Of two times for one seal the later counts, so that no second entry can make a late pin a timely one."""
    sealed: Any = max(
        (entry.part("pin").end_of("sealed") for entry in entries if entry["pin"].get("sealed")), default=None
    )
    for entry in entries:
        pin = read_pin(entry.part("pin"), run_iri(entry["id"]))
        inputs = [value for _, value in pin.entries if isinstance(value, Read)]
        shortfall = None
        if not (sealed and started and sealed <= started):
            shortfall = "the pin was not sealed by the run's start"
        elif not all(read.digest and read.endpoint.snapshot for read in inputs):
            shortfall = "an input lacks its snapshot or its digest"
        out.add(entry.part("pin"), Seal(entry["id"], pin, sealed, shortfall))


def _components(out: Gathered, entries: Sequence[Entry], definitions: Sequence[Entry]) -> dict[str, Id]:
    """Those of the pinned definition, by name."""
    for pinned in (found for entry in entries for found in entry.part("pin").part("definition").each("values")):
        iri = definition_iri(pinned["namespace"], pinned["pipeline"], pinned["version"])
        if versions := [entry for entry in definitions if definition_key(entry) == definition_key(pinned)]:
            return {name: component_iri(iri, name) for name in component_names(versions)}
        message = (
            f"Version {pinned['version']} of {pinned['pipeline']} is pinned, and not recorded. Add its definition."
        )
        out.report(Severity.WARNING, RUN_PINS, message, pinned, iri)
    return {}
