"""Remembers analyses, so that SQL which runs every day is parsed once. `cache.py` keeps them between processes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from kg.sql import cache
from kg.sql.catalog import Catalog, Parts
from kg.sql.names import Name
from kg.sql.redact import redact_sql
from kg.sql.results import Analysis
from kg.sql.routines import Routine
from kg.sql.spelling import has_blanks, literal_digest

_Answers: TypeAlias = dict[tuple[str, tuple[Any, ...]], Any]
"""What the catalog answered, by the name of the method and its arguments."""
_CATALOGS_PER_SCRIPT = 4


class _Watched(Catalog):
    """Notes what an analysis asks. The analysis holds for every catalog that gives the same answers."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.answers: _Answers = {}

    def _ask(self, method: Callable[..., Any], *arguments: Any) -> Any:
        answer = self.answers[method.__name__, arguments] = method(self._catalog, *arguments)
        return answer

    def __contains__(self, parts: Parts) -> bool:
        return bool(self._ask(Catalog.__contains__, parts))

    def columns(self, parts: Parts) -> tuple[str, ...] | None:
        found: tuple[str, ...] | None = self._ask(Catalog.columns, parts)
        return found

    def routines(self, name: str) -> tuple[Routine, ...]:
        return tuple(self._ask(Catalog.routines, name))

    def ending_in(self, names: Sequence[Name], database: Name | None = None) -> list[Parts]:
        return list(self._ask(Catalog.ending_in, tuple(names), database))


@lru_cache(maxsize=8192)
def _earlier(*_: object) -> list[tuple[_Answers, Analysis]]:
    return []


def redacted(sql: str, dialect: str | None) -> str:
    """The same as `redact_sql`. Only a digest of the given text is kept."""
    kept, question = cache.current(), ("redaction", sql, dialect)
    if (text := kept.get(question)) is None:
        kept.put(question, text := redact_sql(sql, dialect))
    return str(text)


def literals(sql: str, without_them: str, dialect: str | None) -> str | None:
    """The same as `literal_digest`."""
    kept, question = cache.current(), ("literals", sql, dialect)
    if not has_blanks(without_them):
        return None
    if (digest := kept.get(question)) is None:
        kept.put(question, digest := literal_digest(sql, without_them, dialect))
    return str(digest)


def analysed(sql: str, dialect: str | None, catalog: Catalog, database: str | None, target: Parts | None) -> Analysis:
    kept, question = cache.current(), ("analysis", sql, dialect, database, target)
    stored = kept.get(question) or []
    if found := _holding(stored, catalog):
        return found[1]
    earlier = _earlier(*question)
    if not (found := _holding(earlier, catalog)):
        # sqlglot is slow to import, and many ingests hold no SQL.
        from kg.sql.analysis import analyse

        watched = _Watched(catalog)
        analysis = analyse(sql, dialect=dialect, catalog=watched, default_database=database, target=target)
        found = watched.answers, analysis
        earlier[:] = [found, *earlier][:_CATALOGS_PER_SCRIPT]
    kept.put(question, [found, *stored][:_CATALOGS_PER_SCRIPT])
    return found[1]


def _holding(known: list[tuple[_Answers, Analysis]], catalog: Catalog) -> tuple[_Answers, Analysis] | None:
    """The first analysis whose questions this catalog answers in the same way."""
    for answers, analysis in known:
        if all(getattr(Catalog, name)(catalog, *arguments) == answer for (name, arguments), answer in answers.items()):
            return answers, analysis
    return None
