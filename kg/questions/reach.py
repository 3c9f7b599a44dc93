"""What a trace found, before it is put into words."""

from collections import defaultdict
from dataclasses import dataclass, field

from kg.model.references import Endpoint
from kg.questions.walk.hops import Hop, Sighting, narrowed, read_history
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.timeline import Certainty, Timeline

_INFERRED = "inferred: the last write seen before a read with no pin"


@dataclass
class Reach:
    depths: dict[Endpoint, int] = field(default_factory=dict)
    evidenced: set[Endpoint] = field(default_factory=set)
    dead_ends: set[Endpoint] = field(default_factory=set)
    filtered: set[Endpoint] = field(default_factory=set)
    """Dead ends that only the question's options made."""
    links: list[tuple[Endpoint, Endpoint, Hop, str | None]] = field(default_factory=list)
    """The near end, the far end and the hop, with the inference that led to it if it took one."""
    truncated: bool = False


def by_names(timeline: Timeline, routes: Routes, *, evidenced_only: bool) -> Reach:
    """All that edges lead to. A place is evidenced where contents are shown to have gone."""
    sure = Paths(timeline, routes).evidenced().union(routes.starts)
    shown = {place for place in routes.depths if place in sure or not evidenced_only}
    steps = [step for step in routes.all_steps if step.near in shown and step.to in shown]
    filtered = (shown & routes.steps.keys()) - routes.dead_ends - {step.near for step in steps}
    return Reach(
        depths={place.at(): routes.depths[place] for place in shown},
        evidenced={place.at() for place in sure},
        dead_ends={place.at() for place in routes.dead_ends & shown},
        filtered={place.at() for place in filtered},
        links=[(step.near.at(), step.to.at(), step.hop, None) for step in steps],
        truncated=routes.truncated,
    )


def by_snapshot(timeline: Timeline, routes: Routes, snapshot: str, depth: int | None, *, evidenced_only: bool) -> Reach:
    """Only what one version of the start has to do with. Each snapshot on the way is a node of its own."""
    read_history(timeline.graph, (step.hop for step in routes.all_steps))
    timeline.read(place.dataset for place in routes.depths)
    paths = Paths(timeline, routes, least=Certainty.POSSIBLE, snapshot=snapshot)
    start = routes.starts[0].at(snapshot)
    reach = Reach({start: 0}, {start})
    onward: dict[Endpoint, dict[tuple[Endpoint, Hop], dict[Sighting, bool]]] = defaultdict(lambda: defaultdict(dict))
    for arrival in paths.find(lambda _: ()):
        far, sure = arrival.step.to.at(paths.snapshot_of(arrival)), arrival.certainty is Certainty.SURE
        links = onward[arrival.step.near.at(paths.snapshot_of(arrival.before))]
        reach.evidenced.update([far] if sure else ())
        if sure or not evidenced_only:
            pinned = links[far, arrival.step.hop]
            pinned[arrival.sighting] = pinned.get(arrival.sighting) or arrival.junction is Certainty.SURE
    queue = [start]
    for near in queue:
        if near not in onward:
            reach.dead_ends.add(near)
        elif reach.depths[near] == depth:
            reach.truncated |= bool(onward[near])
        else:
            for (far, hop), pinned in onward[near].items():
                inference = None if any(pinned.values()) else _INFERRED
                reach.links.append((near, far, narrowed(timeline.graph, hop, pinned), inference))
                if far not in reach.depths:
                    reach.depths[far] = reach.depths[near] + 1
                    queue.append(far)
    return reach
