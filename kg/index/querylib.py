"""The SPARQL files in `queries/`, and the binding of their parameters.

A parameter is a block `VALUES ?name { UNDEF }`. Unbound, it matches everything, so each file is a
valid query as it stands. Binding puts RDF terms in the place of UNDEF; text is never pasted in.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from kg import resources
from kg.index.sorting import sorted_on_disk
from kg.model.references import Endpoint
from kg.rdf.decoding import Decoder
from kg.rdf.encoding import property_term
from kg.rdf.terms import TYPE, Triple
from kg.sparql.protocol import Queryable, Row

_PARAMETER = re.compile(r"VALUES\s+\?(\w+)\s*\{\s*UNDEF\s*\}")
_TERMS_PER_QUERY = 500
_ENDPOINT = f"urn:lineage-kg:{Endpoint.KIND}:"
_OF_AN_ENDPOINT = [name[1:-1] for name in (TYPE, *(property_term(field.name) for field in fields(Endpoint)))]
T = TypeVar("T")


class Term(str):
    """A value in N-Triples syntax, where `select` would otherwise take an IRI."""

    __slots__ = ()


@cache
def text(name: str) -> str:
    return (resources.folder("queries") / f"{name}.rq").read_text(encoding="utf-8")


def library() -> list[str]:
    """The names of the queries for users. Those in subfolders serve the commands."""
    return sorted(path.stem for path in resources.folder("queries").glob("*.rq"))


def parameters(query: str) -> list[str]:
    return list(dict.fromkeys(_PARAMETER.findall(query)))


@cache
def unbound(name: str) -> str:
    """A query without its parameters, which Oxigraph plans better than one whose parameters match everything."""
    return _PARAMETER.sub("", text(name))


@cache
def selected(name: str) -> tuple[str, ...]:
    """The variables that a query gives."""
    return tuple(re.findall(r"\?(\w+)", text(name).partition("\nSELECT ")[2].partition(" WHERE ")[0]))


def bind(query: str, terms: Mapping[str, Collection[str]]) -> str:
    """The query with parameters set to terms in N-Triples syntax."""

    def block(match: re.Match[str]) -> str:
        name = match[1]
        return f"VALUES ?{name} {{ {' '.join(terms[name])} }}" if name in terms else match[0]

    return _PARAMETER.sub(block, query)


def select(store: Queryable, name: str, /, **iris: Collection[str]) -> Iterator[Row]:
    """The rows of a query whose parameters are bound to IRIs. A long first list is sent in parts."""
    terms = {parameter: [v if type(v) is Term else f"<{v}>" for v in values] for parameter, values in iris.items()}
    return select_terms(store, name, **terms)


def select_terms(store: Queryable, name: str, /, **terms: Collection[str]) -> Iterator[Row]:
    """Like `select`, for any terms in N-Triples syntax."""
    if not terms:
        yield from store.select(text(name))
        return
    first = next(iter(terms))
    for part in parts(terms[first]):
        yield from store.select(bind(text(name), {**terms, first: part}))


def parts(items: Iterable[T], size: int = _TERMS_PER_QUERY) -> Iterator[list[T]]:
    remaining = iter(items)
    while part := list(islice(remaining, size)):
        yield part


def subjects(store: Queryable) -> Iterator[str]:
    """The IRI of every subject, sorted on disk so that memory use stays constant."""
    return sorted_on_disk(row["subject"].value for row in select(store, "exports/subjects"))


def triples(store: Queryable, subjects: Collection[str]) -> Iterator[Triple]:
    """All the triples of some subjects, the derived ones too."""
    for row in select(store, "exports/triples", subject=subjects):
        yield str(row["subject"]), str(row["property"]), str(row["value"])


def stated(store: Queryable, subjects: Collection[str], properties: Collection[str]) -> list[Triple]:
    """The triples with some subjects and properties, all in N-Triples syntax. Each pair is looked up."""
    rows = select_terms(store, "answers/properties", record=subjects, property=properties)
    return [(str(row["record"]), str(row["property"]), str(row["value"])) for row in rows]


def referrers(store: Queryable, values: Collection[str], properties: Collection[str]) -> set[str]:
    """The subjects that have one of some values under one of some properties, all in N-Triples syntax."""
    return {str(row["record"]) for row in select_terms(store, "answers/referrers", value=values, property=properties)}


def describe(store: Queryable, subjects: Collection[str]) -> Iterator[Any]:
    """The triples that records were encoded as, without the projection's, which pile up on endpoints."""
    for row in select(store, "answers/describe", record=subjects):
        yield row["record"], row["property"], row["value"]


def properties(store: Queryable, subjects: Iterable[str], wanted: tuple[str, ...]) -> Iterator[Any]:
    """Some triples of some subjects, in one pass over each. It suits the embedded index.

    Each row names its subject and its property by a number, since Oxigraph looks up the text of every other term.
    """
    names, of_names = _numbered_properties(wanted)
    for part in parts(subjects, 4 * _TERMS_PER_QUERY):
        records, of_records = _numbered(part)
        rows: Any = store.select(
            f"""SELECT ?r ?p ?value {{
                {{ SELECT ?r ?property ?value {{ VALUES (?record ?r) {{ {of_records} }} ?record ?property ?value }} }}
                VALUES (?property ?p) {{ {of_names} }}
            }}"""
        )
        yield from [(records[r.value], names[p.value], value) for r, p, value in rows]


class _Named(NamedTuple):
    """Stands in for a named node, which makes a new string each time that its value is asked for."""

    value: str

    def __str__(self) -> str:
        return f"<{self.value}>"


def _numbered(iris: Collection[str]) -> tuple[dict[str, _Named], str]:
    nodes = {str(number): _Named(iri) for number, iri in enumerate(iris)}
    return nodes, " ".join([f"(<{iri}> {number})" for number, iri in enumerate(iris)])


_numbered_properties = lru_cache(_numbered)


def fetch(store: Queryable, subjects: Collection[str]) -> Iterator[Any]:
    """What the decoder needs of some records. An endpoint's history, which is in its projection, is not scanned."""
    endpoints = {iri for iri in subjects if iri.startswith(_ENDPOINT)}
    for row in select(store, "answers/properties", record=endpoints, property=_OF_AN_ENDPOINT):
        yield row["record"], row["property"], row["value"]
    yield from describe(store, [iri for iri in subjects if iri not in endpoints])


def decoder(store: Queryable) -> Decoder:
    return Decoder(lambda subjects: fetch(store, subjects))
