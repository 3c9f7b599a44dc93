"""After a tombstone's commit: clears the erased text out of the index's files, the generations and the journal's log.

The commit has already taken it out of every new answer. `files.ERASING` is there from before the commit until this is
done, so the next command finishes what a kill cut short. Each step can be repeated.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kg.errors import StoreError
from kg.index import indexing
from kg.index.embedded import EmbeddedIndex
from kg.journal.log import Action, Log
from kg.storage import files, generations
from kg.storage import session as sessions
from kg.storage.generations import Generations
from kg.storage.session import Session

_LOCK, _DRAFT = "erasing.lock", "index.new"
_Locked = Callable[[], AbstractContextManager[Session]]


def finish(folder: Path) -> None:
    """Writers and readers go on meanwhile. It returns when the readers that began before it have ended."""
    with sessions.explaining(folder, write=True):
        if (held := sessions.shared(folder)) is not None:
            _purge(folder, lambda: nullcontext(held), build_outside=False)
            return
        with FileLock(folder / _LOCK):
            _purge(folder, lambda: sessions.opened(folder, write=True), build_outside=True)


def resume(folder: Path) -> None:
    """Finish a purge whose process died, unless the store is busy."""
    if not (folder / files.ERASING).exists() or not os.access(folder, os.W_OK) or sessions.is_in_use(folder):
        return
    try:
        with sessions.explaining(folder), suppress(Timeout):
            with FileLock(folder / _LOCK, blocking=False), FileLock(folder / files.LOCK, blocking=False):
                pass
            finish(folder)
    except StoreError as error:
        # The command itself may be the way to mend the store.
        print(f"warning: erased text may still be in the store's files, since {error}", file=sys.stderr)


def _purge(folder: Path, locked: _Locked, *, build_outside: bool) -> None:
    while (folder / files.ERASING).exists():
        if build_outside and (folder / files.INDEX / files.HOLDS_ERASED).exists():
            _build_draft(folder)
        with locked() as session:
            if not _swap(folder, session, build_outside=build_outside):
                continue
            clean = session.log.head.seq
            current = {found.folder for found in Generations(folder).published()[:1]}
            old = [found for found in Generations(folder).folders() if found not in current]
        generations.await_removal(old)
        # A reader of an old generation may have made a replay or a full form from it meanwhile.
        generations.await_removal(Generations(folder).made_by_readers())
        _wipe_journal(folder, locked, clean)


def _build_draft(folder: Path) -> None:
    with closing(Log(folder / files.JOURNAL)) as log:
        # A later tombstone waits for this transaction, and so finds the draft closed.
        log.freeze()
        indexing.rebuild(folder / _DRAFT, log).close()


def _swap(folder: Path, session: Session, *, build_outside: bool) -> bool:
    """Put a clean index in place, and publish it alone. False if the draft is outdated by a further tombstone."""
    if not (folder / files.INDEX / files.HOLDS_ERASED).exists():
        session.forget_earlier()
    elif not build_outside:
        session.rebuild()
    else:
        with closing(EmbeddedIndex(folder / _DRAFT)) as draft:
            if not indexing.catch_up(draft, session.log):
                return False
        session.replace_index(folder / _DRAFT)
    return True


def _wipe_journal(folder: Path, locked: _Locked, clean: int) -> None:
    """The lock is given up between tries, so that a long reader of the journal does not hold up the writers."""
    patience = 0.1
    while True:
        with locked() as session:
            if session.log.entries(Action.ERASE, after=clean):
                return
            if session.log.wipe(patience):
                with suppress(FileNotFoundError):
                    shutil.rmtree(folder / _DRAFT)
                # The marker must not go before the deletions are on disk.
                for emptied in filter(Path.is_dir, (folder / generations.FOLDER, folder)):
                    files.sync_folder(emptied)
                (folder / files.ERASING).unlink(missing_ok=True)
                return
        time.sleep(patience := min(2 * patience, 10))
