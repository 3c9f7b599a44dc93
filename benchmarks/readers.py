"""What generations cost and give: a trace beside an ingest, `--as-of` as history grows, and a small commit."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import kg
from benchmarks.estate import Estate, table
from kg.model.times import now
from kg.storage.generations import Generations
from kg.workspace import Workspace

ESTATE = Estate(depth=6, width=5)
TARGET = table(ESTATE.depth, 0)


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds by the wall clock, and of this process's CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def report(what: str, samples: list[tuple[float, float]]) -> None:
    wall, cpu = map(statistics.median, zip(*samples, strict=True))
    slowest = max(samples)[0]
    print(
        f"{what}: {wall:.0f} ms, {cpu:.0f} ms of CPU (medians of {len(samples)}; slowest {slowest:.0f} ms)", flush=True
    )


def megabytes(*folders: Path) -> float:
    """A file with several hard links counts once."""
    found = (path.stat() for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum({stat.st_ino: stat.st_size for stat in found}.values()) / 1e6


def as_history_grows(store: Workspace, events: Path, builds: int) -> None:
    for day in range(10 * builds):
        before = now()
        ESTATE.write(events, range(day, day + 1))
        store.ingest(events)
        if day + 1 in (builds, 10 * builds):
            past = store.as_of(before)
            samples = [timed(lambda past=past: past.trace(TARGET)) for _ in range(7)]  # type: ignore[misc]
            report(f"trace --as-of the build before the last, of {day + 1}", samples)
    index = store.path / "index.oxigraph"
    print(
        f"index {megabytes(index):.1f} MB; with its generations {megabytes(index, store.path / 'generations'):.1f} MB"
    )


def beside_an_ingest(store: Workspace, events: Path, days: range) -> None:
    def traces(going: Callable[[], bool]) -> Iterator[tuple[float, float]]:
        while going():
            yield timed(lambda: store.trace(TARGET))
            time.sleep(0.2)

    ESTATE.write(events, days)
    idle = [timed(lambda: store.trace(TARGET)) for _ in range(10)]
    command = [sys.executable, "-m", "kg", "ingest", str(events), "--store", str(store.path)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as ingest:
        busy = list(traces(lambda: ingest.poll() is None))
    if ingest.returncode:
        sys.exit("the ingest failed")
    report("trace, idle, before and after", idle + [timed(lambda: store.trace(TARGET)) for _ in range(10)])
    report(f"trace, during an ingest of {len(days)} builds", busy)


def small_commits(store: Workspace, events: Path) -> None:
    """Commits with and without a generation take turns, so that both meet the same load."""
    starts = (event for day in range(1000, 1010) for event in ESTATE.day(day) if not event["run"]["facets"])
    published, unpublished = [], []
    for _ in range(10):
        events.write_text(json.dumps(next(starts)))
        published.append(timed(lambda: store.ingest(events)))
        events.write_text(json.dumps(next(starts)))
        with mock.patch.object(Generations, "publish"):
            unpublished.append(timed(lambda: store.ingest(events)))
        store.runs(last=1)
    report("ingest of one event", published)
    report("the same, publishing no generation", unpublished)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=3, help="the short history; the long one has ten times as many")
    builds = parser.parse_args().builds
    with tempfile.TemporaryDirectory() as name:
        store, events = kg.open(Path(name, "store")), Path(name, "events.jsonl")
        as_history_grows(store, events, builds)
        small_commits(store, events)
        beside_an_ingest(store, events, range(10 * builds, 30 * builds))


if __name__ == "__main__":
    main()
