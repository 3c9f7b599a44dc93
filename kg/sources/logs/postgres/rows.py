"""The rows of a jsonlog or a csvlog, under the names that a jsonlog gives its fields."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from kg.sources.files import Source

Row: TypeAlias = dict[str, Any]
Fault: TypeAlias = Callable[[str, int], None]
"""Told why a line cannot be read."""

_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_CSV_ROW = re.compile(rf'^\ufeff?"?{_TIME}[^,\n]*,[^\n]*,"?[0-9a-f]+\.[0-9a-f]+"?,"?\d+"?,', re.MULTILINE)
_PLAIN_ROW = re.compile(rf"^{_TIME}.{{0,200}}\b(?:LOG|ERROR|FATAL):  \S", re.MULTILINE)
_CSV_FIELDS = (
    *("timestamp", "user", "dbname", "pid", "remote_host", "session_id", "line_num", "ps", "session_start", "vxid"),
    *("txid", "error_severity", "state_code", "message", "detail", "hint", "internal_query", "internal_position"),
    *("context", "statement"),
)
_FEWEST_CSV_FIELDS = 23
_CUT = "the row is cut short, as when a log is copied while the server writes to it. The whole rows were read."
_SUMMER = re.compile(r"DT$|^[CEMW]EST$|^BST$")


def is_json(source: Source) -> bool:
    head = source.head or ""
    starts = re.match(r'\W*\{\s*"timestamp"\s*:\s*"\d{4}-\d\d-\d\d \d\d:[^\n]*"(pid|session_id)"', head)
    return bool(starts) or all(f'"{name}"' in head for name in ("session_id", "line_num", "error_severity"))


def is_csv(source: Source) -> bool:
    return bool(_CSV_ROW.search(source.head or ""))


def is_plain(source: Source) -> bool:
    head = source.head or ""
    return bool(_PLAIN_ROW.search(head)) and '"eventTime"' not in head


def json_rows(source: Source, fault: Fault) -> Iterator[tuple[int, Row]]:
    decode = json.JSONDecoder().raw_decode
    for number, line in enumerate(source.text(), start=1):
        try:
            row, end = decode(line := line.lstrip("\ufeff \t"))
        except (ValueError, RecursionError):
            if line.strip():
                is_cut = line.startswith("{") != line.rstrip().endswith("}") or not line.endswith("\n")
                fault(_CUT if is_cut else "it is not JSON, and a jsonlog has one JSON object on each line", number)
            continue
        yield number, row
        if len(line) > end + 1 and line[end:].strip():
            fault("the line goes on after its JSON object, and a jsonlog has one row on each line", number)


def csv_rows(source: Source, fault: Fault) -> Iterator[tuple[int, Row]]:
    csv.field_size_limit(2**31 - 1)
    skipped, text = 0, source.text()

    def lines() -> Iterator[str]:
        """A file that starts inside a quoted field would be read inside out."""
        nonlocal skipped
        for line in text:
            if _CSV_ROW.match(line):
                yield line.lstrip("\ufeff")
                break
            skipped += 1
            if skipped == 1 and line.strip() and "log_time" not in line:
                fault("the file starts in the middle of a row. The whole rows were read.", 1)
        yield from text

    reader = csv.reader(lines(), strict=True)
    while True:
        before = reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            fault(
                _CUT if "end of data" in str(error) else f"it is not a row of a csvlog: {error}", skipped + before + 1
            )
            continue
        if len(cells) >= _FEWEST_CSV_FIELDS and cells[6].isdecimal():
            row: Row = dict(zip(_CSV_FIELDS, cells, strict=False))
            row["line_num"], row["txid"] = int(cells[6]), cells[10].strip("0")
            yield skipped + before + 1, row
        elif any(map(str.strip, cells)):
            is_cut = re.match(r"\d{4}", cells[0]) and len(cells) < _FEWEST_CSV_FIELDS
            fault(_CUT if is_cut else "it is not a row of a csvlog", skipped + before + 1)


class Clock:
    """Reads times in the server's `log_timezone`, which a log gives only by an abbreviation."""

    def __init__(self) -> None:
        self._offsets = dict.fromkeys(("", "UTC", "GMT", "Z", "UCT"), timedelta())

    def learn(self, session_id: str, started: str) -> None:
        """A session's id begins with its start in seconds since 1970, and its rows give that start in local time."""
        local, zone = _parts(started)
        if zone not in self._offsets and zone[0] not in "+-":
            seconds = local.timestamp() - int(session_id.partition(".")[0], 16)
            if abs(seconds) <= 15 * 3600:
                self._offsets[zone] = timedelta(minutes=round(seconds / 900) * 15)

    def __call__(self, text: str) -> datetime:
        """Raises ValueError."""
        local, zone = _parts(text)
        if zone in self._offsets:
            return local - self._offsets[zone]
        if zone[0] in "+-":
            return datetime.fromisoformat(text.replace(f" {zone}", zone)).astimezone(UTC)
        # The clocks changed while all the sessions so far were open.
        for other, offset in self._offsets.items():
            if other[:1] == zone[0] or (other, zone) == ("GMT", "BST"):
                return local - offset - timedelta(hours=bool(_SUMMER.search(zone)) - bool(_SUMMER.search(other)))
        raise ValueError(f"the time zone {zone[:10]} is not known")


def _parts(text: str) -> tuple[datetime, str]:
    clock, _, zone = text[11:].partition(" ")
    local = datetime.fromisoformat(f"{text[:11]}{clock}")
    return local.astimezone(UTC) if local.tzinfo else local.replace(tzinfo=UTC), zone
