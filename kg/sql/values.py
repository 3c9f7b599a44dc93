"""What an expression depends on, and how each further step changes that."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from kg.model.codes import DIRECT_SUBTYPES, Subtype
from kg.sql.results import UNSEEN, Table

SAME_NAME = "\0"
"""In the value of a wildcard: the source column that has the name which is asked for."""

_ROW_STEPS = (Subtype.JOIN, Subtype.FILTER, Subtype.GROUP_BY)
_STRUCT_DEPTH = 3


class Origin(NamedTuple):
    table: Table
    column: str | None  # None where only the table is known.
    subtype: Subtype = Subtype.IDENTITY
    masking: bool | None = False
    in_place: bool = False  # Read from the very row that the statement changes.
    copied: bool = False  # The value was not read from there, but a condition made it equal to one that was.


@dataclass(frozen=True)
class Value:
    origins: frozenset[Origin] = frozenset()
    tables: frozenset[Table] = frozenset()
    """Tables that take part, whether or not one of their columns does."""
    gaps: frozenset[str] = frozenset()
    """Gaps travel with the value, so that only those which reach a target are reported."""
    fields: tuple[tuple[str, "Value"], ...] = ()
    """The fields of a struct, or of the structs in an array, where the SQL itself built them."""

    def map(self, change: Callable[[Origin], Origin], *, keep_fields: bool = False) -> "Value":
        fields = self.fields if keep_fields else ()
        fields = tuple((name, value.map(change, keep_fields=True)) for name, value in fields)
        return Value(frozenset(map(change, self.origins)), self.tables, self.gaps, fields)

    def through(self, step: Subtype, masking: bool | None = False, *, keep_fields: bool = False) -> "Value":
        """This value after a step that it flows through. What was indirect stays so."""

        def change(origin: Origin) -> Origin:
            if origin.subtype not in DIRECT_SUBTYPES:
                return origin
            # What is masked stays so, whatever is done with it afterwards.
            masked = origin.masking if origin.masking or masking is False else masking
            return origin._replace(subtype=max(origin.subtype, step, key=DIRECT_SUBTYPES.index), masking=masked)

        return self.map(change, keep_fields=keep_fields)

    def steering(self, step: Subtype) -> "Value":
        """This value where it only picks, groups, orders or branches."""

        def change(origin: Origin) -> Origin:
            # The joins and filters of a subquery keep their kind, as those of a CTE do.
            kept = step in _ROW_STEPS and origin.subtype in _ROW_STEPS
            return origin._replace(subtype=origin.subtype if kept else step, masking=False)

        return self.without_copies().map(change)

    def as_copy(self) -> "Value":
        """What a column holds because it is equal to this value."""
        flowing = (o for o in self.origins if o.column and o.subtype in DIRECT_SUBTYPES and not o.in_place)
        return Value(frozenset(origin._replace(copied=True) for origin in flowing))

    def without_copies(self) -> "Value":
        return Value(frozenset(origin for origin in self.origins if not origin.copied), self.tables, self.gaps)

    def at(self, column: str | None) -> "Value":
        """A wildcard's value for one column, or for columns unknown."""
        if not self.fields and all(origin.column != SAME_NAME for origin in self.origins):
            return self
        return self.map(lambda o: o._replace(column=column) if o.column == SAME_NAME else o)

    def doubted(self, cause: str) -> "Value":
        """All that can be said where this is only one candidate: its tables may matter."""
        origins = frozenset(Origin(o.table, None, Subtype.UNSPECIFIED, None, o.in_place) for o in self.origins)
        return Value(origins, self.tables, self.gaps | {cause})

    @property
    def unseen(self) -> frozenset[str]:
        """Those of its gaps that stand for a function's code."""
        return frozenset(cause for cause in self.gaps if cause.endswith(UNSEEN))

    def shallow(self, depth: int = _STRUCT_DEPTH) -> "Value":
        fields = tuple((name, value.shallow(depth - 1)) for name, value in self.fields) if depth else ()
        return Value(self.origins, self.tables, self.gaps, fields)


CONSTANT = Value()


def unresolved(cause: str) -> Value:
    return Value(gaps=frozenset({cause}))


def combined(values: Iterable[Value]) -> Value:
    origins: set[Origin] = set()
    tables: set[Table] = set()
    gaps: set[str] = set()
    for value in values:
        origins |= value.origins
        tables |= value.tables
        gaps |= value.gaps
    return Value(frozenset(origins), frozenset(tables), frozenset(gaps))


def one_of(values: Iterable[Value]) -> Value:
    """A value that is any of these. Structs of the same size keep their fields apart."""
    choices = list(values)
    whole = combined(choices)
    structs = [value.fields for value in choices if value.fields]
    if len(set(map(len, structs))) != 1:
        return whole
    others = combined(value for value in choices if not value.fields).through(Subtype.TRANSFORMATION)
    fields = []
    for versions in zip(*structs, strict=True):
        # Some engines match fields by name and some by position, so a disagreement is left unresolved.
        value = one_of([others, *(inner for _, inner in versions)])
        names = {name for name, _ in versions} & {name for name, _ in structs[0]} - {""}
        fields.append((versions[0][0], value.doubted("structs differ in order") if len(names) > 1 else value))
    return Value(whole.origins, whole.tables, whole.gaps, tuple(fields))


def struct(fields: Iterable[tuple[str, Value]]) -> Value:
    parts = tuple(fields)
    whole = combined(value for _, value in parts).through(Subtype.TRANSFORMATION)
    return Value(whole.origins, whole.tables, whole.gaps, parts).shallow()


def blurred(value: Value, parts: Iterable[Value], *, builds: bool = False) -> Value:
    """A function's result, if it `builds` an object or a struct went in: its fields are not known apart."""
    if (builds or any(part.fields for part in parts)) and len(value.without_copies().origins) > 1:
        return Value(value.origins, value.tables, value.gaps, (("", value),))
    return value


def field_of(value: Value, name: str) -> Value:
    for field, inner in value.fields:
        if field.lower() == name.lower():
            return inner
    if value.fields:
        return value.doubted("a field of a struct cannot be told from the others")
    return value.through(Subtype.TRANSFORMATION)
