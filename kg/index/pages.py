"""The entries that have dropped off a list of recent records, several to a text, so that past times are quick to find.

Whether a page starts at a time depends on that time alone. So pages follow from the records in whatever order they
came, and a late record changes one page. The list itself is the last page, which is still open.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import TypeAlias

Entry: TypeAlias = tuple[datetime, str]
"""A record's time and its IRI."""

_MEAN_LENGTH = 8
_ZERO, _TICK = datetime.min.replace(tzinfo=UTC), timedelta(microseconds=1)
_OURS, _SHORT = "urn:lineage-kg:", "~"


def _stamp(time: datetime) -> str:
    """These sort as their times do, and so pages sort by their first."""
    return f"{(time - _ZERO) // _TICK:015x}"


def _starts_a_page(time: datetime) -> bool:
    return hashlib.sha256(_stamp(time).encode()).digest()[0] % _MEAN_LENGTH == 0


def split(entries: Iterable[Entry], least: int) -> tuple[set[str], set[Entry]]:
    """The closed pages, and the open one, which keeps at least so many entries."""
    ordered = sorted(entries)
    new_times = (n for n in range(1, len(ordered) - least + 1) if ordered[n - 1][0] < ordered[n][0])
    starts = [0, *(n for n in new_times if _starts_a_page(ordered[n][0]))]
    return {text_of(ordered[start:end]) for start, end in pairwise(starts)}, set(ordered[starts[-1] :])


def text_of(entries: Sequence[Entry]) -> str:
    return "".join(f"{_stamp(time)} {iri}\n" for time, iri in entries).replace(f" {_OURS}", f" {_SHORT}")


def entries_of(pages: Iterable[str]) -> list[Entry]:
    lines = (line.split(" ") for page in pages for line in page.replace(f" {_SHORT}", f" {_OURS}").split("\n")[:-1])
    return [(_ZERO + int(stamp, 16) * _TICK, iri) for stamp, iri in lines]


def between(pages: Sequence[str], since: datetime | None, before: datetime | None, more: int = 0) -> list[Entry]:
    """From pages in order: at least the entries between two times, and so many `more` on either side."""
    start = bisect_left(pages, _stamp(since)) - 1 - more if since else 0
    return entries_of(pages[max(start, 0) : bisect_left(pages, _stamp(before)) + 2 * more if before else None])


def earlier(pages: Sequence[str], moment: datetime) -> tuple[int, Entry] | None:
    """From pages in order: how many entries are from before a time, and the last of those."""
    if not (number := bisect_left(pages, _stamp(moment))):
        return None
    nearest = [entry for entry in entries_of([pages[number - 1]]) if entry[0] < moment]
    return count(pages[: number - 1]) + len(nearest), nearest[-1]


def count(pages: Iterable[str]) -> int:
    return sum(page.count("\n") for page in pages)
