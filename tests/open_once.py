"""Keeps the last few generations open, since opening one takes longer than most questions to a small store.

`python -m tests.open_once` is the command line with this in place.
"""

import os
import sys
from contextlib import contextmanager
from copy import copy
from functools import lru_cache
from unittest.mock import patch

from kg.cli import main
from kg.index.embedded import EmbeddedIndex
from kg.storage import past


@lru_cache(maxsize=4)
def _opened(folder, _files):
    return EmbeddedIndex(folder, read_only=True)


def _index(folder=None, *, read_only=False):
    """A reader gets the open index of an earlier one, unless a file differs. It closes only its own handle."""
    # Windows cannot remove a folder that has open files.
    if not read_only or sys.platform == "win32":
        return EmbeddedIndex(folder, read_only=read_only)
    files = [(entry.name, entry.stat()) for entry in os.scandir(folder)]
    return copy(_opened(folder, frozenset((name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_mode) for name, s in files)))


@contextmanager
def generations_open_once():
    with patch.object(past, "EmbeddedIndex", _index):
        yield
    _opened.cache_clear()


if __name__ == "__main__":
    with generations_open_once():
        main()
