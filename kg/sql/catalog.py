"""The tables that the caller knows, indexed so that a look-up does not depend on their number."""

from collections.abc import Iterable, Mapping, Sequence

from kg.sql.names import Name, best
from kg.sql.routines import InForce, Routine

Parts = tuple[str, ...]


class Catalog:
    def __init__(self, tables: Mapping[Parts, Sequence[str] | None] | None = None) -> None:
        self._columns: dict[Parts, tuple[str, ...] | None] = {}
        self._by_suffix: dict[Parts, list[Parts]] = {}
        self.in_force = InForce()
        """The routines that the database has."""
        for parts, columns in (tables or {}).items():
            self.add(parts, columns)

    def add(self, parts: Parts, columns: Iterable[str] | None = None) -> None:
        """Adds or replaces a table. Give all of its columns, in order, or None."""
        if parts not in self._columns:
            lowered = tuple(part.lower() for part in parts)
            for start in range(len(parts)):
                self._by_suffix.setdefault(lowered[start:], []).append(parts)
        self._columns[parts] = _top_level(tuple(columns or ())) or None

    def __contains__(self, parts: Parts) -> bool:
        return parts in self._columns

    def columns(self, parts: Parts) -> tuple[str, ...] | None:
        return self._columns.get(parts)

    def routines(self, name: str) -> tuple[Routine, ...]:
        """The routines whose names end in this word, and the triggers on tables whose names do. It is in lower case."""
        return self.in_force.named(name)

    def ending_in(self, names: Sequence[Name], database: Name | None = None) -> list[Parts]:
        """The tables whose names end in these, but for those in another database than the one given."""

        def fit(parts: Parts) -> int:
            if database and len(parts) > 2 and not database.fit(parts[0]):
                return 0
            fits = [name.fit(part) for name, part in zip(reversed(names), reversed(parts), strict=False)]
            return sum(fits) if all(fits) else 0

        return best(self._by_suffix.get(tuple(name.text.lower() for name in names), ()), fit)


def _top_level(columns: tuple[str, ...]) -> tuple[str, ...]:
    # BigQuery lists the fields of a struct beside it, and `select *` does not repeat them.
    known = set(columns)
    return tuple(column for column in columns if "." not in column or column.split(".")[0] not in known)
