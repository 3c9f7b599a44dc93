"""Where the contents of a logged write went, and which tables still hold them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TypeAlias

from kg.model.codes import Effect
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs, Unjoined
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.order import END, NOW, Certainty, Instant
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import ANY_GRAIN, FIELDS, steps_at
from kg.questions.walk.timeline import Contents, Read, Timeline
from kg.questions.walk.trails import Arrival

Sought: TypeAlias = tuple[Place, Instant | None]
"""A table, or one of its columns, at a time or else at any."""


class Spread:
    """The paths from one write. Any that is possible counts: a flag too many is safer than one too few."""

    def __init__(self, timeline: Timeline, own: list[Contents], searches: Sequence[Paths] = ()) -> None:
        self._timeline, self._own, self._searches = timeline, own, searches
        self.dataset = own[0].write.dataset

    @cached_property
    def _arrivals(self) -> list[Arrival]:
        """At least one in each table that it reached."""

        def unreached(paths: Paths, arrivals: list[Arrival]) -> Iterator[Place]:
            reached = {self.dataset, *(arrival.step.to.dataset for arrival in arrivals)}
            return (place for place in paths.routes.depths if place.dataset not in reached)

        return [arrival for paths in self._searches for arrival in paths.find(partial(unreached, paths))]

    @property
    def datasets(self) -> list[DatasetReference]:
        """Its own table first."""
        others = {arrival.step.to.dataset for arrival in self._arrivals} - {self.dataset}
        return [self.dataset, *sorted(others, key=lambda dataset: (dataset.name, dataset.namespace))]

    def is_in(self, place: Place, look: Instant | None) -> bool:
        return bool(self.among([(place, look)]))

    def among(self, sought: Iterable[Sought]) -> set[Sought]:
        """Those that hold something of the write."""
        # An edge that is only claimed holds at any time, and a path over it could otherwise lead into the past.
        before, own = self._timeline.order.before, self._own
        wanted = {(place, look) for place, look in sought if look is None or any(before(c.write, look) for c in own)}
        found = {(place, look) for place, look in wanted if place.dataset == self.dataset and self._lasts(place, look)}
        for paths in self._searches:
            found |= _brought(paths, wanted - found)
        return found

    def _lasts(self, place: Place, look: Instant | None) -> bool:
        own = (contents for contents in self._own if _meets(contents.column, place))
        return any(look is None or self._timeline.saw(c, Read(look)).certainty >= Certainty.POSSIBLE for c in own)

    @property
    def is_current(self) -> bool:
        """Whether what it did is still in its table, under whichever name that has now."""
        return bool(self.among((Place(dataset), NOW) for dataset in {self.dataset, *self._later_names()}))

    def _later_names(self) -> Iterator[DatasetReference]:
        # Any path shows that a table was reached, but here it must be the one by renames.
        was_renamed = self.dataset in self._timeline.graph.former_names
        for arrival in (a for paths in self._searches for a in paths.every()) if was_renamed else self._arrivals:
            if all(step.transfer.write.effect is Effect.RENAME for step in arrival.path()):
                yield arrival.step.to.dataset


def _brought(paths: Paths, sought: set[Sought]) -> set[Sought]:
    """Those that hold what some path brought. History is read only while one is in doubt."""
    ends = grouped({step.to for step in paths.routes.all_steps}, lambda place: place.dataset)
    goals = {each: [end for end in ends[each[0].dataset] if _meets(end.column, each[0])] for each in sought}
    found: set[Sought] = set()

    def unsettled(arrivals: list[Arrival]) -> set[Place]:
        at = grouped(arrivals, lambda arrival: arrival.step.to)
        for place, look in sought - found:
            there = (arrival for end in goals[place, look] for arrival in at[end])
            if any(paths.held_at(arrival, look).certainty >= Certainty.POSSIBLE for arrival in there):
                found.add((place, look))
        return {end for each in sought - found for end in goals[each]}

    if looks := [look for (_, look), own in goals.items() if own]:
        unsettled(paths.find(unsettled, max(looks, key=lambda look: look.ended if look else END)))
    return found


def _meets(column: str | None, place: Place) -> bool:
    return column is None or place.column is None or column.casefold() == place.column.casefold()


class Spreads:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._timeline, self._logs = graph, Timeline(graph), graph.shared(Logs)
        self._hops = CurrentHops(graph)
        self._routes: dict[Place, Routes] = {}
        self._known: dict[str, Spread] = {}

    def of(self, unjoined: Unjoined) -> Spread:
        if unjoined.record.id not in self._known:
            timeline, own = self._timeline, self._logs.contents(unjoined)
            held = grouped(own, lambda contents: Place(contents.write.dataset, contents.column))
            searches = [Paths(timeline, self._from(start), least=Certainty.POSSIBLE, held=held) for start in held]
            self._known[unjoined.record.id] = Spread(timeline, own, searches)
        return self._known[unjoined.record.id]

    def _from(self, start: Place) -> Routes:
        if start not in self._routes:
            steps = steps_at(self._graph, self._hops, Direction.DOWN, FIELDS if start.column else ANY_GRAIN)
            self._routes[start] = Routes.explore(steps, [start])
        return self._routes[start]
