"""`kg reconcile`: what a run's definition expects, against what is evidenced. A declaration is no evidence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from kg.model.assertions import LineageAssertion
from kg.model.codes import CaptureMethod, RunState
from kg.model.definitions import Component, Definition
from kg.model.digests import Id
from kg.model.manifests import PinItem
from kg.model.references import Endpoint
from kg.model.results import OPTIONAL, Result
from kg.model.runs import StateReport
from kg.model.text import some
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.questions.intent import expected_rows
from kg.questions.logic import RunCode, same_code, task_name
from kg.questions.scope import RunScope
from kg.rdf.ontology import codes, facts
from kg.sparql.protocol import Row

Kind = Literal["component", "logic", "input", "output", "edge"]
_KINDS: list[Kind] = ["component", "logic", "input", "output", "edge"]
_NAMED = 3


@dataclass(frozen=True)
class Item(Result):
    """A component, its code, a dataset or an edge, with the crosswalk from component to task to assertion."""

    kind: Kind
    name: str | None = field(default=None, metadata=OPTIONAL)
    dataset: Ref | None = field(default=None, metadata=OPTIONAL)
    source: Ref | None = field(default=None, metadata=OPTIONAL)
    target: Ref | None = field(default=None, metadata=OPTIONAL)
    components: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    edges: tuple[str, ...] = ()
    digest: str | None = field(default=None, metadata=OPTIONAL)
    """Of the code of the component that `name` names."""

    def __str__(self) -> str:
        if self.digest:
            return f"{self.name} {self.digest}"
        return f"{self.source} -> {self.target}" if self.source else str(self.name or self.dataset)


@dataclass(frozen=True)
class Reconciliation(Result):
    run: str
    definitions: tuple[str, ...]
    matched: tuple[Item, ...]
    not_observed: tuple[Item, ...]
    unplanned: tuple[Item, ...]
    notes: tuple[str, ...]
    """What the comparison could not cover."""


def reconcile(graph: Graph, wanted: str, *, with_ids: bool = True) -> Reconciliation:
    """Working out the id of each assertion is most of the cost for a large run."""
    scope = RunScope(graph, wanted)
    definitions = graph.records.load(Definition, scope.definitions)
    if not definitions:
        disputed = scope.pin.in_conflict(PinItem.REVISION) or scope.pin.in_conflict(PinItem.DEFINITION)
        why = "the reports conflict on which revision ran" if disputed else "the run names no recorded definition"
        return Reconciliation(scope.run.id, (), (), (), (), (f"nothing was compared: {why}",))
    comparison = _Comparison(graph, scope, graph.linking(Component, "in_definition", scope.definitions))
    if with_ids:
        comparison.find_ids()
    expected, evidenced = comparison.expected, comparison.evidenced
    return Reconciliation(
        run=scope.run.id,
        definitions=tuple(f"{definition.pipeline} {definition.version}" for definition in definitions),
        matched=comparison.listed(expected.keys() & evidenced.keys()),
        not_observed=comparison.listed(expected.keys() - evidenced.keys()),
        unplanned=comparison.listed(evidenced.keys() - expected.keys()),
        notes=tuple(comparison.notes),
    )


class _Comparison:
    def __init__(self, graph: Graph, scope: RunScope, components: list[Component]) -> None:
        self._graph, self._scope = graph, scope
        self._components = {component.iri: component.name for component in components}
        self.expected: dict[Item, set[str]] = defaultdict(set)
        """With the components that expect it."""
        self.evidenced: dict[Item, set[str]] = defaultdict(set)
        """With the tasks that show it."""
        self._assertions: dict[Item, set[str]] = defaultdict(set)
        self.notes: list[str] = []
        self._expect(components)
        self._observe_tasks()
        self._observe_data()
        self._compare_code(components)

    def _ref(self, end: Endpoint, *, column: bool = False) -> Ref:
        return Ref.of(self._graph.preferred(end.dataset).at(column=end.field_name if column else None))

    def _edges(self, found: Iterable[Row]) -> Iterator[tuple[Row, Item, Item, Item]]:
        """Each row with the edge between its ends, and the read and the write that this implies."""
        rows = list(found)
        ends = self._graph.records.load(Endpoint, {row[side].value for row in rows for side in ("source", "target")})
        refs = {end.iri: self._ref(end, column=True) for end in ends}
        reads = {end.iri: Item("input", dataset=self._ref(end)) for end in ends}
        writes = {iri: Item("output", dataset=read.dataset) for iri, read in reads.items()}
        for row in rows:
            source, target = row["source"].value, row["target"].value
            yield row, Item("edge", source=refs[source], target=refs[target]), reads[source], writes[target]

    def find_ids(self) -> None:
        for edge in self._graph.load(LineageAssertion, "run-edges", "edge", run=self._scope.runs):
            item = Item("edge", source=self._ref(edge.source, column=True), target=self._ref(edge.target, column=True))
            if facts(edge.capture_method).evidenced and item in self.evidenced:
                self._assertions[item].add(edge.iri)

    def _expect(self, components: list[Component]) -> None:
        for component in components:
            items = [Item("component", component.name)]
            items += (Item("input", dataset=self._ref(dataset.at())) for dataset in component.expected_input)
            items += (Item("output", dataset=self._ref(dataset.at())) for dataset in component.expected_output)
            for item in items:
                self.expected[item].add(component.name)
        for row, *items in self._edges(expected_rows(self._graph, "expected-ends", self._components)):
            for item in items:
                self.expected[item].add(self._components[row["component"].value])
        if all(item.kind == "component" for item in self.expected):
            self.notes.append("the definition lists only components, so every dataset and edge counts as unplanned")

    def _observe_tasks(self) -> None:
        scope = self._scope
        tried = {attempt.of_task for attempt in scope.attempts.values()}
        silent = self._graph.linking(StateReport, "about", scope.tasks.keys() - tried)
        done = {attempt.of_task for attempt in scope.attempts.values() if attempt.state is RunState.SUCCEEDED}
        done |= {report.about for report in silent if report.state is RunState.SUCCEEDED}
        for task in (scope.tasks[iri] for iri in done):
            name = self._components.get(task.of_component or task.iri, task.name)
            # The tasks of a run that this one started answer to that run's definition, if it has one.
            if task.in_run == scope.run.iri or Item("component", name) in self.expected:
                self.evidenced[Item("component", name)].add(task_name(task))

    def _compare_code(self, components: list[Component]) -> None:
        passed_over: dict[str, set[str]] = defaultdict(set)
        for code in self._scope.code:
            definitions = code.pin.agreed(PinItem.DEFINITION)
            for component in (component for component in components if component.in_definition in definitions):
                if why := self._compare_component(code, component):
                    passed_over[why].add(component.name)
        for why, names in sorted(passed_over.items()):
            self.notes.append(f"the code of {some(sorted(names), _NAMED)} was not compared: {why}")

    def _compare_component(self, code: RunCode, component: Component) -> str | None:
        """Gives the reason why some of the code that ran could not be compared."""
        designed, tasks = component.logic_digest, {task_name(task) for task, _ in code.tasks_of(component)}
        if designed is None:
            return "the definition gives no digest of it" if tasks else None
        found = [
            (digest, task, same_code(digest, designed) if digest else None)
            for digest, task in code.digests_of(component)
        ]
        differs = any(same is False for _, _, same in found)
        as_designed = Item("logic", component.name, digest=designed)
        for digest, task, same in found:
            # A pin of the designed code is no evidence if the component did not run, or other code is reported.
            if same is False or (same and tasks and (task or not differs)):
                item = as_designed if same else replace(as_designed, digest=digest)
                self.evidenced[item].update([task_name(task)] if task else tasks)
                self.expected[as_designed].add(component.name)
        unknown = tasks and any(same is None for _, _, same in found)
        return "the run gives no digest of the same kind" if unknown else None

    def _observe_data(self) -> None:
        scope = self._scope
        rows, methods = list(self._graph.rows("attempt-ends", attempt=scope.attempts)), codes(CaptureMethod)
        by_field = {i.target.name for i in self.expected if i.source and i.target and i.source.column is not None}
        passed_over = 0
        for row, edge, *items in self._edges(row for row in rows if facts(methods[str(row["method"])]).evidenced):
            if edge.source and edge.target and edge.source.column is not None and edge.target.name not in by_field:
                passed_over += 1
            else:
                items.append(edge)
            task = task_name(scope.task_of(Id(row["attempt"].value)))
            for item in items:
                self.evidenced[item].add(task)
        if passed_over:
            self.notes.append(f"{passed_over} field edges were not compared: no field of their targets is expected")
        for write in scope.writes:
            self.evidenced[Item("output", dataset=self._ref(write.writes))].add(
                task_name(scope.task_of(write.bound_to))
            )
        # An attempt with edges has shown what it read. The inputs that it merely lists may be copied from a plan.
        with_edges = {row["attempt"].value for row in rows}
        for read in scope.reads:
            attempt = scope.attempts.get(read.bound_to)
            if attempt and attempt.state is RunState.SUCCEEDED and attempt.iri not in with_edges:
                self.evidenced[Item("input", dataset=self._ref(read.reads))].add(task_name(scope.task_of(attempt.iri)))

    def listed(self, items: set[Item]) -> tuple[Item, ...]:
        def walked(item: Item) -> Item:
            links = (tuple(sorted(by.get(item, ()))) for by in (self.expected, self.evidenced, self._assertions))
            return replace(item, components=next(links), tasks=next(links), edges=next(links))

        return tuple(walked(item) for item in sorted(items, key=lambda item: (_KINDS.index(item.kind), str(item))))
