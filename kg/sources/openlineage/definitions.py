"""Definitions, from a DAG's task list and from JobEvents. Neither makes an assertion."""

from collections.abc import Iterator, Sequence

from kg.model.codes import DefinitionState, Mode
from kg.model.definitions import Component, Definition, ExpectedDerivation, component_iri
from kg.model.digests import digest_json
from kg.model.record import Record
from kg.model.runs import StateReport
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.openlineage.links import Basis, links
from kg.sources.openlineage.parsed import merged
from kg.sources.openlineage.scripts import attach_scripts
from kg.sources.openlineage.structure import Try


def revision(execution: Execution) -> str | None:
    located = execution.job_facets["sourceCodeLocation"].get("version")
    return execution.airflow.get("dagRun", {}).get("dag_version_number") or located or None


def _definition(execution: Execution, content: object) -> Definition:
    digest, version = digest_json(content), revision(execution)
    return Definition(execution.namespace, execution.name, version or digest, digest, version_derived=not version)


def dag_definition(execution: Execution) -> tuple[Definition, list[Component]] | None:
    """A component is named as the job of its task is: the DAG's name, a dot, and the task's id."""
    tasks = execution.job_facets["airflow"].get("tasks")
    if not tasks:
        return None
    content = {
        f"{execution.name}.{task_id}": (
            task.get("operator", "").rpartition(".")[2] or None,
            sorted(f"{execution.name}.{later}" for later in task.get("downstream_task_ids", ())),
        )
        for task_id, task in sorted(tasks.items())
    }
    definition = _definition(execution, content)
    after: dict[str, list[str]] = {name: [] for name in content}
    for name, (_, downstream) in content.items():
        for later in set(downstream) & set(content):
            after[later].append(name)
    return definition, [
        Component(definition.iri, name, kind, after=tuple(component_iri(definition.iri, n) for n in after[name]))
        for name, (kind, _) in content.items()
    ]


def job_definitions(events: Sequence[Event]) -> Iterator[Record]:
    """A definition for each JobEvent of one job. Its datasets are that event's; job facets carry over."""
    carried: dict[str, object] = {}
    for event in events:
        job = Execution.of([event])
        carried |= job.job_facets
        job.job_facets.update(carried)
        attach_scripts([planned := Try(job)])
        job = planned.execution
        expected = {
            (
                link.source,
                link.target,
                Mode.UNSPECIFIED if link.basis is Basis.CO_OCCURRENCE else link.mode,
                link.subtype,
            )
            for link in merged(job, links(job))
        }
        inputs, outputs = (tuple(sorted(side, key=lambda d: d.iri)) for side in (job.inputs, job.written))
        derivations = sorted([source.iri, target.iri, *character] for source, target, *character in expected)
        ends = [[dataset.iri for dataset in side] for side in (inputs, outputs)]
        definition = _definition(job, [job.job_type, job.logic_digest, ends, derivations])
        component = Component(definition.iri, job.name, job.job_type or None, job.logic_digest, (), inputs, outputs)
        yield from (definition, component)
        yield StateReport(definition.iri, DefinitionState.UNKNOWN, event.software, event.time, event.document.digest)
        yield from (ExpectedDerivation(component.iri, *parts) for parts in expected)
