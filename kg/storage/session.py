"""Opens a store's folder under its lock, which one thread has at a time. Readers use `snapshot.py` instead.

A thread that opens a folder which it already has locked shares the first session, and does not wait for itself.
"""

import os
import shutil
import sqlite3
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kg.errors import KgError, StoreError
from kg.index import setting
from kg.index.embedded import EmbeddedIndex, is_damage
from kg.index.implied import WHOLES
from kg.index.indexing import mark, open_index, rebuild
from kg.index.remote.address import Address
from kg.journal import clock, packing
from kg.journal.log import Log, Position
from kg.journal.records import Records
from kg.model.edgesets import GROUP, Form
from kg.sparql.protocol import Index
from kg.sql.cache import SqlCache
from kg.storage import files, past
from kg.storage.files import INDEX, JOURNAL, LOCK, JournalBehindError
from kg.storage.full import FullForms
from kg.storage.generations import Generations, remove
from kg.storage.leases import Leases
from kg.storage.undo import UndoLog
from kg.storage.warned import Warned

_BUSY = "is in the middle of a call from this thread. Let that call return first."
_Owner = tuple[int, threading.Thread, str]
_sessions: dict[_Owner, "Session"] = {}
_snapshots: Counter[_Owner] = Counter()
_IN_AN_EXPORT = f"{_BUSY} If it is an export, take its last part or close it."


