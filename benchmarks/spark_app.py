"""A Spark application as OpenLineage events. Each run has the same chain of tasks, with column lineage."""

import json
import random
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
_NAMESPACE = "hive://warehouse:9083"
_PRODUCER = "https://github.com/OpenLineage/OpenLineage/tree/1.40.0/integration/spark"
_SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json"
Json = dict[str, Any]


def table(number: int) -> str:
    return f"lake.step{number}"


def write(path: Path, events: Iterable[Json]) -> Path:
    path.write_text("".join(json.dumps(event) + "\n" for event in events), encoding="utf-8")
    return path


def _facets(**facets: Json) -> Json:
    return {name: {"_producer": _PRODUCER, "_schemaURL": _SPEC, **facet} for name, facet in facets.items()}


def _run_id(time: datetime) -> str:
    """A UUID of version 7, which holds its time. Spark sends those, and Data.Rentgen needs them."""
    bits = random.Random(time.timestamp()).getrandbits(62)
    return str(uuid.UUID(int=int(time.timestamp() * 1000) << 80 | 7 << 76 | 2 << 62 | bits))


@dataclass(frozen=True)
class Application:
    tasks: int = 10
    columns: int = 30
    versions: bool = False
    """Whether each task pins the snapshots that it reads and writes."""

    def run(self, day: int) -> Iterator[Json]:
        start = FIRST_DAY + timedelta(days=day)
        yield self._event("START", start, start, "nightly", "APPLICATION")
        for number in range(self.tasks):
            yield from self.task(day, number)
        yield self._event("COMPLETE", start + timedelta(hours=12), start, "nightly", "APPLICATION")

    def task(self, day: int, number: int, source: str | None = None) -> Iterator[Json]:
        """Its START and its COMPLETE. It fills the next table of the chain from the one before, or from `source`."""
        began = (day_start := FIRST_DAY + timedelta(days=day)) + timedelta(seconds=10 * number + (5 if source else 1))
        source, names = source or table(number), [f"c{column}" for column in range(self.columns)]
        said = {"schema": {"fields": [{"name": name, "type": "string"} for name in names]}}
        said |= {"version": {"datasetVersion": str(day)}} if self.versions else {}
        copied = [{"type": "DIRECT", "subtype": "IDENTITY", "masking": False}]
        origin = {"namespace": _NAMESPACE, "name": source}
        fields = {name: {"inputFields": [{**origin, "field": name, "transformations": copied}]} for name in names}
        output = {"namespace": _NAMESPACE, "name": table(number + 1)}
        output |= {"facets": _facets(**said, columnLineage={"fields": fields})}
        parent = {"run": {"runId": _run_id(day_start)}, "job": {"namespace": "spark", "name": "nightly"}}
        counted = {"outputFacets": _facets(outputStatistics={"rowCount": 1000 + day, "size": 64_000 + day})}
        for kind, seconds, more in (("START", 0, {}), ("COMPLETE", 3, counted)):
            event = self._event(kind, began + timedelta(seconds=seconds), began, f"nightly.step{number}", "SQL_JOB")
            event["run"]["facets"] |= _facets(parent=parent)
            yield event | {"inputs": [{**origin, "facets": _facets(**said)}], "outputs": [output | more]}

    def _event(self, kind: str, time: datetime, began: datetime, job: str, job_type: str) -> Json:
        what = {"processingType": "BATCH" if job_type == "SQL_JOB" else "NONE", "integration": "SPARK"}
        return {
            "eventType": kind,
            "eventTime": time.isoformat(),
            "producer": _PRODUCER,
            "schemaURL": f"{_SPEC}#/$defs/RunEvent",
            "run": {"runId": _run_id(began), "facets": {}},
            "job": {"namespace": "spark", "name": job, "facets": _facets(jobType={**what, "jobType": job_type})},
            "inputs": [],
            "outputs": [],
        }
