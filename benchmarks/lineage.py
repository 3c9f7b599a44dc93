"""Seeded, realistic lineage: the same few pipelines, run day after day.

History therefore piles up on the same datasets, endpoints, programs and unknowns, as it does in use. Some
datasets have snapshots and some have none; tasks fail and are retried; a few edges are retracted.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from kg.model import codes
from kg.model.assertions import LineageAssertion, StateChange, grain_of
from kg.model.datasets import BoundaryNode
from kg.model.definitions import Component, Definition, ExpectedDerivation, component_iri
from kg.model.digests import digest_json
from kg.model.manifests import Manifest, Pin, PinItem
from kg.model.record import Record
from kg.model.references import (
    Agent,
    DatasetReference,
    Endpoint,
    Evidence,
    Interval,
    Logic,
    Software,
    Unknown,
)
from kg.model.runs import (
    Attempt,
    InputBinding,
    Materialization,
    PossibleWrite,
    QualityResult,
    Run,
    StateReport,
    Task,
    run_iri,
)
from kg.rdf.encoding import encode
from kg.rdf.projection import aligned, project
from kg.rdf.terms import RECORDED_AT, Triple, literal

_START = datetime(2025, 1, 1, tzinfo=UTC)
_SOFTWARE = Software("scheduler", "2-0-2")
_CHARACTERS = [
    (codes.Mode.DIRECT, codes.Subtype.IDENTITY),
    (codes.Mode.DIRECT, codes.Subtype.TRANSFORMATION),
    (codes.Mode.DIRECT, codes.Subtype.AGGREGATION),
    (codes.Mode.INDIRECT, codes.Subtype.JOIN),
]


@dataclass(frozen=True)
class _Step:
    name: str
    inputs: list[DatasetReference]
    output: DatasetReference


class Estate:
    """With the default sizes, a run is about 2,000 triples."""

    def __init__(self, seed: int, pipelines: int = 4, tasks: int = 4, columns: int = 10) -> None:
        self._seed, self._columns = seed, [f"column_{n}" for n in range(columns)]
        self._seen: set[str] = set()
        chance = random.Random(seed)
        self._sources = [DatasetReference("warehouse", f"raw.source_{n}") for n in range(pipelines + 1)]
        datasets = list(self._sources)
        self._pipelines: dict[str, list[_Step]] = {}
        for p in range(pipelines):
            steps = self._pipelines[f"pipeline_{p}"] = []
            for t in range(tasks):
                output = DatasetReference("warehouse", f"mart.table_{p}_{t}")
                inputs = [self._sources[p] if t == 0 else datasets[-1]]
                inputs.append(chance.choice([dataset for dataset in datasets if dataset not in inputs]))
                steps.append(_Step(f"task_{t}", inputs, output))
                datasets.append(output)
        self._versioned = {dataset for dataset in datasets if chance.random() < 0.5} | {self._sources[0]}

    def batches(self) -> Iterator[list[Triple]]:
        """One for each run, without end. Like a real write, it repeats the references that it uses."""
        for day in count():
            for number, pipeline in enumerate(self._pipelines):
                yield self._triples(list(self._run(pipeline, day, has_full_pin=number % 2 == 0)), day)

    def _triples(self, records: list[Record], day: int) -> list[Triple]:
        triples, now = [], literal(_START + timedelta(days=day, hours=23))
        for record, own in encode(records):
            triples += own
            if record.iri not in self._seen:
                self._seen.add(record.iri)
                triples.append((f"<{record.iri}>", RECORDED_AT, now))
        ended = {record.changes for record in records if isinstance(record, StateChange)}
        edges = [r for r in records if isinstance(r, LineageAssertion) and r.iri not in ended]
        return list(dict.fromkeys([*triples, *aligned(triples), *(t for e in edges for t in project(e))]))

    def _at(self, dataset: DatasetReference, day: int, column: str | None = None) -> Endpoint:
        return dataset.at(f"s{day}" if dataset in self._versioned else None, column)

    def _run(self, pipeline: str, day: int, has_full_pin: bool) -> Iterator[Record]:
        chance = random.Random(f"{self._seed} {pipeline} {day}")
        name, start, steps = f"{pipeline}-{day}", _START + timedelta(days=day), self._pipelines[pipeline]
        definition = Definition("scheduler", pipeline, "1", digest_json(pipeline), codes.DefinitionState.ACTIVE)
        if day == 0:
            yield from self._design(definition, steps)
        items = {
            PinItem.DEFINITION: [definition.iri],
            PinItem.REVISION: ["1"],
            PinItem.INTERVAL: [Interval(start - timedelta(days=1), start)],
            PinItem.LOGIC: [Logic(s.name, digest_json(s.output.name), f"sql/{s.name}.sql") for s in steps],
            PinItem.INPUTS: [InputBinding(run_iri(name), self._at(d, day)) for d in steps[0].inputs],
        }
        rest = {item: [codes.Absence.NONE] for item in PinItem} if has_full_pin else {}
        manifest = Manifest.seal(name, Pin.of(rest | items).filled(Unknown("not reported")), start)
        yield manifest
        yield Run(name, "scheduler", pipeline, codes.RunState.SUCCEEDED, manifest.iri, start)
        for number, step in enumerate(steps):
            task = Task(run_iri(name), step.name, of_component=component_iri(definition.iri, step.name))
            yield task
            tries = 2 if chance.random() < 0.15 else 1
            for sequence in range(1, tries + 1):
                began = start + timedelta(minutes=10 * number + 3 * sequence, seconds=chance.randrange(60))
                ended = began + timedelta(minutes=2)
                state = codes.RunState.SUCCEEDED if sequence == tries else codes.RunState.FAILED
                attempt = Attempt(f"{name}-{number}-{sequence}", task.iri, sequence, state, began, ended)
                yield attempt
                yield StateReport(attempt.iri, codes.RunState.STARTED, _SOFTWARE, began)
                yield StateReport(attempt.iri, state, _SOFTWARE, ended)
                yield from (InputBinding(attempt.iri, self._at(dataset, day)) for dataset in step.inputs)
                if sequence < tries:
                    yield PossibleWrite(attempt.iri, step.output.at(), ended)
                else:
                    yield from self._work(attempt, step, day, ended, chance)

    def _design(self, definition: Definition, steps: list[_Step]) -> Iterator[Record]:
        yield definition
        for step in steps:
            component = Component(definition.iri, step.name, expected_output=(step.output,))
            yield component
            yield from (ExpectedDerivation(component.iri, d.at(), step.output.at()) for d in step.inputs)
        # The first source is left unaccounted for, which is a warning.
        yield from (BoundaryNode(source, codes.Cause.EXTERNAL_SUPPLIER) for source in self._sources[1:])

    def _work(
        self, attempt: Attempt, step: _Step, day: int, ended: datetime, chance: random.Random
    ) -> Iterator[Record]:
        output = self._at(step.output, day)
        yield Materialization(attempt.iri, output, ended, row_count=chance.randrange(10**6))
        test = Evidence(codes.EvidenceKind.TEST_REPORT, f"tests of {attempt.id}")
        yield QualityResult(attempt.iri, "completeness", codes.Outcome.PASS, (test,), ended, output)
        report = Evidence(codes.EvidenceKind.RUN_REPORT, attempt.id, digest_json(attempt.id))
        flows = [(dataset, None, _CHARACTERS[1]) for dataset in step.inputs]
        flows += [(step.inputs[n % 2], c, _CHARACTERS[n % 4]) for n, c in enumerate(self._columns)]
        for dataset, column, (mode, subtype) in flows:
            source, target = self._at(dataset, day, column), self._at(step.output, day, column)
            edge = LineageAssertion(
                produced_by=attempt.iri,
                source=source,
                target=target,
                granularity=grain_of(source, target),
                capture_method=codes.CaptureMethod.PARSED if column else codes.CaptureMethod.OBSERVED,
                confidence=codes.Confidence.MEDIUM if column else codes.Confidence.HIGH,
                evidence=(report,),
                captured_by=_SOFTWARE,
                occurred_at=ended,
                dependency_mode=mode,
                subtype=subtype,
            )
            yield edge
            if chance.random() < 0.02:
                yield StateChange(edge.iri, codes.AssertionState.RETRACTED, Agent("steward"), occurred_at=ended)
