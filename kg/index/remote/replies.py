"""Reads SPARQL JSON results, and gives each literal the form that the embedded index gives it."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import pyoxigraph as ox

from kg.rdf.terms import PREFIXES

_XSD = PREFIXES["xsd"]
_BOOLEANS = {"1": "true", "0": "false"}
_TRAILING_ZEROS = re.compile(r"(\.\d*?)0*(?=$|Z|[+-])")
_UTC = re.compile(r"[+-]00:00$")
_LONG_WHOLE_NUMBER = re.compile(r"-?\d{10,}")


class Solution(dict[str, Any]):
    def __missing__(self, variable: str) -> None:
        return None


class Results(NamedTuple):
    variables: list[str]
    rows: list[Solution]
    boolean: bool | None = None


def read_results(body: bytes) -> Results:
    """Raises ValueError unless the body is a whole result."""
    try:
        document = json.loads(body, strict=False)
        if isinstance(document.get("boolean"), bool):
            return Results([], [], document["boolean"])
        names, rows = document["head"]["vars"], document["results"]["bindings"]
        if not (isinstance(rows, list) and all(re.fullmatch(r"\w+", name) for name in names)):
            raise ValueError("no SPARQL result")
        return Results(names, [Solution({name: _term(value) for name, value in row.items()}) for row in rows])
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("no SPARQL result") from error


def _term(value: Mapping[str, str]) -> Any:
    return _made(value["type"], value["value"], value.get("datatype"), value.get("xml:lang"))


@lru_cache(maxsize=20_000)
def _made(kind: str, text: str, datatype: str | None, language: str | None) -> Any:
    if kind == "uri":
        return ox.NamedNode(text)
    if kind == "bnode":
        return ox.BlankNode(f"b{text.encode().hex()}")
    if kind not in ("literal", "typed-literal"):
        raise ValueError(f"a term of the type {kind}")
    if language or datatype is None:
        return ox.Literal(text, language=language or None)
    match datatype.removeprefix(_XSD):
        case "boolean":
            text = _BOOLEANS.get(text, text)
        case "dateTime":
            text = _UTC.sub("Z", _TRAILING_ZEROS.sub(lambda match: match[1].rstrip("."), text, count=1))
        # Virtuoso, the one server that still says typed-literal, stores long integers as decimals.
        case "decimal" if kind == "typed-literal" and _LONG_WHOLE_NUMBER.fullmatch(text):
            datatype = f"{_XSD}integer"
        case "int" | "long":
            datatype = f"{_XSD}integer"
    return ox.Literal(text, datatype=ox.NamedNode(datatype))
