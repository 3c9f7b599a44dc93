"""Reads a manifest with its supplements: what is pinned, what is merely attested, and what is in conflict."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from kg.model.codes import Absence
from kg.model.definitions import Definition
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.manifests import COMMAND, UNWATCHED_COMMAND, Manifest, PinItem, PinValue, Supplement
from kg.model.references import Interval, Logic, Setting, Unknown
from kg.model.results import Result
from kg.model.runs import InputBinding, Run
from kg.model.times import format_time
from kg.questions.answers import Ref
from kg.questions.graph import Graph


@dataclass(frozen=True)
class Statement(Result):
    """A value, who gives it, and when."""

    value: str
    source: str
    at: datetime | None


@dataclass(frozen=True)
class Conflict(Result):
    """Statements that differ. None of them is asserted."""

    item: str
    values: tuple[Statement, ...]


@dataclass(frozen=True)
class PinnedItem(Result):
    item: PinItem
    pinned: tuple[str, ...]
    unknown: str | None
    """Why the sealed pin does not say."""
    attested: tuple[Statement, ...]


def part_name(value: PinValue) -> str | None:
    """Which part of an item a value is, where the item has named parts."""
    if isinstance(value, Logic | Setting):
        return value.name
    return value.reads.dataset.name if isinstance(value, InputBinding) else None


@dataclass(frozen=True)
class PinReading:
    graph: Graph
    manifest: Manifest
    supplements: Sequence[Supplement]

    @property
    def is_of_command(self) -> bool:
        """`kg run` sealed it. It covers all that ran inside the command, which was held against it at the end."""
        return any(capturer in (COMMAND, UNWATCHED_COMMAND) for capturer in self.manifest.pin[PinItem.CAPTURER])

    def doubts(self, item: PinItem) -> list[str]:
        """Why `kg run` found that an item did not hold, or was not whole."""
        own = (supplement.pin for supplement in self.supplements if supplement.reported_by.name == COMMAND)
        return sorted(value.reason for pin in own for value in pin[item] if isinstance(value, Unknown))

    def in_words(self, value: PinValue) -> str:
        if isinstance(value, Id):
            definition = self.graph.records.one(Definition, value)
            if definition is None:
                return str(value)
            digest = "" if definition.version == definition.digest else f" ({definition.digest})"
            return f"{definition.pipeline} {definition.version}{digest}"
        if isinstance(value, Interval):
            return f"{format_time(value.start)} to {format_time(value.end)}"
        if isinstance(value, Logic):
            return f"{value.name} {value.digest}"
        if isinstance(value, Setting):
            shown = " (a secret)" if value.secret else "" if value.value is None else f" = {value.value}"
            return value.name + shown
        if isinstance(value, InputBinding):
            span = self.in_words(value.interval) if value.interval else None
            return " ".join(filter(None, (str(Ref.of(value.reads)), value.digest, value.role, span, value.subset)))
        return f"unknown: {value.reason}" if isinstance(value, Unknown) else str(value)

    def listed(self, values: Sequence[PinValue]) -> str:
        return ", ".join(sorted(map(self.in_words, values)))

    def sources(self, item: PinItem, *, events: bool = True) -> list[tuple[list[PinValue], str, datetime | None]]:
        """The known values that the pin and each supplement give, with or without the supplements from events."""
        sources = [(self.manifest.pin, "the pin", self.manifest.sealed_at)]
        sources += [
            (s.pin, s.evidence[0].name if _from_event(s) else s.reported_by.name, s.occurred_at)
            for s in self.supplements
            if events or not _from_event(s)
        ]
        return [([v for v in pin[item] if not isinstance(v, Unknown)], name, at) for pin, name, at in sources]

    def item(self, item: PinItem) -> PinnedItem:
        (pinned, _, _), *later = self.sources(item)
        reasons = [value.reason for value in self.manifest.pin[item] if isinstance(value, Unknown)]
        attested = [Statement(self.in_words(value), name, at) for values, name, at in later for value in values]
        words = sorted(map(self.in_words, pinned))
        return PinnedItem(item, tuple(words), "; ".join(reasons) or None, tuple(attested))

    @cached_property
    def conflicts(self) -> list[Conflict]:
        return [conflict for item in PinItem for conflict in self._conflicts(item)] if self.supplements else []

    def _conflicts(self, item: PinItem) -> list[Conflict]:
        sources = self.sources(item)
        # "None" contradicts every part.
        whole = any(Absence.NONE in values for values, _, _ in sources)
        parts: dict[str | None, list[Statement]] = defaultdict(list)
        for values, name, at in sources:
            for part, same in grouped(values, lambda value: None if whole else part_name(value)).items():
                parts[part].append(Statement(self.listed(same), name, at))
        return [
            Conflict(item if part is None else f"{item}: {part}", tuple(statements))
            for part, statements in parts.items()
            if len({statement.value for statement in statements}) > 1
        ]

    def in_conflict(self, item: PinItem) -> bool:
        return bool(self.supplements and self._conflicts(item))

    def agreed(self, item: PinItem) -> list[PinValue]:
        """The values that are pinned or attested. Nothing, if they conflict."""
        values = (value for values, _, _ in self.sources(item) for value in values)
        return [] if self.in_conflict(item) else list(dict.fromkeys(values))


def joined(stated: Iterable[Conflict], more: Iterable[Conflict]) -> list[Conflict]:
    """One conflict for each item. A later one on the same item adds only the values that are new."""
    found = {conflict.item: conflict.values for conflict in stated}
    for conflict in more:
        known = found.get(conflict.item, ())
        new = (said for said in conflict.values if not any(old.value.endswith(said.value) for old in known))
        found[conflict.item] = (*known, *new)
    return [Conflict(item, values) for item, values in found.items()]


def _from_event(supplement: Supplement) -> bool:
    return bool(supplement.evidence) and supplement.evidence[0].kind == "run-report"


def read_pins(graph: Graph, runs: Sequence[Run]) -> dict[Id, PinReading]:
    manifests = {m.iri: m for m in graph.records.load(Manifest, [run.manifest for run in runs])}
    in_order = sorted(graph.linking(Supplement, "supplements", manifests), key=lambda s: s.occurred_at)
    supplements = grouped(in_order, lambda supplement: supplement.supplements)
    return {run.iri: PinReading(graph, manifests[run.manifest], supplements[run.manifest]) for run in runs}
