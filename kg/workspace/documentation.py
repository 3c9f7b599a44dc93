"""The descriptions of a dbt project's columns and exposures.

They are read from its latest manifest in the journal. The graph does not hold them, so a build adds nothing for them.
"""

from dataclasses import dataclass, field

from kg.index.querylib import Term
from kg.journal.documents import Documents
from kg.journal.log import Log
from kg.model.definitions import Definition
from kg.model.grouping import grouped
from kg.model.runs import StateReport
from kg.model.times import parse_time
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.questions.intent import definition_reports, standing_definitions
from kg.sources.dbt.artifacts import MANIFEST
from kg.sources.dbt.nodes import Node


@dataclass
class Documentation:
    columns: dict[Ref, str] = field(default_factory=dict)
    """Spelled as in the project's YAML, which may differ in case from the warehouse."""
    exposures: dict[tuple[str, str], str] = field(default_factory=dict)
    """By definition and name."""

    def of(self, place: Ref) -> str | None:
        own = {r.column: text for r, text in self.columns.items() if r.order[:2] == place.order[:2] and r.column}
        alike = (text for column, text in own.items() if place.column and column.lower() == place.column.lower())
        return own.get(place.column or "") or next(alike, None)


def documentation(graph: Graph, log: Log) -> Documentation:
    found, standing = Documentation(), standing_definitions(graph)
    reports = grouped(definition_reports(graph), lambda row: row["definition"].value)
    for definition in graph.records.load(Definition, sorted(standing)):
        last = max((row["occurred"] for row in reports[definition.iri]), key=lambda time: parse_time(time.value))
        rows = graph.rows("reports-at", subject=[definition.iri], time=[Term(last)])
        report = graph.records.one(StateReport, max(row["report"].value for row in rows))
        manifest = Documents(log).get(report.digest) if report and report.digest else None
        for name, stored in manifest.body["nodes"].items() if manifest and manifest.kind == MANIFEST else ():
            node = Node(name, **stored)
            if node.kind == "exposure" and node.description:
                found.exposures[definition.iri, node.name] = node.description
            if node.column_descriptions and (dataset := node.dataset(definition.namespace)):
                table = graph.preferred(dataset)
                found.columns.update((Ref.of(table.at(column=c)), text) for c, text in node.column_descriptions)
    return found
