"""Lets readers share a remote index, which cannot be frozen as a generation is.

A lease is a folder that names the commit which the server shows. Readers pin it. Before the server is changed, the
lease is retired, so that no further reader starts, and the writer waits for those that have.
"""

import secrets
from contextlib import ExitStack
from pathlib import Path

from kg.storage import generations


class Leases:
    def __init__(self, store: Path) -> None:
        self._folder = store / "leases"

    def current(self) -> dict[str, Path]:
        """By the mark of its commit."""
        return {position: folder for folder in self._all() if (position := generations.position_of(folder))}

    def _all(self) -> list[Path]:
        return list(self._folder.glob("*"))

    def pin(self, stack: ExitStack) -> str | None:
        """The mark of the commit at which this store's writers leave the server, until the stack is closed."""
        for position, folder in self.current().items():
            if stack.enter_context(generations.pinned(folder)):
                return position
        return None

    def grant(self, position: str) -> None:
        """Only the holder of the store's lock may call this."""
        if position not in self.current():
            self.retire()
            (folder := self._folder / secrets.token_hex(8)).mkdir(parents=True)
            generations.complete(folder, position)

    def retire(self) -> None:
        for folder in self._all():
            generations.retire(folder)

    def end(self) -> None:
        """Returns when no reader is left."""
        generations.await_removal(self._all())
