"""`kg reproducible`: only a pin that was sealed by the start, with no unknown and no conflict, can be repeated."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from kg.model.assertions import EvidencedActivity
from kg.model.codes import ENDED_STATES, Absence, ActivityKind, Level, RunState
from kg.model.definitions import Definition
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.manifests import UNWATCHED_COMMAND, PinItem
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.model.runs import InputBinding, QualityResult
from kg.questions.answers import Ref
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.logic import RunCode, same_code
from kg.questions.logs.listing import ShownWrite
from kg.questions.logs.unjoined import Unjoined
from kg.questions.logs.upstream import in_words
from kg.questions.manual import Contents, ManualStep, any_outside_work, logged_over, logged_steps, manual_steps, read_by
from kg.questions.pins import Conflict, PinReading, Statement
from kg.questions.runs import Check, RunSummary, checks, summaries
from kg.questions.scope import RunScope
from kg.questions.walk.timeline import Timeline

_RECORDER = "Pin it at the start of the run, with the recorder or in the run's YAML"
_REBUILD = "No run can repeat that write. Build it into the pipeline, and make the table anew."
_TIME_TO_STORE = timedelta(minutes=1)
_REMEDIES = {
    PinItem.DEFINITION: "Name the definition and its version at the start; Airflow sends its task list in the START.",
    PinItem.REVISION: "Send the code's commit in the START event's sourceCodeLocation facet, or pin the revision.",
    PinItem.COMPONENTS: "List the components selected when the run starts.",
    PinItem.LOGIC: "Digest each component's code before the run starts, and pin each digest with its locator.",
    PinItem.DEPENDENCIES: f"Lock the dependencies, and digest the lock file. {_RECORDER}.",
    PinItem.PARAMETERS: "Send the parameters in the START event's executionParameters facet, or pin none.",
    PinItem.CONFIGURATION: f"List the settings that affect the result, or say that there are none. {_RECORDER}.",
    PinItem.SECRETS: f"List the secrets used, by reference, or say that there are none. {_RECORDER}.",
    PinItem.INPUTS: "Read each input at a fixed snapshot, and pin that snapshot and its digest at the start.",
    PinItem.INTERVAL: "Send both ends in the START event's nominalTime facet, or pin that there is no interval.",
    PinItem.WATERMARK: f"Note the watermark that the run starts from, or say that there is none. {_RECORDER}.",
    PinItem.ENGINE: "Send the engine and its version in the START event's processing_engine facet, or pin them.",
    PinItem.ENVIRONMENT: f"Note the image digest or platform that the run executes on. {_RECORDER}.",
    PinItem.REGION: f"Note the region, or say that there is none. {_RECORDER}.",
    PinItem.CLOCK: f"Note the clock and time zone that the run reads. {_RECORDER}.",
    PinItem.LOCALE: f"Note the locale and collation. {_RECORDER}.",
    PinItem.NONDETERMINISM: f"Declare sources such as random() and now(), or say that there are none. {_RECORDER}.",
    PinItem.CAPTURER: f"Name the program that captures lineage. {_RECORDER}.",
    PinItem.WORLD: f"Say whether the run's lineage is open or closed. {_RECORDER}.",
}
_DOUBT_REMEDIES = {
    PinItem.INPUTS: "Name each with --input, --table or --code, or have the run make it anew. Let nothing change it.",
    PinItem.LOGIC: "Leave the code as it is during the run. Name a file that the run itself writes with --output.",
    PinItem.DEPENDENCIES: "Install the packages before the run.",
}
_UNWATCHED = "the files that run {} opened were not watched, so its caller vouches that it read no others"


@dataclass(frozen=True)
class Missing(Result):
    item: str
    reason: str
    remedy: str
    attested: tuple[Statement, ...] = ()
    """What was learned after the seal. It explains the run, and does not pin it."""


@dataclass(frozen=True)
class LatePin(Result):
    """A pin that was first recorded after its run started. Only its reporter says when it was sealed."""

    run: str
    started_at: datetime
    recorded_at: datetime
    seconds_late: int


@dataclass(frozen=True)
class Reproducibility(Result):
    level: Level
    unknowns: tuple[Missing, ...]
    runs: tuple[str, ...]
    snapshot: Ref | None
    conflicts: tuple[Conflict, ...]
    nondeterminism: tuple[str, ...]
    quality: tuple[Check, ...]
    """A run can be reproducible and its result bad."""
    manual_upstream: tuple[ManualStep, ...] = ()
    """They do not change the level: the run can be repeated from its inputs, though those cannot be made again."""
    late_pins: tuple[LatePin, ...] = ()
    assumptions: tuple[str, ...] = ()
    unexplained: tuple[ShownWrite, ...] = ()
    """Those upstream, and those that changed what the run wrote. Only the latter change the level."""


def of_run(graph: Graph, wanted: str) -> Reproducibility:
    scope = RunScope(graph, wanted)
    results = graph.linking(QualityResult, "produced_by", [*scope.runs, *scope.attempts])
    written = [write.writes.iri for write in scope.writes if write.writes.snapshot]
    altered = logged_over(graph, scope)
    missing = [
        Missing("outside-write", f"it is not all that wrote its output: {in_words(w)}", _REBUILD) for w in altered
    ]
    verdict = _verdict(graph, [scope], missing, None, results + graph.linking(QualityResult, "checks", written))
    return _with_steps(graph, verdict, read_by(graph, scope) if any_outside_work(graph) else (), altered=altered)


def of_snapshot(graph: Graph, dataset: DatasetReference, snapshot: str) -> Reproducibility:
    graph.check_snapshot(dataset, snapshot)
    writers = {w.record.written_by for w in Timeline(graph).writes.making(dataset, snapshot)}
    missing = [
        Missing(
            "outside-write" if work.kind is ActivityKind.LOGGED else "manual-correction",
            f"a log shows that no run made it, in {work.id}"
            if work.kind is ActivityKind.LOGGED
            else f"{work.agent.name} made it by hand in {work.kind} {work.id}",
            _REBUILD
            if work.kind is ActivityKind.LOGGED
            else "A manual correction is never reproducible. Build the fix into the pipeline, and run that.",
        )
        for work in graph.records.load(EvidencedActivity, sorted(writers))
    ]
    if not writers:
        reason = "no successful attempt is known to have written this snapshot"
        missing.append(Missing("producer", reason, "Record the run that writes it, with its manifest."))
    runs = sorted({found.run for found in producers(graph, writers).values() if found.run})
    names = graph.names(dataset)
    ends = [name.at(snapshot, column).iri for name in names for column in (None, *graph.columns(dataset))]
    results = graph.linking(QualityResult, "checks", ends)
    scopes = [RunScope(graph, run) for run in runs]
    starts = {Contents(dataset, snapshot)}
    for scope in scopes if any_outside_work(graph) else ():
        # A writer that reported no edge into the dataset may have used all that it read.
        linked = {s.producer for hop in scope.hops.hops if hop.target.dataset in names for s in hop.sightings}
        starts |= read_by(graph, scope, writers - linked)
    verdict = _verdict(graph, scopes, missing, Ref.of(dataset.at(snapshot)), results)
    return _with_steps(graph, verdict, starts, but=writers)


def _with_steps(
    graph: Graph,
    verdict: Reproducibility,
    starts: Collection[Contents],
    but: Collection[str] = (),
    altered: Sequence[Unjoined] = (),
) -> Reproducibility:
    unexplained, corrections = logged_steps(graph, starts, altered)
    return replace(verdict, manual_upstream=(*manual_steps(graph, starts, but), *corrections), unexplained=unexplained)


def _verdict(
    graph: Graph, scopes: list[RunScope], missing: list[Missing], snapshot: Ref | None, results: list[QualityResult]
) -> Reproducibility:
    conflicts: list[Conflict] = []
    nondeterminism: list[str] = []
    late: list[LatePin] = []
    for scope in scopes:
        runs = list(scope.runs.values())
        for code, summary in zip(scope.code, summaries(graph, runs), strict=True):
            run, pin = code.run, code.pin
            where = "" if run is scope.run else f" (in run {run.id}, which it started)"
            found = [*_in_pin(pin, run.started_at), *(_disputed(conflict) for conflict in summary.conflicts)]
            found += (Missing(PinItem.LOGIC, why, _REMEDIES[PinItem.LOGIC]) for why in sorted(code.unchecked()))
            late += _late_pin(code, summary)
            missing += (replace(item, reason=item.reason + where) for item in found)
            conflicts += summary.conflicts
            declared = (value for value in pin.agreed(PinItem.NONDETERMINISM) if value is not Absence.NONE)
            nondeterminism += map(pin.in_words, declared)
        missing += (*_in_outcome(scope), *_other_contents(scope), *_other_writers(graph, scope))
    return Reproducibility(
        level=Level.EXPLAINABLE if missing else Level.REPRODUCIBLE,
        unknowns=tuple(dict.fromkeys(missing)),
        runs=tuple(scope.run.id for scope in scopes),
        snapshot=snapshot,
        conflicts=tuple(conflicts),
        nondeterminism=tuple(nondeterminism),
        quality=checks(set(results)),
        late_pins=tuple(dict.fromkeys(late)),
        assumptions=tuple(
            _UNWATCHED.format(scope.run.id)
            for scope in scopes
            if UNWATCHED_COMMAND in scope.pin.manifest.pin[PinItem.CAPTURER]
        ),
    )


def _late_pin(code: RunCode, summary: RunSummary) -> Iterator[LatePin]:
    started, recorded = code.run.started_at, code.pin.graph.records.recorded_at(code.pin.manifest.iri)
    if started is None or recorded is None or recorded <= started:
        return
    # Storing a pin takes a moment. A run that waited for it, as the recorder's runs do, had not begun to work.
    times = (attempt.started_at or attempt.ended_at for attempt in summary.attempts)
    if recorded - started > _TIME_TO_STORE or any(time and time < recorded for time in times):
        yield LatePin(code.run.id, started, recorded, int((recorded - started).total_seconds()))


def _in_pin(pin: PinReading, started_at: datetime | None) -> Iterator[Missing]:
    manifest = pin.manifest
    items = [pin.item(item) for item in PinItem]
    yield from (Missing(i.item, i.unknown, _REMEDIES[i.item], i.attested) for i in items if i.unknown)
    yield from (Missing(item, why, remedy) for item, remedy in _DOUBT_REMEDIES.items() for why in pin.doubts(item))
    # A supplement can also add a part, such as one more input, that the sealed pin left out.
    for item in items:
        late = tuple(said for said in item.attested if said.value not in item.pinned)
        if late and not item.unknown and not pin.in_conflict(item.item):
            yield Missing(item.item, "a part of it was only attested after the seal", _REMEDIES[item.item], late)
    if any(isinstance(d, Id) and not pin.graph.records.one(Definition, d) for d in manifest.pin[PinItem.DEFINITION]):
        yield Missing(PinItem.DEFINITION, "the definition that it pins is not recorded", "Ingest that definition.")
    for binding in manifest.pin[PinItem.INPUTS]:
        if isinstance(binding, InputBinding):
            parts = {"snapshot": binding.reads.snapshot, "digest": binding.digest}
            if lacking := " or ".join(name for name, value in parts.items() if value is None):
                yield Missing(PinItem.INPUTS, f"{Ref.of(binding.reads)} has no {lacking}", _REMEDIES[PinItem.INPUTS])
    if manifest.sealed_at is None or started_at is None or manifest.sealed_at > started_at:
        reason = "the pin is not known to have been sealed by the time that the run started"
        yield Missing("seal", reason, "Seal the manifest first, and record both times.")
    if manifest.claim is Level.EXPLAINABLE and manifest.reason:
        yield Missing("claim", f"its manifest claims no more: {manifest.reason}", "Remove that cause in the next run.")


def _disputed(conflict: Conflict) -> Missing:
    values = " or ".join(dict.fromkeys(said.value for said in conflict.values))
    return Missing(conflict.item, f"the reports conflict: {values}", "Have all reports of the next run agree.")


def _other_contents(scope: RunScope) -> Iterator[Missing]:
    """The inputs that a successful attempt found with another digest than the pin gives for that snapshot."""
    pinned = (b for pin in scope.pins for b in pin.manifest.pin[PinItem.INPUTS] if isinstance(b, InputBinding))
    digests = grouped((b for b in pinned if b.digest), lambda b: (b.reads, b.subset, b.interval))
    for read in scope.reads:
        attempt, sealed = scope.attempts.get(read.bound_to), digests[read.reads, read.subset, read.interval]
        if not (attempt and attempt.state is RunState.SUCCEEDED and read.digest and sealed):
            continue
        if all(same_code(read.digest, str(binding.digest)) is False for binding in sealed):
            reason = f"attempt {attempt.id} read {Ref.of(read.reads)} as {read.digest}; the pin has {sealed[0].digest}"
            yield Missing(PinItem.INPUTS, reason, _REMEDIES[PinItem.INPUTS])


def _other_writers(graph: Graph, scope: RunScope) -> Iterator[Missing]:
    """The reads inside a sealed command have no versions of their own, so nobody else may write there meanwhile."""
    start, end = scope.run.started_at, scope.run.ended_at
    if not (scope.pin.is_of_command and start and end):
        return
    writes, read = Timeline(graph).writes, {graph.preferred(binding.reads.dataset) for binding in scope.reads}
    writes.read(dict.fromkeys(read, start))
    for dataset in sorted(read, key=lambda dataset: dataset.name):
        if any(
            w.producer not in scope.attempts and w.begun < end and start < w.ended for w in writes.into(dataset, start)
        ):
            reason = f"something outside the run wrote {dataset.name} while the run went on"
            yield Missing(PinItem.INPUTS, reason, "Let nothing else write there during the run.")


def _in_outcome(scope: RunScope) -> Iterator[Missing]:
    unended = [f"run {run.id} is {run.state}" for run in scope.runs.values() if run.state not in ENDED_STATES]
    unended += [f"attempt {a.id} is {a.state}" for a in scope.attempts.values() if a.state not in ENDED_STATES]
    if unended:
        yield Missing("state", "; ".join(sorted(unended)), "Report how the run and each of its attempts ended.")
    pinned = {b.reads for pin in scope.pins for b in pin.manifest.pin[PinItem.INPUTS] if isinstance(b, InputBinding)}
    made = {write.writes for write in scope.writes}
    if not any(pin.is_of_command or pin.item(PinItem.INPUTS).unknown for pin in scope.pins):
        used = [
            hop.source.dataset.at(s.source_snapshot) for hop in scope.hops.hops if hop.evidenced for s in hop.sightings
        ]
        if extra := {*used, *(binding.reads for binding in scope.reads)} - pinned - made:
            names = ", ".join(sorted(str(Ref.of(end)) for end in extra))
            yield Missing(PinItem.INPUTS, f"the run read {names}, which its pin leaves out", _REMEDIES[PinItem.INPUTS])
    # What a sealed command made on the way needs no version. Its outputs are those that `kg run` digested.
    outputs = [write for write in scope.writes if write.digest or not scope.pin.is_of_command]
    for item, remedy, values in (
        ("output-version", "Report the version of each output.", [write.writes.snapshot for write in outputs]),
        ("output-digest", "Record a digest of each output.", [write.digest for write in outputs]),
        ("output-row-count", "Report the rows written to each output.", [write.row_count for write in outputs]),
    ):
        lacking = {write.writes.dataset.name for write, value in zip(outputs, values, strict=True) if value is None}
        if lacking:
            yield Missing(item, f"it is not known for {', '.join(sorted(lacking))}", remedy)
