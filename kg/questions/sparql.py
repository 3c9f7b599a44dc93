"""`kg query`: users' own SPARQL, read-only and with no network."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kg.errors import QueryError
from kg.index import querylib
from kg.index.embedded import is_damage
from kg.model.results import Result
from kg.model.times import parse_moment
from kg.questions.forms import compact_warnings
from kg.questions.graph import near, not_found
from kg.questions.misspellings import unknown_terms
from kg.rdf.terms import PREFIXES, iri, literal, term
from kg.sparql.clauses import split
from kg.sparql.lexer import tokenize, without_comments
from kg.sparql.protocol import Queryable

_NAME = re.compile(r"[\w./\\~:-]+")
_SERVICE = re.compile("service", re.IGNORECASE)
_SERVICE_CLAUSE = re.compile(r"service\s*(silent\s*)?(<[^>]*>|[?$]\w+|\w*:\S*)\s*\{", re.IGNORECASE)
_ESCAPED_LETTER = re.compile(r"(?<!\\)\\(?:u00|U000000)([46][1-9A-Fa-f]|[57][0-9Aa])")
_PARAMETER_TYPE = r"^#\+\s+-\s+{}:\s*(\w+)"
_BOUND = re.compile(r"\bAS\s+([?$]\w+)", re.IGNORECASE)
_LONGEST_KEYWORD, _MOST_TRIED = 24, 20
_GRLC_SUFFIX = re.compile(r"_(iri|integer|dateTime|string)$")


@dataclass(frozen=True)
class QueryResult:
    """Rows for SELECT, a boolean for ASK, triples for CONSTRUCT and DESCRIBE. Terms are pyoxigraph's."""

    variables: tuple[str, ...] = ()
    rows: tuple[tuple[Any, ...], ...] = ()
    boolean: bool | None = None
    triples: tuple[ox.Triple, ...] | None = None
    world: str | None = None
    """What the query's header says that a missing row means."""
    warnings: tuple[str, ...] = ()
    """One for each `lin:` term of the query that does not exist, and one if the compact form hides what it asks for."""

    @property
    def table(self) -> tuple[tuple[str, ...], tuple[tuple[Any, ...], ...]]:
        """The variables and the rows. Triples are given as rows."""
        if self.triples is None:
            return self.variables, self.rows
        return ("subject", "predicate", "object"), tuple(map(tuple, self.triples))

    def to_json(self) -> dict[str, Any]:
        """The W3C results format."""
        if self.boolean is not None:
            return {"head": {}, "boolean": self.boolean}
        variables, rows = self.table
        bindings = [{name: _json(v) for name, v in zip(variables, row, strict=True) if v is not None} for row in rows]
        return {"head": {"vars": list(variables)}, "results": {"bindings": bindings}}


def _json(value: Any) -> dict[str, str]:
    if isinstance(value, ox.Triple):
        raise QueryError("the result has a triple term, and only RDF 1.1 is supported")
    if not isinstance(value, ox.Literal):
        return {"type": "uri" if isinstance(value, ox.NamedNode) else "bnode", "value": value.value}
    if value.language:
        return {"type": "literal", "value": value.value, "xml:lang": value.language}
    plain = str(value.datatype) == term("xsd:string")
    return {"type": "literal", "value": value.value, **({} if plain else {"datatype": value.datatype.value})}


@dataclass(frozen=True)
class LibraryQuery(Result):
    name: str
    summary: str
    parameters: tuple[str, ...]
    world: str


def _header(text: str, key: str) -> str:
    match = re.search(rf"^#\+ {key}: (.*)", text, re.MULTILINE)
    return match[1].strip() if match else ""


def _parameters(text: str) -> dict[str, str]:
    """Each variable by the name that users give. grlc writes `?_name`, `?__name` if optional, and a type after it."""
    names = querylib.parameters(without_comments(text))
    return {_GRLC_SUFFIX.sub("", name.lstrip("_")) if name[0] == "_" else name: name for name in names}


def library() -> list[LibraryQuery]:
    texts = {name: querylib.text(name) for name in querylib.library()}
    return [
        LibraryQuery(name, _header(text, "summary"), tuple(_parameters(text)), _header(text, "world"))
        for name, text in texts.items()
    ]


def query_text(query: str, parameters: Mapping[str, str]) -> str:
    """The query, with its parameters bound as RDF terms."""
    text = _source(query)
    known = _parameters(text)
    if unknown := sorted(parameters.keys() - known.keys()):
        has = f"It has: {', '.join(known)}." if known else "Write one as `VALUES ?name { UNDEF }`."
        raise QueryError(f"the query has no parameter {unknown[0]}. {has}")
    return querylib.bind(text, {known[name]: [_term(text, name, known[name], v)] for name, v in parameters.items()})


def _source(query: str) -> str:
    """From the name of a library query, the path of a file, or the text itself."""
    if query in querylib.library():
        return querylib.text(query)
    try:
        if "\n" not in query and len(query) < 250 and Path(query).is_file():
            content = Path(query).read_bytes()
            return content.decode(json.detect_encoding(content))
    except (OSError, UnicodeError) as error:
        raise QueryError(f"{query} cannot be read: {error}") from None
    if _NAME.fullmatch(query):
        what = f"{query!r} is no file, and no query of the library"
        raise not_found(what, near(query, querylib.library()), "`kg query --list` shows those.")
    return query


