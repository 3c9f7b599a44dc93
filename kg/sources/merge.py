"""Joins what all the sources say of one family of documents."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from kg.model.codes import ENDED_STATES
from kg.model.documents import WORK, Document
from kg.sources.facts import Addition, AttemptFacts, Facts, NumberedAttempt
from kg.sources.joining import claim_of, joined
from kg.sources.logged import Claim
from kg.sources.reading import Family, Importer
from kg.sources.work import Report, Work, in_order


def merge(importers: Sequence[Importer], documents: Sequence[Document], context: Sequence[Document]) -> Facts:
    """An addition to an attempt that has not arrived gives nothing yet. Its document is kept, and joins it then."""
    facts, family = unamended(importers, documents, context)
    for importer in importers:
        if importer.amend:
            importer.amend(facts, family)
    if facts.additions:
        by_key = {key: attempt for attempt in _attempts(facts) for key in attempt.keys}
        for addition in facts.additions:
            if addition.key in by_key:
                join(by_key[addition.key], addition)
    if facts.logged:
        facts.add(*joined(facts.logged, _claims(importers, facts, context)))
    return facts


def _attempts(facts: Facts) -> Iterator[AttemptFacts]:
    yield from (attempt for run in facts.runs for attempt in run.attempts)
    yield from (fact.attempt for fact, _ in facts.stated if isinstance(fact, NumberedAttempt))


def _claims(importers: Sequence[Importer], facts: Facts, context: Sequence[Document]) -> Iterator[Claim]:
    """Those of the family's own attempts, and of the attempts that its logs found through resources."""
    keys = {document.keys[0] for document in context if any(offer.startswith(WORK) for offer in document.offers)}
    reports = [document for document in context if document.keys[0] in keys]
    yield from map(claim_of, (*_attempts(facts), *_attempts(_collect(importers, reports, ()))))
    yield from (claim for importer in importers if importer.claims for claim in importer.claims(reports))


def unamended(
    importers: Sequence[Importer], documents: Sequence[Document], context: Sequence[Document]
) -> tuple[Facts, Family]:
    """What a source is given to correct."""
    return _collect(importers, documents, context), Family(documents, context, partial(_collect, importers, context=()))


def _collect(importers: Sequence[Importer], documents: Sequence[Document], context: Sequence[Document]) -> Facts:
    facts = Facts()
    for importer in importers:
        if importer.facts and (own := [document for document in documents if document.kind in importer.kinds]):
            part = importer.facts(own, context)
            facts.runs += part.runs
            facts.additions += part.additions
            facts.dataset_reports += part.dataset_reports
            facts.logged += part.logged
            facts.stated += part.stated
    return facts


def join(attempt: AttemptFacts, addition: Addition) -> None:
    """The added reports end an attempt that has not ended, and override an end that they contradict."""
    work = attempt.work
    if not work.end:
        work = completed(work, addition.reports)
    elif (last := addition.reports[-1:]) and last[0].state in ENDED_STATES and last[0].state is not work.state:
        attempt.verdict = last[0]
    attempt.work = replace(work, error_digest=work.error_digest or addition.error_digest)
    attempt.statements += addition.statements


def completed(work: Work, reports: Sequence[Report]) -> Work:
    """The work with another source's reports. Work that has reports of its own takes only the last."""
    return replace(work, reports=in_order([*work.reports, *(reports[-1:] if work.reports else reports)]))
