"""The topics by which one dbt command learns from others: its namespace, its catalog, and the run that it retries.

An offer that is news derives all its readers anew. So a topic either has editions, which seldom change, or names
a day, which few commands read. A daily ingest then leaves the project's history alone.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from kg.model.digests import digest_json
from kg.model.times import parse_time

CATALOG_DAYS_BEFORE, CATALOG_DAYS_AFTER, RETRY_DAYS = 30, 2, 8


def project_key(name: str) -> str:
    """dbt's own `project_id`."""
    return hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()


def _edition(content: object) -> str:
    return "" if content is None else f"#{digest_json(content)[-24:]}"


def _days(time: str, before: int, after: int) -> range:
    day = parse_time(time).toordinal()
    return range(day - before, day + after + 1)


def project(name: str, edition: object = None) -> str:
    return f"dbt-project:{project_key(name)}{_edition(edition)}"


def catalog(name: str, time: str) -> str:
    return f"dbt-catalog:{project_key(name)}:{parse_time(time).toordinal()}"


def catalogs_near(name: str, time: str) -> Iterator[str]:
    return (f"dbt-catalog:{project_key(name)}:{day}" for day in _days(time, CATALOG_DAYS_BEFORE, CATALOG_DAYS_AFTER))


def runs(time: str, edition: object = None) -> str:
    return f"dbt-runs:{parse_time(time).toordinal()}{_edition(edition)}"


def runs_before(time: str) -> Iterator[str]:
    return (f"dbt-runs:{day}" for day in _days(time, RETRY_DAYS, 1))


def project_of(event: Mapping[str, Any]) -> str | None:
    """The dbt project that a stored event is from."""
    facets = event.get("run", {}).get("facets", {})
    jobs = (part["job"]["name"] for part in (event, facets.get("parent")) if part and "job" in part)
    by_job = (name.removeprefix("dbt-run-") for name in jobs if name.startswith("dbt-run-"))
    return facets.get("dbt_run", {}).get("project_name") or next(by_job, None)


def written_by(event: Mapping[str, Any]) -> tuple[str, str] | None:
    """The namespace and database of its output."""
    return next(((item["namespace"], item["name"].partition(".")[0]) for item in event["outputs"]), None)


def of_event(event: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What a stored event reads, and what it offers."""
    facets = event.get("run", {}).get("facets", {})
    name, time = project_of(event), event["eventTime"]
    offers = [project(name, place)] if name and (place := written_by(event)) else []
    job_type = (event.get("job", {}).get("facets", {}).get("jobType") or {}).get("jobType", "")
    is_root = "run" in event and (job_type.upper() == "JOB" or event["job"]["name"] == f"dbt-run-{name}")
    if "dbt_run" in facets:
        # A run's id comes from its root's events, or failing those from the parent that its nodes name.
        parent = facets.get("parent", {})
        if is_root:
            offers.append(runs(time))
        elif parent and ".sql." not in event["job"]["name"]:
            offers.append(runs(time, [facets["dbt_run"]["invocation_id"], parent["run"]["runId"]]))
    return tuple(catalogs_near(name, time)) if name and is_root else (), tuple(offers)
