"""Makes the run of a sealed command, and takes into it the runs that other sources report from inside."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast

from kg.model.codes import Absence, Effect, EvidenceKind, Mode, RunState, World
from kg.model.documents import Document
from kg.model.manifests import COMMAND, PinItem
from kg.model.references import THIS_PROGRAM, DatasetReference, Evidence, Interval, Logic, Unknown
from kg.model.runs import attempt_iri, run_iri
from kg.model.times import parse_time
from kg.sources.allowlist import setting
from kg.sources.commands import KIND
from kg.sources.commands.documents import Bound, Ending, Made, Sealed
from kg.sources.commands.doubts import doubts_of
from kg.sources.commands.joining import dataset_of, take_in
from kg.sources.facts import AttemptFacts, Attestation, Facts, PinEntry, PinFacts, Read, RunFacts, Seal
from kg.sources.logged import Claim
from kg.sources.reading import Family, Importer
from kg.sources.work import Basis, Listing, Report, Work, listed
from kg.sql.warehouse import Change, Flow

_SOFTWARE = replace(THIS_PROGRAM, name=COMMAND)


def _latest(documents: Sequence[Document]) -> list[Document]:
    own = sorted((d for d in documents if d.kind == KIND), key=lambda d: ("ending" in d.body, d.digest))
    return list({document.body["run"]: document for document in own}.values())


def facts_of(documents: Sequence[Document], _context: Sequence[Document]) -> Facts:
    return Facts(runs=[_run(document) for document in _latest(documents)])


def _run(document: Document) -> RunFacts:
    sealed = cast(Sealed, document.body)
    run_id, ending, at = sealed["run"], sealed.get("ending"), parse_time(sealed["sealed"])
    reports = [_report(document, RunState.STARTED, at)]
    if ending:
        reports.append(_report(document, RunState(ending["state"]), parse_time(ending["ended"])))
    work = Work(run_id, sealed["namespace"], sealed["pipeline"], reports, tool=COMMAND, is_pipeline=True)
    seal = Seal(run_id, PinFacts(list(_pin(sealed))), at)
    return RunFacts(work, seal=seal, other_ids=set(ending["invocations"] if ending else ()))


def _report(document: Document, state: RunState, at: datetime) -> Report:
    return Report(state, at, _SOFTWARE, document, f"kg run's report of {document.body['run']}")


def _pin(sealed: Sealed) -> Iterator[PinEntry]:
    run = run_iri(sealed["run"])
    entries: list[PinEntry] = [
        (PinItem.COMPONENTS, sealed["pipeline"]),
        (PinItem.LOGIC, Logic(sealed["pipeline"], sealed["logic"], sealed["directory"])),
        (PinItem.REVISION, sealed["logic"]),
        (PinItem.WORLD, World.OPEN),
        *((PinItem.INPUTS, Read(run, dataset_of(b).at(b["snapshot"]), b["digest"])) for b in sealed["inputs"]),
        *((PinItem(item), text) for item, texts in sealed["texts"].items() for text in texts),
        *((PinItem(item), setting(stored)) for item, many in sealed["settings"].items() for stored in many),
    ]
    if sealed["interval"]:
        entries.append((PinItem.INTERVAL, Interval(*map(parse_time, sealed["interval"]))))
    yield from entries
    yield from ((item, Absence.NONE) for item in set(PinItem) - {item for item, _ in entries})


def amend(facts: Facts, family: Family) -> None:
    """It comes after dbt's, whose runs and attempts are then complete."""
    for document in _latest(family.documents):
        sealed = cast(Sealed, document.body)
        run = next(run for run in facts.runs if run.work.tool == COMMAND and run.work.id == sealed["run"])
        take_in(run, sealed, facts)
        if ending := sealed.get("ending"):
            if doubts := [(item, Unknown(why)) for item, why in doubts_of(sealed, ending, run.attempts)]:
                evidence = (Evidence(EvidenceKind.DOCUMENT, run.work.deciding.name, document.digest),)
                facts.add(Attestation(run.work.id, PinFacts(doubts), _SOFTWARE, run.work.deciding.time, evidence))
            run.attempts.append(_own_attempt(document, sealed, ending, run.attempts))


def _own_attempt(document: Document, sealed: Sealed, ending: Ending, inner: Sequence[AttemptFacts]) -> AttemptFacts:
    """The command as a whole. It wrote the outputs that no attempt inside it is known to have written."""
    writers = [attempt.work for attempt in inner if attempt.work.state is RunState.SUCCEEDED]
    outputs = []
    for made in ending["outputs"]:
        dataset = dataset_of(made)
        if own := [work for work in writers if dataset in work.written]:
            said = max(own, key=lambda work: work.deciding.order).outputs[dataset]
            # A version that the writer itself reports is the one that its readers will report.
            said |= _figures(made) | {"snapshot": said.get("snapshot") or made["snapshot"], "rows": made["rows"]}
        else:
            outputs.append((dataset, _figures(made) | {"rows": made["rows"], "change": _change(dataset, made)}))
    inputs = [(dataset_of(read), _figures(read)) for read in ending["reads"]]
    end = _report(document, RunState(ending["state"]), parse_time(ending["ended"]))
    reports = [
        _report(document, RunState.STARTED, parse_time(ending["began"])),
        replace(end, inputs=inputs, outputs=outputs),
    ]
    name = sealed["pipeline"]
    work = Work(_attempt_id(sealed), sealed["namespace"], name, reports, *listed(reports), tool=COMMAND)
    work.code_digest, work.external_ids = sealed["logic"], (sealed["run"],)
    if inner:
        # The work inside used the inputs for its own tables, so nothing shows which of them reached these outputs.
        sources = dict.fromkeys([*work.inputs, *(dataset for writer in writers for dataset in writer.written)])
        work.stated_flows = {
            target: [(Flow(source, None, target, None, Mode.INDIRECT), Basis.CO_OCCURRENCE) for source in sources]
            for target in work.outputs
        }
    return AttemptFacts(work, name)


def _attempt_id(sealed: Sealed) -> str:
    return f"{sealed['run']}/{sealed['pipeline']}/1"


def claims(documents: Sequence[Document]) -> Iterator[Claim]:
    """The versions that each command committed, for a table's log to find."""
    for sealed in (cast(Sealed, document.body) for document in _latest(documents)):
        if ending := sealed.get("ending"):
            versions = {(dataset_of(made), version) for made in ending["outputs"] for version in made["versions"]}
            span = parse_time(ending["began"]), parse_time(ending["ended"])
            yield Claim(attempt_iri(_attempt_id(sealed)), *span, versions=versions)


def _figures(bound: Bound) -> Listing:
    return {"snapshot": bound["snapshot"], "digest": bound["digest"]}


def _change(dataset: DatasetReference, made: Made) -> Change | None:
    return None if made["replaced"] is None else Change(dataset, Effect.REPLACE, certain=made["replaced"])


IMPORTER = Importer((), {KIND}, facts_of, amend=amend, claims=claims)
