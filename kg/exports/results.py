"""A query's result as CSV, or in the W3C's TSV and XML formats. JSON is the result's own form."""

import re
from collections import UserString
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import pyoxigraph as ox

from kg.errors import QueryError
from kg.exports.sheets import to_csv
from kg.questions.sparql import QueryResult
from kg.rdf.terms import PREFIXES

_NUMBERS = {f"{PREFIXES['xsd']}{name}" for name in ("integer", "decimal")}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def csv(result: QueryResult) -> str:
    """The W3C format, except that text which a spreadsheet would run as a formula gets an apostrophe."""
    if result.boolean is not None:
        return to_csv(["boolean"], [[result.boolean]])
    variables, rows = result.table
    return to_csv(variables, ([_cell(value) for value in row] for row in rows))


def _cell(value: Any) -> object:
    if isinstance(value, ox.Literal) and value.datatype.value in _NUMBERS and re.fullmatch(r"-[0-9.]+", value.value):
        # Only a str is escaped, and a negative number must get no apostrophe.
        return UserString(value.value)
    return str(value) if isinstance(value, ox.BlankNode) else value and value.value


def tsv(result: QueryResult) -> str:
    """Every value is an RDF term, in quotes or brackets."""
    if result.boolean is not None:
        return f"?boolean\n{str(result.boolean).lower()}\n"
    variables, rows = result.table
    lines = [[f"?{name}" for name in variables], *(["" if v is None else str(v) for v in row] for row in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)


def xml(result: QueryResult) -> str:
    document = result.to_json()
    head = "".join(f"<variable name={quoteattr(name)}/>" for name in document["head"].get("vars", ()))
    if result.boolean is not None:
        body = f"<boolean>{str(result.boolean).lower()}</boolean>"
    else:
        rows = ("".join(_binding(*item) for item in row.items()) for row in document["results"]["bindings"])
        body = "<results>\n" + "".join(f"<result>{row}</result>\n" for row in rows) + "</results>"
    if _NOT_XML.search(body):
        raise QueryError("the result has a control character that XML cannot hold. Ask for JSON or TSV.")
    root = '<sparql xmlns="http://www.w3.org/2005/sparql-results#">'
    return f'<?xml version="1.0" encoding="utf-8"?>\n{root}\n<head>{head}</head>\n{body}\n</sparql>\n'


def _binding(name: str, value: dict[str, str]) -> str:
    attributes = "".join(f" {key}={quoteattr(value[key])}" for key in ("datatype", "xml:lang") if key in value)
    text = escape(value["value"], {"\r": "&#13;"})
    return f"<binding name={quoteattr(name)}><{value['type']}{attributes}>{text}</{value['type']}></binding>"
