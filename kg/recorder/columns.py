"""The caller's word on which columns feed which."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kg.errors import KgError
from kg.model.codes import Mode, Subtype
from kg.recorder.data import Data, Sighting
from kg.recorder.seal import several


@dataclass(frozen=True)
class Column:
    """A column of something that the attempt read, and how it was used."""

    data: Data
    name: str
    subtype: str | None = None
    """Such as `aggregation` or `filter`. Without one, its value flows."""
    masking: bool | None = None


class Feed(NamedTuple):
    source: tuple[str, str]
    column: Column
    target: str | None
    """None for the output as a whole."""

    def edge(self, source: Mapping[str, object], target: Mapping[str, object]) -> dict[str, object]:
        """With the keys of an edge in YAML."""
        subtype = Subtype(self.column.subtype or Subtype.UNSPECIFIED)
        usual = Mode.DIRECT if self.target else Mode.INDIRECT
        return {
            "source": {**source, "column": self.column.name},
            "target": {**target, "column": self.target},
            "method": "observed",
            "mode": usual if subtype is Subtype.UNSPECIFIED else subtype.mode,
            "subtype": subtype,
            "masking": None if self.column.masking is None else str(self.column.masking).lower(),
        }


def feeds_of(
    columns: Mapping[str | None, Column | str | Sequence[Column | str]],
    sources: Sequence[Sighting],
    named: Callable[[Data], Sighting],
) -> Iterator[Feed]:
    """A bare name is a column of the output's only source."""
    keys = {source.key for source in sources}
    for target, given in columns.items():
        for column in several(given):
            if isinstance(column, Column):
                key = named(column.data).key
            elif isinstance(column, str) and len(keys) == 1:
                [key] = keys
                column = Column(key[1], column)
            else:
                raise KgError(f"{column!r} does not say which source it is in. Write Column(data, name).")
            if key not in keys:
                raise KgError(f"{key[1]} has the column {column.name!r}, and is no source. Pass it to read() first.")
            if not column.name or target == "":
                raise KgError("a column needs a name. The key None stands for the output as a whole.")
            if column.subtype not in (None, *Subtype):
                raise KgError(f"subtype is {column.subtype!r}. Give one of: {', '.join(Subtype)}.")
            if target is None and column.subtype and Subtype(column.subtype).mode is Mode.DIRECT:
                raise KgError(f"the value of {column.name!r} needs a column to flow into. None is for what steers.")
            yield Feed(key, column, target)
