"""What a changed place reaches: within the new version by its SQL, and beyond it by the store's edges."""

from collections.abc import Iterable, Iterator

from kg.check.estate import Estate
from kg.check.stars import Stars
from kg.check.version import Version
from kg.model.columns import may_overlap
from kg.model.grouping import reachable
from kg.model.references import DatasetReference
from kg.questions.walk.hops import Place


class Reach:
    def __init__(self, head: Version, estate: Estate | None) -> None:
        self._head, self._estate = head, estate
        self._onward: dict[Place, set[Place]] = {}
        self._stars: dict[DatasetReference, Stars] = {}

    def of(self, starts: Iterable[Place]) -> set[Place]:
        """The starts, and all that they can influence."""
        return reachable(starts, self._next)

    def _next(self, places: set[Place]) -> Iterator[Place]:
        new = places - self._onward.keys()
        self._onward.update((place, set(self._in_project(place))) for place in new)
        for place, step in self._estate.steps(new) if self._estate and new else ():
            self._onward[place].add(step.to)
        return (onward for place in places for onward in self._onward[place])

    def _in_project(self, place: Place) -> Iterator[Place]:
        """A change to a table's rows can change all that reads it, so its readers' SQL need not be analysed."""
        dataset, column = place
        for reader in self._head.readers[dataset]:
            if column is None:
                yield Place(reader)
                continue
            script = self._head.script(reader)
            for flow in script.flows:
                if flow.source == dataset and flow.source_column and may_overlap(flow.source_column, column):
                    yield Place(flow.target, flow.target_column)
            stars = self._stars.setdefault(reader, Stars(self._head, reader))
            for part in script.unresolved:
                if not stars.explain(part, dataset) or stars.decide_rows:
                    yield Place(part.target or reader, part.column)
                elif stars.let_through(column):
                    yield Place(reader, column)
