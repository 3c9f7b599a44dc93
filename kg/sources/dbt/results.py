"""Turns run results and catalogs as dbt wrote them into what is stored of them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from kg.errors import InputError
from kg.model.digests import digest_json, digest_text
from kg.model.times import format_time, parse_time
from kg.redaction.text import settings
from kg.sources.allowlist import Json
from kg.sources.dbt.relations import python_refs, relation_of
from kg.sql.memory import redacted

SUCCESSES = ("success", "pass", "warn")
FAILURES = ("error", "fail", "runtime error", "partial success")
_RUNS = ("build", "run", "seed", "snapshot", "test", "clone", "run-operation", "retry")
_OPTIONS = ("select", "exclude", "selector", "full_refresh", "defer", "favor_state", "empty", "sample")


def moment(text: Any) -> str | None:
    try:
        return format_time(parse_time(text))
    except (ValueError, AttributeError):
        return None


def stored_results(artifact: Json, metadata: Json) -> Json:
    args = artifact.get("args") or {}
    command = str(args.get("which") or args.get("rpc_method") or "")[:40]
    # Where the command is not given, only the warehouse's answers show that anything ran.
    ran = command in _RUNS if command else any(result.get("adapter_response") for result in artifact["results"])
    target = args["target"] if isinstance(args.get("target"), str) else None
    if not ran:
        return {"command": command, "ran": False, "target": target}
    words = str(args.get("invocation_command") or "").split()
    return {
        "command": command,
        "ran": True,
        "retry": next((word for word in words if word in _RUNS), command) == "retry",
        "started_at": moment(metadata.get("invocation_started_at")),
        "target": target,
        "interval": [moment(args.get(f"event_time_{end}")) for end in ("start", "end")],
        "vars": list(_variables(args["vars"])) if "vars" in args else None,
        "options": [setting for key in _OPTIONS if args.get(key) for setting in settings(key, args[key])],
        "results": {result["unique_id"]: _result(result, command) for result in artifact["results"]},
    }


def _variables(given: Any) -> Iterator[Json]:
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    if isinstance(given, dict):
        yield from (setting for key, value in given.items() if key for setting in settings(key, value))
    elif given:
        # Old versions give the command line's YAML, in which the secrets cannot be told from the rest.
        yield {"name": "vars", "secret": True}


def _result(result: Json, command: str) -> Json:
    timings = result.get("timing") or []
    timing: Json = next((part for part in timings if part.get("name") == "execute"), timings[-1] if timings else {})
    status, compiled = result["status"].lower()[:40], result.get("compiled_code")
    response = result.get("adapter_response") or {}
    rows, answer = response.get("rows_affected"), str(response.get("code"))
    stored: Json = {
        "status": status,
        "started_at": moment(timing.get("started_at")),
        "ended_at": moment(timing.get("completed_at")),
        "failures": result.get("failures"),
        "rows": rows if type(rows) is int and 0 <= rows < 2**53 else None,
        "error_digest": digest_json(result["message"]) if status in FAILURES and result.get("message") else None,
        "sql_digest": digest_text(compiled) if compiled else None,
        "answer": answer if re.fullmatch(r"[A-Z ]{1,40}", answer) else None,
        "query_id": str(response.get("query_id") or response.get("job_id") or "")[:200] or None,
        "no_op": result.get("message") == "No-op" if command == "clone" else None,
    }
    if result.get("batch_results") is not None:
        stored |= _batches(result["batch_results"], status)
    if result["unique_id"].startswith(("model.", "snapshot.", "seed.", "operation.")):
        stored |= relation_of(result)
        if compiled and "def model(" in compiled:
            stored |= {"is_python": True, "refs": python_refs(compiled)}
        elif compiled:
            stored["sql"] = redacted(compiled, _dialect_by_quotes(result.get("relation_name") or ""))
    return {key: value for key, value in stored.items() if value is not None}


def _batches(listed: Json, status: str) -> Json:
    """The batches of this command, in order of time.

    `dbt retry` also lists the earlier commands' successes, after its own. A command goes on only if its first batch
    succeeds, so those begin where the list first goes back in time.
    """
    done, failed = (_intervals(listed.get(key) or ()) for key in ("successful", "failed"))
    back = (at for at in range(1, len(done)) if done[at] < done[at - 1])
    own = next(back, len(done)) if status != "error" else 0
    batches = sorted([*((*batch, True) for batch in done[:own]), *((*batch, False) for batch in failed)])
    return {
        "batches": [{"start": format_time(start), "end": format_time(end), "done": ok} for start, end, ok in batches],
        "resumed": own < len(done),
        "no_op": not batches and status == "success",
    }


def _intervals(batches: Iterable[tuple[str, str]]) -> list[tuple[datetime, datetime]]:
    try:
        intervals = [(parse_time(start), parse_time(end)) for start, end in batches]
    except ValueError:
        raise InputError("a batch in batch_results has a time that is not an ISO 8601 time") from None
    if any(end < start for start, end in intervals):
        raise InputError("a batch in batch_results ends before it starts")
    return intervals


def _dialect_by_quotes(relation: str) -> str | None:
    """Run results name no adapter. Where names take backticks, double quotes hold strings, which must go."""
    return "bigquery" if relation.startswith("`") else None


def stored_catalog(artifact: Json) -> Json:
    tables = []
    for _, table in sorted({**artifact["nodes"], **(artifact.get("sources") or {})}.items()):
        name = [part for key in ("database", "schema", "name") if (part := table["metadata"].get(key))]
        columns = sorted(table["columns"].values(), key=lambda column: column["index"])
        tables.append({"relation": name, "columns": [column["name"] for column in columns]})
    return {"tables": tables}
