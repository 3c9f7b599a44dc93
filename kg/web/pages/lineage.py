"""Where a dataset came from and what it reaches, and the evidence for one edge."""

from collections import Counter
from collections.abc import Callable, Sequence

from kg.errors import KgError
from kg.exports.sheets import reach_sheet, trace_csv
from kg.model.references import DatasetReference
from kg.presentation.gaps import split
from kg.presentation.pictures import to_dot, to_mermaid, to_svg
from kg.presentation.unfolding import ARROWS, MOST_ARROWS, Unfolded, unfold
from kg.questions.graph import Graph
from kg.questions.logs.listing import ShownWrite, shown
from kg.questions.logs.upstream import look_at, reaching
from kg.questions.trace import Trace
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant
from kg.web import parameters
from kg.web.layout import lay_out
from kg.web.pages.asking import fault_of, strange_column
from kg.web.pages.datasets import subject
from kg.web.pages.replies import Download, Given, Page, paged
from kg.web.view import View

_FILTERS = ("run", "at", "evidenced", "values", "latest", "intended")
_RELEASED_FILES: dict[str, tuple[str, Callable[[Trace], str]]] = {
    "csv": ("csv", trace_csv),
    "svg": ("svg", to_svg),
    "dot": ("dot", to_dot),
    "mermaid": ("mmd", to_mermaid),
}


def lineage(view: View, given: Given) -> Page | Download:
    graph, options = view.graph, parameters.read(given, ("name",), parameters.TRACE)
    verbs, direction = {"upstream": view.trace, "downstream": view.impact}, given.get("direction", "upstream")
    if direction not in verbs:
        raise KgError("the parameter direction is upstream or downstream")
    if "format" in given:
        return _download(verbs[direction](**options), given["format"])
    dataset = subject(graph, given)
    place = graph.dataset(dataset.name, dataset.namespace)
    snapshots = {row["snapshot"].value for row in graph.rows("snapshots", dataset=graph.by_iri([place]))}
    form = {
        "dataset": dataset,
        "direction": direction,
        "options": options,
        "columns": graph.columns(place),
        "snapshots": sorted(snapshots),
    }
    try:
        trace = verbs[direction](**options)
    except KgError as error:
        fault = fault_of(error, graph, given)
        return Page("lineage", fault.status, trace=None, fault=fault, **form)
    limit = min(parameters.read(given, (), ("limit",)).get("limit") or ARROWS, MOST_ARROWS)
    logged = [] if options.get("intended") else _logged(graph, trace)
    return Page(
        "lineage",
        trace=trace,
        fault=strange_column(graph, trace.start, "column"),
        filters={name: options[name] for name in _FILTERS if options.get(name)},
        drawn=_drawn(graph, trace, given, limit),
        lay_out=lay_out,
        more=min(4 * limit, MOST_ARROWS) if limit < MOST_ARROWS else None,
        gaps=split(trace.gaps),
        unexplained=[write for write in logged if not write.explained],
        corrections=[write for write in logged if write.explained],
        meaning=view.documentation().of(trace.start) if trace.start.column else None,
        owners={(ref.namespace, ref.name): owner.owners for owner in trace.owners for ref in owner.datasets},
        reached=paged(trace.by_dataset(), given, "reached", 25),
        edges=paged(trace.edges, given),
        chosen=view.explain(given["edge"]) if "edge" in given else None,
        **form,
    )


def _drawn(graph: Graph, trace: Trace, given: Given, limit: int) -> Unfolded:
    return unfold(
        trace,
        limit,
        opened=Counter(given.get("open", "").split()),
        joins="joins" in given,
        columns=lambda ref: graph.columns(DatasetReference(ref.namespace, ref.name)),
    )


def _logged(graph: Graph, trace: Trace) -> Sequence[ShownWrite]:
    """The writes outside any run that can have reached the start."""
    start, at = trace.start, Instant.parse(trace.at)
    dataset = DatasetReference(start.namespace, start.name)
    look = at or look_at(graph, dataset, start.snapshot, None)
    return shown(graph, reaching(graph, [(Place(dataset, start.column), look)]))


def _download(trace: Trace, form: str) -> Download:
    if form == "sheet":
        side = "sources" if trace.direction == "upstream" else "reaches"
        return Download(f"{trace.start}-{side}.csv", lambda: reach_sheet(trace))
    if form not in _RELEASED_FILES:
        raise KgError(f"the parameter format is one of sheet, {', '.join(_RELEASED_FILES)}")
    if form == "svg" and len(trace.links) > MOST_ARROWS:
        raise KgError("this picture is too large to draw here. Set a depth, or use `kg trace --format svg`")
    suffix, write = _RELEASED_FILES[form]
    return Download(f"lineage.{suffix}", lambda: write(trace))


def edge(view: View, given: Given) -> Page:
    return Page("edge", chosen=view.explain(**parameters.read(given, ("id",))))
