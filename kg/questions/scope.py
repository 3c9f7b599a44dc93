"""One run as the scope of a question."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

from kg.errors import NotFoundError
from kg.index.series import Series
from kg.model.assertions import CaptureGap
from kg.model.codes import Effect
from kg.model.digests import Id
from kg.model.grouping import grouped, reachable
from kg.model.manifests import PinItem
from kg.model.references import DatasetReference
from kg.model.runs import Attempt, InputBinding, Materialization, PossibleWrite, Run, Task, run_iri
from kg.model.times import parse_time
from kg.questions.graph import Graph, near, not_found
from kg.questions.logic import RunCode
from kg.questions.pins import PinReading, read_pins
from kg.questions.walk.attempts import AttemptHops
from kg.questions.walk.hops import (
    CurrentHops,
    Direction,
    Hop,
    JoinedHops,
    ListedHops,
    Place,
    narrowed,
    read_history,
)
from kg.questions.walk.order import END, Instant, Span
from kg.questions.walk.steps import ANY_GRAIN
from kg.questions.walk.timeline import Timeline
from kg.questions.walk.writes import Write

_MIN_PART = 6
_Look: TypeAlias = tuple[DatasetReference, Span | None]
"""A name, with the time at which it counts. None is the time of the run."""


def find_run(graph: Graph, wanted: str) -> Run:
    """By its id, by another id that it has, or by the start or the end of its id."""
    if run := graph.records.one(Run, run_iri(wanted)):
        return run
    rows = [(row["run"].value, row["id"].value, row["external"]) for row in graph.rows("run-ids")]
    exact = {iri for iri, name, other in rows if name == wanted or (other and other.value == wanted)}
    partial = {iri for iri, name, _ in rows if name.startswith(wanted) or name.endswith(wanted)}
    matches = graph.records.load(Run, exact or (partial if len(wanted) >= _MIN_PART else ()))
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise NotFoundError(f"{wanted!r} fits several runs. Choose one:", sorted(run.id for run in matches)[:20])
    raise not_found(f"no run has the id {wanted!r}", near(wanted, (row[1] for row in rows)), "`kg runs` lists them.")


def _shown_by(view: Write, source: DatasetReference, timeline: Timeline) -> list[_Look]:
    """A renamed view has the definition that its old name had just before. Some views follow their source's name."""
    if view.effect is Effect.RENAME:
        return [(source, Instant.before(view))]
    later = timeline.names_after(view, source) if view.record.follows_renames else ()
    return [(name, None) for name in (source, *(held.write.dataset for held in later))]


