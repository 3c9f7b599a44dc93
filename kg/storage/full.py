"""The full form of a store's graph. It is built when it is first needed, and caught up when it is next needed.

The copies lie among the generations, so a tombstone clears erased text out of them in the same way.
"""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from kg.index import indexing
from kg.index.embedded import EmbeddedIndex
from kg.storage import generations
from kg.storage.generations import Generation, Generations
from kg.storage.past import Frozen, Past, fits, steps

_LOCK = "full.lock"


class FullForms(Past):
    def _kept(self, seq: int) -> Frozen | None:
        position = indexing.mark(self._log.position_at(seq))
        kept = (found for found in self._copies() if found.position == self._label(seq))
        return next(filter(None, (self.open(found, position) for found in kept)), None)

    def _copies(self) -> list[Generation]:
        return self._generations.full_forms() if self._generations else []

    def _start(self, seq: int, pins: Past) -> tuple[int, Path] | None:
        """A copy from before a tombstone cannot be caught up: what was erased cannot be looked up to be removed."""
        for found in self._copies():
            shown = found._replace(position=found.position.partition(" ")[0])
            if found.seq < seq and fits(shown, self._log) and pins.open(shown):
                return found.seq, found.folder
        return None

    def _built(self, seq: int, *, on_disk: bool) -> Frozen:
        if self._generations is None or not self._writable:
            return self._temporary(seq)
        # Readers that need a new copy at the same time wait for one, and do not each build their own.
        with FileLock(self._generations.store / _LOCK, poll_interval=0.02):
            return self._kept(seq) or self._add(self._generations, seq)

    def _temporary(self, seq: int) -> Frozen:
        folder = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="lineage-kg-", ignore_cleanup_errors=True)))
        self._fill(folder, seq, None)
        return self._reading(folder)

    def _add(self, kept: Generations, seq: int) -> Frozen:
        folder = self._cleanup.enter_context(kept.new_full_form(seq))
        with closing(Past(self._log, kept.store, writable=True)) as pins:
            if nearest := self._start(seq, pins):
                generations.link(nearest[1], folder)
        self._fill(folder, seq, nearest[0] if nearest else None)
        generations.complete(folder, self._label(seq))
        kept.thin_full_forms(folder)
        return self._reading(folder)

    def _fill(self, folder: Path, seq: int, reached: int | None) -> None:
        """`reached` is the entry that the folder shows, unless it is empty."""
        with closing(EmbeddedIndex(folder)) as index:
            if reached is None:
                indexing.fill(index, self._log, seq, full=True)
            for start, end in () if reached is None else steps(self._log, reached, seq):
                delta = indexing.delta_since(index, self._log, start, until=end, full=True)
                indexing.apply_in_bulk(index, delta, "unfinished")
            index.apply((), (), indexing.mark(self._log.position_at(seq)))
