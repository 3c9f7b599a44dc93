"""Immutable copies of the embedded index, which readers open without the store's lock.

A generation is a folder of hard links to the index's files. It counts while it has a `position` file, which is written
last and removed first. A reader pins the folder that it uses, and nobody deletes a folder that is pinned.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kg.index.embedded import EmbeddedIndex, table_sizes

if sys.platform != "win32":
    import fcntl

FOLDER = "generations"
_POSITION = "position"
_GENERATION, _REPLAY, _FULL = "at", "replay", "full"
_SPARE_BYTES = 2**20


class Generation(NamedTuple):
    folder: Path
    position: str
    """The mark of the journal's entry that it shows."""

    @property
    def seq(self) -> int:
        return int(self.folder.name.split("-")[1])


class Generations:
    def __init__(self, store: Path) -> None:
        self.store, self._folder = store, store / FOLDER

    def folders(self) -> list[Path]:
        """All that is on disk, whether or not it counts."""
        return sorted(self._folder.glob("*-*-*"), reverse=True)

    def published(self) -> list[Generation]:
        """The newest first. There is more than one only while one takes the place of another."""
        return self._listed(_GENERATION)

    def replays(self) -> list[Generation]:
        """What readers have built for an earlier time, and left for the next reader. The next commit removes them."""
        return self._listed(_REPLAY)

    def full_forms(self) -> list[Generation]:
        """The copies in the full form, the newest first. They outlast a commit, so that they can be caught up."""
        return self._listed(_FULL)

    def made_by_readers(self) -> list[Path]:
        """The folders of replays and full forms, also those that count no longer, or not yet."""
        return [folder for folder in self.folders() if folder.name.startswith((_REPLAY, _FULL))]

    def _listed(self, kind: str) -> list[Generation]:
        folders = (folder for folder in self.folders() if folder.name.startswith(kind))
        return [Generation(folder, position) for folder in folders if (position := position_of(folder)) is not None]

    def _new_folder(self, kind: str, seq: int) -> Path:
        self._folder.mkdir(exist_ok=True)
        return self._folder / f"{kind}-{seq:012}-{time.time_ns():x}{os.urandom(2).hex()}"

    def publish(self, index: EmbeddedIndex, seq: int, position: str, *, alone: bool = False) -> None:
        """Only the holder of the store's lock may call this. With `alone`, no copy in the full form is kept."""
        folder = self._new_folder(_GENERATION, seq)
        index.oxigraph.backup(str(folder))
        complete(folder, position)
        for other in self.folders():
            # A replay that a reader is still building is pinned, and so stays.
            if other != folder and (alone or not other.name.startswith(_FULL)):
                remove(other)

    def share_again(self, index: Path) -> None:
        """Link the newest generation anew to the closed index, which shows its commit, if that has merged its files."""
        for old in self.published()[:1]:
            shared = table_sizes(index)
            if sum(size for inode, size in table_sizes(old.folder).items() if inode not in shared) > _SPARE_BYTES:
                with self._draft(_GENERATION, old.seq) as folder:
                    link(index, folder)
                    complete(folder, old.position)
                remove(old.folder)

    def clear(self) -> None:
        for folder in self.folders():
            remove(folder)

    def new_replay(self, seq: int) -> AbstractContextManager[Path]:
        """It replaces the earlier replays."""
        for earlier in self.replays():
            remove(earlier.folder)
        return self._draft(_REPLAY, seq)

    def new_full_form(self, seq: int) -> AbstractContextManager[Path]:
        return self._draft(_FULL, seq)

    def thin_full_forms(self, made: Path) -> None:
        """The newest stays beside the one just made, which may be for an earlier time. What a kill left goes too."""
        kept = {made, *(found.folder for found in self.full_forms()[:1])}
        for folder in self.folders():
            if folder.name.startswith(_FULL) and folder not in kept:
                remove(folder)

    @contextmanager
    def _draft(self, kind: str, seq: int) -> Iterator[Path]:
        """An empty folder, which is pinned meanwhile, and stays only if it is completed."""
        while True:
            folder = self._new_folder(kind, seq)
            folder.mkdir()
            try:
                with pinned(folder) as held:
                    if held:
                        yield folder
                        return
            finally:
                if not (folder / _POSITION).exists():
                    remove(folder)


def complete(folder: Path, position: str) -> None:
    """Make a folder count."""
    draft = folder / f"{_POSITION}.new"
    draft.write_text(position, encoding="ascii")
    draft.rename(folder / _POSITION)


def position_of(folder: Path) -> str | None:
    """None unless the folder counts."""
    with suppress(FileNotFoundError):
        return (folder / _POSITION).read_text("ascii", errors="replace")
    return None


def link(source: Path, folder: Path) -> None:
    """Fill a folder with a copy of an index that nobody is writing. RocksDB never changes a table file."""
    for path in source.iterdir():
        if path.suffix == ".sst":
            try:
                os.link(path, folder / path.name)
            except OSError:
                # Some file systems have no hard links.
                shutil.copyfile(path, folder / path.name)
        elif path.suffix == ".log" or path.name.startswith(("CURRENT", "MANIFEST", "OPTIONS")):
            shutil.copyfile(path, folder / path.name)


def retire(folder: Path) -> None:
    """No reader starts on this folder any more."""
    (folder / _POSITION).unlink(missing_ok=True)


def remove(folder: Path) -> bool:
    """Retire a folder, and delete it unless a reader has it. Says whether it is gone."""
    retire(folder)
    if sys.platform == "win32":
        # Windows refuses to rename a folder that has open files, and that stands in for the pin.
        with suppress(OSError):
            shutil.rmtree(folder.rename(folder.with_suffix(".gone")))
    else:
        with _locked(folder, fcntl.LOCK_EX) as held:
            if held:
                shutil.rmtree(folder)
    return not folder.exists()


def await_removal(folders: list[Path]) -> None:
    while folders := [folder for folder in folders if not remove(folder)]:
        time.sleep(0.02)


@contextmanager
def pinned(folder: Path) -> Iterator[bool]:
    """Keep a folder from being deleted. Yields False if it is too late. The pin ends with its process."""
    if sys.platform == "win32":
        yield folder.is_dir()
    else:
        with _locked(folder, fcntl.LOCK_SH) as held:
            yield held


if sys.platform != "win32":

    @contextmanager
    def _locked(folder: Path, kind: int) -> Iterator[bool]:
        try:
            descriptor = os.open(folder, os.O_RDONLY)
        except FileNotFoundError:
            yield False
            return
        try:
            try:
                fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
                held = folder.is_dir()
            except BlockingIOError:
                held = False
            yield held
        finally:
            # A child that was forked meanwhile has the descriptor too, so closing it would not be enough.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)
