"""What `benchmarks.repeats` measures within a process. Each prints its figures as JSON.

The same code measures today's lineage-kg and the release: `kg` is imported from the working directory.
"""

import gc
import json
import shutil
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, count, islice, product
from pathlib import Path
from typing import Any, TypeVar

import kg
from benchmarks import dbt_project, spark_app, sql_jobs
from benchmarks.dbt_project import Project, Troubled, invocation
from benchmarks.scale import megabytes_in
from benchmarks.spark_app import Application
from kg.web.pages import PAGES
from kg.web.view import View
from kg.workspace import Workspace

_TURNS, _ENOUGH_SECONDS = 9, 10
K = TypeVar("K", bound=Hashable)


def _cpu_seconds(work: Callable[[], object], limit: float = 0) -> float:
    """Infinity if the work was stopped at the limit."""

    def stop(*_: object) -> None:
        raise KeyboardInterrupt

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, limit)
    started = time.process_time()
    try:
        # The signal can also come between the work's end and the timer's.
        try:
            work()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except KeyboardInterrupt:
        return float("inf")
    return time.process_time() - started


def _medians(works: dict[K, Callable[[], object]], limit: float) -> dict[K, float]:
    """They take turns, and the first turn only warms the caches. Slow work is repeated less, or not at all."""
    times: dict[K, list[float]] = {name: [] for name in works}
    for _ in range(_TURNS + 1):
        for name, work in works.items():
            if sum(times[name]) < _ENOUGH_SECONDS:
                times[name].append(_cpu_seconds(work, limit))
    return {name: statistics.median(taken[1:] or taken) for name, taken in times.items()}


def _ingest(store: Workspace, path: Path, **options: Any) -> None:
    done = store.ingest(path, **options)
    assert done.accepted, done.findings
    assert not done.rejected, done.findings


def _page(store: Workspace, path: str, **given: str) -> None:
    with View.of(store.path) as view:
        PAGES[path](view, given)


def _first_findings(store: Workspace) -> None:
    """Without what a server keeps in memory from view to view."""
    if page := sys.modules.get("kg.web.pages.findings"):  # The release has none.
        page._kept.clear()
    _page(store, "/findings")


def _first_trace(past: Workspace, table: str) -> None:
    """Without the copy of that time which an earlier turn has left."""
    for replay in past.path.glob("generations/replay-*"):
        shutil.rmtree(replay)
    past.trace(table)


def questions(folder: Path, models: int, limit: float) -> dict[str, float]:
    """On a store of two builds."""
    store, last, run = kg.open(folder), dbt_project.table(models - 2), invocation(1)

    def unknown() -> None:
        assert store.depends(last, dbt_project.table(models - 1)).verdict == "unknown"

    works: dict[str, Callable[[], object]] = {
        "`trace`": lambda: store.trace(last),
        "`runs RUN`": lambda: store.runs(run),
        "`trace --run`": lambda: store.trace(last, run=run),
        "an unknown `depends`": unknown,
        "`tagged`": lambda: store.tagged("pii"),
    }
    return _medians(works, limit)


def busy(folder: Path, models: int, limit: float, build: str) -> dict[str, Any]:
    """Traces by the wall clock, before and during an ingest by another process, which is stopped at the limit."""

    def trace() -> float:
        started = time.perf_counter()
        kg.open(folder).trace(dbt_project.table(models - 2))
        return time.perf_counter() - started

    idle, during = statistics.median([trace() for _ in range(4)][1:]), []
    command = [sys.executable, "-m", "kg", "--store", str(folder), "ingest", build]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as ingest:
        (timer := threading.Timer(limit, ingest.kill)).start()
        while ingest.poll() is None:
            during.append(trace())
            time.sleep(idle)
        timer.cancel()
    assert ingest.returncode in (0, -signal.SIGKILL), "the ingest failed"
    return {"idle": idle, "median": statistics.median(during), "worst": max(during), "stopped": bool(ingest.returncode)}


