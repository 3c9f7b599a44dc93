"""Corrects what dbt-ol reports of each node: its events copy the manifest's names, and not the warehouse's."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from kg.model.references import DatasetReference
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import BUILT, TESTS, Node
from kg.sources.dbt.project import Project
from kg.sources.openlineage.execution import Execution, Facets, dataset_of
from kg.sources.openlineage.structure import Try
from kg.sql.warehouse import Blank, Script


class Corrections:
    def __init__(self, invocation: Invocation, project: Project) -> None:
        self._invocation, self._project = invocation, project
        self._ephemeral: dict[DatasetReference, list[DatasetReference]] = {}
        for execution in (attempt.execution for attempt in invocation.tries):
            for dataset, facets in (*execution.inputs.items(), *execution.outputs.items()):
                if facets["dbt_model"].get("config", {}).get("materialized") == "ephemeral":
                    parents = self._ephemeral.setdefault(dataset, [])
                    parents += execution.inputs if dataset in execution.outputs else ()

    def apply(self, attempt: Try) -> None:
        project, node, sent = self._project, self._project.nodes[attempt.task], attempt.execution
        script = project.scripts.get(node.id)
        if self._invocation.results and self._invocation.results.body["command"] == "clone":
            blank = Blank("it was cloned from another environment", project.datasets.get(node.id), unread=True)
            script, inputs = Script(blanks=(blank,)), []
        else:
            inputs = self._inputs(node, sent, script)
        own = [project.datasets[node.id]] if node.id in project.datasets and node.kind in BUILT else []
        # Events whose output could not be tied to a node stay as they are.
        outputs = own or ([] if node.template or node.kind not in BUILT else list(sent.outputs))
        outputs += script.writes if script else ()
        execution = sent.with_datasets(inputs, outputs, partial(self._facets, node), attempt.statements)
        execution.script = script
        execution.read_with = tuple(d.digest for d in (self._invocation.manifest, self._invocation.results) if d)
        if node.kind == "seed":
            execution.origin = f"it is loaded from the seed file {node.path}" if node.path else "it is a seed"
        if node.sql_digest:
            execution.job_facets["sql"] = {"digest": node.sql_digest}
        outcome = self._invocation.outcomes.get(node.id, {})
        if own and "rows" in outcome:
            execution.outputs[own[0]].setdefault("outputStatistics", {"rowCount": outcome["rows"]})
        if node.kind in TESTS and outcome:
            execution.run_facets.pop("test", None)
        attempt.execution, attempt.statements = execution, []

    def _inputs(self, node: Node, sent: Execution, script: Script | None) -> list[DatasetReference]:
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

    def _facets(self, node: Node, listed: Mapping[str, Any]) -> Facets:
        """A schema that dbt-ol took from the YAML may lack columns, and may list some that do not exist."""
        facets = Facets(listed["facets"])
        if not facets["schema"].get("from_catalog"):
            facets.pop("schema", None)
        if self._invocation.manifest and dataset_of(listed) in self._project.warehouse:
            facets.pop("tags", None)
        if node.kind in TESTS and node.id in self._invocation.outcomes:
            facets.pop("dataQualityAssertions", None)
        return facets
