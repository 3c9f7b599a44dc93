"""What a `masked` takes for granted: that work of which no record says what it brought, brought no clear values."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from kg.model.grouping import sets_by_key
from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.standing.hazards import Hazards
from kg.questions.walk.order import Instant


def mask_assumptions(graph: Graph, tables: Collection[DatasetReference], look: Instant | None) -> list[str]:
    found = (*_gaps(graph, tables), *_unseen_work(graph, tables, look)) if tables else ()
    return sorted(f"{table.name} is taken to have got no clear values {how}" for table, how in found)


def _gaps(graph: Graph, tables: Collection[DatasetReference]) -> Iterator[tuple[DatasetReference, str]]:
    names = graph.by_iri(tables)
    gaps = (said for said, _, _ in graph.repeats("capture-gaps", names) if "isUpstream" in said)
    for table, reasons in sets_by_key((names[said["owner"]], said["reason"]) for said in gaps).items():
        yield table, f"through a gap in its capture: {min(reasons)}"


def _unseen_work(
    graph: Graph, tables: Collection[DatasetReference], look: Instant | None
) -> Iterator[tuple[DatasetReference, str]]:
    """Of each kind, the latest attempt is named."""
    names, begun = graph.by_iri(tables), defaultdict[tuple[DatasetReference, str], dict[str, datetime]](dict)
    for table in tables:
        for hazard in graph.shared(Hazards).unfinished(table):
            begun[table, "reported no end"][str(hazard.span.producer)] = hazard.span.begun
    for row in graph.rows("doubted-passing-names"):
        if passed := names.get(row["dataset"].value):
            time = parse_time((row["begun"] or row["ended"]).value)
            begun[passed, "failed, and gave its name to another"][row["attempt"].value] = time
    for (table, what), times in begun.items():
        if attempts := sorted((time, iri) for iri, time in times.items() if look is None or time <= look.ended):
            *others, (_, last) = attempts
            more = f", nor from {len(others)} more like it" if others else ""
            yield table, f"from {producers(graph, [last])[last]}, which {what}{more}"
