"""What a trace found, before it is put into words."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from kg.model.references import Endpoint
from kg.questions.assumptions import assumptions
from kg.questions.walk.hops import Direction, Place, Sighting, narrowed
from kg.questions.walk.order import Certainty, Instant
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import Step
from kg.questions.walk.timeline import Read, Timeline
from kg.questions.walk.trails import Arrival

INFERRED = "inferred: the last write seen before a read with no pin"


class Crossing(NamedTuple):
    near: Endpoint
    far: Endpoint
    step: Step
    note: str | None = None
    """How the two ends are tied to the edge, where that is not plain."""


@dataclass
class Reach:
    depths: dict[Endpoint, int] = field(default_factory=dict)
    evidenced: set[Endpoint] = field(default_factory=set)
    dead_ends: set[Endpoint] = field(default_factory=set)
    filtered: set[Endpoint] = field(default_factory=set)
    """Dead ends that only the question's options made."""
    passed: set[Endpoint] = field(default_factory=set)
    """Tables that held the start's contents before the time asked about, and no longer do."""
    crossings: list[Crossing] = field(default_factory=list)
    truncated: bool = False
    assumptions: tuple[str, ...] = ()


def by_names(timeline: Timeline, routes: Routes, *, evidenced_only: bool) -> Reach:
    """All that edges lead to, at any time. A place is evidenced where contents are shown to have gone."""
    paths = Paths(timeline, routes)
    arrivals = paths.evidenced()
    sure = {*arrivals, *routes.starts}
    shown = {place for place in routes.depths if place in sure or not evidenced_only}
    steps = [step for step in routes.all_steps if step.near in shown and step.to in shown]
    filtered = (shown & routes.steps.keys()) - routes.dead_ends - {step.near for step in steps}
    return Reach(
        depths={place.at(): routes.depths[place] for place in shown},
        evidenced={place.at() for place in sure},
        dead_ends={place.at() for place in routes.dead_ends & shown},
        filtered={place.at() for place in filtered},
        crossings=[Crossing(step.near.at(), step.to.at(), step) for step in steps],
        truncated=routes.truncated,
        assumptions=assumptions(paths, arrivals.values()),
    )


def by_contents(timeline: Timeline, routes: Routes, start: Read, depth: int | None, *, evidenced_only: bool) -> Reach:
    """Only what has to do with one snapshot of the start, or with the contents at one time."""
    down = routes.direction is Direction.DOWN
    look = start.span if down and isinstance(start.span, Instant) else None
    paths = Paths(timeline, routes, least=Certainty.POSSIBLE, start=start)

    def end(place: Place, arrival: Arrival | None) -> Endpoint:
        return place.at(paths.snapshot_of(arrival) if timeline.by_snapshot else None)

    graded = paths.graded(look)
    least = Certainty.SURE if evidenced_only else Certainty.POSSIBLE
    shown = {id(arrival) for arrival, certainty in graded if certainty >= least}
    origin = end(routes.starts[0], None)
    reach = Reach({origin: 0}, {origin})
    onward: dict[Endpoint, dict[Crossing, dict[Sighting, bool]]] = defaultdict(lambda: defaultdict(dict))
    for arrival, certainty in graded:
        far, before, passed = end(arrival.step.to, arrival), arrival.before, arrival.step.near
        reach.evidenced.update([far] if certainty is Certainty.SURE else ())
        # Contents may have come through a table that no longer holds them. That table is no node of the answer.
        while look and before and id(before) not in shown:
            before = before.before
        crossings = onward[end(before.step.to if before else routes.starts[0], before)]
        if id(arrival) in shown:
            note = None if before is arrival.before else f"by way of {passed.dataset.name}, which no longer holds it"
            pinned = crossings[Crossing(origin, far, arrival.step, note)]
            sighting = arrival.transfer.sighting
            pinned[sighting] = pinned.get(sighting) or arrival.junction.certainty is Certainty.SURE
    queue = [origin]
    for near in queue:
        if not any(crossing.far != near for crossing in onward[near]):
            bare = Place(near.dataset, near.field_name) in routes.dead_ends or start.span is None
            (reach.dead_ends if bare else reach.filtered).add(near)
        if reach.depths[near] == depth:
            reach.truncated |= bool(onward[near])
            continue
        for (_, far, step, note), pinned in onward[near].items():
            inferred = timeline.by_snapshot and not any(pinned.values())
            step = step._replace(hop=narrowed(timeline.graph, step.hop, pinned))
            reach.crossings.append(Crossing(near, far, step, INFERRED if inferred else note))
            if far not in reach.depths:
                reach.depths[far] = reach.depths[near] + 1
                queue.append(far)
    if look:
        earlier = {a.step.to.dataset for a, _ in graded if a.transfer.write.begun <= look.ended}
        reach.passed = {dataset.at() for dataset in earlier - {end.dataset for end in reach.depths}}
        reach.passed -= {a.step.to.dataset.at() for a, _ in graded if id(a) in shown}
    surest = {end(a.step.to, a): a for a, certainty in reversed(graded) if certainty is Certainty.SURE}
    reach.assumptions = assumptions(paths, surest.values(), look)
    return reach
