"""What repeated work costs, and whether questions follow the history, each beside the first release or a peer."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import rentgen, spark_app
from benchmarks.dbt_project import Project
from benchmarks.scale import KG, ROOT, megabytes_in, spend

RELEASE = "01e72cf"
ROWS = ("first", "repeat", "spark", "questions", "history", "children", "busy", "year")
_WARM_UP_RUNS = 3
_OWN = "disk without generations"


def _shown(figure: float, unit: str = "") -> str:
    if not math.isfinite(figure):
        return "over the limit" if figure == math.inf else "not measured"
    return f"{figure:,.{0 if abs(figure) >= 100 else 1 if abs(figure) >= 10 else 2}f} {unit}".strip()


def row(what: str, unit: str, ours: float, beside: str, theirs: float, target: float | None, release: str = "") -> None:
    ratio = ours / theirs if math.isfinite(theirs) and theirs > 0 else math.nan
    verdict = "" if target is None else f"{target:g}, {'met' if ratio <= target else 'missed'}"
    cells = what, _shown(ours, unit), beside, _shown(theirs, unit), _shown(ratio), verdict, release
    print(f"| {' | '.join(cells)} |", flush=True)


def growth(what: str, beside: str, pairs: list[list[float]], target: float | None) -> None:
    """Each pair is a baseline and a figure, in seconds. The release's pair, if there is one, comes second."""
    (base, figure), *others = ([1000 * seconds for seconds in pair] for pair in pairs)
    release = (f"{_shown(own, 'ms')} beside {_shown(its, 'ms')}: {_shown(own / its)}" for its, own in others)
    row(what, "ms", figure, beside, base, target, *release)


