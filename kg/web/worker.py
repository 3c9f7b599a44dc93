"""The process in which users' SPARQL runs. Oxigraph cannot stop a query, and so the process is what gets stopped.

It writes an empty line when it is ready, and reads a job from a line of JSON. It then writes a line of JSON with the
answer's status and size, and the answer.
"""

import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyoxigraph as ox
from starlette.exceptions import HTTPException

from kg.errors import KgError
from kg.exports import results
from kg.index.embedded import EmbeddedIndex
from kg.questions.sparql import QueryResult, run_query
from kg.rdf.terms import PREFIXES
from kg.sparql.protocol import Row

T = TypeVar("T")
OUT_OF_MEMORY = 3
MAX_ROWS = 1_000_000
PREVIEW = "preview"
"""In place of a media type: JSON results with only the first rows, and the number of all."""
_PREVIEW_ROWS = 200


def _json(result: QueryResult) -> str:
    return json.dumps(result.to_json(), ensure_ascii=False)


# If a client accepts several types equally, it gets the first of them.
TABLE_TYPES = {
    "application/sparql-results+json": _json,
    "application/sparql-results+xml": results.xml,
    "text/csv": results.csv,
    "text/tab-separated-values": results.tsv,
    "application/json": _json,
    "application/xml": results.xml,
}
GRAPH_TYPES = {
    "text/turtle": ox.RdfFormat.TURTLE,
    "application/n-triples": ox.RdfFormat.N_TRIPLES,
    "application/rdf+xml": ox.RdfFormat.RDF_XML,
    "application/ld+json": ox.RdfFormat.JSON_LD,
}


@dataclass(frozen=True)
class Job:
    query: str
    parameters: dict[str, str]
    table_type: str | None
    graph_type: str | None
    """The media type to use for each form of result, or None if the client accepts none that we offer."""
    compact: bool = False


class _Bounded(EmbeddedIndex):
    def select(self, query: str) -> Iterable[Row]:
        return _bounded(super().select(query))

    def construct(self, query: str) -> Iterable[ox.Triple]:
        return _bounded(super().construct(query))


def _bounded(rows: Iterable[T]) -> Iterator[T]:
    for number, row in enumerate(rows):
        if number == MAX_ROWS:
            raise HTTPException(507, f"the result has more than {MAX_ROWS:,} rows. Narrow it, or use `kg query`.")
        yield row


def _answer(job: Job, folder: Path, position: str) -> tuple[str, bytes]:
    gone = HTTPException(503, "the query's copy of the index is gone or damaged. Send the query again.")
    try:
        with closing(_Bounded(folder, read_only=True)) as store:
            if store.position() != position:
                raise gone
            # With a line end it is taken as the text of a query, and never as the path of a file of ours.
            result = run_query(store, job.query + "\n", job.parameters, compact=job.compact)
    except (OSError, RuntimeError):
        raise gone from None
    except KgError as error:
        raise HTTPException(400, str(error)) from None
    kind = job.table_type if result.triples is None else job.graph_type
    if kind is None:
        offered = ", ".join(TABLE_TYPES if result.triples is None else GRAPH_TYPES)
        raise HTTPException(406, f"this form of query is answered as one of: {offered}")
    if kind in GRAPH_TYPES:
        return kind, ox.serialize(result.triples or (), format=GRAPH_TYPES[kind], prefixes=dict(PREFIXES)) or b""
    try:
        return kind, TABLE_TYPES.get(kind, _preview)(result).encode()
    except KgError as error:
        raise HTTPException(406, str(error)) from None


def _preview(result: QueryResult) -> str:
    variables, rows = result.table
    first = QueryResult(variables, rows[:_PREVIEW_ROWS], result.boolean).to_json()
    about = {"total": len(rows), "graph": result.triples is not None, "world": result.world}
    return json.dumps(first | about | {"warnings": result.warnings})


def _resident() -> int:
    """The bytes of memory in use. Zero on Windows, which has no memory limit for that reason."""
    if sys.platform == "linux":
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 0


def _watch(limit: int, busy: threading.Event) -> None:
    server = os.getppid()
    while busy.wait() and os.getppid() == server and _resident() <= limit:
        time.sleep(0.02)
    os._exit(OUT_OF_MEMORY)


def _work(megabytes: int, seconds: float) -> None:
    busy = threading.Event()
    threading.Thread(target=_watch, args=(megabytes * 2**20, busy), daemon=True).start()
    if sys.platform != "win32":
        os.nice(5)
    while line := _next_job():
        job, folder, position = json.loads(line)
        busy.set()
        # The server enforces the time. The alarm is for a query that outlives the server and never yields the GIL.
        _set_alarm(math.ceil(seconds) + 5)
        try:
            status, (kind, body) = 200, _answer(Job(**job), Path(folder), position)
        except HTTPException as refusal:
            status, kind, body = refusal.status_code, "", refusal.detail.encode(errors="replace")
        except Exception as error:
            status, kind, body = 500, "", f"the result cannot be given: {error}".encode(errors="replace")
        _set_alarm(0)
        busy.clear()
        # Memory that a large query leaves in use would count against the next one.
        head = {"status": status, "type": kind, "size": len(body), "spent": _resident() > megabytes * 2**18}
        sys.stdout.buffer.writelines([json.dumps(head).encode(), b"\n", body])


def _next_job() -> bytes:
    sys.stdout.buffer.write(b"\n")
    sys.stdout.buffer.flush()
    return sys.stdin.buffer.readline()


def _set_alarm(seconds: int) -> None:
    if sys.platform != "win32":
        signal.alarm(seconds)


if __name__ == "__main__":
    try:
        _work(int(sys.argv[1]), float(sys.argv[2]))
    except BrokenPipeError:
        os._exit(0)
