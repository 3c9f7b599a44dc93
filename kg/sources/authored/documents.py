"""From what was written to documents: one for each item, and none at all if the file has a fault."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from kg.model.digests import digest_json
from kg.model.documents import Document
from kg.redaction.locations import clean_name
from kg.sources import limits
from kg.sources.authored import KIND
from kg.sources.authored.forms import FILE
from kg.sources.authored.grammar import LINE, Json, is_blank
from kg.sources.authored.nodes import Context, Node
from kg.sources.authored.patterns import as_written
from kg.sources.reading import Reading, refusal

ACTIVITIES = {"corrections": "correction", "harvests": "harvest", "declarations": "declaration"}


def read_documents(roots: Iterable[Node], context: Context) -> Reading:
    """Each root holds a file's top-level keys."""
    documents = []
    if given := context.options.namespace:
        context.options = replace(context.options, namespace=clean_name(given))
    for root in roots:
        stated = root.value.get("namespace") if isinstance(root.value, dict) else None
        context.namespace = clean_name(str(stated.value)) if stated and not is_blank(stated) else None
        sections = FILE.read(root, "the file", context) or {}
        documents += [
            document_of(section, item, context.source)
            for section, items in sections.items()
            if isinstance(items, list)
            for item in items
        ]
    if sum(_edges_in(document.body["item"]) for document in documents) > limits.MAX_IN_FILE:
        yield refusal(limits.FILE_TOO_LARGE, context.source, rule=limits.RULE)
    elif context.faults:
        yield from context.refusals()
    else:
        yield from dict.fromkeys(context.findings)
        yield from documents


def _edges_in(value: Any) -> int:
    """A YAML alias can repeat one long list of edges under many entries."""
    if isinstance(value, dict):
        return 1 if "source" in value and "target" in value else sum(map(_edges_in, value.values()))
    return sum(map(_edges_in, value)) if isinstance(value, list) else 0


def content(value: Any) -> Any:
    """The value without its line numbers."""
    if isinstance(value, dict):
        return {key: content(item) for key, item in value.items() if key != LINE}
    return [content(item) for item in value] if isinstance(value, list) else value


def definition_key(definition: Mapping[str, Any]) -> str:
    return _key("definition", definition["namespace"], definition["pipeline"], definition["version"])


def _key(kind: str, *parts: object) -> str:
    return f"{kind}:{json.dumps(parts, ensure_ascii=False)}"


def document_of(section: str, item: Json, source: str) -> Document:
    digest = digest_json([section, content(as_written(item) if section == "perimeters" else item)])
    if section in ACTIVITIES:
        # An edge added to a declaration must not make it a new one, whose other edges would all be new too.
        signature = digest_json([content(item.get(key)) for key in ("agent", "date", "evidence")])
        item.setdefault("id", f"{ACTIVITIES[section]}-{(digest if section == 'corrections' else signature)[-16:]}")
    key = _family(section, item) or f"{section}:{digest}"
    pinned = item.get("pin", {}).get("definition", {}).get("values", ()) if section == "runs" else ()
    return Document(
        KIND,
        digest,
        {"section": section, "item": item},
        (key,),
        source,
        item.get(LINE),
        whole=True,
        reads=tuple(map(definition_key, pinned)),
        offers=(key,) if section == "definitions" else (),
    )


def _family(section: str, item: Json) -> str | None:
    """The key of the items that speak of one thing. None for an item that stands alone."""
    match section:
        case "runs":
            return f"run:{item['id']}"
        case "states":
            return f"run:{item['run']}"
        case "definitions":
            return definition_key(item)
        case "corrections" | "harvests" | "declarations":
            return f"activity:{item['id']}"
        case "datasets" | "boundaries":
            return _key(section, item["namespace"], item["dataset"])
        case "gaps":
            return f"gap:{item['id']}"
        case "perimeters":
            return _key("perimeter", item.get("id"), item.get("revision"))
    return None
