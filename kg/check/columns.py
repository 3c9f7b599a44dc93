"""The columns that each table loses and gains, as far as the comparison has come."""

from collections import defaultdict
from collections.abc import Sequence

from kg.check.logic import Relation, table_relation
from kg.check.version import Version
from kg.model.references import DatasetReference


class ColumnChanges:
    def __init__(self, base: Version, head: Version) -> None:
        self._base, self._head = base, head
        self.lost: dict[DatasetReference, list[str]] = defaultdict(list)
        self.gained: dict[DatasetReference, list[str]] = defaultdict(list)
        self.respelled: dict[DatasetReference, list[tuple[str, str]]] = defaultdict(list)
        """The old and the new name of each column that changes only in case, where the engine tells the two apart."""
        self.changed: set[DatasetReference] = set()
        """With those whose columns only move."""
        self._named: dict[str, DatasetReference] = {}

    def note(self, dataset: DatasetReference, before: Sequence[str], after: Sequence[str], *, exact: bool) -> None:
        had, has = ({name.casefold(): name for name in names} for names in (before, after))
        self.lost[dataset] = [name for key, name in had.items() if key not in has]
        self.gained[dataset] = [name for key, name in has.items() if key not in had]
        respelled = [(name, has[key]) for key, name in had.items() if key in has and name not in after]
        self.respelled[dataset] = respelled if exact else []
        self.changed.update([dataset] if list(had) != list(has) or self.respelled[dataset] else ())

    def table(self, version: Version, parts: Sequence[str]) -> Relation:
        if (dataset := version.table(parts) or self._base.table(parts)) is None:
            return table_relation(".".join(parts).casefold(), None)
        self._named[dataset.name] = dataset
        return table_relation(
            dataset.name, version.columns(dataset), self.lost[dataset] if version is self._head else ()
        )

    def dataset(self, table: str) -> DatasetReference | None:
        """By the name that `table` gave its relation."""
        return self._named.get(table)

    def lacks(self, dataset: DatasetReference, column: str) -> bool:
        columns = self._head.columns(dataset)
        return column in self.lost[dataset] or (
            columns is not None and column.casefold() not in map(str.casefold, columns)
        )