def _everyday(store: Workspace, models: int, day: int) -> dict[str, Callable[[], object]]:
    """The questions and pages that do not list the history, about a dbt project that was last built on that day."""
    last, other, run = dbt_project.table(models - 2), dbt_project.table(models - 1), invocation(day)
    edge = store.trace(last, depth=1).edges[0].id
    return {
        "`trace`": lambda: store.trace(last),
        "`trace --column`": lambda: store.trace(last, column="amount"),
        "`trace --latest`": lambda: store.trace(last, latest=True),
        "`trace --run`": lambda: store.trace(last, run=run),
        "`trace --intended`": lambda: store.trace(last, intended=True),
        "`impact`": lambda: store.impact("dw.source.s0"),
        "an unknown `depends`": lambda: store.depends(last, other),
        "`tagged`": lambda: store.tagged("pii"),
        "`explain`": lambda: store.explain(edge),
        "`runs RUN`": lambda: store.runs(run),
        "`runs --last 1`": lambda: store.runs(last=1),
        "`reconcile`": lambda: store.reconcile(run),
        "`datasets`": store.datasets,
        "`gaps`": store.gaps,
        "`/`": partial(_page, store, "/"),
        "`/lineage`": partial(_page, store, "/lineage", name=last),
        "`/run`": partial(_page, store, "/run", id=run),
        "`/lineage`, of a column": partial(_page, store, "/lineage", name=last, column="id"),
        "`/depends`": partial(_page, store, "/depends", target=last, source=dbt_project.table(0)),
        "`/search`": partial(_page, store, "/search", q="m1"),
        "`/coverage`": partial(_page, store, "/coverage"),
        "`/findings`, again": partial(_page, store, "/findings"),
    }


