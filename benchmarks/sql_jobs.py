"""Nightly SQL tasks as OpenLineage events and their server's log, with the troubles that real ones have."""

from collections.abc import Iterator
from datetime import timedelta

from benchmarks.spark_app import FIRST_DAY, Json

NAMESPACE = "postgres://warehouse:5432"
_PRODUCER = "https://github.com/apache/airflow/tree/providers-openlineage/2.20.3"
_COPY = "create or replace table {target} as select x, y from {source}"
_HASH = "create or replace table {target} as select md5(x) as x, y from {source}"
_APPEND = "insert into {target} select x, y from {source} where y > (select max(y) from {target})"


def table(name: str) -> str:
    return f"shop.public.{name}"


def _task(
    day: int, number: int, sql: str, source: str, target: str, end: str = "COMPLETE", **facets: Json
) -> Iterator[Json]:
    name, source, target = target, table(source), table(target)
    schema = {"schema": {"fields": [{"name": "x"}, {"name": "y"}]}}
    job = {"sql": {"query": sql.format(source=source, target=target)}}
    for minute, kind in enumerate(("START", end)):
        yield {
            "eventType": kind,
            "eventTime": (FIRST_DAY + timedelta(days=day, minutes=5 * number + minute)).isoformat(),
            "producer": _PRODUCER,
            "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json",
            "run": {"runId": f"night-{day}-{number}"},
            "job": {"namespace": "airflow", "name": name, "facets": job},
            "inputs": [{"namespace": NAMESPACE, "name": source, "facets": schema}],
            "outputs": [{"namespace": NAMESPACE, "name": target, "facets": schema | facets}],
        }


def night(day: int) -> Iterator[Json]:
    """`ledger` is only appended to, on day 0 from `legacy`. From it comes `stage`, and from that `mart`.

    `stage` fails once, and then reports lineage that its SQL does not bear out. Some of `mart`'s SQL cannot be read.
    `safe` has a hash of `ledger`'s `x`, and both columns are tagged `secret`.
    """
    wrong = {"fields": {"x": {"inputFields": [{"namespace": NAMESPACE, "name": table("ledger"), "field": "y"}]}}}
    tags = {"tags": [{"key": "secret", "value": "true", "field": "x"}]}
    yield from _task(day, 0, _APPEND, "feed" if day else "legacy", "ledger", tags=tags)
    yield from _task(day, 1, _COPY, "ledger", "stage", "FAIL")
    yield from _task(day, 2, _COPY, "ledger", "stage", columnLineage=wrong)
    yield from _task(day, 3, f"call refresh(); {_COPY}", "stage", "mart")
    yield from _task(day, 4, _HASH, "ledger", "safe", tags=tags)


def log(day: int) -> Iterator[Json]:
    """A loader fills `feed` each evening. On day 1 an analyst adds a row to `ledger`."""
    for hour, account, name in [(20, "loader", "feed"), *[(21, "analyst", "ledger")] * (day == 1)]:
        start = FIRST_DAY + timedelta(days=day, hours=hour)
        session = {"user": account, "dbname": "shop", "session_id": f"{int(start.timestamp()):x}.1", "txid": 0}
        session |= {"session_start": f"{start:%Y-%m-%d %H:%M:%S} UTC", "vxid": "1/1", "error_severity": "LOG"}
        messages = "connection authorized", f"statement: INSERT INTO {name} VALUES (1, 2)", "disconnection: "
        for line, message in enumerate(messages, 1):
            time = f"{start + timedelta(seconds=line):%Y-%m-%d %H:%M:%S}.000 UTC"
            yield {"timestamp": time, **session, "line_num": line, "message": message}