def _term(text: str, name: str, variable: str, value: str) -> str:
    """A parameter's value as an RDF term, of the type that the query's header or the variable's name gives it."""
    declared = re.search(_PARAMETER_TYPE.format(re.escape(name)), text, re.MULTILINE)
    declared = declared or (_GRLC_SUFFIX.search(variable) if variable != name else None)
    kind = declared[1] if declared else "iri" if value.startswith(("<", "urn:lineage-kg:")) else "string"
    try:
        if kind == "iri":
            return iri(value.removeprefix("<").removesuffix(">"))
        return literal(parse_moment(value) if kind == "dateTime" else int(value) if kind == "integer" else value)
    except ValueError:
        raise QueryError(f"the parameter {name} must be of the type {kind}, and {value!r} is not") from None


def run_query(store: Queryable, query: str, parameters: Mapping[str, str], *, compact: bool = False) -> QueryResult:
    """`compact` says that the store is in that form."""
    written = query_text(query, parameters)
    # On the first line, so that the lines in an error message are the user's own.
    unknown = (name for name in PREFIXES if not re.search(rf"(?im)^\s*PREFIX\s+{name}:", written))
    text = "".join(f"PREFIX {name}: <{PREFIXES[name]}> " for name in unknown) + written
    form, variables = _checked(text)
    warnings = unknown_terms(text) + (compact_warnings(text) if compact else ())
    try:
        if form is ox.QuerySolutions:
            rows = tuple(tuple(row[name] for name in variables) for row in store.select(text))
            return QueryResult(variables, rows, world=_header(written, "world") or None, warnings=warnings)
        if form is ox.QueryTriples:
            return QueryResult(triples=tuple(store.construct(text)), warnings=warnings)
        return QueryResult(boolean=store.ask(text), warnings=warnings)
    except RuntimeError as error:
        if is_damage(error):
            raise
        raise QueryError(f"the query failed: {error}") from None


def _form(text: str) -> tuple[type, tuple[str, ...]]:
    """Oxigraph's result must die on this thread, so it is kept out of frames that a traceback could hold on to."""
    trial = ox.Store().query(text)
    return type(trial), tuple(v.value for v in trial.variables) if isinstance(trial, ox.QuerySolutions) else ()


def _checked(text: str) -> tuple[type, tuple[str, ...]]:
    """The type and the variables of the query's answer. Raises QueryError for one that may not run.

    Oxigraph cannot turn SERVICE off, and another parser might read the text differently. So its own parser is
    given the query with that word misspelt throughout: only where the word is a keyword does that break the syntax.
    """
    spelt = _ESCAPED_LETTER.sub(lambda match: chr(int(match[1], 16)), text)
    harmless = _SERVICE.sub(lambda match: f"{match[0][:-1]}_", spelt)
    try:
        ox.Store().query(harmless)
        form = _form(text)
    except (SyntaxError, RuntimeError, UnicodeError) as error:
        if _SERVICE_CLAUSE.search(spelt):
            raise QueryError("SERVICE is refused: a query never causes a network request") from None
        problem = _malformed(harmless) if isinstance(error, SyntaxError) else f"malformed: {error}"
        forms = "It must be a SELECT, ASK, CONSTRUCT or DESCRIBE, with its prefixes declared"
        raise QueryError(f"the query is {problem}. {forms}; updates and LOAD are refused.") from None
    if split(spelt).names_graphs:
        # Some servers fetch the graph that it names, and the embedded index would answer from an empty one.
        raise QueryError("FROM is refused: a query asks the one lineage graph. With --endpoint, --graph names it.")
    return form


def _malformed(text: str) -> str:
    """Where the parser gave up. It tries a keyword by taking that many characters, so it can report a later line.

    Spaces at the end of each line keep it on the faulty one.
    """
    lines = text.rstrip().split("\n")
    said = _complaint("".join(line.rstrip("\r") + " " * _LONGEST_KEYWORD + "\n" for line in lines))
    # A variable that is bound twice is reported where its group ends.
    for bound in islice(_BOUND.finditer(text), _MOST_TRIED):
        if not _complaint(f"{text[: bound.end()]}_unused{text[bound.end() :]}"):
            number = text.count("\n", 0, bound.end()) + 1
            return f"malformed at line {number}, where it binds {bound[1]}, which is already in use"
    place = re.match(r"error at (\d+):(\d+)", said)
    if place and (number := int(place[1])) <= len(lines):
        prefix = re.search(r"([\w.-]*):[\w.-]*$", lines[number - 1][: int(place[2]) - 1])
        if prefix and "Prefix not found" in said:
            return f"malformed at line {number}, where the prefix {prefix[1]}: is not declared"
        return f"malformed at line {number}"
    brackets = Counter(token.word for token in tokenize(text))
    if brackets["{"] > brackets["}"] or brackets["("] > brackets[")"]:
        return f"malformed at line {len(lines)}, where it ends with a bracket still open"
    if "SELECT contains a variable that is unbound" in said:
        return "malformed: it selects a variable that it neither groups by nor aggregates"
    return "malformed: it ends too early, or its parts do not fit together"


def _complaint(text: str) -> str:
    try:
        ox.Store().query(text)
    except (SyntaxError, RuntimeError) as error:
        return str(error)
    return ""
