"""For `kg verify`: the copies of the embedded index that a session does not answer from, but a later one may."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kg.index import indexing
from kg.index.embedded import EmbeddedIndex
from kg.journal.log import Log
from kg.sparql.protocol import Queryable
from kg.storage import files, generations, past
from kg.storage.generations import Generations
from kg.storage.session import Session
from kg.storage.undo import UndoLog
from kg.storage.warned import Warned

Copy = tuple[int, EmbeddedIndex]
"""An index, and the entry that it shows."""


@contextmanager
def other_copies(session: Session, folder: Path) -> Iterator[list[Copy]]:
    """The generations, and the index that writers use if none is at work. What readers built is dropped instead."""
    log, kept, writable = session.log, Generations(folder), os.access(folder, os.W_OK)
    with ExitStack() as stack:
        opener = stack.enter_context(closing(past.Past(log, folder, writable=writable)))
        usable = [found for found in kept.published() if past.fits(found, log)]
        copies = [(found.seq, frozen.index) for found in usable if (frozen := opener.open(found))]
        if writable and not session.is_locked:
            scratch = stack.enter_context(kept.new_replay(log.head.seq))
            # An index that cannot be opened answers nothing: the next writer rebuilds it.
            with suppress(Timeout, OSError, RuntimeError):
                with FileLock(folder / files.LOCK, blocking=False):
                    generations.link(folder / files.INDEX, scratch)
                working = stack.enter_context(closing(EmbeddedIndex(scratch, read_only=True)))
                if working.position() == indexing.mark(log.head):
                    copies.append((log.head.seq, working))
        if writable:
            for built in (*kept.replays(), *kept.full_forms()):
                generations.remove(built.folder)
            UndoLog(folder).discard()
            Warned(folder).discard()
        yield copies


def is_same(copy: EmbeddedIndex, other: Queryable) -> bool:
    if not isinstance(other, EmbeddedIndex):
        return False
    return len(copy.oxigraph) == len(other.oxigraph) and copy.digest() == other.digest()


def wrong_generations(log: Log, copies: Sequence[Copy]) -> Iterator[int]:
    """The entries whose generation differs from the journal. One replay is taken forward from each to the next."""
    ordered = sorted(copies, key=lambda copy: copy[0])
    if not ordered:
        return
    reached = ordered[0][0]
    with indexing.replayed(log, reached, full=False) as expected:
        for seq, copy in ordered:
            past.move(expected, log, reached, seq)
            reached = seq
            if not is_same(copy, expected):
                yield seq
