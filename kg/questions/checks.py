"""The quality checks on the tables behind a figure, whichever job ran them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kg.index.querylib import Term
from kg.index.tallies import Tallies
from kg.model.codes import Outcome
from kg.model.definitions import Component
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.model.results import Result
from kg.model.runs import QualityResult
from kg.model.times import parse_time
from kg.questions.answers import Producer, Ref
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.runs import Check
from kg.questions.walk.order import BEGINNING, END, Instant
from kg.questions.walk.timeline import Timeline
from kg.rdf.ontology import codes
from kg.rdf.terms import literal
from kg.sparql.protocol import Row


@dataclass(frozen=True)
class CheckRun(Check):
    at: datetime
    by: Producer


@dataclass(frozen=True)
class CheckHistory(Result):
    """One check, over all the times that it ran. A later pass does not mend what was built from the failed data."""

    latest: CheckRun
    """A skip counts only if the check never ran."""
    last_failure: CheckRun | None
    times: int
    failures: int


class _Result(NamedTuple):
    """As much of a quality result as is needed to count it. A check has one for each time that it ran."""

    at: datetime
    failed: bool
    iri: str
    ran: bool
    checked: Endpoint
    metric: str
    name: str
    number: int = 1
    """It may be the latest of so many with its outcome."""

    @classmethod
    def of(cls, row: Row, checked: Endpoint) -> "_Result":
        at = parse_time(row["occurred"].value) if row["occurred"] else BEGINNING
        outcome = codes(Outcome)[str(row["outcome"])]
        words = row["metric"].value, row["name"].value if row["name"] is not None else ""
        return cls(at, outcome is Outcome.FAIL, row["result"].value, outcome is not Outcome.SKIPPED, checked, *words)


class _Bearing:
    """Which results bear on some places: those on the snapshots that they name, and others from before a rewrite."""

    def __init__(self, graph: Graph, places: Collection[Ref], look: Instant | None) -> None:
        pins = grouped(places, lambda ref: DatasetReference(ref.namespace, ref.name))
        self._graph, self.datasets = graph, list(pins)
        self._versions = {dataset: {ref.snapshot for ref in refs} for dataset, refs in pins.items()}
        self.snapshots = {version for own in self._versions.values() if None not in own for version in own if version}
        writes = Timeline(graph).writes
        later = {dataset: look and writes.first_after(dataset, look.ended) for dataset in pins}
        self._rewritten = {dataset: write.ended for dataset, write in later.items() if write}

    def _asked(self, result: _Result) -> Collection[str | None]:
        return self._versions.get(self._graph.preferred(result.checked.dataset), ())

    def is_by_snapshot(self, result: _Result) -> bool:
        return bool(result.checked.snapshot) and None not in self._asked(result)

    def until(self, result: _Result) -> datetime:
        return self._rewritten.get(self._graph.preferred(result.checked.dataset), END)

    def bears(self, result: _Result) -> bool:
        if self.is_by_snapshot(result):
            return result.checked.snapshot in self._asked(result)
        return result.at < self.until(result)


def checks_on(
    graph: Graph, places: Collection[Ref], look: Instant | None, *, only_failed: bool = False
) -> tuple[CheckHistory, ...]:
    """Those that fail now first, then those that once did. None is of another snapshot, or of later contents."""
    bearing, tallies = _Bearing(graph, places, look), _tallies(graph)
    found = filter(bearing.bears, _tallied(graph, tallies, bearing) if tallies else _results(graph, bearing.datasets))
    results = sorted(found, key=lambda result: result[:3])
    series = grouped(results, lambda result: (_ref(graph, result).order[:3], result.metric, result.name))
    wanted = (key for key in sorted(series) if not only_failed or any(result.failed for result in series[key]))
    histories = _histories(graph, [series[key] for key in wanted])
    return tuple(sorted(histories, key=lambda h: (h.latest.outcome is not Outcome.FAIL, not h.failures)))


def _results(graph: Graph, datasets: Collection[DatasetReference]) -> Iterator[_Result]:
    """A test of several of the tables is given once, under the first by name."""
    names = graph.by_iri(datasets)
    yield from _on_endpoints(graph, list(graph.rows("checks-of", dataset=names)))
    for own in grouped(graph.rows("tests-reading", dataset=names), lambda row: row["result"].value).values():
        yield _Result.of(own[0], _first(names[row["dataset"].value] for row in own))


def _on_endpoints(graph: Graph, rows: list[Row]) -> list[_Result]:
    ends = {str(end.iri): end for end in graph.records.load(Endpoint, {row["endpoint"].value for row in rows})}
    return [_Result.of(row, ends[row["endpoint"].value]) for row in rows]


def _first(datasets: Iterable[DatasetReference]) -> Endpoint:
    return min(datasets, key=lambda dataset: (dataset.name, dataset.namespace)).at()


def _tallies(graph: Graph) -> Tallies | None:
    index = graph.records.recent.index_with_lists
    return index.tallies if index else None


def _tallied(graph: Graph, tallies: Tallies, bearing: _Bearing) -> Iterator[_Result]:
    """In place of those that bear by their time, each check's latest with each outcome."""
    names = graph.by_iri(bearing.datasets)
    tests = grouped(graph.rows("tests-of", dataset=names), lambda row: row["component"].value)

    def read(counted: Mapping[str, tuple[str, int]]) -> Iterator[_Result]:
        for found in graph.records.load(QualityResult, counted):
            (owner, number), outcome = counted[found.iri], found.outcome
            checked = found.checks or _first(names[row["dataset"].value] for row in tests[owner])
            how = found.occurred_at or BEGINNING, outcome is Outcome.FAIL, found.iri, outcome is not Outcome.SKIPPED
            yield _Result(*how, checked, found.metric, found.name or "", number)

    latest = [result for result in read(tallies.read([*names, *tests])) if not bearing.is_by_snapshot(result)]
    yield from latest
    yield from read(tallies.before({r.iri: bearing.until(r) for r in latest if not bearing.bears(r)}))
    rows = graph.rows("checks-of-snapshots", version=[Term(literal(version)) for version in bearing.snapshots])
    pinned = _on_endpoints(graph, [row for row in rows if row["dataset"].value in names])
    yield from filter(bearing.is_by_snapshot, pinned)


