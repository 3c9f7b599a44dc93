"""Which writes ran code that could not all be read, and which columns of their tables that leaves in doubt."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from kg.index import querylib
from kg.model.edgesets import groups_of
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.hops import Hop
from kg.rdf.terms import LIN

_SEEN = f"{LIN}seen"
Doubt: TypeAlias = tuple[str, ...] | None
"""The columns in doubt. Empty if that may be any, and None if there is no gap."""


def _doubt(columns: Sequence[str | None]) -> Doubt:
    """From a gap's columns. None stands for a gap that names none."""
    return None if not columns else () if None in columns else tuple(sorted(set(filter(None, columns))))


class Unparsed:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_producer: dict[DatasetReference, dict[str, Doubt]] = {}

    def among(self, tables: Iterable[DatasetReference]) -> set[DatasetReference]:
        """Those that any such write has filled."""
        names = self._graph.by_iri(tables)
        found = {names[said["owner"]] for said, _, _ in self._graph.repeats("unparsed-tables", names)}
        self._by_producer.update((table, {}) for table in set(names.values()) - found)
        return found

    def columns(self, maker: str, table: DatasetReference) -> Doubt:
        """For a producer as `groups_of` names it. This reads the gaps of all the table's history."""
        if table not in self._by_producer:
            rows = self._graph.rows("unparsed-writes", dataset=self._graph.by_iri([table]))
            self._by_producer[table] = {
                groups_of(made_by): _doubt([row["column"] and row["column"].value for row in own])
                for made_by, own in grouped(rows, lambda row: row["producer"].value).items()
            }
        return self._by_producer[table].get(maker)

    def alike(self, hops: Sequence[Hop]) -> dict[Hop, Doubt]:
        """Some hops whose assertions all have the same doubt. The sums of their edge sets show that."""
        graph = self._graph
        # The sums hold only the gaps that call a table what its edge sets do.
        unread = [hop for hop in hops if len(hop.sightings) < hop.seen and len(graph.names(hop.target.dataset)) == 1]
        sets = grouped(graph.records.sets_of([hop.iri for hop in unread]), lambda row: row["hop"].value)
        used = {row["set"].value for rows in sets.values() for row in rows}
        counted = querylib.select(graph.store, "answers/properties", record=used, property=[_SEEN])
        uses = {row["record"].value: int(row["value"].value) for row in counted}
        gaps = grouped(graph.repeats("unparsed-sets", used), lambda repeat: repeat.values["owner"])
        found = {}
        for hop in unread:
            own = [row["set"].value for row in sets[hop.iri]]
            doubts = {_doubt([said.get("column") for said, _, _ in gaps[iri]]) for iri in own}
            in_every_use = all(repeat.seen == uses[iri] for iri in own for repeat in gaps[iri])
            if len(doubts) == 1 and in_every_use and sum(uses[iri] for iri in own) == hop.seen:
                found[hop] = doubts.pop()
        return found
