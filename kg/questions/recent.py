"""Finds the latest records without reading all the earlier ones."""

from datetime import datetime
from itertools import count
from typing import NamedTuple

from kg.index import querylib
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.order import BEGINNING
from kg.rdf.terms import literal
from kg.sparql.protocol import Row

_FEW = 4


class Extent(NamedTuple):
    """How many dated records there are, and the times of the first and the last."""

    number: int = 0
    first: datetime = BEGINNING
    last: datetime = BEGINNING

    @classmethod
    def of(cls, rows: list[Row]) -> "Extent":
        if not rows or not (number := int(rows[0]["number"].value)):
            return cls()
        return cls(number, parse_time(rows[0]["first"].value), parse_time(rows[0]["last"].value))

    def stretch(self, step: int) -> datetime:
        """A time since which there are about two records at step 0, and four times as many at each further step."""
        share = 1.5 * 4**step / max(self.number - 1, 1)
        return BEGINNING if self.number <= _FEW or share >= 1 else self.last - (self.last - self.first) * share


class ListedRun(NamedTuple):
    iri: str
    id: str
    namespace: str
    pipeline: str
    at: datetime | None
    """Its start, or else its end."""

    @property
    def order(self) -> tuple[bool, datetime, str]:
        return self.at is not None, self.at or BEGINNING, self.id


def latest_runs(graph: Graph, pipeline: str | None = None, number: int | None = None) -> list[ListedRun]:
    """The latest first, and those without a time last. No run is decoded for this."""
    bound = {} if pipeline is None else {"pipeline": [literal(pipeline)]}
    counted = querylib.select_terms(graph.store, "answers/run-extent", **bound) if number is not None else ()
    extent = Extent.of(list(counted))
    for since in map(extent.stretch, count()):
        period = {} if since == BEGINNING else {"since": [literal(since)]}
        runs = set(map(_listed, querylib.select_terms(graph.store, "answers/runs-since", **bound, **period)))
        if since == BEGINNING or len(runs) >= (number or 0):
            break
    return sorted(runs, key=lambda run: run.order, reverse=True)[:number]


def _listed(row: Row) -> ListedRun:
    run, name, namespace, pipeline = (row[name].value for name in ("run", "id", "namespace", "pipeline"))
    return ListedRun(run, name, namespace, pipeline, parse_time(row["at"].value) if row["at"] else None)
