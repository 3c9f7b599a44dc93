"""Where edges lead from some places, by names alone. One query serves a whole frontier."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import TypeAlias

from kg.model.grouping import reachable
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.steps import FIELDS, Step, Steps

Keep: TypeAlias = Callable[[list[Step]], Iterable[Step]]


@dataclass
class Routes:
    starts: list[Place]
    direction: Direction
    by_field: bool
    depths: dict[Place, int] = field(default_factory=dict)
    steps: dict[Place, list[Step]] = field(default_factory=dict)
    """The steps on from each place that was looked at."""
    dead_ends: set[Place] = field(default_factory=set)
    """Places from which no hop of their own leads elsewhere, before any filter."""
    truncated: bool = False

    @classmethod
    def explore(cls, steps: Steps, starts: Iterable[Place], *, depth: int | None = None, keep: Keep = list) -> "Routes":
        frontier = list(starts)
        routes = cls(frontier, steps.direction, steps.grains == FIELDS, dict.fromkeys(frontier, 0))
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
        """An edge from a place to itself says nothing of where it came from, nor one that steers a column's table."""
        steers = step.near.column and not step.across and not step.hop.near(self.direction).field_name
        return step.to != step.near and not steers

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
        back = Routes(list(goals), other, self.by_field)
        for step in self.all_steps:
            back.steps.setdefault(step.to, []).append(step._replace(near=step.to, to=step.near))
        back.steps = {place: back.steps.get(place, []) for place in back.reached(lambda _: True)}
        return back

    def shortest(self, goals: Collection[Place], usable: Callable[[Step], bool] = lambda _: True) -> list[Step]:
        """A route of at least one step from a start to a goal. Empty if there is none."""
        queue: list[tuple[Place, list[Step]]] = [(start, []) for start in self.starts]
        seen = set(self.starts)
        for place, route in queue:
            for step in filter(usable, self.steps.get(place, ())):
                if step.to in goals:
                    return [*route, step]
                if step.to not in seen:
                    seen.add(step.to)
                    queue.append((step.to, [*route, step]))
        return []
