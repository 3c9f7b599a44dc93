"""The server's end of `kg ingest --server`: it takes a feed to disk, and passes it to the feeder."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route
from typing_extensions import TypedDict

from kg.errors import KgError
from kg.model.actors import Role
from kg.web import children, parameters
from kg.web.bodies import Bodies, media_type, overloaded, read_json
from kg.web.callers import Callers
from kg.web.metrics import Metrics
from kg.web.queue import RequestQueue
from kg.web.view import View
from kg.write.names import KnownNames
from kg.write.spool import Spool

FEEDS, NAMES = "/api/v1/ingest", "/api/v1/ingest/names"
MAX_SENT = 512 * 2**20
_AT_ONCE = 32
_QUIET_SECONDS, _SENDING_SECONDS, _BEAT_SECONDS = 60, 3600, 5
_KEEPS_THE_FEEDER = 2**20
"""After a feed that is larger than this, the feeder ends, and gives its memory back."""
_ARGUMENTS = {"datasets": 0, "columns": 2, "run_ids": 1, "edge_ids": 1}


class _Question(TypedDict):
    question: Literal["datasets", "columns", "run_ids", "edge_ids"]
    arguments: list[str]


class Feeds:
    def __init__(self, store: Path, callers: Callers, queue: RequestQueue, metrics: Metrics) -> None:
        self._store, self._callers, self._queue, self._metrics = store, callers, queue, metrics
        self._feeder: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._jobs: set[asyncio.Task[None]] = set()
        self._questions = Bodies(2**20, 16 * 2**20)

    def routes(self) -> list[BaseRoute]:
        return [Route(FEEDS, self._take, methods=["POST"]), Route(NAMES, self._look_up, methods=["POST"])]

    async def close(self) -> None:
        for job in list(self._jobs):
            job.cancel()
            with suppress(asyncio.CancelledError):
                await job
        await self._end_feeder()

    async def _take(self, request: Request) -> Response:
        if media_type(request) != "application/gzip":
            raise HTTPException(415, "this takes the feed that `kg ingest --server` makes, as application/gzip")
        given = parameters.strictly_spelled(request.query_params.multi_items())
        if given.keys() - {"strict", "dry_run"} or not set(given.values()) <= {"true", "false"}:
            raise KgError("a feed's parameters are strict and dry_run, and each is true or false")
        if self._places.locked():
            raise overloaded("too many feeds are waiting", 5)
        await self._places.acquire()
        try:
            file = await _received(request)
        except BaseException:
            self._places.release()
            raise
        job = {name: given.get(name) == "true" for name in ("strict", "dry_run")} | {
            "size": file.tell(),
            "actor": request.user.actor and astuple(request.user.actor),
            "from_steward": request.user.may(Role.STEWARD) or self._callers.is_open,
        }
        lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        # The job goes on if the sender leaves.
        self._jobs.add(task := asyncio.create_task(self._run(job, file, lines)))
        task.add_done_callback(self._jobs.discard)
        return StreamingResponse(_with_beats(lines), media_type="application/x-ndjson")

    async def _run(self, job: dict[str, Any], file: IO[bytes], lines: asyncio.Queue[bytes | None]) -> None:
        try:
            async with self._turn:
                try:
                    await self._feed(job, file, lines)
                except (OSError, EOFError):
                    said = {"error": "the process that ingests it ended. A part may have landed.", "again": True}
                    lines.put_nowait(json.dumps(said).encode() + b"\n")
                    await self._end_feeder()
                if job["size"] > _KEEPS_THE_FEEDER:
                    await self._end_feeder()
        finally:
            file.close()
            lines.put_nowait(None)
            self._places.release()

    async def _feed(self, job: dict[str, Any], file: IO[bytes], lines: asyncio.Queue[bytes | None]) -> None:
        if self._feeder is None or self._feeder.returncode is not None:
            self._feeder = await children.start("kg.web.feeder", str(self._store))
        into, out = self._feeder.stdin, self._feeder.stdout
        assert into is not None
        assert out is not None
        into.write(json.dumps(job).encode() + b"\n")
        file.seek(0)
        while part := file.read(2**20):
            into.write(part)
            await into.drain()
        while (line := await _line(out)).startswith(b'{"progress"'):
            lines.put_nowait(line)
        self._metrics.count_feed(json.loads(line).get("result"), dry_run=job["dry_run"])
        lines.put_nowait(line)

    async def _end_feeder(self) -> None:
        if feeder := self._feeder:
            self._feeder = None
            await children.kill(feeder)

    async def _look_up(self, request: Request) -> Response:
        """What a lineage file may leave to the store. A producer learns only the ids of runs that it can name."""
        asked = await read_json(request, self._questions, _Question)
        question, arguments = asked["question"], asked["arguments"]
        if len(arguments) != _ARGUMENTS[question]:
            raise KgError(f"{question} takes {_ARGUMENTS[question]} arguments")
        if question != "run_ids" and not request.user.may(Role.READER):
            raise HTTPException(403, "it names datasets or edges that only a steward's token can look up")

        def answer() -> Response:
            with View.of(self._store) as view, closing(Spool()) as nothing:
                found = getattr(KnownNames(nothing, view._graph), question)(*arguments)
            return JSONResponse({"answer": [[d.namespace, d.name] for d in found] if question == "datasets" else found})

        return await self._queue.run(answer)


async def _received(request: Request) -> IO[bytes]:
    """The file has no name, so nothing of it outlives the server."""
    too_large = HTTPException(413, f"a feed is at most {MAX_SENT >> 20} MB as it is sent. Send fewer files at a time")
    if (length := request.headers.get("content-length", "")).isdecimal() and int(length) > MAX_SENT:
        raise too_large
    file, parts = TemporaryFile(), request.stream()  # noqa: SIM115
    try:
        async with asyncio.timeout(_SENDING_SECONDS):
            while (part := await asyncio.wait_for(anext(parts, None), _QUIET_SECONDS)) is not None:
                if file.tell() + len(part) > MAX_SENT:
                    raise too_large
                file.write(part)
        file.flush()
    except TimeoutError:
        raise HTTPException(408, "the feed did not arrive in time") from None
    except ClientDisconnect:
        raise HTTPException(400, "the feed is cut short") from None
    except OSError as error:
        raise overloaded(f"the feed could not be stored: {error.strerror}", 5) from None
    return file


async def _line(stream: asyncio.StreamReader) -> bytes:
    """A result with many findings is longer than the reader's buffer."""
    parts: list[bytes] = []
    while True:
        try:
            return b"".join([*parts, await stream.readuntil(b"\n")])
        except asyncio.LimitOverrunError as error:
            parts.append(await stream.readexactly(error.consumed))


async def _with_beats(lines: asyncio.Queue[bytes | None]) -> AsyncIterator[bytes]:
    """The last progress is repeated while there is nothing new, so that no proxy takes the request for dead."""
    line: bytes | None = b'{"progress": ["waiting for the store", 0, null]}\n'
    while line:
        yield line
        with suppress(TimeoutError):
            line = await asyncio.wait_for(lines.get(), _BEAT_SECONDS if line.startswith(b'{"progress"') else None)
