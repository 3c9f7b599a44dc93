"""Where the contents of a logged write went, and which tables still hold them."""

from collections.abc import Iterator

from kg.model.codes import Effect
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.logs.unjoined import Logs, Unjoined
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.order import NOW, Certainty, Instant
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import ANY_GRAIN, FIELDS, steps_at
from kg.questions.walk.timeline import Contents, Read, Timeline
from kg.questions.walk.trails import Arrival


class Spread:
    """The paths from one write. Any that is possible counts: a flag too many is safer than one too few."""

    def __init__(self, timeline: Timeline, own: list[Contents], found: list[tuple[Paths, Arrival]]) -> None:
        self._timeline, self._own = timeline, own
        self._found = grouped(found, lambda each: each[1].step.to.dataset)
        self.dataset = own[0].write.dataset

    @property
    def datasets(self) -> list[DatasetReference]:
        """Its own table first."""
        others = (dataset for dataset, found in self._found.items() if found and dataset != self.dataset)
        return [self.dataset, *sorted(others, key=lambda dataset: (dataset.name, dataset.namespace))]

    def is_in(self, place: Place, look: Instant | None) -> bool:
        """Whether a table, or one of its columns, holds something of the write at a time, or else at any."""
        if place.dataset == self.dataset and any(self._lasts(c, look) for c in self._own if _meets(c.column, place)):
            return True
        arrivals = ((paths, a) for paths, a in self._found.get(place.dataset, ()) if _meets(a.step.to.column, place))
        return any(paths.held_at(arrival, look).certainty >= Certainty.POSSIBLE for paths, arrival in arrivals)

    def _lasts(self, contents: Contents, look: Instant | None) -> bool:
        return look is None or self._timeline.saw(contents, Read(look)).certainty >= Certainty.POSSIBLE

    @property
    def is_current(self) -> bool:
        """Whether what it did is still in its table, under whichever name that has now."""
        return any(self.is_in(Place(dataset), NOW) for dataset in {self.dataset, *self._later_names()})

    def _later_names(self) -> Iterator[DatasetReference]:
        for _, arrival in (each for found in self._found.values() for each in found):
            if all(step.transfer.write.effect is Effect.RENAME for step in arrival.path()):
                yield arrival.step.to.dataset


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
            own, found = self._logs.contents(unjoined), []
            for start, held in grouped(own, lambda contents: Place(contents.write.dataset, contents.column)).items():
                paths = Paths(self._timeline, self._from(start), least=Certainty.POSSIBLE, held={start: held})
                found += [(paths, arrival) for arrival in paths.every()]
            self._known[unjoined.record.id] = Spread(self._timeline, own, found)
        return self._known[unjoined.record.id]

    def _from(self, start: Place) -> Routes:
        if start not in self._routes:
            steps = steps_at(self._graph, self._hops, Direction.DOWN, FIELDS if start.column else ANY_GRAIN)
            self._routes[start] = Routes.explore(steps, [start])
        return self._routes[start]