def _troubled(folder: Path, models: int, builds: int) -> dict[tuple[str, int], Callable[[], object]]:
    """Of a project whose tests fail now and then, and of `sql_jobs`. Each has an edge of the first day alone."""
    project, long, last = Troubled(models), kg.open(folder / "troubled"), dbt_project.table(models - 2)
    mart, legacy, safe = map(sql_jobs.table, ("mart", "legacy", "safe"))
    works: dict[tuple[str, int], Callable[[], object]] = {}
    for day in range(10 * builds):
        _ingest(long, project.write(folder / "target", day))
        _ingest(long, spark_app.write(folder / "events.jsonl", sql_jobs.night(day)))
        if day + 1 in (builds, 10 * builds):
            store = kg.open(shutil.copytree(long.path, folder / f"troubled-{day}"))
            if hasattr(found := store.trace(last), "failed_checks"):  # The release has no checks, and no `at`.
                assert found.failed_checks
                assert store.depends(last, project.RETIRED).current is False
                assert store.depends(mart, legacy).verdict == "yes"
                then = spark_app.FIRST_DAY + timedelta(days=day // 2, hours=12)
                works["`trace --at` halfway", day] = partial(store.trace, last, at=then)
                works["`impact --at` halfway", day] = partial(store.impact, "dw.source.s0", at=then)
                works["`depends --at` halfway", day] = partial(store.depends, last, "dw.source.s0", at=then)
                works["`tagged --at` halfway", day] = partial(store.tagged, "pii", at=then)
                assert [flow.name for flow in store.tagged("secret").flows if flow.masked] == [safe]
            assert store.disagreements().disagreements
            works["`trace`, through gaps, failures and appends", day] = partial(store.trace, mart)
            works["`trace --column`, through the same", day] = partial(store.trace, mart, column="x")
            works["`impact`, through the same", day] = partial(store.impact, legacy)
            works["`tagged`, through the same and a tagged hash", day] = partial(store.tagged, "secret")
            works["`gaps`, with some in each run", day] = store.gaps
            works["`disagreements`, with some in each run", day] = store.disagreements
            works["`trace`, through a retired edge and failed checks", day] = partial(store.trace, last)
            works["`impact`, through a retired edge", day] = partial(store.impact, project.RETIRED)
            works["`depends`, through a retired edge", day] = partial(store.depends, last, project.RETIRED)
    return works


def _watched(folder: Path, builds: int) -> dict[tuple[str, int], Callable[[], object]]:
    """Of `sql_jobs` with their server's log, within a standing perimeter. The release has neither."""
    long, (feed, mart, safe) = kg.open(folder / "watched"), map(sql_jobs.table, ("feed", "mart", "safe"))
    works: dict[tuple[str, int], Callable[[], object]] = {}
    for day in range(10 * builds if hasattr(long, "unexplained") else 0):
        _ingest(long, spark_app.write(folder / "events.jsonl", sql_jobs.night(day)))
        _ingest(long, spark_app.write(folder / "postgresql.json", sql_jobs.log(day)), namespace=sql_jobs.NAMESPACE)
        if day + 1 in (builds, 10 * builds):
            store = kg.open(shutil.copytree(long.path, folder / f"watched-{day}"))
            store.vouch("loader", feed, agent="Data steward", reason="the nightly load")
            perimeter = store.template("perimeter", pipeline=["ledger", "safe"])
            (path := folder / "perimeter.yaml").write_text(perimeter.text, encoding="utf-8")
            _ingest(store, path)
            assert [write.account for write in store.unexplained(mart).writes] == ["analyst"]
            assert store.depends(safe, mart).verdict == "unknown"
            [covered] = store.review().coverage
            works["`trace`, below an old unexplained write", day] = partial(store.trace, mart)
            works["`reproducible`, below the same", day] = partial(store.reproducible, f"night-{day}-4")
            works["`unexplained`, beside a vouched loader", day] = store.unexplained
            works["`coverage`, of a table that reads itself", day] = partial(store.coverage, covered.perimeter)
            works["`review`, with the same and its trend", day] = store.review
            works["an unknown `depends`, beside a standing perimeter", day] = partial(store.depends, safe, mart)
    return works


def history(folder: Path, models: int, builds: int, limit: float) -> dict[str, list[float]]:
    """Each question on a history and on ten times that. A day has a dbt build, and a Spark run that pins snapshots."""
    project, application, works = Project(models), Application(tasks=5, columns=6, versions=True), {}
    long, events, times = kg.open(folder / "long"), folder / "events.jsonl", []
    first: dict[tuple[str, int], Callable[[], object]] = {}
    for day in range(10 * builds):
        _ingest(long, spark_app.write(events, application.run(day)))
        _ingest(long, project.write(folder / "target", day))
        times.append(datetime.now(UTC))
        if day + 1 == builds:
            shutil.copytree(long.path, folder / "short")
    for store, day in ((kg.open(folder / "short"), builds - 1), (long, 10 * builds - 1)):
        # An edge into the chain's first table, after all that could have carried its rows on.
        _ingest(store, spark_app.write(events, application.task(day + 1, -1, source="lake.patch")))
        end, last = spark_app.table(application.tasks), dbt_project.table(models - 2)
        asked = _everyday(store, models, day) | {
            "`trace --snapshot`": partial(store.trace, end, snapshot=str(day)),
            "`trace --snapshot` halfway": partial(store.trace, end, snapshot=str(day // 2)),
            "`impact --snapshot` halfway": partial(store.impact, spark_app.table(0), snapshot=str(day // 2)),
            "`trace`, past a late edge": partial(store.trace, end),
            "`--as-of`": partial(_first_trace, store.as_of(times[day - 1]), last),
        }
        first["`/findings`, a server's first view", day] = partial(_first_findings, store)
        works |= {(name, day): work for name, work in asked.items()}
    # The two sides of a ratio come one after the other, so that the machine's changes of speed bear on both.
    paired = dict(sorted((works | _troubled(folder, models, builds) | _watched(folder, builds)).items()))
    taken = _medians(first, limit) | _medians(paired, limit)
    stores, seconds = {builds - 1: kg.open(folder / "short"), 10 * builds - 1: long}, defaultdict(list)
    for later, (day, store) in product(range(1, _TURNS + 1), stores.items()):
        _ingest(store, project.write(folder / "target", day + later))
        seconds[day].append(_cpu_seconds(partial(_page, store, "/findings"), limit))
    taken |= {("`/findings`, first view after a commit", day): statistics.median(seconds[day]) for day in stores}
    return {name: [taken[name, builds - 1], taken[name, 10 * builds - 1]] for name, _ in taken}


def children(folder: Path, number: int, limit: float) -> list[float]:
    """One more task under an application that has so many, and under one that has ten times that."""
    application, events = Application(columns=1), folder / "events.jsonl"

    def one_more(store: Workspace, numbers: "count[int]") -> None:
        _ingest(store, spark_app.write(events, application.task(0, next(numbers))))

    works: dict[int, Callable[[], object]] = {}
    for size in (number, 10 * number):
        store = kg.open(folder / str(size))
        _ingest(store, spark_app.write(events, islice(Application(size, columns=1).run(0), 2 * size + 1)))
        works[size] = partial(one_more, store, count(size))
    return list(_medians(works, limit).values())


def spark(folder: Path, first: str, repeats: str) -> dict[str, float]:
    """What a file of repeated runs adds to a store that has the first ones."""
    store = kg.open(folder)
    _ingest(store, Path(first))
    before = megabytes_in(folder)
    seconds = _cpu_seconds(partial(_ingest, store, Path(repeats)))
    return {"seconds": seconds, "MB": megabytes_in(folder) - before}


def year(folder: Path, models: int, days: int, limit: float) -> list[dict[str, Any]]:
    """The store's size and times after the second build, a tenth of the days, and all of them.

    The questions are asked at the end, by turns, of copies that were kept at those sizes.
    """
    project, store = Project(models), kg.open(folder / "store")
    seconds: list[float] = []
    in_main_thread: list[float] = []
    stages: dict[int, dict[str, Any]] = {}
    works: dict[tuple[str, int], Callable[[], object]] = {}
    for builds in range(1, days + 1):
        target, before = project.write(folder / "target", builds - 1), time.thread_time()
        seconds.append(_cpu_seconds(partial(_ingest, store, target)))
        in_main_thread.append(time.thread_time() - before)
        print(f"build {builds}: {seconds[-1]:.2f} s, {megabytes_in(store.path):.1f} MB", file=sys.stderr, flush=True)
        if builds in (2, max(days // 10, 2), days):
            stages[builds] = {
                "builds": builds,
                "MB on disk": megabytes_in(store.path),
                "CPU s of all builds": sum(seconds),
                "CPU s of one more build": statistics.median(seconds[1:][-5:]),
                "CPU s of its main thread": statistics.median(in_main_thread[1:][-5:]),
            }
            kept = store if builds == days else kg.open(shutil.copytree(store.path, folder / f"after-{builds}"))
            asked = _everyday(kept, models, builds - 1)
            chosen = chain(islice(asked, 4), ["`tagged`", "`runs --last 1`", "`datasets`"])
            works |= {(name, builds): asked[name] for name in chosen}
    for (name, builds), taken in _medians(works, limit).items():
        stages[builds][f"CPU s of {name}"] = taken
    return list(stages.values())


if __name__ == "__main__":
    assert Path(kg.__file__).parent.parent == Path.cwd(), f"kg was imported from {kg.__file__}"
    # As the command line does.
    gc.set_threshold(1_000_000)
    measures = {measure.__name__: measure for measure in (questions, busy, history, children, spark, year)}
    print(json.dumps(measures[sys.argv[1]](Path(sys.argv[2]), *json.loads(sys.argv[3]))))
