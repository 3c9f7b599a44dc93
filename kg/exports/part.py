"""The records around one dataset or run: a part of the graph that is valid by itself.

A part may know less than the whole, and must never say more. So an assertion comes with its state changes, and a
closed perimeter only with every edge of its run.
"""

from collections.abc import Collection, Iterator

from kg.index import querylib
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.scope import RunScope
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.routes import ANY_GRAIN, Routes, Steps
from kg.rdf.terms import LIN, TYPE, term, to_ntriples

# By these links a record belongs to the one that it points at, and comes with it.
_BELONGING = [
    f"{LIN}{name}"
    for name in (
        *("changes", "inRun", "ofTask", "about", "boundTo", "supplements", "publishes", "inDefinition", "inPerimeter"),
        *("alias", "aliasOf", "describes", "bounds", "resolves", "entry", "exit", "sourceDataset", "targetDataset"),
    )
]
# By these it does so only if it is of one of the classes.
_BELONGING_IF = {
    "producedBy": ("QualityResult", "CaptureGap"),
    "ofComponent": ("ExpectedDerivation",),
    "upstreamOf": ("Gap",),
}
_HOP, _SCOPE_RUN, _STEP = term("lin:hop"), term("lin:scopeRun"), term("lin:step")


def around_dataset(graph: Graph, dataset: DatasetReference, depth: int | None) -> Iterator[str]:
    """Its upstream and its downstream, to a depth. Ended assertions are kept as history, and are not followed."""
    records = set(graph.by_iri([dataset]))
    for direction, end in ((Direction.UP, "target"), (Direction.DOWN, "source")):
        routes = Routes.explore(Steps(graph, CurrentHops(graph), direction, ANY_GRAIN), [Place(dataset)], depth=depth)
        datasets = graph.by_iri(place.dataset for place in routes.steps)
        rows = querylib.select(graph.store, "exports/neighbours", dataset=datasets, end=[LIN + end])
        records.update(row["edge"].value for row in rows)
    return _with_all_they_need(graph, records)


def around_run(graph: Graph, run: str) -> Iterator[str]:
    return _with_all_they_need(graph, _whole_runs(graph, [RunScope(graph, run).run.iri]))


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
    found, pending = set(start), set(start)
    while pending:
        linked: set[str] = set()
        for part in querylib.parts(pending):
            triples = [(str(s), str(p), str(o)) for s, p, o in querylib.describe(graph.store, part)]
            own = [(s, p, o) for s, p, o in triples if p != _HOP and (p != TYPE or o.startswith(f"<{LIN}"))]
            yield to_ntriples(own)
            linked |= {o[1:-1] for _, _, o in own if o[0] == "<" and not o.startswith(f"<{LIN}")}
            linked |= _whole_runs(graph, [o[1:-1] for _, p, o in own if p == _SCOPE_RUN])
            linked |= _belonging(graph, part)
            steps = {"value": [o for _, p, o in own if p == _STEP], "property": [term("lin:recognises")]}
            linked |= {row["record"].value for row in querylib.select_terms(graph.store, "answers/referrers", **steps)}
        pending = linked - found
        found |= pending


def _belonging(graph: Graph, records: Collection[str]) -> set[str]:
    found = {row["record"].value for row in graph.rows("referrers", value=records, property=_BELONGING)}
    for name, classes in _BELONGING_IF.items():
        rows = querylib.select(graph.store, "exports/dependants", value=records, property=[LIN + name])
        found |= {row["record"].value for row in rows if row["class"].value.removeprefix(LIN) in classes}
    return found
