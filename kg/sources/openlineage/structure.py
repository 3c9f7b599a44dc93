"""Sorts OpenLineage runs into our runs, attempts and statements."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kg.model.digests import Id
from kg.model.grouping import Groups
from kg.model.runs import attempt_iri, run_iri
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.openlineage.sharing import executions_of


@dataclass(eq=False)
class RunTree:
    root: Execution
    tasks: list[Execution] = field(default_factory=list)
    """Each becomes one attempt."""
    started_by: Id | None = None

    @property
    def iri(self) -> Id:
        return run_iri(self.root.id)


def _apart(events: Iterable[Event]) -> dict[str, Execution]:
    by_run: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        by_run[event.body["run"]["runId"]].append(event)
    return {execution.id: execution for own in by_run.values() for execution in executions_of(own)}


def _executions(apart: Mapping[str, Execution]) -> tuple[dict[str, Execution], dict[str, str]]:
    """The executions by id, and for each runId the id that stands for it. dbt reports one under several."""
    groups: Groups[tuple[str, str]] = Groups()
    for run_id, execution in apart.items():
        groups.join(("run", run_id))
        if invocation := execution.dbt_invocation:
            groups.join(("run", run_id), ("dbt", execution.dbt_attempt or invocation))
            parent = execution.run_facets["parent"]
            is_node = not (execution.is_pipeline or execution.is_statement)
            if is_node and parent and parent["job"]["name"].startswith("dbt-run-"):
                groups.join(("run", parent["run"]["runId"]), ("dbt", invocation))
    executions: dict[str, Execution] = {}
    stands_for: dict[str, str] = {}
    for group in groups.all():
        ids = [name for kind, name in group if kind == "run"]
        if pooled := [apart[run_id] for run_id in ids if run_id in apart]:
            execution = min(pooled, key=lambda part: part.events[0].order)
            if len(pooled) > 1:
                execution = replace(Execution.of(event for part in pooled for event in part.events), id=execution.id)
            executions[execution.id] = execution
        stands_for |= dict.fromkeys(ids, execution.id if pooled else min(ids))
    return executions, stands_for


class _Forest:
    def __init__(self, events: Iterable[Event]) -> None:
        apart = _apart(events)
        self.executions, self._stands_for = _executions(apart)
        self._sharers = {
            (e.events[0].body["run"]["runId"], e.namespace, e.name): e.id
            for e in sorted(apart.values(), key=lambda e: e.events[0].order, reverse=True)
        }
        self.parents: dict[Execution, Execution] = {}
        for execution in sorted(self.executions.values(), key=lambda execution: execution.id):
            if facet := execution.run_facets["parent"]:
                parent = self._named(facet)
                self._adopt(execution, parent)
                if not parent.events and _is_in_root(execution, facet):
                    self._adopt(parent, self._named(facet["root"]))
        self._adopt_hooks()

    def _adopt_hooks(self) -> None:
        """dbt-ol reports the statements of an on-run-start or on-run-end hook, and never the hook."""
        arrived = [e for e in self.executions.values() if e.events]
        roots = {e.dbt_invocation: e for e in arrived if e.dbt_invocation and e.is_pipeline}
        roots |= {
            e.dbt_invocation: parent
            for e, parent in self.parents.items()
            if e.dbt_invocation and not e.is_statement and parent.name.startswith("dbt-run-")
        }
        for statement, parent in list(self.parents.items()):
            root = roots.get(statement.dbt_invocation or "")
            if root and statement.is_statement and not (parent.events or parent is root):
                parent.run_facets["dbt_run"] = statement.run_facets["dbt_run"]
                self._adopt(parent, root)

    def _named(self, facet: Mapping[str, Any]) -> Execution:
        run_id = facet["run"]["runId"]
        run_id = self._sharers.get((run_id, facet["job"]["namespace"], facet["job"]["name"]), run_id)
        run_id = self._stands_for.get(run_id, run_id)
        return self.executions.setdefault(run_id, Execution(run_id, **facet["job"]))

    def _adopt(self, child: Execution, parent: Execution) -> None:
        """A link that would close a cycle is not made."""
        ancestor: Execution | None = parent
        while ancestor is not None and ancestor is not child:
            ancestor = self.parents.get(ancestor)
        if ancestor is None:
            self.parents.setdefault(child, parent)

    def is_root(self, execution: Execution) -> bool:
        return execution.is_pipeline or execution not in self.parents

    def owner(self, execution: Execution) -> Execution:
        """The execution itself, or for a statement the one that issued it."""
        while execution.is_statement and not self.is_root(execution):
            execution = self.parents[execution]
        return execution

    def root(self, execution: Execution) -> Execution:
        while not self.is_root(execution):
            execution = self.parents[execution]
        return execution


def _is_in_root(child: Execution, facet: Mapping[str, Any]) -> bool:
    """Whether a parent that has not arrived is known to be a task of the root that its child names."""
    return (
        (child.is_statement or child.is_pipeline)
        and "root" in facet
        and bool(facet["job"]["name"].startswith(facet["root"]["job"]["name"] + "."))
    )


def run_trees(events: Iterable[Event]) -> list[RunTree]:
    forest = _Forest(events)
    executions = sorted(forest.executions.values(), key=lambda execution: execution.id)
    trees = {execution: RunTree(execution) for execution in executions if forest.is_root(execution)}
    for execution in executions:
        if (owner := forest.owner(execution)) is not execution:
            owner.statements.append(execution)
        elif execution not in trees:
            trees[forest.root(execution)].tasks.append(execution)
    for root, tree in trees.items():
        alone = not (tree.tasks or root.is_pipeline) and bool(root.events)
        lists_datasets = any(event.body["inputs"] or event.body["outputs"] for event in root.events)
        if alone or lists_datasets or root.job_facets["lineage"] or root.statements:
            tree.tasks.append(root)
    attempts = {task: attempt_iri(task.dbt_attempt or task.id) for tree in trees.values() for task in tree.tasks}
    for root, tree in trees.items():
        if parent := forest.parents.get(root):
            starter = forest.owner(parent)
            tree.started_by = attempts.get(starter) or trees[starter].iri
    return list(trees.values())
