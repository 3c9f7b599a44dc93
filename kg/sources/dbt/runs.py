"""Makes one run of an invocation's events and run results."""

from collections.abc import Iterator

from kg.model.codes import EvidenceKind, Outcome, RunState
from kg.model.documents import Document
from kg.model.record import Record
from kg.model.runs import QualityResult, Task
from kg.sources.dbt import reports
from kg.sources.dbt.definition import pipeline_name
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import TESTS, Node, kind_of
from kg.sources.dbt.project import Project
from kg.sources.openlineage.attempts import Verdict, report
from kg.sources.openlineage.execution import Execution
from kg.sources.openlineage.runs import Insight
from kg.sources.openlineage.structure import RunTree, Try

_OUTCOMES = {"pass": Outcome.PASS, "success": Outcome.PASS, "fail": Outcome.FAIL, "warn": Outcome.FAIL}
_NOT_RUN = ("skipped", "no-op", "reused")


def is_dbt_run(tree: RunTree) -> bool:
    root = tree.root
    return root.name.startswith("dbt-run-") or (root.is_pipeline and root.is_dbt)


def own_tree(invocation: Invocation, results: Document, trees: list[RunTree]) -> RunTree:
    """The invocation's run. It is made here if no event began it, and ended here if none ended it."""
    tree = invocation.tree
    if tree is None or not is_dbt_run(tree):
        root = Execution(results.body["invocation"], "dbt", pipeline_name(invocation.project))
        host, tree = tree, RunTree(root, list(invocation.tries))
        trees.append(tree)
        if host:
            host.tries = [attempt for attempt in host.tries if attempt not in invocation.tries]
            if any(attempt.execution is host.root for attempt in invocation.tries):
                trees.remove(host)
            else:
                tree.started_by = host.iri
    if not tree.root.terminal:
        tree.root = _completed(tree.root, reports.of_run(results, tree.root))
    return tree


def _completed(execution: Execution, reported: list[reports.Report]) -> Execution:
    added = reported[-1:] if execution.events else reported
    return Execution.of([*execution.events, *added])


def join_results(invocation: Invocation, project: Project, tree: RunTree, insight: Insight) -> Iterator[Record]:
    """Gives each node that ran one attempt. Yields the records of the skipped ones, and the tests' results."""
    results = invocation.results
    assert results is not None
    # One event sums up all the tests on a model, and the results have each of them.
    sent = {t.task: t for t in invocation.tries if t.task in invocation.outcomes or kind_of(t) not in TESTS}
    for name, result in sorted(invocation.outcomes.items()):
        node, attempt = project.nodes[name], sent.get(name)
        named = attempt.execution if attempt else Execution(f"{invocation.id}/{name}", tree.root.namespace, name)
        reported = reports.of_node(results, named, name, result)
        if result["status"] in _NOT_RUN or node.kind == "exposure":
            sent.pop(name, None)
            if node.kind != "exposure":
                task = Task(tree.iri, name, of_component=insight.components.get(name))
                yield from (task, report(task.iri, RunState.SKIPPED, reported[-1]))
            continue
        attempt = sent.setdefault(name, Try(named))
        state = Execution.of(reported).state
        if not named.terminal:
            attempt.execution = _completed(named, reported)
        elif state not in (named.state, RunState.UNKNOWN):
            insight.verdicts[attempt] = Verdict(state, reported[-1])
        if "error_digest" in result:
            attempt.execution.run_facets.setdefault("errorMessage", {"digest": result["error_digest"]})
        if node.kind in TESTS and result["status"] in _OUTCOMES:
            yield _quality(project, node, attempt, reported[-1], result["status"], result.get("failures"))
    replaced = set(invocation.tries)
    tree.tries = [attempt for attempt in tree.tries if attempt not in replaced] + list(sent.values())
    invocation.tries = list(sent.values())


def _quality(
    project: Project, node: Node, attempt: Try, end: reports.Report, status: str, failures: int | None
) -> QualityResult:
    checked = project.datasets.get(node.attached or (node.depends[0] if len(node.depends) == 1 else ""))
    return QualityResult(
        attempt.iri,
        node.metric or node.kind.replace("_", " "),
        _OUTCOMES[status],
        (end.evidence(kind=EvidenceKind.TEST_REPORT),),
        end.time,
        checks=checked.at(column=project.spelled(checked, node.column)) if checked else None,
        name=node.name or node.id,
        value=None if failures is None else str(failures),
    )
