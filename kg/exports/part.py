"""The records around one dataset or run: a part of the graph that is valid by itself.

A part may know less than the whole, and must never say more. So an assertion comes with its state changes, a
table with the writes that ended its contents, and a closed perimeter only with every edge of its run.
"""

from collections.abc import Collection, Iterable, Iterator

from kg.index import querylib
from kg.model.codes import Effect
from kg.model.perimeters import StandingPerimeter
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.scope import RunScope
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.order import BEGINNING, END, Span
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import ANY_GRAIN, Steps
from kg.questions.walk.timeline import Timeline
from kg.rdf.projection import SHORTCUTS
from kg.rdf.terms import LIN, TYPE, term, to_ntriples

# By these links a record belongs to the one that it points at, and comes with it.
_BELONGING = [
    f"{LIN}{name}"
    for name in (
        *("changes", "inRun", "ofTask", "about", "boundTo", "supplements", "publishes", "inDefinition", "inPerimeter"),
        *("alias", "aliasOf", "describes", "bounds", "resolves", "entry", "exit", "sourceDataset", "targetDataset"),
        "writtenBy",
    )
]
# By these it does so only if it is of one of the classes.
_BELONGING_IF = {
    "producedBy": ("QualityResult", "CaptureGap"),
    "ofComponent": ("ExpectedDerivation",),
    "upstreamOf": ("Gap",),
}
_HOP, _SCOPE_RUN, _STEP = (term(f"lin:{name}") for name in ("hop", "scopeRun", "step"))
_TO_A_HOP = (term("lin:madeHop"), term("lin:decides"))


def around_dataset(graph: Graph, dataset: DatasetReference, depth: int | None) -> Iterator[str]:
    """Its upstream and its downstream, to a depth. Ended assertions are kept as history, and are not followed."""
    records = set(graph.by_iri([dataset]))
    for direction, end in ((Direction.UP, "target"), (Direction.DOWN, "source")):
        routes = Routes.explore(Steps(graph, CurrentHops(graph), direction, ANY_GRAIN), [Place(dataset)], depth=depth)
        datasets = graph.by_iri(place.dataset for place in routes.steps)
        rows = querylib.select(graph.store, "exports/neighbours", dataset=datasets, end=[LIN + end])
        records.update(row["edge"].value for row in rows)
        records.update(_writes(graph, (place.dataset for place in routes.depths), Span(BEGINNING, END)))
    return _with_all_they_need(graph, records)


def around_run(graph: Graph, run: str) -> Iterator[str]:
    scope = RunScope(graph, run)
    written = (graph.preferred(hop.target.dataset) for hop in scope.hops.hops)
    views = (sighting.edge for hop in scope.through_views.hops for sighting in hop.sightings)
    others = [*_writes(graph, written, scope.span), *views, *(view.record.iri for view in scope.views)]
    return _with_all_they_need(graph, _whole_runs(graph, [scope.run.iri]).union(others))


def _writes(graph: Graph, datasets: Iterable[DatasetReference], span: Span) -> Iterator[str]:
    """The writes into some datasets during a span, by whichever run. Without them, a path might seem unbroken."""
    timeline = Timeline(graph)
    for dataset in set(datasets):
        writes = timeline.since(dataset, span.begun)
        yield from (w.record.iri for w in writes if w.begun <= span.ended and w.effect is not Effect.UNKNOWN)


def _linking(graph: Graph, name: str, values: Collection[str]) -> set[str]:
    return {row["record"].value for row in graph.rows("referrers", value=values, property=[LIN + name])}


def _whole_runs(graph: Graph, runs: Collection[str]) -> set[str]:
    """The runs and those that they started, with their perimeters and all that their attempts produced."""
    found: set[str] = set()
    while runs := set(runs) - found:
        attempts = _linking(graph, "ofTask", _linking(graph, "inRun", runs))
        found |= runs | _linking(graph, "scopeRun", runs) | _linking(graph, "producedBy", attempts)
        runs = _linking(graph, "startedBy", runs | attempts)
    return found


def _with_all_they_need(graph: Graph, start: set[str]) -> Iterator[str]:
    """Each record in N-Triples, without what the index derives: that is derived anew for the part."""
    # A standing perimeter stays out, since a part lacks writes that would stand in the way of a no.
    found, pending = {*start, *(perimeter.iri for perimeter in graph.all(StandingPerimeter))}, set(start)
    while pending:
        linked: set[str] = set()
        for part in querylib.parts(pending):
            triples = [(str(s), str(p), str(o)) for s, p, o in querylib.describe(graph.store, part)]
            own = [(s, p, o) for s, p, o in triples if p != _HOP and (p != TYPE or o.startswith(f"<{LIN}"))]
            described = {f"<{iri}>" for iri in _described(graph, part)}
            own = [(s, p, o) for s, p, o in own if p not in SHORTCUTS or s not in described]
            yield to_ntriples(own)
            links = (o for _, p, o in own if p not in _TO_A_HOP and o[0] == "<")
            linked |= {o[1:-1] for o in links if not o.startswith(f"<{LIN}")}
            linked |= _linking(graph, "decides", {o[1:-1] for _, p, o in triples if p == _HOP})
            linked |= _whole_runs(graph, [o[1:-1] for _, p, o in own if p == _SCOPE_RUN])
            linked |= _belonging(graph, part)
            steps = {"value": [o for _, p, o in own if p == _STEP], "property": [term("lin:recognises")]}
            linked |= {row["record"].value for row in querylib.select_terms(graph.store, "answers/referrers", **steps)}
        pending = linked - found
        found |= pending


def _described(graph: Graph, records: Collection[str]) -> set[str]:
    return {row["value"].value for row in graph.rows("referrers", value=records, property=[f"{LIN}describes"])}


def _belonging(graph: Graph, records: Collection[str]) -> set[str]:
    found = {row["record"].value for row in graph.rows("referrers", value=records, property=_BELONGING)}
    for name, classes in _BELONGING_IF.items():
        rows = querylib.select(graph.store, "exports/dependants", value=records, property=[LIN + name])
        found |= {row["record"].value for row in rows if row["class"].value.removeprefix(LIN) in classes}
    return found
