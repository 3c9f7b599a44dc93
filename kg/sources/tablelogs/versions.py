"""One version of a table as it is stored, whatever the table's format. It holds no value of the data."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypedDict

from kg.errors import InputError
from kg.model.digests import digest_json
from kg.model.documents import Document
from kg.model.references import DatasetReference
from kg.model.times import format_time, parse_time
from kg.redaction.locations import clean_url
from kg.sources import logged
from kg.sources.tablelogs import KIND
from kg.sql.warehouse import file_dataset

_STORAGE = re.compile(r"(file|s3[an]?|gs|abfss?|wasbs?|hdfs|dbfs):/")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_RUN_KEY = r"run[-_. ]?id"
_RUN_ID = re.compile(rf"{_RUN_KEY}\W{{1,5}}({_UUID})|\A({_UUID})\Z", re.IGNORECASE)

Did = Literal["replace", "overwrite", "append", "update", "remove", "restore", "unknown", "create", "nothing"]


class Version(TypedDict):
    format: Literal["Delta", "Iceberg"]
    version: str
    at: str
    previous_at: str | None
    """The time of the version before it, if the log still has that."""
    operation: str
    did: Did
    """`overwrite` replaced all or some partitions. `remove` may have taken rows out. `create` made an empty table."""
    rewrote_all: bool
    """No file of the version before is left. Its rows may still have been copied."""
    rows: int | None
    """Those that it added, where it copied none."""
    columns: list[str] | None
    account: str | None
    runs: list[str]
    """The run ids that its writer put into the log."""
    application: str | None
    by_spark: bool


def table_at(location: str, namespace: str | None = None) -> DatasetReference:
    """As OpenLineage names it. A namespace that is a storage location says which folder a copied table came from."""
    location = location.rstrip("/")
    if namespace and _STORAGE.match(namespace):
        location = f"{namespace.rstrip('/')}/{location.rpartition('/')[2]}"
    location = re.sub(r"^s3[an]:", "s3:", re.sub(r"^file:/+", "/", location))
    if location.startswith("dbfs:/"):
        return DatasetReference("dbfs", "/" + location.removeprefix("dbfs:").lstrip("/"))
    return file_dataset(clean_url(location) if "://" in location else location)


def moment(milliseconds: int) -> str:
    try:
        return format_time(datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds))
    except OverflowError:
        raise InputError("a timestamp is out of range. It must be in milliseconds since 1970.") from None


def run_ids(properties: Mapping[str, Any]) -> Iterator[str]:
    """A writer's own properties can hold anything, so only a UUID that is given as a run's id is kept."""
    for key, value in properties.items():
        if key == "userMetadata" or re.search(rf"{_RUN_KEY}$", key, re.IGNORECASE):
            yield from (named or alone for named, alone in _RUN_ID.findall(str(value).strip()))


def document_of(table: DatasetReference, version: Version, source: str | None) -> Document:
    """A version that names its run is in that run's family. The others of a table are derived a day at a time."""
    body = {"namespace": table.namespace, "table": table.name, **version}
    name, at = logged.last_name(table.name), parse_time(version["at"])
    keys = tuple(f"run:{run}" for run in version["runs"]) or (f"versions:{table.iri}:{at.date()}",)
    reads, offers = logged.work_reads([name], [at]), logged.version_offers([name], at)
    return Document(KIND, digest_json(body), body, keys, source, reads=tuple(reads), offers=tuple(offers))
