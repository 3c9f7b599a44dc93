"""What the artifacts pin. Where a START event sealed the run's pin first, they are a supplement to it."""

from collections.abc import Iterator

from kg.model.codes import Absence, EvidenceKind, World
from kg.model.documents import Document
from kg.model.manifests import PinItem
from kg.model.references import Evidence, Interval, Logic, Unknown
from kg.model.times import parse_time
from kg.sources.allowlist import setting
from kg.sources.dbt.invocation import Invocation, software_of, time_of
from kg.sources.dbt.project import Project
from kg.sources.facts import Attestation, DefinitionFacts, Facts, PinEntry, PinFacts, RunFacts, Seal

_SILENT = Unknown("dbt's artifacts do not say")


def add_pins(
    facts: Facts, invocation: Invocation, project: Project, run: RunFacts, definition: DefinitionFacts | None
) -> None:
    manifest, results = invocation.manifest, invocation.results
    # An item that the run's own reports state is not stated a second time, in other words.
    reported = {item for _, entries in run.pin_reports for item, _ in entries}
    stated: list[tuple[Document, str, set[PinEntry]]] = []
    if manifest and definition:
        stated.append((manifest, "manifest", set(_of_manifest(invocation, project, reported, definition))))
    if results:
        stated.append((results, "run results", set(_of_results(results, project, run, reported))))
    seals = results and all(report.document.kind == results.kind for report in run.work.reports)
    for attempt in run.attempts:
        if seals or attempt.task in invocation.outcomes:
            attempt.work.code_locator = None  # The run results pin its code.
    if seals:
        entries: set[PinEntry] = {(PinItem.CAPTURER, "dbt"), (PinItem.WORLD, World.OPEN)}
        # The artifacts are written when the run ends, so nothing was sealed at its start.
        run.seal = Seal(run.work.id, PinFacts(entries.union(*(part for _, _, part in stated)), _SILENT), None)
        run.pin_reports = []
        return
    for artifact, name, entries in stated:
        evidence = Evidence(EvidenceKind.DOCUMENT, f"dbt's {name} of {invocation.id}", artifact.digest)
        facts.add(Attestation(run.work.id, PinFacts(entries), software_of(artifact), time_of(artifact), (evidence,)))


def _of_manifest(
    invocation: Invocation, project: Project, reported: set[PinItem], definition: DefinitionFacts
) -> Iterator[PinEntry]:
    yield PinItem.DEFINITION, definition.iri
    if PinItem.REVISION not in reported:
        yield PinItem.REVISION, definition.version
    selected = {*invocation.outcomes, *(attempt.task for attempt in invocation.attempts)}
    # An ephemeral model has no result, and runs as a part of the models that use it.
    parents = {parent for name in selected for parent in project.parents(project.nodes[name])}
    selected |= {name for name in parents if name in project.nodes and project.nodes[name].is_ephemeral}
    for node in (project.nodes[name] for name in selected):
        if node.template:
            yield PinItem.LOGIC, Logic(f"{node.id} (template)", node.template, node.path or node.id)
            if not node.is_ephemeral:
                yield PinItem.COMPONENTS, node.id


def _of_results(results: Document, project: Project, run: RunFacts, reported: set[PinItem]) -> Iterator[PinEntry]:
    body = results.body
    for node in (project.nodes.get(attempt.task) for attempt in run.attempts if attempt.task in body["results"]):
        if node and node.sql_digest:
            yield PinItem.LOGIC, Logic(node.id, node.sql_digest, f"the compiled code of {node.path or node.id}")
    if body["dbt_version"] and PinItem.ENGINE not in reported:
        yield PinItem.ENGINE, f"dbt {body['dbt_version']}"
    if body["target"]:
        yield PinItem.ENVIRONMENT, body["target"]
    if all(body["interval"]) and not run.work.interval:
        start, end = map(parse_time, body["interval"])
        yield from [(PinItem.INTERVAL, Interval(start, end))] if start <= end else ()
    options = [{"name": "command", "value": body["command"]}, *body["options"]]
    yield from ((PinItem.CONFIGURATION, setting(option)) for option in options)
    for variable in map(setting, body["vars"] or ()):
        yield PinItem.PARAMETERS, variable
        yield from [(PinItem.SECRETS, variable)] if variable.secret else ()
    if body["vars"] == [] and PinItem.PARAMETERS not in reported:
        yield PinItem.PARAMETERS, Absence.NONE
