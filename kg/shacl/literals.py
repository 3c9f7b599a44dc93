"""Literals as N-Triples text: their parts, whether they are well-formed, and what a store makes of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import pyoxigraph as ox

from kg.rdf.terms import PREFIXES, literal, term

STRING = term("xsd:string")

_YEAR = "-?([1-9][0-9]{3,}|0[0-9]{3})"
_LEAP_YEAR = "-?([1-9][0-9]*)?([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_MONTH = "(0[1-9]|1[0-2])"
_MONTH_DAY = f"({_MONTH}-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_DATE = f"({_YEAR}-{_MONTH_DAY}|{_LEAP_YEAR}-02-29)"
_TIME = "(([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?|24:00:00([.]0+)?)"
_ZONE = "(Z|[+-]((0[0-9]|1[0-3]):[0-5][0-9]|14:00))"
_DECIMAL = "[+-]?([0-9]+([.][0-9]*)?|[.][0-9]+)"
_FLOAT = f"({_DECIMAL}([eE][+-]?[0-9]+)?|[+-]?INF|NaN)"
_SECONDS = "[0-9]+([.][0-9]+)?S"
_HOURS = f"T([0-9]+H([0-9]+M)?({_SECONDS})?|[0-9]+M({_SECONDS})?|{_SECONDS})"
_DAYS = f"([0-9]+D({_HOURS})?|{_HOURS})"
_MONTHS = "([0-9]+Y([0-9]+M)?|[0-9]+M)"

_BOUNDS: dict[str, tuple[int | None, int | None]] = {
    "integer": (None, None),
    "nonNegativeInteger": (0, None),
    "positiveInteger": (1, None),
    "nonPositiveInteger": (None, 0),
    "negativeInteger": (None, -1),
}
for _name, _bits in {"byte": 8, "short": 16, "int": 32, "long": 64}.items():
    _BOUNDS[_name] = (-(2 ** (_bits - 1)), 2 ** (_bits - 1) - 1)
    _BOUNDS[f"unsigned{_name.title()}"] = (0, 2**_bits - 1)

# Written in the syntax that Python and SPARQL share.
_GRAMMARS = {
    **dict.fromkeys(_BOUNDS, "[+-]?[0-9]+"),
    "boolean": "(true|false|0|1)",
    "decimal": _DECIMAL,
    "float": _FLOAT,
    "double": _FLOAT,
    "date": f"{_DATE}{_ZONE}?",
    "time": f"{_TIME}{_ZONE}?",
    "dateTime": f"{_DATE}T{_TIME}{_ZONE}?",
    "dateTimeStamp": f"{_DATE}T{_TIME}{_ZONE}",
    "gYear": f"{_YEAR}{_ZONE}?",
    "gYearMonth": f"{_YEAR}-{_MONTH}{_ZONE}?",
    "gMonth": f"--{_MONTH}{_ZONE}?",
    "gMonthDay": f"--({_MONTH_DAY}|02-29){_ZONE}?",
    "gDay": f"---(0[1-9]|[12][0-9]|3[01]){_ZONE}?",
    "duration": f"-?P({_MONTHS}{_DAYS}?|{_DAYS})",
    "yearMonthDuration": f"-?P{_MONTHS}",
    "dayTimeDuration": f"-?P{_DAYS}",
    "hexBinary": "([0-9a-fA-F]{2})*",
    "language": "[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*",
}
_RESPELLED = {*_BOUNDS, "boolean", "decimal", "float", "double"}
"""Stores keep the values of these, and each writes them in its own way."""
_XSD = f"<{PREFIXES['xsd']}"
_ROWS_A_QUERY = 5000
_compiled = cache(re.compile)


def is_typed(node: str) -> bool:
    """Whether it is a literal with a datatype written out."""
    return node[0] == '"' and node[-1] == ">"


def quoted(node: str) -> str:
    """The text of an IRI or a literal, as a plain literal."""
    return f'"{node[1:-1]}"' if node[0] == "<" else node[: node.rindex('"') + 1]


def text_of(node: str) -> str:
    """An IRI, a literal's text or a blank node's label, without N-Triples syntax."""
    if node[0] != '"':
        return node[1:-1] if node[0] == "<" else node
    if "\\" not in node:
        return quoted(node)[1:-1]
    (quad,) = ox.parse(f"<a:a> <a:a> {quoted(node)} .", ox.RdfFormat.N_TRIPLES)
    return str(getattr(quad.object, "value", ""))


def language_of(node: str) -> str:
    return node[node.rindex('"') + 2 :].lower() if node[0] == '"' and node[-1] not in '">' else ""


def datatype_of(node: str) -> str | None:
    if node[0] != '"':
        return None
    if node[-1] == ">":
        return node[node.rindex("<") :]
    return STRING if node[-1] == '"' else term("rdf:langString")


def is_well_formed(node: str) -> bool:
    if not is_typed(node):
        return True
    name, text = _xsd_name(node[node.rindex("<") :]), quoted(node)[1:-1]
    if name not in _GRAMMARS:
        return True
    if not _compiled(_GRAMMARS[name]).fullmatch(text):
        return False
    low, high = _BOUNDS.get(name, (None, None))
    if low is None and high is None:
        return True
    # Python refuses to convert thousands of digits, and 30 are beyond every bound.
    value = int(text.lstrip("+-0")[:30] or 0) * (-1 if text[0] == "-" else 1)
    return (low is None or value >= low) and (high is None or value <= high)


def datatype_expression(datatype: str, variable: str) -> str:
    """`datatype_of` and `is_well_formed`, in SPARQL."""
    name = _xsd_name(datatype)
    tests = [f"DATATYPE({variable}) = {datatype}"]
    if name in _GRAMMARS:
        tests.append(f"REGEX(STR({variable}), {literal(f'^{_GRAMMARS[name]}$')})")
    bounds = zip((">=", "<="), _BOUNDS.get(name, (None, None)), strict=True)
    tests += [f"{variable} {sign} {bound}" for sign, bound in bounds if bound is not None]
    return f"COALESCE({' && '.join(tests)}, false)"


def term_expression(node: str, variable: str) -> str:
    """`sameTerm` for a term as it is stored, spelled out: Virtuoso's own takes true for 1, and misses strings."""
    datatype = datatype_of(node)
    if datatype is None:
        test = f"isIRI({variable}) && {variable} = {node}"
    elif language := language_of(node):
        test = f'LCASE(LANG({variable})) = "{language}" && STR({variable}) = {quoted(node)}'
    elif _xsd_name(datatype) in _RESPELLED and is_well_formed(node) and text_of(node) != "NaN":
        test = f"DATATYPE({variable}) = {datatype} && {variable} = {node}"
    else:
        test = f"DATATYPE({variable}) = {datatype} && STR({variable}) = {quoted(node)}"
    return f"COALESCE({test}, false)"


