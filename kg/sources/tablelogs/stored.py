"""A table's version as it is stored, for checking one that was read elsewhere."""

from typing import Literal

from typing_extensions import TypedDict

from kg.model.documents import Document
from kg.model.references import DatasetReference
from kg.sources.readmission import Count, Name, Time, conforming
from kg.sources.tablelogs import KIND
from kg.sources.tablelogs.versions import Did, document_of

KINDS = (KIND,)


class _Version(TypedDict):
    namespace: Name
    table: Name
    format: Literal["Delta", "Iceberg"]
    version: Name
    at: Time
    previous_at: Time | None
    operation: Name
    did: Did
    rewrote_all: bool
    rows: Count | None
    columns: list[Name] | None
    account: Name | None
    runs: list[Name]
    application: Name | None
    by_spark: bool


def readmitted(document: Document) -> Document:
    version = conforming(_Version, document.body)
    return document_of(DatasetReference(version.pop("namespace"), version.pop("table")), version, document.source)
