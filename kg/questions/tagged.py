"""`kg tagged`: where the values that carry a tag can flow."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from kg.model.assertions import CaptureGap, LineageAssertion
from kg.model.codes import Cause, DescriptionKind, Mode
from kg.model.datasets import Description, Tagging
from kg.model.definitions import Exposure
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, DatasetReference, Setting, Software
from kg.model.results import Result
from kg.questions.answers import Gap, Ref
from kg.questions.gap_finder import GapFinder
from kg.questions.graph import Graph, near, not_found
from kg.questions.intent import intended_hops, standing_definitions
from kg.questions.trace import Basis
from kg.questions.walk.hops import CurrentHops, Direction, Hop, Place
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import DATASETS, FIELDS, Routes, Step, Steps
from kg.questions.walk.timeline import Timeline

_DENIALS = ("false", "no", "none", "null", "0")
_VERSION = re.compile(r"v?\d+(\.\d+)+[\w.-]*")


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


def tagged(graph: Graph, tag: str, *, intended: bool = False) -> Tagged:
    marked = _marked(graph, tag)
    steps = _ValueSteps(graph, intended_hops(graph) if intended else CurrentHops(graph), Direction.DOWN, FIELDS, marked)
    routes = Routes.explore(steps, sorted(marked, key=_order))
    routes.starts = _origins(routes, Steps(graph, steps.hops, Direction.UP, FIELDS))
    plain = routes.reached(lambda step: not _masks(step.hop))
    masked = {place: place not in plain for place in routes.depths}
    sure = Paths(Timeline(graph), routes).evidenced()
    unsure: Basis = "intended" if intended else "possible"
    reached = _fed(routes)
    flows = [
        Flow(**vars(_ref(place)), masked=masked[place], basis="evidenced" if place in sure else unsure)
        for place in sorted(reached, key=_order)
    ]
    datasets = {place.dataset for place in masked}
    gaps = GapFinder(graph, Direction.DOWN).gaps([d.at() for d in datasets], [d.at() for d in datasets - steps.read])
    sources = tuple(map(_ref, sorted(marked, key=_order)))
    return Tagged(tag, sources, tuple(flows), tuple(_exposures(graph, masked)), gaps)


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


def _standing(graph: Graph) -> Iterator[Tagging]:
    """The tags that each reporter last gave each dataset. A reporter can take off only its own tags."""
    by_source: dict[tuple[DatasetReference, str], list[Description]] = defaultdict(list)
    for description in graph.all(Description):
        if description.kind is DescriptionKind.TAGS:
            source = description.reported_by
            name = _VERSION.sub("", source.name) if isinstance(source, Software) else source.name
            by_source[description.describes, name].append(description)
    for descriptions in by_source.values():
        last = max(filter(None, (description.occurred_at for description in descriptions)), default=None)
        yield from (tagging for d in descriptions if d.occurred_at in (last, None) for tagging in d.tagging)


def _marked(graph: Graph, tag: str) -> set[Place]:
    """A tag on a dataset covers all its columns, unless some of them carry that tag, and so say which are meant."""
    taggings = [(tagging, _words(tagging.tag)) for tagging in _standing(graph)]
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


@dataclass(frozen=True)
class _ValueSteps(Steps):
    """The steps that a value can take, also across an edge between whole tables."""

    marked: set[Place]
    read: set[DatasetReference] = field(default_factory=set)
    """The datasets from which some edge leads on."""

    def __call__(self, places: Collection[Place]) -> dict[Place, list[Step]]:
        graph, tables = self.graph, {Place(place.dataset) for place in places}
        by_field, by_table = (Steps(graph, self.hops, Direction.DOWN, grains) for grains in (FIELDS, DATASETS))
        columns, wholes, own = by_field(tables), by_table(tables), by_field(places)
        self.read.update(table.dataset for table in tables if columns[table] or wholes[table])
        gaps = graph.linking(CaptureGap, "downstream_of", graph.by_iri(table.dataset for table in tables))
        partial = {(gap.produced_by, d) for gap in gaps if gap.cause is Cause.UNPARSED_CODE for d in gap.upstream_of}
        found = {}
        for place in places:
            table = Place(place.dataset)
            detailed = {step.to.dataset for step in columns[table] if step.to.column}
            steps = [step for step in own[place] if step.to.column]
            steps += (s for s in wholes[table] if _hides_columns(s.hop, s.to.dataset in detailed, partial))
            # Unless the whole dataset is tagged, an edge that names no column does not show that these values took it.
            shown = table in self.marked if place == table else None
            found[place] = [
                step._replace(near=place, evidenced=step.evidenced and bool(step.to.column if shown is None else shown))
                for step in steps
                if _carries_values(step.hop)
            ]
        return found


def _hides_columns(hop: Hop, detailed: bool, partial: set[tuple[Id, DatasetReference]]) -> bool:
    """Whether values may cross a dataset edge in columns that no field edge names."""
    edge = hop.record
    if not isinstance(edge, LineageAssertion):
        return not detailed
    if (edge.produced_by, edge.target.dataset) in partial:
        return True
    # Our own parse names every column that it has no gap for. `count(*)` moves none.
    return not detailed and edge.captured_by != THIS_PROGRAM


def _exposures(graph: Graph, masked: dict[Place, bool]) -> Iterator[ExposureFlow]:
    by_dataset = grouped(masked, lambda place: place.dataset)
    exposures = graph.linking(Exposure, "in_definition", standing_definitions(graph))
    for exposure in sorted(exposures, key=lambda exposure: (exposure.name, exposure.iri)):
        if places := {place for dataset in exposure.expected_input for place in by_dataset[graph.preferred(dataset)]}:
            through = tuple(map(_ref, sorted(places, key=_order)))
            safe = all(masked[place] for place in places)
            yield ExposureFlow(exposure.name, exposure.classification, exposure.owner, safe, through)
