"""An entry as it is stored, for checking one that was read elsewhere, and for telling a steward's from a program's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from kg.model.codes import CaptureMethod
from kg.model.documents import Document
from kg.sources.authored import KIND
from kg.sources.authored.documents import document_of
from kg.sources.authored.forms import SECTIONS
from kg.sources.authored.grammar import LINE, Flag, Form, Json, Kind, Many, Pinned, Scalar, Settings, Text, Whole
from kg.sources.authored.nodes import Context
from kg.sources.authored.patterns import MEMBERS
from kg.sources.reading import Known, Options
from kg.sources.readmission import Count, Dependency, Name, Setting, conforming

KINDS = (KIND,)
_ADDED: dict[str, Any] = {LINE: Count | None, "corrects": bool, MEMBERS: list[dict[Name, Name]]}
"""What reading adds to the keys of a form."""
_NO_OPTIONS = Options(None, cast(Known, None))
"""Only the steps that finish a form look names up, and those were taken where it was read."""
_OF_PROGRAMS = ("runs", "states", "supplements", "quality")


def readmitted(document: Document) -> Document:
    section, item = document.body.get("section"), document.body.get("item")
    if document.body.keys() != {"section", "item"} or not isinstance(section, str) or section not in SECTIONS:
        raise ValueError("it is no entry of a lineage file")
    context = Context(document.source or "", _NO_OPTIONS)
    item = _checked(SECTIONS[section], item, section, context)
    if context.faults:
        raise ValueError(context.refusals()[0].message)
    # Its digest was taken before a missing id was filled in.
    return replace(document_of(section, item, context.source), digest=document.digest)


def _checked(kind: Kind, value: Any, key: str, context: Context) -> Any:
    if isinstance(kind, Form):
        return _form(kind, conforming(Json, value), context)
    if isinstance(kind, Many):
        return [_checked(kind.kind, item, key, context) for item in conforming(list[Any], value)]
    if isinstance(kind, Settings):
        return conforming(list[Setting] if kind.telling_names else list[Dependency], value)
    if isinstance(kind, Pinned):
        return _pinned(kind.kind, conforming(Json, value), key, context)
    if isinstance(kind, Whole | Flag):
        return conforming(Count if isinstance(kind, Whole) else bool, value)
    assert isinstance(kind, Scalar)
    return kind.convert(conforming(str, value), None, key, context)


def _form(form: Form, item: Json, context: Context) -> Json:
    # A correction whose earlier snapshot is unknown is stored without one.
    if missing := set(form.required) - item.keys() - {"from_snapshot"}:
        raise ValueError(f"{form.title} needs its {min(missing)}")
    if unknown := item.keys() - form.keys.keys() - _ADDED.keys():
        raise ValueError(f"{form.title} has no key {min(unknown)[:80]!r}")
    return {
        key: _checked(form.keys[key], value, key, context) if key in form.keys else conforming(_ADDED[key], value)
        for key, value in item.items()
    }


def _pinned(kind: Kind, item: Json, key: str, context: Context) -> Json:
    if item == {"none": True}:
        return item
    if item.keys() == {"unknown"}:
        return {"unknown": _checked(Text(), item["unknown"], key, context)}
    if item.keys() != {"values"}:
        raise ValueError(f"{key} is neither values, none nor unknown")
    return {"values": _checked(kind if isinstance(kind, Many | Settings) else Many(kind), item["values"], key, context)}


def run_key(body: Mapping[str, Any]) -> str | None:
    """The family of the run that an entry states, corrects or supplements."""
    name = {"runs": "id", "states": "run", "supplements": "run"}.get(body["section"])
    return f"run:{body['item'][name]}" if name else None


def stewards_part(body: Mapping[str, Any]) -> str | None:
    """What in a checked entry only a person can state, if anything. The rest is what the recorder reports too."""
    section, item = body["section"], body["item"]
    if section not in _OF_PROGRAMS:
        return str(section)
    if "agent" in item or (section != "quality" and "reported_by" not in item):
        return f"{section} in the name of an agent"
    if "activity" in item:
        return "checks of an activity"
    for edge in (edge for attempt in item.get("attempts", ()) for edge in attempt.get("edges", ())):
        if edge.get("method") == CaptureMethod.MANUAL or "corrects" in edge:
            return "manual edges"
        if edge.get("supersedes"):
            return "edges that supersede others"
    return None
