"""What all the events of one OpenLineage run say, taken together."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from kg.model.documents import Document
from kg.model.references import Interval, Software
from kg.model.times import parse_time

EVENT_TYPES = ("START", "RUNNING", "OTHER", "COMPLETE", "ABORT", "FAIL")
"""In the order in which events of one instant are read, which `Report.order` also follows."""
_PRODUCER = re.compile(r"\b(airflow|dbt|spark|flink|hive|trino)\b")
_STATEMENT = re.compile(r"\.(query|sql)\.\d+$")


class Facets(dict[str, Any]):
    """Facets by name. One that is absent or deleted reads as empty."""

    def __getitem__(self, name: str) -> Any:
        return self.get(name) or {}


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


@dataclass(eq=False)
class Execution:
    """A facet replaces the one of the same name in an earlier event."""

    id: str
    namespace: str
    name: str
    events: list[Event] = field(default_factory=list)
    """In order of time. Empty for a parent that has not arrived."""
    run_facets: Facets = field(default_factory=Facets)
    job_facets: Facets = field(default_factory=Facets)
    statements: list["Execution"] = field(default_factory=list)
    """The statements that it issued."""
    shares_id: bool = False
    """Another execution reported under its runId first."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Execution":
        ordered = sorted(events, key=lambda event: event.order)
        job = ordered[-1].body["job"]
        run_id = ordered[0].body.get("run", {}).get("runId", "")
        merged = cls(run_id, job["namespace"], job["name"], ordered)
        for body in (event.body for event in ordered):
            merged.run_facets.update(body.get("run", {}).get("facets", {}))
            merged.job_facets.update(body["job"]["facets"])
        return merged

    @cached_property
    def integration(self) -> str:
        stated = self.job_facets["jobType"].get("integration", "")
        for text in (stated, *(event.software.name for event in self.events[-1:])):
            if match := _PRODUCER.search(text.lower()):
                return match[1]
        return "airflow" if self.airflow else "dbt" if self.run_facets["dbt_run"] else ""

    @property
    def dbt_invocation(self) -> str | None:
        return self.run_facets["dbt_run"].get("invocation_id") if self.integration == "dbt" else None

    @property
    def dbt_node(self) -> str | None:
        node: str | None = self.job_facets["dbt_node"].get("unique_id")
        # One event may sum up all the tests on a model. It carries that model's id, and is no attempt at the model.
        return None if self.job_type == "TEST" and node and "test." not in node[:10] else node

    @property
    def dbt_attempt(self) -> str | None:
        """The id that a dbt node's attempt has in all its reports, whatever their runIds."""
        if self.dbt_invocation is None or self.is_pipeline:
            return None
        return f"{self.dbt_invocation}/{self.name if self.is_statement else self.dbt_node or self.name}"

    @cached_property
    def job_type(self) -> str:
        return str(self.job_facets["jobType"].get("jobType", "")).upper()

    @property
    def airflow(self) -> Mapping[str, Any]:
        return dict(self.run_facets["airflowDagRun"] or self.run_facets["airflow"])

    @property
    def map_index(self) -> int | None:
        """Airflow gives -1 for a task that is not mapped. None where the events do not say."""
        mapped = self.run_facets["airflow_mappedTask"].get("mapIndex")
        index: int | None = self.airflow.get("taskInstance", {}).get("map_index", mapped)
        return index

    @property
    def is_pipeline(self) -> bool:
        """A DAG run, a Spark application or a dbt invocation."""
        if self.integration == "dbt":
            return self.job_type == "JOB" or (not self.job_type and self.name.startswith("dbt-run-"))
        return self.job_type in ("DAG", "APPLICATION") or bool(self.run_facets["airflowDagRun"])

    @cached_property
    def is_statement(self) -> bool:
        return bool(_STATEMENT.search(self.name))

    @property
    def is_stream(self) -> bool | None:
        """None where the events do not say."""
        default = "STREAMING" if self.integration == "flink" else ""
        processing = str(self.job_facets["jobType"].get("processingType", default)).upper()
        return processing in ("STREAMING", "SERVICE") if processing else None

    @property
    def interval(self) -> Interval | None:
        times = self.run_facets["nominalTime"]
        if len(times) < 2:
            return None
        return Interval(parse_time(times["nominalStartTime"]), parse_time(times["nominalEndTime"]))

    @property
    def code_locator(self) -> str:
        place = self.job_facets["sourceCodeLocation"]
        return place.get("url") or place.get("repoUrl") or f"job {self.namespace}/{self.name}"
