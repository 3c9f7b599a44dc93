"""Holds the influences that were observed against the edges and gaps of an analysis."""

from dataclasses import dataclass, field

from benchmarks.influence.experiment import ROWS, Findings, Source, Subject
from kg.sql.results import Analysis

HEADER = (
    "| SQL | ran | with a gap | with ties or clocks | influences | with an edge | only a gap | neither "
    "| edges seen to matter |\n"
    "|---|---|---|---|---|---|---|---|---|"
)


@dataclass
class Score:
    name: str
    tried: int = 0
    ran: int = 0
    with_gap: int = 0
    unsteady: int = 0
    by_edge: int = 0
    by_gap: int = 0
    edges: int = 0
    confirmed: int = 0
    missed: list[str] = field(default_factory=list)

    def add(self, label: str, subject: Subject, findings: Findings, analysis: Analysis) -> None:
        self.tried += 1
        if not findings.ran:
            return
        self.ran += 1
        self.with_gap += bool(analysis.gaps)
        self.unsteady += findings.unsteady
        claimed = {
            ((edge.source.parts, edge.source_column.lower()), (edge.target_column or ROWS).lower())
            for edge in analysis.column_edges
        }
        observed = _without_implied(subject, findings)
        sources = {source for source, _ in claimed}
        for source, column in sorted(observed):
            if {(source, column), (source, ROWS)} & claimed or (column == ROWS and source in sources):
                self.by_edge += 1
            elif analysis.gaps:
                self.by_gap += 1
            else:
                self.missed.append(f"{source[0][-1]}.{source[1]} -> {column} in {label}")
        influential = {source for source, _ in observed}
        self.edges += len(claimed)
        self.confirmed += sum(edge in observed or (edge[1] == ROWS and edge[0] in influential) for edge in claimed)

    @property
    def influences(self) -> int:
        return self.by_edge + self.by_gap + len(self.missed)

    def __str__(self) -> str:
        seen = f"{self.confirmed / max(self.edges, 1):.0%} of {self.edges:,}"
        counts = self.with_gap, self.unsteady, self.influences, self.by_edge, self.by_gap, len(self.missed)
        return f"| {self.name} | {self.ran:,} of {self.tried:,} | {' | '.join(f'{n:,}' for n in counts)} | {seen} |"


def _without_implied(subject: Subject, findings: Findings) -> set[tuple[Source, str]]:
    """Whole rows count only where no single column changed. A column that a statement leaves in place needs no edge."""
    found = {((table, name.lower()), column) for (table, name), column in findings.influences}
    in_columns = {source for source, column in found if column != ROWS}
    return {
        (source, column)
        for source, column in found
        if not (column == ROWS and source in in_columns)
        and not (source[0] == subject.changes and column in (source[1], ROWS))
    }