def as_stored(nodes: Iterable[str]) -> dict[str, str]:
    """The literals among these that Oxigraph rewrites, each with the form that it would give back."""
    typed = [(node,) for node in set(nodes) if is_typed(node)]
    forms = ((typed[index][0], str(row["a"])) for index, row in _solve(typed, "?a", ""))
    return {written: stored for written, stored in forms if written != stored}


def where_true(expression: str, variables: str, rows: Sequence[tuple[str, ...]]) -> set[int]:
    """The positions of the rows for which a SPARQL expression is true. They hold no blank nodes."""
    return {index for index, _ in _solve(rows, variables, f"FILTER ({expression})")}


def _solve(rows: Sequence[tuple[str, ...]], variables: str, condition: str) -> Iterator[tuple[int, ox.QuerySolution]]:
    for start in range(0, len(rows), _ROWS_A_QUERY):
        chunk = enumerate(rows[start : start + _ROWS_A_QUERY], start)
        table = "".join([f'("{index}" {" ".join(row)})' for index, row in chunk])
        solutions = ox.Store().query(f"SELECT * {{ VALUES (?n {variables}) {{ {table} }} {condition} }}")
        assert isinstance(solutions, ox.QuerySolutions)
        yield from ((int(row["n"].value), row) for row in solutions)


def _xsd_name(datatype: str) -> str:
    return datatype[len(_XSD) : -1] if datatype.startswith(_XSD) else ""
