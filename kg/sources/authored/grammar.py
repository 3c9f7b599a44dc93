"""The kinds of value in authored files. Each reads its text into plain JSON, and describes itself in JSON Schema.

They check that a value can be understood. Whether it is allowed is for the shapes to say.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from kg.redaction.locations import clean_name
from kg.redaction.text import clean_text, looks_secret, settings
from kg.sources.authored.dates import DateError, read_moment
from kg.sources.authored.nodes import Context, Node, quoted, suggestion

Json: TypeAlias = dict[str, Any]
LINE = "line"
"""The key under which a part keeps its place. It is no part of the content."""

_SCALAR = ["string", "number", "boolean"]
_WHOLE = re.compile(r"\d{1,18}(?:[.,]0{1,2})?|\d{1,3}(?:[, '_\u00a0\u202f\u2019]\d{3}){1,5}|\d{1,3}(?:\.\d{3}){2,5}")
_JOINED_ON = ("dataset", "namespace")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


class Kind(Protocol):
    def read(self, node: Node, key: str, context: Context) -> Any:
        """None if it is at fault."""

    def schema(self) -> Json: ...


class Scalar:
    def read(self, node: Node, key: str, context: Context) -> Any:
        if isinstance(node.value, str):
            return self.convert(node.value, node.line, key, context)
        found = "a list" if isinstance(node.value, list) else "keys and values"
        context.fault(node.line, f"{key} takes one value, and has {found}. Put text with : or [ ] in quotes.")
        return None

    def convert(self, text: str, line: int | None, key: str, context: Context) -> Any:
        raise NotImplementedError

    def schema(self) -> Json:
        return {"type": _SCALAR}


class Name(Scalar):
    """An identifier. It stays exactly as written, unless it carries a password."""

    def convert(self, text: str, line: int | None, key: str, context: Context) -> str:
        name = clean_name(text)
        if not unicodedata.is_normalized("NFC", name):
            message = f"{quoted(name)} has its accents as separate characters, and so differs from the name as typed."
            context.warn("look-alike", line, message)
        if key in _JOINED_ON:
            looks = unicodedata.normalize("NFKC", name).casefold().strip(" .")
            if (other := context.spellings.setdefault((key == "namespace", looks), name)) != name:
                message = f"{quoted(name)} and {quoted(other)} stay two names. If they are one, spell them alike."
                context.warn("look-alike", line, message)
        return name


class Text(Scalar):
    def convert(self, text: str, line: int | None, key: str, context: Context) -> str:
        text = unicodedata.normalize("NFC", text.strip())
        cleaned = clean_text(text)
        if cleaned != text:
            message = f"{key} is stored without a part that may be a secret, or without a URL's query."
            context.warn("redacted", line, message)
        return cleaned


class Whole(Scalar):
    def convert(self, text: str, line: int | None, key: str, context: Context) -> int | None:
        if _WHOLE.fullmatch(text.strip()):
            return int(re.sub(r"[.,]0{1,2}$|\D", "", text.strip()))
        context.fault(line, f"{key} is {quoted(text)}, which is not a whole number. Write digits alone, as in 1200.")
        return None

    def schema(self) -> Json:
        return {"type": ["integer", "string"], "minimum": 0, "pattern": r"^\d+$"}


class Flag(Scalar):
    def convert(self, text: str, line: int | None, key: str, context: Context) -> bool | None:
        if text.strip().lower() not in _FLAGS:
            context.fault(line, f"{key} is {quoted(text)}. Write true or false, or leave it out if it is not known.")
        return _FLAGS.get(text.strip().lower())

    def schema(self) -> Json:
        return {"enum": [True, False, *_FLAGS]}


class Time(Scalar):
    def convert(self, text: str, line: int | None, key: str, context: Context) -> str | None:
        try:
            moment = read_moment(text)
        except DateError as error:
            context.fault(line, f"{key} {quoted(text)} {error}")
            return None
        if moment.zone_assumed:
            message = "A time has no zone, and is taken as UTC. End it with Z or an offset."
            context.warn("time-without-zone", line, message)
        return moment.text

    def schema(self) -> Json:
        return {"type": "string", "examples": ["2026-01-31", "2026-01-31T14:30:00Z"]}


class Choice(Scalar):
    def __init__(self, codes: Iterable[str], *, for_the_gate: Iterable[str] = ()) -> None:
        """`for_the_gate` are wrong in a way that a rule explains better than a list of codes would."""
        self.codes, self._passed = [str(code) for code in codes], set(for_the_gate)

    def convert(self, text: str, line: int | None, key: str, context: Context) -> str | None:
        code = re.sub(r"[\s_]+", "-", text.strip().lower())
        if code in self.codes or code in self._passed:
            return code
        context.fault(line, f"{key} cannot be {quoted(text)}. {suggestion(code, self.codes)}")
        return None

    def schema(self) -> Json:
        return {"enum": self.codes}


@dataclass(frozen=True)
class Many:
    """A list. One value may stand for a list of one."""

    kind: Kind
    clears: bool = False
    """Whether an empty list, in an entry with a date, takes back the values of earlier entries."""

    def read(self, node: Node, key: str, context: Context) -> list[Any]:
        nodes = node.value if isinstance(node.value, list) else [node]
        values = (self.kind.read(item, key, context) for item in nodes if not is_blank(item))
        return [value for value in values if value is not None]

    def schema(self) -> Json:
        one = self.kind.schema()
        return {"anyOf": [{"type": "array", "items": one}, one]}


@dataclass(frozen=True)
class Settings:
    """Names with values, to any depth."""

    telling_names: bool = True
    """False where a name such as `tokenizers` says nothing about its value."""

    def read(self, node: Node, key: str, context: Context) -> list[Json] | None:
        if not isinstance(node.value, dict):
            context.fault(node.line, f"{key} takes names with values, as in {{name: value}}, or none.")
            return None
        found: list[Json] = []
        for name, item in node.value.items():
            if self.telling_names or not isinstance(item.value, str) or looks_secret(item.value):
                found += settings(clean_text(name), item.plain())
            else:
                found.append({"name": clean_name(name), "value": item.value})
        return sorted(found, key=lambda setting: setting["name"])

    def schema(self) -> Json:
        return {"type": "object"}


@dataclass(frozen=True)
class Pinned:
    """A value, or `none`, or `{unknown: reason}`."""

    kind: Kind

    def read(self, node: Node, key: str, context: Context) -> Json | None:
        word = node.value.strip().lower() if isinstance(node.value, str) else None
        if word == "none" or node.value in ([], {}):
            return {"none": True}
        if word == "unknown":
            return {"unknown": ""}
        if isinstance(node.value, dict) and set(node.value) == {"unknown"}:
            reason = node.value["unknown"]
            return {"unknown": "" if is_blank(reason) else Text().read(reason, key, context)}
        value = self.kind.read(node, key, context)
        return {"values": value if isinstance(value, list) else [value]} if value else None

    def schema(self) -> Json:
        unknown = Form("an unknown", {"unknown": Text()}, ("unknown",))
        return {"anyOf": [self.kind.schema(), {"const": "none"}, unknown.schema()]}


Finish: TypeAlias = Callable[[Json, Context], None]


@dataclass(frozen=True)
class Form:
    """Known keys, each with its kind."""

    title: str
    keys: Mapping[str, Kind]
    required: tuple[str, ...] = ()
    """Those without which no record can be made. The rules ask for more."""
    short: str | None = None
    """The key that a lone value stands for."""
    finish: tuple[Finish, ...] = ()
    """Steps that complete a form that was read without fault."""
    hints: Mapping[str, str] = field(default_factory=dict)

    def read(self, node: Node, key: str, context: Context) -> Json | None:
        given = {self.short: node} if self.short and isinstance(node.value, str) else node.value
        if not isinstance(given, dict):
            example = ", ".join(f"{name}: ..." for name in self.required or list(self.keys)[:2])
            context.fault(node.line, f"{key} takes {self.title}, written as keys and values: {{{example}}}.")
            return None
        before = context.faults
        body: Json = {LINE: node.line}
        for name, item in given.items():
            if name not in self.keys:
                context.fault(item.line, f"{self.title} has no key {quoted(name)}. {suggestion(name, self.keys)}")
            elif not is_blank(item):
                body[name] = self.keys[name].read(item, name, context)
        for name in self.required:
            if name not in body:
                context.fault(node.line, f"{self.title} needs its {name}. Add it.")
        for step in self.finish:
            if context.faults == before:
                step(body, context)
        if context.faults > before:
            return None
        clearing = {name for name, kind in self.keys.items() if isinstance(kind, Many) and kind.clears}
        kept = clearing if "date" in body else set()
        return {name: value for name, value in body.items() if value is not None and (value != [] or name in kept)}

    def schema(self) -> Json:
        keys = {
            name: kind.schema() | ({"description": self.hints[name]} if name in self.hints else {})
            for name, kind in self.keys.items()
        }
        whole = {"title": self.title, "type": "object", "properties": keys, "additionalProperties": False}
        whole |= {"required": list(self.required)} if self.required else {}
        return {"anyOf": [whole, self.keys[self.short].schema()]} if self.short else whole


def is_blank(node: Node) -> bool:
    return node.blank or (isinstance(node.value, str) and not node.value.strip())
