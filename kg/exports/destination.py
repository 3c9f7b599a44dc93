"""Writes an export to a file, so that the file is either what it was or the whole export."""

import gzip
import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from kg.errors import KgError


def write_whole(path: Path, parts: Iterable[str]) -> None:
    """A name that ends in `.gz` is compressed."""
    try:
        # A pipe or a device has no content to lose, and must not be replaced by a file.
        if path.exists() and not path.is_file():
            _write(path, parts, zipped=False)
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".kg-export-{secrets.token_hex(6)}")
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            _write(draft, parts, zipped=path.suffix == ".gz")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise KgError(f"{path} cannot be written: {error.strerror}") from None


def _write(path: Path, parts: Iterable[str], *, zipped: bool) -> None:
    with path.open("wb") as file:
        # No name and no time in the gzip header, so that equal exports are equal files.
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if zipped else nullcontext(file) as stream:
            for part in parts:
                stream.write(part.encode())
        file.flush()
        if path.is_file():
            os.fsync(file.fileno())
