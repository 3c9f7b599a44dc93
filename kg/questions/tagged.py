"""`kg tagged`: where the values that carry a tag can flow."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import zip_longest

from kg.errors import KgError
from kg.model.assertions import LineageAssertion
from kg.model.codes import Effect, Mode
from kg.model.grouping import grouped
from kg.model.results import Result
from kg.questions.answers import Gap, Ref
from kg.questions.assumptions import assumptions
from kg.questions.exposures import exposures_of
from kg.questions.gap_finder import GapFinder, in_order
from kg.questions.graph import Graph
from kg.questions.intent import intended_hops
from kg.questions.other_names import unfollowed_downstream
from kg.questions.tags import marked_places
from kg.questions.trace import Basis
from kg.questions.walk.hops import CurrentHops, Direction, Hop, Hops, Place, read_history
from kg.questions.walk.order import BEGINNING, Certainty, Instant
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import FIELDS, Across, ColumnSteps, Step, Steps
from kg.questions.walk.timeline import Contents, Read, Timeline
from kg.questions.walk.writes import Write, unknown_write


@dataclass(frozen=True, kw_only=True)
class Flow(Ref):
    """Without a column, the values may be in any column of the dataset."""

    masked: bool
    """True only if every path masks. False also where that is not known."""
    basis: Basis


@dataclass(frozen=True)
class ExposureFlow(Result):
    name: str
    kind: str | None
    owners: tuple[str, ...]
    masked: bool
    through: tuple[Ref, ...]
    """The reached columns of the datasets that it is declared to use. Which of them it shows is not known."""


@dataclass(frozen=True)
class Tagged(Result):
    tag: str
    tagged: tuple[Ref, ...]
    flows: tuple[Flow, ...]
    exposures: tuple[ExposureFlow, ...]
    gaps: tuple[Gap, ...]
    assumptions: tuple[str, ...] = ()
    """What its evidenced flows take for granted."""


def tagged(graph: Graph, tag: str, *, intended: bool = False, look: Instant | None = None) -> Tagged:
    if intended and look:
        raise KgError("--intended shows what definitions expect, so it cannot go with --at")
    marked, timeline = marked_places(graph, tag), Timeline(graph)
    hops = intended_hops(graph) if intended else CurrentHops(graph)
    steps = _ValueSteps(graph, hops, marked)
    routes = Routes.explore(steps, sorted(marked, key=_order))
    if look is None:
        paths = Paths(timeline, routes)
        sure, reached, present = paths.evidenced(), _fed(routes), set(marked)
    else:
        paths = Paths(timeline, routes, least=Certainty.POSSIBLE)
        graded = paths.graded(look)
        sure = {arrival.step.to: arrival for arrival, certainty in reversed(graded) if certainty is Certainty.SURE}
        reached = {
            a.step.to for a, certainty in graded if certainty > Certainty.CUT and a.step.to != a.path()[0].step.near
        }
        present = {place for place in marked if not timeline.absence(place, look)}
    # A tagged column that no tagged place is known to have filled holds the values in its own right.
    plain = _in_clear(timeline, routes, hops, look, timed=not intended) | (present - reached)
    masked = {place: place not in plain for place in reached | present}
    unsure: Basis = "intended" if intended else "possible"
    flows = [
        Flow(**vars(_ref(place)), masked=masked[place], basis="evidenced" if place in sure else unsure)
        for place in sorted(reached, key=_order)
    ]
    # What a table passed on unseen outlasts its own contents, so the gaps are those of every table on the way.
    finder, datasets = GapFinder(graph, Direction.DOWN), {place.dataset for place in routes.depths}
    gaps = [*finder.gaps([d.at() for d in datasets], [d.at() for d in datasets - steps.linked])]
    gaps += (gap for d in {place.dataset for place in marked} for gap in unfollowed_downstream(timeline, d))
    sources = tuple(map(_ref, sorted(marked, key=_order)))
    assumed = assumptions(paths, sure.values())
    return Tagged(tag, sources, tuple(flows), tuple(_exposures(graph, masked)), in_order(gaps), assumed)


def _ref(place: Place) -> Ref:
    return Ref(place.dataset.namespace, place.dataset.name, place.column)


def _order(place: Place) -> tuple[str, ...]:
    return _ref(place).order


def _carries_values(hop: Hop) -> bool:
    return hop.mode is not Mode.INDIRECT or (
        isinstance(hop.record, LineageAssertion) and bool(hop.record.inference_rule)
    )


def _masks(hop: Hop) -> bool:
    return isinstance(hop.record, LineageAssertion) and hop.record.masking is True


def _fed(routes: Routes) -> set[Place]:
    return {step.to for step in routes.all_steps if step.to != step.near}


def _in_clear(timeline: Timeline, routes: Routes, hops: Hops, look: Instant | None, *, timed: bool) -> set[Place]:
    """The places that tagged values can reach by a path on which nothing masks them."""
    derived = _derived(routes, Steps(timeline.graph, hops, Direction.UP, FIELDS))
    from_origins = replace(routes, starts=[place for place in routes.starts if place not in derived])
    unmasked = {place: [step for step in onward if not _masks(step.hop)] for place, onward in routes.steps.items()}
    clear = replace(from_origins, steps=unmasked)

    def holding(within: Routes, held: Mapping[Place, Sequence[Contents]] | None = None) -> set[Place]:
        graded = Paths(timeline, within, least=Certainty.POSSIBLE, held=held).graded(look)
        return {arrival.step.to for arrival, certainty in graded if certainty > Certainty.CUT}

    plain = clear.reached(lambda _: True) if look is None else holding(clear).union(clear.starts)
    if derived and timed:
        own = {place: list(_own_contents(timeline, place, steps)) for place, steps in derived.items()}
        plain |= holding(replace(clear, starts=list(own)), own)
        plain.update(p for p in own if any(timeline.saw(c, Read(look)).certainty > Certainty.CUT for c in own[p]))
        # Values that came from no origin went through none of the masks on the way from one.
        plain |= holding(routes) - holding(from_origins)
    return plain


def _derived(routes: Routes, upstream: Steps) -> dict[Place, list[Step]]:
    """The tagged columns, such as a hash, that only tagged places feed, each with the steps that bring its values."""
    columns = {place for place in _fed(routes).intersection(routes.starts) if place.column}
    feeding = {place: [s for s in steps if _carries_values(s.hop)] for place, steps in upstream(columns).items()}
    derived = {p for p, steps in feeding.items() if all(_masks(s.hop) or s.to in routes.depths for s in steps)}
    # Tagged columns that only feed each other are all origins.
    derived &= routes.reached(lambda _: True, set(routes.starts) - derived)
    return {place: feeding[place] for place in sorted(derived, key=_order)}


def _own_contents(timeline: Timeline, place: Place, feeding: list[Step]) -> Iterator[Contents]:
    """What a column held that no edge into it accounts for: a load with no input, or rows older than the record."""
    graph, hops, writes = timeline.graph, [step.hop for step in feeding], timeline.writes.into(place.dataset)
    read_history(graph, hops)
    fed_by = {sighting.producer for hop in hops for sighting in hop.sightings}
    for write, following in zip_longest(writes, writes[1:]):
        if write.producer not in fed_by and _may_bring(graph, write, following, str(place.column)):
            yield Contents(write, place.column)
    if writes and (first := timeline.first_use(place.dataset)) and first < writes[0].begun:
        before = BEGINNING + timedelta(microseconds=1)
        yield Contents(unknown_write(place.dataset, "", before, before, None), place.column)


def _may_bring(graph: Graph, write: Write, following: Write | None, column: str) -> bool:
    """Whether a write can have put values into a column, though it has no edge into it."""
    if write.effect is Effect.DROP or write.in_place or write.lacks(column):
        return False
    if write.effect is Effect.UPDATE and write.sets:
        return column.casefold() in write.sets
    # A DELETE, or a TRUNCATE before a load, shows as such only by having no columns and no input.
    clears = write.effect is Effect.REPLACE and write.record.certain and following and following.effect is Effect.APPEND
    if (clears or write.record.removes_rows) and not write.record.columns:
        edges = graph.linking(LineageAssertion, "produced_by", [write.record.written_by])
        return any(graph.preferred(edge.target.dataset) == write.dataset for edge in edges)
    return True


class _ValueSteps(ColumnSteps):
    """The steps that a value can take."""

    def __init__(self, graph: Graph, hops: Hops, marked: set[Place]) -> None:
        super().__init__(graph, hops, Direction.DOWN)
        self._whole_tables = {place for place in marked if place.column is None}

    def __call__(self, places: Collection[Place]) -> dict[Place, list[Step]]:
        found = super().__call__(places)
        self.linked.update(place.dataset for place, steps in found.items() if steps)
        return {place: [self._judged(step) for step in steps if _moves_values(step)] for place, steps in found.items()}

    def _judged(self, step: Step) -> Step:
        """Where a whole table is tagged, any edge out of it takes tagged values. Elsewhere the column must be named."""
        if step.near not in self._whole_tables:
            return step._replace(evidenced=step.evidenced and step.near.column is not None)
        self._whole_tables.update([step.to] if step.across is Across.RENAME else ())
        return step._replace(evidenced=step.hop.evidenced)


def _moves_values(step: Step) -> bool:
    return bool(step.across or step.to.column) and _carries_values(step.hop)


def _exposures(graph: Graph, masked: dict[Place, bool]) -> Iterator[ExposureFlow]:
    by_dataset = grouped(masked, lambda place: place.dataset)
    for exposure, datasets in exposures_of(graph, by_dataset).items():
        places = sorted({place for dataset in datasets for place in by_dataset[dataset]}, key=_order)
        safe = all(masked[place] for place in places)
        yield ExposureFlow(exposure.name, exposure.classification, exposure.owner, safe, tuple(map(_ref, places)))
