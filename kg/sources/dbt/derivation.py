"""From a family's events and dbt artifacts to records. The result depends on the set of documents alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kg.model.assertions import LineageAssertion
from kg.model.definitions import component_iri
from kg.model.documents import Derived, Document
from kg.model.record import Record
from kg.sources.dbt.artifacts import CATALOG, MANIFEST, RESULTS
from kg.sources.dbt.attempts import Corrections
from kg.sources.dbt.definition import components_of, definition_of, definition_records, descriptions
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import name_attempts
from kg.sources.dbt.pins import pin_records
from kg.sources.dbt.project import Project
from kg.sources.dbt.retries import succession
from kg.sources.dbt.runs import is_dbt_run, join_results, own_tree
from kg.sources.openlineage.derivation import derive_trees, scrub_event
from kg.sources.openlineage.envelope import KIND
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.openlineage.runs import Insight
from kg.sources.openlineage.structure import RunTree, Try, run_trees

KINDS = frozenset({KIND, MANIFEST, RESULTS, CATALOG})


def derive(documents: Sequence[Document], context: Sequence[Document]) -> Derived:
    events = [Event(document) for document in documents if document.kind == KIND]
    trees = run_trees(event for event in events if "run" in event.body)
    insights: dict[RunTree, Insight] = {}
    invocations = _invocations(trees, documents, context)
    records = [record for invocation in invocations for record in _records(invocation, trees, insights)]
    derived = derive_trees(events, trees, insights)
    derived.records += records
    return derived


def _invocation_id(execution: Execution) -> str | None:
    return execution.run_facets["dbt_run"].get("invocation_id") if execution.is_dbt else None


def _invocations(trees: list[RunTree], documents: Sequence[Document], context: Sequence[Document]) -> list[Invocation]:
    around = [*documents, *context]
    found: dict[str, Invocation] = {}
    for tree in trees:
        nodes = [t for t in tree.tries if t.execution.is_dbt and not t.execution.is_pipeline]
        own = _invocation_id(tree.root)
        if own:
            found.setdefault(own, Invocation(own, around, tree=tree))
        for attempt in nodes:
            name = _invocation_id(attempt.execution) or own
            invocation = found.setdefault(name or tree.iri, Invocation(name, around, tree=tree))
            if invocation.tree is not tree:
                invocation = found.setdefault(f"{name} {tree.iri}", Invocation(name, around, tree=tree))
            invocation.tries.append(attempt)
    for artifact in (document for document in documents if document.kind != KIND):
        name = artifact.body["invocation"]
        found.setdefault(name, Invocation(name, around)).artifacts.append(artifact)
    return [found[name] for name in sorted(found)]


def _records(invocation: Invocation, trees: list[RunTree], insights: dict[RunTree, Insight]) -> Iterator[Record]:
    manifest, results = invocation.manifest, invocation.results
    name_attempts(invocation)
    project = Project(invocation)
    corrections = Corrections(invocation, project)
    definition = definition_of(manifest, project) if manifest else None
    if manifest:
        yield from descriptions(manifest, project)
        yield from definition_records(manifest, project, definition) if definition else ()
    tree = own_tree(invocation, results, trees) if results else invocation.tree
    if tree is None:
        return
    insight = insights.setdefault(tree, Insight())
    if definition:
        insight.components.update((name, component_iri(definition.iri, name)) for name in components_of(project))
    if results:
        yield from join_results(invocation, project, tree, insight)
        insight.succession = succession(results, invocation.around)
    inlined = {attempt for attempt in invocation.tries if project.nodes[attempt.task].is_ephemeral}
    tree.tries = [attempt for attempt in tree.tries if attempt not in inlined]
    for attempt in (attempt for attempt in invocation.tries if attempt not in inlined):
        if not attempt.execution.events:
            _judge_hook(attempt)
        corrections.apply(attempt)
    if (manifest or results) and is_dbt_run(tree):
        insight.pins = list(pin_records(invocation, project, tree, definition))


def _judge_hook(attempt: Try) -> None:
    """A project's hook has no events but those of its statements, so they stand for it."""
    hook = attempt.execution
    if hook.name.startswith("operation."):
        events = sorted((e for statement in attempt.statements for e in statement.events), key=lambda e: e.order)
        attempt.execution = replace(hook, events=events)


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    """An artifact that no other edge rests on loses the SQL, hooks and dependencies of all its nodes that had any."""
    if document.kind == KIND:
        return scrub_event(document, edge, shared)
    part = {MANIFEST: "nodes", RESULTS: "results"}.get(document.kind)
    if shared or document.digest not in edge.cited_digests or part is None:
        return document
    erased = ("sql", "pre", "post", "depends")
    nodes = {
        name: {**{key: value for key, value in node.items() if key not in erased}, "erased": True}
        if node.get("sql") or node.get("pre") or node.get("post") or ".".join(node.get("relation", ())) == _name(edge)
        else node
        for name, node in document.body[part].items()
    }
    return replace(document, body={**document.body, part: nodes})


def _name(edge: LineageAssertion) -> str:
    return edge.target.dataset.name
