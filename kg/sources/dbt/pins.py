"""What the artifacts pin. Where a START event sealed the run's pin first, they are a supplement to it."""

from collections.abc import Iterator

from kg.model.codes import Absence, EvidenceKind, World
from kg.model.definitions import Definition
from kg.model.documents import Document
from kg.model.manifests import Manifest, Pin, PinItem, PinValue, Supplement, manifest_iri
from kg.model.record import Record
from kg.model.references import Evidence, Interval, Logic, Unknown
from kg.model.times import parse_time
from kg.sources.dbt.invocation import Invocation, software_of, time_of
from kg.sources.dbt.project import Project
from kg.sources.dbt.reports import Report
from kg.sources.openlineage.datasets import setting
from kg.sources.openlineage.definitions import revision
from kg.sources.openlineage.pins import manifest_records
from kg.sources.openlineage.structure import RunTree

_SILENT = Unknown("dbt's artifacts do not say")
_Entry = tuple[PinItem, PinValue]


def pin_records(
    invocation: Invocation, project: Project, tree: RunTree, definition: Definition | None
) -> Iterator[Record]:
    manifest, results = invocation.manifest, invocation.results
    stated: list[tuple[Document, str, set[_Entry]]] = []
    if manifest and definition:
        stated.append((manifest, "manifest", set(_of_manifest(invocation, project, tree, definition))))
    if results:
        stated.append((results, "run results", set(_of_results(results, project, tree))))
    if results and all(isinstance(event, Report) for event in tree.root.events):
        entries: set[_Entry] = {(PinItem.CAPTURER, "dbt"), (PinItem.WORLD, World.OPEN)}
        pin = Pin(frozenset(entries.union(*(part for _, _, part in stated)))).filled(_SILENT)
        # The artifacts are written when the run ends, so nothing was sealed at its start.
        yield Manifest.seal(tree.root.id, pin, None)
        return
    yield from manifest_records(tree, [attempt for attempt in tree.tries if attempt.task not in invocation.outcomes])
    for artifact, name, entries in stated:
        evidence = Evidence(EvidenceKind.DOCUMENT, f"dbt's {name} of {invocation.id}", artifact.digest)
        pin = Pin(frozenset(entries))
        yield Supplement(manifest_iri(tree.root.id), pin, software_of(artifact), time_of(artifact), (evidence,))


def _of_manifest(invocation: Invocation, project: Project, tree: RunTree, definition: Definition) -> Iterator[_Entry]:
    yield PinItem.DEFINITION, definition.iri
    if not revision(tree.root):
        yield PinItem.REVISION, definition.version
    selected = {*invocation.outcomes, *(attempt.task for attempt in invocation.tries)}
    pending = list(selected)
    while pending:
        # An ephemeral model has no result, and runs as a part of the models that use it.
        parents = (project.nodes.get(name) for name in project.nodes[pending.pop()].depends)
        inlined = {parent.id for parent in parents if parent and parent.is_ephemeral} - selected
        selected |= inlined
        pending += inlined
    for node in (project.nodes[name] for name in selected):
        if node.template:
            yield PinItem.LOGIC, Logic(f"{node.id} (template)", node.template, node.path or node.id)
            if not node.is_ephemeral:
                yield PinItem.COMPONENTS, node.id


def _of_results(results: Document, project: Project, tree: RunTree) -> Iterator[_Entry]:
    body = results.body
    for node in (project.nodes.get(attempt.task) for attempt in tree.tries if attempt.task in body["results"]):
        if node and node.sql_digest:
            yield PinItem.LOGIC, Logic(node.id, node.sql_digest, f"the compiled code of {node.path or node.id}")
    if body["dbt_version"] and not tree.root.run_facets["processing_engine"]:
        yield PinItem.ENGINE, f"dbt {body['dbt_version']}"
    if body["target"]:
        yield PinItem.ENVIRONMENT, body["target"]
    if all(body["interval"]) and not tree.root.interval:
        start, end = map(parse_time, body["interval"])
        yield from [(PinItem.INTERVAL, Interval(start, end))] if start <= end else ()
    options = [{"name": "command", "value": body["command"]}, *body["options"]]
    yield from ((PinItem.CONFIGURATION, setting(option)) for option in options)
    for variable in map(setting, body["vars"] or ()):
        yield PinItem.PARAMETERS, variable
        yield from [(PinItem.SECRETS, variable)] if variable.secret else ()
    if body["vars"] == [] and not tree.root.run_facets["executionParameters"]:
        yield PinItem.PARAMETERS, Absence.NONE
