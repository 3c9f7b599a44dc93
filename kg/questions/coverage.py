"""`kg coverage`: the share of a perimeter's denominator that has an evidenced incoming assertion."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from kg.errors import KgError
from kg.model.codes import CaptureMethod, Cause, World
from kg.model.grouping import grouped
from kg.model.perimeters import AnyPerimeter, Perimeter
from kg.model.references import Endpoint
from kg.model.results import Result
from kg.model.runs import Run
from kg.questions.answers import Gap, Ref
from kg.questions.covering import Covering
from kg.questions.gap_finder import GapFinder, in_order, perimeter_revisions
from kg.questions.graph import Graph, near, not_found
from kg.questions.scope import RunScope
from kg.questions.walk.hops import CurrentHops, Direction

_ONLY_FROM_ITSELF = "its only evidenced edges come from the table itself, and what they read is not covered"


@dataclass(frozen=True)
class CoverageFigure(Result):
    perimeter: str
    revision: int
    covered: int
    denominator: int
    ratio: float
    by_method: dict[CaptureMethod, int]
    """Each covered member counts once, under the first of observed, parsed and manual that it has."""
    gaps: tuple[Gap, ...]
    """Why each of the other members is not covered."""
    world: World


def find_perimeter(graph: Graph, name: str, revision: int | None) -> AnyPerimeter:
    perimeters = graph.shared(perimeter_revisions)
    revisions = {perimeter.revision: perimeter for perimeter in perimeters if perimeter.id == name}
    if not revisions:
        known = sorted({perimeter.id for perimeter in perimeters})
        what = f"no perimeter has the id {name!r}, and without a perimeter there is no coverage figure"
        otherwise = f"Known: {', '.join(known)}" if known else "Record one, with its denominator."
        raise not_found(what, near(name, known), otherwise)
    if revision is not None and revision not in revisions:
        raise not_found(f"perimeter {name} has no revision {revision}", [], f"It has: {sorted(revisions)}")
    return revisions[max(revisions) if revision is None else revision]


def coverage(graph: Graph, name: str, revision: int | None = None) -> CoverageFigure:
    perimeter = find_perimeter(graph, name, revision)
    members = {graph.preferred(end.dataset).at(end.snapshot, end.field_name) for end in perimeter.denominator}
    if not members:
        raise KgError(f"revision {perimeter.revision} of perimeter {name} has no denominator, so there is no figure")
    # A standing perimeter closes nothing itself, so its own world is open.
    scoped = perimeter if isinstance(perimeter, Perimeter) else None
    run = graph.records.one(Run, scoped.scope_run) if scoped and scoped.scope_run else None
    scope = RunScope(graph, run.id) if run else None
    covering = Covering(graph, scope.hops if scope else CurrentHops(graph), members)
    methods = covering.methods
    best = Counter(min(found, key=list(CaptureMethod).index) for found in methods.values())
    return CoverageFigure(
        perimeter=perimeter.id,
        revision=perimeter.revision,
        covered=len(methods),
        denominator=len(members),
        ratio=len(methods) / len(members),
        by_method={method: best[method] for method in CaptureMethod if best[method]},
        gaps=_why_not(GapFinder(graph, Direction.UP, scope), members - methods.keys(), covering.only_from_itself),
        world=scoped.world_assumption if scoped else World.OPEN,
    )


def _why_not(finder: GapFinder, uncovered: set[Endpoint], only_from_itself: set[Endpoint]) -> tuple[Gap, ...]:
    """One gap for each member, with the most telling cause that bears on it.

    What a failed attempt left under another snapshot does not, and nor does a gap in other columns.
    """
    causes = sorted(finder.gaps(uncovered), key=lambda gap: list(Cause).index(gap.cause))
    known = grouped(causes, lambda gap: (gap.at.namespace, gap.at.name))
    graph, in_doubt = finder.graph, defaultdict[str, set[str | None]](set)
    tables = graph.by_iri(end.dataset for end in uncovered if end.field_name)
    for row in graph.rows("gap-columns", dataset=tables):
        in_doubt[row["reason"].value].add(row["column"].value if row["column"] else None)

    def bears_on(gap: Gap, end: Endpoint) -> bool:
        columns = in_doubt.get(gap.reason, {None}) if end.field_name else {None}
        return gap.at.snapshot in (None, end.snapshot) and not columns.isdisjoint({None, end.field_name})

    gaps = []
    for end in uncovered:
        gap = next((gap for gap in known[end.dataset.namespace, end.dataset.name] if bears_on(gap, end)), None)
        why = _ONLY_FROM_ITSELF if end in only_from_itself else "no evidenced edge leads into it"
        cause, reason = (gap.cause, gap.reason) if gap else (Cause.NO_LINEAGE_RECORDED, why)
        gaps.append(Gap(Ref.of(end), cause, reason))
    return in_order(gaps)
