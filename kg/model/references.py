"""What records point at: datasets, endpoints, programs, agents and evidence."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from kg.model.codes import EvidenceKind
from kg.model.digests import mint
from kg.model.record import UNREPORTED, Reference


@dataclass(frozen=True)
class DatasetReference(Reference):
    KIND = "dataset"
    namespace: str
    name: str

    def __hash__(self) -> int:
        """Each edge hashes its datasets many times, and this is twice as quick as the hash of both fields."""
        return hash(self.name)

    def at(
        self,
        snapshot: str | None = None,
        column: str | None = None,
        *,
        partition: str | None = None,
        field_id: str | None = None,
    ) -> "Endpoint":
        """An endpoint in this dataset. A column without the schema master's `field_id` gets a derived one."""
        return _endpoint(self, self.iri, snapshot, column, partition, field_id)


@dataclass(frozen=True)
class Endpoint(Reference):
    KIND = "endpoint"
    dataset: DatasetReference
    snapshot: str | None = field(default=None, metadata=UNREPORTED)
    partition: str | None = None
    field_name: str | None = None
    field_id: str | None = None
    field_id_derived: bool | None = None

    def __hash__(self) -> int:
        return hash((self.field_id or self.dataset, self.snapshot, self.partition))

    def unpinned(self) -> "Endpoint":
        """The same dataset, partition or column, whatever its snapshot."""
        if self.snapshot is None and self.field_id_derived is not False:
            return self
        return self.dataset.at(None, self.field_name, partition=self.partition)


# The same columns come up in every run, and working out an IRI is dearer than looking it up.
@lru_cache(maxsize=2**16)
def _endpoint(
    dataset: DatasetReference,
    iri: str,
    snapshot: str | None,
    column: str | None,
    partition: str | None,
    field_id: str | None,
) -> Endpoint:
    if column is None:
        return Endpoint(dataset, snapshot, partition)
    derived = mint("field", [iri, column])
    return Endpoint(dataset, snapshot, partition, column, field_id or str(derived), field_id is None)


@dataclass(frozen=True)
class Columns(Reference):
    """The columns that a dataset is known to have. It stands for their endpoints, and only those are stored."""

    dataset: DatasetReference
    names: tuple[str, ...]

    def endpoints(self) -> list[Endpoint]:
        return [self.dataset.at(column=name) for name in self.names]


@dataclass(frozen=True)
class Software(Reference):
    KIND = "software"
    name: str
    schema_version: str | None = field(default=None, metadata=UNREPORTED)


THIS_PROGRAM = Software("lineage-kg", "urn:lineage-kg:profile:1.0.0")
"""Its schema version is part of stored records, so it does not follow later versions of the profile."""


@dataclass(frozen=True)
class Agent(Reference):
    KIND = "agent"
    name: str


@dataclass(frozen=True)
class Evidence(Reference):
    KIND = "evidence"
    kind: EvidenceKind
    name: str
    digest: str | None = None
    locator: str | None = None
    also_read: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unknown(Reference):
    KIND = "unknown"
    reason: str


@dataclass(frozen=True)
class Interval(Reference):
    KIND = "interval"
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Logic(Reference):
    KIND = "logic"
    name: str
    digest: str
    locator: str


@dataclass(frozen=True)
class Setting(Reference):
    KIND = "setting"
    name: str
    value: str | None = None
    secret: bool | None = None
