"""The base of all records.

A record's class is its RDF class, and a field `dependency_mode` is the property `lin:dependencyMode`.
A tuple is a set of values. A field that holds a record brings it along; one that holds an `Id` links to it.
"""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache, cached_property
from typing import Any, ClassVar, Self

from kg.model.digests import Id, mint
from kg.model.times import format_time

UNREPORTED = {"absent": "unreported"}
"""Field metadata: None is written out as an explicit unknown."""


@dataclass(frozen=True)
class Record:
    KIND: ClassVar[str]
    """The word in the record's IRI."""
    KEY: ClassVar[tuple[str, ...] | None] = None
    """The fields that identify the record. None: all of them."""

    @cached_property
    def iri(self) -> Id:
        return mint(self.KIND, [key_part(getattr(self, name)) for name in self.KEY or self._field_names()])

    @classmethod
    @cache
    def _field_names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    def named(self, iri: str) -> Self:
        """Give the record an IRI that was not computed from it."""
        vars(self)["iri"] = Id(iri)
        return self


@dataclass(frozen=True)
class Reference(Record):
    """A record that claims nothing by itself, and so stays when the records that mention it go."""


def key_part(value: Any) -> Any:
    """A field's value as plain JSON."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Record):
        return value.iri
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, tuple):
        return sorted((key_part(item) for item in value), key=str)
    return value.key() if hasattr(value, "key") else value
