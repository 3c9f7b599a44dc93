"""What a manifest intends: the definition, its expected derivations, its exposures, and its datasets' descriptions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from kg.model.bindings import order_text
from kg.model.codes import DescriptionKind, Mode
from kg.model.datasets import CatalogEntry, Description, Tagging
from kg.model.definitions import Exposure
from kg.model.digests import digest_json
from kg.model.documents import Document
from kg.model.references import Columns, DatasetReference
from kg.sources import limits
from kg.sources.allowlist import setting
from kg.sources.dbt.invocation import software_of, time_of
from kg.sources.dbt.nodes import Node
from kg.sources.dbt.project import Project
from kg.sources.facts import Bundle, ComponentFacts, DefinitionFacts, Fact
from kg.sql.warehouse import Flow


def pipeline_name(project: str) -> str:
    """As dbt-ol names the job."""
    return f"dbt-run-{project}"


def components_of(project: Project) -> dict[str, Node]:
    """An ephemeral model is a part of the models that use it, and never runs by itself."""
    return {name: node for name, node in sorted(project.nodes.items()) if node.template and not node.is_ephemeral}


def definition_of(manifest: Document, project: Project) -> DefinitionFacts | None:
    """Compiled SQL is no part of the digest, since it varies with what a command selected and with what existed."""
    if not components_of(project):
        return None
    content = {
        name: [node.get(key) for key in ("kind", "classification", "template", "relation", "file", "depends")]
        + ([node.get("owner"), *node.get("contacts", ())] if node["kind"] == "exposure" else [None])
        for name, node in manifest.body["nodes"].items()
    }
    digest = digest_json(content)
    name, seen = pipeline_name(manifest.body["project"]), (software_of(manifest), time_of(manifest), manifest.digest)
    return DefinitionFacts(project.namespace, name, digest, digest, version_derived=True, seen=seen)


def definition_facts(project: Project, definition: DefinitionFacts) -> Iterator[Fact]:
    yield definition
    nodes = components_of(project)
    components = [
        ComponentFacts(
            definition.iri,
            name,
            node.classification or node.kind,
            node.template,
            after=[parent for parent in node.depends if parent in nodes],
            inputs=project.declared(node),
            outputs=[project.datasets[name]] if name in project.datasets else [],
            flows=list(_intended(project, node)),
        )
        for name, node in nodes.items()
    ]
    # A component that is over the limit is stated apart, so that it is reported each time.
    yield from (component for component in components if len(component.flows) > limits.MAX_EDGES)
    yield Bundle([component for component in components if len(component.flows) <= limits.MAX_EDGES])
    for node in project.nodes.values():
        if node.kind == "exposure" and node.name:
            yield Exposure(definition.iri, node.name, tuple(project.declared(node)), node.classification, node.owners)


def _intended(project: Project, node: Node) -> Iterator[Flow]:
    """A table that a model's SQL names without `ref` or `source` is not intended, and so shows as unplanned."""
    target, declared = project.datasets.get(node.id), project.declared(node)
    script = project.scripts.get(node.id)
    flows = script.flows if script else ()
    into_others = {flow.source for flow in flows if flow.target != target}
    into_target = {flow.source for flow in flows if flow.target == target}
    if target and not node.erased:
        # dbt also lists what only a hook refers to.
        sources = (source for source in declared if source in into_target or source not in into_others)
        yield from (Flow(source, None, target, None, Mode.UNSPECIFIED) for source in sources)
    for flow in flows:
        if flow.target != target or flow.source == target or (flow.source_column and flow.source in declared):
            yield flow


def descriptions(manifest: Document, project: Project) -> Iterator[Fact]:
    """A dataset without tags gets an empty list of them, so that what was removed no longer counts.

    Each project speaks under its own name too, so that declaring another project's table as a source takes nothing
    off it.
    """
    software, time = software_of(manifest), time_of(manifest)
    own = replace(software, name=f"dbt project {manifest.body['project']}")

    def said(dataset: DatasetReference, kind: DescriptionKind, **what: Any) -> list[Description]:
        found = Description(dataset, kind, software, time, **what, speaks_for=(own,))
        if manifest.body.get("keeps_descriptions"):
            return [found]
        # A manifest that was stored without its descriptions must not imply that there are none.
        return [replace(found, speaks_for=()), *(each for each in found.implied() if isinstance(each, Description))]

    taggings: dict[str, dict[Tagging, None]] = {}
    for name, dataset in project.datasets.items():
        node = project.nodes[name]
        ends = ((dataset.at(column=project.spelled(dataset, tag.get("field"))), tag) for tag in node.tags)
        taggings.setdefault(dataset.iri, {}).update((Tagging(end, setting(tag)), None) for end, tag in ends)
        if node.owners:
            yield from said(dataset, DescriptionKind.OWNERSHIP, owner=node.owners)
        if node.description:
            yield CatalogEntry.saying(node.description, dataset, own, time)
    described = []
    for dataset in dict.fromkeys(project.datasets.values()):
        yield from said(dataset, DescriptionKind.TAGS, tagging=tuple(taggings[dataset.iri]))
        if columns := project.warehouse.columns(dataset):
            yield Description(dataset, DescriptionKind.COLUMNS, software, column_order=(order_text(columns),))
            described.append(Columns(dataset, columns))
    yield Bundle(sorted(described, key=lambda columns: columns.dataset.iri))
