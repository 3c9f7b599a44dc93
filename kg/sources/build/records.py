"""Turns each fact into its records, and notes where it was stated."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial

from kg.model.assertions import CaptureGap, Disagreement, ManifestFragment
from kg.model.digests import digest_text
from kg.model.documents import Derived
from kg.model.findings import Finding, Severity
from kg.model.manifests import Pin
from kg.model.record import Record
from kg.sources import facts, limits
from kg.sources.build import bindings, definitions, edges, pins, runs, writes
from kg.sources.build.datasets import describe
from kg.sources.build.logged import logged_records
from kg.sources.logged import Joined

_DIFFER = "The producer's column lineage differs from the SQL that ran. `kg disagreements` lists the edges."


def build(given: facts.Facts) -> Derived:
    derived = Derived(list(describe(given.dataset_reports, done=True)))
    for run in given.runs:
        _add_run(derived, run)
    for fact, place in given.stated:
        if isinstance(fact, Finding):
            derived.findings.append(fact)
        elif isinstance(fact, facts.Mention):
            _locate(derived, fact.iri, place)
        elif isinstance(fact, facts.ComponentFacts) and len(fact.flows) > limits.MAX_EDGES:
            derived.findings.append(limits.refusal(fact.name, limits.TOO_MANY_EDGES, *(place or ())[:2]))
            derived.own += _records(fact._replace(flows=()))
        elif isinstance(fact, facts.Bundle):
            derived.bundles[digest_text(repr(fact))] = partial(_records, fact)
        else:
            for record in _records(fact):
                derived.own.append(record)
                for part in _parts(record) if place and place.document else ():
                    _locate(derived, part.iri, place, again=False)
                _locate(derived, record.iri, place)
    return derived


def _records(fact: facts.Fact) -> Iterator[Record]:
    match fact:
        case Record():
            yield fact
        case facts.RunFacts():
            yield from runs.run_records(fact)
        case facts.NumberedAttempt():
            yield from runs.numbered_attempt(*fact)
        case facts.Read():
            yield bindings.input_binding(fact)
        case facts.Write():
            yield from bindings.write_records(fact)
        case facts.StatedChange(by, change, at, version):
            yield writes.write_record(by, change, at, at, version)
        case facts.Edge():
            yield edges.assertion(fact)
        case facts.Seal():
            yield pins.manifest(fact)
        case facts.Attestation():
            yield pins.supplement(fact)
        case facts.ActivityFacts(activity, reason, pin):
            yield replace(activity, fragment=ManifestFragment(reason, pins.pin_of(pin)) if reason else None)
        case Joined():
            yield from logged_records(fact)
        case facts.DefinitionFacts():
            yield from definitions.definition_records(fact)
        case facts.ComponentFacts():
            yield from definitions.component_records(fact)
        case facts.Bundle():
            yield from (record for part in fact.facts for record in _records(part))
        case facts.Expectation():
            yield definitions.expected(*fact)


def _add_run(derived: Derived, run: facts.RunFacts) -> None:
    records = list(runs.run_records(run))
    derived.own += records
    for iri, work in [(run.iri, run.work), *((attempt.iri, attempt.work) for attempt in run.attempts)]:
        for report in work.reports[:1]:
            derived.origins[iri] = report.document.source, report.document.line
    for gap in records:
        if isinstance(gap, CaptureGap) and gap.reason in (limits.TOO_MANY_PAIRS, limits.TOO_MANY_EDGES):
            message = f"A gap stands for some of this work's edges: {gap.reason}."
            source, line = derived.origins.get(gap.produced_by, (None, None))
            derived.findings.append(Finding(limits.RULE, Severity.WARNING, message, run.iri, source, line, run.work.id))
    if any(isinstance(record, Disagreement) for record in records):
        source, line = derived.origins.get(run.iri) or derived.origins.get(run.attempts[0].iri, (None, None))
        finding = Finding("sql-disagreement", Severity.WARNING, _DIFFER, run.iri, source, line, run.work.id)
        derived.findings.append(finding)


def _locate(derived: Derived, iri: str, place: facts.Place | None, *, again: bool = True) -> None:
    """Have the gate's findings on a record point at a place. With `again`, this replaces an earlier place."""
    if place is None:
        return
    own = [derived.origins_in.setdefault(place.document, {})] if place.document else []
    for origins in (derived.origins, *own):
        if again or iri not in origins:
            origins[iri] = place.source, place.line


def _parts(record: Record) -> Iterator[Record]:
    for field in fields(record):
        value = getattr(record, field.name)
        values = [pinned for _, pinned in value.entries] if isinstance(value, Pin) else value
        for part in values if isinstance(values, tuple | list) else [values]:
            if isinstance(part, Record):
                yield part
                yield from _parts(part)
