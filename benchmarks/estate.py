"""A seeded estate as OpenLineage events: layers of tables, rebuilt every day, with column lineage and retries."""

import json
import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

NAMESPACE = "warehouse://estate"
_PRODUCER = "https://example.org/estate/spark"
_FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
_KINDS = [("DIRECT", "IDENTITY")] * 3 + [("DIRECT", "TRANSFORMATION"), ("DIRECT", "AGGREGATION")]


def table(layer: int, number: int) -> str:
    return f"layer{layer:02}.table{number:02}"


@dataclass(frozen=True)
class Estate:
    depth: int = 20
    width: int = 10
    columns: int = 6
    failure_rate: float = 0.03
    seed: int = 1

    def _job(self, layer: int, number: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """A job's inputs and outputs. They are the same every day."""
        chance = random.Random(f"{self.seed}/{layer}/{number}")
        sources = [table(layer - 1, other) for other in chance.sample(range(self.width), min(2, self.width))]

        def source(kind: tuple[str, str]) -> dict[str, Any]:
            step = {"type": kind[0], "subtype": kind[1], "masking": False}
            column = f"c{chance.randrange(self.columns)}"
            return {"namespace": NAMESPACE, "name": chance.choice(sources), "field": column, "transformations": [step]}

        fields = {
            f"c{column}": {"inputFields": [source(chance.choice(_KINDS)) for _ in range(chance.choice((1, 1, 2)))]}
            for column in range(self.columns)
        }
        lineage = {"fields": fields, "dataset": [source(("INDIRECT", "JOIN"))]}
        output = {"namespace": NAMESPACE, "name": table(layer, number), "facets": {"columnLineage": lineage}}
        return [{"namespace": NAMESPACE, "name": name} for name in sources], [output]

    def day(self, day: int) -> Iterator[dict[str, Any]]:
        """One run for each layer, with a task for each of its tables."""
        chance = random.Random(f"{self.seed}/day/{day}")
        clock = _FIRST_DAY + timedelta(days=day)

        def event(kind: str, run_id: str, job: str, facets: dict[str, Any], ends: Any = ([], [])) -> dict[str, Any]:
            nonlocal clock
            clock += timedelta(seconds=chance.randrange(5, 60))
            return {
                "eventType": kind,
                "eventTime": clock.isoformat(),
                "producer": _PRODUCER,
                "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
                "run": {"runId": run_id, "facets": facets},
                "job": {"namespace": "estate", "name": job},
                "inputs": ends[0],
                "outputs": ends[1],
            }

        def new_id() -> str:
            return str(uuid.UUID(int=chance.getrandbits(128), version=4))

        for layer in range(1, self.depth + 1):
            root, pipeline = new_id(), f"layer{layer:02}"
            parent = {"parent": {"run": {"runId": root}, "job": {"namespace": "estate", "name": pipeline}}}
            yield event("START", root, pipeline, {})
            for number in range(self.width):
                for end in ["FAIL"] * (chance.random() < self.failure_rate) + ["COMPLETE"]:
                    attempt = new_id()
                    yield event("START", attempt, table(layer, number), parent)
                    yield event(end, attempt, table(layer, number), parent, self._job(layer, number))
            yield event("COMPLETE", root, pipeline, {})

    def write(self, path: Path, days: range) -> int:
        """As JSON Lines. Gives the number of events."""
        with path.open("w", encoding="utf-8") as file:
            return sum(bool(file.write(json.dumps(event) + "\n")) for day in days for event in self.day(day))
