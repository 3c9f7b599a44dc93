"""Writes the logs of Delta and Iceberg tables by hand."""

import json
from datetime import datetime

from kg.model.logs import LoggedWrite
from tests.support import at


def milliseconds(minute):
    return int(datetime.fromisoformat(at(minute)).timestamp() * 1000)


def file(rows=2, *, changes=True, **partition):
    stats = {"numRecords": rows, "minValues": {"email": "CANARY-STATS"}}
    return {
        "path": "CANARY-PATH.parquet",
        "dataChange": changes,
        "partitionValues": partition,
        "stats": json.dumps(stats),
    }


def commit(table, number, operation, add=(), remove=(), *, minute=None, parameters=None, **info):
    time = milliseconds(number if minute is None else minute)
    info |= {"timestamp": time, "operation": operation, "operationParameters": parameters or {}}
    actions = [{"commitInfo": info}, *({"add": one} for one in add), *({"remove": one} for one in remove)]
    (log := table / "_delta_log").mkdir(parents=True, exist_ok=True)
    (path := log / f"{number:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))
    return path


def snapshot(name, parent, minute, operation, total, added):
    summary = {"operation": operation, "total-data-files": str(total), "added-data-files": str(added), "x": "CANARY"}
    return {"snapshot-id": name, "parent-snapshot-id": parent, "timestamp-ms": milliseconds(minute), "summary": summary}


def logged_writes(store):
    with store._graph() as graph:
        return sorted(graph.all(LoggedWrite), key=lambda write: write.occurred_at)
