"""Opens what users name: files, folders, gzip and standard input, in whatever Unicode form they were saved."""

import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from kg.errors import InputError

STDIN = "-"
READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)
_HEAD_BYTES = 65_536
_BYTES_A_READ, _BYTES_IN_MEMORY = 2**22, 2**27


@dataclass(frozen=True)
class Named:
    path: Path | None
    """None for standard input."""
    in_folder: bool = False
    """It was found in a folder, and so may be no input at all."""

    @property
    def name(self) -> str:
        return "standard input" if self.path is None else os.fsencode(self.path).decode(errors="replace")


def find(paths: Sequence[str | os.PathLike[str]]) -> list[Named]:
    """The files meant, in a stable order. Hidden files in a folder are left out, and so the store is."""
    found: list[Named] = []
    for given in paths:
        path = Path(given)
        if os.fspath(given) == STDIN:
            found.append(Named(None))
        elif path.is_dir():
            found += _walk(path)
        elif path.exists():
            found.append(Named(path))
        else:
            raise InputError("no such file or folder", Named(path).name)
    return found


def _walk(folder: Path) -> Iterator[Named]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot be listed: {error.strerror}", error.filename)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))
        yield from (Named(path, in_folder=True) for path in paths if path.is_file())


class _Replayed(io.RawIOBase):
    """A stream whose start was already read. Standard input cannot seek."""

    def __init__(self, start: bytes, rest: IO[bytes] | gzip.GzipFile) -> None:
        self._start, self._rest = start, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = len(buffer)
        data, self._start = self._start[:size] or self._rest.read(size), self._start[size:]
        buffer[: len(data)] = data
        return len(data)


@dataclass
class Source:
    """An open input, unzipped. It can be read once."""

    named: Named
    start: bytes
    stream: IO[bytes]

    @property
    def name(self) -> str:
        return self.named.name

    @property
    def suffix(self) -> str:
        """In lower case, and without `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def encoding(self) -> str:
        return json.detect_encoding(self.start)

    @cached_property
    def preview(self) -> str:
        """The start as text, with U+FFFD for what is not. It is for telling formats apart, and is never stored."""
        return self.start.decode(self.encoding, errors="replace")

    @cached_property
    def head(self) -> str | None:
        """The preview, or None for a binary file."""
        sample = self.preview[:4096]
        odd = sum(not (character.isprintable() or character.isspace()) or character == "\ufffd" for character in sample)
        # Any bytes read as some UTF-16 text, but text has line ends and spaces.
        is_noise = self.encoding != "utf-8" and sum(map(str.isascii, sample)) * 10 < len(sample)
        return None if "\0" in sample[:1024] or odd * 3 > len(sample) or is_noise else self.preview

    def text(self) -> IO[str]:
        """Bytes that are not UTF-8 come through as lone surrogates, so that they cost one event at most."""
        return io.TextIOWrapper(self.stream, self.encoding, errors="surrogateescape")

    def read(self, limit: int) -> bytes:
        """The whole content. One past the limit is refused without having been held in memory."""
        with SpooledTemporaryFile(_BYTES_IN_MEMORY) as held:
            while part := self.stream.read(_BYTES_A_READ):
                if held.tell() + len(part) > limit:
                    raise InputError(f"it is larger than the limit of {limit // 2**20} MB", self.name)
                held.write(part)
            held.seek(0)
            return held.read()


@contextmanager
def opened(named: Named) -> Iterator[Source]:
    with ExitStack() as stack:
        stream: IO[bytes] | gzip.GzipFile
        stream = sys.stdin.buffer if named.path is None else stack.enter_context(named.path.open("rb"))
        start = stream.read(_HEAD_BYTES)
        if start.startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.GzipFile(fileobj=io.BufferedReader(_Replayed(start, stream))))
            start = stream.read(_HEAD_BYTES)
        yield Source(named, start, io.BufferedReader(_Replayed(start, stream)))
