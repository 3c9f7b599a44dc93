"""Measurements that `benchmarks.scale` takes in a process of their own. Each prints its figures as JSON."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import pyoxigraph as ox

import kg
from benchmarks.estate import NAMESPACE, Estate, table
from kg.model.references import DatasetReference

TOP, COLUMN = table(Estate.depth, 0), "c0"
_REPEATS = 9
_TRIPLES_A_TRANSACTION = 50_000


def _median_seconds(work: Callable[[int], object]) -> float:
    """The first call warms the caches up, and does not count."""
    times = []
    for turn in range(_REPEATS + 1):
        started = time.perf_counter()
        work(turn)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def insert(ntriples: str) -> dict[str, Any]:
    """Oxigraph alone, on disk, in transactions about as large as our commits. Parsing is not counted."""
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


def one_more(store: str, day: str) -> dict[str, Any]:
    """A task's COMPLETE with its column lineage, each in a call that opens and closes the store."""
    events = (event for event in Estate().day(int(day)) if event["eventType"] == "COMPLETE" and event["outputs"])
    with tempfile.TemporaryDirectory() as folder:
        # One from each pipeline, so that no run grows from turn to turn.
        paths = []
        for number, event in enumerate(islice(events, 0, None, Estate.width)):
            paths.append(Path(folder, f"{number}.json"))
            paths[-1].write_text(json.dumps(event), encoding="utf-8")

        def ingest(turn: int) -> None:
            assert kg.open(store).ingest(paths[turn]).accepted == 1

        return {"seconds": _median_seconds(ingest)}


def trace(store: str) -> dict[str, Any]:
    """The deepest column's trace in a store that is open, beside a property path over the same hops."""
    start = DatasetReference(NAMESPACE, TOP).at(column=COLUMN).iri
    path = f"SELECT DISTINCT ?up {{ <{start}> (^lin:hopTo/lin:hopFrom)+ ?up }}"
    with kg.open(store).held() as held:
        traced = held.trace(TOP, column=COLUMN, values=True)
        seconds = _median_seconds(lambda _: held.trace(TOP, column=COLUMN, values=True))
    index = ox.Store.read_only(str(Path(store, "index.oxigraph")))

    def bare(_: int) -> list[Any]:
        return list(index.query(path, prefixes={"lin": "urn:lineage-kg:ns#"}))  # type: ignore[arg-type]

    assert len(bare(0)) == len(traced.nodes), "the path and the trace reach different columns"
    assert max(node.depth for node in traced.nodes) == Estate.depth
    return {"seconds": seconds, "bare": _median_seconds(bare), "nodes": len(traced.nodes), "edges": len(traced.edges)}


if __name__ == "__main__":
    probes: dict[str, Callable[..., dict[str, Any]]] = {"insert": insert, "one-more": one_more, "trace": trace}
    print(json.dumps(probes[sys.argv[1]](*sys.argv[2:])))
