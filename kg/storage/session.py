"""Opens a store's folder. One thread has it at a time, so a question sees a whole commit or none of it.

A thread that opens a folder which it already has open shares the first session, and does not wait for itself.
"""

import os
import shutil
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from kg.errors import KgError, StoreError
from kg.index import setting
from kg.index.embedded import EmbeddedIndex, is_damage
from kg.index.indexing import fill, open_index, rebuild
from kg.index.remote.address import Address
from kg.journal import clock, packing
from kg.journal.log import Log
from kg.sparql.protocol import Index
from kg.sql.cache import SqlCache
from kg.storage import files
from kg.storage.files import INDEX, JOURNAL, LOCK, JournalBehindError

_BUSY = "is in the middle of a call from this thread. Let that call return first."
_Owner = tuple[int, threading.Thread, str]
_sessions: dict[_Owner, "Session"] = {}


class Session:
    def __init__(self, log: Log, folder: Path | None, *, writable: bool) -> None:
        """Without a folder, the index is built in memory."""
        self.log, self.writable = log, writable
        self._folder = folder
        self._index: Index | None = None
        self._users: list[bool] = []
        """For each call that has the session in use, whether it writes."""
        self.cleanup = ExitStack()
        """Runs when the last user leaves."""
        self.ingesting = False
        """While this is set, the index may hold only a part of a commit."""
        self.behind: JournalBehindError | None = None
        """Set if the journal lacks commits that the index has. Only `kg verify` is given such a session."""

    @property
    def folder(self) -> Path | None:
        """None unless the store's folder can be written."""
        return self._folder

    @property
    def is_locked(self) -> bool:
        return self._folder is not None

    @property
    def is_open(self) -> bool:
        return bool(self._users)

    @contextmanager
    def in_use(self, *, write: bool) -> Iterator[None]:
        """A write is refused while a read is under way, since that read would mix two commits."""
        if write and not all(self._users):
            raise KgError(f"the store at {self._folder} {_BUSY} If it is an export, take its last part or close it.")
        self._users.append(write)
        try:
            yield
        finally:
            self._users.remove(write)
            if not self._users:
                self.cleanup.close()

    @property
    def remote(self) -> Address | None:
        """Where the index is, unless it is the embedded one."""
        return None if self._folder is None else setting.remote_index(self._folder)

    @property
    def index(self) -> Index:
        if self._index is None:
            if self._folder is None:
                self._index = fill(EmbeddedIndex(), self.log, self.log.head.seq)
            elif remote := self.remote:
                from kg.index.remote import remote_index

                self._index = remote_index.open_index(remote, self.log)
            else:
                self._index = open_index(self._folder / INDEX, self.log, writable=self.writable)
        return self._index

    def index_at(self, moment: datetime | None) -> Index:
        """The graph as this store knew it then. An earlier one is replayed from the journal into memory."""
        seq = self.log.head.seq if moment is None else self.log.seq_at(moment)
        if seq != self.log.head.seq and (last := self.log.last_commit()) and (warning := clock.behind(last)):
            print(f"warning: {warning}", file=sys.stderr)
        return self.index if seq == self.log.head.seq else fill(EmbeddedIndex(), self.log, seq)

    def rebuild(self) -> None:
        SqlCache(self._folder).discard()
        self.close()
        if remote := self.remote:
            self.discard_index()
            self.move_index(remote)
        elif self._folder is not None:
            self._index = rebuild(self._folder / INDEX, self.log)

    def move_index(self, remote: Address | None, *, replace: bool = False) -> None:
        """Use a remote index from now on, or with None the embedded one. The choice is kept only once it works."""
        assert self._folder is not None
        self.close()
        if remote is None:
            self._index = open_index(self._folder / INDEX, self.log, writable=True)
        else:
            from kg.index.remote import remote_index

            remote_index.rebuild(remote, self.log, replace=replace)
            # An index that is left behind would hold on to what a later tombstone erases.
            self.discard_index()
        setting.keep(self._folder, remote)

    def discard_index(self) -> None:
        """Remove the embedded index's files. It is rebuilt when it is next needed."""
        with suppress(OSError, RuntimeError):
            self.close()
        if self._folder is not None and (self._folder / INDEX).exists():
            shutil.rmtree(self._folder / INDEX)

    def close(self) -> None:
        index, self._index = self._index, None
        if index is not None:
            index.close()


@contextmanager
def opened(
    folder: Path | None, *, write: bool = False, create: bool = False, to_verify: bool = False
) -> Iterator[Session]:
    """Without a folder, the store is empty and lives in memory."""
    try:
        session = (folder and _sessions.get(_owner(folder))) or _open(folder, write=write, create=create)
        if session.ingesting:
            raise KgError(f"the store at {folder} {_BUSY}")
        with session.in_use(write=write):
            if session.behind and not to_verify:
                raise session.behind
            try:
                yield session
            except (OSError, RuntimeError) as error:
                if not is_damage(error):
                    raise
                session.discard_index()
                raise StoreError(
                    f"the index of the store at {folder} was damaged, and has been discarded. The journal is the "
                    "record, so nothing committed is lost. Run the command again: it rebuilds the index."
                ) from error
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        # SQLite hides what a function raised, and `plain` is the journal's only one.
        cause = packing.DAMAGED if "user-defined function" in str(cause) else cause
        outcome = "What was committed before is kept." if write else "Nothing was changed."
        raise StoreError(f"the store at {folder} cannot be used: {cause}. {outcome}") from error


def _open(folder: Path | None, *, write: bool, create: bool) -> Session:
    if folder is not None and not files.exists(folder):
        if not create:
            raise StoreError(f"there is no store at {folder}. `kg ingest` creates one; --store names another.")
        folder.mkdir(parents=True, exist_ok=True)
    # A folder that cannot be written has no writer to wait for, and its index cannot be caught up.
    locked = folder if folder and (write or os.access(folder, os.W_OK)) else None
    with ExitStack() as stack:
        if locked:
            stack.enter_context(FileLock(locked / LOCK, poll_interval=0.01))
            if create and not files.exists(locked):
                files.create_journal(locked)
        log = stack.enter_context(closing(Log(folder and folder / JOURNAL)))
        session = stack.enter_context(closing(Session(log, locked, writable=write)))
        session.behind = files.behind(folder, log) if folder else None
        if locked:
            _sessions[_owner(locked)] = session
            stack.callback(_sessions.pop, _owner(locked))
        session.cleanup = stack.pop_all()
    return session


def _owner(folder: Path) -> _Owner:
    """The process id is included because a forked child inherits this module's state, but must wait for the lock."""
    return os.getpid(), threading.current_thread(), os.path.realpath(folder)
