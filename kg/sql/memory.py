"""Remembers analyses, so that SQL which runs every day is parsed once."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from kg.sql.catalog import Catalog, Parts
from kg.sql.names import Name
from kg.sql.results import Analysis

_Answers: TypeAlias = dict[tuple[Callable[..., Any], tuple[Any, ...]], Any]
_CATALOGS_PER_SCRIPT = 4


class _Watched(Catalog):
    """Notes what an analysis asks. The analysis holds for every catalog that gives the same answers."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.answers: _Answers = {}

    def _ask(self, method: Callable[..., Any], *arguments: Any) -> Any:
        answer = self.answers[method, arguments] = method(self._catalog, *arguments)
        return answer

    def __contains__(self, parts: Parts) -> bool:
        return bool(self._ask(Catalog.__contains__, parts))

    def columns(self, parts: Parts) -> tuple[str, ...] | None:
        found: tuple[str, ...] | None = self._ask(Catalog.columns, parts)
        return found

    def ending_in(self, names: Sequence[Name], database: Name | None = None) -> list[Parts]:
        return list(self._ask(Catalog.ending_in, tuple(names), database))


@lru_cache(maxsize=8192)
def _earlier(*_: object) -> list[tuple[_Answers, Analysis]]:
    return []


def analysed(sql: str, dialect: str | None, catalog: Catalog, database: str | None, target: Parts | None) -> Analysis:
    earlier = _earlier(sql, dialect, database, target)
    for answers, analysis in earlier:
        if all(method(catalog, *arguments) == answer for (method, arguments), answer in answers.items()):
            return analysis
    # sqlglot is slow to import, and many ingests hold no SQL.
    from kg.sql.analysis import analyse

    watched = _Watched(catalog)
    analysis = analyse(sql, dialect=dialect, catalog=watched, default_database=database, target=target)
    earlier[:] = [(watched.answers, analysis), *earlier][:_CATALOGS_PER_SCRIPT]
    return analysis
