"""`kg gaps`: all that is known not to be known."""

from dataclasses import dataclass
from datetime import datetime

from kg.model.codes import Cause
from kg.model.perimeters import Gap as GapRecord
from kg.model.results import Result
from kg.questions.answers import Gap, Ref
from kg.questions.gap_finder import GapFinder
from kg.questions.graph import Graph
from kg.questions.runs import Unseen
from kg.questions.walk.hops import Direction
from kg.rdf.ontology import codes


@dataclass(frozen=True)
class RegisteredGap(Gap):
    id: str
    owner: str
    horizon: datetime | None
    overdue: bool


@dataclass(frozen=True)
class Gaps(Result):
    gaps: tuple[Gap, ...]
    """Upstream of some dataset. Those that a steward registered have an owner and a horizon too."""
    unplaced: tuple[Unseen, ...]
    """Code that ran unseen and named no output, so that it may have written anything."""


def list_gaps(graph: Graph, today: datetime) -> Gaps:
    datasets = {graph.preferred(dataset) for dataset in graph.datasets()}
    names = graph.by_iri(datasets)
    pairs = ((row["source"].value, names[row["target"].value]) for row in graph.rows("feeders", target=names))
    fed = {target for source, target in pairs if names.get(source) != target}
    finder = GapFinder(graph, Direction.UP)
    found = finder.gaps([dataset.at() for dataset in datasets], [dataset.at() for dataset in datasets - fed])
    registered = {}
    for record in graph.all(GapRecord):
        dataset, cause, reason = finder.registered(record)
        gap = Gap(Ref.of(graph.preferred(dataset).at()), cause, reason)
        overdue = record.horizon is not None and record.horizon < today
        registered[gap] = RegisteredGap(gap.at, cause, reason, record.id, record.owner, record.horizon, overdue)
    unplaced = {
        Unseen(said["task"], codes(Cause)[f"<{said['cause']}>"], said["reason"])
        for said, _, _ in graph.repeats("unplaced-gaps")
    }
    return Gaps(
        tuple(registered.get(gap, gap) for gap in found), tuple(sorted(unplaced, key=lambda g: (g.task, g.reason)))
    )
