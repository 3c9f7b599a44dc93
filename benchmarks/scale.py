"""Ingests an estate's history at two sizes, one ten times the other, and prints each figure beside its baseline."""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.estate import Estate, table
from benchmarks.processes import KG, Spent, spend


def megabytes_in(folder: Path) -> float:
    """A file with several names counts once."""
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


def probe(*arguments: object) -> dict[str, Any]:
    return dict(json.loads(spend("-m", "benchmarks.probes", *arguments).output))


@dataclass(frozen=True)
class Figures:
    store: Path
    events: int
    ingest: Spent
    insert: dict[str, Any]
    streamed: dict[str, Spent]


def measure(folder: Path, days: int) -> Figures:
    store, events, graph = folder / f"store-{days}", folder / "events.jsonl", folder / "graph"
    print(f"measuring {days} days", file=sys.stderr)
    count = Estate().write(events, range(days))
    ingest = spend(*KG, "--store", store, "ingest", events)
    export = (*KG, "--store", store, "export", "-o", graph, "--format")
    streamed = {"export as N-Triples": spend(*export, "ntriples")}
    insert = probe("insert", graph)
    streamed |= {"export as Turtle": spend(*export, "turtle"), "`kg verify`": spend(*KG, "--store", store, "verify")}
    graph.unlink()
    return Figures(store, count, ingest, insert, streamed)


def start_up(folder: Path) -> dict[str, float]:
    """Medians of commands that take turns, so that a busy moment slows them all."""
    store, events = folder / "small", folder / "small.jsonl"
    Estate(depth=3, width=3).write(events, range(2))
    spend(*KG, "--store", store, "ingest", events)
    commands = {
        "import": ("-c", "import rdflib, pyshacl"),
        "help": (*KG, "--help"),
        "trace": (*KG, "--store", store, "trace", table(3, 0)),
    }
    rounds = [{name: spend(*command).seconds for name, command in commands.items()} for _ in range(9)]
    return {name: statistics.median(times[name] for times in rounds) for name in commands}


def report(small: Figures, large: Figures, trace: dict[str, Any], more: dict[str, Any], starts: dict[str, Any]) -> None:
    def row(what: str, ours: float, baseline: str, theirs: float, target: float | None, unit: str = "s") -> None:
        scale, ratio = 1000 if unit == "ms" else 1, ours / theirs
        verdict = "" if target is None else f"{target:g}, {'met' if ratio <= target else 'missed'}"
        shown = [f"{figure * scale:,.{0 if figure * scale >= 100 else 1}f} {unit}" for figure in (ours, theirs)]
        print(f"| {what} | {shown[0]} | {baseline} | {shown[1]} | {ratio:.2f} | {verdict} |")

    for name, size in (("Small", small), ("Large", large)):
        print(
            f"{name}: {size.events:,} events, {size.insert['triples']:,} triples, "
            f"ingested within {size.ingest.megabytes:,.0f} MB."
        )
    print(f"The trace has {trace['nodes']} columns and {trace['edges']} hops.\n")
    print("| measure | figure | baseline | its figure | ratio | target |\n|---|---|---|---|---|---|")
    row("ingest, small", small.ingest.seconds, "pyoxigraph's insert", small.insert["seconds"], 3)
    row("ingest, large", large.ingest.seconds, "pyoxigraph's insert", large.insert["seconds"], 3)
    row("ingest, large", large.ingest.seconds, "small", small.ingest.seconds, 12)
    row("one more event, large", more["large"], "small", more["small"], 1.5, "ms")
    row("column trace, large", trace["large"], "small", trace["small"], 1.5, "ms")
    row("column trace, small", trace["small"], "bare property path", trace["bare"], 3, "ms")
    row("`kg --help`", starts["help"], "`import rdflib, pyshacl`", starts["import"], 1, "ms")
    row("`kg trace`, tiny store", starts["trace"], "`import rdflib, pyshacl`", starts["import"], 2, "ms")
    for name, spent in large.streamed.items():
        row(f"{name}, large, peak", spent.megabytes, "small", small.streamed[name].megabytes, None, "MB")
    for name, spent in large.streamed.items():
        row(f"{name}, large", spent.seconds, "small", small.streamed[name].seconds, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=16, help="the smaller history; a day is about 60,000 triples")
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = measure(folder, days), measure(folder, 10 * days)
        trace = probe("trace", small.store, large.store)
        report(small, large, trace, probe("one-more", small.store, large.store, 10 * days), start_up(folder))


if __name__ == "__main__":
    main()
