"""Definitions, from a DAG's task list and from JobEvents. Neither makes an assertion."""

from collections.abc import Iterator, Sequence

from kg.model.codes import Mode
from kg.model.digests import Id, digest_json
from kg.sources import limits
from kg.sources.facts import AttemptFacts, ComponentFacts, DefinitionFacts, Expectation, Fact, Facts, Link
from kg.sources.links import reported_links
from kg.sources.openlineage.execution import Event, Execution
from kg.sources.openlineage.scripts import attach_scripts
from kg.sources.openlineage.translation import work_of
from kg.sources.routines import Routines
from kg.sources.sqllinks import merged
from kg.sources.work import Basis


def revision(execution: Execution) -> str | None:
    located = execution.job_facets["sourceCodeLocation"].get("version")
    return execution.airflow.get("dagRun", {}).get("dag_version_number") or located or None


def _definition(execution: Execution, content: object) -> DefinitionFacts:
    digest, version = digest_json(content), revision(execution)
    return DefinitionFacts(execution.namespace, execution.name, version or digest, digest, version_derived=not version)


def dag_definition(execution: Execution) -> tuple[DefinitionFacts, list[ComponentFacts]] | None:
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
    components = [ComponentFacts(definition.iri, name, kind, after=after[name]) for name, (kind, _) in content.items()]
    return definition, components


def dag_components(singly: Sequence[Execution], facts: Facts) -> dict[str, Id]:
    """Adds the definitions that a run's events state, each event taken alone, and gives the components by name."""
    found = [dag for execution in singly if (dag := dag_definition(execution))]
    for definition, components in found:
        facts.add(definition, *components)
    # Where events disagree on what ran, no task is tied to a component of either.
    revisions = {revision(execution) for execution in singly} - {None}
    agreed = len(revisions) <= 1 and len({definition for definition, _ in found}) == 1
    return {component.name: component.iri for component in found[0][1]} if agreed else {}


def job_definitions(events: Sequence[Event]) -> Iterator[Fact]:
    """A definition for each JobEvent of one job. Its datasets are that event's; job facets carry over."""
    carried: dict[str, object] = {}
    for event in events:
        job = Execution.of([event])
        carried |= job.job_facets
        job.job_facets.update(carried)
        attach_scripts([planned := AttemptFacts(work_of(job), job.name)], Routines(()))
        work, left_out = limits.bounded(planned.work)
        if left_out:
            yield limits.refusal(job.name, left_out[0].reason, event.document.source, event.document.line)
            continue
        expected = {
            Link(source, target, Mode.UNSPECIFIED if basis is Basis.CO_OCCURRENCE else mode, subtype)
            for source, target, mode, subtype, _, basis in merged(work, reported_links(work))
        }
        inputs, outputs = (sorted(side, key=lambda d: d.iri) for side in (work.inputs, work.written))
        derivations = sorted([link.source.iri, link.target.iri, link.mode, link.subtype] for link in expected)
        ends = [[dataset.iri for dataset in side] for side in (inputs, outputs)]
        definition = _definition(job, [work.kind, work.logic_digest, ends, derivations])
        yield definition._replace(seen=(event.software, event.time, event.document.digest))
        component = ComponentFacts(definition.iri, job.name, work.kind or None, work.logic_digest, (), inputs, outputs)
        yield component
        yield from (Expectation(component.iri, link) for link in expected)