def _failing(graph: Graph) -> list[DatasetReference]:
    if not (tallies := _tallies(graph)):
        return graph.load(DatasetReference, "failed-datasets", "dataset")
    owners = tallies.failing()
    tests = (found for found in graph.records.load(Component, owners) if found.classification == "test")
    return [*graph.records.load(DatasetReference, owners), *(read for test in tests for read in test.expected_input)]


def _ref(graph: Graph, result: _Result) -> Ref:
    return Ref.of(result.checked, graph.preferred(result.checked.dataset))


def failed_checks_on(graph: Graph, places: Collection[Ref], look: Instant | None) -> tuple[CheckHistory, ...]:
    """Only the checks of tables with a failure are read, so a clean history costs nothing."""
    failing = set(map(graph.preferred, _failing(graph)))
    own = [ref for ref in places if DatasetReference(ref.namespace, ref.name) in failing]
    return checks_on(graph, own, look, only_failed=True) if own else ()


def _histories(graph: Graph, series: list[list[_Result]]) -> list[CheckHistory]:
    """Each series is in order of time. Only the results that are shown are read in full."""
    latest = [([result for result in own if result.ran] or own)[-1] for own in series]
    failures = [[result for result in own if result.failed] for own in series]
    shown = {result.iri: result for result in (*latest, *(own[-1] for own in failures if own))}
    whole = graph.records.load(QualityResult, shown)
    makers = producers(graph, {result.produced_by for result in whole})
    runs = {
        str(r.iri): CheckRun(
            r.metric,
            r.outcome,
            _ref(graph, shown[r.iri]),
            r.name,
            r.threshold,
            r.value,
            r.occurred_at,
            makers[r.produced_by],
        )
        for r in whole
    }
    return [
        CheckHistory(
            runs[last.iri],
            runs[failed[-1].iri] if failed else None,
            sum(r.number for r in own if r.ran),
            sum(r.number for r in failed),
        )
        for own, last, failed in zip(series, latest, failures, strict=True)
    ]
