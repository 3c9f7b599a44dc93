"""A run's pin holds what its earliest START says. What other events add is a supplement."""

from collections.abc import Sequence

from kg.model.codes import Absence, World
from kg.model.manifests import PinItem
from kg.model.references import Logic, Setting, Unknown
from kg.model.runs import run_iri
from kg.sources.allowlist import setting
from kg.sources.facts import AttemptFacts, PinEntry, PinFacts, Read, Seal
from kg.sources.openlineage.definitions import dag_definition, revision
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.openlineage.structure import RunTree
from kg.sources.work import Report, Reporter, Work, listed

_SILENT = Unknown("the run's START event does not say")
_NO_START = Unknown("no START event of the run has arrived")
_OPEN_END = Unknown("the run's nominalTime has no end")
_UNVERSIONED = Unknown("the run's START event lists inputs without their versions")
_SHARED_WITH_TASKS = (PinItem.REVISION, PinItem.INTERVAL, PinItem.PARAMETERS, PinItem.SECRETS, PinItem.ENGINE)


def seal(root: Execution, work: Work) -> Seal:
    if not (start := work.start):
        return Seal(root.id, PinFacts(others=_NO_START), None)
    execution = Execution.of([root.events[work.reports.index(start)]])
    entries = _stated(execution, root) | {(PinItem.CAPTURER, start.software.name), (PinItem.WORLD, World.OPEN)}
    if root.is_stream:
        entries.add((PinItem.INTERVAL, Absence.NONE))
    elif len(execution.run_facets["nominalTime"]) == 1:
        entries.add((PinItem.INTERVAL, _OPEN_END))
    if start.logic_digest:
        entries.add((PinItem.LOGIC, Logic(root.name, start.logic_digest, execution.code_locator)))
    reads = [dataset.at(listing.get("snapshot")) for dataset, listing in listed([start])[0].items()]
    if all(endpoint.snapshot for endpoint in reads):
        entries.update((PinItem.INPUTS, Read(run_iri(root.id), endpoint)) for endpoint in reads)
    else:
        entries.add((PinItem.INPUTS, _UNVERSIONED))
    return Seal(root.id, PinFacts(entries, _SILENT), start.time)


def pin_reports(
    tree: RunTree, singly: Sequence[Execution], work: Work, attempts: Sequence[AttemptFacts]
) -> list[tuple[Report, set[PinEntry]]]:
    """The pin items that each event states. `singly` are the run's own events, each taken alone."""
    reports = [(report, _stated(alone, tree.root)) for alone, report in zip(singly, work.reports, strict=True)]
    for task, attempt in zip(tree.tasks, attempts, strict=True):
        if attempt.work.tool == "airflow" and work.reporter in (Reporter.ORCHESTRATOR, Reporter.PROGRAM):
            pairs = zip(task.events, attempt.work.reports, strict=True)
            reports += [(report, _of_dag_run(event, tree.root)) for event, report in pairs]
    return reports


def _of_dag_run(event: Event, root: Execution) -> set[PinEntry]:
    """A task's events repeat what holds for its whole DAG run."""
    execution = Execution.of([event])
    execution.job_facets.pop("sourceCodeLocation", None)
    execution.run_facets.pop("executionParameters", None)
    return {entry for entry in _stated(execution, root) if entry[0] in _SHARED_WITH_TASKS}


def _stated(execution: Execution, root: Execution) -> set[PinEntry]:
    """The values that one event gives."""
    facets = execution.run_facets
    entries: set[PinEntry] = set()
    if version := revision(execution):
        entries.add((PinItem.REVISION, version))
    if dag := dag_definition(execution):
        entries.add((PinItem.DEFINITION, dag[0].iri))
        entries.update((PinItem.COMPONENTS, component.name) for component in dag[1])
    if execution.interval and not root.is_stream:
        entries.add((PinItem.INTERVAL, execution.interval))
    if engine := facets["processing_engine"]:
        entries.add((PinItem.ENGINE, f"{engine.get('name', '')} {engine['version']}".strip()))
    for variable in facets["environmentVariables"].get("environmentVariables", ()):
        entries.add((PinItem.CONFIGURATION, Setting(variable["name"])))
    groups = (facets["executionParameters"], execution.airflow.get("dagRun", {}))
    parameters = [setting(stored) for group in groups for stored in group.get("settings", ())]
    entries.update((PinItem.PARAMETERS, parameter) for parameter in parameters)
    entries.update((PinItem.SECRETS, parameter) for parameter in parameters if parameter.secret)
    if not parameters and any("settings" in group for group in groups):
        entries.add((PinItem.PARAMETERS, Absence.NONE))
    return entries
