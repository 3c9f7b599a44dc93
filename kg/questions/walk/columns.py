"""The columns at which hops start or end, and the other names under which a column's values may go."""

from collections.abc import Collection, Iterable
from operator import itemgetter

from kg.model.codes import Granularity
from kg.model.columns import field_path, may_overlap
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.timeline import Timeline
from kg.rdf.encoding import property_term

MANY_TABLES = 40
"""One pass over the names in the store is quicker than listing the columns of so many tables."""
_FEW_COLUMNS = 3000
"""The LIMIT of `some-columns`. With fewer, it is quicker for any number of tables."""


def _has_few_columns(graph: Graph) -> bool:
    return all(int(row["number"].value) < _FEW_COLUMNS for row in graph.rows("some-columns"))


def _all_names(graph: Graph) -> dict[str, list[str]]:
    """The names of all columns of all datasets, under their outermost column."""
    return grouped((row["column"].value for row in graph.rows("column-names")), lambda column: field_path(column)[0])


def has_other_cases(graph: Graph, column: str) -> bool:
    """Whether any dataset has a column of that name in another case."""
    others = graph.shared(_all_names).get(field_path(column)[0], ())
    return any(other != column and other.casefold() == column.casefold() for other in others)


class HopColumns:
    """For a walk in one direction, the columns of each dataset from which a hop leads on."""

    def __init__(self, graph: Graph, direction: Direction) -> None:
        self._graph = graph
        side, end = (property_term(f"hop_{direction.value}{part}")[1:-1] for part in ("_dataset", ""))
        own = property_term("target" if direction is Direction.UP else "source")[1:-1]
        self._terms = {"side": [side], "end": [end], "own": [own]}
        self._names: dict[DatasetReference, dict[str, list[str]]] = {}
        """For each dataset, the names under their outermost column."""
        self._is_wide = False

    def read(self, datasets: Iterable[DatasetReference]) -> None:
        new = set(datasets) - self._names.keys()
        names = self._graph.by_iri(new)
        rows = self._graph.rows("hop-columns", dataset=names, **self._terms)
        found = grouped(rows, lambda row: names[row["dataset"].value])
        for dataset in new:
            columns = sorted({row["column"].value for row in found[dataset]})
            self._names[dataset] = grouped(columns, lambda column: field_path(column)[0])

    def alike(self, places: Collection[Place]) -> dict[Place, list[Place]]:
        """For each of some columns, its `other_names` from which a hop leads on."""
        graph, doubtful = self._graph, set(places)
        self._is_wide |= len({place.dataset for place in places}) >= MANY_TABLES or graph.shared(_has_few_columns)
        if self._is_wide:
            names = graph.shared(_all_names)
            ends = {
                name.at(column=other).iri: place.dataset
                for place in places
                for other in names.get(field_path(str(place.column))[0], ())
                if other != place.column and may_overlap(other, str(place.column))
                for name in graph.names(place.dataset)
            }
            rows = graph.rows("referrers", value=ends, property=self._terms["end"])
            tables = {ends[row["value"].value] for row in rows}
            doubtful = {place for place in places if place.dataset in tables}
        self.read(place.dataset for place in doubtful)
        return {place: other_names(graph, place, self.overlapping(place)) for place in doubtful}

    def overlapping(self, place: Place) -> list[Place]:
        """Those that may hold the values of a column, with its own name if it is among them. Call `read` first."""
        column = str(place.column)
        names = self._names[place.dataset][field_path(column)[0]]
        return [Place(place.dataset, name) for name in names if may_overlap(name, column)]


def other_names(graph: Graph, place: Place, candidates: Iterable[Place]) -> list[Place]:
    """Those that are the struct which a field is in, a field of a struct, or the same name in another case."""
    return [
        other
        for other in candidates
        if other.dataset == place.dataset and place.column and other.column not in (None, place.column)
        if may_overlap(place.column, str(other.column)) and not _are_distinct(graph, place, other)
    ]


def _are_distinct(graph: Graph, one: Place, other: Place) -> bool:
    """A table can have both `Email` and `email`. One write then fills the two, or lists them."""
    if field_path(str(one.column)) != field_path(str(other.column)):
        return False
    hops = CurrentHops(graph).touching([one, other], Direction.UP, [Granularity.FIELD])
    filled = grouped(((s.producer, hop.target.field_name) for hop in hops for s in hop.sightings), itemgetter(0))
    if any({one.column, other.column} <= {column for _, column in own} for own in filled.values()):
        return True
    lists = (write.record.columns for write in Timeline(graph).writes.into(one.dataset))
    return any({one.column, other.column} <= set(listed.column_name) for listed in lists if listed)
