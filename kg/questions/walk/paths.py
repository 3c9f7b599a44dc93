"""Where contents went along routes. A path is a chain of assertions in which each read what the one before wrote."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from kg.questions.walk.hops import Direction, Place, Sighting, read_history
from kg.questions.walk.routes import Routes, Step
from kg.questions.walk.timeline import Certainty, Timeline


class Arrival(NamedTuple):
    """The last step of a path."""

    step: Step
    sighting: Sighting
    certainty: Certainty
    junction: Certainty
    """How sure it is that this step follows the one before, whatever the rest of the path is."""
    before: "Arrival | None"

    def path(self) -> list["Arrival"]:
        """Listed from the start of the walk."""
        steps: list[Arrival] = [self]
        while steps[-1].before is not None:
            steps.append(steps[-1].before)
        return steps[::-1]


class Paths:
    """The paths from the starts of some routes, the sure ones first, and among them the shortest."""

    def __init__(
        self,
        timeline: Timeline,
        routes: Routes,
        *,
        least: Certainty = Certainty.SURE,
        snapshot: str | None = None,
        first: Callable[[Step], bool] = lambda _: True,
    ) -> None:
        """`least` is the weakest path wanted. `first` tells the steps with which a path may begin."""
        self._timeline, self._routes, self._least, self._first = timeline, routes, least, first
        self._snapshot, self._up = snapshot, routes.direction is Direction.UP

    def find(self, unsettled: Callable[[list[Arrival]], Iterable[Place]]) -> list[Arrival]:
        """Most questions are settled by each hop's latest assertion. History is read on the way to the other places."""
        arrivals = self._search()
        steps = self._routes.back_from(unsettled(arrivals)).all_steps
        hops = (step.hop for step in steps if step.evidenced or self._least < Certainty.SURE)
        return self._search() if read_history(self._timeline.graph, hops) else arrivals

    def evidenced(self) -> set[Place]:
        """The places that an evidenced path reaches."""
        connected = self._routes.reached(lambda step: step.evidenced)
        wanted = {step.to for step in self._routes.all_steps if step.evidenced and step.near in connected}
        return {arrival.step.to for arrival in self.find(lambda found: wanted - {a.step.to for a in found})}

    def junction(self, place: Place, arrival: Arrival | None, onward: Sighting) -> Certainty:
        """Whether a path that has arrived at a place goes on by an assertion. Without an arrival, it starts there."""
        came = arrival.sighting if arrival else self._snapshot
        if came is None:
            return Certainty.SURE
        return self._timeline.saw(place.dataset, *((onward, came) if self._up else (came, onward)))

    def snapshot_of(self, arrival: Arrival | None) -> str | None:
        if arrival is None:
            return self._snapshot
        return arrival.sighting.source_snapshot if self._up else arrival.sighting.target_snapshot

    def _search(self) -> list[Arrival]:
        found: dict[Certainty, list[Arrival]] = {level: [] for level in reversed(Certainty) if level >= self._least}
        untried: dict[tuple[Step, str | None], dict[Sighting, Certainty]] = {}

        def go_on(place: Place, arrival: Arrival | None, certainty: Certainty) -> None:
            for step in self._routes.steps.get(place, ()):
                best = min(certainty, Certainty.SURE if step.evidenced else Certainty.POSSIBLE)
                if best < self._least or not (arrival or self._first(step)):
                    continue
                # A walk by snapshot shows each snapshot's own edges, so it crosses an assertion once from each.
                key = step, self.snapshot_of(arrival) if self._timeline.by_snapshot else None
                if key not in untried:
                    latest_first = sorted(step.hop.sightings, key=lambda s: (s.ended, s.edge), reverse=True)
                    untried[key] = dict.fromkeys(latest_first, Certainty.NO)
                for sighting, crossed in list(untried[key].items()):
                    junction = self.junction(place, arrival, sighting)
                    if (level := min(best, junction)) > crossed and level >= self._least:
                        found[level].append(Arrival(step, sighting, level, junction, arrival))
                        untried[key][sighting] = crossed = level
                    if crossed >= best:
                        del untried[key][sighting]

        for start in self._routes.starts:
            go_on(start, None, Certainty.SURE)
        for certainty, arrivals in found.items():
            for arrival in arrivals:
                go_on(arrival.step.to, arrival, certainty)
        return [arrival for arrivals in found.values() for arrival in arrivals]
