"""The list of runs, and one run."""

from collections.abc import Iterable

from kg.errors import KgError
from kg.model.runs import Run, attempt_iri
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.recent import ListedRun, latest_runs
from kg.questions.reconcile import reconcile
from kg.questions.runs import summaries
from kg.questions.scope import find_run
from kg.web import parameters
from kg.web.pages.asking import fault_of
from kg.web.pages.replies import Download, Given, Page, paged, sheet, wants_sheet
from kg.web.timeline import timeline
from kg.web.view import View

_EITHER_SIDE = 50


def latest_first(runs: Iterable[ListedRun]) -> list[ListedRun]:
    return sorted(runs, key=lambda run: (-(run.at.timestamp() if run.at else 0), run.id))


def whole(graph: Graph, runs: Iterable[ListedRun]) -> list[Run]:
    return graph.records.load(Run, [run.iri for run in runs])


def runs(view: View, given: Given) -> Page | Download:
    graph = view.graph
    found = latest_first(latest_runs(graph, given.get("pipeline")))
    if wants_sheet(given):
        rows = ((r.id, r.namespace, r.pipeline, r.state, r.started_at, r.ended_at) for r in whole(graph, found))
        return sheet(given, "runs", ["id", "namespace", "pipeline", "status", "started_at", "ended_at"], rows)
    part = paged(found, given)
    return Page("runs", runs=part._replace(rows=summaries(graph, whole(graph, part.rows))))


def _around(graph: Graph, run: Run) -> tuple[list[ListedRun], list[ListedRun]]:
    """The runs of its pipeline just after it and just before it. Only an old run makes this read them all."""
    for number in (2 * _EITHER_SIDE, None):
        listed = latest_runs(graph, run.pipeline, number)
        own = latest_first(other for other in listed if other.namespace == run.namespace)
        place = next((place for place, other in enumerate(own) if other.id == run.id), len(own))
        if place + 1 < len(own) or len(listed) != number:
            break
    return own[:place][-_EITHER_SIDE:], own[place + 1 :][:_EITHER_SIDE]


def run(view: View, given: Given) -> Page:
    graph = view.graph
    record = find_run(graph, parameters.read(given, ("id",))["id"])
    [found] = view.runs(record.id).runs
    later, earlier = _around(graph, record)
    other, fault = given.get("against") or found.predecessor or next((run.id for run in earlier), None), None
    try:
        compared = find_run(graph, other) if other else None
    except KgError as error:
        compared, fault = None, fault_of(error, graph, {"against": given.get("against", "")})
    nearby = whole(graph, [*later, *earlier])
    starter = producers(graph, [record.started_by])[record.started_by] if record.started_by else None
    children = graph.linking(Run, "started_by", [record.iri, *(attempt_iri(attempt.id) for attempt in found.attempts)])
    children.sort(key=lambda child: (str(child.started_at), child.id))
    drift = reconcile(graph, found.id, with_ids=False)
    started = paged(children, given, "started", 20)
    return Page(
        "run",
        fault.status if fault and "against" in given else 200,
        run=found,
        timeline=timeline(found),
        verdict=view.reproducible(found.id),
        drift=drift,
        compared_items={
            key: paged(getattr(drift, key), given, key) for key in ("not_observed", "unplanned", "matched")
        },
        starter=starter,
        parent=graph.records.one(Run, record.started_by) if record.started_by else None,
        children=started._replace(rows=summaries(graph, started.rows)),
        compared=compared,
        diff=view.diff(compared.id, found.id) if compared else None,
        others=nearby if compared is None or compared in nearby else [compared, *nearby],
        fault=fault if "against" in given else None,
    )
