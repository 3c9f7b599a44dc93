"""Messages and times, as a page and its forms say them."""

import re
from datetime import datetime, timedelta

from markupsafe import Markup

from kg.model.times import format_time, parse_moment, parse_time
from kg.presentation.wording import printable

_FIELDS = {
    "intended": "Intended",
    "evidenced": "Evidenced only",
    "latest": "Last write",
    "snapshot": "Snapshot",
    "at": "Contents at",
    "perimeter": "Perimeter",
    "run": "Run",
}
_OPTION = re.compile(rf"""`[^`]*`|(?<!\w)'[^']*'|(?<![\w-])--({"|".join(_FIELDS)})\b""")
_FOR_THE_TERMINAL = re.compile(r" `kg \w+` lists (them|the current ones)\.$| \(--(run|perimeter)\)")


def in_page_words(message: str) -> str:
    """Options go by the labels of their fields. A quoted name or command stays as it is."""
    return _OPTION.sub(
        lambda found: f"“{_FIELDS[found[1]]}”" if found[1] else found[0], _FOR_THE_TERMINAL.sub("", message)
    )


def coded(text: str) -> Markup:
    """With what stands between backticks set as code."""
    pieces = re.split(r"`([^`]+)`", printable(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(pieces))


def breakable(name: str) -> Markup:
    """A long name breaks after a dot or a slash, and not within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[./])", printable(name)))


def picked(text: str, end_of_day: bool = True) -> str:
    """A time as a browser's picker holds it: in UTC, to the millisecond. Empty for any other text."""
    try:
        moment = (parse_moment if end_of_day else parse_time)(text)
    except ValueError:
        return ""
    return moment.replace(tzinfo=None).isoformat(timespec="milliseconds").removesuffix(".000")


def just_after(moment: datetime) -> str:
    """Rounded up to what a picker can hold, so that sending its form again asks about the same contents."""
    return format_time(moment + timedelta(microseconds=-moment.microsecond % 1000))
