"""Counts the rows of a file that a command wrote."""

import csv
import gzip
import io
import json
import zlib
from pathlib import Path
from typing import IO

_PARQUET = b"PAR1"
_NUM_ROWS = 3
"""The field of Parquet's FileMetaData."""


def count_rows(path: Path) -> int | None:
    """None where the format is not known, or the file is not in it. A folder has the rows of its data files."""
    try:
        if not path.is_dir():
            return _of_file(path)
        files = (file for file in path.rglob("*") if file.is_file())
        counts = [_of_file(file) for file in files if all(part[0] not in "._" for part in file.relative_to(path).parts)]
        return None if None in counts else sum(filter(None, counts))
    except (OSError, ValueError, EOFError, IndexError, RecursionError, csv.Error, zlib.error):
        return None


def _of_file(path: Path) -> int | None:
    with path.open("rb") as stream:
        if stream.read(4) == _PARQUET:
            stream.seek(-8, io.SEEK_END)
            stream.seek(-8 - int.from_bytes(stream.read(4), "little"), io.SEEK_END)
            return _Thrift(stream).struct().get(_NUM_ROWS)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="latin-1", newline="") as text:
        if "\0" in text.read(4096):
            return None
        text.seek(0)
        if suffix in (".csv", ".tsv"):
            first = text.readline()
            text.seek(0)
            delimiter = max("\t,;|" if suffix == ".tsv" else ",;\t|", key=first.count)
            return max(sum(map(bool, csv.reader(text, delimiter=delimiter))) - 1, 0)
        if suffix == ".json":
            try:
                return len(value) if isinstance(value := json.load(text), list) else 1
            except ValueError:
                text.seek(0)  # DuckDB and Spark write a line for each row.
        return sum(not line.isspace() for line in text)


class _Thrift:
    """Reads the integers of a struct in Thrift's compact protocol, and steps over all else."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def struct(self) -> dict[int, int | None]:
        found, field = {}, 0
        while header := self._byte():
            field = field + (header >> 4) if header >> 4 else self._integer()
            # A boolean field has its value in its type.
            found[field] = None if header & 15 in (1, 2) else self._value(header & 15)
        return found

    def _value(self, kind: int) -> int | None:
        match kind:
            case 4 | 5 | 6:
                return self._integer()
            case 1 | 2 | 3 | 7 | 8:
                self._stream.seek(self._varint() if kind == 8 else 8 if kind == 7 else 1, io.SEEK_CUR)
            case 9 | 10:
                header = self._byte()
                for _ in range(self._varint() if header >> 4 == 15 else header >> 4):
                    self._value(header & 15)
            case 12:
                self.struct()
            case _:
                raise ValueError("Parquet's footer has no such type")
        return None

    def _byte(self) -> int:
        return self._stream.read(1)[0]

    def _varint(self) -> int:
        byte = self._byte()
        return byte if byte < 128 else byte & 127 | self._varint() << 7

    def _integer(self) -> int:
        zigzag = self._varint()
        return zigzag >> 1 ^ -(zigzag & 1)
