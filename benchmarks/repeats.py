"""What repeated work costs, and whether questions follow the history, each beside the first release or a peer."""

import argparse
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import rentgen, spark_app
from benchmarks.dbt_project import Project
from benchmarks.processes import KG, ROOT, Turns, by_turns, spend, spending
from benchmarks.scale import megabytes_in

RELEASE = "01e72cf"
ROWS = ("first", "repeat", "spark", "questions", "history", "children", "busy", "year")
_WARM_UP_RUNS, _SPARK_TURNS, _LATER_BUILDS = 3, 5, 4
_FIRST_SHARE, _REPEAT_SHARE = 1 / 2, 1 / 8
"""The targets for a build's CPU, as shares of the release's."""
_RELEASE_TURN_SECONDS = 2
_UNSHARED = shutil.ignore_patterns("generations")
"""A copy of a generation would share no files with the index."""


class Cost(NamedTuple):
    cpu_seconds: float
    added_megabytes: float
    peak: float
    """Megabytes of memory."""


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

    def _ingesting(self, tree: Path, store: Path, days: list[int], share: float) -> Turns[Cost]:
        """The mean cost of those days' builds.

        Today's code gets turns of that `share` of the release's, so that both span about the same time.
        """
        turn, costs = _RELEASE_TURN_SECONDS * (share if tree == ROOT else 1), []
        for day in days:
            before, target = megabytes_in(store), Project(self._options.models).write(self._place(tree, "target"), day)
            spent = yield from spending(*KG, "--store", store, "ingest", target, tree=tree, turn=turn)
            costs.append(Cost(spent.cpu_seconds, megabytes_in(store) - before, spent.megabytes))
        return Cost(*map(statistics.mean, zip(*costs, strict=True)))

    def _build(self, day: int) -> list[Cost]:
        """Ingests the builds up to that day, and gives the cost of the last."""
        if day:
            self._built(day - 1)
        share = _REPEAT_SHARE if day else _FIRST_SHARE
        return by_turns(*(self._ingesting(tree, self._place(tree, "dbt"), [day], share) for tree in self._trees))

    def _build_rows(self, what: str, costs: list[Cost], targets: tuple[float, float | None]) -> None:
        ours, release, *_ = *costs, Cost(math.nan, math.nan, math.nan)
        for part, (aspect, unit) in enumerate([("CPU", "s"), ("disk", "MB")]):
            target = None if self._options.no_release else targets[part]
            row(f"{what}, {aspect}", unit, ours[part], "release", release[part], target)

    def first(self) -> None:
        ours, *release = costs = self._built(0)
        self._build_rows(f"the first build of {self._options.models:,} models", costs, (_FIRST_SHARE, None))
        row("the first build, peak memory", "MB", ours.peak, "1 GB", 1024, 1, *(_shown(c.peak, "MB") for c in release))

    def repeat(self) -> None:
        """The index merges its files in some builds and not in others, so today's code also gets a mean."""
        targets = _REPEAT_SHARE, 1 / 20
        self._build_rows("the second build", self._built(1), targets)
        stores = {
            tree: shutil.copytree(self._place(tree, "dbt"), self._place(tree, "later") / "dbt", ignore=_UNSHARED)
            for tree in self._trees
        }
        # The third build makes the copy's generation, so it is not measured.
        by_turns(self._ingesting(ROOT, stores[ROOT], [2], 1))
        later, share = list(range(3, 3 + _LATER_BUILDS)), _LATER_BUILDS * _REPEAT_SHARE
        works = (self._ingesting(tree, stores[tree], later if tree == ROOT else [2], share) for tree in stores)
        self._build_rows(f"the mean of {_LATER_BUILDS} later builds", by_turns(*works), targets)
        for store in stores.values():
            shutil.rmtree(store)

    def spark(self) -> None:
        """Today's code and the peer take turns, since a short measure is at the mercy of the machine."""
        options, application = self._options, spark_app.Application()
        days = _WARM_UP_RUNS + max(options.tasks // application.tasks, 1)
        first, repeats = (
            spark_app.write(self._folder / name, (event for day in some for event in application.run(day)))
            for name, some in (("first.jsonl", range(_WARM_UP_RUNS)), ("repeats.jsonl", range(_WARM_UP_RUNS, days)))
        )
        tasks, files = (days - _WARM_UP_RUNS) * application.tasks, (str(first), str(repeats))
        ours, peer = [], []
        for turn in range(_SPARK_TURNS):
            ours += self._measured("spark", f"spark-{turn}", *files, trees=[ROOT])
            if options.rentgen:
                peer.append(rentgen.measure(options.rentgen.absolute(), options.postgres, first, repeats, days))
                assert peer[-1]["tasks"] == tasks, f"Data.Rentgen stored {peer[-1]['tasks']} of {tasks} tasks"
        release = [self._measured("spark", "spark", *files, trees=[tree]) for tree in self._trees[1:]]
        for aspect, key, unit, target in (("CPU", "seconds", "ms", 2), ("disk", "MB", "KB", 5)):
            own, its, *then = (
                1000 * statistics.median([figures[key] for figures in turns] or [math.nan]) / tasks
                for turns in (ours, peer, *release)
            )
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
            pairs = [taken[name] for taken in figures if name in taken]
            growth(f"{name}, {10 * builds} builds", f"{builds} builds", pairs, target)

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
    add("--tasks", type=int, default=3000, help="for spark")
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
