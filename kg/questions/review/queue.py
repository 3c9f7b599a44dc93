"""Puts the items in order, and sorts them by owner."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from kg.errors import KgError
from kg.model.grouping import grouped, reachable
from kg.model.perimeters import Perimeter
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.questions.exposures import exposures_of
from kg.questions.gap_finder import current_perimeters
from kg.questions.graph import Graph
from kg.questions.logs.listing import unexplained
from kg.questions.owners import owners_now
from kg.questions.review.edges import OpenEdges
from kg.questions.review.estate import alias_candidates, overdue_gaps, quiet_pipelines
from kg.questions.review.items import Item, Kind
from kg.questions.review.writes import unexplained_items
from kg.questions.trend import CoverageTrend, coverage_trend


@dataclass(frozen=True)
class OwnersShare(Result):
    owners: tuple[str, ...]
    """Names and addresses. Empty for what nobody owns."""
    counts: dict[Kind, int]


@dataclass(frozen=True)
class Review(Result):
    items: tuple[Item, ...]
    """What matters most comes first."""
    counts: dict[Kind, int]
    by_owner: tuple[OwnersShare, ...]
    """In the order of each one's first item."""
    coverage: tuple[CoverageTrend, ...]
    """Of each perimeter that has a denominator and is not for one run, with its trend."""
    notes: tuple[str, ...]
    """What an empty list would not mean."""


def review(graph: Graph, today: datetime, owner: str | None = None, kind: str | None = None) -> Review:
    if kind is not None and kind not in list(Kind):
        raise KgError(f"there is no kind {kind!r}. There are: {', '.join(Kind)}")
    estate, logged = _Estate(graph), unexplained(graph, None, None, None, explained=False)
    found = [
        *unexplained_items(graph, logged),
        *OpenEdges(graph).items(),
        *overdue_gaps(graph, today),
        *quiet_pipelines(graph, today),
        *alias_candidates(graph),
    ]
    items = sorted(estate.weighed(item for item in found if kind in (None, item.kind)), key=_rank)
    notes = [] if logged.watched else ["No log is watched, so a write outside a pipeline would not show here."]
    if owner is not None:
        notes += _about_the_filter(owner, items, estate.owner_names.union(*(item.owners for item in found)))
        items = [item for item in items if _is_named(owner, item.owners)]
    shares = (OwnersShare(names, _counts(own)) for names, own in grouped(items, lambda item: item.owners).items())
    measured = (p for p in current_perimeters(graph) if not (isinstance(p, Perimeter) and p.scope_run))
    figures = (coverage_trend(graph, perimeter.id, None, today) for perimeter in measured if perimeter.denominator)
    return Review(tuple(items), _counts(items), tuple(shares), tuple(figures), tuple(notes))


def _is_named(text: str, owners: Iterable[str]) -> bool:
    return any(text.strip().casefold() in owner.casefold() for owner in owners)


def _about_the_filter(owner: str, items: list[Item], known: set[str]) -> Iterator[str]:
    if not _is_named(owner, known):
        yield f"No owner's name or address has {owner!r} in it. Known: {', '.join(sorted(known)[:20]) or 'none'}."
    if unowned := sum(not item.owners for item in items):
        yield f"Items that have no owner are left out: {unowned}."


def _counts(items: Iterable[Item]) -> dict[Kind, int]:
    counted = Counter(item.kind for item in items)
    return {kind: counted[kind] for kind in Kind if counted[kind]}


def _rank(item: Item) -> tuple[object, ...]:
    reach = -len(item.exposures), -item.downstream
    return item.urgency < 0, list(Kind).index(item.kind), -item.urgency, *reach, item.summary


class _Estate:
    """The edges between whole tables, with the tables' owners and exposures."""

    def __init__(self, graph: Graph) -> None:
        datasets = {graph.preferred(dataset) for dataset in graph.datasets()}
        names, self._graph = graph.by_iri(datasets), graph
        rows = ((row["source"].value, row["target"].value) for row in graph.rows("feeders", target=names))
        links = {(names[source].iri, names[target].iri) for source, target in rows if source in names}
        self._onward = grouped(links, lambda link: link[0])
        self._owners, self._exposures = owners_now(graph, datasets), exposures_of(graph, datasets)
        self.owner_names = {name for owners in self._owners.values() for name in owners}

    def weighed(self, items: Iterable[Item]) -> Iterator[Item]:
        for tables, same in grouped(items, lambda item: tuple(map(self._graph.preferred, item.touches))).items():
            own = {table.iri for table in tables}
            reached = reachable(own, lambda some: (to for iri in some for _, to in self._onward.get(iri, ())))
            used = {e.name for e, through in self._exposures.items() if any(d.iri in reached for d in through)}
            for item in same:
                owners, below = item.owners or self._owners_of(tables), len(reached - own)
                yield replace(item, owners=owners, downstream=below, exposures=tuple(sorted(used)))

    def _owners_of(self, tables: Iterable[DatasetReference]) -> tuple[str, ...]:
        return tuple(sorted({name for table in tables for name in self._owners.get(table, ())}))
