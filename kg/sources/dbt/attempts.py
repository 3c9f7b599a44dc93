"""Corrects what dbt-ol reports of each node: its events copy the manifest's names, and not the warehouse's."""

from functools import partial

from kg.model.references import DatasetReference
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import BUILT, TESTS, Node
from kg.sources.dbt.project import Project
from kg.sources.facts import AttemptFacts
from kg.sources.work import Listing, Work
from kg.sql.warehouse import Script, Unresolved


class Corrections:
    def __init__(self, invocation: Invocation, project: Project) -> None:
        self._invocation, self._project = invocation, project
        self._ephemeral: dict[DatasetReference, list[DatasetReference]] = {}
        for work in (attempt.work for attempt in invocation.attempts):
            for dataset, listing in (*work.inputs.items(), *work.outputs.items()):
                if listing.get("materialized") == "ephemeral":
                    parents = self._ephemeral.setdefault(dataset, [])
                    parents += work.inputs if dataset in work.outputs else ()

    def apply(self, attempt: AttemptFacts) -> None:
        project, node, sent = self._project, self._project.nodes[attempt.task], attempt.work
        script = project.scripts.get(node.id)
        if self._invocation.results and self._invocation.results.body["command"] == "clone":
            part = Unresolved("it was cloned from another environment", project.datasets.get(node.id), unread=True)
            script, inputs = Script(unresolved=(part,)), []
        else:
            inputs = self._inputs(node, sent, script)
        own = [project.datasets[node.id]] if node.id in project.datasets and node.kind in BUILT else []
        # Events whose output could not be tied to a node stay as they are.
        outputs = own or ([] if node.template or node.kind not in BUILT else list(sent.outputs))
        outputs += script.writes if script else ()
        work = sent.with_datasets(inputs, outputs, attempt.statements, partial(self._revised, node))
        work.script = script
        work.corrected_by = tuple(d.digest for d in (self._invocation.manifest, self._invocation.results) if d)
        if node.kind == "seed":
            work.origin = f"it is loaded from the seed file {node.path}" if node.path else "it is a seed"
        if node.sql_digest:
            work.query, work.sql_digest = "", node.sql_digest
        outcome = self._invocation.outcomes.get(node.id, {})
        if own and "rows" in outcome:
            work.outputs[own[0]].setdefault("rows", outcome["rows"])
        if node.kind in TESTS and outcome:
            work.checks = ()
        attempt.work, attempt.statements = work, []

    def _inputs(self, node: Node, sent: Work, script: Script | None) -> list[DatasetReference]:
        project = self._project
        if script and node.sql and script.whole:
            return list(script.reads)
        if node.template:
            listed = project.declared(node)
        else:
            listed = list(sent.inputs)
            for dataset in listed:
                listed += [parent for parent in self._ephemeral.get(dataset, ()) if parent not in listed]
            listed = [dataset for dataset in listed if dataset not in self._ephemeral]
            if self._invocation.manifest:
                listed = [dataset for dataset in listed if dataset in project.warehouse]
        return [*listed, *(script.reads if script else ())]

    def _revised(self, node: Node, dataset: DatasetReference, reported: Listing) -> Listing:
        listing = reported.copy()
        # Columns that dbt-ol took from the YAML may be incomplete, and may not exist.
        if not listing.get("from_catalog"):
            listing.pop("columns", None)
            listing.pop("column_paths", None)
            listing.pop("from_catalog", None)
        if self._invocation.manifest and dataset in self._project.warehouse:
            listing.pop("tags", None)
        if node.kind in TESTS and node.id in self._invocation.outcomes:
            listing.pop("checks", None)
        return listing
