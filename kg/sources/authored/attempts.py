"""The attempts of an authored run, with what each read and wrote."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from kg.model.codes import ENDED_STATES, EvidenceKind, RunState
from kg.model.digests import Id, digest_json
from kg.model.findings import ATTEMPT_PRESERVED
from kg.model.references import Evidence
from kg.model.runs import attempt_iri
from kg.sources.authored.documents import content
from kg.sources.authored.edges import Producer, add_edges
from kg.sources.authored.effects import EFFECT_KEYS, ENDS_CONTENTS, changes
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.grammar import Json
from kg.sources.authored.pins import binding
from kg.sources.authored.references import endpoint, interval, reporter
from kg.sources.authored.states import add_reports, counting
from kg.sources.facts import AttemptFacts, NumberedAttempt, RunFacts, Status, Write
from kg.sources.work import Work
from kg.sql.warehouse import Change


def add_attempts(out: Gathered, runs: Sequence[Entry], reports: Sequence[Entry], components: dict[str, Id]) -> None:
    told: dict[str, list[Entry]] = defaultdict(list)
    for entry in (attempt for run in runs for attempt in run.each("attempts")):
        told[entry["id"]].append(entry)
    for attempt_id in sorted({*told, *(report["attempt"] for report in reports)}):
        later = [report for report in reports if report["attempt"] == attempt_id]
        _add_attempt(out, attempt_iri(attempt_id), told[attempt_id], later, components)


def _add_attempt(
    out: Gathered, iri: Id, entries: Sequence[Entry], later: Sequence[Entry], components: dict[str, Id]
) -> None:
    """An entry on the attempt's end replaces one on its progress. Two ends are both kept, for the gate to refuse."""
    own = add_reports(out, iri, entries)
    corrections = add_reports(out, iri, later)
    final = [report for report in own if report.state in ENDED_STATES] or counting(own)
    if len({report.state for report in final}) == 1:
        mend = "A recorded attempt is never rewritten. Record a retry as the task's next attempt."
        fixed = [_fixed_parts(report.entry) for report in final if report.state in ENDED_STATES]
        out.check_agreement(
            fixed, ["list of reads", "list of writes", "list of effects", "logic"], ATTEMPT_PRESERVED, mend
        )
    # A later entry may add the effects that an earlier one left out.
    effects = next((found for report in final if (found := _effects(report.entry))), {})
    edges = []
    for told in final:
        entry = told.entry
        # An authored task is always in the namespace of its run, so neither needs to name it here.
        run = RunFacts(Work(Entry.of(entry.document)["id"], "", ""), components=components)
        work = Work(entry["id"], "", entry["task"], code_digest=entry["logic"], error_digest=entry["error_digest"])
        work.interval = interval(entry.part("interval"))
        for report in counting([told, *corrections]):
            ended = (entry.end_of("ended") or report.at) if report.state in ENDED_STATES else None
            status = Status(report.state, entry.start_of("started"), ended)
            attempt = AttemptFacts(work, entry["task"], entry["index"], entry["sequence"], status=status)
            out.add(entry, NumberedAttempt(run, attempt))
            # A later report of no success withdraws the entry's edges and publications.
            # Those that an entry itself claims for a failure are kept, for the gate to refuse.
            withdrawn = report is not told and report.state is not RunState.SUCCEEDED
            _add_bindings(out, entry, iri, status, effects, withdrawn=withdrawn)
            if not withdrawn:
                edges += [(edge, _producer(entry, iri, status)) for edge in entry.each("edges")]
    add_edges(out, edges)


def _fixed_parts(entry: Entry) -> Entry:
    """What cannot change once an attempt has ended. Its publications, edges and effects may follow."""
    lists = {f"list of {key}": sorted(map(_identity, entry[key])) for key in ("reads", "writes") if entry[key]}
    effects = {"list of effects": found} if (found := _effects(entry)) else {}
    return Entry(entry | lists | effects, entry.document)


def _identity(bound: Json) -> str:
    return digest_json(content(bound | dict.fromkeys(("published", *EFFECT_KEYS))))


def _effects(entry: Entry) -> dict[str, Change]:
    """By the identity of each write. Empty if the entry states no effect."""
    writes = entry["writes"] or []
    stated = any("effect" in write for write in writes)
    return dict(zip(map(_identity, writes), changes(writes), strict=True)) if stated else {}


def _producer(entry: Entry, attempt: Id, status: Status) -> Producer:
    source = reporter(Entry.of(entry.document))
    report = Evidence(EvidenceKind.RUN_REPORT, f"report of attempt {entry['id']} by {source.name}")
    at = entry.end_of("ended") or status.ended or entry.start_of("started")
    return Producer(attempt, status.started, at, source, (report,), logic_digest=entry["logic"])


def _add_bindings(
    out: Gathered, entry: Entry, attempt: Id, status: Status, effects: dict[str, Change], *, withdrawn: bool
) -> None:
    for read in entry.each("reads"):
        out.add(read, binding(read, attempt))
    for output in entry.each("declares"):
        at: Any = output.end_of("date") or status.started or status.ended
        out.add(output, Write(attempt, endpoint(output), at, "declared", output["digest"], output["visibility"]))
    for output in entry.each("writes"):
        at = output.end_of("date") or entry.end_of("ended") or status.ended or status.started
        stages = () if withdrawn else output.each("published")
        published = [(stage.end_of("date"), stage["version"], stage["digest"], stage["visibility"]) for stage in stages]
        figures = output["digest"], output["visibility"], output["rows"], output["bytes"]
        write = Write(attempt, endpoint(output), at, "done", *figures, published=published)
        # The effect has the span of the attempt's edges, whatever date the output has.
        span = _producer(entry, attempt, status)
        change = effects.get(_identity(output))
        write = write._replace(change=change, not_before=span.not_before, ended=span.occurred_at)
        if status.state is not RunState.SUCCEEDED:
            ends = change if change and change.effect in ENDS_CONTENTS else None
            write = write._replace(status="possible", change=ends and ends._replace(certain=False))
        out.add(output, write)
