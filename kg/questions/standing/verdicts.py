"""Whether a standing perimeter rules out that the values of some places got into a table."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from kg.model.codes import Granularity
from kg.model.perimeters import StandingPerimeter
from kg.model.references import DatasetReference
from kg.model.results import OPTIONAL, Result
from kg.model.runs import Run
from kg.questions.answers import Ref
from kg.questions.closure import span_in_words
from kg.questions.graph import Graph, near, not_found
from kg.questions.standing.closing import Closing, Grounds
from kg.questions.standing.enclosure import enclosure
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant


@dataclass(frozen=True)
class TableVerdict(Result):
    at: Ref
    verdict: Literal["no", "unknown"]
    reason: str
    inputs: tuple[Ref, ...] = ()
    """With a no: the points of entry. Their ancestry is not covered."""
    assumptions: tuple[str, ...] = ()
    settle: tuple[str, ...] = ()
    """With an unknown: what would settle it."""
    rests_on: Grounds | None = field(default=None, metadata=OPTIONAL)


def tables_inside(graph: Graph, perimeter: StandingPerimeter) -> set[DatasetReference]:
    """Those that its pipelines wrote within its span. To list none would read as if all was well."""
    closing = Closing(graph, perimeter, Granularity.DATASET)
    tables = {table for table in map(graph.preferred, graph.datasets()) if closing.is_written_under(perimeter, table)}
    if not tables:
        known, named = {run.pipeline for run in graph.all(Run)}, ", ".join(perimeter.closes_pipeline)
        what = f"perimeter {perimeter.id} holds no table: no run of {named} wrote one {span_in_words(perimeter)}"
        unknown = [name for name in perimeter.closes_pipeline if name not in known]
        raise not_found(what, near(unknown[0], known) if unknown else [], "`kg runs` lists the pipelines and times.")
    return tables


def table_verdict(
    graph: Graph,
    perimeter: StandingPerimeter,
    sources: Collection[Place],
    table: DatasetReference,
    look: Instant | None,
    *,
    steering: bool,
) -> TableVerdict:
    """With `steering`, a no also needs that the sources decided none of the table's rows."""
    at, reason = Ref.of(table.at()), "nothing of it got there"
    found = enclosure(graph, perimeter, sources, Place(table), look)
    if found.obstacle and not steering and Granularity.FIELD in perimeter.granularity:
        found = enclosure(graph, perimeter, sources, Place(table), look, steering=False)
        reason = "its values were not copied or computed into it, but may steer it (--indirect)"
    if obstacle := found.obstacle:
        return TableVerdict(at, "unknown", obstacle.reason, settle=(f"for a no, {obstacle.remedy}",))
    grounds = Grounds(found.perimeters, found.runs)
    return TableVerdict(at, "no", reason, found.entries, found.assumptions, rests_on=grounds)