class Session:
    def __init__(self, log: Log, folder: Path | None, store: Path | None = None) -> None:
        """`folder` is the store's if its lock is held. Else the index is built in memory, or taken from `store`."""
        self.log = log
        self._folder, self._store = folder, folder or store
        self._writable = bool(self._store and os.access(self._store, os.W_OK))
        self._past, self._full = past.Past(log, self._store, writable=self._writable), self.full_forms()
        self._published: str | None = None
        """The position of the generation that this session last published or found."""
        self._index: Index | None = None
        self._users: list[bool] = []
        """For each call that has the session in use, whether it writes."""
        self.cleanup = ExitStack()
        """Runs when the last user leaves."""
        self.ingesting = False
        """While this is set, the index may hold only a part of a commit."""
        self.between_batches: Callable[[Any], None] | None = None
        """A long ingest calls this with its writer, for work that must not wait for its end."""
        self.has_erased = False
        """Set from a commit that erases until `purge.finish` is called."""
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
            raise KgError(f"the store at {self._store} {_IN_AN_EXPORT}")
        self._users.append(write)
        try:
            yield
        finally:
            self._users.remove(write)
            with ExitStack() if self._users else self.cleanup:
                if all(self._users):
                    self._close_copies()

    @property
    def remote(self) -> Address | None:
        """Where the index is, unless it is the embedded one."""
        return None if self._folder is None else setting.remote_index(self._folder)

    @property
    def seen(self) -> Position:
        """The commit that `index` shows."""
        return self.log.head

    @property
    def index(self) -> Index:
        if self._index is None:
            if self._folder is None:
                return self._past.at(self.log.head.seq).index
            if remote := self.remote:
                from kg.index.remote import remote_index

                self._index = remote_index.open_index(remote, self.log, Leases(self._folder).end)
                self.publish(self.log.head)
            else:
                self._open_embedded(self._folder)
        assert self._index is not None
        return self._index

    def _open_embedded(self, folder: Path) -> None:
        generations = Generations(folder)
        if (folder / INDEX).exists():
            self._index = open_index(folder / INDEX, self.log, writable=True)
        else:
            self._index = rebuild(folder / INDEX, self.log)
            generations.clear()
        for generation in generations.published():
            if not past.fits(generation, self.log):
                remove(generation.folder)
        self._published = next((generation.position for generation in generations.published()), None)
        self.publish(self.log.head)

    def publish(self, position: Position, *, alone: bool = False) -> None:
        """Show readers the index, which has reached this commit. Any thread may call this.

        Readers of a journal that has no write-ahead log yet would block its migration, so they get no generation.
        """
        if not (self._folder and self._index is not None and self.log.has_wal):
            return
        if not isinstance(self._index, EmbeddedIndex):
            Leases(self._folder).grant(mark(position))
        elif alone or self._published != mark(position):
            Generations(self._folder).publish(self._index, position.seq, mark(position), alone=alone)
            self._published = mark(position)

    def position_at(self, moment: datetime | None) -> Position:
        """The commit that an answer as of this time shows."""
        return self.seen if moment is None else self.log.position_at(self.log.seq_at(moment))

    def index_at(self, moment: datetime | None, form: Form = Form.EITHER) -> Index:
        """The graph as this store knew it then."""
        position = self.position_at(moment)
        if position != self.seen and (last := self.log.last_commit()) and (warning := clock.behind(last)):
            print(f"warning: {warning}", file=sys.stderr)
        return self.index_of(position, form)

    def index_of(self, position: Position, form: Form = Form.EITHER) -> Index:
        """The embedded index holds the compact form, and a remote one the full form."""
        if position == self.seen and form is not (Form.COMPACT if self.remote else Form.FULL):
            return self.index
        if self.needs_copy(form):
            return self._full.at(position.seq).index
        if self._folder and not self.remote:
            # This publishes a generation to start from, if there is none.
            self.index.position()
        return self.index if position == self.seen and not self.remote else self._past.at(position.seq).index

    def needs_copy(self, form: Form) -> bool:
        """Without a run or a group, the two forms are the same."""
        return form is Form.FULL and any(map(Records(self.log).has_ever_had, (*WHOLES, GROUP)))

    def full_forms(self) -> FullForms:
        """Whoever calls this closes it."""
        return FullForms(self.log, self._store, writable=self._writable)

    def folder_of(self, position: Position, form: Form = Form.EITHER) -> Path:
        """An index on disk that another process may open read-only, for as long as this session is in use."""
        if self._folder and not self.remote:
            self.index.position()
        folder = (self._full if self.needs_copy(form) else self._past).at(position.seq, on_disk=True).folder
        assert folder is not None
        return folder

    def note_erasure(self) -> None:
        """Call this before a commit that erases. `purge.py` does the rest, in this process or in a later one."""
        if self._folder:
            for marker in (self._folder / files.ERASING, self._folder / INDEX / files.HOLDS_ERASED):
                if marker.parent.is_dir():
                    marker.touch()
                    files.sync_folder(marker.parent)
            self.has_erased = True
            self._discard_caches()

    def _discard_caches(self) -> None:
        if self._folder:
            SqlCache(self._folder).discard()
            UndoLog(self._folder).discard()
            Warned(self._folder).discard()

    def rebuild(self) -> None:
        self._discard_caches()
        self.close()
        if remote := self.remote:
            self.discard_index()
            self.move_index(remote)
        elif self._folder is not None:
            self._index = rebuild(self._folder / INDEX, self.log)
            self.publish(self.log.head, alone=True)

    def replace_index(self, built: Path) -> None:
        """Put an index that was built elsewhere in the place of the embedded one."""
        assert self._folder is not None
        self.close()
        # If this is cut short, the index is missing or damaged, and is rebuilt.
        (self._folder / INDEX / "CURRENT").unlink(missing_ok=True)
        shutil.rmtree(self._folder / INDEX)
        built.rename(self._folder / INDEX)
        files.sync_folder(self._folder)
        self.forget_earlier()

    def forget_earlier(self) -> None:
        """Leave readers no generation but a new one of the present index."""
        if self._folder and self.remote:
            Generations(self._folder).clear()
        else:
            self.index.position()
            self.publish(self.log.head, alone=True)

    def move_index(self, remote: Address | None, *, replace: bool = False) -> None:
        """Use a remote index from now on, or with None the embedded one. The choice is kept only once it works."""
        assert self._folder is not None
        self.close()
        Leases(self._folder).end()
        if remote is None:
            self._open_embedded(self._folder)
        else:
            from kg.index.remote import remote_index

            remote_index.rebuild(remote, self.log, replace=replace)
            # An index that is left behind would hold on to what a later tombstone erases.
            self.discard_index()
        setting.keep(self._folder, remote)
        if remote and self.log.has_wal:
            Leases(self._folder).grant(mark(self.log.head))

    def discard_index(self) -> None:
        """Remove the embedded index's files. It is rebuilt when it is next needed."""
        with suppress(OSError, RuntimeError):
            self.close()
        if self._folder is not None:
            Generations(self._folder).clear()
        if self._folder is not None and (self._folder / INDEX).exists():
            shutil.rmtree(self._folder / INDEX)

    def _close_copies(self) -> None:
        self._past.close()
        self._full.close()

    def close(self) -> None:
        self._close_copies()
        index, self._index = self._index, None
        if index is not None:
            index.close()
        if self._folder and isinstance(index, EmbeddedIndex) and self._published == mark(self.log.head):
            # This only saves room, so a fault in it fails no command.
            with suppress(OSError):
                Generations(self._folder).share_again(self._folder / INDEX)


