"""Which standing decisions hold for an assertion, and where an edge repeats."""

from collections.abc import Collection, Iterable, Sequence

from kg.index import querylib
from kg.model.assertions import EvidencedActivity, LineageAssertion, StateChange, hop_iri
from kg.model.codes import ActivityKind, AssertionState
from kg.model.decisions import StandingDecision
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import Attempt, Run, Task
from kg.questions.graph import FEW, Graph
from kg.rdf.decoding import Decoder
from kg.rdf.ontology import code_term
from kg.rdf.terms import LIN


def logic_of(records: Decoder, edges: Sequence[LineageAssertion]) -> dict[str, str]:
    """What stands for each assertion's logic: its digest, or else its task, its harvest's rule, or its activity."""
    makers = {edge.produced_by for edge in edges if not edge.logic_digest}
    attempts = records.load(Attempt, makers)
    tasks = {task.iri: task for task in records.load(Task, {attempt.of_task for attempt in attempts})}
    runs = {run.iri: run for run in records.load(Run, {task.in_run for task in tasks.values()})}
    names = {
        attempt.iri: f"task {task.name} of {runs[task.in_run].pipeline}"
        for attempt in attempts
        if (task := tasks.get(attempt.of_task)) and task.in_run in runs
    }
    harvests = {work.iri for work in records.load(EvidencedActivity, makers) if work.kind is ActivityKind.HARVEST}

    def logic(edge: LineageAssertion) -> str:
        if edge.produced_by in harvests and edge.inference_rule:
            return f"rule {edge.inference_rule}"
        return names.get(edge.produced_by, str(edge.produced_by))

    # Each change by hand is a case of its own, even where it repeats an earlier one's statement.
    return {edge.iri: str(edge.produced_by) if edge.manual else edge.logic_digest or logic(edge) for edge in edges}


class Standing:
    """The standing decisions that nobody has retracted."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_hop = grouped(graph.rows("standing-decisions"), lambda row: row["hop"].value)

    def on(self, hops: Iterable[str]) -> list[StandingDecision]:
        """The earliest first."""
        iris = {row["decision"].value for hop in hops for row in self._by_hop.get(hop, ())}
        return sorted(self._graph.records.load(StandingDecision, iris), key=lambda d: (d.occurred_at, d.iri))

    def covering(self, edges: Sequence[LineageAssertion], state: AssertionState) -> dict[str, list[StandingDecision]]:
        """The decisions of one kind that hold for each assertion. One that has none is left out."""
        hops = {edge.iri: hop_iri(edge) for edge in edges} if self._by_hop else {}
        decisions = grouped((d for d in self.on(set(hops.values())) if d.state is state), lambda d: str(d.decides))
        decided = [edge for edge in edges if hops.get(edge.iri) in decisions]
        logic = logic_of(self._graph.records, decided)
        found = {e.iri: [d for d in decisions[hops[e.iri]] if d.covers(e, logic[e.iri])] for e in decided}
        return {iri: own for iri, own in found.items() if own}


def confirmed_among(graph: Graph, edges: Sequence[LineageAssertion]) -> set[str]:
    """By a decision on the assertion itself, or by a standing one."""
    changes = graph.linking(StateChange, "changes", [edge.iri for edge in edges])
    singly = (found.changes for found in changes if found.state is AssertionState.CONFIRMED)
    return {*singly, *graph.shared(Standing).covering(edges, AssertionState.CONFIRMED)}


def agents_changes(graph: Graph, *states: AssertionState) -> list[StateChange]:
    return graph.load(StateChange, "agents-changes", "change", state=[code_term(state)[1:-1] for state in states])


def retractions_near(graph: Graph, datasets: Collection[DatasetReference], ends: Collection[str]) -> list[StateChange]:
    """At least what agents retracted of the assertions that have one of these `ends` at one of the datasets."""
    if len(list(graph.rows("some-retractions"))) < FEW:
        return agents_changes(graph, AssertionState.RETRACTED)
    names = graph.by_iri([*datasets, *(name for dataset in datasets for name in graph.naming.shared_names(dataset))])
    rows = querylib.select(graph.store, "own/retracted-at", dataset=names, end=[LIN + end for end in ends])
    return graph.records.load(StateChange, sorted({row["change"].value for row in rows}))


def current_repeats(graph: Graph, hops: Collection[str]) -> list[LineageAssertion]:
    return graph.load(LineageAssertion, "sightings", "edge", hop=hops)


def ends_of(edge: LineageAssertion) -> tuple[Endpoint, Endpoint]:
    return edge.source.unpinned(), edge.target.unpinned()


def between_the_same_ends(graph: Graph, edges: Sequence[LineageAssertion]) -> list[LineageAssertion]:
    """The assertions, in any state, between the same columns or datasets as one of these, whatever their snapshots."""
    pairs = set(map(ends_of, edges))
    targets = {target for _, target in pairs}
    ends = graph.linking(Endpoint, "dataset", {target.dataset.iri for target in targets})
    found = graph.linking(LineageAssertion, "target", [end.iri for end in ends if end.unpinned() in targets])
    return [edge for edge in found if ends_of(edge) in pairs]


def latest(edges: Iterable[LineageAssertion]) -> LineageAssertion:
    return max(edges, key=lambda edge: (edge.occurred_at, edge.iri))


def short_ids(iris: Iterable[str]) -> str:
    """For a command line: as much of each id as tells it from millions of others."""
    return " ".join(iri.rpartition(":")[2][:12] for iri in iris)
