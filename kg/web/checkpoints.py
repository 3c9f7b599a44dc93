"""Frozen copies of the index, on which users' queries run without the store's lock."""

import asyncio
import secrets
import shutil
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from kg.errors import StoreError
from kg.index.embedded import EmbeddedIndex
from kg.index.indexing import fill, mark
from kg.web.view import View

# A tombstone deletes the index's folder. Copies live inside it so that they go too, even those of a killed server.
_FOLDER = Path("index.oxigraph", "checkpoints")


class Checkpoint(NamedTuple):
    folder: Path
    position: str
    """The journal's head when the copy was made. It matters for as-of copies too, as a tombstone changes the past."""
    seq: int


class Checkpoints:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._newest: Checkpoint | None = None
        self._users: Counter[Checkpoint] = Counter()
        self._renewing = asyncio.Lock()

    def clear(self) -> None:
        shutil.rmtree(self._store / _FOLDER, ignore_errors=True)

    @asynccontextmanager
    async def use(self, as_of: str | None) -> AsyncIterator[Checkpoint]:
        """A checkpoint that holds every event acknowledged so far."""
        async with self._renewing:
            checkpoint = await asyncio.to_thread(self._current, as_of)
            self._users[checkpoint] += 1
            earlier, self._newest = self._newest, checkpoint
            self._drop_if_unused(earlier)
        try:
            yield checkpoint
        finally:
            self._users[checkpoint] -= 1
            self._drop_if_unused(checkpoint)

    def _drop_if_unused(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint is not None and checkpoint != self._newest and not self._users[checkpoint]:
            del self._users[checkpoint]
            shutil.rmtree(checkpoint.folder, ignore_errors=True)

    def _current(self, as_of: str | None) -> Checkpoint:
        with View.of(self._store, as_of) as view:
            log, newest = view.session.log, self._newest
            wanted = mark(log.head), log.head.seq if view.moment is None else log.seq_at(view.moment)
            if newest and (newest.position, newest.seq) == wanted and newest.folder.is_dir():
                return newest
            made = Checkpoint(self._store / _FOLDER / secrets.token_hex(8), *wanted)
            try:
                if not _link(view, made):
                    _replay(view, made)
            except (OSError, RuntimeError) as error:
                shutil.rmtree(made.folder, ignore_errors=True)
                raise StoreError(f"the index cannot be copied for a query: {error}") from error
            return made


def _link(view: View, made: Checkpoint) -> bool:
    """Copy by hard links, which is fast. Returns False unless the present of the embedded index is wanted."""
    session = view.session
    if session.remote or made.seq != session.log.head.seq or not isinstance(session.index, EmbeddedIndex):
        return False
    made.folder.parent.mkdir(exist_ok=True)
    session.index.oxigraph.backup(str(made.folder))
    with closing(EmbeddedIndex(made.folder, read_only=True)) as copy:
        return copy.position() == made.position


def _replay(view: View, made: Checkpoint) -> None:
    shutil.rmtree(made.folder, ignore_errors=True)
    made.folder.mkdir(parents=True)
    with closing(EmbeddedIndex(made.folder)) as copy:
        fill(copy, view.session.log, made.seq).apply((), (), made.position)