@contextmanager
def opened(
    folder: Path | None, *, write: bool = False, create: bool = False, to_verify: bool = False
) -> Iterator[Session]:
    """Wait for the store's lock. Without a folder, the store is empty and lives in memory."""
    with explaining(folder, write=write):
        if folder and write and _snapshots[_owner(folder)]:
            raise KgError(f"the store at {folder} {_IN_AN_EXPORT}")
        session = (folder and shared(folder)) or _open(folder, write=write, create=create)
        with using(session, folder, write=write, to_verify=to_verify):
            yield session


def open_if_free(folder: Path, *, write: bool = False) -> Session | None:
    """A session to pass to `using`, or None if another thread or process has the lock."""
    try:
        return _open(folder, write=write, create=False, wait=False)
    except Timeout:
        return None


def shared(folder: Path) -> Session | None:
    """The session by which this thread holds the store's lock, or a lease on its remote index."""
    return _sessions.get(_owner(folder))


def is_in_use(folder: Path) -> bool:
    """By this thread."""
    return _owner(folder) in _sessions or _owner(folder) in _snapshots


@contextmanager
def sharing(folder: Path, session: Session) -> Iterator[None]:
    """Meanwhile this thread gets the same session whenever it opens the store."""
    _sessions[owner := _owner(folder)] = session
    try:
        yield
    finally:
        del _sessions[owner]


@contextmanager
def counted_as_reading(folder: Path) -> Iterator[None]:
    """Meanwhile this thread may not write, since a tombstone would wait for ever for the read to end."""
    owner = _owner(folder)
    _snapshots[owner] += 1
    try:
        yield
    finally:
        _snapshots[owner] -= 1
        if not _snapshots[owner]:
            del _snapshots[owner]


@contextmanager
def using(session: Session, folder: Path | None, *, write: bool = False, to_verify: bool = False) -> Iterator[Session]:
    """Refuses a session that cannot answer now, and discards an index that proves damaged."""
    if session.ingesting:
        raise KgError(f"the store at {folder} {_BUSY}")
    try:
        with session.in_use(write=write):
            if session.behind and not to_verify:
                raise session.behind
            yield session
    except (OSError, RuntimeError) as error:
        if not is_damage(error):
            raise
        # Generations share their files with the index, so all of them go.
        with opened(folder) as locked:
            locked.discard_index()
        raise StoreError(
            f"the index of the store at {folder} was damaged, and has been discarded. The journal is the "
            "record, so nothing committed is lost. Run the command again: it rebuilds the index."
        ) from error


@contextmanager
def explaining(folder: Path | None, *, write: bool = False) -> Iterator[None]:
    """Turns the faults of the disk and of SQLite into an error that says what became of the store."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        # SQLite hides what a function raised, and `plain` is the journal's only one.
        cause = packing.DAMAGED if "user-defined function" in str(cause) else cause
        outcome = "What was committed before is kept." if write else "Nothing was changed."
        raise StoreError(f"the store at {folder} cannot be used: {cause}. {outcome}") from error


def _open(folder: Path | None, *, write: bool, create: bool, wait: bool = True) -> Session:
    if folder is not None and not files.exists(folder):
        if not create:
            raise StoreError(f"there is no store at {folder}. `kg ingest` creates one; --store names another.")
        folder.mkdir(parents=True, exist_ok=True)
    # A folder that cannot be written has no writer to wait for, and its index cannot be caught up.
    locked = folder if folder and (write or os.access(folder, os.W_OK)) else None
    with ExitStack() as stack:
        if locked:
            stack.enter_context(FileLock(locked / LOCK, poll_interval=0.01, blocking=wait))
            if create and not files.exists(locked):
                files.create_journal(locked)
        log = stack.enter_context(closing(Log(folder and folder / JOURNAL)))
        session = stack.enter_context(closing(Session(log, locked, folder)))
        session.behind = files.behind(folder, log) if folder else None
        if locked:
            stack.enter_context(sharing(locked, session))
        session.cleanup = stack.pop_all()
    return session


def _owner(folder: Path) -> _Owner:
    """The process id is included because a forked child inherits this module's state, but must wait for the lock."""
    return os.getpid(), threading.current_thread(), os.path.realpath(folder)
