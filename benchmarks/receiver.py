"""Sends the same events to `kg serve` and to a Starlette route that does nothing. Exits 1 if one goes missing."""

import argparse
import asyncio
import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kg.journal.inbox import INBOX
from kg.model.digests import digest_json
from kg.storage.files import JOURNAL
from kg.web import server
from kg.write.inbox import has_waiting

ROUTE = "/api/v1/lineage"
TOKEN = "benchmark"
AIRFLOW = Path(__file__).resolve().parent.parent / "examples" / "airflow" / "events.jsonl"
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LENGTH = re.compile(rb"content-length: (\d+)")
_WARM_UP = 200


class Figures(NamedTuple):
    rate: float
    p50: float
    p99: float
    """In milliseconds."""


def small_events() -> Iterator[str]:
    """Fifty jobs that run again and again. Each run reads two tables and writes one."""
    for number in range(sys.maxsize):
        job, minute = number % 50, number // 50
        for kind, second in (("START", 0), ("COMPLETE", 30)):
            event = {
                "eventType": kind,
                "eventTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_770_000_000 + 60 * minute + second)),
                "producer": "urn:lineage-kg:benchmark",
                "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json",
                "run": {"runId": str(uuid.UUID(int=number))},
                "job": {"namespace": "benchmark", "name": f"job_{job}"},
                "inputs": [{"namespace": "warehouse", "name": f"table_{job + step}"} for step in (1, 2)],
                "outputs": [{"namespace": "warehouse", "name": f"table_{job}"}],
            }
            yield json.dumps(event)


def airflow_events() -> Iterator[str]:
    """The Airflow example again and again, each time as another DAG with runs and tables of its own."""
    text = AIRFLOW.read_text(encoding="utf-8")
    for number in range(sys.maxsize):
        renamed = _UUID.sub(lambda found, n=number: f"{found[0][:-6]}{n:06x}", text)
        yield from renamed.replace("clinic", f"clinic{number}").splitlines()


WORKLOADS = {"small": small_events, "airflow": airflow_events}


def serve_nothing() -> None:
    """The yardstick: the same HTTP stack and settings, with a route that reads the body and says 200."""

    async def nothing(request: Request) -> Response:
        await request.body()
        return Response()

    listener = server.listen("127.0.0.1", 0)
    print(f"at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    server.run(Starlette(routes=[Route(ROUTE, nothing, methods=["POST"])]), listener)


@contextmanager
def running(*arguments: str) -> Iterator[int]:
    """Gives the port."""
    environment = {**os.environ, "KG_WRITE_TOKEN": TOKEN, "KG_READ_TOKEN": ""}
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            first = process.stderr.readline()
            if not (found := re.search(r"at http://127\.0\.0\.1:(\d+)", first)):
                sys.exit(f"the server did not start: {first}{process.stderr.read()}")
            yield int(found[1])
        finally:
            process.terminate()


async def send(port: int, bodies: list[bytes], clients: int) -> Figures:
    """One event a request, as OpenLineage's clients do. A client library would cost more than the server does."""
    head = (
        f"POST {ROUTE} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {TOKEN}\r\n"
        "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    ).encode()
    requests, waits = iter([head % len(body) + body for body in bodies]), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in requests:
            sent = time.perf_counter()
            writer.write(request)
            reply = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.search(reply)[1]))
            waits.append(time.perf_counter() - sent)
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"an event was not taken: {reply + body!r}")
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    rate = len(bodies) / (time.perf_counter() - start)
    cuts = statistics.quantiles(waits, n=100)
    return Figures(rate, 1000 * cuts[49], 1000 * cuts[98])


def measure(port: int, bodies: list[bytes], clients: int) -> Figures:
    asyncio.run(send(port, bodies[:_WARM_UP], clients))
    # By then the deriver has found the first events, and competes for the processor as it does in service.
    time.sleep(0.6)
    return asyncio.run(send(port, bodies[_WARM_UP:], clients))


def _kept(folder: Path) -> set[str]:
    """The digests of the events that wait in the inbox, or are in the journal."""
    digests = set()
    for name, table in ((INBOX, "waiting"), (JOURNAL, "documents")):
        with closing(sqlite3.connect(folder / name)) as database:
            digests |= {digest for (digest,) in database.execute(f"SELECT digest FROM {table}")}
    return digests


def one_round(bodies: list[bytes], clients: int, *, to_the_end: bool) -> tuple[Figures, Figures, float]:
    """The yardstick's figures, the receiver's, and the seconds from its first request until it was stopped."""
    with running("benchmarks.receiver", "--serve-nothing") as port:
        yardstick = measure(port, bodies, clients)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with running("kg", "--store", name, "serve", "--port", "0") as port:
            start = time.perf_counter()
            receiver = measure(port, bodies, clients)
            while to_the_end and has_waiting(folder):
                time.sleep(0.1)
            seconds = time.perf_counter() - start
        if lost := {digest_json(json.loads(body)) for body in bodies} - _kept(folder):
            sys.exit(f"{len(lost)} of {len(bodies)} acknowledged events were lost or refused")
    return yardstick, receiver, seconds


def compare(workload: str, events: int, clients: int, rounds: int) -> None:
    bodies = [text.encode() for text in islice(WORKLOADS[workload](), _WARM_UP + events)]
    size = statistics.mean(map(len, bodies))
    print(f"\n{events:,} {workload} events of {size:,.0f} bytes, from {clients} clients\n")
    print("| round | load | nothing: events/s | p99 ms | kg: events/s | p50 ms | p99 ms | share |")
    print("|---" * 8 + "|")
    rows, seconds = [], 0.0
    for number in range(1, rounds + 1):
        load = os.getloadavg()[0]
        yardstick, receiver, seconds = one_round(bodies, clients, to_the_end=number == rounds)
        rows.append([load, yardstick.rate, yardstick.p99, *receiver, receiver.rate / yardstick.rate])
        _print_row(number, rows[-1])
    _print_row("median", [statistics.median(column) for column in zip(*rows, strict=True)])
    print(f"\nReceived and derived, in the last round: {len(bodies) / seconds:,.0f} events/s")


def _print_row(name: object, values: list[float]) -> None:
    print("| {} | {:.1f} | {:,.0f} | {:.1f} | {:,.0f} | {:.1f} | {:.1f} | {:.2f} |".format(name, *values), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, action="append", help="default: all")
    parser.add_argument("--events", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve-nothing", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve_nothing:
        serve_nothing()
        return
    if options.events < 100 or options.clients < 1 or options.rounds < 1:
        parser.error("it takes at least 100 events, one client and one round")
    for workload in options.workload or WORKLOADS:
        compare(workload, options.events, options.clients, options.rounds)


if __name__ == "__main__":
    main()
