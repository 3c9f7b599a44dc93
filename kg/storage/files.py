"""The files in a store's folder, and the checks that its journal is all there."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path

from kg.errors import StoreError
from kg.index import setting
from kg.index.embedded import EmbeddedIndex
from kg.index.indexing import position_in
from kg.journal.inbox import INBOX
from kg.journal.log import Log

JOURNAL, INDEX, LOCK, VERIFIED = "journal.sqlite", "index.oxigraph", "lock", "verified"
ERASING, HOLDS_ERASED = "erasing", "holds-erased-text"
"""Empty files: the first in the store while a tombstone's work is unfinished, the second in the index to replace."""


class JournalBehindError(StoreError):
    """The journal lacks commits that the index has seen."""


def exists(folder: Path) -> bool:
    """Whether the folder has a store. Raises if it had one whose journal is now missing or empty."""
    journal = folder / JOURNAL
    if journal.is_file() and journal.stat().st_size:
        return True
    traces = [name for name in (JOURNAL, INDEX, INBOX, VERIFIED, setting.FILE) if (folder / name).exists()]
    # Another process may have created the store between the two looks.
    if journal.is_file() and journal.stat().st_size:
        return True
    if traces:
        raise StoreError(
            f"the journal {journal} is {'empty' if JOURNAL in traces else 'missing'}. Nothing was changed. Copy "
            f"{JOURNAL} back from a backup. Without one, keep this folder, and ingest the sources into a new store."
        )
    return False


def create_journal(folder: Path) -> None:
    """The file takes its name only when it is whole, so an empty journal is always a damaged one."""
    draft = folder / "journal.new"
    for left in folder.glob(f"{draft.name}*"):
        left.unlink()
    Log(draft).close()
    draft.rename(folder / JOURNAL)
    sync_folder(folder)
    sync_folder(folder.absolute().parent)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut, where the system has a way to."""
    if sys.platform != "win32":
        with suppress(PermissionError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def behind(folder: Path, log: Log) -> JournalBehindError | None:
    """The refusal for a journal that lacks the commit which the embedded index has reached. The index is only read."""
    try:
        with closing(EmbeddedIndex(folder / INDEX, read_only=True)) as index:
            marked = index.position() or ""
    except (OSError, RuntimeError):
        # An index that is missing or damaged shows nothing, and is rebuilt when it is needed.
        return None
    if marked.count(":") == 2 and position_in(log, marked) is None:
        return JournalBehindError(
            f"the journal of the store at {folder} is behind its index: it ends at entry {log.head.seq}, and does not "
            f"hold the index's entry {marked.split(':')[1]}. It was cut short, or replaced by another copy. Nothing "
            f"was changed. Copy the newest {JOURNAL} back. To go on from this one, move {INDEX} out of the folder, "
            "and ingest again what came later."
        )
    return None
