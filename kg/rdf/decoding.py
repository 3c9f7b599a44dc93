"""Triples as records: the inverse of `encoding`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import MISSING, fields
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import pyoxigraph as ox

from kg.model import assertions, datasets, definitions, logs, manifests, perimeters, references, runs, writes
from kg.model.codes import Absence
from kg.model.decisions import StandingDecision
from kg.model.digests import Id
from kg.model.edgesets import AssertionGroup, EdgeSet, SharedEdge
from kg.model.manifests import Pin, PinValue
from kg.model.record import UNREPORTED, Record, Reference
from kg.model.text import Text
from kg.model.times import parse_time
from kg.rdf.encoding import PIN_TERMS, class_term, property_term
from kg.rdf.ontology import code_term, codes
from kg.rdf.terms import LIN, PREFIXES, RECORDED_AT, TYPE

R = TypeVar("R", bound=Record)
Fetch = Callable[[Collection[str]], Iterable[Any]]
"""Gives the triples of some subjects, each as three pyoxigraph terms."""

RECORD_CLASSES: dict[str, type[Record]] = {
    class_term(kind)[1:-1]: kind
    for module in (assertions, datasets, definitions, logs, manifests, perimeters, references, runs, writes)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Record) and kind not in (Record, Reference, references.Columns)
} | {class_term(kind)[1:-1]: kind for kind in (AssertionGroup, EdgeSet, SharedEdge, StandingDecision)}
_XSD, _TYPE = PREFIXES["xsd"], TYPE[1:-1]
_READERS: dict[str, Callable[[str], Any]] = {
    f"{_XSD}boolean": lambda text: text in ("true", "1"),
    f"{_XSD}integer": int,
    f"{_XSD}dateTime": parse_time,
}


class _Slot(NamedTuple):
    name: str
    predicates: tuple[str, ...]
    shape: Any
    codes: dict[str, StrEnum | None]
    embeds: tuple[type[Record], ...]
    default: Any
    has_language: bool


def _leaves(hint: Any) -> list[Any]:
    return [leaf for part in get_args(hint) for leaf in _leaves(part)] or [hint]


@cache
def _slots(kind: Any) -> list[_Slot]:
    hints, slots = get_type_hints(kind), []
    for field in fields(kind):
        hint = hints[field.name]
        leaves = [leaf for leaf in _leaves(PinValue if hint is Pin else hint) if isinstance(leaf, type)]
        known: dict[str, StrEnum | None] = {}
        for scheme in reversed([leaf for leaf in leaves if issubclass(leaf, StrEnum)]):
            known |= {concept[1:-1]: code for concept, code in codes(scheme).items()}
        if field.metadata == UNREPORTED:
            known[code_term(Absence.UNREPORTED)[1:-1]] = None
        terms = PIN_TERMS.values() if hint is Pin else [property_term(field.name)]
        embeds = tuple(leaf for leaf in leaves if issubclass(leaf, Record))
        default = None if field.default is MISSING else field.default
        shape = Pin if hint is Pin else get_origin(hint)
        slots.append(_Slot(field.name, tuple(t[1:-1] for t in terms), shape, known, embeds, default, Text in leaves))
    return slots


@cache
def _embedding(kind: Any) -> list[str]:
    """The properties by which a record brings others along."""
    return [predicate for slot in _slots(kind) if slot.embeds for predicate in slot.predicates]


def _class_of(about: dict[str, list[Any]]) -> Any:
    for node in about.get(_TYPE, ()):
        if kind := RECORD_CLASSES.get(node.value):
            return kind
    return None


@cache
def decoded_properties(*kinds: Any) -> tuple[str, ...]:
    """The IRI of every property that some kinds of record are decoded from, or else any kind."""
    every: Iterable[Any] = RECORD_CLASSES.values()
    slots = (slot for kind in kinds or every for slot in _slots(kind))
    return tuple(sorted({_TYPE, *(name for slot in slots for name in slot.predicates)}))


@cache
def single_valued(kind: Any) -> set[str]:
    """The IRIs of the properties of which a kind of record takes one value."""
    return {name for slot in _slots(kind) if slot.shape not in (tuple, Pin) for name in slot.predicates}


class Decoder:
    """Reads records through `fetch`, a level of nesting at a time, and remembers them."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._about: dict[str, dict[str, list[Any]]] = {}
        self._classes: dict[str, Any] = {}
        self._records: dict[str, Record | None] = {}

    def know(self, records: Iterable[Record]) -> None:
        """Take these as read: they are on their way into the store."""
        self._records.update((record.iri, record) for record in records)

    def load(self, kind: type[R], iris: Iterable[str]) -> list[R]:
        """Those of the IRIs that are records of this kind, in the order given."""
        iris = list(iris)
        pending = self._unread(iris)
        while pending:
            about = self._about
            about.update((iri, defaultdict(list)) for iri in pending)
            for subject, predicate, value in self._fetch(pending):
                about[subject.value][predicate.value].append(value)
            self._classes.update((iri, _class_of(about[iri])) for iri in pending)
            pending = self._unread(iri for parent in pending for iri in self._embedded(parent))
        return [record for record in map(self._record, iris) if isinstance(record, kind)]

    def one(self, kind: type[R], iri: str) -> R | None:
        return next(iter(self.load(kind, [iri])), None)

    def recorded_at(self, iri: str) -> datetime | None:
        """The knowledge time of a record that was loaded."""
        return min((parse_time(t.value) for t in self._about[iri][RECORDED_AT[1:-1]]), default=None)

    def _unread(self, iris: Iterable[str]) -> set[str]:
        return {iri for iri in iris if iri not in self._records and iri not in self._about}

    def _embedded(self, iri: str) -> list[str]:
        kind, about = self._classes[iri], self._about[iri]
        nodes = (node for predicate in (_embedding(kind) if kind else ()) for node in about.get(predicate, ()))
        return [text for node in nodes if type(node) is ox.NamedNode and not (text := node.value).startswith(LIN)]

    def _record(self, iri: str) -> Record | None:
        if iri not in self._records:
            self._records[iri] = None
            if kind := self._classes.get(iri):
                # A frozen class sets its fields one by one, which takes as long as reading them.
                record = object.__new__(kind)
                vars(record).update(self._fields(kind, self._about[iri]))
                # Another catalog may have named the record in its own way.
                self._records[iri] = record.named(iri)
        return self._records[iri]

    def _fields(self, kind: Any, about: dict[str, list[Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        value = self._value
        for slot in _slots(kind):
            name, predicates, shape, _, _, default, _ = slot
            nodes = about.get(predicates[0])
            if shape is Pin:
                items = zip(PIN_TERMS, predicates, strict=True)
                found[name] = Pin.of({item: [value(slot, n) for n in about.get(p, ())] for item, p in items})
            elif shape is tuple:
                found[name] = tuple([value(slot, node) for node in sorted(nodes, key=str)]) if nodes else ()
            elif nodes:
                found[name] = value(slot, nodes[0] if len(nodes) == 1 else min(nodes, key=str))
            else:
                found[name] = default
        return found

    def _value(self, slot: _Slot, node: Any) -> Any:
        text = node.value
        if slot.has_language:
            return Text(text, getattr(node, "language", None) or "")
        if type(node) is ox.Literal:
            return _READERS.get(node.datatype.value, str)(text)
        if text in slot.codes:
            return slot.codes[text]
        if slot.embeds:
            record = self._records.get(text)
            if record is None and issubclass(self._classes.get(text) or object, slot.embeds):
                record = self._record(text)
            if isinstance(record, slot.embeds):
                return record
        return Id(text)
