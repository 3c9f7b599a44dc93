"""Which places have an evidenced edge from outside their own table, directly or through that table's own edges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.codes import CaptureMethod
from kg.model.grouping import grouped, reachable
from kg.model.references import Endpoint
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.hops import Direction, Hop, Hops, Place, Sighting, read_history
from kg.questions.walk.order import END
from kg.questions.walk.steps import DATASETS, FIELDS
from kg.questions.walk.writes import Writes, all_ended_before


class _Wanted(NamedTuple):
    """A dataset or column that is to be covered: one snapshot of it, or any that was written by some time."""

    place: Place
    snapshot: str | None = None
    by: datetime | None = None


def _methods(hops: Iterable[Hop]) -> set[CaptureMethod]:
    return {hop.record.capture_method for hop in hops if isinstance(hop.record, LineageAssertion)}


class Covering:
    """An edge from a table to itself covers only as far as its source is covered."""

    def __init__(self, graph: Graph, hops: Hops, members: set[Endpoint]) -> None:
        self._graph = graph
        self._into: dict[Place, list[Hop]] = defaultdict(list)
        self._feeds: dict[_Wanted, list[tuple[Hop, _Wanted | None]]] = {}
        self._read_hops(hops, members)
        self._detailed = {end.dataset for end in members if end.snapshot}
        """The tables for which it can matter what each assertion read or made."""
        self._detailed |= {place.dataset for place, found in self._into.items() if any(map(self._is_own, found))}
        self._wanted = wanted = {end: _Wanted(Place(end.dataset, end.field_name), end.snapshot) for end in members}
        covered = self._covered(set(wanted.values()))
        self.methods: dict[Endpoint, set[CaptureMethod]] = {}
        """The capture methods of the edges that cover each covered member."""
        for end, goal in wanted.items():
            if methods := _methods(hop for hop, source in self._feeds[goal] if source is None or source in covered):
                self.methods[end] = methods
        self.only_from_itself = {end for end, goal in wanted.items() if self._feeds[goal] and goal not in covered}

    @cached_property
    def first_seen(self) -> dict[str, datetime]:
        """When each hop into the members' tables was first asserted. Their histories need not be read for it."""
        hops = [hop for found in self._into.values() for hop in found]
        first = {hop.iri: min(seen.ended for seen in hop.sightings) for hop in hops}
        for row in self._graph.rows("first-sightings", hop=[hop.iri for hop in hops if len(hop.sightings) < hop.seen]):
            first[row["hop"].value] = min(first[row["hop"].value], parse_time(row["occurred"].value))
        return first

    def covered_by(self, moment: datetime) -> int:
        """How many members the edges up to an event time cover."""
        goals = [goal._replace(by=moment) for goal in self._wanted.values()]
        covered = self._covered(set(goals))
        return sum(goal in covered for goal in goals)

    def _read_hops(self, hops: Hops, members: set[Endpoint]) -> None:
        """No grain stands in for another, and an edge covers a column only if it ends in that very column."""
        graph = self._graph
        for grains in (DATASETS, FIELDS):
            tables = {Place(end.dataset) for end in members if (grains is FIELDS) == bool(end.field_name)}
            for hop in hops.touching(tables, Direction.UP, grains):
                if hop.evidenced and (grains is FIELDS) == bool(hop.target.field_name):
                    self._into[Place(graph.preferred(hop.target.dataset), hop.target.field_name)].append(hop)

    def _is_own(self, hop: Hop) -> bool:
        return self._graph.preferred(hop.source.dataset) == self._graph.preferred(hop.target.dataset)

    def _covered(self, goals: set[_Wanted]) -> set[_Wanted]:
        fed_by: dict[_Wanted | None, list[_Wanted]] = defaultdict(list)

        def sources(some: set[_Wanted]) -> Iterator[_Wanted]:
            settled = {goal: self._settling(goal) for goal in some}
            self._read_history(goal for goal in some if not settled[goal] and goal.place.dataset in self._detailed)
            for goal in some:
                self._feeds[goal] = [(hop, None) for hop in settled[goal]] or list(self._feeding(goal))
                for _, source in self._feeds[goal]:
                    fed_by[source].append(goal)
                    yield from [source] if source else ()

        reachable(goals, sources)
        return reachable(fed_by[None], lambda some: [goal for source in some for goal in fed_by[source]])

    def _settling(self, goal: _Wanted) -> list[Hop]:
        """The hops from other tables that cover a goal, if its table's own edges can add nothing to them."""
        hops = self._into[goal.place] if goal.snapshot is None else []
        outside = [hop for hop in hops if not self._is_own(hop)]
        if goal.by:
            return [hop for hop in outside if self.first_seen[hop.iri] <= goal.by]
        return outside if _methods(outside) == _methods(hops) else []

    def _read_history(self, goals: Iterable[_Wanted]) -> None:
        for moment, same in grouped(goals, lambda goal: goal.by or END).items():
            hops = (hop for goal in same for hop in self._into[goal.place] if self._goes_by_time(hop, goal))
            read_history(self._graph, hops, before=all_ended_before(moment))

    def _goes_by_time(self, hop: Hop, goal: _Wanted) -> bool:
        """Whether it can matter which of a hop's assertions is taken."""
        between_columns = self._is_own(hop) and hop.source.field_name != goal.place.column
        return between_columns or goal.snapshot is not None or goal.by is not None

    def _feeding(self, goal: _Wanted) -> Iterator[tuple[Hop, _Wanted | None]]:
        """The hops into a place, each with what must be covered in turn. That is None for one from another table."""
        for hop in self._into[goal.place]:
            fitting = [
                seen
                for seen in hop.sightings
                if goal.snapshot in (None, seen.target_snapshot) and (goal.by is None or seen.begun <= goal.by)
            ]
            if self._is_own(hop):
                place = Place(goal.place.dataset, hop.source.field_name)
                if not self._goes_by_time(hop, goal):
                    # Any edge at all into the place covers it, so the history of this one need not be followed.
                    yield hop, goal
                else:
                    yield from ((hop, self._source(place, seen)) for seen in fitting)
            elif fitting or (goal.by and goal.snapshot is None and self.first_seen[hop.iri] <= goal.by):
                yield hop, None

    def _source(self, place: Place, seen: Sighting) -> _Wanted:
        """A read with no pin saw the last write before it."""
        if seen.source_snapshot is not None:
            return _Wanted(place, seen.source_snapshot)
        writes = self._graph.shared(Writes).successful_before(place.dataset, seen.ended)
        earlier = (write for write in writes if write.producer != seen.producer)
        latest = next((list(same) for _, same in groupby(earlier, key=lambda write: write.ended)), [])
        last = max(latest, key=lambda write: (write.statement or 0, write.snapshot or ""), default=None)
        return _Wanted(place, last.snapshot) if last and last.snapshot else _Wanted(place, by=seen.ended)
