"""Which perimeter closes a write, or why none does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kg.model.codes import Cause, Effect, Granularity, RunState
from kg.model.perimeters import AnyPerimeter, StandingPerimeter
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.questions.assumptions import by_whom
from kg.questions.closure import closure, covers, span_of
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.scope import RunScope
from kg.questions.standing.explained import explanation, is_seen_whole, logged_as, named
from kg.questions.standing.feeds import Feeds
from kg.questions.standing.hazards import Hazards, Obstacle
from kg.questions.standing.makers import Makers, in_force
from kg.questions.standing.renames import is_passing
from kg.questions.walk.hops import Place
from kg.questions.walk.order import END, Span
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write


@dataclass(frozen=True)
class PerimeterRevision(Result):
    id: str
    revision: int


@dataclass(frozen=True)
class Grounds(Result):
    perimeters: tuple[PerimeterRevision, ...]
    """The one that was named, then the others that close a write on the way."""
    runs: tuple[str, ...]
    """The runs that made the writes on the way."""


class Closing:
    """It keeps the perimeters and the runs on which one answer rests."""

    def __init__(self, graph: Graph, asked: StandingPerimeter, grain: Granularity) -> None:
        self._graph, self._grain, self._timeline = graph, grain, Timeline(graph)
        self._makers, self._hazards, self._feeds = graph.shared(Makers), graph.shared(Hazards), graph.shared(Feeds)
        self._inside: dict[DatasetReference, StandingPerimeter | None] = {}
        self.standing = sorted(in_force(graph, grain), key=lambda other: other.id != asked.id)
        """All that are in force, the named one first."""
        self.perimeters = {PerimeterRevision(asked.id, asked.revision): None}
        self.runs: set[str] = set()
        self.loaded: set[DatasetReference] = set()
        """The tables that a closed run filled from no dataset."""
        self.explained: dict[str, None] = {}
        """In words, the writes on the way that no run made and a steward has explained."""

    def of(self, work: Span) -> StandingPerimeter | None:
        return next((perimeter for perimeter in self.standing if self._is_under(perimeter, work)), None)

    def is_written_under(self, perimeter: StandingPerimeter, dataset: DatasetReference) -> bool:
        def any_of(writes: Sequence[Span]) -> bool:
            self._makers.read(write.producer for write in writes)
            return any(self._is_under(perimeter, write) for write in writes)

        writes = self._timeline.writes
        if any_of(writes.into(dataset, END)) or any_of(writes.into(dataset, span_of(perimeter).begun)):
            return True
        # A table that the pipelines only failed to write is theirs too, unless somebody else writes it.
        self._hazards.read([dataset])
        return not writes.into(dataset, END) and any_of([hazard.span for hazard in self._hazards.failures(dataset)])

    def _is_under(self, perimeter: StandingPerimeter, work: Span) -> bool:
        maker = self._makers.of(work.producer)
        return maker is not None and covers(perimeter, maker.pipeline, work)

    def owner(self, dataset: DatasetReference, likely: list[Write]) -> StandingPerimeter | None:
        """The perimeter whose pipelines write a table. None for a point of entry."""
        if dataset not in self._inside:
            owners = (p for p in self.standing if any(self._is_under(p, write) for write in likely))
            others = (p for p in self.standing if self.is_written_under(p, dataset))
            self._inside[dataset] = next(owners, None) or next(others, None)
        return self._inside[dataset]

    def rest_on(self, closing: AnyPerimeter, work: Span) -> None:
        self.perimeters[PerimeterRevision(closing.id, closing.revision)] = None
        self.runs.update([maker.run] if (maker := self._makers.of(work.producer)) else ())

    def unclosed(self, write: Write) -> Iterator[Obstacle]:
        """Why no closed perimeter accounts for a write."""
        graph, maker, name = self._graph, self._makers.of(write.producer), write.dataset.name
        rebuild = f"rebuild {name} within the perimeter, and ask about its contents since then (--at)"

        def written(how: str, remedy: str) -> Obstacle:
            return Obstacle(f"{name} was written {by_whom(graph, write)}, {how}", remedy)

        if maker is None:
            logged = logged_as(graph, write)
            for each in (each for each in logged if each.is_unexplained):
                remedy = f"explain that write (kg justify {each.record.id}), or {rebuild}"
                yield Obstacle(f"{name} holds an unexplained {named(each)}, outside any run", remedy)
                return
            if not (logged and is_seen_whole(graph, write) and self._is_within_span(write)):
                yield written("outside any run", rebuild)
                return
            self.explained.update(dict.fromkeys(explanation(each, name) for each in logged))
        elif closing := self.of(write) or self._own_perimeter(write):
            self.rest_on(closing, write)
        else:
            if any(maker.pipeline in p.closes_pipeline for p in self.standing):
                yield written("outside the span", rebuild)
            yield written(f"and no perimeter closes its pipeline {maker.pipeline}", f"close {maker.pipeline} too")
            return
        if maker and maker.state is not RunState.SUCCEEDED:
            # The walk takes the attempt's possible write in the place of this one. A drop brings nothing in.
            failed = {hazard.span.producer for hazard in self._hazards.failures(write.dataset)}
            if not write.record.passing and (write.effect is Effect.DROP or write.producer in failed):
                return
            yield written("and that attempt did not succeed", rebuild)
        for gap in self._hazards.gaps(write.dataset, write.producer):
            if gap.without_input and _needs_no_input(write):
                self.loaded.update([write.dataset] if _loads(write) else ())
            # A column that the lineage passes over is taken to come from all that the write read.
            elif not (gap.cause is Cause.NO_LINEAGE_RECORDED and gap.column_name):
                yield written(f"with a gap: {gap.reason}", "capture what the gap hides, and ingest that run again")
        if hop := self._feeds.unevidenced(write):
            yield written(f"and its edge from {hop.source.dataset.name} is no evidence", "report that step's SQL")

    def passed_by(self, work: Span, sources: Iterable[DatasetReference]) -> Iterator[Obstacle]:
        """A script may have used a source that it made itself, and left no edge from it."""
        for source in sources:
            if is_passing(self._timeline, source, work):
                maker = producers(self._graph, [str(work.producer)])[str(work.producer)]
                reason = f"{maker} made {source.name} and dropped or renamed it, and such a table has no edges"
                yield Obstacle(reason, f"ask about the sources of {source.name}")

    def _is_within_span(self, write: Write) -> bool:
        owner = self.owner(write.dataset, [])
        return owner is not None and span_of(owner).begun <= write.begun and write.ended <= span_of(owner).ended

    def _own_perimeter(self, write: Write) -> AnyPerimeter | None:
        """A run of another pipeline may have a closed perimeter of its own."""
        maker = self._makers.of(write.producer)
        assert maker is not None
        return closure(self._graph, RunScope(self._graph, maker.run), Place(write.dataset), [self._grain]).perimeter


def _needs_no_input(write: Write) -> bool:
    """Whether its statement or its effect is known. Of other work with no input, the input may just be unreported."""
    return write.effect is not Effect.UNKNOWN and (write.record.certain or write.statement is not None)


def _loads(write: Write) -> bool:
    """Whether a write with no input can have brought rows in from outside, as a seed does."""
    return write.effect is Effect.APPEND or (write.effect is Effect.REPLACE and not write.empties)