class Benchmark:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self._options, self._folder, self._trees = options, folder, [ROOT]
        self._built = cache(self._build)
        if not options.no_release:
            (release := folder / RELEASE).mkdir()
            parts = ["git", "archive", RELEASE, "kg", "ontology", "shapes", "queries"]
            subprocess.run(["tar", "-x"], input=subprocess.check_output(parts, cwd=ROOT), cwd=release, check=True)
            self._trees.append(release)

    def _place(self, tree: Path, name: str) -> Path:
        (place := self._folder / ("now" if tree == ROOT else "then") / name).mkdir(parents=True, exist_ok=True)
        return place

    def _measured(self, measure: str, place: str, *arguments: object, trees: list[Path] | None = None) -> list[Any]:
        """Today's figures, and then the release's."""
        command = "-m", "benchmarks.measures", measure
        return [
            json.loads(spend(*command, self._place(tree, place), json.dumps(arguments), tree=tree).output)
            for tree in trees or self._trees
        ]

    def _build(self, day: int) -> list[tuple[float, float, float, float]]:
        """Ingests the builds up to that day.

        Gives the last one's CPU seconds, added megabytes, those outside the generations, and peak megabytes.
        """
        if day:
            self._built(day - 1)
        target, figures = Project(self._options.models).write(self._folder / "target", day), []
        for tree in self._trees:
            before = megabytes_in(store := self._place(tree, "dbt")), megabytes_in(store, generations=False)
            spent = spend(*KG, "--store", store, "ingest", target, tree=tree)
            added = megabytes_in(store) - before[0], megabytes_in(store, generations=False) - before[1]
            figures.append((spent.cpu_seconds, *added, spent.megabytes))
        return figures

    def _build_rows(self, day: int, what: str, targets: tuple[float | None, float | None]) -> None:
        ours, release, *_ = *self._built(day), (math.nan,) * 3
        for part, (aspect, unit) in enumerate([("CPU", "s"), ("disk", "MB"), (_OWN, "MB")]):
            target = None if self._options.no_release else targets[min(part, 1)]
            row(
                f"{what} of {self._options.models:,} models, {aspect}",
                unit,
                ours[part],
                "release",
                release[part],
                target,
            )

    def first(self) -> None:
        self._build_rows(0, "the first build", (1 / 2, None))
        peak, *release = (figures[3] for figures in self._built(0))
        row("the first build, peak memory", "MB", peak, "1 GB", 1024, 1, *(_shown(its, "MB") for its in release))

    def repeat(self) -> None:
        self._build_rows(1, "one more build", (1 / 8, 1 / 20))

    def spark(self) -> None:
        options, application = self._options, spark_app.Application()
        days = _WARM_UP_RUNS + max(options.tasks // application.tasks, 1)
        first, repeats = (
            spark_app.write(self._folder / name, (event for day in some for event in application.run(day)))
            for name, some in (("first.jsonl", range(_WARM_UP_RUNS)), ("repeats.jsonl", range(_WARM_UP_RUNS, days)))
        )
        tasks = (days - _WARM_UP_RUNS) * application.tasks
        ours, *release = self._measured("spark", "spark", str(first), str(repeats))
        peer = {"seconds": math.nan, "MB": math.nan}
        if options.rentgen:
            peer = rentgen.measure(options.rentgen.absolute(), options.postgres, first, repeats, days)
            assert peer["tasks"] == tasks, f"Data.Rentgen stored the lineage of {peer['tasks']} of {tasks} tasks"
        peer["own MB"] = peer["MB"]
        aspects = ("CPU", "seconds", "ms", 2), ("disk", "MB", "KB", 5), (_OWN, "own MB", "KB", 5)
        for aspect, key, unit, target in aspects:
            own, its, *then = (1000 * figures[key] / tasks for figures in (ours, peer, *release))
            what, shown = f"a repeated Spark task, {aspect}", (_shown(figure, unit) for figure in then)
            row(what, unit, own, "Data.Rentgen", its, target if options.rentgen else None, *shown)

    def questions(self) -> None:
        self._built(1)
        figures = self._measured("questions", "dbt", self._options.models, self._options.limit)
        plain, *others = figures[0]
        for name in others:
            growth(name, plain, [[taken[plain], taken[name]] for taken in figures], 3)

    def history(self) -> None:
        builds = self._options.builds
        figures = self._measured("history", "history", self._options.history_models, builds, self._options.limit)
        for name in figures[0]:
            target = 2 if name == "`--as-of`" else 1.5
            growth(f"{name}, {10 * builds} builds", f"{builds} builds", [taken[name] for taken in figures], target)

    def children(self) -> None:
        number = self._options.children
        figures = self._measured("children", "children", number, self._options.limit)
        growth(f"one more child, of {10 * number:,}", f"of {number:,}", figures, 1.5)

    def busy(self) -> None:
        self._built(1)
        target = Project(self._options.models).write(self._folder / "target", 2)
        figures = self._measured("busy", "dbt", self._options.models, self._options.limit, str(target))
        whose = [name for name, taken in zip(("ours", "the release's"), figures, strict=False) if taken["stopped"]]
        stopped = f" ({' and '.join(whose)} stopped at the limit)" if whose else ""
        for which in ("median", "worst"):
            pairs = [[taken["idle"], taken[which]] for taken in figures]
            growth(f"the {which} trace during an ingest{stopped}", "idle", pairs, 2)

    def year(self) -> None:
        options = self._options
        [stages] = self._measured("year", "year", options.year_models, options.days, options.limit, trees=[ROOT])
        print(f"\n| daily builds of {options.year_models} models |", *(f"{s['builds']} |" for s in stages))
        print("|---" * (len(stages) + 1) + "|")
        for name in list(stages[0])[1:]:
            print(f"| {name} |", *(f"{_shown(stage[name])} |" for stage in stages), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("rows", nargs="*", default=ROWS, metavar="ROW", help="which to measure")
    add("--models", type=int, default=1000, help="for first, repeat, questions and busy")
    add("--tasks", type=int, default=1000, help="for spark")
    add("--history-models", type=int, default=20, help="for history")
    add("--builds", type=int, default=4, help="for history: the shorter one, at least 2")
    add("--children", type=int, default=300, help="for children: the smaller family")
    add("--year-models", type=int, default=200, help="for year")
    add("--days", type=int, default=365, help="for year, at least 2")
    add("--limit", type=float, default=45, help="the seconds after which a question, or the ingest of busy, is stopped")
    add("--no-release", action="store_true", help="measure only today's code")
    add("--rentgen", type=Path, help="the Python of a virtual environment that has data-rentgen")
    newest = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    add("--postgres", type=Path, default=newest, help="the folder of PostgreSQL's programs")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}. The rows are {', '.join(ROWS)}")
    if (
        min(options.builds, options.days, options.models // 2, options.history_models // 2, options.year_models // 2)
        < 2
    ):
        parser.error("a history has at least 2 builds, and a project at least 4 models")
    if options.rentgen and not options.postgres:
        parser.error("--rentgen needs --postgres")
    if set(options.rows) != {"year"}:
        print("| measure | figure | beside | its figure | ratio | target | the release |" + "\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options, Path(folder).resolve())
        for name in (name for name in ROWS if name in options.rows):
            print(f"measuring {name}", file=sys.stderr)
            getattr(benchmark, name)()


if __name__ == "__main__":
    main()
