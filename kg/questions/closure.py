"""Whether a closed perimeter lets a missing edge mean "no", and if not, what stands in the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kg.model.assertions import LineageAssertion
from kg.model.codes import ENDED_STATES, Cause, Granularity, World
from kg.model.manifests import PinItem
from kg.model.perimeters import AnyPerimeter, OpaqueSegment, Perimeter, StandingPerimeter
from kg.model.references import DatasetReference, Interval
from kg.model.runs import Run
from kg.model.times import format_time
from kg.questions import foreign
from kg.questions.answers import Ref
from kg.questions.gap_finder import GapFinder, current_perimeters
from kg.questions.graph import Graph
from kg.questions.logs.upstream import in_the_way, in_words
from kg.questions.scope import RunScope
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.order import BEGINNING, END, Certainty, Span
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import ANY_GRAIN, Steps
from kg.questions.walk.timeline import Contents, Read, Timeline


@dataclass(frozen=True)
class Closure:
    perimeter: AnyPerimeter | None
    """The one that holds, or the standing one that issues it."""
    obstacles: tuple[str, ...] = ()
    inputs: tuple[Ref, ...] = ()
    """The run's inputs. The perimeter does not cover their ancestry."""
    entries: tuple[DatasetReference, ...] = ()
    """Those of the inputs that lie on the way to the target."""
    written: tuple[DatasetReference, ...] = ()
    """What the run wrote on that way."""


def closure(graph: Graph, scope: RunScope, target: Place, grains: Sequence[Granularity]) -> Closure:
    [grain] = grains
    closed = closed_perimeters(graph, scope.run)
    fitting = [perimeter for perimeter in closed if grain in perimeter.granularity]
    if not fitting:
        at_grain = f" at {grain} grain" if closed else ""
        return Closure(None, (f"run {scope.run.id} has no closed perimeter{at_grain}",))
    way = _Way(graph, scope, target.dataset, grain)
    obstacles: list[str] = []
    for perimeter in fitting:
        found = list(dict.fromkeys(way.obstacles(perimeter)))
        if not found:
            return way.closed_by(perimeter)
        obstacles += (f"perimeter {perimeter.id}, revision {perimeter.revision}: {reason}" for reason in found)
    return Closure(None, tuple(obstacles))


def closed_perimeters(graph: Graph, run: Run) -> list[AnyPerimeter]:
    """Those that claim to close the run. Something may still stand in the way."""
    return [perimeter for perimeter in current_perimeters(graph) if _is_for(perimeter, run)]


def span_of(perimeter: StandingPerimeter) -> Span:
    return Span(perimeter.closes_from or BEGINNING, perimeter.closes_until or END)


def covers(perimeter: StandingPerimeter, pipeline: str, work: Span) -> bool:
    span = span_of(perimeter)
    return pipeline in perimeter.closes_pipeline and span.begun <= work.begun and work.ended <= span.ended


def span_in_words(perimeter: StandingPerimeter) -> str:
    ends = ("from", perimeter.closes_from), ("until", perimeter.closes_until)
    return " ".join(f"{word} {format_time(time)}" for word, time in ends if time)


def _is_for(perimeter: AnyPerimeter, run: Run) -> bool:
    if isinstance(perimeter, StandingPerimeter):
        return perimeter.issued_world is World.CLOSED and run.pipeline in perimeter.closes_pipeline
    return perimeter.world_assumption is World.CLOSED and perimeter.scope_run == run.iri


