"""What a log says was written, in no product's own terms, and what an attempt is known by in a log."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

from kg.model.digests import Id
from kg.model.documents import WORK
from kg.model.references import DatasetReference, Evidence
from kg.sql.warehouse import Change, Unresolved

_WRITTEN = re.compile(
    r"\b(?:into|overwrite|update|table|view|truncate|call|copy|delete\s+from)\s+"
    r"(?:(?:if|not|exists|only|table|concurrently)\s+)*((?:\"[^\"]+\"|`[^`]+`|[\w$.-])+)",
    re.IGNORECASE,
)


class Sent(NamedTuple):
    """One statement of a logged transaction, or one version of a table."""

    operation: str
    """The log's word for it, in lower case, such as `update`."""
    at: datetime
    changes: Sequence[Change] = ()
    """With their edges. Empty if it wrote only to temporary tables, or if its writes are unseen."""
    sql: str = ""
    """Redacted."""
    columns: Sequence[str] = ()
    """The columns that it names as written."""
    unresolved: Sequence[Unresolved] = ()
    repeats: int = 1
    """The statements that it stands for."""
    version: str | None = None
    rows: int | None = None
    node: str | None = None
    """The dbt node that its comment names. Anyone can paste a comment, so this alone joins nothing."""
    read_since: datetime | None = None
    """When its sources were first read, if its rows came through a temporary table."""
    unseen: str | None = None
    """Why it may have written to tables that `changes` lacks."""
    premises: tuple[str, ...] = ()
    """Digests of what its edges rest on beside the SQL, such as the definition of a procedure."""
    targets: Mapping[DatasetReference, tuple[str, Sequence[str]]] = MappingProxyType({})
    """The operation and the columns for each table, where a statement can do different things to several."""
    implied: Collection[DatasetReference] = ()
    """The tables of `changes` that only share rows with a written one, as its partitions do. They are not listed."""
    intercepted: Collection[DatasetReference] = ()
    """The tables of `changes` with a trigger that runs before the write, and so can set any column of its rows."""


class Transaction(NamedTuple):
    """Statements that took effect together. Each version in a table's log is one transaction."""

    id: str
    """The same in every copy of the log, and in no other log."""
    account: str | None
    begun: datetime
    ended: datetime
    statements: Sequence[Sent]
    evidence: Evidence
    committed: bool = True
    """False where its end is not in the log."""
    connection: str | None = None
    ids: Collection[str] = ()
    """The ids by which an attempt may know it: a query's, an application's, or the attempt's own."""
    invocation: str | None = None
    """The dbt invocation that the warehouse's own label names."""
    repeats: int = 1
    """The transactions of this form that it stands for."""
    application: str | None = None
    """The Spark application that made a version."""
    by_spark: bool = False
    is_upkeep: bool = False
    """A version that changed no rows, such as a compaction. It needs no explanation."""


class Claim(NamedTuple):
    """What an attempt is known to have done, by which its writes are told in a log."""

    attempt: Id
    begun: datetime | None
    ended: datetime | None
    ids: Collection[str] = ()
    sql: Sequence[str] = ()
    versions: Collection[tuple[DatasetReference, str]] = ()
    node: str | None = None
    """Set for a dbt node. Its SQL is a query, which dbt wraps in statements of its own."""
    relation: str | None = None
    """The dotted name of that node's table."""
    invocation: str | None = None
    outputs: Collection[DatasetReference] = ()
    application: str | None = None
    is_over: bool = True
    """False while `ended` is only its latest report."""


class Joined(NamedTuple):
    """A transaction, with the attempt that it belongs to and the rule that shows it, if there is one."""

    transaction: Transaction
    attempt: Id | None = None
    rule: str | None = None


def last_name(name: str) -> str:
    """The last part of a table's name or of a path, in lower case."""
    return re.split(r"[./]", name.rstrip("/"))[-1].strip('"`').lower()


def written_names(sql: str) -> set[str]:
    """The last names of at least the tables that some SQL writes, and of the procedures that it calls."""
    return {last_name(name) for name in _WRITTEN.findall(sql)}


def work_offers(names: Iterable[str], time: datetime) -> list[str]:
    """What a report offers if its work wrote to tables with these last names."""
    return [f"{WORK}{name}:{time.toordinal()}" for name in sorted(set(names))]


def build_offers(begun: datetime, ended: datetime) -> list[str]:
    """What a build tool's results offer. They hold too many tables to offer each, so they offer their hours."""
    first, last = (int(time.timestamp()) // 3600 for time in (begun, ended))
    return [f"{WORK}{hour}" for hour in range(max(first, last - 7 * 24), last + 1)]


def work_reads(names: Iterable[str], times: Iterable[datetime]) -> list[str]:
    """What a log reads if it wrote to tables with these last names at these times."""
    times = list(times)
    days = {time.toordinal() + shift for time in times for shift in (-1, 0, 1)}
    hours = {int(time.timestamp()) // 3600 for time in times}
    return sorted({*(f"{WORK}{name}:{day}" for name in set(names) for day in days), *(f"{WORK}{h}" for h in hours)})


def version_offers(names: Iterable[str], time: datetime, hours: int = 1) -> list[str]:
    """What a table's version offers. The end of some work reads this for its last few hours, to find what it made."""
    last = int(time.timestamp()) // 3600
    return [f"versions:{name}:{last - back}" for name in sorted(set(names)) for back in range(hours)]
