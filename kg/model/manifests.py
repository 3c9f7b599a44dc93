"""What a run pinned, and what was attested afterwards."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeAlias

from kg.model.codes import Absence, Level, World
from kg.model.digests import Id, digest_json, mint
from kg.model.grouping import grouped
from kg.model.record import Record, key_part
from kg.model.references import THIS_PROGRAM, Agent, Evidence, Interval, Logic, Setting, Software, Unknown
from kg.model.runs import InputBinding

RECORDER = f"{THIS_PROGRAM.name} recorder"
"""The capturer in the recorder's pins."""
COMMAND = f"{THIS_PROGRAM.name} run"
UNWATCHED_COMMAND = f"{COMMAND}, with no watch on files"
"""The capturers in the pins that `kg run` seals."""
TEMPLATE = " (template)"
"""Ends the name of pinned logic that is the digest of a template, and not of the code compiled from it."""


class PinItem(StrEnum):
    """The item `revision` is the property `lin:pinnedRevision`."""

    DEFINITION = "definition"
    REVISION = "revision"
    COMPONENTS = "components"
    LOGIC = "logic"
    DEPENDENCIES = "dependencies"
    PARAMETERS = "parameters"
    CONFIGURATION = "configuration"
    SECRETS = "secrets"
    INPUTS = "inputs"
    INTERVAL = "interval"
    WATERMARK = "watermark"
    ENGINE = "engine"
    ENVIRONMENT = "environment"
    REGION = "region"
    CLOCK = "clock"
    LOCALE = "locale"
    NONDETERMINISM = "nondeterminism"
    CAPTURER = "capturer"
    WORLD = "world"


PinValue: TypeAlias = Id | Absence | World | str | Unknown | Interval | Logic | Setting | InputBinding


@dataclass(frozen=True)
class Pin:
    entries: frozenset[tuple[PinItem, PinValue]] = frozenset()

    @classmethod
    def of(cls, items: Mapping[PinItem, Iterable[PinValue]]) -> "Pin":
        return cls(frozenset((item, value) for item, values in items.items() for value in values))

    def __getitem__(self, item: PinItem) -> list[PinValue]:
        return list(self._by_item.get(item, ()))

    @cached_property
    def _by_item(self) -> dict[PinItem, list[PinValue]]:
        by_item = grouped(self.entries, lambda entry: entry[0])
        return {
            item: sorted((value for _, value in own), key=lambda v: str(key_part(v))) for item, own in by_item.items()
        }

    def filled(self, unknown: Unknown) -> "Pin":
        """The pin with every item that it is silent on declared unknown."""
        silent = set(PinItem) - {item for item, _ in self.entries}
        return Pin(self.entries | {(item, unknown) for item in silent})

    def key(self) -> list[Any]:
        """The content. It leaves out whose bindings these are, so that a replay has an equal digest."""
        return sorted(([item, _content(value)] for item, value in self.entries), key=str)


def _content(value: PinValue) -> Any:
    if isinstance(value, InputBinding):
        parts = (value.reads, value.digest, value.role, value.interval, value.subset)
        return [key_part(part) for part in parts]
    return {"code": value.value} if isinstance(value, StrEnum) else key_part(value)


def manifest_iri(run_id: str) -> Id:
    return mint("manifest", [run_id])


@dataclass(frozen=True)
class Manifest(Record):
    KIND = "manifest"
    KEY = ("id",)
    id: str
    """The id of its run."""
    pin: Pin
    digest: str
    claim: Level
    sealed_at: datetime | None = None
    reason: str | None = None

    @classmethod
    def seal(cls, run_id: str, pin: Pin, sealed_at: datetime | None) -> "Manifest":
        complete = not any(isinstance(value, Unknown) for _, value in pin.entries)
        claim = Level.REPRODUCIBLE if complete else Level.EXPLAINABLE
        return cls(run_id, pin, digest_json(pin.key()), claim, sealed_at)


@dataclass(frozen=True)
class Supplement(Record):
    KIND = "supplement"
    supplements: Id
    pin: Pin
    reported_by: Software | Agent
    occurred_at: datetime
    evidence: tuple[Evidence, ...] = ()