class _Way:
    """All that a run did on the way to a target, by any edge of any grain."""

    def __init__(self, graph: Graph, scope: RunScope, target: DatasetReference, grain: Granularity) -> None:
        self._graph, self._scope, self._target, self._grain = graph, scope, target, grain
        routes = Routes.explore(Steps(graph, scope.through_views, Direction.UP, ANY_GRAIN), [Place(target)])
        self._datasets = {place.dataset for place in routes.depths}
        iris = {sighting.edge for step in routes.all_steps for sighting in step.hop.sightings}
        self._edges = graph.records.load(LineageAssertion, sorted(iris))
        self._writes = [write for write in scope.writes if self._on_way(write.writes.dataset)]
        self._own_edges = [edge for edge in self._edges if edge.produced_by in scope.attempts]
        self._producers = {write.bound_to for write in self._writes} | {edge.produced_by for edge in self._own_edges}

    def _on_way(self, dataset: DatasetReference) -> bool:
        return self._graph.preferred(dataset) in self._datasets

    def closed_by(self, perimeter: AnyPerimeter) -> Closure:
        preferred, scope = self._graph.preferred, self._scope
        made = {(preferred(write.writes.dataset), write.writes.snapshot) for write in scope.writes}
        read = [binding.reads for binding in scope.reads] + [edge.source for edge in self._edges]
        outside = {(preferred(end.dataset), end.snapshot) for end in read} - made
        # A table that the run added to, and then read without a pin, brought its earlier contents in too.
        outside |= {(d, None) for d in (preferred(e.dataset) for e in read if not e.snapshot) if self._was_kept(d)}
        ends = sorted((dataset.at(pin) for dataset, pin in outside), key=lambda end: Ref.of(end).order)
        entries = tuple(end.dataset for end in ends if end.dataset in self._datasets)
        written = tuple(dict.fromkeys(preferred(write.writes.dataset) for write in self._writes))
        return Closure(perimeter, (), tuple(map(Ref.of, ends)), entries, written)

    def _was_kept(self, dataset: DatasetReference) -> bool:
        """Whether a table had earlier writes, and the run did not end their contents before it first read it."""
        timeline = Timeline(self._graph)
        hops = self._scope.hops.touching([Place(dataset)], Direction.DOWN, ANY_GRAIN)
        reads = {write for hop in hops for s in hop.sightings for write in timeline.writes.behind(hop, s)}
        for read in reads:
            for write in timeline.writes.backwards(dataset, start=read.ended):
                if timeline.horizon(dataset, read.begun, write.ended) > write.ended:
                    break
                is_earlier = write.producer not in self._scope.attempts
                if is_earlier and timeline.saw(Contents(write), Read(read)).certainty > Certainty.CUT:
                    return True
        return False

    def obstacles(self, perimeter: AnyPerimeter) -> Iterator[str]:
        yield from foreign.unfollowed(self._graph, self._datasets)
        if (state := self._scope.run.state) not in ENDED_STATES:
            yield f"the run has not ended, and is {state}"
        if not any(self._graph.preferred(write.writes.dataset) == self._target for write in self._writes):
            yield f"the run is not known to have written {self._target.name}"
        yield from self._outside_scope(perimeter) if isinstance(perimeter, Perimeter) else self._not_issued(perimeter)
        yield from self._unaccounted()
        yield from map(in_words, in_the_way(self._graph, self._datasets, self._scope.run, self._scope.attempts))
        ids = {name for run in self._scope.runs.values() for name in (run.id, *run.external_id)}
        refused = self._graph.refused_runs()
        if any(name in refused for name in ids.union(a.id for a in self._scope.attempts.values())):
            yield "the gate refused an event of the run, which `kg refused` lists"
        if self._graph.linking(OpaqueSegment, "in_perimeter", [perimeter.iri]):
            yield "it has an opaque segment"
        places = [dataset.at() for dataset in self._datasets]
        for gap in GapFinder(self._graph, Direction.UP, self._scope).gaps(places):
            if gap.cause is not Cause.BOUNDARY and not (gap.cause is Cause.FAILED_ATTEMPT and gap.at.snapshot):
                yield f"there is a gap at {gap.at}: {gap.reason}"

    def _not_issued(self, standing: StandingPerimeter) -> Iterator[str]:
        scope, run = self._scope, self._scope.run
        for pipeline in sorted({scope.runs[scope.task_of(producer).in_run].pipeline for producer in self._producers}):
            if pipeline not in standing.closes_pipeline:
                yield f"it does not close the pipeline {pipeline}, which this run started"
        times = [time for time in (run.started_at, run.ended_at) if time] + [w.occurred_at for w in self._writes]
        if times and not covers(standing, run.pipeline, Span(min(times), max(times))):
            yield f"the run is outside its span, {span_in_words(standing)}"

    def _outside_scope(self, perimeter: Perimeter) -> Iterator[str]:
        scope, run = self._scope, self._scope.run
        for task in map(scope.task_of, sorted(self._producers)):
            if task.in_run != run.iri or task.name not in perimeter.scope_component:
                yield f"it does not cover the component {task.name}"
        pinned = scope.pin.agreed(PinItem.CAPTURER)
        if perimeter.scope_capturer not in pinned and not (
            self._own_edges and all(edge.captured_by.name == perimeter.scope_capturer for edge in self._own_edges)
        ):
            yield f"it relies on the capturer {perimeter.scope_capturer}, which is not the run's"
        spans = [(span.start, span.end) for span in scope.pin.agreed(PinItem.INTERVAL) if isinstance(span, Interval)]
        spans += [(run.started_at, run.ended_at)] if run.started_at and run.ended_at else []
        held = perimeter.scope_interval
        if held is None or not any(held.start <= start and end <= held.end for start, end in spans):
            yield "its interval holds neither the run's interval nor its execution"

    def _unaccounted(self) -> Iterator[str]:
        """Work on the way for which no evidenced edge of the grain accounts."""
        scope, preferred = self._scope, self._graph.preferred
        sure = [hop for hop in scope.through_views.hops if hop.evidenced and hop.grain is self._grain]
        edges = self._graph.records.load(LineageAssertion, {s.edge for hop in sure for s in hop.sightings})
        joined = {(e.produced_by, preferred(e.source.dataset), preferred(e.target.dataset)) for e in edges}
        fed, used = {(by, target) for by, _, target in joined}, {(by, source) for by, source, _ in joined}
        for write in self._writes:
            if (write.bound_to, preferred(write.writes.dataset)) not in fed:
                yield f"{write.writes.dataset.name} was written with no evidenced edge at {self._grain} grain"
        for view in scope.views:
            if view.dataset in self._datasets and (view.record.written_by, view.dataset) not in fed:
                yield f"the view {view.dataset.name} has no evidenced edge at {self._grain} grain"
        for edge in self._edges:
            source, target = preferred(edge.source.dataset), preferred(edge.target.dataset)
            if (edge.produced_by, source, target) not in joined:
                yield f"the edge from {source.name} to {target.name} is not evidenced at {self._grain} grain"
        for read in scope.reads:
            if read.bound_to in self._producers and (read.bound_to, preferred(read.reads.dataset)) not in used:
                yield f"{read.reads.dataset.name} was read on the way, and no edge says what became of it"
        left = {write.may_have_written for write in scope.possible_writes if write.may_have_written.snapshot}
        for edge in self._edges:
            if edge.source.dataset.at(edge.source.snapshot) in left:
                yield f"{Ref.of(edge.source)}, which a failed attempt left behind, was read"
        for gap in scope.capture_gaps:
            if gap.may_write_any or not gap.upstream_of:
                yield f"in {scope.task_of(gap.produced_by).name}, {gap.reason}"
        for attempt in scope.attempts.values():
            if attempt.state not in ENDED_STATES:
                yield f"attempt {attempt.id} is {attempt.state}"
