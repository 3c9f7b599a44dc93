"""The graph at any commit, from a generation or by a replay. What is opened stays open and pinned until `close`."""

from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kg.index import indexing
from kg.index.derived import with_derived
from kg.index.embedded import EmbeddedIndex, Quads
from kg.journal.log import Action, Log
from kg.journal.records import Records
from kg.model.grouping import ordered_set
from kg.rdf.terms import to_ntriples
from kg.storage import generations
from kg.storage.generations import Generation, Generations
from kg.storage.undo import FURTHEST, UndoLog

_ENTRIES_PER_STEP = 2000


@dataclass(frozen=True)
class Frozen:
    index: EmbeddedIndex
    folder: Path | None
    """None if the index is in memory."""


def fits(generation: Generation, log: Log) -> bool:
    """Whether a generation shows a commit of this journal, in today's layout, and nothing that was erased since."""
    position = indexing.position_in(log, generation.position)
    if position is None or (position.seq, indexing.mark(position)) != (generation.seq, generation.position):
        return False
    return not log.entries(Action.ERASE, after=position.seq)


def steps(log: Log, start: int, end: int) -> list[tuple[int, int]]:
    """The way from one commit to another, some commits at a time, which bounds the memory that a step needs."""
    first, last = sorted((start, end))
    query = "SELECT ifnull(min(seq), :last) FROM commits WHERE seq >= :least AND seq <= :last"
    stops = [first]
    while stops[-1] < last:
        stops += log.db.execute(query, {"least": stops[-1] + _ENTRIES_PER_STEP, "last": last}).fetchone()
    return list(pairwise(stops if start < end else reversed(stops)))


def move(index: EmbeddedIndex, log: Log, start: int, end: int, undo: UndoLog | None = None) -> None:
    """Take an index from one commit to a later or an earlier one. Nothing may have been erased after either."""
    records = Records(log)
    for here, there in steps(log, start, end):
        gained, lost = records.changes_since(min(here, there), max(here, there))
        added, removed = (gained, lost) if here < there else (list(lost), ordered_set(gained))
        position, noted = indexing.mark(log.position_at(there)), undo and undo.back(log, here, there)
        if not noted:
            indexing.apply_in_bulk(index, with_derived(index, records, added, removed), position)
            continue
        delta = with_derived(index, records, added, removed, summaries=False)
        for change in (Quads(to_ntriples(delta.added), to_ntriples(delta.removed)), *noted):
            index.edit(change)
        index.apply((), (), position)


class Past:
    def __init__(self, log: Log, store: Path | None, *, writable: bool) -> None:
        self._log, self._writable = log, writable
        self._generations = Generations(store) if store else None
        self.in_use: Generation | None = None
        """The one that a reader has pinned. A writer may have published a later one since."""
        self._opened: dict[int, Frozen] = {}
        self._cleanup = ExitStack()

    def close(self) -> None:
        self._opened.clear()
        self._cleanup.close()

    def at(self, seq: int, *, on_disk: bool = False) -> Frozen:
        """With no generation near, the journal is replayed: into memory, unless another process must read it."""
        if seq not in self._opened or (on_disk and self._opened[seq].folder is None):
            self._opened[seq] = self._kept(seq) or self._built(seq, on_disk=on_disk)
        return self._opened[seq]

    def open(self, generation: Generation, position: str | None = None) -> Frozen | None:
        """None if it is gone, damaged or of another release's profile. It then counts no longer."""
        with ExitStack() as stack:
            with suppress(OSError, RuntimeError):
                if stack.enter_context(generations.pinned(generation.folder)):
                    index = stack.enter_context(closing(EmbeddedIndex(generation.folder, read_only=True)))
                    if index.position() == (position or generation.position) and indexing.is_stamped(index):
                        self._cleanup.push(stack.pop_all())
                        return Frozen(index, generation.folder)
            if self._writable:
                generations.retire(generation.folder)
        return None

    def _label(self, seq: int) -> str:
        """A tombstone changes the past, so a replay is good only until the next one."""
        erasures = self._log.entries(Action.ERASE, after=seq)
        return f"{indexing.mark(self._log.position_at(seq))} {erasures[-1][0] if erasures else 0}"

    def _kept(self, seq: int) -> Frozen | None:
        if self._generations is None:
            return None
        kept = [found for found in self._generations.published() if found.seq == seq and fits(found, self._log)]
        kept += [found for found in self._generations.replays() if found.position == self._label(seq)]
        position = indexing.mark(self._log.position_at(seq))
        return next(filter(None, (self.open(found, position) for found in kept)), None)

    def _nearest(self, seq: int) -> tuple[int, Path] | None:
        """Moving an index is slower for each entry than a replay, so a generation that is far off is of no use."""
        if self._generations is None or not self._writable or self._log.entries(Action.ERASE, after=seq):
            return None
        for found in [self.in_use] if self.in_use else self._generations.published():
            if abs(found.seq - seq) <= seq * FURTHEST and fits(found, self._log) and self.open(found):
                return found.seq, found.folder
        return None

    def _built(self, seq: int, *, on_disk: bool) -> Frozen:
        nearest = self._nearest(seq)
        if self._generations is None or not (nearest or on_disk):
            return Frozen(indexing.fill(EmbeddedIndex(), self._log, seq), None)
        folder = self._cleanup.enter_context(self._generations.new_replay(seq))
        if nearest:
            generations.link(nearest[1], folder)
        with closing(EmbeddedIndex(folder)) as index:
            if nearest:
                move(index, self._log, nearest[0], seq, UndoLog(self._generations.store))
            else:
                indexing.fill(index, self._log, seq).apply((), (), indexing.mark(self._log.position_at(seq)))
        generations.complete(folder, self._label(seq))
        return self._reading(folder)

    def _reading(self, folder: Path) -> Frozen:
        return Frozen(self._cleanup.enter_context(closing(EmbeddedIndex(folder, read_only=True))), folder)
