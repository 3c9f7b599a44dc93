"""A run's manifest, and the supplements to it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kg.model.codes import Level
from kg.model.manifests import Manifest, Pin, PinItem, Supplement, manifest_iri
from kg.model.references import Logic
from kg.sources.build.bindings import input_binding
from kg.sources.facts import AttemptFacts, Attestation, PinFacts, Read, RunFacts, Seal


def pin_of(given: PinFacts) -> Pin:
    pin = Pin(frozenset((item, input_binding(v) if isinstance(v, Read) else v) for item, v in given.entries))
    return pin.filled(given.others) if given.others else pin


def manifest(seal: Seal) -> Manifest:
    sealed = Manifest.seal(seal.run_id, pin_of(seal.pin), seal.at)
    return replace(sealed, claim=Level.EXPLAINABLE, reason=seal.shortfall) if seal.shortfall else sealed


def supplement(given: Attestation) -> Supplement:
    return Supplement(manifest_iri(given.run_id), pin_of(given.pin), given.by, given.at, given.evidence)


def reported_supplements(run: RunFacts, last_attempts: Iterable[AttemptFacts]) -> Iterator[Supplement]:
    """One for each report that adds to the pin. Of a task's attempts, only the last one's logic counts."""
    reports = list(run.pin_reports)
    for attempt in last_attempts:
        work, name = attempt.work, attempt.task if attempt.index is None else f"{attempt.task}[{attempt.index}]"
        if work.reports and work.logic_digest and work.code_locator:
            reports.append((work.deciding, {(PinItem.LOGIC, Logic(name, work.logic_digest, work.code_locator))}))
    known = set(run.seal.pin.entries if run.seal else ())
    for report, entries in sorted(reports, key=lambda pair: pair[0].order):
        if news := entries - known:
            known |= news
            evidence = (report.evidence(),)
            yield supplement(Attestation(run.work.id, PinFacts(news), report.software, report.time, evidence))
