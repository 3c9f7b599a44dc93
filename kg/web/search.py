"""Finds what the questions take by name: columns, runs, snapshots and perimeters."""

from kg.index import querylib
from kg.model.perimeters import Perimeter
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import Run
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.rdf.encoding import property_term
from kg.rdf.terms import literal


def find_columns(graph: Graph, text: str) -> list[Ref]:
    """The columns whose name contains the text. Text before a dot is matched against the dataset's name."""
    whole = text.casefold()
    table, _, column = whole.rpartition(".")
    names = {row["column"].value for row in graph.rows("columns")}
    fitting = [literal(name) for name in sorted(names) if column in name.casefold()]
    rows = querylib.select_terms(
        graph.store, "answers/referrers", value=fitting, property=[property_term("field_name")]
    )
    ends = graph.records.load(Endpoint, sorted({row["record"].value for row in rows}))
    found = {Ref.of(graph.preferred(end.dataset).at(column=end.field_name)) for end in ends}
    return sorted((ref for ref in found if not table or whole in str(ref).casefold()), key=lambda ref: ref.order)


def find_runs(graph: Graph, text: str = "") -> list[Run]:
    """The latest first."""
    wanted = text.casefold()
    found = (r for r in graph.all(Run) if any(wanted in name.casefold() for name in (r.id, r.pipeline, *r.external_id)))
    return sorted(found, key=lambda run: (-(at.timestamp() if (at := run.started_at or run.ended_at) else 0), run.id))


def snapshots_of(graph: Graph, dataset: DatasetReference) -> list[str]:
    return sorted({row["snapshot"].value for row in graph.rows("snapshots", dataset=graph.by_iri([dataset]))})


def latest_perimeters(graph: Graph) -> list[Perimeter]:
    ordered = sorted(graph.all(Perimeter), key=lambda perimeter: (perimeter.id, perimeter.revision))
    return list({perimeter.id: perimeter for perimeter in ordered}.values())
