"""The columns of each warehouse's query history, and what one of its rows says."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from kg.model.times import parse_time


class Vendor(NamedTuple):
    """But for the first three, the fields are the names of its columns."""

    title: str
    dialect: str
    limit: str
    """What its history would not have shown."""
    id: str
    text: str
    account: str
    status: str
    kind: str
    session: str
    database: str = ""
    schema: str = ""

    @property
    def required(self) -> tuple[str, ...]:
        outcome = ("error_result",) if self.dialect == "bigquery" else ()
        return self.id, self.text, self.account, self.status, *outcome, "start_time", "end_time"


VENDORS = (
    Vendor(
        *("Snowflake", "snowflake", "Snowpipe, replication and short queries on hybrid tables are not in the history"),
        *("query_id", "query_text", "user_name", "execution_status", "query_type", "session_id"),
        *("database_name", "schema_name"),
    ),
    Vendor(
        *("BigQuery", "bigquery", "streamed rows and the jobs of other projects and regions are not in the history"),
        *("job_id", "query", "user_email", "state", "statement_type", "session_info.session_id"),
        *("project_id", "default_dataset.dataset_id"),
    ),
    Vendor(
        *("Databricks", "databricks", "work on classic clusters is not in the history"),
        *("statement_id", "statement_text", "executed_by", "execution_status", "statement_type", "session_id"),
    ),
)
_OUTCOMES = {
    **dict.fromkeys(("success", "finished", "done"), True),
    **dict.fromkeys(("fail", "failed", "failed_with_error", "canceled", "cancelled"), False),
    # After an internal error, or while a statement runs, it is not known what it wrote.
    **dict.fromkeys(("incident", "failed_with_incident", "running", "pending", "queued", "blocked"), None),
    "resuming_warehouse": None,
}
_ZONE = re.compile(r"\s*(?:UTC|GMT)$|\s+(?=[+-]\d\d(?::?\d\d)?$|Z$)")


def column_name(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip("\ufeff\"' \t").lower())


class Cells:
    """One row. A nested column may be an object, JSON in a cell, or several columns with dots or underscores."""

    def __init__(self, row: Mapping[str, Any]) -> None:
        self._row = row

    def value(self, name: str) -> Any:
        outer, _, inner = name.partition(".")
        value = next((self._row[key] for key in (name, name.replace(".", "_"), inner) if key in self._row), None)
        if inner and value is None:
            value = _decoded(self._row.get(outer))
            return value.get(inner) if isinstance(value, dict) else None
        return _decoded(value) if name == "labels" else value

    def __getitem__(self, name: str) -> str:
        value = self.value(name) if name else None
        text = "" if value is None or value == {} else str(value).strip()
        return "" if text.lower() in ("null", "\\n") else text

    def identifier(self, name: str) -> str:
        """Raises ValueError for one that was rounded, since two sessions would then pass for one."""
        text = self[name]
        if re.fullmatch(r"\d([.,]\d+)?e\+\d+", text, re.IGNORECASE):
            raise ValueError(f"{name} has lost digits, as in a spreadsheet. Export it again, or as text.")
        return re.sub(r"^(\d+)\.0+$", r"\1", text)

    def time(self, name: str) -> datetime:
        """Raises ValueError."""
        text = self[name]
        with suppress(ValueError):
            return datetime.fromtimestamp(float(text), UTC) if re.fullmatch(r"\d{10}(\.\d+)?", text) else _time(text)
        raise ValueError(f"{name} is not a time such as 2026-01-31 12:00:00.000 +0000. Export it without reformatting.")

    def succeeded(self, vendor: Vendor) -> bool | None:
        """None where that is not known. Raises ValueError."""
        if (status := self[vendor.status].lower()) not in _OUTCOMES:
            raise ValueError(f"{vendor.status} is none of those that {vendor.title} gives")
        is_plain = self["error_result"] and not isinstance(_decoded(self.value("error_result")), dict)
        return False if is_plain or self["error_result.reason"] or self["error_result.message"] else _OUTCOMES[status]

    def invocation(self) -> str:
        """The label that dbt puts on BigQuery's jobs."""
        labels = self.value("labels")
        pairs = (label for label in labels if isinstance(label, dict)) if isinstance(labels, list) else ()
        found = next((label.get("value") for label in pairs if label.get("key") == "dbt_invocation_id"), None)
        return str(found or self["dbt_invocation_id"])


def _time(text: str) -> datetime:
    if not re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d", text):
        raise ValueError(text)
    return parse_time(_ZONE.sub("", text))


def _decoded(value: Any) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value
    return value
