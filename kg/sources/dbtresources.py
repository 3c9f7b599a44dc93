"""The resources by which one dbt command learns from others: its namespace, its catalog, and the run it retries.

Events and artifacts both offer them, and journals hold them, so their spelling cannot change. A new offer makes every
family that reads it be derived again. So a resource either has versions, which seldom change, or names a day, which
few commands read. A daily ingest then leaves the project's history alone.
"""

import hashlib
from collections.abc import Iterator

from kg.model.digests import digest_json
from kg.model.times import parse_time

CATALOG_DAYS_BEFORE, CATALOG_DAYS_AFTER, RETRY_DAYS = 30, 2, 8


def project_key(name: str) -> str:
    """dbt's own `project_id`."""
    return hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()


def _version(content: object) -> str:
    return "" if content is None else f"#{digest_json(content)[-24:]}"


def _days(time: str, before: int, after: int) -> range:
    day = parse_time(time).toordinal()
    return range(day - before, day + after + 1)


def project(name: str, version: object = None) -> str:
    return f"dbt-project:{project_key(name)}{_version(version)}"


def catalog(name: str, time: str) -> str:
    return f"dbt-catalog:{project_key(name)}:{parse_time(time).toordinal()}"


def is_catalog(resource: str) -> bool:
    return resource.startswith("dbt-catalog:")


def catalogs_near(name: str, time: str) -> Iterator[str]:
    return (f"dbt-catalog:{project_key(name)}:{day}" for day in _days(time, CATALOG_DAYS_BEFORE, CATALOG_DAYS_AFTER))


def runs(time: str, version: object = None) -> str:
    return f"dbt-runs:{parse_time(time).toordinal()}{_version(version)}"


def runs_before(time: str) -> Iterator[str]:
    return (f"dbt-runs:{day}" for day in _days(time, RETRY_DAYS, 1))
