"""Finds what the questions take by name: columns, runs, snapshots and perimeters."""

from collections.abc import Iterable

from kg.index import querylib
from kg.model.perimeters import Perimeter
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import Run
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.questions.recent import ListedRun, latest_runs
from kg.rdf.encoding import property_term
from kg.rdf.terms import literal


def find_columns(graph: Graph, text: str) -> list[Ref]:
    """The columns whose name contains the text. Text before a dot is matched against the dataset's name."""
    folded = text.casefold()
    table, _, column = folded.rpartition(".")
    names = {row["column"].value for row in graph.rows("columns")}
    fitting = [literal(name) for name in sorted(names) if column in name.casefold()]
    rows = querylib.select_terms(
        graph.store, "answers/referrers", value=fitting, property=[property_term("field_name")]
    )
    ends = graph.records.load(Endpoint, sorted({row["record"].value for row in rows}))
    found = {Ref.of(graph.preferred(end.dataset).at(column=end.field_name)) for end in ends}
    return sorted((ref for ref in found if not table or folded in str(ref).casefold()), key=lambda ref: ref.order)


def find_runs(graph: Graph, text: str = "", pipeline: str | None = None) -> list[ListedRun]:
    """The latest first."""
    wanted, runs = text.casefold(), latest_runs(graph, pipeline)
    if wanted:
        rows = graph.rows("run-ids")
        known_as = {r["run"].value for r in rows if r["external"] and wanted in r["external"].value.casefold()}
        runs = [r for r in runs if r.iri in known_as or any(wanted in name.casefold() for name in (r.id, r.pipeline))]
    return sorted(runs, key=lambda run: (-(run.at.timestamp() if run.at else 0), run.id))


def whole(graph: Graph, runs: Iterable[ListedRun]) -> list[Run]:
    return graph.records.load(Run, [run.iri for run in runs])


def snapshots_of(graph: Graph, dataset: DatasetReference) -> list[str]:
    return sorted({row["snapshot"].value for row in graph.rows("snapshots", dataset=graph.by_iri([dataset]))})


def latest_perimeters(graph: Graph) -> list[Perimeter]:
    ordered = sorted(graph.all(Perimeter), key=lambda perimeter: (perimeter.id, perimeter.revision))
    return list({perimeter.id: perimeter for perimeter in ordered}.values())
