"""Opens a store's folder. One process has it at a time, so a question sees a whole commit or none of it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from kg.errors import StoreError
from kg.index import setting
from kg.index.embedded import EmbeddedIndex, is_damage
from kg.index.indexing import fill, open_index, rebuild
from kg.index.remote.address import Address
from kg.journal.log import Log
from kg.sparql.protocol import Index

JOURNAL, _INDEX, _LOCK = "journal.sqlite", "index.oxigraph", "lock"


class Session:
    def __init__(self, log: Log, folder: Path | None, *, writable: bool) -> None:
        """Without a folder, the index is built in memory."""
        self.log, self.writable = log, writable
        self._folder = folder
        self._index: Index | None = None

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
                self._index = open_index(self._folder / _INDEX, self.log, writable=self.writable)
        return self._index

    def index_at(self, moment: datetime | None) -> Index:
        """The graph as this store knew it then. An earlier one is replayed from the journal into memory."""
        seq = self.log.head.seq if moment is None else self.log.seq_at(moment)
        return self.index if seq == self.log.head.seq else fill(EmbeddedIndex(), self.log, seq)

    def rebuild(self) -> None:
        self.close()
        if remote := self.remote:
            self.discard_index()
            self.move_index(remote)
        elif self._folder is not None:
            self._index = rebuild(self._folder / _INDEX, self.log)

    def move_index(self, remote: Address | None, *, replace: bool = False) -> None:
        """Use a remote index from now on, or with None the embedded one. The choice is kept only once it works."""
        assert self._folder is not None
        self.close()
        if remote is None:
            self._index = open_index(self._folder / _INDEX, self.log, writable=True)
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
        if self._folder is not None and (self._folder / _INDEX).exists():
            shutil.rmtree(self._folder / _INDEX)

    def close(self) -> None:
        index, self._index = self._index, None
        if index is not None:
            index.close()


def exists(folder: Path) -> bool:
    return (folder / JOURNAL).is_file()


@contextmanager
def opened(folder: Path | None, *, write: bool = False, create: bool = False) -> Iterator[Session]:
    """Without a folder, the store is empty and lives in memory."""
    try:
        with ExitStack() as stack:
            if folder is not None and create:
                folder.mkdir(parents=True, exist_ok=True)
            elif folder is not None and not exists(folder):
                raise StoreError(f"there is no store at {folder}. `kg ingest` creates one; --store names another.")
            # A folder that cannot be written has no writer to wait for, and its index cannot be caught up.
            frozen = folder is None or (not write and not os.access(folder, os.W_OK))
            if folder is not None and not frozen:
                stack.enter_context(FileLock(folder / _LOCK, poll_interval=0.01))
            log = Log(folder and folder / JOURNAL)
            stack.callback(log.close)
            session = Session(log, None if frozen else folder, writable=write)
            stack.callback(session.close)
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
        outcome = "What was committed before is kept." if write else "Nothing was changed."
        raise StoreError(f"the store at {folder} cannot be used: {cause}. {outcome}") from error
