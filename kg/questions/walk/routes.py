"""Where edges lead from some places, by names alone. One query serves a whole frontier."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypeAlias

from kg.model.codes import Granularity
from kg.model.grouping import reachable
from kg.questions.graph import Graph
from kg.questions.walk.hops import Direction, Hop, Hops, Place

DATASETS, FIELDS, ANY_GRAIN = (Granularity.DATASET,), (Granularity.FIELD,), tuple(Granularity)


class Step(NamedTuple):
    """A hop, between the two places that a walk crosses it from and to."""

    near: Place
    hop: Hop
    to: Place
    evidenced: bool


Keep: TypeAlias = Callable[[list[Step]], Iterable[Step]]


@dataclass(frozen=True)
class Steps:
    """The steps on from places. At field grain a place is a column. At any other, or at several, it is a dataset."""

    graph: Graph
    hops: Hops
    direction: Direction
    grains: Sequence[Granularity]

    def __call__(self, places: Collection[Place]) -> dict[Place, list[Step]]:
        preferred, direction, by_field = self.graph.preferred, self.direction, self.grains == FIELDS
        at: dict[Place, list[Hop]] = defaultdict(list)
        anywhere: dict[Place, list[Hop]] = defaultdict(list)
        for hop in sorted(self.hops.touching(places, direction, self.grains), key=lambda h: (not h.evidenced, h.iri)):
            near = hop.near(direction)
            at[Place(preferred(near.dataset), near.field_name)].append(hop)
            anywhere[Place(preferred(near.dataset))].append(hop)

        def step(place: Place, hop: Hop) -> Step:
            far = hop.far(direction)
            return Step(place, hop, Place(preferred(far.dataset), far.field_name if by_field else None), hop.evidenced)

        # An edge that steers a whole table bears on each of its columns.
        found = {p: anywhere[p] if p.column is None else at[p] + at[Place(p.dataset)] for p in places}
        return {place: [step(place, hop) for hop in hops] for place, hops in found.items()}


@dataclass
class Routes:
    starts: list[Place]
    direction: Direction
    depths: dict[Place, int] = field(default_factory=dict)
    steps: dict[Place, list[Step]] = field(default_factory=dict)
    """The steps on from each place that was looked at."""
    dead_ends: set[Place] = field(default_factory=set)
    """Places with no hop of their own, before any filter."""
    truncated: bool = False

    @classmethod
    def explore(cls, steps: Steps, starts: Iterable[Place], *, depth: int | None = None, keep: Keep = list) -> "Routes":
        frontier = list(starts)
        routes = cls(frontier, steps.direction, dict.fromkeys(frontier, 0))
        for level in count(1):
            if not frontier:
                break
            found = steps(frontier)
            kept = list(keep([step for onward in found.values() for step in onward]))
            routes.dead_ends.update(place for place, onward in found.items() if not any(map(routes._is_own, onward)))
            if depth is not None and level > depth:
                routes.truncated = bool(kept)
                break
            routes.steps.update((place, []) for place in frontier)
            for step in kept:
                routes.steps[step.near].append(step)
            frontier = list(dict.fromkeys(step.to for step in kept if step.to not in routes.depths))
            routes.depths.update(dict.fromkeys(frontier, level))
        return routes

    def _is_own(self, step: Step) -> bool:
        return step.near.column is None or step.hop.near(self.direction).field_name is not None

    @property
    def all_steps(self) -> list[Step]:
        return [step for steps in self.steps.values() for step in steps]

    def reached(self, usable: Callable[[Step], bool], starts: Iterable[Place] | None = None) -> set[Place]:
        """The starts, and the places that usable steps lead to."""
        return reachable(
            self.starts if starts is None else starts,
            lambda places: (step.to for place in places for step in self.steps.get(place, ()) if usable(step)),
        )

    def back_from(self, goals: Iterable[Place]) -> "Routes":
        """The routes that end at the goals, turned around."""
        other = Direction.DOWN if self.direction is Direction.UP else Direction.UP
        back = Routes(list(goals), other)
        for step in self.all_steps:
            back.steps.setdefault(step.to, []).append(step._replace(near=step.to, to=step.near))
        back.steps = {place: back.steps.get(place, []) for place in back.reached(lambda _: True)}
        return back

    def shortest(self, goal: Place, usable: Callable[[Step], bool] = lambda _: True) -> list[Step]:
        """A route of at least one step from a start to the goal. Empty if there is none."""
        queue: list[tuple[Place, list[Step]]] = [(start, []) for start in self.starts]
        seen = set(self.starts)
        for place, route in queue:
            for step in filter(usable, self.steps.get(place, ())):
                if step.to == goal:
                    return [*route, step]
                if step.to not in seen:
                    seen.add(step.to)
                    queue.append((step.to, [*route, step]))
        return []
