"""Where contents went along routes. A path is a chain of writes in which each read what the one before left."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import count

from kg.model.assertions import LineageAssertion
from kg.model.codes import Effect
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.walk.detail import Across
from kg.questions.walk.hops import Direction, Place, Sighting, read_history
from kg.questions.walk.lookback import Lookback, out_of_use_since
from kg.questions.walk.order import BEGINNING, END, Certainty, Instant
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import Step
from kg.questions.walk.timeline import (
    SEEN,
    UNSEEN,
    UNSURE,
    Contents,
    Junction,
    Read,
    Timeline,
    meeting,
    weakest,
)
from kg.questions.walk.trails import Arrival, Trail, Transfer
from kg.questions.walk.windows import Windows
from kg.questions.walk.writes import unknown_write


class Paths:
    """The paths from the starts of some routes: the sure ones first, and among them the shortest and the latest."""

    def __init__(
        self,
        timeline: Timeline,
        routes: Routes,
        *,
        least: Certainty = Certainty.SURE,
        start: Read = Read(None),  # noqa: B008
        first: Callable[[Step], bool] = lambda _: True,
        held: Mapping[Place, Sequence[Contents]] | None = None,
    ) -> None:
        """`least` is the weakest path wanted. `start` narrows the start to a snapshot or, upstream, to a time.

        `first` tells the steps with which a path may begin. `held` narrows each start to some of its contents.
        """
        self.timeline, self.routes, self._least, self._first, self._start = timeline, routes, least, first, start
        self._up, self._held = routes.direction is Direction.UP, held
        self._windows = Windows(timeline, self._up, least, start)
        self._carriers_since: dict[DatasetReference, datetime] = {}

    def find(self, unsettled: Callable[[list[Arrival]], Iterable[Place]], look: Instant | None = None) -> list[Arrival]:
        """Most questions are settled by each hop's latest assertion. History is read on the way to the other places.

        Downstream, work that began after a `look` may be left out.
        """
        if self.timeline.by_snapshot:
            return self.every(look)
        at_its_start, arrivals = self._sightings(), self._search(None)
        for stretch in count():
            at_its_end, goals = self._sightings(), set(unsettled(arrivals))
            if not (lookback := self._lookback(goals, look)):
                # The rest may have been read too late for some trail: within the last search, or by the caller since.
                is_stale = self._sightings() > (at_its_start if goals else at_its_end)
                return self._search(None) if is_stale else arrivals
            lookback.stretch = stretch
            # At one time, a place's depth goes by the path that is found, so that must be the latest.
            if not stretch and self._start.span is None:
                lookback.read_around_old_edges()
            at_its_start, arrivals = self._sightings(), self._search(lookback)
            if not lookback.held_back:
                break
        return arrivals

    def _sightings(self) -> int:
        return sum(len(step.hop.sightings) for step in self.routes.all_steps)

    def every(self, look: Instant | None = None) -> list[Arrival]:
        """From all the history of the routes that time allows a path through."""
        return self._search(self._lookback({step.to for step in self.routes.all_steps}, look))

    def _lookback(self, goals: set[Place], look: Instant | None) -> Lookback | None:
        """None if the hops on the way to the goals have no history left to read."""
        way = self.routes.back_from(goals).steps
        steps = [s for s in self.routes.all_steps if s.to in way and (s.evidenced or self._least < Certainty.SURE)]
        if all(len(step.hop.sightings) >= step.hop.seen for step in steps):
            return None
        return Lookback(self.timeline, self.routes.direction, self._least, steps, goals, look.ended if look else END)

    def surest(self) -> set[Step]:
        """The steps that an evidenced path would cross, if time allowed it."""
        connected = self.routes.reached(lambda step: step.evidenced)
        return {step for step in self.routes.all_steps if step.evidenced and step.near in connected}

    def evidenced(self) -> dict[Place, Arrival]:
        """The places that an evidenced path reaches."""
        surest, led_nowhere, tries = self.surest(), cache(self._led_nowhere), count()
        wanted = {step.to for step in surest}

        def unsettled(arrivals: list[Arrival]) -> set[Place]:
            left = wanted - {a.step.to for a in arrivals if not a.transfer.moving}
            # The first look back settles most.
            if next(tries) == 0 or not self._up:
                return left
            frontier = (step for step in surest if step.to in left and step.near not in left)
            dead = set(filter(led_nowhere, sorted(frontier, key=lambda step: step.hop.iri)))
            return left & self.routes.reached(lambda step: step.evidenced and step not in dead)

        arrivals = self.find(unsettled)
        return {a.step.to: a for a in reversed(arrivals) if self.held_at(a, None).certainty is Certainty.SURE}

    def _led_nowhere(self, step: Step) -> bool:
        """Whether an edge is out of use, and nothing that it brought got to the start of this walk upstream.

        Its rows are soon gone, so following them down is quicker than trying every path up that might meet them.
        """
        if not out_of_use_since(self.timeline, step.hop):
            return False
        starts, turned = set(self.routes.starts), step._replace(near=step.to, to=step.near)
        down = Paths(self.timeline, self.routes.back_from([step.to]), first=turned.__eq__)
        found = down.find(lambda arrivals: starts if starts.isdisjoint(a.step.to for a in arrivals) else ())
        return starts.isdisjoint(arrival.step.to for arrival in found)

    def graded(self, look: Instant | None) -> list[tuple[Arrival, Certainty]]:
        """Each arrival, with how sure it is. Downstream, a `look` asks whether its place holds what it brought then."""
        surest = self.surest()

        def unsettled(arrivals: list[Arrival]) -> Iterator[Place]:
            best: dict[Step, Certainty] = {}
            for arrival in arrivals:
                best[arrival.step] = max(best.get(arrival.step, Certainty.NO), self.held_at(arrival, look).certainty)
            for step in self.routes.all_steps:
                if best.get(step, Certainty.NO) < (Certainty.SURE if step in surest else Certainty.POSSIBLE):
                    yield step.to

        return [(arrival, self.held_at(arrival, look).certainty) for arrival in self.find(unsettled, look)]

    def held_at(self, arrival: Arrival, look: Instant | None) -> Junction:
        """Downstream: whether what a path brought is in its last place at a time, or else at any."""
        held, timeline = arrival.trail.held, self.timeline
        seen = [timeline.saw(contents, Read(look)) for contents in held] if look else []
        seen += [timeline.together(held)] if arrival.transfer.moving else []
        return weakest(*seen, Junction(arrival.certainty))

    def snapshot_of(self, arrival: Arrival | None) -> str | None:
        if arrival is None:
            return self._start.snapshot
        sighting = arrival.transfer.sighting
        return sighting.source_snapshot if self._up else sighting.target_snapshot

    def junctions(self, arrival: Arrival) -> Iterator[tuple[Contents, Read]]:
        """The contents and the read that meet where a step follows the one before. `cross` judges these."""
        before, transfer = arrival.before.trail if arrival.before else self._trail(arrival.step.near), arrival.transfer
        if self._up:
            left = transfer.left[:-1] if before.renamed else transfer.left
            yield from [(transfer.left[-1], Read(before.renamed))] if before.renamed else ()
            yield from meeting((*before.held, *left)) if before.read == Read(None) else ((c, before.read) for c in left)
        elif transfer.write.effect is not Effect.VIEW:
            yield from ((contents, transfer.read) for contents in before.held)

    def last_junctions(self, arrival: Arrival, look: Instant | None) -> list[tuple[Contents, Read]]:
        """Downstream: those by which the place where a path ends holds what it brought, at a time or else at any."""
        held = () if self._up else arrival.trail.held
        return [(contents, Read(look)) for contents in held] if look else meeting(held)

    def transfers(self, step: Step, sightings: Iterable[Sighting]) -> Iterator[Transfer]:
        for transfer in self._placed(step, sightings):
            yield transfer
            if not (self._up or transfer.stores) and (rename := self.timeline.moved(transfer.left[-1])):
                yield transfer._replace(moving=rename)

    def _placed(self, step: Step, sightings: Iterable[Sighting]) -> Iterator[Transfer]:
        timeline, hop, preferred = self.timeline, step.hop, self.timeline.graph.preferred
        source, target = (step.to, step.near) if self._up else (step.near, step.to)
        steers = hop.source.field_name is not None and hop.target.field_name is None
        column = None if steers else target.column or (hop.target.field_name if self.routes.by_field else None)
        column = column or (source.column if step.across is Across.RENAME else None)
        for sighting in sightings:
            for write in timeline.writes.behind(hop, sighting):
                if target.column and write.lacks(target.column) and (steers or step.across):
                    continue
                if step.across is Across.RENAME and (
                    write.effect is not Effect.RENAME
                    or (column and timeline.absence(Place(source.dataset, column), Instant.before(write)))
                ):
                    continue
                read, pin = Read(None if write.timeless else write, sighting.source_snapshot), sighting.target_snapshot
                if write.timeless and pin is not None:
                    # A claim about one snapshot lasts as long as that snapshot does.
                    write = timeline.version(write.dataset, Read(None, pin)) or write
                shows = source.dataset if write.effect is Effect.VIEW and not write.record.follows_renames else None
                own, happened = Contents(write, column, pin, shows), not timeline.did_nothing(write)
                if write.record.follows_renames and isinstance(hop.record, LineageAssertion):
                    for name in timeline.names_after(write, preferred(hop.record.source.dataset)):
                        if name.write.dataset == source.dataset:
                            yield Transfer(sighting, read, (name, own), happened)
                else:
                    yield Transfer(sighting, read, (own,), happened)

    def cross(self, trail: Trail, transfer: Transfer) -> tuple[Junction, Trail]:
        """Whether a path goes on by a transfer, and what it then carries."""
        if not transfer.stores and any(contents.write is transfer.write for contents in trail.held):
            # Over time, the names of views can form a cycle. No view shows itself.
            return UNSEEN, trail
        junction, onward = self._upstream(trail, transfer) if self._up else self._downstream(trail, transfer)
        return junction if transfer.happened else weakest(junction, UNSURE), onward

    def _downstream(self, trail: Trail, transfer: Transfer) -> tuple[Junction, Trail]:
        timeline, held, (*_, own) = self.timeline, trail.held, transfer.left
        if transfer.stores:
            return weakest(*(timeline.saw(contents, transfer.read) for contents in held)), Trail((own,))
        junction, onward = SEEN, (*held, *transfer.left)
        if own.write.effect is Effect.RENAME and held:
            # A rename takes whatever has the name at that time: rows, or a view that goes on showing its sources.
            *shown, moved = held
            junction = timeline.saw(moved, transfer.read)
            onward = (*shown, own._replace(column=own.column or moved.column))
        if transfer.moving:
            return junction, Trail(onward, renamed=transfer.moving)
        return weakest(junction, timeline.together(onward)), Trail(onward)

    def _upstream(self, trail: Trail, transfer: Transfer) -> tuple[Junction, Trail]:
        timeline, read, left = self.timeline, trail.read, transfer.left
        junction = SEEN
        if trail.renamed:
            junction, left = timeline.saw(left[-1], Read(trail.renamed)), left[:-1]
        if read.span is None and read.snapshot is None:
            held = (*trail.held, *left)
            junction = weakest(junction, timeline.together(held))
        else:
            held = () if read.span else left
            junction = weakest(junction, *(timeline.saw(contents, read) for contents in left))
        if transfer.stores:
            return junction, Trail(read=transfer.read)
        return junction, Trail(
            held, Read(read.span), transfer.write if transfer.write.effect is Effect.RENAME else None
        )

    def _trail(self, start: Place) -> Trail:
        snapshot = self._start.snapshot
        if self._up or snapshot is None:
            return Trail(read=self._start) if self._up else Trail()
        made = self.timeline.version(start.dataset, Read(None, snapshot))
        return Trail(
            (Contents(made or unknown_write(start.dataset, "", BEGINNING, END, snapshot), start.column, snapshot),)
        )

    @cached_property
    def _self_steps(self) -> dict[DatasetReference, list[Step]]:
        own = (s for s in self.routes.all_steps if s.evidenced and s.near == s.to and s.hop.target.snapshot is not None)
        return grouped(own, lambda step: self.timeline.graph.preferred(step.hop.target.dataset))

    def _note_carriers(self, dataset: DatasetReference, since: datetime) -> None:
        """Before contents are judged, the later writes that carry their table's snapshot on must be known."""
        if not (own := self._self_steps[dataset]) or since >= self._carriers_since.get(dataset, END):
            return
        self._carriers_since[dataset] = since
        read_history(self.timeline.graph, (step.hop for step in own), since)
        timeline = self.timeline
        carrying = [(s, step.to) for step in own for s in step.hop.sightings if s.source_snapshot]
        timeline.carriers.update((sighting.producer, place) for sighting, place in carrying)
        times = timeline.last_carried.get(dataset, BEGINNING), *(sighting.ended for sighting, _ in carrying)
        timeline.last_carried[dataset] = max(times)

    def _search(self, lookback: Lookback | None) -> list[Arrival]:
        self.timeline.writes.read_for(step.hop for step in self.routes.all_steps)
        found: dict[Certainty, list[Arrival]] = {level: [] for level in reversed(Certainty) if level >= self._least}
        untried: dict[tuple[Step, str | None], list[tuple[datetime, datetime, Transfer]]] = {}
        listed: dict[tuple[Step, str | None], set[Sighting]] = {}
        crossed: dict[tuple[object, ...], Certainty] = {}
        left_from: set[tuple[Place, Trail, str | None]] = set()

        def go_on(place: Place, trail: Trail, arrival: Arrival | None, certainty: Certainty) -> None:
            # A walk by snapshot shows each snapshot's own edges, so it crosses an assertion once from each.
            version = self.snapshot_of(arrival) if self.timeline.by_snapshot else None
            if (place, trail, version) in left_from:
                return
            left_from.add((place, trail, version))
            for contents in trail.held:
                self._note_carriers(contents.write.dataset, contents.write.begun)
            if not (steps := [step for step in self.routes.steps.get(place, ()) if arrival or self._first(step)]):
                return
            since, until = self._windows.of_trail(place, trail)
            if lookback:
                lookback.read(steps, *self._windows.to_read(trail, steps, since, until))
            for step in steps:
                best = min(certainty, Certainty.SURE if step.evidenced else Certainty.POSSIBLE)
                if best < self._least:
                    continue
                known, waiting = listed.setdefault((step, version), set()), untried.setdefault((step, version), [])
                if len(known) < len(step.hop.sightings):
                    latest_first = sorted(step.hop.sightings - known, key=lambda s: (s.ended, s.edge), reverse=True)
                    known.update(latest_first)
                    target = self.timeline.graph.preferred(step.hop.target.dataset)
                    self._note_carriers(target, min(sighting.begun for sighting in latest_first))
                    waiting += [(*self._windows.of_transfer(step, t), t) for t in self.transfers(step, latest_first)]
                done = set()
                # Most of a long history lies outside the window, and is passed over without being judged.
                for transfer in [t for begun, ended, t in untried[step, version] if begun <= until and since <= ended]:
                    junction, onward = self.cross(trail, transfer)
                    level = min(best, junction.certainty)
                    if level >= self._least and level > crossed.get(key := (step, version, transfer, onward), 0):
                        crossed[key] = level
                        found[level].append(Arrival(step, transfer, onward, level, junction, arrival))
                    # What a path carries beyond a write that stores does not depend on how it came there.
                    # Of the paths that were cut, one is enough: views could combine them in countless ways.
                    if (transfer.stores and level == best) or level == self._least == Certainty.CUT:
                        done.add(id(transfer))
                if done:
                    untried[step, version] = [entry for entry in untried[step, version] if id(entry[2]) not in done]

        for start in self.routes.starts:
            trails = [self._trail(start)] if self._held is None else [Trail((c,)) for c in self._held[start]]
            for trail in trails:
                go_on(start, trail, None, Certainty.SURE)
        for certainty, arrivals in found.items():
            for arrival in arrivals:
                go_on(arrival.step.to, arrival.trail, arrival, certainty)
        return [arrival for arrivals in found.values() for arrival in arrivals]
