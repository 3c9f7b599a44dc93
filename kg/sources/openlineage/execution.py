"""What all the events of one OpenLineage run say, taken together."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import Any

from kg.model.codes import EvidenceKind, RunState
from kg.model.documents import Document
from kg.model.references import DatasetReference, Endpoint, Evidence, Interval, Software
from kg.model.times import parse_time
from kg.sources.openlineage.envelope import EVENT_TYPES
from kg.sql.warehouse import Script

STATES = {
    "START": RunState.STARTED,
    "RUNNING": RunState.RUNNING,
    "COMPLETE": RunState.SUCCEEDED,
    "ABORT": RunState.CANCELLED,
    "FAIL": RunState.FAILED,
}
_TERMINAL = ("COMPLETE", "ABORT", "FAIL")
_PRODUCER = re.compile(r"\b(airflow|dbt|spark|flink|hive|trino)\b")
_STATEMENT = re.compile(r"\.(query|sql)\.\d+$")


class Producer(Enum):
    AIRFLOW = auto()
    DBT = auto()
    ENGINE = auto()
    OTHER = auto()


class Facets(dict[str, Any]):
    """Facets by name. One that is absent or deleted reads as empty."""

    def __getitem__(self, name: str) -> Any:
        return self.get(name) or {}


def dataset_of(identifier: Mapping[str, Any]) -> DatasetReference:
    return DatasetReference(identifier["namespace"], identifier["name"])


@dataclass(frozen=True, eq=False)
class Event:
    document: Document

    @property
    def body(self) -> Mapping[str, Any]:
        return self.document.body

    @property
    def type(self) -> str:
        return str(self.body.get("eventType", "OTHER"))

    @cached_property
    def time(self) -> datetime:
        return parse_time(self.body["eventTime"])

    @property
    def order(self) -> tuple[datetime, int, str]:
        return self.time, EVENT_TYPES.index(self.type), self.document.digest

    @cached_property
    def software(self) -> Software:
        return Software(self.body.get("producer", "an unnamed producer"), self.body.get("schemaURL"))

    def evidence(self, also: Iterable["Event"] = (), kind: EvidenceKind = EvidenceKind.RUN_REPORT) -> Evidence:
        name = f"{self.type} event of {self.body['job']['name']} at {self.body['eventTime']}"
        others = sorted({event.document.digest for event in also} - {self.document.digest})
        return Evidence(kind, name, self.document.digest, also_read=tuple(others))


@dataclass(eq=False)
class Execution:
    """Datasets add up over the events, and a facet replaces its namesake, by event time."""

    id: str
    namespace: str
    name: str
    events: list[Event] = field(default_factory=list)
    """In order of time. Empty for a parent that has not arrived."""
    run_facets: Facets = field(default_factory=Facets)
    job_facets: Facets = field(default_factory=Facets)
    inputs: dict[DatasetReference, Facets] = field(default_factory=dict)
    outputs: dict[DatasetReference, Facets] = field(default_factory=dict)
    sql: str = ""
    """All that it ran, with its statements."""
    script: Script | None = None
    """Our parse of that."""
    origin: str | None = None
    """Where its outputs come from, if that is no dataset."""
    also: tuple[Event, ...] = ()
    """The events of the statements that were taken into it."""
    read_with: tuple[str, ...] = ()
    """The digests of the artifacts that corrected it."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Execution":
        ordered = sorted(events, key=lambda event: event.order)
        job = ordered[-1].body["job"]
        run_id = ordered[0].body.get("run", {}).get("runId", "")
        merged = cls(run_id, job["namespace"], job["name"], ordered)
        for body in (event.body for event in ordered):
            merged.run_facets.update(body.get("run", {}).get("facets", {}))
            merged.job_facets.update(body["job"]["facets"])
            for side, datasets in (("inputs", merged.inputs), ("outputs", merged.outputs)):
                for listed in body[side]:
                    datasets.setdefault(dataset_of(listed), Facets()).update(listed["facets"])
        return merged

    def with_datasets(
        self,
        inputs: Iterable[DatasetReference],
        outputs: Iterable[DatasetReference],
        facets: Callable[[Mapping[str, Any]], Mapping[str, Any]] = lambda listed: listed["facets"],
        statements: Sequence["Execution"] = (),
    ) -> "Execution":
        """The execution as if its events had listed these datasets and no others, and had no separate statements."""
        sides = {"inputs": dict.fromkeys(inputs), "outputs": dict.fromkeys(outputs)}

        def narrowed(event: Event) -> Event:
            kept = {
                side: [{**item, "facets": facets(item)} for item in event.body[side] if dataset_of(item) in wanted]
                for side, wanted in sides.items()
            }
            return type(event)(replace(event.document, body={**event.body, **kept}))

        events = [narrowed(event) for event in self.events]
        also = tuple(narrowed(event) for statement in statements for event in statement.events)
        sent = Execution.of([*events, *also]) if events else self
        return replace(
            self,
            events=events,
            run_facets=Facets(self.run_facets),
            job_facets=Facets(self.job_facets),
            inputs={dataset: sent.inputs.get(dataset, Facets()) for dataset in sides["inputs"]},
            outputs={dataset: sent.outputs.get(dataset, Facets()) for dataset in sides["outputs"]},
            also=also,
        )

    @cached_property
    def terminal(self) -> Event | None:
        return next((event for event in reversed(self.events) if event.type in _TERMINAL), None)

    @cached_property
    def start(self) -> Event | None:
        return next((event for event in self.events if event.type == "START"), None)

    @property
    def state(self) -> RunState:
        if self.terminal:
            return STATES[self.terminal.type]
        if any(event.type == "RUNNING" for event in self.events):
            return RunState.RUNNING
        return RunState.STARTED if self.start else RunState.UNKNOWN

    @cached_property
    def integration(self) -> str:
        stated = self.job_facets["jobType"].get("integration", "")
        for text in (stated, *(event.software.name for event in self.events[-1:])):
            if match := _PRODUCER.search(text.lower()):
                return match[1]
        return "airflow" if self.airflow else "dbt" if self.run_facets["dbt_run"] else ""

    @property
    def producer(self) -> Producer:
        known = {"airflow": Producer.AIRFLOW, "dbt": Producer.DBT, "": Producer.OTHER}
        return known.get(self.integration, Producer.ENGINE)

    @property
    def is_dbt(self) -> bool:
        return self.producer is Producer.DBT

    @property
    def job_type(self) -> str:
        return str(self.job_facets["jobType"].get("jobType", "")).upper()

    @property
    def airflow(self) -> Mapping[str, Any]:
        return dict(self.run_facets["airflowDagRun"] or self.run_facets["airflow"])

    @property
    def is_pipeline(self) -> bool:
        """A DAG run, a Spark application or a dbt invocation."""
        if self.producer is Producer.DBT:
            return self.job_type == "JOB" or (not self.job_type and self.name.startswith("dbt-run-"))
        return self.job_type in ("DAG", "APPLICATION") or bool(self.run_facets["airflowDagRun"])

    @property
    def is_statement(self) -> bool:
        return bool(_STATEMENT.search(self.name))

    @property
    def is_stream(self) -> bool:
        return self.processing in ("STREAMING", "SERVICE")

    @property
    def processing(self) -> str:
        default = "STREAMING" if self.integration == "flink" else ""
        return str(self.job_facets["jobType"].get("processingType", default)).upper()

    @property
    def interval(self) -> Interval | None:
        times = self.run_facets["nominalTime"]
        if len(times) < 2:
            return None
        return Interval(parse_time(times["nominalStartTime"]), parse_time(times["nominalEndTime"]))

    @property
    def logic_digest(self) -> str | None:
        digest: str | None = self.job_facets["sql"].get("digest") or self.job_facets["sourceCode"].get("digest")
        return digest

    def reading(self, dataset: DatasetReference, column: str | None = None) -> Endpoint:
        return dataset.at(self.inputs.get(dataset, Facets())["version"].get("datasetVersion"), column)

    def writing(self, dataset: DatasetReference, column: str | None = None) -> Endpoint:
        return dataset.at(self.outputs.get(dataset, Facets())["version"].get("datasetVersion"), column)

    @cached_property
    def written(self) -> list[DatasetReference]:
        """The outputs that data can have gone into. A dropped table is listed as an output too."""
        return [
            dataset
            for dataset, facets in self.outputs.items()
            if facets["lifecycleStateChange"].get("lifecycleStateChange", "").upper() != "DROP"
        ]
