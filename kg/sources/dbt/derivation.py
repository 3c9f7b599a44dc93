"""Joins dbt's artifacts to the runs that other sources report, and corrects what those say of dbt's nodes."""

from collections.abc import Iterator
from dataclasses import replace

from kg.model.assertions import LineageAssertion
from kg.model.definitions import component_iri
from kg.model.documents import Document
from kg.sources.dbt.artifacts import KINDS, MANIFEST, RESULTS
from kg.sources.dbt.attempts import Corrections
from kg.sources.dbt.batches import batch_attempts
from kg.sources.dbt.claims import claims
from kg.sources.dbt.definition import components_of, definition_facts, definition_of, descriptions
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import gather, name_attempts
from kg.sources.dbt.pins import add_pins
from kg.sources.dbt.project import Project, namespace_of
from kg.sources.dbt.reading import read, recognises, renewed
from kg.sources.dbt.retries import succession
from kg.sources.dbt.routines import with_its_routines
from kg.sources.dbt.runs import is_dbt_run, join_results, own_run
from kg.sources.facts import Facts, RunFacts
from kg.sources.files import Source
from kg.sources.reading import Family, Format, Importer, Options, Reading
from kg.sources.work import in_order


def amend(facts: Facts, family: Family) -> None:
    for invocation in _invocations(facts.runs, family):
        _add_invocation(invocation, facts)


def catalogued(facts: Facts, family: Family) -> Iterator[object]:
    """All that the family's commands take from catalogs. No SQL is read for it."""
    for invocation in _invocations(facts.runs, family):
        name_attempts(invocation)
        yield invocation.catalogued(namespace_of(invocation, gather(invocation).values()))


def _invocations(runs: list[RunFacts], family: Family) -> list[Invocation]:
    """The family's dbt commands. Reported work and artifacts are matched by their invocation id."""
    found: dict[str, Invocation] = {}
    for run in runs:
        own = run.work.invocation if run.work.tool == "dbt" else None
        if own:
            found.setdefault(own, Invocation(own, family, run=run))
        for attempt in (a for a in run.attempts if a.work.tool == "dbt" and not a.work.is_pipeline):
            name = attempt.work.invocation or own
            invocation = found.setdefault(name or run.iri, Invocation(name, family, run=run))
            if invocation.run is not run:
                invocation = found.setdefault(f"{name} {run.iri}", Invocation(name, family, run=run))
            invocation.attempts.append(attempt)
    for artifact in (document for document in family.documents if document.kind in KINDS):
        name = artifact.body["invocation"]
        found.setdefault(name, Invocation(name, family)).artifacts.append(artifact)
    return [found[name] for name in sorted(found)]


def _add_invocation(invocation: Invocation, facts: Facts) -> None:
    manifest, results = invocation.manifest, invocation.results
    name_attempts(invocation)
    project = Project(invocation)
    corrections = Corrections(invocation, project)
    definition = definition_of(manifest, project) if manifest else None
    if manifest:
        facts.add(*descriptions(manifest, project), *(definition_facts(project, definition) if definition else ()))
    run = own_run(invocation, results, facts.runs) if results else invocation.run
    if run is None:
        return
    if definition:
        iri = definition.iri
        run.components.update((name, component_iri(iri, name)) for name in components_of(project))
    if results:
        facts.add(*join_results(invocation, results, project, run))
        run.succession = succession(results, invocation) or run.succession
    inlined = {attempt for attempt in invocation.attempts if project.nodes[attempt.task].is_ephemeral}
    run.attempts = [attempt for attempt in run.attempts if attempt not in inlined]
    for attempt in (attempt for attempt in invocation.attempts if attempt not in inlined):
        if not attempt.work.reports and attempt.work.name.startswith("operation."):
            # A project's hook has no reports but those of its statements, so they stand for it.
            reports = in_order(report for statement in attempt.statements for report in statement.reports)
            attempt.work = replace(attempt.work, reports=reports)
        corrections.apply(attempt)
        run.attempts += batch_attempts(attempt, results, corrections) if results else ()
    if (manifest or results) and is_dbt_run(run):
        add_pins(facts, invocation, project, run, definition)


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    """An artifact that no other edge rests on loses the SQL, hooks and dependencies of all its nodes that had any."""
    part = {MANIFEST: "nodes", RESULTS: "results"}.get(document.kind)
    if shared or document.digest not in edge.cited_digests or part is None:
        return document
    target = edge.target.dataset.name
    erased = ("sql", "pre", "post", "depends")
    nodes = {
        name: {**{key: value for key, value in node.items() if key not in erased}, "erased": True}
        if node.get("sql") or node.get("pre") or node.get("post") or ".".join(node.get("relation", ())) == target
        else node
        for name, node in document.body[part].items()
    }
    return replace(document, body={**document.body, part: nodes})


def _read(source: Source, options: Options) -> Reading:
    return (with_its_routines(item) if isinstance(item, Document) else item for item in read(source, options))


def _renewed(document: Document) -> Document:
    return with_its_routines(renewed(document))


# Artifacts give no facts alone, since they are read with the run's reports.
IMPORTER = Importer([Format(recognises, _read)], KINDS, scrub=scrub, amend=amend, renewed=_renewed, claims=claims)
