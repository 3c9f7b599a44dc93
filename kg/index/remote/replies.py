"""Reads SPARQL JSON results, and gives each literal the form that the embedded index gives it."""

import json
import re
from typing import Any, NamedTuple

import pyoxigraph as ox

from kg.rdf.terms import PREFIXES

_XSD = PREFIXES["xsd"]
_BOOLEANS = {"1": "true", "0": "false"}
_TRAILING_ZEROS = re.compile(r"(\.\d*?)0*(?=$|Z|[+-])")
_UTC = re.compile(r"[+-]00:00$")
_LONG_WHOLE_NUMBER = re.compile(r"-?\d{10,}")
_TYPED_LITERAL = re.compile(rb'"type"\s*:\s*"typed-literal"')
_BLANK_LABEL = re.compile(rb'("type"\s*:\s*"bnode"\s*,\s*"value"\s*:\s*")([^"\\]*)')


class Solution(dict[str, Any]):
    def __missing__(self, variable: str) -> None:
        return None


class Results(NamedTuple):
    variables: list[str]
    rows: list[Solution]
    boolean: bool | None = None


def read_results(body: bytes) -> Results | None:
    """None unless the body is a whole result.

    It raises nothing, because a traceback would keep Oxigraph's parser alive, and that must die on this thread.
    """
    # Virtuoso labels blank nodes `nodeID://b1`, which is no valid label.
    body = _BLANK_LABEL.sub(lambda match: b"%bb%b" % (match[1], match[2].hex().encode()), body)
    # Only Virtuoso still uses this type, from a draft of the format.
    virtuoso = _TYPED_LITERAL.search(body) is not None
    try:
        parsed = ox.parse_query_results(body, ox.QueryResultsFormat.JSON)
        if isinstance(parsed, ox.QueryBoolean):
            # The parser stops at the boolean, and would not notice if what follows is broken.
            json.loads(body)
            return Results([], [], bool(parsed))
        names = [variable.value for variable in parsed.variables]
        bound = (zip(names, row, strict=True) for row in parsed)
        rows = [Solution({name: _canonical(term, virtuoso) for name, term in row if term is not None}) for row in bound]
        return Results(names, rows)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _canonical(term: Any, virtuoso: bool) -> Any:
    if not isinstance(term, ox.Literal):
        return term
    text, datatype = term.value, term.datatype.value
    match datatype.removeprefix(_XSD):
        case "boolean":
            text = _BOOLEANS.get(text, text)
        case "dateTime":
            text = _UTC.sub("Z", _TRAILING_ZEROS.sub(lambda match: match[1].rstrip("."), text, count=1))
        # Virtuoso stores long integers as decimals.
        case "decimal" if virtuoso and _LONG_WHOLE_NUMBER.fullmatch(text):
            datatype = f"{_XSD}integer"
        case "int" | "long":
            datatype = f"{_XSD}integer"
        case _:
            return term
    return ox.Literal(text, datatype=ox.NamedNode(datatype))