class RunScope:
    """A run, with the runs that its attempts started."""

    def __init__(self, graph: Graph, wanted: str) -> None:
        self._graph = graph
        self.run = find_run(graph, wanted)
        self.runs: dict[Id, Run] = {}
        self._levels: list[list[Id]] = []
        self.producers: set[str] = set()
        """The IRIs of `attempts`, for which none need be read."""
        runs = [self.run]
        while runs := [run for run in runs if run.iri not in self.runs]:
            self.runs.update((run.iri, run) for run in runs)
            attempts = {row["attempt"].value for row in graph.rows("run-attempts", run=[run.iri for run in runs])}
            self.producers |= attempts
            self._levels.append([run.iri for run in runs])
            runs = graph.linking(Run, "started_by", [*self._levels[-1], *attempts])

    @cached_property
    def tasks(self) -> dict[Id, Task]:
        return {task.iri: task for runs in self._levels for task in self._graph.linking(Task, "in_run", runs)}

    @cached_property
    def attempts(self) -> dict[Id, Attempt]:
        """Those of the run itself come first."""
        depths = {run: depth for depth, runs in enumerate(self._levels) for run in runs}
        found = self._graph.records.load(Attempt, sorted(self.producers))
        return {a.iri: a for a in sorted(found, key=lambda attempt: depths[self.tasks[attempt.of_task].in_run])}

    def task_of(self, attempt: Id) -> Task:
        return self.tasks[self.attempts[attempt].of_task]

    @cached_property
    def hops(self) -> AttemptHops:
        return AttemptHops(self._graph, self.producers)

    @cached_property
    def span(self) -> Span:
        """The time within which its edges were made."""
        rows = list(self._graph.rows("attempt-times", attempt=self.producers))
        begun = min((parse_time((row["begun"] or row["occurred"]).value) for row in rows), default=END)
        return Span(begun, max((parse_time(row["occurred"].value) for row in rows), default=END))

    @cached_property
    def views(self) -> list[Write]:
        """The definitions, made by other runs, of the views that this one read, and of the views that those show."""
        return self._views[0]

    @cached_property
    def through_views(self) -> JoinedHops:
        """The run's edges, and those of the views that it read: to read a view is to read its sources."""
        return JoinedHops(self.hops, ListedHops(self._graph, self._views[1]))

    @cached_property
    def _views(self) -> tuple[list[Write], list[Hop]]:
        graph, timeline, current = self._graph, Timeline(self._graph), CurrentHops(self._graph)
        views: dict[Write, None] = {}
        hops: list[Hop] = []

        def shown(looks: set[_Look]) -> Iterator[_Look]:
            named = graph.having(Series.VIEWS, (dataset for dataset, _ in looks))
            timeline.writes.read(dict.fromkeys(named, self.span.begun) if named else {})
            for view in (v for name, at in looks if name in named for v in timeline.views(name, at or self.span)):
                # The run's own edges are at hand, and their sources are looked at already.
                plain = view.effect is Effect.VIEW and not view.record.follows_renames
                if view in views or (view.producer in self.producers and (plain or not graph.renames)):
                    continue
                views[view] = None
                touching = list(current.touching([Place(view.dataset)], Direction.UP, ANY_GRAIN))
                read_history(graph, touching, view.begun)
                for hop in touching:
                    if own := [sighting for sighting in hop.sightings if sighting.producer == view.producer]:
                        hops.extend([] if view.producer in self.producers else [narrowed(graph, hop, own)])
                        yield from _shown_by(view, graph.preferred(hop.source.dataset), timeline)

        if any(graph.rows("any-view")):
            read: list[_Look] = [(dataset, None) for dataset in self.hops.sources()]
            reachable(read, shown)
        return [view for view in views if view.producer not in self.producers], hops

    @cached_property
    def pins(self) -> list[PinReading]:
        """In the order of `runs`."""
        return list(read_pins(self._graph, list(self.runs.values())).values())

    @property
    def pin(self) -> PinReading:
        return self.pins[0]

    @cached_property
    def code(self) -> list[RunCode]:
        """In the order of `runs`."""
        tries = [(self.tasks[attempt.of_task], attempt) for attempt in self.attempts.values()]
        by_run = grouped(tries, lambda pair: pair[0].in_run)
        return [RunCode.of(run, pin, by_run[iri]) for (iri, run), pin in zip(self.runs.items(), self.pins, strict=True)]

    @cached_property
    def definitions(self) -> list[str]:
        """Those of the run and of the runs that it started, where no report disputes them."""
        undisputed = (pin for pin in self.pins if not pin.in_conflict(PinItem.REVISION))
        return [value for pin in undisputed for value in pin.agreed(PinItem.DEFINITION) if isinstance(value, Id)]

    @cached_property
    def reads(self) -> list[InputBinding]:
        return self._graph.linking(InputBinding, "bound_to", [*self.runs, *self.producers])

    @cached_property
    def writes(self) -> list[Materialization]:
        return self._graph.linking(Materialization, "bound_to", self.producers)

    @cached_property
    def possible_writes(self) -> list[PossibleWrite]:
        return self._graph.linking(PossibleWrite, "bound_to", self.producers)

    @cached_property
    def capture_gaps(self) -> list[CaptureGap]:
        return self._graph.linking(CaptureGap, "produced_by", self.producers)

    @cached_property
    def gaps_in_views(self) -> list[CaptureGap]:
        made = {(view.producer, view.dataset) for view in self.views}
        gaps = self._graph.linking(CaptureGap, "produced_by", {view.record.written_by for view in self.views})
        return [g for g in gaps if any((g.produced_by, self._graph.preferred(d)) in made for d in g.upstream_of)]
