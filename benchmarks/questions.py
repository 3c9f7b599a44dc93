"""Everyday questions about a wide dbt project, each beside a plain trace. Exits 1 if one takes over thrice as long."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import kg
from benchmarks.dbt_scale import write_project

_BUILDS, _TURNS, _TARGET = 2, 3, 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="?", type=int, default=1000)
    models = parser.parse_args().models
    with tempfile.TemporaryDirectory() as scratch:
        store = kg.open(Path(scratch, "store"))
        for day in range(1, _BUILDS + 1):
            (target := Path(scratch, str(day))).mkdir()
            write_project(target, models, width=30, layers=10, day=day)
            assert not store.ingest(target).rejected
        last, other, run = f"dw.model.m{models - 2}", f"dw.model.m{models - 1}", f"build-{_BUILDS}"
        print(f"The plain trace has {len(store.trace(last).edges)} edges.\n")
        assert store.depends(last, other).verdict == "unknown"
        questions: dict[str, Callable[[], object]] = {
            "`trace`": lambda: store.trace(last),
            "`runs RUN`": lambda: store.runs(run),
            "`trace --run`": lambda: store.trace(last, run=run),
            "an unknown `depends`": lambda: store.depends(last, other),
            "`tagged`": lambda: store.tagged("pii"),
        }
        turns = [[_cpu_seconds(ask) for ask in questions.values()] for _ in range(_TURNS)]
    seconds = [statistics.median(times) for times in zip(*turns, strict=True)]
    print("| question | CPU s | times a plain trace |\n|---|---|---|")
    for name, taken in zip(questions, seconds, strict=True):
        print(f"| {name} | {taken:.2f} | {taken / seconds[0]:.1f} |")
    return int(max(seconds) > _TARGET * seconds[0])


def _cpu_seconds(ask: Callable[[], object]) -> float:
    started = time.process_time()
    ask()
    return time.process_time() - started


if __name__ == "__main__":
    sys.exit(main())
