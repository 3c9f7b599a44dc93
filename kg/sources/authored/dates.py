"""Dates and times as people spell them. What could be read in two ways is refused."""

import calendar
import re
import unicodedata
from datetime import date
from typing import NamedTuple

from kg.model.times import format_time, parse_time

_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = {name[:length]: number for number, name in enumerate(_NAMES, 1) for length in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_CLOCK = re.compile(
    r"(?:(?<=\d)t|,?\s+(?:at\s+)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?$"
)
_PART = re.compile(r"\d+|[a-z]+")
_FILLERS = {"st", "nd", "rd", "th", "of"}
_MEND = "Write it as 2026-01-31, or with a time as 2026-01-31T14:30:00Z."
_MAX_LENGTH = 64


class Moment(NamedTuple):
    text: str
    """A bare ISO date, or an RFC 3339 time in UTC."""
    zone_assumed: bool = False


class DateError(ValueError):
    """Its text follows the value in a message."""


def read_moment(written: str) -> Moment:
    text = unicodedata.normalize("NFKC", written).strip().lower()
    if len(text) > _MAX_LENGTH:
        raise DateError(f"is not a date. {_MEND}")
    text = _WEEKDAY.sub("", re.sub(r"[\u2010-\u2015\u2212]", "-", text))
    text = re.sub(r"^(\d{8}t\d\d)(\d\d)(\d\d)", r"\1:\2:\3", text)
    clock = _CLOCK.search(text)
    try:
        day = _day(text[: clock.start()] if clock else text)
        return _at(day, clock) if clock else Moment(day.isoformat())
    except DateError:
        raise
    except (ValueError, OverflowError):
        raise DateError(f"is not a date. {_MEND}") from None


def _at(day: date, clock: re.Match[str]) -> Moment:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    zone = (clock["zone"] or "").lstrip("zutcgm") or "Z"
    seconds = f"{clock['second'] or '00'}.{(clock['fraction'] or '0')[:6]}"
    return Moment(format_time(parse_time(f"{day}T{hour:02}:{clock['minute']}:{seconds}{zone}")), not clock["zone"])


def _day(text: str) -> date:
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text):
        raise DateError(f"looks like a spreadsheet's day number. Format the column as dates. {_MEND}")
    if re.fullmatch(r"\d{8}", text):
        return date.fromisoformat(text)
    parts = [part for part in _PART.findall(text) if part not in _FILLERS]
    numbers = [part for part in parts if part.isdigit()]
    if len(parts) != 3 or len(numbers) < 2 or ":" in text:
        raise ValueError(text)
    if len(numbers) == 2:
        month = _MONTHS.get(next(part for part in parts if not part.isdigit()), 0)
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        return date(_year(year), month, int(day))
    if len(numbers[0]) == 4:
        return date(*map(int, numbers))
    return _day_or_month_first(int(numbers[0]), int(numbers[1]), _year(numbers[2]))


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    # As POSIX reads a year of two digits.
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if int(digits) < 69 else 1900)


def _day_or_month_first(first: int, second: int, year: int) -> date:
    if first != second and 1 <= min(first, second) <= max(first, second) <= 12:
        readings = " or ".join(
            f"{date(year, month, day)} for {day} {calendar.month_name[month]}"
            for day, month in ((first, second), (second, first))
        )
        raise DateError(f"is ambiguous: it could be day-first or month-first. Write {readings}.")
    return date(year, min(first, second), max(first, second))
