"""Measurements that `benchmarks.scale` takes in a process of their own. Each prints its figures as JSON."""

import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyoxigraph as ox

import kg
from benchmarks.estate import NAMESPACE, Estate, table
from kg.model.references import DatasetReference
from kg.questions.trace import Trace
from kg.workspace import Workspace

TOP, COLUMN = table(Estate.depth, 0), "c0"
_REPEATS = 15
_TRIPLES_A_TRANSACTION = 50_000


def _medians(**works: Callable[[int], object]) -> dict[str, Any]:
    """They take turns, so that a busy moment slows them all. The first turn warms the caches, and does not count."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for turn in range(_REPEATS + 1):
        for name, work in works.items():
            started = time.perf_counter()
            work(turn)
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def insert(ntriples: str) -> dict[str, Any]:
    """Oxigraph alone, on disk. Parsing is not counted."""
    seconds, triples = 0.0, 0
    with tempfile.TemporaryDirectory() as folder:
        store = ox.Store(folder)
        quads = ox.parse(path=ntriples, format=ox.RdfFormat.N_TRIPLES)
        while part := list(islice(quads, _TRIPLES_A_TRANSACTION)):
            started = time.perf_counter()
            store.extend(part)
            seconds += time.perf_counter() - started
            triples += len(part)
        started = time.perf_counter()
        store.flush()
        seconds += time.perf_counter() - started
        del store
    return {"seconds": seconds, "triples": triples}


def one_more(small: str, large: str, day: str) -> dict[str, Any]:
    """A task's COMPLETE with its column lineage, each in a call that opens and closes the store."""
    events = (event for event in Estate().day(int(day)) if event["eventType"] == "COMPLETE" and event["outputs"])
    with tempfile.TemporaryDirectory() as folder:
        # One from each pipeline, so that no run grows from turn to turn.
        paths = []
        for number, event in enumerate(islice(events, 0, None, Estate.width)):
            paths.append(Path(folder, f"{number}.json"))
            paths[-1].write_text(json.dumps(event), encoding="utf-8")

        def ingest(store: str, turn: int) -> None:
            assert kg.open(store).ingest(paths[turn]).accepted == 1

        return _medians(small=partial(ingest, small), large=partial(ingest, large))


def trace(small: str, large: str) -> dict[str, Any]:
    """The deepest column's trace in stores that are open, beside a property path over the same hops."""
    start = DatasetReference(NAMESPACE, TOP).at(column=COLUMN).iri
    path = f"SELECT DISTINCT ?up {{ <{start}> (^lin:hopTo/lin:hopFrom)+ ?up }}"
    # A copy, since Oxigraph cannot be opened beside a writer.
    index = ox.Store(shutil.copytree(Path(small, "index.oxigraph"), f"{small}-bare"))

    def bare(_: int) -> list[Any]:
        return list(index.query(path, prefixes={"lin": "urn:lineage-kg:ns#"}))  # type: ignore[arg-type]

    def traced(store: Workspace, _: int) -> Trace:
        return store.trace(TOP, column=COLUMN, values=True)

    with kg.open(small).held() as short, kg.open(large).held() as long:
        found = traced(short, 0)
        assert len(bare(0)) == len(found.nodes) == len(traced(long, 0).nodes), "they reach different columns"
        assert max(node.depth for node in found.nodes) == Estate.depth
        times = _medians(small=partial(traced, short), large=partial(traced, long), bare=bare)
    return times | {"nodes": len(found.nodes), "edges": len(found.edges)}


if __name__ == "__main__":
    probes: dict[str, Callable[..., dict[str, Any]]] = {"insert": insert, "one-more": one_more, "trace": trace}
    print(json.dumps(probes[sys.argv[1]](*sys.argv[2:])))
