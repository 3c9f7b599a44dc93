"""Finds the latest records without reading all the earlier ones."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import count
from typing import NamedTuple

from kg.index import querylib
from kg.index.querylib import Term
from kg.index.series import Series
from kg.model.grouping import grouped
from kg.model.runs import Run, run_iri
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.extent import Extent
from kg.questions.walk.order import BEGINNING
from kg.rdf.terms import LIN, literal, term
from kg.sparql.protocol import Row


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
    if number and (runs := _from_list(graph, pipeline, number)):
        return sorted(runs, key=lambda run: run.order, reverse=True)[:number]
    counted = querylib.select_terms(graph.store, "answers/run-extent", **bound) if number is not None else ()
    extent = Extent.of(list(counted))
    for since in map(extent.stretch, count()):
        period = {} if since == BEGINNING else {"since": [literal(since)]}
        query = "answers/runs-since" if bound or period else "answers/all-runs"
        runs = set(map(_listed, querylib.select_terms(graph.store, query, **bound, **period)))
        if since == BEGINNING or len(runs) >= (number or 0):
            break
    return sorted(runs, key=lambda run: run.order, reverse=True)[:number]


def latest_times(graph: Graph, number: int) -> dict[tuple[str, str], list[datetime]]:
    """By namespace and pipeline: so many of the last different times at which it ran, in order."""
    times, recent = defaultdict[tuple[str, str], set[datetime]](set), graph.records.recent
    unlisted: list[str | None] = [] if recent.has_lists else [None]
    for pipeline, rows in grouped(() if unlisted else graph.rows("pipelines"), lambda r: r["pipeline"].value).items():
        entries = recent.latest(Series.PIPELINE_RUNS, literal(pipeline))
        listed = {time for time, _ in entries}
        # One list serves all the pipelines of a name, whatever their namespace.
        if len(rows) == 1 and (len(listed) >= number or len(entries) < Series.PIPELINE_RUNS.length):
            times[rows[0]["namespace"].value, pipeline] = listed
        else:
            unlisted.append(pipeline)
    for run in (run for name in unlisted for run in latest_runs(graph, name)):
        times[run.namespace, run.pipeline].update([run.at] if run.at else ())
    return {key: sorted(own)[-number:] for key, own in times.items()}


def recent_runs(graph: Graph, ids: Collection[str]) -> list[ListedRun] | None:
    """The runs in the list of each pipeline, and any with one of these ids. None if the index has no lists."""
    recent = graph.records.recent
    if not recent.has_lists:
        return None
    pipelines = {row["pipeline"].value for row in graph.rows("pipelines")}
    times = {run: time for name in pipelines for time, run in recent.latest(Series.PIPELINE_RUNS, literal(name))}
    rows = graph.rows("referrers", value=[Term(literal(text)) for text in ids], property=[f"{LIN}externalId"])
    named = graph.records.load(Run, {*map(run_iri, ids), *(row["record"].value for row in rows)} - times.keys())
    listed = (ListedRun(*_names(row), times[row["run"].value]) for row in graph.rows("listed-runs", run=times))
    return [*listed, *(ListedRun(r.iri, r.id, r.namespace, r.pipeline, r.started_at or r.ended_at) for r in named)]


def _from_list(graph: Graph, pipeline: str | None, number: int) -> set[ListedRun]:
    """At least so many of the latest, or none if the index does not list that many."""
    series, key = (Series.RUNS, term("lin:Run")) if pipeline is None else (Series.PIPELINE_RUNS, literal(pipeline))
    entries = graph.records.recent.latest(series, key)
    times = {run: time for time, run in entries if 0 < number <= len(entries) and time >= entries[number - 1][0]}
    rows = graph.rows("listed-runs", run=times)
    return {ListedRun(*_names(row), times[row["run"].value]) for row in rows}


def _names(row: Row) -> tuple[str, str, str, str]:
    return row["run"].value, row["id"].value, row["namespace"].value, row["pipeline"].value


def _listed(row: Row) -> ListedRun:
    return ListedRun(*_names(row), parse_time(row["at"].value) if row["at"] else None)
