"""`kg tagged`: where the values that carry a tag can flow."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from kg.errors import KgError
from kg.model.assertions import LineageAssertion
from kg.model.codes import Mode
from kg.model.datasets import Description, standing_taggings
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Setting
from kg.model.results import Result
from kg.questions.answers import Gap, Ref
from kg.questions.assumptions import assumptions
from kg.questions.exposures import exposures_of
from kg.questions.gap_finder import GapFinder
from kg.questions.graph import Graph, near, not_found
from kg.questions.intent import intended_hops
from kg.questions.trace import Basis
from kg.questions.walk.hops import CurrentHops, Direction, Hop, Hops, Place
from kg.questions.walk.order import Certainty, Instant
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import FIELDS, Across, ColumnSteps, Step, Steps
from kg.questions.walk.timeline import Timeline

_DENIALS = ("false", "no", "none", "null", "0")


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
    marked, timeline, hops = (
        _marked(graph, tag),
        Timeline(graph),
        intended_hops(graph) if intended else CurrentHops(graph),
    )
    steps = _ValueSteps(graph, hops, marked)
    routes = Routes.explore(steps, sorted(marked, key=_order))
    routes.starts = _origins(routes, Steps(graph, hops, Direction.UP, FIELDS))
    unmasked = {place: [step for step in onward if not _masks(step.hop)] for place, onward in routes.steps.items()}
    if look is None:
        paths = Paths(timeline, routes)
        sure, reached, present = paths.evidenced(), _fed(routes), set(routes.starts)
        plain = replace(routes, steps=unmasked).reached(lambda _: True)
    else:
        paths = Paths(timeline, routes, least=Certainty.POSSIBLE)
        graded = paths.graded(look)
        sure = {arrival.step.to: arrival for arrival, certainty in reversed(graded) if certainty is Certainty.SURE}
        reached = {
            a.step.to for a, certainty in graded if certainty > Certainty.CUT and a.step.to != a.path()[0].step.near
        }
        present = {place for place in marked if not timeline.absence(place, look)}
        in_clear = Paths(timeline, replace(routes, steps=unmasked), least=Certainty.POSSIBLE).graded(look)
        plain = {a.step.to for a, certainty in in_clear if certainty > Certainty.CUT}
        # A tagged column that no tagged place is known to have filled holds the values in its own right.
        plain |= present.intersection(routes.starts) | (present - reached)
    masked = {place: place not in plain for place in reached | present}
    unsure: Basis = "intended" if intended else "possible"
    flows = [
        Flow(**vars(_ref(place)), masked=masked[place], basis="evidenced" if place in sure else unsure)
        for place in sorted(reached, key=_order)
    ]
    # What a table passed on unseen outlasts its own contents, so the gaps are those of every table on the way.
    finder, datasets = GapFinder(graph, Direction.DOWN), {place.dataset for place in routes.depths}
    gaps = finder.gaps([d.at() for d in datasets], [d.at() for d in datasets - steps.linked])
    sources = tuple(map(_ref, sorted(marked, key=_order)))
    assumed = assumptions(paths, sure.values())
    return Tagged(tag, sources, tuple(flows), tuple(_exposures(graph, masked)), gaps, assumed)


def _ref(place: Place) -> Ref:
    return Ref(place.dataset.namespace, place.dataset.name, place.column)


def _order(place: Place) -> tuple[str, ...]:
    return _ref(place).order


def _words(tag: Setting) -> set[str]:
    """The words by which a tag is found. `pii: false` is found by none."""
    name, value = tag.name.casefold(), (tag.value or "").casefold().strip()
    if value in _DENIALS:
        return set()
    values = {part.strip(" \"'") for part in value.strip("[]").split(",")} | {value}
    names = {name, name.rpartition(".")[2]}
    pairs = {f"{name}{mark}{value}" for name in names for value in values if value for mark in "=:"}
    return (names | (values - {"true", "yes"}) | pairs | set(re.split("[=:]", name)[-1:])) - {""}


def _marked(graph: Graph, tag: str) -> set[Place]:
    """A tag on a dataset covers all its columns, unless some of them carry that tag, and so say which are meant."""
    taggings = [(tagging, _words(tagging.tag)) for _, tagging in standing_taggings(graph.all(Description))]
    ends = [tagging.tags for tagging, words in taggings if tag.casefold() in words]
    if not ends:
        known = {word for _, words in taggings for word in words if ":" not in word}
        otherwise = f"Known: {', '.join(sorted(known)[:30])}" if known else "No dataset or column has a tag."
        raise not_found(f"nothing carries the tag {tag!r}", near(tag, known), otherwise)
    columns: dict[DatasetReference, set[str]] = defaultdict(set)
    for end in ends:
        columns[graph.preferred(end.dataset)].update(filter(None, [end.field_name]))
    marked = set()
    for dataset, names in columns.items():
        # People write a column's name in any case, and a tag that is missed is worse than one too many.
        folded = {name.casefold() for name in names}
        alike = {known for known in graph.columns(dataset) if known.casefold() in folded} if names else set()
        marked |= {Place(dataset, name) for name in names | alike} or {Place(dataset)}
    return marked


def _carries_values(hop: Hop) -> bool:
    return hop.mode is not Mode.INDIRECT or (
        isinstance(hop.record, LineageAssertion) and bool(hop.record.inference_rule)
    )


def _masks(hop: Hop) -> bool:
    return isinstance(hop.record, LineageAssertion) and hop.record.masking is True


def _fed(routes: Routes) -> set[Place]:
    return {step.to for step in routes.all_steps if step.to != step.near}


def _origins(routes: Routes, upstream: Steps) -> list[Place]:
    """Where the tagged values begin. A tagged column, such as a hash, that only tagged places feed is no origin."""
    columns = {place for place in _fed(routes).intersection(routes.starts) if place.column}
    derived = {
        place
        for place, steps in upstream(columns).items()
        if all(_masks(step.hop) or step.to in routes.depths for step in steps if _carries_values(step.hop))
    }
    # Tagged columns that only feed each other are all origins.
    derived &= routes.reached(lambda _: True, set(routes.starts) - derived)
    return [place for place in routes.starts if place not in derived]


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
