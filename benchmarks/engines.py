"""One measurement, in a process of its own: `python -m benchmarks.engines NAME FOLDER` prints it as JSON.

Imports are inside the functions, so that no engine is charged for another's memory.
"""

import json
import random
import resource
import sys
import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

Found = set[tuple[str, str]]
"""Focus node and rule."""
Run = Callable[[], Found]

SEED = 1
BATCHES = 20
_SH = "http://www.w3.org/ns/shacl#"


def prepare(folder: Path, size: int) -> dict[str, Any]:
    """Write the graph as a file and as a store, the shapes as one file, and the batches that come next."""
    from benchmarks.lineage import Estate
    from kg import resources
    from kg.index.embedded import EmbeddedIndex
    from kg.rdf.terms import Triple, to_ntriples

    graph: dict[Triple, None] = {}
    batches, chance = Estate(SEED).batches(), random.Random(SEED)
    while len(graph) < size:
        batch = next(batches)
        # Engines can only be seen to agree if there is something to find.
        if chance.random() < 0.2:
            del batch[chance.randrange(len(batch))]
        graph.update(dict.fromkeys(batch))
    text, store = to_ntriples(graph), EmbeddedIndex(folder / "store")
    (folder / "data.nt").write_text(text, encoding="utf-8")
    store.bulk_load(text)
    store.oxigraph.optimize()
    store.close()
    (folder / "shapes.ttl").write_bytes(b"\n".join(path.read_bytes() for path in resources.shape_files()))
    (folder / "batches.json").write_text(json.dumps(list(islice(batches, BATCHES))))
    return {"triples": len(graph)}


def kg_store(folder: Path) -> Run:
    from kg.gate.validator import Validator
    from kg.index.embedded import EmbeddedIndex

    store = EmbeddedIndex(folder / "store", read_only=True)
    return lambda: {(f.focus or "", f.rule) for f in Validator().validate_store(store).findings}


def kg_file(folder: Path) -> Run:
    from kg.gate.validator import Validator

    return lambda: {(f.focus or "", f.rule) for f in Validator().validate_files([folder / "data.nt"]).findings}


def kg_writes(folder: Path) -> Run:
    from kg.gate.validator import Validator
    from kg.index.embedded import EmbeddedIndex

    store, validator = EmbeddedIndex(folder / "store", read_only=True), Validator()
    batches = [[(s, p, o) for s, p, o in batch] for batch in json.loads((folder / "batches.json").read_text())]
    validator.check_write(store, [], [])
    return lambda: {(f.focus or "", f.rule) for b in batches for f in validator.check_write(store, b, [])}


def pyshacl_rdflib(folder: Path) -> Run:
    import rdflib

    return _pyshacl(rdflib.Graph().parse(folder / "data.nt"), folder)


def pyshacl_oxigraph(folder: Path) -> Run:
    import pyoxigraph

    store = pyoxigraph.Store()
    store.bulk_load(path=folder / "data.nt")
    return _pyshacl(store, folder)


def pyshifty(folder: Path) -> Run:
    import shifty

    return lambda: _in_report(shifty.validate(folder / "data.nt", folder / "shapes.ttl", infer=False)[1])


def shacl_rust(folder: Path) -> Run:
    from shacl_rust import validate_file

    def run() -> Found:
        report = validate_file(str(folder / "data.nt"), str(folder / "shapes.ttl"), experimental_index=True)
        return {(result["focusNode"][1:-1], _rule(result["messages"])) for result in report["results"]}

    return run


ENGINES: dict[str, Callable[[Path], Run]] = {
    "kg, on the store": kg_store,
    "kg, on the file": kg_file,
    "pySHACL on Oxigraph": pyshacl_oxigraph,
    "pySHACL on rdflib": pyshacl_rdflib,
    "pyshifty": pyshifty,
    "shacl-rust": shacl_rust,
}
WRITES = "writes"


def _pyshacl(data: Any, folder: Path) -> Run:
    import pyshacl

    return lambda: _in_report(pyshacl.validate(data, shacl_graph=str(folder / "shapes.ttl"), inference="none")[1])


def _in_report(report: Any) -> Found:
    from rdflib import Namespace

    sh = Namespace(_SH)
    results = report.objects(None, sh.result)
    return {(str(report.value(r, sh.focusNode)), _rule(report.objects(r, sh.resultMessage))) for r in results}


def _rule(messages: Iterable[object]) -> str:
    """Every message of the shapes starts with its rule's code."""
    codes = (str(message).partition(": ")[0] for message in messages)
    return next((code for code in codes if " " not in code), "")


def measure(name: str, folder: Path) -> dict[str, Any]:
    run = {**ENGINES, WRITES: kg_writes}[name](folder)
    loaded = time.process_time()
    found = run()
    total, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return {"total": total, "after_loading": total - loaded, "megabytes": megabytes, "found": sorted(found)}


if __name__ == "__main__":
    job, where = sys.argv[1], Path(sys.argv[2])
    print(json.dumps(prepare(where, int(job)) if job.isdigit() else measure(job, where)))
