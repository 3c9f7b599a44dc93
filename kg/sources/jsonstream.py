"""Finds the JSON objects in a text of any length: one object, arrays, JSON Lines, or a log with prefixes."""

import gc
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

MAX_SIZE = 64 * 2**20
MAX_DEPTH = 128

_CHUNK = 2**18
_LOOKAHEAD = 4096
_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_OBJECT = re.compile(r'\{\s*(?:["}]|\Z)')
_ARRAY = re.compile(r"\[\s*(?:[{\]]|\[\s*\[|\Z)")
_INSIDE_A_VALUE = re.compile(r'\s|["}\],]')
_NOT_UNICODE = re.compile("[\udc80-\udcff]")
_TOO_LARGE = f"it is larger than the limit of {MAX_SIZE // 2**20} MB for one event"
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"


@dataclass(frozen=True)
class Found:
    line: int
    value: Any
    prefixed: bool = False
    """Other text stood before it on its line."""


@dataclass(frozen=True)
class Broken:
    line: int
    reason: str
    start: str
    """The text at which it starts. It may hold secrets: look at it, and do not keep it."""
    prefixed: bool = False


@dataclass(frozen=True)
class Noise:
    """A line with no JSON object on it."""

    line: int


def too_deep(value: Any) -> bool:
    """For parsed JSON. The collector lists the items of all the lists and objects of a level in one quick call."""
    level = [value]
    for _ in range(MAX_DEPTH):
        if not (level := gc.get_referents(*level)):
            return False
    return any(isinstance(item, dict | list) for item in level)


class Scanner:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._text, self._at, self._line = "", 0, 1
        self._ended = False
        self._stuck = False
        """The last value did not parse, so its end is not known."""
        self._decode = json.JSONDecoder().raw_decode

    def __iter__(self) -> Iterator[Found | Broken | Noise]:
        while self._skip_space():
            if _ARRAY.match(self._text, self._at):
                yield from self._array()
            elif _OBJECT.match(self._text, self._at):
                yield self._object(prefixed=False)
            elif self._text.startswith(",", self._at):
                self._advance(self._at + 1)
            else:
                yield self._prefixed()

    def _fill(self, wanted: int) -> None:
        """Have this much text ahead, if there is as much."""
        if not self._ended and len(self._text) - self._at < wanted:
            more = self._stream.read(max(wanted, _CHUNK))
            self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _skip_space(self) -> bool:
        while True:
            self._fill(_LOOKAHEAD)
            start = self._at
            self._advance(_SPACE.match(self._text, start).end())  # type: ignore[union-attr]
            if self._at == start:
                return start < len(self._text)

    def _rest_of_line(self) -> str:
        """Its start at least: enough to find where an object begins."""
        self._fill(_LOOKAHEAD)
        return self._text[self._at : self._at + _LOOKAHEAD].partition("\n")[0]

    def _skip_line(self) -> None:
        while (end := self._text.find("\n", self._at)) < 0 and not self._ended:
            self._at = len(self._text)
            self._fill(_CHUNK)
        self._advance(len(self._text) if end < 0 else end + 1)

    def _array(self) -> Iterator[Found | Broken]:
        self._advance(self._at + 1)
        while self._skip_space():
            if self._text[self._at] in ",]":
                self._advance(self._at + 1)
                if self._text[self._at - 1] == "]":
                    return
                continue
            item = self._value(prefixed=False)
            if isinstance(item, Broken) and self._stuck:
                # Where the next element starts cannot be told from where this one's nested objects do.
                yield Broken(item.line, f"{item.reason}; the rest of the array may not have been read", item.start)
                self._resume()
                return
            yield item
        yield Broken(self._line, "the array is not closed, so the file may be cut short", "")

    def _prefixed(self) -> Found | Broken | Noise:
        line = self._line
        if start := _OBJECT.search(self._rest_of_line().replace("{}", "()")):
            self._advance(self._at + start.start())
            return self._object(prefixed=True)
        self._skip_line()
        return Noise(line)

    def _object(self, *, prefixed: bool) -> Found | Broken:
        item = self._value(prefixed=prefixed)
        if self._stuck:
            self._resume()
        return item

    def _resume(self) -> None:
        """Go on at the next line that is not the inside of the broken value."""
        self._skip_line()
        self._fill(_LOOKAHEAD)
        while _INSIDE_A_VALUE.match(self._text, self._at) and not self._is_whole_object():
            self._skip_line()
            self._fill(_LOOKAHEAD)

    def _is_whole_object(self) -> bool:
        """An indented line may still be a whole event, as in an array with an event on each line."""
        line = self._rest_of_line()
        return line.lstrip().startswith('{"') and '"event' in line

    def _value(self, *, prefixed: bool) -> Found | Broken:
        line, self._stuck = self._line, True
        try:
            value, end = self._parse()
        except ValueError as error:
            return Broken(line, str(error), self._text[self._at : self._at + _CHUNK], prefixed)
        start, self._stuck = self._at, False
        self._advance(end)
        if end - start > MAX_SIZE:
            reason = _TOO_LARGE
        elif not self._text.isascii() and _NOT_UNICODE.search(self._text, start, end):
            reason = "it is not UTF-8; save the file as UTF-8"
        elif too_deep(value):
            reason = TOO_DEEP
        else:
            return Found(line, value, prefixed)
        return Broken(line, reason, self._text[start : min(end, start + _CHUNK)], prefixed)

    def _parse(self) -> tuple[Any, int]:
        while True:
            try:
                return self._decode(self._text, self._at)
            except RecursionError:
                raise ValueError(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                ahead = len(self._text) - self._at
                ran_out = error.pos >= len(self._text) - 16 or error.msg.startswith("Unterminated")
                if ran_out and ahead > MAX_SIZE:
                    raise ValueError(_TOO_LARGE) from None
                if not ran_out or self._ended:
                    raise ValueError(self._explain(error)) from None
                self._fill(min(2 * ahead, MAX_SIZE) + 1)
            except ValueError:
                raise ValueError("it has a number with too many digits") from None

    def _explain(self, error: json.JSONDecodeError) -> str:
        at_line_end = self._text.startswith("\n", error.pos) or self._text.startswith("\n{", error.pos - 1)
        if at_line_end or not self._text[error.pos :].strip() or error.msg.startswith("Unterminated"):
            return "the JSON is cut short"
        line = self._line + self._text.count("\n", self._at, error.pos)
        column = error.pos - max(self._text.rfind("\n", 0, error.pos), -1)
        return f"the JSON is malformed at line {line}, column {column}: {error.msg.removesuffix(' at').lower()}"
