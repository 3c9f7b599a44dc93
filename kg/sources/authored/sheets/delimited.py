"""Rows from CSV, TSV and their like. The delimiter is the one under which a header appears."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress

from kg.errors import InputError
from kg.sources.authored.sheets.headers import Header, Row, find_header

_DELIMITERS = ",;\t|"
_HEAD = 65_536


def sniff(text: str) -> tuple[Header, str] | None:
    """The header and its delimiter. Lines are taken one by one, so that a stray quote in a title hides nothing."""
    lines = text[:_HEAD].replace("\r\n", "\n").replace("\r", "\n").split("\n")
    found = [(header, delimiter) for delimiter in _DELIMITERS if (header := find_header(_each_line(lines, delimiter)))]
    return max(found, key=lambda pair: pair[0].score, default=None)


def _each_line(lines: list[str], delimiter: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        with suppress(csv.Error):
            yield Row(number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))


def rows_below(header: Header, delimiter: str, text: str) -> Iterator[Row]:
    stream = io.StringIO(text)
    for _ in range(header.row.line):
        stream.readline()
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = header.row.line + reader.line_num + 1
        try:
            yield Row(line, next(reader))
        except StopIteration:
            return
        except csv.Error as error:
            mend = "Close the quote right before the delimiter, and double any quote inside the cell."
            raise InputError(f"a quoted cell is malformed or too long ({error}). {mend}", line=line) from None
