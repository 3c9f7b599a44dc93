"""A file in the store's folder that keeps redactions and analyses of SQL from one process to the next.

The file is only a shortcut. A row that is missing, damaged or made by other code is worked out again, and a fault in
the file never fails an ingest. Rows are written only for a commit, so they hold nothing that the journal does not.
"""

import hashlib
import io
import pickle
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

FILE = "sql.cache"
_MAX_ROWS = 50_000
_PACKAGE = Path(__file__).parent.parent
_CODE = ("sql", "redaction", "model")


@cache
def analyser_version() -> bytes:
    """A digest of all the code that a redaction or an analysis runs."""
    paths = (path for folder in _CODE for path in (_PACKAGE / folder).rglob("*"))
    files = sorted(path for path in paths if path.suffix in (".py", ".txt"))
    return hashlib.sha256(b"\0".join([metadata.version("sqlglot").encode(), *map(Path.read_bytes, files)])).digest()


def _key(question: tuple[object, ...]) -> bytes:
    return hashlib.sha256(analyser_version() + ascii(question).encode()).digest()


def _checksum(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(key + content).digest()


def _texts(value: object) -> Iterator[str]:
    pending = [value]
    for item in pending:
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list):
            pending += item


class _DataOnly(pickle.Unpickler):
    """A store's folder can come from anyone, so a row may name only the analyser's own data classes."""

    def find_class(self, module: str, name: str) -> type:
        ours = module.startswith(("kg.sql.", "kg.model.")) and name.isidentifier()
        found = super().find_class(module, name) if ours else None
        is_data = isinstance(found, type) and (is_dataclass(found) or issubclass(found, Enum | tuple))
        if not (isinstance(found, type) and is_data and found.__module__ == module):
            raise pickle.UnpicklingError(name)
        return found


class SqlCache:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, nothing is kept."""
        self._path = folder and folder / FILE
        self._db: sqlite3.Connection | None = None
        self.unsaved: dict[bytes, Any] = {}

    def get(self, question: tuple[object, ...]) -> Any:
        """None if no answer is kept."""
        if self._path is None:
            return None
        if (key := _key(question)) in self.unsaved:
            return self.unsaved[key]
        # Damaged bytes can make SQLite, zlib and pickle raise almost anything.
        with suppress(Exception):
            self._db = self._db or sqlite3.connect(f"{self._path.absolute().as_uri()}?mode=ro", uri=True, timeout=0)
            for content, checksum in self._db.execute("SELECT content, checksum FROM answers WHERE key = ?", (key,)):
                if checksum == _checksum(key, content):
                    return _DataOnly(io.BytesIO(zlib.decompress(content))).load()
        return None

    def put(self, question: tuple[object, ...], answer: object) -> None:
        if self._path is not None:
            self.unsaved[_key(question)] = answer

    def save(self, keys: Collection[bytes]) -> None:
        """Write some of the unsaved answers. The caller holds the store's lock."""
        if self._path is None or not keys:
            return
        contents = ((key, zlib.compress(pickle.dumps(self.unsaved.pop(key)), 1)) for key in list(keys))
        try:
            with closing(sqlite3.connect(self._path, timeout=1)) as db, db:
                db.executescript(
                    "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
                    "CREATE TABLE IF NOT EXISTS answers (key BLOB UNIQUE, content BLOB, checksum BLOB)"
                )
                rows = ((key, content, _checksum(key, content)) for key, content in contents)
                db.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)
                db.execute("DELETE FROM answers WHERE rowid <= (SELECT max(rowid) FROM answers) - ?", (_MAX_ROWS,))
        except sqlite3.Error:
            with suppress(OSError):
                self.discard()

    def save_found_in(self, stored: object) -> None:
        """Write the unsaved redactions whose text is somewhere in this JSON, which the journal now holds."""
        texts = set(_texts(stored)) if self.unsaved else ()
        self.save([key for key, answer in self.unsaved.items() if isinstance(answer, str) and answer in texts])

    def discard(self) -> None:
        self.close()
        self.unsaved.clear()
        if self._path is not None:
            self._path.unlink(missing_ok=True)

    def close(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()

    @contextmanager
    def in_use(self) -> Iterator["SqlCache"]:
        """Within this, `kg.sql.memory` looks here first."""
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)
            self.close()


_current: ContextVar[SqlCache] = ContextVar("sql_cache")


def current() -> SqlCache:
    return _current.get(None) or SqlCache(None)
