"""Corrects what dbt-ol reports of each node: its events copy the manifest's names, and not the warehouse's."""

from dataclasses import replace
from functools import partial

from kg.model.codes import Effect
from kg.model.references import DatasetReference
from kg.sources.dbt.effects import change_of, columns_after
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import BUILT, TESTS, Node
from kg.sources.dbt.project import Project
from kg.sources.facts import AttemptFacts
from kg.sources.work import Column, Listing, Work
from kg.sql.warehouse import Change, Script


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
        if self._invocation.outcomes.get(attempt.task, {}).get("no_op"):
            attempt.work, attempt.statements = attempt.work.with_datasets((), (), ()), []
        else:
            self._correct(attempt, self._project.scripts.get(attempt.task))

    def apply_to_batch(self, attempt: AttemptFacts, *, first: bool, last: bool) -> None:
        """The first batch runs the pre-hooks and any full refresh, and the last runs the post-hooks."""
        node = self._project.nodes[attempt.task]
        part = replace(node, pre=node.pre if first else [], post=node.post if last else [], sent_hooks=None)
        self._correct(attempt, self._project.read(part))
        if not first and (target := self._project.datasets.get(node.id)):
            attempt.work.outputs[target]["change"] = Change(target, Effect.UPDATE, removes_rows=True)

    def _correct(self, attempt: AttemptFacts, script: Script | None) -> None:
        project, node, sent = self._project, self._project.nodes[attempt.task], attempt.work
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
        for target in own:
            change = change_of(node, target, self._invocation)
            columns = columns_after(node, change, project.queried.get(node.id), project.catalogued.get(target))
            work.outputs[target]["change"] = change._replace(columns=columns)
        if own and "rows" in outcome:
            work.outputs[own[0]].setdefault("rows", outcome["rows"])
        if node.kind in TESTS and outcome:
            work.checks = ()
        self._refute_columns(work)
        attempt.work, attempt.statements = work, []

    def _refute_columns(self, work: Work) -> None:
        """dbt-ol credits a column to any table that might have it. Where that table does not, there is no edge."""
        script, absent = work.script or Script(), dict(work.absent_columns)
        named = {(flow.source, flow.source_column) for flow in script.flows}
        for target, listing in work.outputs.items():
            kept = []
            # Where our parse is complete, the facet gives no edges, and stays to be listed as a disagreement.
            is_settled = script.settles(target) and all(part.target != target for part in script.unresolved)
            for flow in listing.get("column_flows", ()):
                ends = (flow.source, flow.source_column, False), (target, flow.target_column, True)
                lacking = [
                    Column(dataset, name, is_output)
                    for dataset, name, is_output in ends
                    if name and (dataset, name) not in named and self._project.lacks(dataset, name)
                ]
                absent |= dict.fromkeys(lacking, work.deciding)
                kept += [flow] if is_settled or not lacking else []
            if "column_flows" in listing:
                listing["column_flows"] = kept
        work.absent_columns = absent

    def _inputs(self, node: Node, sent: Work, script: Script | None) -> list[DatasetReference]:
        project = self._project
        if script and node.sql and script.whole:
            return list(script.reads)
        if node.template or self._invocation.is_clone:
            listed = project.inputs(node)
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
