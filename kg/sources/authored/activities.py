"""Work outside any run: corrections, harvests and declarations. Also edges and checks that name their producer."""

from collections import defaultdict
from collections.abc import Sequence

from kg.model.assertions import EvidencedActivity
from kg.model.codes import ActivityKind, Effect, EvidenceKind, Outcome
from kg.model.digests import Id, mint
from kg.model.findings import APPEND_ONLY
from kg.model.references import DatasetReference
from kg.model.runs import QualityResult, attempt_iri, run_iri
from kg.sources.authored.documents import ACTIVITIES
from kg.sources.authored.edges import Producer, activity_iri, add_edges
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.pins import read_pin
from kg.sources.authored.references import agent, code, dataset, endpoint, evidence, interval
from kg.sources.facts import ActivityFacts, Read, Write
from kg.sql.warehouse import Change

_MEND = "A recorded activity is never rewritten. Give a new one its own id, or retract the ingest that was wrong."


def add_activity(out: Gathered, entries: Sequence[Entry]) -> None:
    """Entries with one id are one activity, which may have touched several datasets."""
    edges = []
    corrected: dict[DatasetReference, list[Entry]] = defaultdict(list)
    for entry in entries:
        kind, iri, at = ActivityKind(ACTIVITIES[entry.section]), activity_iri(entry["id"]), entry.end_of("date")
        by_hand = kind is ActivityKind.CORRECTION
        cited = evidence(entry, EvidenceKind.TICKET if by_hand else EvidenceKind.DOCUMENT)
        details = {"step": entry["step"], "control": entry["control"]}
        activity = EvidencedActivity(entry["id"], kind, agent(entry), at, cited, **details)
        out.add(entry, ActivityFacts(activity, entry["reason"], read_pin(entry.part("pin"), iri)))
        if by_hand:
            changed = dataset(entry)
            corrected[changed].append(entry)
            write = Write(iri, changed.at(entry["to_snapshot"]), at, digest=entry["digest"], rows=entry["rows"])
            # A correction changes some rows, so even the columns that it lists keep earlier values.
            write = write._replace(change=Change(changed, Effect.UPDATE), not_before=entry.start_of("date"))
            out.add(entry, Read(iri, changed.at(entry["from_snapshot"])), write)
        producer = Producer(iri, entry.start_of("date"), at, agent(entry), cited, by_hand)
        edges += [(edge, producer) for edge in entry.each("edges")]
    add_edges(out, edges)
    out.check_agreement(entries, ["reason", "control", "step", "pin"], APPEND_ONLY, _MEND)
    for same in corrected.values():
        out.check_agreement(same, ["from_snapshot", "to_snapshot", "digest", "rows"], APPEND_ONLY, _MEND)


def named_producer(entry: Entry) -> Id:
    """For an entry that names none, an IRI that no record can have. The gate refuses that."""
    for key, iri in (("attempt", attempt_iri), ("activity", activity_iri), ("run", run_iri)):
        if entry[key]:
            return iri(entry[key])
    return mint("activity", [])


def add_lone_edge(out: Gathered, entry: Entry) -> None:
    producer = Producer(named_producer(entry), entry.start_of("date"), entry.end_of("date"), agent(entry))
    add_edges(out, [(entry, producer)])


def add_quality_result(out: Gathered, entry: Entry) -> None:
    result = QualityResult(
        named_producer(entry),
        entry["metric"],
        code(entry["outcome"], Outcome),
        evidence(entry, EvidenceKind.TEST_REPORT),
        entry.end_of("date"),
        checks=endpoint(entry.part("checks")) if entry["checks"] else None,
        name=entry["name"],
        threshold=entry["threshold"],
        value=entry["value"],
        interval=interval(entry.part("window")),
    )
    out.add(entry, result)
