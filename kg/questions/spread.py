"""Where the values of some places can go, and where they arrive with nothing to mask them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from kg.model.assertions import LineageAssertion
from kg.model.references import DatasetReference
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.questions.unfed import unfed_contents
from kg.questions.walk.detail import Across
from kg.questions.walk.hops import Direction, Hop, Hops, Place
from kg.questions.walk.order import Certainty, Instant
from kg.questions.walk.outlined import OutlinedHops
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import FIELDS, ColumnSteps, Step, Steps
from kg.questions.walk.timeline import Contents, Read, Timeline


class Spread:
    def __init__(self, graph: Graph, hops: Hops, marked: set[Place], look: Instant | None, *, steering: bool) -> None:
        """With `steering`, it also follows the columns that only filter, join, sort, group or branch."""
        self._timeline, self._hops, self._look = Timeline(graph), hops, look
        self.steps = _ValueSteps(graph, hops, marked, steering=steering)
        self.routes = routes = Routes.explore(self.steps, sorted(marked, key=place_order))
        if look is None:
            self.paths = Paths(self._timeline, routes)
            self.sure, self.reached, self.present = self.paths.evidenced(), _fed(routes), set(marked)
        else:
            self.paths = Paths(self._timeline, routes, least=Certainty.POSSIBLE)
            graded = self.paths.graded(look)
            self.sure = {a.step.to: a for a, certainty in reversed(graded) if certainty is Certainty.SURE}
            held = (arrival for arrival, certainty in graded if certainty > Certainty.CUT)
            self.reached = {a.step.to for a in held if a.step.to != a.path()[0].step.near}
            self.present = {place for place in marked if not self._timeline.absence(place, look)}

    def in_clear(self, *, timed: bool) -> set[Place]:
        # A tagged column that no tagged place is known to have filled holds the values in its own right.
        own = self.present - self.reached
        return own | _in_clear(self._timeline, self.routes, self._hops, self._look, timed=timed)

    def left_in_clear(self, held: Mapping[Place, Sequence[Contents]]) -> set[Place]:
        """Where some contents of the marked places are, or have gone with nothing to mask them."""
        graded = Paths(self._timeline, _unmasked(self.routes), least=Certainty.POSSIBLE, held=held).graded(self._look)
        found = {arrival.step.to for arrival, certainty in graded if certainty > Certainty.CUT}
        read = Read(self._look)
        return found | {p for p in held if any(self._timeline.saw(c, read).certainty > Certainty.CUT for c in held[p])}


def unmasked_routes(graph: Graph, hops: Hops, starts: set[Place]) -> Routes:
    """Where the values of some places can go with nothing to mask them, by names alone."""
    steps = _ValueSteps(graph, hops, starts, steering=False)
    return Routes.explore(steps, starts, keep=lambda found: (step for step in found if not _masks(step.hop)))


def place_order(place: Place) -> tuple[str, ...]:
    return Ref.of(place.at()).order


def _masks(hop: Hop) -> bool:
    return isinstance(hop.record, LineageAssertion) and hop.record.masking is True


def _unmasked(routes: Routes) -> Routes:
    steps = {place: [step for step in onward if not _masks(step.hop)] for place, onward in routes.steps.items()}
    return replace(routes, steps=steps)


def _fed(routes: Routes) -> set[Place]:
    return {step.to for step in routes.all_steps if step.to != step.near}


def _in_clear(timeline: Timeline, routes: Routes, hops: Hops, look: Instant | None, *, timed: bool) -> set[Place]:
    """The places that tagged values can reach by a path on which nothing masks them."""
    derived = _derived(routes, Steps(timeline.graph, hops, Direction.UP, FIELDS))
    from_origins = replace(routes, starts=[place for place in routes.starts if place not in derived])
    clear = _unmasked(from_origins)

    def holding(within: Routes, held: Mapping[Place, Sequence[Contents]] | None = None) -> set[Place]:
        graded = Paths(timeline, within, least=Certainty.POSSIBLE, held=held).graded(look)
        return {arrival.step.to for arrival, certainty in graded if certainty > Certainty.CUT}

    plain = clear.reached(lambda _: True) if look is None else holding(clear).union(clear.starts)
    if derived and timed and not plain.issuperset(routes.depths):
        # Most such columns are plain copies. What else they held matters only if it could unmask some place.
        bearing = clear.back_from(routes.depths.keys() - plain).steps
        own = {p: list(unfed_contents(timeline, p, [s.hop for s in derived[p]])) for p in derived if p in bearing}
        plain |= holding(replace(clear, starts=list(own)), own)
        plain.update(p for p in own if any(timeline.saw(c, Read(look)).certainty > Certainty.CUT for c in own[p]))
        # Values that came from no origin went through none of the masks on the way from one.
        plain |= holding(routes) - holding(from_origins)
    return plain


def _derived(routes: Routes, upstream: Steps) -> dict[Place, list[Step]]:
    """The tagged columns, such as a hash, that only tagged places feed, each with the steps that bring its values."""
    columns = {place for place in _fed(routes).intersection(routes.starts) if place.column}
    feeding = {place: [s for s in steps if s.hop.carries_values] for place, steps in upstream(columns).items()}
    derived = {p for p, steps in feeding.items() if all(_masks(s.hop) or s.to in routes.depths for s in steps)}
    # Tagged columns that only feed each other are all origins.
    derived &= routes.reached(lambda _: True, set(routes.starts) - derived)
    return {place: feeding[place] for place in sorted(derived, key=place_order)}


class _ValueSteps(ColumnSteps):
    """The steps that a value can take."""

    def __init__(self, graph: Graph, hops: Hops, marked: set[Place], *, steering: bool) -> None:
        super().__init__(graph, hops, Direction.DOWN)
        self._whole_tables = {place for place in marked if place.column is None}
        self._steering, self._outlined = steering, hops if isinstance(hops, OutlinedHops) else None

    def __call__(self, places: Collection[Place]) -> dict[Place, list[Step]]:
        found = super().__call__(places)
        self.linked.update(place.dataset for place, steps in found.items() if steps)
        return {
            place: [self._judged(step) for step in steps if self._steering or _moves_values(step)]
            for place, steps in found.items()
        }

    def _read(self, datasets: set[DatasetReference]) -> None:
        parsed = self._outlined.only_parsed(datasets) if self._outlined else {}
        self._whole.update((dataset, []) for dataset in parsed)
        self.linked.update(dataset for dataset, leads_on in parsed.items() if leads_on)
        super()._read(datasets - parsed.keys())

    def _judged(self, step: Step) -> Step:
        """Any edge out of a table that is tagged or steered as a whole counts. Elsewhere it must name the column."""
        if step.to.column is None and not step.across:
            self._whole_tables.add(step.to)
        if step.near not in self._whole_tables:
            return step._replace(evidenced=step.evidenced and step.near.column is not None)
        self._whole_tables.update([step.to] if step.across is Across.RENAME else ())
        return step._replace(evidenced=step.hop.evidenced)


def _moves_values(step: Step) -> bool:
    return bool(step.across or step.to.column) and step.hop.carries_values
