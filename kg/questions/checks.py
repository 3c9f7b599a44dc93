"""The quality checks on the tables behind a figure, whichever job ran them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from kg.model.codes import Outcome
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.model.results import Result
from kg.model.runs import QualityResult
from kg.questions.answers import Producer, Ref
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.runs import Check
from kg.questions.walk.order import END, Instant
from kg.questions.walk.timeline import Timeline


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


def checks_on(graph: Graph, places: Collection[Ref], look: Instant | None) -> tuple[CheckHistory, ...]:
    """Those that fail now first, then those that once did. None is of another snapshot, or of later contents."""
    pins = grouped(places, lambda ref: DatasetReference(ref.namespace, ref.name))
    writes = Timeline(graph).writes

    def rewritten(dataset: DatasetReference) -> datetime:
        later = (w.ended for w in writes.successful(dataset, look.ended) if w.ended > look.ended) if look else ()
        return min(later, default=END)

    until = {dataset: rewritten(dataset) for dataset in pins}

    def bears(result: QualityResult, end: Endpoint) -> bool:
        dataset = graph.preferred(end.dataset)
        versions = {ref.snapshot for ref in pins[dataset]}
        if end.snapshot and None not in versions:
            return end.snapshot in versions
        return result.occurred_at < until.get(dataset, END)

    results = [(r, Ref.of(end, graph.preferred(end.dataset))) for r, end in _results(graph, pins) if bears(r, end)]
    makers = producers(graph, {result.produced_by for result, _ in results})
    runs = [
        CheckRun(r.metric, r.outcome, ref, r.name, r.threshold, r.value, r.occurred_at, makers[r.produced_by])
        for r, ref in sorted(results, key=lambda pair: (pair[0].occurred_at, pair[0].outcome is Outcome.FAIL))
    ]
    series = grouped(runs, lambda run: (run.dataset and run.dataset.order[:3], run.metric, run.name or ""))
    histories = [_history(series[key]) for key in sorted(series)]
    return tuple(sorted(histories, key=lambda h: (h.latest.outcome is not Outcome.FAIL, not h.failures)))


def _results(graph: Graph, datasets: Collection[DatasetReference]) -> Iterator[tuple[QualityResult, Endpoint]]:
    """Each with what it checked. A test of several of the tables is given once, under the first by name."""
    names = graph.by_iri(datasets)
    yield from ((r, r.checks) for r in graph.load(QualityResult, "checks-of", "result", dataset=names) if r.checks)
    reading = grouped(graph.rows("tests-reading", dataset=names), lambda row: row["result"].value)
    for result in graph.records.load(QualityResult, sorted(reading)):
        read = (names[row["dataset"].value] for row in reading[result.iri])
        yield result, min(read, key=lambda dataset: (dataset.name, dataset.namespace)).at()


def failed_checks_on(graph: Graph, places: Collection[Ref], look: Instant | None) -> tuple[CheckHistory, ...]:
    """Only the checks of tables with a failure are read, so a clean history costs nothing."""
    failing = set(map(graph.preferred, graph.load(DatasetReference, "failed-datasets", "dataset")))
    own = [ref for ref in places if DatasetReference(ref.namespace, ref.name) in failing]
    return tuple(check for check in checks_on(graph, own, look) if check.failures) if own else ()


def _history(runs: list[CheckRun]) -> CheckHistory:
    ran = [run for run in runs if run.outcome is not Outcome.SKIPPED]
    failed = [run for run in runs if run.outcome is Outcome.FAIL]
    return CheckHistory((ran or runs)[-1], failed[-1] if failed else None, len(ran), len(failed))
