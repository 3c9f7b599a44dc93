"""The attempts of an authored run, with what each read and wrote."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from kg.model.codes import ENDED_STATES, EvidenceKind, RunState
from kg.model.digests import Id, digest_json
from kg.model.record import Record
from kg.model.references import Evidence
from kg.model.runs import (
    Attempt,
    DeclaredOutput,
    Materialization,
    PossibleWrite,
    Publication,
    Task,
    attempt_iri,
    run_iri,
)
from kg.sources.authored.documents import content
from kg.sources.authored.edges import Producer, add_edges
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.pins import binding
from kg.sources.authored.references import endpoint, interval, reporter
from kg.sources.authored.states import add_reports, counting


def add_attempts(out: Gathered, runs: Sequence[Entry], reports: Sequence[Entry], components: Mapping[str, Id]) -> None:
    told: dict[str, list[Entry]] = defaultdict(list)
    for entry in (attempt for run in runs for attempt in run.each("attempts")):
        told[entry["id"]].append(entry)
    for attempt_id in sorted({*told, *(report["attempt"] for report in reports)}):
        later = [report for report in reports if report["attempt"] == attempt_id]
        _add_attempt(out, attempt_iri(attempt_id), told[attempt_id], later, components)


def _add_attempt(
    out: Gathered, iri: Id, entries: Sequence[Entry], later: Sequence[Entry], components: Mapping[str, Id]
) -> None:
    """An entry on an attempt under way gives way to one on its end. Two ends add up, and the gate refuses them."""
    own = add_reports(out, iri, entries)
    corrections = add_reports(out, iri, later)
    final = [report for report in own if report.state in ENDED_STATES] or counting(own)
    if len({report.state for report in final}) == 1:
        mend = "A recorded attempt is never rewritten. Record a retry as the task's next attempt."
        facts = [_facts(report.entry) for report in final if report.state in ENDED_STATES]
        out.check_agreement(facts, ["list of reads", "list of writes", "logic"], "attempt-preserved", mend)
    edges = []
    for told in final:
        entry = told.entry
        task = Task(
            run_iri(Entry.of(entry.document)["id"]), entry["task"], entry["index"], None, components.get(entry["task"])
        )
        for report in counting([told, *corrections]):
            ended = (entry.end_of("ended") or report.at) if report.state in ENDED_STATES else None
            parts = entry.start_of("started"), ended, entry["logic"], entry["error_digest"]
            attempt = Attempt(
                entry["id"], task.iri, entry["sequence"], report.state, *parts, interval(entry.part("interval"))
            )
            out.add(entry, task, attempt)
            # What was claimed for a success falls with it. What is claimed for a failure is for the gate to refuse.
            fallen = report is not told and report.state is not RunState.SUCCEEDED
            _add_bindings(out, entry, attempt, fallen=fallen)
            if not fallen:
                edges += [(edge, _producer(entry, attempt)) for edge in entry.each("edges")]
    add_edges(out, edges)


def _facts(entry: Entry) -> Entry:
    """What cannot change once an attempt has ended. Its publications and edges may follow."""
    lists = {
        f"list of {key}": sorted(digest_json(content(bound | {"published": None})) for bound in entry[key])
        for key in ("reads", "writes")
        if entry[key]
    }
    return Entry(entry | lists, entry.document)


def _producer(entry: Entry, attempt: Attempt) -> Producer:
    source = reporter(Entry.of(entry.document))
    report = Evidence(EvidenceKind.RUN_REPORT, f"report of attempt {attempt.id} by {source.name}")
    at = entry.end_of("ended") or attempt.ended_at or entry.start_of("started")
    return Producer(attempt.iri, attempt.started_at, at, source, (report,), logic_digest=attempt.logic_digest)


def _add_bindings(out: Gathered, entry: Entry, attempt: Attempt, *, fallen: bool) -> None:
    for read in entry.each("reads"):
        out.add(read, binding(read, attempt.iri))
    for output in entry.each("declares"):
        at: Any = output.end_of("date") or attempt.started_at or attempt.ended_at
        out.add(output, DeclaredOutput(attempt.iri, endpoint(output), at, output["digest"], output["visibility"]))
    for output in entry.each("writes"):
        at = output.end_of("date") or entry.end_of("ended") or attempt.ended_at or attempt.started_at
        out.add(output, *_written(output, attempt, at, fallen=fallen))


def _written(output: Entry, attempt: Attempt, at: datetime, *, fallen: bool) -> Iterator[Record]:
    figures = output["digest"], output["visibility"], output["rows"], output["bytes"]
    write = Materialization(attempt.iri, endpoint(output), at, *figures)
    yield write if attempt.state is RunState.SUCCEEDED else PossibleWrite(attempt.iri, write.writes, at)
    for stage in () if fallen else output.each("published"):
        yield Publication(write.iri, stage.end_of("date"), stage["version"], stage["digest"], stage["visibility"])
