"""The JSON Schema of the YAML. It helps an editor; the reader and the rules decide."""

from typing import Any

from kg.sources.authored.forms import FILE
from kg.sources.authored.grammar import Json


def json_schema() -> Json:
    definitions: Json = {}
    whole = {key: _shared(value, definitions) for key, value in FILE.schema().items()}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole, "$defs": definitions}


def _shared(part: Any, definitions: Json) -> Any:
    """The part, with each form in it replaced by a reference to its one definition."""
    if isinstance(part, list):
        return [_shared(item, definitions) for item in part]
    if not isinstance(part, dict):
        return part
    schema = {key: _shared(value, definitions) for key, value in part.items()}
    if "title" not in schema:
        return schema
    stem = schema["title"].removeprefix("an ").removeprefix("a ").replace(" ", "-")
    name, number = stem, 1
    while definitions.setdefault(name, schema) != schema:
        number += 1
        name = f"{stem}-{number}"
    return {"$ref": f"#/$defs/{name}"}
