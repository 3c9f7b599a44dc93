"""`kg tagged`: where the values that carry a tag can flow."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from kg.model.assertions import CaptureGap, LineageAssertion
from kg.model.codes import Cause, DescriptionKind, Granularity, Mode
from kg.model.datasets import Description, Tagging
from kg.model.definitions import Exposure
from kg.model.digests import Id
from kg.model.references import THIS_PROGRAM, DatasetReference, Setting, Software
from kg.model.results import Result
from kg.questions.answers import Gap, Ref
from kg.questions.graph import Graph, near, not_found
from kg.questions.hops import CurrentHops, Direction, Hop, Hops, Place
from kg.questions.intent import intended_hops, standing_definitions
from kg.questions.sight import Sight
from kg.questions.trace import Basis
from kg.questions.walk import FIELDS, Step, Walk, evidenced, steps_from

_DENIALS = ("false", "no", "none", "null", "0")
_VERSION = re.compile(r"v?\d+(\.\d+)+[\w.-]*")
_GRAINS = (Granularity.DATASET, Granularity.FIELD)
_START = Place(DatasetReference("", ""))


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
    spread = _Spread(graph, intended_hops(graph) if intended else CurrentHops(graph), marked)
    masked, origins = spread.masking()
    first = [step for place in sorted(origins, key=_order) for step in spread.steps[place]]
    sure = evidenced(graph, Walk(_START, Direction.DOWN, steps={_START: first, **spread.steps}))
    unsure: Basis = "intended" if intended else "possible"
    reached = {step.to for place, steps in spread.steps.items() for step in steps if step.to != place}
    flows = [
        Flow(**vars(_ref(place)), masked=masked[place], basis="evidenced" if place in sure else unsure)
        for place in sorted(reached, key=_order)
    ]
    datasets = {place.dataset for place in masked}
    gaps = Sight(graph, Direction.DOWN).gaps([d.at() for d in datasets], [d.at() for d in datasets - spread.read])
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
    """Each source's latest word on each dataset. One source's silence does not lift another's tag."""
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


class _Spread:
    """Every step that a value can take from the marked places."""

    def __init__(self, graph: Graph, hops: Hops, marked: set[Place]) -> None:
        self._graph, self._hops, self._marked = graph, hops, marked
        self._out: dict[DatasetReference, tuple[dict[str | None, list[Step]], list[Step]]] = {}
        self.read: set[DatasetReference] = set()
        """The datasets from which some edge leads on."""
        self.steps: dict[Place, list[Step]] = {}
        frontier = marked
        while frontier:
            self._load({place.dataset for place in frontier} - self._out.keys())
            for place in sorted(frontier, key=_order):
                self.steps[place] = list(self._from(place))
            frontier = {step.to for place in frontier for step in self.steps[place]} - self.steps.keys()

    def _load(self, datasets: Collection[DatasetReference]) -> None:
        graph = self._graph
        leaving: dict[DatasetReference, list[Hop]] = defaultdict(list)
        for hop in self._hops.touching([Place(dataset) for dataset in datasets], Direction.DOWN, _GRAINS):
            leaving[graph.preferred(hop.source.dataset)].append(hop)
        self.read.update(leaving)
        gaps = graph.linking(CaptureGap, "downstream_of", graph.by_iri(datasets))
        partial = {(gap.produced_by, d) for gap in gaps if gap.cause is Cause.UNPARSED_CODE for d in gap.upstream_of}
        for dataset in datasets:
            hops = sorted(leaving[dataset], key=lambda hop: hop.iri)
            by_column: dict[str | None, list[Step]] = defaultdict(list)
            for hop in hops:
                if hop.source.field_name and hop.target.field_name and _carries_values(hop):
                    target = Place(graph.preferred(hop.target.dataset), hop.target.field_name)
                    by_column[hop.source.field_name].append(Step(hop, target))
            detailed = {graph.preferred(hop.target.dataset) for hop in hops if hop.target.field_name}
            unnamed = [
                Step(hop, Place(graph.preferred(hop.target.dataset)))
                for hop in hops
                if hop.grain is Granularity.DATASET
                and _carries_values(hop)
                and _hides_columns(hop, graph.preferred(hop.target.dataset) in detailed, partial)
            ]
            self._out[dataset] = by_column, unnamed

    def _from(self, place: Place) -> Iterator[Step]:
        by_column, unnamed = self._out[place.dataset]
        whole = place.column is None
        steps = [step for group in by_column.values() for step in group] if whole else by_column.get(place.column, [])
        # Unless the whole dataset is tagged, an edge that names no column does not show that these values took it.
        sure = whole and place in self._marked
        yield from steps if sure or not whole else map(_doubted, steps)
        yield from unnamed if sure else map(_doubted, unnamed)

    def masking(self) -> tuple[dict[Place, bool], set[Place]]:
        """Whether each place is masked on every path, and the places at which the tagged values begin."""
        origins = self._marked - self._derived()
        while True:
            reached = self._reach(origins, lambda hop: True)
            # Tagged columns that only feed each other have no origin yet.
            if not (rest := self._marked - reached):
                plain = self._reach(origins, lambda hop: not _masks(hop))
                return {place: place not in plain for place in reached}, origins
            origins |= rest

    def _derived(self) -> set[Place]:
        """Tagged columns, such as a hash, that hold nothing but what is masked or comes from tagged places."""
        graph = self._graph
        fed = {step.to for place, steps in self.steps.items() for step in steps if step.to != place}
        columns = {place for place in fed & self._marked if place.column}
        return {
            place
            for place, steps in steps_from(graph, self._hops, columns, Direction.UP, FIELDS).items()
            if all(_masks(hop) or source in self.steps for hop, source in steps if _carries_values(hop))
        }

    def _reach(self, origins: Iterable[Place], usable: Callable[[Hop], bool]) -> set[Place]:
        reached, pending = set(origins), list(origins)
        while pending:
            new = {to for hop, to in self.steps[pending.pop()] if usable(hop)} - reached
            reached |= new
            pending += new
        return reached


def _doubted(step: Step) -> Step:
    return Step(replace(step.hop, evidenced=False), step.to)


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
    by_dataset: dict[DatasetReference, list[Place]] = defaultdict(list)
    for place in masked:
        by_dataset[place.dataset].append(place)
    exposures = graph.linking(Exposure, "in_definition", standing_definitions(graph))
    for exposure in sorted(exposures, key=lambda exposure: (exposure.name, exposure.iri)):
        if places := {place for dataset in exposure.expected_input for place in by_dataset[graph.preferred(dataset)]}:
            through = tuple(map(_ref, sorted(places, key=_order)))
            safe = all(masked[place] for place in places)
            yield ExposureFlow(exposure.name, exposure.classification, exposure.owner, safe, through)
