"""A graph in the RDF syntaxes. Each is written some subjects at a time, in an order that only the content decides."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any

import pyoxigraph as ox

from kg.exports.labels import labels
from kg.index import querylib
from kg.index.remote.address import GRAPH
from kg.index.stamp import STAMP, stamp
from kg.presentation.wording import printable
from kg.rdf.terms import PREFIXES, TYPE, Triple, prefix_lines, term, to_ntriples
from kg.sparql.protocol import Queryable

Prefixes = tuple[tuple[str, str], ...]
_PREFIXES: Prefixes = tuple(PREFIXES.items())
_PREFIXABLE = re.compile(r"<(.*[#/])([A-Za-z][A-Za-z0-9]*)>")
_BARE = re.compile(rf'"(0|-?[1-9][0-9]*)"\^\^{term("xsd:integer")}|"(true|false)"\^\^{term("xsd:boolean")}')
_LABELLED = tuple(f"<urn:lineage-kg:{kind}:" for kind in ("endpoint", "dataset", "run", "agent", "software"))
_COMMENTS_KEPT = 50_000
_STRING = ox.NamedNode(term("xsd:string")[1:-1])


def graph_parts(store: Queryable) -> Iterator[list[Triple]]:
    """All triples, sorted, and never a subject in two parts. The graph's stamp comes first."""
    yield sorted(querylib.triples(store, [STAMP])) or stamp()
    for subjects in querylib.parts(subject for subject in querylib.subjects(store) if subject != STAMP):
        yield sorted(querylib.triples(store, subjects))


def ntriples(store: Queryable) -> Iterator[str]:
    return map(to_ntriples, graph_parts(store))


def turtle(store: Queryable) -> Iterator[str]:
    yield prefix_lines(PREFIXES)
    yield from _commented(store)


def trig(store: Queryable) -> Iterator[str]:
    yield f"{prefix_lines(PREFIXES)}\n<{GRAPH}> {{\n"
    yield from _commented(store)
    yield "\n}\n"


def _commented(store: Queryable) -> Iterator[str]:
    comments: dict[str, str] = {}
    for triples in graph_parts(store):
        if len(comments) > _COMMENTS_KEPT:
            comments.clear()
        new = {o[1:-1] for _, _, o in triples if o.startswith(_LABELLED) and o not in comments}
        comments.update((f"<{iri}>", f"  # {printable(label)}") for iri, label in labels(store, new).items())
        yield blocks(triples, comments)


def blocks(triples: Iterable[Triple], comments: Mapping[str, str], prefixes: Prefixes = _PREFIXES) -> str:
    """Turtle with one value a line, so that a diff shows just what changed. `triples` are sorted."""
    lines = []
    for subject, group in groupby(triples, lambda triple: triple[0]):
        pairs = sorted(
            (p != TYPE, "a" if p == TYPE else _short(p, prefixes), _short(o, prefixes), o) for _, p, o in group
        )
        lines.append(f"\n{subject}\n")
        for place, (_, name, value, written) in enumerate(pairs):
            start = " " * 7 if place and pairs[place - 1][1] == name else f"    {name}"
            end = "." if place + 1 == len(pairs) else "," if pairs[place + 1][1] == name else ";"
            lines.append(f"{start} {value} {end}{comments.get(written, '')}\n")
    return "".join(lines)


@lru_cache(maxsize=4096)
def _short(text: str, prefixes: Prefixes = _PREFIXES) -> str:
    if text[0] == "<":
        match = _PREFIXABLE.fullmatch(text)
        return next((f"{prefix}:{match[2]}" for prefix, iri in prefixes if match and iri == match[1]), text)
    if text[-1] != ">":
        return text
    if match := _BARE.fullmatch(text):
        return match[1] or match[2]
    value, _, datatype = text.rpartition("^^")
    return f"{value}^^{_short(datatype, prefixes)}"


def jsonld(store: Queryable) -> Iterator[str]:
    """One node a line. The context is in the file, so no reader has to fetch one."""
    yield f'{{\n"@context": {json.dumps(PREFIXES, indent=2)},\n"@graph": ['
    separator = "\n"
    for triples in graph_parts(store):
        quads = ox.parse(to_ntriples(triples), ox.RdfFormat.N_TRIPLES)
        nodes = (_node(subject, group) for subject, group in groupby(quads, lambda quad: quad.subject))
        if text := ",\n".join(json.dumps(node, ensure_ascii=False) for node in nodes):
            yield separator + text
            separator = ",\n"
    yield "\n]\n}\n"


def _name(node: Any) -> str:
    return _short(str(node)).removeprefix("<").removesuffix(">")


def _node(subject: Any, quads: Iterable[ox.Quad]) -> dict[str, Any]:
    about: dict[str, list[Any]] = {}
    for _, predicate, value, _ in quads:
        if isinstance(value, ox.Literal):
            about.setdefault(_name(predicate), []).append(_value(value))
        elif str(predicate) == TYPE:
            about.setdefault("@type", []).append(_name(value))
        else:
            about.setdefault(_name(predicate), []).append({"@id": _name(value)})
    return {"@id": _name(subject)} | {name: v[0] if len(v) == 1 else v for name, v in sorted(about.items())}


def _value(value: ox.Literal) -> Any:
    """Numbers stay text: a JSON reader may round a long one."""
    if value.language:
        return {"@value": value.value, "@language": value.language}
    return value.value if value.datatype == _STRING else {"@value": value.value, "@type": _name(value.datatype)}
