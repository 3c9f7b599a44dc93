"""Coverage over event time: how much of one revision's denominator had evidenced lineage by each of some days."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from kg.model.perimeters import Perimeter
from kg.model.results import Result
from kg.model.runs import Run
from kg.questions.coverage import CoverageFigure, coverage, find_perimeter
from kg.questions.covering import Covering
from kg.questions.graph import Graph
from kg.questions.scope import RunScope
from kg.questions.walk.hops import CurrentHops

_STEPS_IN_DAYS = (1, 7, 28, 91, 364)
_POINTS = 12


@dataclass(frozen=True)
class Point(Result):
    at: datetime
    """The end of a day, in UTC."""
    covered: int
    ratio: float


@dataclass(frozen=True, kw_only=True)
class CoverageTrend(CoverageFigure):
    trend: tuple[Point, ...]
    """At even steps up to today, from just before anything was covered. It counts the edges that are current now."""


def coverage_trend(graph: Graph, name: str, revision: int | None, today: datetime) -> CoverageTrend:
    figure, perimeter = coverage(graph, name, revision), find_perimeter(graph, name, revision)
    members = {graph.preferred(end.dataset).at(end.snapshot, end.field_name) for end in perimeter.denominator}
    scoped = perimeter.scope_run if isinstance(perimeter, Perimeter) else None
    run = graph.records.one(Run, scoped) if scoped else None
    covering = Covering(graph, RunScope(graph, run.id).hops if run else CurrentHops(graph), members)
    tonight = datetime.combine(today.astimezone(UTC).date(), time(23, 59, 59), UTC)
    span = (tonight - min(covering.first_seen.values(), default=tonight)).days
    step = next((days for days in _STEPS_IN_DAYS if span < days * (_POINTS - 1)), _STEPS_IN_DAYS[-1])
    days = [tonight - timedelta(days=step * back) for back in range(min(span // step + 1, _POINTS - 1), 0, -1)]
    counts = [*((day, covering.covered_by(day)) for day in days if covering.first_seen), (tonight, figure.covered)]
    points = tuple(Point(day, count, count / figure.denominator) for day, count in counts)
    return CoverageTrend(**vars(figure), trend=points)
