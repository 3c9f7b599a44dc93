"""Walks hops from a place, a frontier at a time, and finds which places an evidenced path reaches."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypeAlias

from kg.model.codes import Granularity
from kg.model.references import Endpoint
from kg.questions.graph import Graph
from kg.questions.hops import Direction, Hop, Hops, Place, Sighting, read_earliest, read_history

Keep: TypeAlias = Callable[[list[Hop]], Iterable[Hop]]
DATASETS, FIELDS, ANY_GRAIN = (Granularity.DATASET,), (Granularity.FIELD,), tuple(Granularity)


class Step(NamedTuple):
    hop: Hop
    to: Place


@dataclass
class Walk:
    start: Place
    direction: Direction
    depths: dict[Place, int] = field(default_factory=dict)
    steps: dict[Place, list[Step]] = field(default_factory=dict)
    """The steps on from each place that was looked at."""
    bare: set[Place] = field(default_factory=set)
    """Places with no hop of their own at this grain, before any filter."""
    truncated: bool = False

    @property
    def hops(self) -> list[Hop]:
        return list(dict.fromkeys(step.hop for steps in self.steps.values() for step in steps))

    def shortest(self, goal: Callable[[Place], bool], usable: Callable[[Hop], bool] = lambda _: True) -> list[Hop]:
        """A path of at least one hop to a goal, listed from the start. Empty if there is none."""
        came: dict[Place, tuple[Place, Hop]] = {}
        queue = [self.start]
        for place in queue:
            for hop, to in self.steps.get(place, ()):
                if usable(hop) and goal(to):
                    path = [hop]
                    while place != self.start:
                        place, earlier = came[place]
                        path.append(earlier)
                    return path[::-1]
                if usable(hop) and to not in came and to != self.start:
                    came[to] = place, hop
                    queue.append(to)
        return []


@dataclass
class Reach:
    """What a trace found, before it is put into words."""

    depths: dict[Endpoint, int] = field(default_factory=dict)
    evidenced: set[Endpoint] = field(default_factory=set)
    bare: set[Endpoint] = field(default_factory=set)
    filtered: set[Endpoint] = field(default_factory=set)
    """Dead ends that only the question's options made."""
    hops: dict[Hop, str | None] = field(default_factory=dict)
    """Each with the inference that led to it, if it took one."""
    links: set[tuple[Endpoint, Endpoint, str]] = field(default_factory=set)
    truncated: bool = False


def steps_from(
    graph: Graph, hops: Hops, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]
) -> dict[Place, list[Step]]:
    """At field grain a place is a column. At any other, or at several, it is a dataset."""
    by_field = tuple(grains) == FIELDS
    at: dict[Place, list[Step]] = defaultdict(list)
    anywhere: dict[Place, list[Step]] = defaultdict(list)
    for hop in sorted(hops.touching(places, direction, grains), key=lambda hop: (not hop.evidenced, hop.iri)):
        near, far = hop.near(direction), hop.far(direction)
        step = Step(hop, Place(graph.preferred(far.dataset), far.field_name if by_field else None))
        at[Place(graph.preferred(near.dataset), near.field_name)].append(step)
        anywhere[Place(graph.preferred(near.dataset))].append(step)
    # What steers a whole table bears on each of its columns.
    return {p: anywhere[p] if p.column is None else at[p] + at[Place(p.dataset)] for p in places}


def walk(
    graph: Graph,
    hops: Hops,
    start: Place,
    direction: Direction,
    grains: Sequence[Granularity],
    *,
    depth: int | None = None,
    keep: Keep = list,
) -> Walk:
    result = Walk(start, direction, {start: 0})
    frontier = [start]
    for level in count(1):
        if not frontier:
            break
        found = steps_from(graph, hops, frontier, direction, grains)
        kept = set(keep([step.hop for steps in found.values() for step in steps]))
        frontier = []
        for place, steps in found.items():
            if not any(place.column is None or hop.near(direction).field_name for hop, _ in steps):
                result.bare.add(place)
            steps = [step for step in steps if step.hop in kept]
            if depth is not None and level > depth:
                result.truncated |= bool(steps)
                continue
            result.steps[place] = steps
            for _, to in steps:
                if to not in result.depths:
                    result.depths[to] = level
                    frontier.append(to)
    return result


class Arrival(NamedTuple):
    """The last step of an evidenced path."""

    hop: Hop
    sighting: Sighting
    before: "Arrival | None"

    def path(self) -> list["Arrival"]:
        """Listed from the start of the walk."""
        steps: list[Arrival] = [self]
        while steps[-1].before is not None:
            steps.append(steps[-1].before)
        return steps[::-1]


def evidenced(graph: Graph, walked: Walk, goal: Callable[[Place], bool] = lambda _: True) -> dict[Place, Arrival]:
    """The places that an evidenced path reaches: hops that can have happened in that order, on agreeing snapshots.

    History is read only while a goal that evidenced hops lead to is still not reached.
    """
    hops = [hop for hop in walked.hops if hop.evidenced]
    wanted = {place for place in _connected(walked) if goal(place)}
    reached = _search(walked)
    for read_more in (read_earliest, read_history):
        if wanted <= reached.keys():
            break
        read_more(graph, hops)
        reached = _search(walked)
    return reached


def _connected(walked: Walk) -> set[Place]:
    seen: set[Place] = set()
    pending = [walked.start]
    while pending:
        new = {to for hop, to in walked.steps.get(pending.pop(), ()) if hop.evidenced} - seen
        seen |= new
        pending += new
    return seen


def _search(walked: Walk) -> dict[Place, Arrival]:
    """Best first, by the slack that a path leaves.

    Upstream, a write must have begun by the time that every later read had ended; the slack is that
    deadline. Downstream is the same with time reversed.
    """
    up = walked.direction is Direction.UP
    reached: dict[Place, Arrival] = {}
    settled: set[tuple[Place, str | None]] = set()
    ties = count()
    queue: list[tuple[float, int, Place, str | None, Arrival | None]] = [(-math.inf, 0, walked.start, None, None)]
    while queue:
        negated, _, place, pin, arrival = heapq.heappop(queue)
        if arrival:
            reached.setdefault(place, arrival)
        if (place, pin) in settled or (place, None) in settled:
            continue
        settled.add((place, pin))
        for hop, to in walked.steps.get(place, ()):
            for sighting in sorted(hop.sightings, key=lambda s: s.edge) if hop.evidenced else ():
                begun, ended = sighting.begun.timestamp(), sighting.ended.timestamp()
                first, last = (begun, ended) if up else (-ended, -begun)
                pins = sighting.target_snapshot, sighting.source_snapshot
                near, far = pins if up else pins[::-1]
                if first <= -negated and (pin is None or near in (None, pin)):
                    entry = (max(negated, -last), next(ties), to, far, Arrival(hop, sighting, arrival))
                    heapq.heappush(queue, entry)
    return reached
