"""Reads one commit of a Delta table: `_delta_log/N.json`, which has one action on each line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Required

from typing_extensions import TypedDict

from kg.errors import InputError
from kg.redaction.text import clean_message
from kg.sources.allowlist import Json, checked
from kg.sources.files import READ_ERRORS, Named, Source, opened
from kg.sources.reading import Reading, warning
from kg.sources.tablelogs.versions import Version, document_of, moment, run_ids, table_at

LOG = "_delta_log"
_COMMIT = re.compile(r"(\d{20})\.json(\.gz)?")
_FIRST_ACTION = re.compile(r'\s*\{\s*"(commitInfo|protocol|metaData|add|remove|txn)"\s*:\s*\{')
_CHANGES_ROWS = ("write", "merge", "update", "delete", "restore")
_NO_CONDITION = (None, "", "[]", "true", '["true"]')


class _CommitInfo(TypedDict, total=False):
    timestamp: int | None
    inCommitTimestamp: int | None
    operation: str | None
    operationParameters: dict[str, Any] | None
    userName: str | None
    userId: str | None
    engineInfo: str | None


class _File(TypedDict, total=False):
    path: Required[str]
    dataChange: bool
    partitionValues: dict[str, Any] | None
    modificationTime: int | None
    deletionTimestamp: int | None
    stats: str | None


class _Metadata(TypedDict, total=False):
    schemaString: str | None
    createdTime: int | None


_ACTIONS = {"commitInfo": _CommitInfo, "add": _File, "remove": _File, "metaData": _Metadata}


def recognises(source: Source) -> bool:
    """The other JSON files of a log, such as checkpoints, hold actions too, and are no commits."""
    path = source.named.path
    if path and path.absolute().parent.name == LOG:
        return bool(_COMMIT.fullmatch(path.name))
    return bool(_FIRST_ACTION.match(source.head or "")) and not (path and LOG in path.parts)


def documents(source: Source, namespace: str | None) -> Reading:
    path = source.named.path and source.named.path.absolute()
    if not (path and path.parent.name == LOG and (name := _COMMIT.fullmatch(path.name))):
        raise InputError(f"a Delta commit names neither its table nor its version. Read it from the table's {LOG}.")
    number, actions = int(name[1]), _actions(source.text())
    if not (at := _time(actions)):
        yield warning("table-log", "This Delta commit has no time, and so is left out.", source.name)
        return
    version = _version(number, at, _time(_sibling(path.parent, number - 1)), actions)
    yield document_of(table_at(_location(path.parent), namespace), version, source.name)


def _actions(lines: Iterable[str]) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = defaultdict(list)
    for number, line in ((number, line) for number, line in enumerate(lines, start=1) if line.strip()):
        try:
            action = json.loads(line)
        except (ValueError, RecursionError):
            raise InputError("it is not one Delta action in JSON. The file may be cut.", line=number) from None
        if not isinstance(action, dict):
            raise InputError("it is JSON, but no Delta action", line=number)
        for name, body in ((name, body) for name, body in action.items() if body is not None):
            try:
                found[name].append(checked(_ACTIONS[name], body) if name in _ACTIONS else {})
            except ValueError as error:
                raise InputError(f"its {name} cannot be read: {error}", line=number) from None
            if name == "commitInfo":
                found[name][-1]["runs"] = sorted(set(run_ids(body)))
    if not found:
        raise InputError("the Delta commit is empty")
    return found


def _sibling(log: Path, number: int) -> dict[str, list[Json]]:
    """Nothing for a commit that has expired or cannot be read. It is refused when its own turn comes."""
    with suppress(InputError, *READ_ERRORS), opened(Named(log / f"{number:020}.json")) as source:
        return _actions(source.text())
    return {}


def _info(actions: dict[str, list[Json]]) -> Json:
    return next(iter(actions.get("commitInfo", ())), {})


def _location(log: Path) -> str:
    """delta-rs logs where it made a table, which holds for a copy of its folder too. Other writers do not."""
    folder = log.parent.resolve()
    stated = str((_info(_sibling(log, 0)).get("operationParameters") or {}).get("location") or "")
    return stated if stated.rstrip("/").endswith(f"/{folder.name}") else folder.as_posix()


def _time(actions: dict[str, list[Json]]) -> str | None:
    """A commit need not have a commitInfo. Its other actions are then dated shortly before it."""
    info, parts = _info(actions), [part for listed in actions.values() for part in listed]
    others = (part.get(key) or 0 for part in parts for key in ("modificationTime", "deletionTimestamp", "createdTime"))
    time = info.get("inCommitTimestamp") or info.get("timestamp") or max(others, default=0)
    return moment(time) if time else None


def _changed(actions: dict[str, list[Json]], name: str) -> list[Json]:
    return [file for file in actions.get(name, ()) if file.get("dataChange", True)]


def _version(number: int, at: str, previous_at: str | None, actions: dict[str, list[Json]]) -> Version:
    info, added = _info(actions), _changed(actions, "add")
    operation = re.sub(r"[^a-z _]", "", (info.get("operation") or "").lower())[:60].strip() or "write"
    account = info.get("userName") or info.get("userId")
    # A file that was cut at the end of a line looks like a commit that changed nothing.
    is_bare = number > 0 and operation in _CHANGES_ROWS and actions.keys() == {"commitInfo"}
    did = _did(number, operation, info.get("operationParameters") or {}, added, _changed(actions, "remove"))
    return {
        "format": "Delta",
        "version": str(number),
        "at": at,
        "previous_at": previous_at,
        "operation": operation,
        "did": "unknown" if is_bare else did,
        "rewrote_all": False,
        "rows": _rows(added) if did in ("append", "replace", "overwrite") else None,
        "columns": _columns(actions),
        "account": account and clean_message(account.encode(errors="replace").decode()),
        "runs": info.get("runs", []),
        "application": None,
        "by_spark": bool(re.match("Apache-Spark|Databricks", info.get("engineInfo") or "")),
    }


def _did(number: int, operation: str, parameters: Json, added: list[Json], removed: list[Json]) -> Any:
    if number == 0:
        return "replace" if added else "create"
    if not (added or removed):
        return "update" if operation in ("drop columns", "rename column", "replace columns") else "nothing"
    if operation in ("restore", "clone"):
        return "restore" if operation == "restore" else "unknown"
    whole = all(
        parameters.get(key) in _NO_CONDITION for key in ("predicate", "replaceWhere", "replaceOn", "replaceUsing")
    )
    if whole and not added and (operation == "truncate" or (operation == "delete" and parameters)):
        return "replace"
    if whole and (str(parameters.get("mode")).lower() == "overwrite" or "replace table" in operation):
        # The log does not tell an overwrite of the table from a dynamic one of some partitions.
        return "overwrite" if any(file.get("partitionValues") for file in (*added, *removed)) else "replace"
    if not removed:
        return "append"
    return "update" if operation == "update" else "remove"


def _rows(files: list[Json]) -> int | None:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        rows = sum(json.loads(file["stats"])["numRecords"] for file in files)
        return rows if type(rows) is int and 0 <= rows < 2**53 else None
    return None


def _columns(actions: dict[str, list[Json]]) -> list[str] | None:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return [str(field["name"]) for field in json.loads(actions["metaData"][-1]["schemaString"])["fields"]]
    return None
