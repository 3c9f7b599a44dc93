"""A run's pin holds what its earliest START says. What other events add is a supplement."""

from collections.abc import Sequence

from kg.model.codes import Absence, World
from kg.model.manifests import PinItem
from kg.model.references import Endpoint, Logic, Setting, Unknown
from kg.model.runs import run_iri
from kg.sources.allowlist import setting
from kg.sources.facts import AttemptFacts, PinEntry, PinFacts, Read, Seal
from kg.sources.openlineage.definitions import dag_definition, revision
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.openlineage.structure import RunTree
from kg.sources.openlineage.translation import report_of
from kg.sources.work import Report, Reporter, Work, listed

_SILENT = Unknown("the run's START event does not say")
_NO_START = Unknown("no START event of the run has arrived")
_OPEN_END = Unknown("the run's nominalTime has no end")
_UNVERSIONED = Unknown("the run's START event lists inputs without their versions")
_MOVED = Unknown("the run read other versions than its START event lists")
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
    reads = _reads_at_start(root, work)
    if not all(endpoint.snapshot for endpoint in reads):
        entries.add((PinItem.INPUTS, _UNVERSIONED))
    elif _has_moved(reads, work):
        entries.add((PinItem.INPUTS, _MOVED))
    else:
        entries.update((PinItem.INPUTS, Read(run_iri(root.id), endpoint)) for endpoint in reads)
    return Seal(root.id, PinFacts(entries, _SILENT), start.time)


def _reads_at_start(root: Execution, work: Work) -> list[Endpoint]:
    """The inputs as the START event alone gives them."""
    starts = [report_of(root.events[work.reports.index(work.start)])] if work.start else []
    inputs = listed(starts)[0].items()
    return [dataset.at(said.get("exact_snapshot") or said.get("snapshot")) for dataset, said in inputs]


def _has_moved(at_start: Sequence[Endpoint], work: Work) -> bool:
    return any(read.snapshot and read != work.reading(read.dataset) for read in at_start)


def pin_reports(
    tree: RunTree, singly: Sequence[Execution], work: Work, attempts: Sequence[AttemptFacts]
) -> list[tuple[Report, set[PinEntry]]]:
    """The pin items that each event states. `singly` are the run's own events, each taken alone."""
    reports = [(report, _stated(alone, tree.root)) for alone, report in zip(singly, work.reports, strict=True)]
    if _has_moved(_reads_at_start(tree.root, work), work):
        reads = [Read(run_iri(tree.root.id), work.reading(dataset)) for dataset in work.inputs]
        if all(read.endpoint.snapshot for read in reads):
            reports.append((work.deciding, {(PinItem.INPUTS, read) for read in reads}))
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
