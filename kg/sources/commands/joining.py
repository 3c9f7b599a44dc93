"""A dbt command or an OpenLineage run from inside a sealed command is that same run, and its attempts are the run's."""

import posixpath
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from kg.model.codes import Effect
from kg.model.datasets import CatalogEntry, Description
from kg.model.documents import Document
from kg.model.manifests import COMMAND
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import QualityResult
from kg.sources.commands.documents import Bound, Sealed
from kg.sources.facts import AttemptFacts, Attestation, Facts, RunFacts
from kg.sources.work import Work
from kg.sql.warehouse import Change

FILES = "file"


def dataset_of(bound: Bound) -> DatasetReference:
    return DatasetReference(bound["namespace"], bound["dataset"])


def take_in(run: RunFacts, sealed: Sealed, facts: Facts) -> None:
    """The pins of the inner runs go. They were taken late, and the sealed pin has the code that they came from."""
    ending = sealed.get("ending")
    folders = ending["invocations"] if ending else {}
    ids = {sealed["run"], *folders, *(ending["event_runs"] if ending else ())}
    inner = _inner_runs(run, ids, facts.runs)
    facts.runs = [other for other in facts.runs if other not in inner]
    for outer in (other for other in facts.runs if other is not run):
        # An event may name a parent outside the command, such as the task that started `kg run`.
        if own := [attempt for attempt in outer.attempts if attempt.work.id in ids]:
            outer.attempts = [attempt for attempt in outer.attempts if attempt not in own]
            run.attempts += own
            run.started_by = outer.iri
    taken = {run.iri, *(other.iri for other in inner), *(a.iri for other in inner for a in other.attempts)}
    for other in inner:
        run.attempts += other.attempts
        run.components |= other.components
        run.other_ids = {*run.other_ids, other.work.id, *other.other_ids} - {run.work.id}
        run.owners, run.tags = _both(run.owners, other.owners), _both(run.tags, other.tags)
        if other.started_by not in (None, *taken):
            run.started_by = other.started_by
        if other.succession.kind and other.succession.predecessor not in taken:
            run.succession = other.succession
    for other in inner:
        # What one dbt command skipped says nothing of another's attempt at the same node.
        elsewhere = {attempt.task for attempt in run.attempts if attempt not in other.attempts}
        run.task_reports += (report for report in other.task_reports if report[0] not in elsewhere)
    gone = {other.work.id for other in inner} - {run.work.id}
    facts.stated = [(f, place) for f, place in facts.stated if not (isinstance(f, Attestation) and f.run_id in gone)]

    for attempt in run.attempts:
        rename = _in_full(folders.get(attempt.work.invocation or "", sealed["directory"]), sealed["links"])
        attempt.work, attempt.statements = _renamed(attempt.work, rename), _renamed(attempt.statements, rename)
        attempt.work.code_locator = None
    rename = _in_full(min(folders.values(), default=sealed["directory"]), sealed["links"])
    facts.stated = [
        (_renamed(fact, rename) if isinstance(fact, Description | CatalogEntry | QualityResult) else fact, place)
        for fact, place in facts.stated
    ]
    if ending:
        files = {made["node"]: dataset_of(made) for made in ending["outputs"]}
        for attempt in (attempt for attempt in run.attempts if attempt.task in files):
            _add_file(attempt.work, files[attempt.task])
        _bind_reads(run.attempts, [read for read in ending["reads"] if read["snapshot"]])


def _both(one: tuple[Any, ...], other: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys((*one, *other)))


def _inner_runs(run: RunFacts, ids: set[str], runs: list[RunFacts]) -> list[RunFacts]:
    """Those with one of these ids, and the runs that those or the command started."""
    others = [other for other in runs if other.work.tool != COMMAND]
    inner = [other for other in others if ids & {other.work.id, other.work.invocation, *other.other_ids}]
    while True:
        starters = {run.iri, *(other.iri for other in inner), *(a.iri for other in inner for a in other.attempts)}
        if not (more := [other for other in others if other.started_by in starters and other not in inner]):
            return sorted(inner, key=lambda other: other.work.id)
        inner += more


def _in_full(folder: str, links: dict[str, str]) -> Callable[[DatasetReference], DatasetReference]:
    """SQL names a file from the folder that it runs in, and the pin by its real path."""

    def rename(dataset: DatasetReference) -> DatasetReference:
        if dataset.namespace != FILES:
            return dataset
        path = posixpath.normpath(posixpath.join(folder, dataset.name))
        if link := max((link for link in links if f"{path}/".startswith(f"{link}/")), default=None):
            path = links[link] + path[len(link) :]
        return dataset if path == dataset.name else DatasetReference(FILES, path)

    return rename


def _renamed(value: Any, rename: Callable[[DatasetReference], DatasetReference]) -> Any:
    """The value with each dataset in it renamed, at any depth. What has no such dataset is given back as it is."""
    if isinstance(value, DatasetReference):
        return rename(value)
    if isinstance(value, Endpoint):
        dataset = rename(value.dataset)
        same = dataset is value.dataset
        return value if same else dataset.at(value.snapshot, value.field_name, partition=value.partition)
    if isinstance(value, dict | list | tuple):
        old = list(value.items() if isinstance(value, dict) else value)
        new = [_renamed(item, rename) for item in old]
        if all(one is other for one, other in zip(old, new, strict=True)):
            return value
        return getattr(value, "_make", type(value))(new)
    if is_dataclass(value) and not isinstance(value, type | Document):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        renamed = _renamed(parts, rename)
        return value if renamed is parts else replace(value, **renamed)
    return value


def _add_file(work: Work, file: DatasetReference) -> None:
    """dbt-duckdb writes an external model's query to a file, and makes the model's relation a view of that file."""
    if not (work.outputs and (script := work.script)):
        return
    relation = next(iter(work.outputs))
    flows = tuple(flow._replace(target=file) for flow in script.flows if flow.target == relation)
    unresolved = tuple(part._replace(target=file) for part in script.unresolved if part.target == relation)
    work.outputs[file] = {"change": Change(file, Effect.REPLACE, columns=script.created.get(relation))}
    work.script = replace(
        script, flows=script.flows + flows, writes=(*script.writes, file), unresolved=script.unresolved + unresolved
    )


def _bind_reads(attempts: list[AttemptFacts], pinned: list[Bound]) -> None:
    """A read with no version of its own saw the pinned one, unless the run itself writes that dataset."""
    written = {dataset for attempt in attempts for work in works_of(attempt) for dataset in work.outputs}
    versions = {dataset_of(read): read for read in pinned if dataset_of(read) not in written}
    for work in (work for attempt in attempts for work in works_of(attempt)):
        for dataset, said in work.inputs.items():
            if dataset in versions and not said.get("snapshot"):
                said["snapshot"], said["digest"] = versions[dataset]["snapshot"], versions[dataset]["digest"]


def works_of(attempt: AttemptFacts) -> list[Work]:
    return [work for work in (attempt.work, *attempt.statements) if work.reports]
