"""Opens a store for reading, without its lock: a read transaction on the journal, and the newest generation.

A remote index has no generations, so its readers hold a lease instead.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from kg.errors import StoreError
from kg.index import setting
from kg.index.embedded import EmbeddedIndex
from kg.index.indexing import mark
from kg.index.remote.address import Address
from kg.journal.derivation import Derivation
from kg.journal.log import Log, Position
from kg.model.edgesets import Form
from kg.sparql.protocol import Index
from kg.storage import files, past
from kg.storage import session as sessions
from kg.storage.generations import Generations
from kg.storage.leases import Leases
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


class RemoteSnapshot(Session):
    """The server is not asked until the index is needed, so the journal can be read while it is down."""

    def __init__(self, log: Log, store: Path) -> None:
        super().__init__(log, None, store)
        self._path, self._lease = store, ExitStack()
        self._address: Address | None = None

    def begin(self, store: Path) -> bool:
        """False if there is no lease on the journal's last commit."""
        leased = Leases(store).pin(self._lease)
        self.log.freeze()
        if leased != mark(self.log.head) or Derivation(self.log.db).is_due:
            return False
        # A damaged setting is reported under the lock, by the command that needs it.
        with suppress(StoreError):
            self._address = setting.remote_index(store)
        # A second snapshot of this thread could wait for a writer, which waits for the first.
        self._lease.enter_context(sessions.sharing(store, self))
        return self._address is not None

    @property
    def remote(self) -> Address | None:
        return self._address

    @property
    def index(self) -> Index:
        if self._index is None:
            from kg.index.remote.remote_index import RemoteIndex

            assert self._address is not None
            index = RemoteIndex(self._address, Leases(self._path).end)
            self._index = index if index.shows(self.seen) else self._mended()
        return self._index

    def _mended(self) -> Index:
        """Go on under the store's lock. To wait for it would be unsafe, since a tombstone waits for readers."""
        self._lease.close()
        Leases(self._path).retire()
        if (locked := sessions.open_if_free(self._path)) is not None:
            self._lease.enter_context(sessions.using(locked, self._path))
            if locked.seen == self.seen:
                return locked.index
        raise self._disturbed()

    def confirm(self) -> None:
        """The lease holds back this store's writers, but not another store's publish."""
        if self._index is not None and self._index.position() != mark(self.seen):
            Leases(self._path).retire()
            raise self._disturbed()

    def _disturbed(self) -> StoreError:
        return StoreError(f"{self._address} was changed by something else, so nothing is answered. Ask again.")

    def close(self) -> None:
        with self._lease:
            super().close()


@contextmanager
def reading(folder: Path) -> Iterator[Session]:
    """A snapshot. A store that has no good generation or lease is read under its lock."""
    with sessions.explaining(folder), sessions.using(sessions.shared(folder) or _open(folder), folder) as session:
        yield session
        if isinstance(session, RemoteSnapshot):
            session.confirm()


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


def _snapshot(folder: Path, stack: ExitStack) -> Session | None:
    kind: type[Snapshot | RemoteSnapshot]
    if not files.exists(folder):
        return None
    if (folder / setting.FILE).exists() and Leases(folder).current() and os.access(folder, os.W_OK):
        kind = RemoteSnapshot
    # Removing the index is the way to say that nothing derived from an earlier journal counts.
    elif (folder / files.INDEX).is_dir() and Generations(folder).published():
        kind = Snapshot
    else:
        return None
    with ExitStack() as own:
        log = own.enter_context(closing(Log(folder / files.JOURNAL)))
        snapshot = own.enter_context(closing(kind(log, folder)))
        if not snapshot.begin(folder):
            return None
        stack.push(own.pop_all())
    return snapshot
