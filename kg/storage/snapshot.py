"""Opens a store for reading, without its lock: a read transaction on the journal, and the newest generation."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from kg.index.embedded import EmbeddedIndex
from kg.journal.derivation import Derivation
from kg.journal.log import Log, Position
from kg.model.edgesets import Form
from kg.storage import files, past
from kg.storage import session as sessions
from kg.storage.generations import Generations
from kg.storage.session import Session


class Snapshot(Session):
    """Its index is behind its journal while a writer is still indexing the latest commit."""

    def __init__(self, log: Log, store: Path) -> None:
        super().__init__(log, None, store)
        self._generation: past.Frozen | None = None
        self._seen = log.head
        self._newest = past.Past(log, store, writable=os.access(store, os.W_OK))

    def begin(self, store: Path) -> bool:
        """False if no generation can be used. The generation is chosen first, so the journal has its commit."""
        published = Generations(store).published()
        self.log.freeze()
        if Derivation(self.log.db).is_due:
            return False
        if not published or not past.fits(published[0], self.log):
            return False
        self._generation, self._seen = self._newest.open(published[0]), self.log.position_at(published[0].seq)
        self._past.in_use = published[0]
        return self._generation is not None

    @property
    def seen(self) -> Position:
        return self._seen

    @property
    def index(self) -> EmbeddedIndex:
        assert self._generation is not None
        return self._generation.index

    def folder_of(self, position: Position, form: Form = Form.EITHER) -> Path:
        assert self._generation is not None
        is_open = position == self._seen and not self.needs_copy(form)
        return (is_open and self._generation.folder) or super().folder_of(position, form)

    def close(self) -> None:
        super().close()
        self._newest.close()


@contextmanager
def reading(folder: Path) -> Iterator[Session]:
    """A snapshot. A store that has no good generation, such as one with a remote index, is read under its lock."""
    with sessions.explaining(folder), sessions.using(sessions.shared(folder) or _open(folder), folder) as session:
        yield session


def _open(folder: Path) -> Session:
    while True:
        with ExitStack() as stack:
            snapshot = _snapshot(folder, stack)
            if snapshot is None or snapshot.seen != snapshot.log.head:
                # If no writer is at work, none will publish what is missing.
                locked = sessions.open_if_free(folder)
                if locked is not None:
                    return locked
            if snapshot is not None:
                stack.enter_context(sessions.counted_as_reading(folder))
                snapshot.cleanup = stack.pop_all()
                return snapshot
        time.sleep(0.02)


def _snapshot(folder: Path, stack: ExitStack) -> Snapshot | None:
    # Removing the index is the way to say that nothing derived from an earlier journal counts.
    if not (files.exists(folder) and (folder / files.INDEX).is_dir() and Generations(folder).published()):
        return None
    with ExitStack() as own:
        log = own.enter_context(closing(Log(folder / files.JOURNAL)))
        snapshot = own.enter_context(closing(Snapshot(log, folder)))
        if not snapshot.begin(folder):
            return None
        stack.push(own.pop_all())
    return snapshot
