"""The standing perimeters in force, and the attempts that they cover."""

from collections.abc import Iterable
from typing import NamedTuple

from kg.model.codes import Granularity, RunState, World
from kg.model.perimeters import StandingPerimeter
from kg.model.references import DatasetReference
from kg.questions.gap_finder import current_perimeters
from kg.questions.graph import Graph, near, not_found
from kg.rdf.ontology import codes


class Maker(NamedTuple):
    """An attempt, with the run that it belongs to."""

    state: RunState
    run_iri: str
    run: str
    pipeline: str


class Makers:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._makers: dict[str, Maker | None] = {}
        self._reads: dict[str, set[DatasetReference]] = {}

    def read(self, producers: Iterable[str | None]) -> None:
        """Fetch several at once."""
        new = {producer for producer in producers if producer and producer not in self._makers}
        self._makers.update(dict.fromkeys(new))
        for row in self._graph.rows("attempt-pipelines", attempt=new):
            place = (row[name].value for name in ("inRun", "run", "pipeline"))
            self._makers[row["attempt"].value] = Maker(codes(RunState)[str(row["state"])], *place)
        rows = list(self._graph.rows("attempt-reads", attempt=new))
        found = self._graph.records.load(DatasetReference, {row["dataset"].value for row in rows})
        datasets = {dataset.iri: self._graph.preferred(dataset) for dataset in found}
        for row in rows:
            self._reads.setdefault(row["attempt"].value, set()).add(datasets[row["dataset"].value])

    def of(self, producer: str | None) -> Maker | None:
        """None for work outside any run."""
        if producer and producer not in self._makers:
            self.read([producer])
        return self._makers[producer] if producer else None

    def inputs(self, producer: str | None) -> set[DatasetReference]:
        return self._reads.get(producer, set()) if producer and self.of(producer) else set()


def in_force(graph: Graph, grain: Granularity) -> list[StandingPerimeter]:
    """Those that close their pipelines' runs at a grain."""
    standing = (p for p in current_perimeters(graph) if isinstance(p, StandingPerimeter))
    return [p for p in standing if p.issued_world is World.CLOSED and grain in p.granularity]


def find_standing(graph: Graph, name: str) -> StandingPerimeter:
    latest = {perimeter.id: perimeter for perimeter in current_perimeters(graph)}
    if isinstance(found := latest.get(name), StandingPerimeter):
        return found
    known = [perimeter.id for perimeter in latest.values() if isinstance(perimeter, StandingPerimeter)]
    what = f"no perimeter has the id {name!r}"
    if found:
        what = f"revision {found.revision} of the perimeter {name!r} has no `closes`, so it is not a standing one"
    otherwise = f"Known: {', '.join(known)}" if known else "`kg template perimeter --pipeline NAME` writes one."
    raise not_found(what, near(name, known), otherwise)
