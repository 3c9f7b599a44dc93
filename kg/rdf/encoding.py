"""Records as triples. Knowledge time is no part of them: the write path adds it."""

from collections.abc import Container, Iterable
from dataclasses import fields
from enum import StrEnum
from functools import cache, lru_cache
from typing import Any, cast

from kg.model.codes import Absence
from kg.model.digests import Id
from kg.model.manifests import Pin, PinItem
from kg.model.record import UNREPORTED, Record
from kg.model.references import Endpoint
from kg.rdf.ontology import code_term
from kg.rdf.terms import TYPE, Triple, literal, node, term


def class_term(kind: type[Record]) -> str:
    return term(f"lin:{kind.__name__}")


def property_term(field_name: str) -> str:
    first, *rest = field_name.split("_")
    return term(f"lin:{first}{''.join(word.title() for word in rest)}")


PIN_TERMS = {item: property_term(f"pinned_{item}") for item in PinItem}


@cache
def _layout(kind: Any) -> list[tuple[str, str, bool]]:
    return [(field.name, property_term(field.name), field.metadata == UNREPORTED) for field in fields(kind)]


def value_term(value: Any) -> str:
    if isinstance(value, Record):
        return node(value.iri)
    return node(value) if isinstance(value, Id) else _plain_term(value)


@lru_cache(maxsize=1024, typed=True)
def _plain_term(value: Any) -> str:
    return code_term(value) if isinstance(value, StrEnum) else literal(value)


def _values(record: Record) -> list[tuple[str, Any]]:
    pairs: list[tuple[str, Any]] = []
    for name, predicate, explicit in _layout(cast(Any, type(record))):
        value = getattr(record, name)
        if value is None:
            if explicit:
                pairs.append((predicate, Absence.UNREPORTED))
        elif isinstance(value, str):
            pairs.append((predicate, value))
        elif isinstance(value, tuple):
            pairs.extend((predicate, item) for item in value)
        elif isinstance(value, Pin):
            pairs.extend((PIN_TERMS[item], pinned) for item, pinned in value.entries)
        else:
            pairs.append((predicate, value))
    return pairs


def encode(records: Iterable[Record], besides: Container[str] = ()) -> list[tuple[Record, list[Triple]]]:
    """Each record, and each that it brings along, once, with its sorted triples.

    Two different records with one IRI both come out. Their triples then add up, and the shapes refuse that.
    An endpoint whose IRI is among `besides` is left out, but its dataset is not.
    """
    encoded = []
    seen: dict[Id, list[Record]] = {}
    pending = list(records)[::-1]
    while pending:
        record = pending.pop()
        if isinstance(record, Endpoint) and record.iri in besides:
            record = record.dataset
        namesakes = seen.setdefault(record.iri, [])
        if record in namesakes:
            continue
        namesakes.append(record)
        triples, brought = (_encode_shared if isinstance(record, Endpoint) else _encode)(record, record.iri)
        encoded.append((record, list(triples)))
        pending += brought
    return encoded


def triples_of(record: Record) -> list[Triple]:
    """A record's own triples, sorted."""
    return list((_encode_shared if isinstance(record, Endpoint) else _encode)(record, record.iri)[0])


def _encode(record: Record, iri: str) -> tuple[list[Triple], list[Record]]:
    subject, values = node(iri), _values(record)
    triples = {(subject, predicate, value_term(value)) for predicate, value in values}
    triples.add((subject, TYPE, class_term(type(record))))
    return sorted(triples), [value for _, value in values if isinstance(value, Record)]


_encode_shared = lru_cache(maxsize=2**16)(_encode)
