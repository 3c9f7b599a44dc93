"""A run's pin holds what its earliest START says. What other events add is a supplement."""

from collections.abc import Iterable, Iterator

from kg.model.codes import Absence, World
from kg.model.manifests import Manifest, Pin, PinItem, PinValue, Supplement
from kg.model.record import Record
from kg.model.references import Logic, Setting, Unknown
from kg.model.runs import InputBinding
from kg.sources.openlineage.datasets import setting
from kg.sources.openlineage.definitions import dag_definition, revision
from kg.sources.openlineage.execution import Event, Execution, Producer
from kg.sources.openlineage.structure import RunTree, Try

_SILENT = Unknown("the run's START event does not say")
_NO_START = Unknown("no START event of the run has arrived")
_OPEN_END = Unknown("the run's nominalTime has no end")
_UNVERSIONED = Unknown("the run's START event lists inputs without their versions")
_SHARED_WITH_TASKS = (PinItem.REVISION, PinItem.INTERVAL, PinItem.PARAMETERS, PinItem.SECRETS, PinItem.ENGINE)

_Entries = set[tuple[PinItem, PinValue]]


def manifest_records(tree: RunTree, last_tries: Iterable[Try]) -> Iterator[Record]:
    """The manifest first, then its supplements. `last_tries` are the attempts whose logic counts."""
    start = tree.root.start
    pin = Pin(frozenset(_sealed(tree, start) if start else ())).filled(_SILENT if start else _NO_START)
    manifest = Manifest.seal(tree.root.id, pin, start.time if start else None)
    yield manifest

    reports = [(event, _stated(Execution.of([event]), tree)) for event in tree.root.events]
    for attempt in tree.tries:
        if attempt.execution.producer is Producer.AIRFLOW and tree.root.producer in (
            Producer.AIRFLOW,
            Producer.OTHER,
        ):
            reports += [(event, _of_dag_run(event, tree)) for event in attempt.execution.events]
    for attempt in last_tries:
        execution = attempt.execution
        name = attempt.task if attempt.index is None else f"{attempt.task}[{attempt.index}]"
        if logic := _logic(execution, name):
            reports.append((execution.terminal or execution.events[-1], {(PinItem.LOGIC, logic)}))

    known = set(pin.entries)
    for event, entries in sorted(reports, key=lambda report: report[0].order):
        if news := entries - known:
            known |= news
            yield Supplement(manifest.iri, Pin(frozenset(news)), event.software, event.time, (event.evidence(),))


def _sealed(tree: RunTree, start: Event) -> _Entries:
    execution = Execution.of([start])
    entries = _stated(execution, tree) | {
        (PinItem.CAPTURER, start.software.name),
        (PinItem.WORLD, World.OPEN),
    }
    if tree.root.is_stream:
        entries.add((PinItem.INTERVAL, Absence.NONE))
    elif len(execution.run_facets["nominalTime"]) == 1:
        entries.add((PinItem.INTERVAL, _OPEN_END))
    if logic := _logic(execution, tree.root.name):
        entries.add((PinItem.LOGIC, logic))
    reads = [execution.reading(dataset) for dataset in execution.inputs]
    if all(endpoint.snapshot for endpoint in reads):
        return entries | {(PinItem.INPUTS, InputBinding(tree.iri, endpoint)) for endpoint in reads}
    return entries | {(PinItem.INPUTS, _UNVERSIONED)}


def _of_dag_run(event: Event, tree: RunTree) -> _Entries:
    """A task's events repeat what holds for its whole DAG run."""
    execution = Execution.of([event])
    execution.job_facets.pop("sourceCodeLocation", None)
    execution.run_facets.pop("executionParameters", None)
    return {entry for entry in _stated(execution, tree) if entry[0] in _SHARED_WITH_TASKS}


def _stated(execution: Execution, tree: RunTree) -> _Entries:
    """The values that one event gives."""
    facets = execution.run_facets
    entries: _Entries = set()
    if version := revision(execution):
        entries.add((PinItem.REVISION, version))
    if dag := dag_definition(execution):
        entries.add((PinItem.DEFINITION, dag[0].iri))
        entries.update((PinItem.COMPONENTS, component.name) for component in dag[1])
    if execution.interval and not tree.root.is_stream:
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


def _logic(execution: Execution, name: str) -> Logic | None:
    if execution.logic_digest is None:
        return None
    place = execution.job_facets["sourceCodeLocation"]
    locator = place.get("url") or place.get("repoUrl") or f"job {execution.namespace}/{execution.name}"
    return Logic(name, execution.logic_digest, locator)
