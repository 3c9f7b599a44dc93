"""Each run, attempt and activity in plain PROV, with its inputs, outputs, plan and agents.

PROV entails no derivation from usage and generation, so none of this adds one to the projection.
"""

from collections.abc import Collection, Iterable, Iterator

from kg.exports.nodes import about, named_agent, node
from kg.index import querylib
from kg.model.assertions import EvidencedActivity
from kg.model.codes import CaptureMethod, RunState
from kg.model.definitions import Definition
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.manifests import PinItem
from kg.model.runs import Attempt, InputBinding, Materialization, Run, StateReport, Task
from kg.questions.graph import Graph
from kg.questions.pins import read_pins
from kg.rdf.catalogs import OWNER, REPORTER
from kg.rdf.ontology import code_term
from kg.rdf.terms import Triple

_NOT_BEGUN = (RunState.REQUESTED, RunState.QUEUED, RunState.DISPATCHED, RunState.SKIPPED)


def activity_triples(graph: Graph, iris: Collection[str]) -> Iterator[Triple]:
    runs, attempts = graph.records.load(Run, iris), graph.records.load(Attempt, iris)
    run_of = {task.iri: task.in_run for task in graph.records.load(Task, {attempt.of_task for attempt in attempts})}
    plans = _plans(graph, [*runs, *graph.records.load(Run, set(run_of.values()))])
    reports = grouped(graph.linking(StateReport, "about", iris), lambda report: report.about)

    def reporters(iri: Id) -> set[tuple[str, str | None]]:
        return {(f"<{report.reported_by.iri}>", REPORTER) for report in reports[iri]}

    for run in runs:
        agents = reporters(run.iri)
        for owner, description in map(named_agent, run.owner):
            agents.add((owner, OWNER))
            yield from description
        yield from _associations(run.iri, agents, plans.get(run.iri))
    for attempt in attempts:
        whole = run_of[attempt.of_task]
        yield from about(f"<{attempt.iri}>", ("dct:isPartOf", f"<{whole}>"))
        yield from _associations(attempt.iri, reporters(attempt.iri), plans.get(whole))
    for activity in graph.records.load(EvidencedActivity, iris):
        yield from _associations(activity.iri, {(f"<{activity.agent.iri}>", None)}, None)
    works: list[Run | Attempt] = [*runs, *attempts]
    yield from _usage(graph, set(iris) - {work.iri for work in works if work.state in _NOT_BEGUN})
    # An output that was only declared, or that may have been written, is not known to have been generated.
    for written in graph.linking(Materialization, "bound_to", iris):
        yield from about(f"<{written.writes.iri}>", ("prov:wasGeneratedBy", f"<{written.bound_to}>"))


def _plans(graph: Graph, runs: list[Run]) -> dict[Id, str]:
    """The definition of each run. Where its reports name different ones, none is asserted."""
    plans = {}
    for run, pin in read_pins(graph, runs).items():
        agreed = [value for value in pin.agreed(PinItem.DEFINITION) if isinstance(value, Id)]
        for definition in graph.records.load(Definition, agreed):
            plans[run] = f"<{definition.iri}>"
    return plans


def _associations(iri: Id, agents: Iterable[tuple[str, str | None]], plan: str | None) -> Iterator[Triple]:
    """The plan hangs on an association. Put on the activity, it would make that an association to a reasoner."""
    activity = f"<{iri}>"
    parties: list[tuple[str | None, str | None]] = [*agents]
    for agent, role in parties or ([(None, None)] if plan else []):
        association = node("association", iri, agent, role)
        details = (("prov:agent", agent), ("prov:hadRole", role), ("prov:hadPlan", plan))
        yield from about(association, ("a", "prov:Association"), *((p, o) for p, o in details if o))
        yield from about(activity, ("prov:qualifiedAssociation", association))
        yield from about(activity, ("prov:wasAssociatedWith", agent)) if agent else ()


def _usage(graph: Graph, iris: Collection[str]) -> Iterator[Triple]:
    """An input whose edges are all declared, retracted or erased may never have been read."""
    doubted: dict[tuple[str, str], bool] = {}
    for row in querylib.select(graph.store, "exports/input-methods", producer=iris):
        key, method = (row["producer"].value, row["dataset"].value), row["method"]
        doubted[key] = doubted.get(key, True) and (method is None or str(method) == code_term(CaptureMethod.DECLARED))
    for read in graph.linking(InputBinding, "bound_to", iris):
        if not doubted.get((read.bound_to, read.reads.dataset.iri)):
            yield from about(f"<{read.bound_to}>", ("prov:used", f"<{read.reads.iri}>"))
