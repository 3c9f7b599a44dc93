"""Finds a table's header, under whatever titles, and tells from it which kind of sheet this is."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from kg.sources.authored.nodes import Context, closest, quoted
from kg.sources.authored.sheets.layouts import LAYOUTS, Layout

_MAX_TITLE_ROWS = 50
_ENOUGH_COLUMNS = 4
_INVISIBLE = "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060"
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + _INVISIBLE


class Row(NamedTuple):
    line: int
    cells: list[str]


def trimmed(cell: str) -> str:
    return cell.strip(_PADDING)


def _folded(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading[:100]).casefold())


@dataclass(frozen=True)
class Header:
    layout: Layout
    row: Row
    columns: tuple[str | None, ...]
    """For each cell, the layout's column. None where it is none of them."""

    @classmethod
    def of(cls, layout: Layout, row: Row) -> "Header":
        known = {_folded(column): column for column in layout.columns}
        return cls(layout, row, tuple(known.get(_folded(cell)) for cell in row.cells))

    @property
    def known(self) -> set[str]:
        return {column for column in self.columns if column}

    @property
    def strangers(self) -> list[str]:
        headings = zip(map(trimmed, self.row.cells), self.columns, strict=True)
        return [heading for heading, column in headings if heading and not column]

    @property
    def score(self) -> tuple[bool, int]:
        return self.known.issuperset(self.layout.signature), len(self.known)

    @property
    def is_plausible(self) -> bool:
        """Enough for a file that was named as input."""
        return self.score[0] or (
            len(self.known) >= _ENOUGH_COLUMNS and not self.known.isdisjoint(self.layout.signature)
        )

    @property
    def is_certain(self) -> bool:
        """Enough for a file that only lies in a folder, where a table of data may have a source and a target too."""
        if not self.score[0]:
            return self.is_plausible and len(self.known) > _ENOUGH_COLUMNS
        whole = self.known.issuperset(self.layout.required)
        return len(self.known) >= _ENOUGH_COLUMNS or (whole and not self.strangers)

    def repeats(self, row: Row) -> bool:
        return list(filter(None, map(_folded, row.cells))) == list(filter(None, map(_folded, self.row.cells)))

    def check(self, context: Context) -> bool:
        before, line, layout = context.faults, self.row.line, self.layout
        absent = [column for column in layout.columns if column not in self.known]
        for heading in self.strangers:
            if likely := closest(re.sub(r"\W+", "_", heading), absent, 0.78):
                absent.remove(likely)
                context.fault(line, f"a {layout.name} sheet has no column {quoted(heading)}. Did you mean {likely!r}?")
            else:
                context.warn(
                    "ignored-column", line, f"The column {quoted(heading)} is not one of a {layout.name} sheet."
                )
        for column in (column for column in absent if column not in layout.optional):
            context.fault(line, f"a {layout.name} sheet needs the column {column!r}. Add it.")
        for column in sorted(column for column in self.known if self.columns.count(column) > 1):
            context.fault(line, f"two columns are headed {column!r}. Keep one.")
        return context.faults == before


def find_header(rows: Iterable[Row]) -> Header | None:
    filled = islice((row for row in rows if any(map(trimmed, row.cells))), _MAX_TITLE_ROWS)
    best = None
    for row in filled:
        header = max((Header.of(layout, row) for layout in LAYOUTS), key=lambda header: header.score)
        if header.is_certain:
            return header
        best = best or (header if header.is_plausible else None)
    return best
