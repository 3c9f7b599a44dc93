"""`kg tagged`: where the values that carry a tag can flow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kg.errors import KgError
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.model.results import OPTIONAL, Result
from kg.questions import foreign
from kg.questions.answers import Gap, Ref
from kg.questions.assumptions import assumptions
from kg.questions.exposures import exposures_of
from kg.questions.gap_finder import GapFinder, in_order
from kg.questions.graph import Graph
from kg.questions.intent import intended_hops
from kg.questions.masks import mask_assumptions
from kg.questions.other_names import unfollowed_downstream
from kg.questions.owners import Owner, owners_of_all
from kg.questions.spills import spilled
from kg.questions.spread import Spread, place_order
from kg.questions.standing.closing import PerimeterRevision
from kg.questions.standing.makers import find_standing
from kg.questions.standing.retractions import retractions_from
from kg.questions.standing.verdicts import TableVerdict, table_verdict, tables_inside
from kg.questions.tags import marked_places
from kg.questions.trace import Basis
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.order import Instant
from kg.questions.walk.outlined import unshown_hops
from kg.questions.walk.timeline import Timeline

Verdict: TypeAlias = Literal["yes", "no", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Flow(Ref):
    """Without a column, the values may be in any column of the dataset."""

    masked: bool
    """True only if every path masks. False also where that is not known."""
    basis: Basis
    indirect: bool = False
    """The values themselves are not known to get here. They decide its rows, or steer what it holds."""


@dataclass(frozen=True)
class ExposureFlow(Result):
    name: str
    kind: str | None
    owners: tuple[str, ...]
    masked: bool
    through: tuple[Ref, ...]
    """The reached columns of the datasets that it is declared to use. Which of them it shows is not known."""


@dataclass(frozen=True)
class Denial(Result):
    """Whether the tag reaches a dataset that it must not reach."""

    at: Ref
    verdict: Verdict
    failed: bool
    reason: str


@dataclass(frozen=True)
class Tagged(Result):
    tag: str
    tagged: tuple[Ref, ...]
    flows: tuple[Flow, ...]
    exposures: tuple[ExposureFlow, ...]
    gaps: tuple[Gap, ...]
    assumptions: tuple[str, ...] = ()
    """What its evidenced flows and its masks take for granted."""
    denied: tuple[Denial, ...] = ()
    owners: tuple[Owner, ...] = ()
    """Of the datasets that carry the tag, or that it reaches."""
    perimeter: PerimeterRevision | None = field(default=None, metadata=OPTIONAL)
    unreached: tuple[TableVerdict, ...] = ()
    """Within a perimeter: its tables to which no recorded path leads. With `deny`, only those that are denied."""


def tagged(
    graph: Graph,
    tag: str,
    *,
    intended: bool = False,
    look: Instant | None = None,
    indirect: bool = False,
    deny: Sequence[DatasetReference] = (),
    perimeter: str | None = None,
) -> Tagged:
    if intended and (look or perimeter is not None):
        raise KgError("--intended shows what definitions expect, so it cannot go with --at or --perimeter")
    standing = None if perimeter is None else find_standing(graph, perimeter)
    marked, timeline = marked_places(graph, tag), Timeline(graph)
    hops = intended_hops(graph) if intended else unshown_hops(graph)
    values = Spread(graph, hops, marked, look, steering=False)
    spread = Spread(graph, hops, marked, look, steering=True) if indirect else values
    plain = values.in_clear(timed=not intended)
    plain |= set() if intended else spilled(graph, hops, values, (spread.reached | spread.present) - plain, look)
    # Values that may be in any column of a table may be in the one that another path masks.
    anywhere = {place.dataset for place in plain & values.reached if place.column is None}
    plain |= spread.in_clear(timed=not intended) if indirect else set()
    masked = {p: p not in plain and p.dataset not in anywhere for p in spread.reached | spread.present}
    unsure: Basis = "intended" if intended else "possible"
    flows = []
    for place in sorted(spread.reached, key=place_order):
        by = values if place in values.reached else spread
        basis = "evidenced" if place in by.sure else unsure
        flows.append(Flow(**vars(_ref(place)), masked=masked[place], basis=basis, indirect=by is not values))
    # What a table passed on unseen outlasts its own contents, so the gaps are those of every table on the way.
    finder, datasets = GapFinder(graph, Direction.DOWN), {place.dataset for place in spread.routes.depths}
    gaps = [*finder.gaps([d.at() for d in datasets], [d.at() for d in datasets - spread.steps.linked])]
    gaps += unfollowed_downstream(timeline, *{place.dataset for place in marked})
    sources = tuple(map(_ref, sorted(marked, key=place_order)))
    # A flow of the values rests on a path of the values, though one that only steers may reach its place too.
    assumed = tuple(sorted({text for by in {values, spread} for text in assumptions(by.paths, by.sure.values(), look)}))
    assumed += () if intended else tuple(retractions_from(graph, spread.reached | spread.present))
    assumed += tuple(mask_assumptions(graph, {place.dataset for place in masked if masked[place]}, look))
    unfollowed = foreign.unfollowed(graph, datasets.union(place.dataset for place in marked))
    assumed += tuple(unfollowed)
    unreached, revision = {}, None
    if standing:
        tables = set(deny or tables_inside(graph, standing)) - {place.dataset for place in masked}
        ordered = sorted(tables, key=lambda table: place_order(Place(table)))
        unreached = {t: table_verdict(graph, standing, marked, t, look, steering=indirect) for t in ordered}
        revision = PerimeterRevision(standing.id, standing.revision)
    denied = tuple(_denial(spread, dataset, unreached.get(dataset), unfollowed) for dataset in dict.fromkeys(deny))
    exposures, owners = tuple(_exposures(graph, masked)), owners_of_all(graph, {place.dataset for place in masked})
    within = revision, tuple(unreached.values())
    return Tagged(tag, sources, tuple(flows), exposures, in_order(gaps), assumed, denied, owners, *within)


def _ref(place: Place) -> Ref:
    return Ref(place.dataset.namespace, place.dataset.name, place.column)


def _denial(
    spread: Spread, dataset: DatasetReference, enclosed: TableVerdict | None, unfollowed: Sequence[str]
) -> Denial:
    """Masked values fail it too, since a digest of a person's address still stands for that person."""
    at = Ref.of(dataset.at())
    outcomes: list[tuple[Iterable[Place], Verdict, str]] = [
        (spread.present, "yes", "it carries the tag itself, on"),
        (spread.reached.intersection(spread.sure), "yes", "an evidenced path reaches"),
        (spread.reached, "unknown", "a possible path reaches"),
    ]
    for places, verdict, reason in outcomes:
        if columns := sorted(place.column or "any column" for place in places if place.dataset == dataset):
            return Denial(at, verdict, failed=True, reason=f"{reason} {', '.join(columns)}")
    if enclosed:
        return Denial(at, enclosed.verdict, failed=enclosed.verdict != "no", reason=enclosed.reason)
    if unfollowed:
        return Denial(at, "unknown", failed=True, reason=f"a recorded path may reach it: {unfollowed[0]}")
    return Denial(at, "unknown", failed=False, reason="no recorded path reaches it, and no perimeter rules one out")


def _exposures(graph: Graph, masked: dict[Place, bool]) -> Iterator[ExposureFlow]:
    by_dataset = grouped(masked, lambda place: place.dataset)
    for exposure, datasets in exposures_of(graph, by_dataset).items():
        places = sorted({place for dataset in datasets for place in by_dataset[dataset]}, key=place_order)
        safe = all(masked[place] for place in places)
        yield ExposureFlow(exposure.name, exposure.classification, exposure.owner, safe, tuple(map(_ref, places)))
