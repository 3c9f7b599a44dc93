"""A star that cannot be expanded still passes each column on under its own name."""

from collections.abc import Sequence
from functools import cached_property

from kg.check.logic import Relation, table_relation
from kg.check.statements import Logic, logic_of, names_in
from kg.check.version import Version
from kg.model.references import DatasetReference
from kg.sql.warehouse import Unresolved

_COMPARE_ROWS = frozenset({"distinct", "natural", "all"})


class Stars:
    """Those of one model."""

    def __init__(self, version: Version, dataset: DatasetReference) -> None:
        self._version, self._model = version, version.models[dataset]

    @cached_property
    def _logic(self) -> Logic:
        return logic_of(self._model, self._table, "")

    def _table(self, parts: Sequence[str]) -> Relation:
        found = self._version.table(parts)
        return table_relation(found.name if found else ".".join(parts), None)

    def explain(self, part: Unresolved, source: DatasetReference) -> bool:
        """Whether all that is unresolved of the source's columns is that a star takes them."""
        is_star = part.column is None and part.reason.startswith("*")
        return is_star and source.name in self._logic.shows and not self._logic.as_text

    def let_through(self, column: str) -> bool:
        return column.casefold() not in {*self._logic.left_out, *self._logic.columns}

    @cached_property
    def decide_rows(self) -> bool:
        """Whether the columns that they take may decide the rows too, as under DISTINCT."""
        return not _COMPARE_ROWS.isdisjoint(names_in(self._model.code, self._model.dialect))
