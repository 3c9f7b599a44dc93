"""What a pipeline reads and writes: local files, which are digested, and tables, which describe themselves."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from kg.errors import InputError
from kg.model.digests import digest_json

FILES = "file"
"""The namespace of local files, as in OpenLineage. Their names are absolute paths."""
_SNAPSHOT_DIGITS = 16


@dataclass(frozen=True)
class Table:
    """A dataset that is no local file. The recorder cannot see it, so its snapshot and digest are the caller's word."""

    name: str
    snapshot: str | None = None
    digest: str | None = None
    namespace: str | None = None
    """The run's, if it is not given."""


Data: TypeAlias = str | os.PathLike[str] | Table


@dataclass(frozen=True)
class Sighting:
    """A dataset as it was at one moment."""

    namespace: str
    name: str
    snapshot: str | None = None
    digest: str | None = None
    path: Path | None = None
    stamp: object = field(default=None, compare=False)
    """The file's size and times, by which an unchanged one need not be digested again."""

    @classmethod
    def named(cls, data: Data, namespace: str) -> "Sighting":
        """Without a look at the content."""
        if isinstance(data, Table):
            return cls(data.namespace or namespace, data.name, data.snapshot, data.digest)
        path = Path(data).resolve()
        return cls(FILES, os.fsencode(path.as_posix()).decode(errors="replace"), path=path)

    def digested(self) -> "Sighting":
        """A file's snapshot is the start of its digest, so equal content is one snapshot."""
        if self.path is None:
            return self
        try:
            stamp, digest = stamp_of(self.path), digest_path(self.path)
        except OSError as error:
            raise InputError(f"it cannot be digested: {error.strerror or error}", self.name) from error
        return replace(self, snapshot=digest.partition(":")[2][:_SNAPSHOT_DIGITS], digest=digest, stamp=stamp)

    def has_changed(self) -> bool:
        """A file that was moved or deleted has not: what was digested is all that can have been read."""
        try:
            return self.path is not None and stamp_of(self.path) != self.stamp and digest_path(self.path) != self.digest
        except OSError:
            return False

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    @property
    def dataset(self) -> dict[str, object]:
        return {"namespace": self.namespace, "dataset": self.name}

    @property
    def place(self) -> dict[str, object]:
        return self.dataset | {"snapshot": self.snapshot}

    @property
    def binding(self) -> dict[str, object]:
        return self.place | {"digest": self.digest}


def digest_path(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of all the files in a folder."""
    if path.is_dir():
        return digest_json({file.relative_to(path).as_posix(): digest_path(file) for file in _files(path)})
    if path.exists() and not path.is_file():
        raise OSError("it is a pipe or a device, and reading it would use it up")
    with path.open("rb") as stream:
        return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"


def _files(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__"]
        found += [Path(parent, name) for name in names]
    return sorted(found)


def _raise(error: OSError) -> None:
    raise error


def stamp_of(path: Path) -> object:
    stats = [file.stat() for file in (_files(path) if path.is_dir() else [path])]
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
