"""From a family of stored events to records. The result depends on the set of events alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kg.model.assertions import Disagreement, LineageAssertion
from kg.model.documents import Derived, Document
from kg.model.findings import Finding, Severity
from kg.sources.openlineage.datasets import describe
from kg.sources.openlineage.definitions import job_definitions
from kg.sources.openlineage.execution import Event
from kg.sources.openlineage.runs import Insight, run_records
from kg.sources.openlineage.scripts import attach_scripts
from kg.sources.openlineage.structure import RunTree

_DIFFER = "The producer's column lineage differs from the SQL that ran. `kg disagreements` lists the edges."


def derive_trees(events: Sequence[Event], trees: Sequence[RunTree], insights: Mapping[RunTree, Insight]) -> Derived:
    """`trees` are the runs of these events, with what dbt's artifacts have added to them."""
    static = sorted((event for event in events if "run" not in event.body), key=lambda event: event.order)
    derived = Derived(list(describe(static, done=True)))
    derived.records += job_definitions([event for event in static if "job" in event.body])

    for tree in trees:
        attach_scripts(tree.tries)
        records = list(run_records(tree, trees, insights.get(tree, Insight())))
        derived.records += records
        if any(isinstance(record, Disagreement) for record in records):
            place = (tree.root.events or tree.tries[0].execution.events)[:1]
            source, line = next(((event.document.source, event.document.line) for event in place), (None, None))
            derived.findings.append(
                Finding("sql-disagreement", Severity.WARNING, _DIFFER, tree.iri, source, line, tree.root.id)
            )
        for iri, execution in [(tree.iri, tree.root), *((t.iri, t.execution) for t in tree.tries)]:
            for event in execution.events[:1]:
                derived.origins[iri] = event.document.source, event.document.line
    return derived


def scrub_event(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    """An event that no other edge rests on loses its datasets and its SQL. It still reports its run's state."""
    if shared or document.digest not in edge.cited_digests or "job" not in document.body:
        return document
    job = document.body["job"]
    facets = {name: facet for name, facet in job["facets"].items() if name != "lineage"}
    if facets.get("sql"):
        facets["sql"] = {"query": "", "digest": facets["sql"]["digest"]}
    return replace(document, body={**document.body, "job": {**job, "facets": facets}, "inputs": [], "outputs": []})
