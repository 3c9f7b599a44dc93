"""What stewards say of logged writes: a ticket for one, or their word on an account."""

from kg.model.codes import EvidenceKind
from kg.model.findings import BAD_INPUT, Severity
from kg.model.logs import Clearance, Justification, logged_write_iri
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.references import agent, datasets, evidence


def add_justification(out: Gathered, entry: Entry) -> None:
    tickets = evidence(entry, EvidenceKind.TICKET)
    out.add(
        entry, Justification(logged_write_iri(entry["write"]), agent(entry), tickets, entry["reason"], entry["control"])
    )


def add_clearance(out: Gathered, entry: Entry) -> None:
    tables = tuple(sorted(dataset.iri for dataset in datasets(entry, "datasets")))
    since, until = entry.start_of("from"), entry.end_of("until")
    if since and until and until < since:
        out.report(Severity.VIOLATION, BAD_INPUT, "`until` is before `from`. Swap them, or leave one out.", entry)
    out.add(entry, Clearance(entry["account"], tables, agent(entry), evidence(entry), entry["reason"], since, until))
