"""Turns a facet as it was sent into the facet as it is stored. Digests are taken before anything is cut."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from kg.model.digests import digest_json, digest_text
from kg.model.times import format_time, parse_time
from kg.redaction.locations import clean_name
from kg.redaction.text import settings
from kg.sources.allowlist import Json, checked
from kg.sql.redact import redact_sql

_NUMBER = re.compile(r"[<>=!\s]{0,4}[-+]?\d{1,12}(\.\d{1,20})?%?|true|false", re.IGNORECASE)
_COMPARISONS = {
    "EQUAL": "=",
    "GREATER_THAN": ">",
    "GREATER_EQUAL_THAN": ">=",
    "LESS_THAN": "<",
    "LESS_EQUAL_THAN": "<=",
}
_redact_sql = lru_cache(maxsize=256)(redact_sql)


def redact(name: str, shape: Any, facet: Any, dialect: str | None) -> Json:
    """Raises ValueError for a malformed facet."""
    allowed = checked(shape, facet)
    if name == "sql":
        query = allowed["query"]
        return {**allowed, "query": _redact_sql(query, allowed.get("dialect") or dialect), "digest": digest_text(query)}
    return _REDACTIONS[name](allowed) if name in _REDACTIONS else allowed


def _nominal_time(facet: Json) -> Json:
    try:
        times = {key: parse_time(text) for key, text in facet.items() if text}
    except ValueError:
        raise ValueError("a time is not ISO 8601") from None
    if len(times) == 2 and times["nominalEndTime"] < times["nominalStartTime"]:
        raise ValueError("it ends before it starts")
    return {key: format_time(moment) for key, moment in times.items()}


def _parameters(facet: Json) -> Json:
    pairs = ((item["key"], item.get("value")) for item in facet.get("parameters", ()))
    return {"settings": [setting for key, value in pairs for setting in settings(key, value)]}


def _airflow(facet: Json) -> Json:
    if isinstance(conf := facet.get("dagRun", {}).pop("conf", None), dict):
        facet["dagRun"]["settings"] = [item for key, value in conf.items() for item in settings(key, value)]
    for side in ("inlets", "outlets"):
        if side in facet.get("task", {}):
            facet["task"][side] = facet["task"][side] not in ("[]", "", "None", [])
    return facet


def _tags(facet: Json) -> Json:
    tags = [
        {**setting, **({"field": tag["field"]} if tag.get("field") else {})}
        for tag in facet.get("tags", ())
        if tag.get("source") != "OPENLINEAGE_CLIENT"
        for setting in settings(tag["key"], tag.get("value", ""))
    ]
    return {"tags": tags}


def _figures_only(facet: Json) -> Json:
    """What a check expected and found is kept if it is a figure. Anything else may be a value of the data."""
    for check in facet.get("tests") or facet.get("assertions", ()):
        for key in ("expected", "actual"):
            if _NUMBER.fullmatch(text := str(check.pop(key, ""))):
                check[key] = text
    return facet


def _subset(facet: Json) -> Json:
    condition = facet.get("inputCondition") or facet.get("outputCondition")
    try:
        return {"text": _condition(condition), "partitions": _partitions(condition)}
    except (KeyError, TypeError, AttributeError):
        raise ValueError("its condition is not a location, partition, comparison or a pair of those") from None


def _partitions(condition: Any) -> list[str]:
    listed = condition["partitions"] if condition["type"] == "partition" else ()
    names = ("/".join(f"{k}={v}" for k, v in sorted(part["dimensions"].items())) for part in listed)
    return sorted(name for name in names if name)


def _condition(condition: Any) -> str:
    """The condition in words. As in SQL, its literals are blanked."""
    match condition["type"]:
        case "partition":
            return f"partition {', '.join(_partitions(condition))}"
        case "location":
            return f"location {', '.join(clean_name(place) for place in condition['locations'])}"
        case "field":
            return str(condition["field"])
        case "literal":
            return "''"
        case "compare":
            between = _COMPARISONS[condition["comparison"]]
        case _:
            between = {"AND": "and", "OR": "or"}[condition["operator"].upper()]
    return f"({_condition(condition['left'])} {between} {_condition(condition['right'])})"


def _dbt_model(facet: Json) -> Json:
    """A key or a partition may be any expression, so all that is kept is whether there is one."""
    if (build := facet.get("config", {}).get("incremental")) is not None:
        build |= {"keyed": bool(build.pop("unique_key", None)), "partitioned": bool(build.pop("partition_by", None))}
    return facet


def _schema(facet: Json) -> Json:
    """Descriptions go. dbt-ol gives one, if only an empty one, to each field that it did not take from a catalog."""
    pending = list(facet.get("fields", ()))
    undescribed = any("description" not in field and "type" in field for field in pending)
    for field in pending:
        field.pop("description", None)
        pending += field.get("fields", ())
    return {**facet, "from_catalog": True} if undescribed else facet


def _iceberg_report(facet: Json) -> Json:
    """A snapshot id has 64 bits, so it is kept as text. One that was sent as a large float has lost digits."""
    sent = facet.get("snapshotId")
    if isinstance(sent, float) and sent.is_integer() and abs(sent) < 2**53:
        sent = int(sent)
    if sent is not None and not re.fullmatch(r"-?[0-9]{1,19}", str(sent)):
        raise ValueError("its snapshotId is not an exact integer")
    return {} if sent is None else {"snapshotId": str(sent)}


def _lineage(facet: Json) -> Json:
    for entry in facet.get("entries", [facet]):
        by_field = [item for field in entry.get("fields", {}).values() for item in field["inputs"]]
        for item in [entry, *entry.get("inputs", ()), *by_field]:
            if item.get("type") == "DATASET" and not ("namespace" in item and "name" in item):
                raise ValueError("a dataset in it lacks its namespace or name")
    return facet


_REDACTIONS: dict[str, Callable[[Json], Json]] = {
    "nominalTime": _nominal_time,
    "executionParameters": _parameters,
    "errorMessage": lambda facet: {"digest": digest_json(facet)},
    "extractionError": lambda facet: {"failed": facet.get("failedTasks") or len(facet.get("errors", ()))},
    "sourceCode": lambda facet: {"digest": digest_text(facet["sourceCode"])},
    "airflow": _airflow,
    "airflowDagRun": _airflow,
    "tags": _tags,
    "test": _figures_only,
    "dataQualityAssertions": _figures_only,
    "subset": _subset,
    "lineage": _lineage,
    "schema": _schema,
    "dbt_model": _dbt_model,
    "icebergScanReport": _iceberg_report,
    "icebergCommitReport": _iceberg_report,
}
