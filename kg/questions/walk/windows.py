"""The times within which a path can go on. A search passes over other assertions, and need not read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from kg.index.series import Series
from kg.model.codes import Effect
from kg.questions.walk.hops import Place
from kg.questions.walk.order import END, Certainty
from kg.questions.walk.snapshots import SnapshotTimes
from kg.questions.walk.steps import Step
from kg.questions.walk.timeline import ALWAYS, Read, Timeline, Window
from kg.questions.walk.trails import Trail, Transfer


@dataclass(frozen=True)
class Windows:
    timeline: Timeline
    up: bool
    least: Certainty
    start: Read

    def of_trail(self, place: Place, trail: Trail) -> Window:
        """The times at which a path can go on."""
        if trail.renamed:
            return trail.renamed.begun, trail.renamed.ended
        windows = [self.timeline.lifetime(contents, self.least) for contents in trail.held]
        windows.append(self.timeline.window(place.dataset, trail.read))
        return max(since for since, _ in windows), min(until for _, until in windows)

    def of_transfer(self, step: Step, transfer: Transfer) -> Window:
        """The times at which a transfer can take a path on."""
        if transfer.moving:
            return ALWAYS
        if self.up or transfer.write.effect is Effect.VIEW:
            return self.timeline.lifetime(transfer.left[-1], self.least)
        return self.timeline.window(step.near.dataset, transfer.read)

    def to_read(self, trail: Trail, steps: Sequence[Step], since: datetime, until: datetime) -> Window:
        """When the assertions that can take a trail on were made. A read with a pin can come long after its window."""
        if self.up:
            # A walk of the present starts from the latest assertions, and is quickest with one read of all since.
            return since, END if self.start == Read(None) else until
        if trail.renamed:
            return since, END
        if given := self._reads_of_a_given_snapshot(trail, steps):
            return given
        if until == END:
            return since, END
        if len(trail.held) == 1:
            return since, self.timeline.last_read(trail.held[0], until)
        return since, END if any(self.timeline.snapshots_with(contents, until) for contents in trail.held) else until

    def _reads_of_a_given_snapshot(self, trail: Trail, steps: Sequence[Step]) -> Window | None:
        """Of one that no known write made. Only a view, or a read with that pin or with none, can see it."""
        if len(trail.held) != 1:
            return None
        graph, write, snapshot = self.timeline.graph, trail.held[0].write, trail.held[0].snapshot
        is_given = write.timeless and snapshot is not None and write.effect is Effect.UNKNOWN
        if not is_given or graph.having(Series.VIEWS, (step.to.dataset for step in steps)):
            return None
        times = graph.shared(SnapshotTimes).read(write.dataset, [snapshot, None])
        return min(times, default=END), max(times, default=END)
