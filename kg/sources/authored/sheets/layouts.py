"""The kinds of sheet: their columns, and the item that a row stands for."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from kg.errors import InputError
from kg.model.manifests import PinItem
from kg.sources.authored.nodes import quoted, suggestion

Cells: TypeAlias = Mapping[str, str]
"""A row's filled cells, by column."""
Item: TypeAlias = Mapping[str, object]

_SIGNED = ("agent", "evidence", "date")
_SETTINGS = (PinItem.DEPENDENCIES, PinItem.PARAMETERS, PinItem.CONFIGURATION)
_ITEM_SPELLINGS = {"input": "inputs", "parameter": "parameters", "dependency": "dependencies", "secret": "secrets"}


@dataclass(frozen=True)
class Layout:
    name: str
    section: str
    signature: tuple[str, ...]
    """The columns by which it is told from other tables."""
    required: tuple[str, ...]
    optional: tuple[str, ...]
    item: Callable[[Cells], Item]
    """May raise InputError."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.signature, *self.required, *self.optional)


def _picked(row: Cells, *columns: str) -> dict[str, object]:
    return {column: row.get(column) for column in columns}


def _listed(cell: str | None) -> list[str] | None:
    return [part.strip() for part in re.split(r"[,;\n]", cell)] if cell else None


def _mapping(row: Cells) -> Item:
    ends = {
        end: {
            "dataset": row[end],
            "namespace": row.get(f"{end}_namespace") or row.get("namespace"),
            "column": row.get(f"{end}_column"),
            "snapshot": row.get(f"{end}_snapshot"),
        }
        for end in ("source", "target")
    }
    edge = ends | _picked(row, "mode", "subtype", "masking") | {"supersedes": _listed(row.get("supersedes"))}
    return _picked(row, *_SIGNED) | {"edges": [edge]}


def _with_columns(row: Cells) -> Item:
    return {**row, "columns": _listed(row.get("columns"))}


def _alias(row: Cells) -> Item:
    return _picked(row, *_SIGNED) | {
        "alias": {"dataset": row["alias"], "namespace": row.get("alias_namespace") or row.get("namespace")},
        "of": {"dataset": row["dataset"], "namespace": row.get("namespace")},
    }


def _account(row: Cells) -> Item:
    tables = [{"dataset": name, "namespace": row.get("namespace")} for name in _listed(row["datasets"]) or ()]
    return _picked(row, "account", "reason", "from", "until", *_SIGNED) | {"datasets": tables}


def _supplement(row: Cells) -> Item:
    word = row["item"].lower()
    word = _ITEM_SPELLINGS.get(word, word)
    if word not in list(PinItem):
        raise InputError(f"item cannot be {quoted(row['item'])}. {suggestion(word, map(str, PinItem))}")
    if "agent" not in row:
        raise InputError("agent is empty. Name who attests it.")
    return _picked(row, "run", *_SIGNED) | {"pin": {word: _pinned(PinItem(word), row)}}


def _pinned(item: PinItem, row: Cells) -> object:
    name, value, digest = row.get("name"), row.get("value"), row.get("digest")
    named = item in (*_SETTINGS, PinItem.DEFINITION, PinItem.LOGIC, PinItem.INPUTS)
    if not name and not digest and (value or "").lower() == "none":
        return "none"
    if named != bool(name):
        raise InputError(f"{item} takes {'a' if named else 'no'} name. {'Fill' if named else 'Empty'} that cell.")
    if item is PinItem.INPUTS and (value or digest):
        return {"dataset": name, "namespace": row.get("namespace"), "snapshot": value, "digest": digest}
    if item is PinItem.LOGIC:
        return {"component": name, "digest": digest, "locator": value}
    if not value or digest:
        raise InputError(f"{item} takes a value{', and no digest' if digest else ''}. Put it in the column value.")
    match item:
        case PinItem.DEFINITION:
            return {"pipeline": name, "version": value, "namespace": row.get("namespace")}
        case PinItem.INTERVAL:
            ends = re.split(r"\s+to\s+", value) if " to " in value else value.split("/")
            if len(ends) != 2:
                raise InputError("an interval has two ends. Write it as 2026-01-01 to 2026-01-31.")
            return dict(zip(("start", "end"), ends, strict=True))
        case PinItem.COMPONENTS | PinItem.SECRETS:
            return _listed(value)
    return {name: value} if item in _SETTINGS else value


LAYOUTS = (
    Layout(
        "mapping",
        "declarations",
        ("source", "target"),
        _SIGNED,
        (
            *("source_column", "target_column", "namespace", "mode", "subtype", "masking", "supersedes"),
            *("source_namespace", "target_namespace", "source_snapshot", "target_snapshot"),
        ),
        _mapping,
    ),
    Layout(
        "corrections",
        "corrections",
        ("dataset", "to_snapshot"),
        ("from_snapshot", "reason", "control", *_SIGNED),
        ("id", "namespace", "step", "columns", "digest", "rows"),
        _with_columns,
    ),
    Layout(
        "boundaries",
        "boundaries",
        ("dataset", "cause"),
        (),
        ("namespace", "reason", "id", "location", "digest", "columns", "agent", "date"),
        _with_columns,
    ),
    Layout(
        "aliases",
        "aliases",
        ("alias", "dataset"),
        ("agent",),
        ("evidence", "date", "namespace", "alias_namespace"),
        _alias,
    ),
    Layout(
        "pins",
        "supplements",
        ("run", "item"),
        ("value", "agent", "date"),
        ("name", "digest", "evidence", "namespace"),
        _supplement,
    ),
    Layout("justifications", "justifications", ("write", "reason"), ("agent", "evidence"), ("control", "date"), dict),
    Layout(
        "accounts",
        "accounts",
        ("account", "datasets"),
        ("reason", "agent"),
        ("evidence", "date", "from", "until", "namespace"),
        _account,
    ),
)
