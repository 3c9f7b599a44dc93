"""Keeps a large answer short. Whatever is left out is counted, beside the option that shows it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import click

from kg.cli.output import coloured, dim, heading, section, table
from kg.model.codes import Cause
from kg.model.grouping import grouped
from kg.presentation.gaps import by_reason, remedy, without_detail
from kg.presentation.wording import counted, namer
from kg.questions.answers import Gap, Ref
from kg.questions.owners import Owner

T = TypeVar("T")

UNFOLD = "--full lists them"
_GAP_ROWS, _COLUMNS = 8, 4


@dataclass(frozen=True)
class Fold:
    full: bool

    def first(self, items: Iterable[T], shown: int) -> tuple[list[T], int]:
        """Those to show, and how many are left out. One alone is shown, since its count would take a line too."""
        listed = list(items)
        return (listed, 0) if self.full or len(listed) <= shown + 1 else (listed[:shown], len(listed) - shown)

    def some(self, names: Iterable[str], shown: int = 3) -> str:
        kept, more = self.first(names, shown)
        return ", ".join(kept) + (f" and {more} more (--full)" if more else "")

    def section(self, title: str, header: Sequence[str], rows: Iterable[Sequence[object]], shown: int) -> Iterator[str]:
        kept, more = self.first(rows, shown)
        yield from section(title, header, kept)
        yield from left_out(more)

    def texts(self, title: str, texts: Iterable[str], shown: int = 3) -> Iterator[str]:
        return self.section(title, [], ([text] for text in texts), shown)

    def owners(self, owners: Iterable[Owner]) -> Iterator[str]:
        rows = ([", ".join(o.owners), self.some(ref.name for ref in o.datasets)] for o in owners)
        return self.section("Owners", [], rows, 4)

    def gaps(self, gaps: Sequence[Gap]) -> Iterator[str]:
        """Every cause has a line, with its count and its remedy. The causes share the rows below those."""
        name, causes = namer(gap.at for gap in gaps), grouped(gaps, lambda gap: gap.cause)
        for cause, own in causes.items():
            shared = by_reason(own)
            kept = shared if self.full else shared[: _GAP_ROWS // len(causes)]
            more = len(own) - sum(len(gap.places) for gap in kept)
            count = counted(len(own), "gap") + (f", {more} of them only with --full" if more else "")
            yield f"  {coloured(cause, like='gap')} ({count}). {remedy(cause)}"
            yield from table([], ([f"{self.some(map(name, gap.places), 2)}: {gap.reason}"] for gap in kept), "    ")

    def ends(self, title: str, gaps: Sequence[Gap]) -> Iterator[str]:
        """Where the estate begins or ends, by table. What stewards say of a boundary comes first."""
        name = namer(gap.at for gap in gaps)
        alike = gaps if self.full else map(without_detail, gaps)
        shared = by_reason(sorted(alike, key=lambda gap: gap.cause is not Cause.BOUNDARY))
        rows = ([f"{self.some(self._by_table(gap.places, name))}: {_kind(gap.cause)}{gap.reason}"] for gap in shared)
        return self.section(title, [], rows, 3)

    def _by_table(self, places: Iterable[Ref], name: Callable[[Ref], str]) -> Iterator[str]:
        for dataset, own in grouped(places, lambda ref: Ref(ref.namespace, ref.name, None, ref.snapshot)).items():
            columns = [ref.column or "as a whole" for ref in own]
            listed = ", ".join(columns) if self.full or len(own) <= _COLUMNS else counted(len(own), "column")
            yield name(own[0]) if len(own) == 1 else f"{name(dataset)} ({listed})"


def _kind(cause: Cause) -> str:
    return "a boundary, " if cause is Cause.BOUNDARY else ""


def left_out(number: int, what: str = "more", indent: str = "  ") -> Iterator[str]:
    if number:
        yield dim(f"{indent}and {number} {what}; {UNFOLD}")


def needing_attention(lines: Iterable[str]) -> Iterator[str]:
    if listed := list(lines):
        yield from (*heading("Needs attention"), *listed)


full_option = click.option(
    "--full", "fold", is_flag=True, callback=lambda _, __, full: Fold(full), help="Fold nothing, however long it gets."
)
