"""When a table last had a write that can end contents, or put them in doubt.

Old rows stay in a table that is only appended to. The store shows that far quicker than reading each later write would.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from kg.index.series import Series
from kg.model.codes import Effect
from kg.model.times import parse_time
from kg.model.writes import ColumnList
from kg.questions.graph import Graph
from kg.questions.walk.order import BEGINNING
from kg.rdf.ontology import code_term
from kg.rdf.terms import LIN


class Traits:
    def __init__(self, graph: Graph, names: Collection[str]) -> None:
        """`names` are the IRIs of all that the table's writes may call it."""
        self._graph, self._names = graph, names
        self._latest: dict[str, dict[str, datetime]] = defaultdict(dict)
        """By a property of writes, and its value."""
        for row in graph.rows("write-traits", dataset=names):
            self._latest[row["property"].value.removeprefix(LIN)][row["value"].value] = parse_time(row["latest"].value)

    def last_ender(self, effects: Collection[Effect], column: str | None, *, of_a_view: bool) -> datetime:
        """No later write has one of the effects, or ends contents in another way, unless by a snapshot."""
        lists = self._graph.records.load(ColumnList, self._latest["columns"] if column else ())
        lacking = [self._latest["columns"][listed.iri] for listed in lists if column and listed.lacks(column)]
        ways = "setsColumn", "renamedFrom", *["replacesView"] * of_a_view
        return max([*lacking, *map(self._of_effect, effects), *map(self._any, ways)])

    def last_doubt(self) -> datetime:
        """No later write removes rows, or is of unknown effect."""
        recent = self._graph.records.recent
        bare = (time for iri in self._names for time, _ in recent.latest(Series.MATERIALIZATIONS, f"<{iri}>"))
        return max([*bare, self._of_effect(Effect.UNKNOWN), self._any("removesRows")])

    def _of_effect(self, effect: Effect) -> datetime:
        return self._latest["effect"].get(code_term(effect)[1:-1], BEGINNING)

    def _any(self, name: str) -> datetime:
        return max(self._latest[name].values(), default=BEGINNING)
