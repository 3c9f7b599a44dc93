"""Sees whether an attempt wrote a file whole. Digests alone cannot tell that from an edit in place."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakSet

from kg.errors import InputError
from kg.model.codes import Effect
from kg.recorder.data import Sighting, stamp_of

_WATCHES: WeakSet["Watch"] = WeakSet()
_BLOCK = 1 << 20


class Watch:
    """The files that this process empties, removes or moves another file over, while an attempt is under way."""

    def __init__(self) -> None:
        self.cleared: set[str] = set()
        self._before: dict[Path, tuple[Sighting, int] | None] = {}
        """Each declared file as it was then, with its size. None if it had no contents."""

    def start(self) -> None:
        _listen()
        _WATCHES.add(self)

    def stop(self) -> None:
        _WATCHES.discard(self)

    def note(self, output: Sighting) -> None:
        """Look at an output before it is written. One that cannot be read is not known to have been empty."""
        path = output.path
        if path is None or path in self._before:
            return
        with suppress(OSError, InputError):
            if not path.exists() or (not any(path.iterdir()) if path.is_dir() else not path.stat().st_size):
                self._before[path] = None
            elif path.is_file():
                self._before[path] = output.digested(), path.stat().st_size

    def is_as_long(self, output: Sighting) -> bool:
        """Whether a file has the size that it had when it was noted, so that nothing was appended to it."""
        before = self._before.get(output.path) if output.path else None
        return bool(output.path and before and output.path.stat().st_size == before[1])

    def effect(self, output: Sighting) -> dict[str, object]:
        """The keys of its write in YAML. Nothing, where the earlier contents may all still be there."""
        path = output.path
        with suppress(OSError):
            if path is None or not path.exists():
                return {}
            before = self._before.get(path)
            if before and stamp_of(path) == before[0].stamp:
                return {}
            if (path in self._before and before is None) or str(path) in map(os.path.realpath, list(self.cleared)):
                return {"effect": Effect.REPLACE}
            if before and _digest_of_start(path, before[1]) != before[0].digest:
                # Another process or a native library changed it, either whole or in place.
                return {"effect": Effect.REPLACE, "certain": "false"}
        return {}


@cache
def _listen() -> None:
    """Python cannot remove an audit hook, so there is one for the process. It is idle between attempts."""
    sys.addaudithook(_heard)


def _heard(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path = arguments[0] if arguments[2] & os.O_TRUNC else None
    elif event == "os.rename":
        path = arguments[1]
    elif event in ("os.remove", "shutil.rmtree"):
        # A name relative to an open folder says nothing of which file it is.
        path = arguments[0] if arguments[1] in (None, -1) else None
    else:
        return
    if _WATCHES and isinstance(path, str | bytes | os.PathLike):
        # An error here would stop the pipeline's own call.
        with suppress(OSError, ValueError, RuntimeError):
            for watch in list(_WATCHES):
                watch.cleared.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


def _digest_of_start(path: Path, size: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(min(size, _BLOCK)):
            digest.update(block)
            size -= len(block)
    return f"sha256:{digest.hexdigest()}"
