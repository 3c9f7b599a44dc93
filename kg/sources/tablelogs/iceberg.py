"""Reads the snapshots of an Iceberg table from one of its `metadata.json` files."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Required

from pydantic import StrictInt
from typing_extensions import TypedDict

from kg.errors import InputError
from kg.model.digests import representable
from kg.sources.allowlist import Json, Text, checked
from kg.sources.files import Source
from kg.sources.reading import Reading
from kg.sources.tablelogs.versions import Version, document_of, moment, run_ids, table_at

_MAX_SIZE = 1024 * 2**20
_MARKS = ('"last-column-id"', '"last-updated-ms"')
# A snapshot id has 64 bits, so one that was saved as a float has lost digits.
_Snapshot = TypedDict(
    "_Snapshot",
    {
        "snapshot-id": Required[StrictInt],
        "timestamp-ms": Required[int],
        "parent-snapshot-id": StrictInt | None,
        "summary": dict[str, str] | None,
    },
    total=False,
)
_Metadata = TypedDict(
    "_Metadata",
    {
        "location": Required[Text],
        "last-column-id": Required[int],
        "current-snapshot-id": StrictInt | None,
        "snapshots": list[_Snapshot] | None,
        "snapshot-log": list[_Snapshot] | None,
    },
    total=False,
)


def recognises(source: Source) -> bool:
    """A view's metadata has the same kind of name, and no data."""
    head = source.head or ""
    if not head.lstrip().startswith("{") or '"eventTime"' in head or '"view-uuid"' in head:
        return False
    return source.name.removesuffix(".gz").endswith(".metadata.json") or all(mark in head for mark in _MARKS)


def documents(source: Source, namespace: str | None) -> Reading:
    try:
        metadata = checked(_Metadata, json.loads(source.read(_MAX_SIZE)))
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON: {error.msg.lower()}", line=error.lineno) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"Iceberg's metadata cannot be read: {error}") from None
    table = table_at(representable(metadata["location"]), namespace)
    yield from [document_of(table, version, source.name) for version in _versions(metadata)]


def _versions(metadata: Json) -> Iterator[Version]:
    """Those that the table has had. A snapshot that is only staged, or on another branch, has not changed it."""
    snapshots = {snapshot["snapshot-id"]: snapshot for snapshot in metadata.get("snapshots") or ()}
    log = metadata.get("snapshot-log") or []
    reached: set[int | None] = set()
    rollbacks = []
    for before, entry in pairwise([None, *log, {"snapshot-id": metadata.get("current-snapshot-id")}]):
        assert entry is not None
        name = entry["snapshot-id"]
        if before and name in reached and name != before["snapshot-id"] and "timestamp-ms" in entry:
            rollbacks.append(_version(entry, before) | {"operation": "rollback", "did": "restore"})
        while name in snapshots and name not in reached:
            reached.add(name)
            name = snapshots[name].get("parent-snapshot-id")
    for snapshot in (snapshot for name, snapshot in snapshots.items() if name in reached):
        yield _version(snapshot, snapshots.get(snapshot.get("parent-snapshot-id")))
    yield from rollbacks


def _version(snapshot: Json, parent: Json | None) -> Version:
    summary = snapshot.get("summary") or {}
    operation = re.sub(r"[^a-z]", "", summary.get("operation", "write").lower())[:60]
    files, added = _count(summary, "total-data-files"), _count(summary, "added-data-files") or 0
    application = summary.get("spark.app.id", "")
    did = _did(operation, files)
    return {
        "format": "Iceberg",
        "version": str(snapshot["snapshot-id"]),
        "at": moment(snapshot["timestamp-ms"]),
        "previous_at": moment(parent["timestamp-ms"]) if parent else None,
        "operation": operation,
        "did": did,
        "rewrote_all": files == added,
        "rows": _count(summary, "added-records") if did == "append" else None,
        "columns": None,
        "account": None,
        "runs": sorted(set(run_ids(summary))),
        "application": application if re.fullmatch(r"[\w.:-]{1,200}", application, re.ASCII) else None,
        "by_spark": bool(application),
    }


def _did(operation: str, files: int | None) -> Any:
    """`overwrite` is also the word for a merge or a delete that copies the rows which it keeps."""
    if operation in ("overwrite", "delete"):
        return "replace" if files == 0 else "remove"
    return {"append": "append", "replace": "nothing"}.get(operation, "unknown")


def _count(summary: dict[str, str], key: str) -> int | None:
    return int(summary[key]) if re.fullmatch(r"[0-9]{1,15}", summary.get(key, "")) else None
