"""How much of each hop's history a search reads: only the assertions that can carry on the path it has come by."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice, takewhile

from kg.index.series import Series
from kg.model.grouping import grouped
from kg.questions.walk.hops import Direction, Hop, Place, Sighting, read_history, sighting_times
from kg.questions.walk.order import BEGINNING, END, Certainty
from kg.questions.walk.steps import Step
from kg.questions.walk.timeline import ALWAYS, Timeline, Window
from kg.questions.walk.writes import FEW_PERIODS, all_ended_before

_OUT_OF_USE = 8
"""An edge counts as out of use when so many writes of its table have followed its last assertion."""


def out_of_use_since(timeline: Timeline, hop: Hop) -> Sighting | None:
    """Its last assertion, if it is out of use."""
    if not hop.sightings:
        return None
    last = max(hop.sightings, key=lambda sighting: (sighting.ended, sighting.begun))
    writes = timeline.writes.backwards(timeline.graph.preferred(hop.target.dataset), last.ended)
    later = takewhile(lambda write: write.ended >= last.ended, writes)
    return last if any(islice(later, _OUT_OF_USE, None)) else None


class Lookback:
    def __init__(
        self,
        timeline: Timeline,
        direction: Direction,
        least: Certainty,
        steps: Sequence[Step],
        goals: Collection[Place],
        end: datetime,
    ) -> None:
        """`steps` are those on the way to the goals. Other steps' hops are left as they are, as is work after `end`."""
        self._end = end
        self._timeline, self._up, self._least = timeline, direction is Direction.UP, least
        self._steps, graph = set(steps), timeline.graph
        self._views = graph.having(Series.VIEWS, (step.hop.target.dataset for step in steps))
        self._floors = self._earliest_arrivals(steps, goals) if self._up and least is Certainty.SURE else {}
        self.stretch: int | None = None
        """How far back this try goes: a step of `Writes.stretch`, or None for all."""
        self.held_back = False
        """Whether the stretch kept some assertions from being read."""
        self._periods: dict[Hop, set[Window]] = defaultdict(set)

    def read(self, steps: Iterable[Step], since: datetime, until: datetime) -> None:
        """Read what can take a path on by these steps, where no read sees its contents but between two times."""
        hops: dict[tuple[datetime, datetime], list[Hop]] = defaultdict(list)
        until = min(until, self._end)
        for step in steps if since <= self._end else ():
            if step in self._steps and len(step.hop.sightings) < step.hop.seen:
                period = self._needed(step, since, until)
                if period not in self._periods[step.hop]:
                    self._periods[step.hop].add(period)
                    hops[period].append(step.hop)
        for period, same in hops.items():
            if read_history(self._timeline.graph, same, *period):
                self._timeline.writes.read_for(same)

    def read_around_old_edges(self) -> None:
        """A path through an edge that is out of use is most likely made of the assertions just before and after it.

        Those are read first. It spares the search a way back through all the history since.
        """
        graph = self._timeline.graph
        steps = [step for step in self._steps if step.evidenced]
        flows = [(step.to, step.hop, step.near) if self._up else (step.near, step.hop, step.to) for step in steps]
        flows.sort(key=lambda flow: flow[1].iri)
        later = grouped(flows, lambda flow: flow[0])
        earlier = grouped(((target, hop, source) for source, hop, target in flows), lambda flow: flow[0])
        done: set[tuple[Place, datetime, bool]] = set()

        def follow(place: Place, moment: datetime, *, forward: bool) -> None:
            """From each place to the next, by the first assertion after the moment, or else the last before it."""
            queue, seen = [(place, moment)], {place}
            for place, moment in queue:
                if (place, moment, forward) in done:
                    continue
                done.add((place, moment, forward))
                for _, hop, onward in (later if forward else earlier)[place]:
                    at = bisect_right(all_times := sighting_times(graph, hop, moment, 2), moment)
                    read_history(graph, [hop], all_times[max(at - 1, 0)], (all_times[at + 1 :] or [END])[0])
                    nearest = all_times[at : at + 1] if forward else all_times[max(at - 1, 0) : at]
                    # A view shows the rows of any time.
                    is_view = graph.preferred(hop.target.dataset) in self._views
                    queue += [] if onward in seen else [(onward, moment if is_view or not nearest else nearest[0])]
                    seen.add(onward)

        old = [
            (source, last, target) for source, hop, target in flows if (last := out_of_use_since(self._timeline, hop))
        ]
        # All at once is quicker than hop by hop.
        sets = graph.records.sets_of({step.hop.iri for step in steps} if old else ())
        for series in (Series.GROUPS, Series.LONG):
            graph.records.recent.with_list(series, {row["set"].value for row in sets})
        for source, last, target in old:
            follow(target, last.ended, forward=True)
            follow(source, last.begun, forward=False)

    def _needed(self, step: Step, since: datetime, until: datetime) -> Window:
        timeline, graph = self._timeline, self._timeline.graph
        target, floor = graph.preferred(step.hop.target.dataset), self._floors.get(step.to, BEGINNING)
        is_view = target in self._views
        # A declaration holds at any time, and a rename lets a path go on under another name as of an earlier time.
        if not step.hop.evidenced or (is_view and graph.renames) or (self._up and target != step.near.dataset):
            return ALWAYS
        writes, before = timeline.writes, END
        if until != END and until < writes.stretch(target, 1) and len(self._periods[step.hop]) < FEW_PERIODS:
            # The path cannot go on after a time long past. The stretch ends there, and nothing since is read.
            under_way = (write.ended for write in writes.between(target, until, until) if write.begun <= until)
            before = all_ended_before(max([until, *under_way]))
        else:
            until = END
        bound = floor if self.stretch is None else max(floor, writes.stretch(target, self.stretch, until))
        if (self._up or is_view) and self._least is Certainty.CUT:
            needed = latest = bound
        elif is_view:
            # A view shows rows that came after it was defined.
            needed = timeline.horizon(target, latest := max(since, bound))
        else:
            needed = latest = timeline.horizon(target, since, bound) if self._up else max(since, bound)
        self.held_back |= latest == bound > floor
        # An assertion is dated somewhere within its write.
        return min([needed, *(write.begun for write in writes.between(target, needed, needed))]), before

    def _earliest_arrivals(self, steps: Sequence[Step], goals: Collection[Place]) -> Mapping[Place, datetime]:
        """When the contents of a goal can first have been at each place. A late edge thus rules out all before it."""
        most = max((step.hop.seen for step in steps), default=0)
        read_history(self._timeline.graph, (s.hop for s in steps if s.to in goals and 2 * s.hop.seen <= most))
        into: dict[Place, list[Step]] = defaultdict(list)
        for step in steps:
            into[step.to].append(step)
        floors, pending = dict.fromkeys(goals, BEGINNING), list(goals)
        while pending:
            for step in into[pending.pop()]:
                is_whole = len(step.hop.sightings) >= step.hop.seen
                first = min((seen.begun for seen in step.hop.sightings), default=BEGINNING) if is_whole else BEGINNING
                if (floor := max(first, floors[step.to])) < floors.get(step.near, END):
                    floors[step.near] = floor
                    pending.append(step.near)
        return floors
