"""Runs users' queries in worker processes. An answer is sent whole, or else it is an error."""

import asyncio
import json
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from kg.index.indexing import mark
from kg.journal.log import Position
from kg.model.edgesets import Form
from kg.questions.forms import form_for
from kg.storage.generations import pinned
from kg.web import children, parameters, worker
from kg.web.bodies import overloaded
from kg.web.queue import RequestQueue
from kg.web.settings import Settings
from kg.web.view import View

_AT_ONCE = 4
_SECONDS_TO_STOP = 5


class Answer(NamedTuple):
    media_type: str
    body: bytes
    commit: str
    """The head digest of the commit that the query saw."""


class _Source(NamedTuple):
    folder: Path
    position: Position


class Workers:
    def __init__(self, store: Path, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._queue = RequestQueue(_AT_ONCE)
        self._idle: list[Process] = []
        self._requests: set[asyncio.Task[object]] = set()

    async def close(self) -> None:
        """The server has cancelled the requests that were still running. Each gets time to send its error."""
        if self._requests:
            await asyncio.wait(self._requests, timeout=_SECONDS_TO_STOP)
        while self._idle:
            await children.kill(self._idle.pop())

    async def run(self, job: worker.Job, options: Mapping[str, str]) -> Answer:
        """`options` are the request's parameters, of which `as_of`, `no_wait` and `compact` count."""
        if request := asyncio.current_task():
            self._requests.add(request)
            request.add_done_callback(self._requests.discard)
        waits = parameters.waits(options)
        form = form_for(job.query, **parameters.read(options, (), ("compact",)))
        job = replace(job, compact=form is Form.COMPACT)
        async with self._queue.turn(waits=waits), self._source(options.get("as_of"), waits, form) as source:
            child, spent = await self._worker(), True
            try:
                status, answer, spent = await self._ask(child, job, source)
            except asyncio.CancelledError:
                raise overloaded("the server is stopping", 5) from None
            finally:
                if spent:
                    await children.kill(child)
                else:
                    self._idle.append(child)
        if status != 200:
            raise HTTPException(status, answer.body.decode(), {"Retry-After": "1"} if status == 503 else None)
        return answer

    @asynccontextmanager
    async def _source(self, as_of: str | None, waits: bool, form: Form) -> AsyncIterator[_Source]:
        """An index for a worker to open. It is pinned until the query ends, so a tombstone waits for that."""
        pins = ExitStack()

        def find() -> _Source:
            with View.of(self._store, as_of, wait=waits) as view:
                source = _Source(view.session.folder_of(view.commit, form), view.commit)
                pins.enter_context(pinned(source.folder))
            return source

        # A request that is cancelled cannot stop the thread, so the same thread lets go of the pin.
        thread = ThreadPoolExecutor(1)
        try:
            yield await asyncio.wrap_future(thread.submit(find))
        finally:
            thread.submit(pins.close)
            thread.shutdown(wait=False)

    async def _worker(self) -> Process:
        while self._idle:
            if (child := self._idle.pop()).returncode is None:
                return child
        settings = self._settings
        return await children.start(worker.__name__, str(settings.query_megabytes), str(settings.query_seconds))

    async def _ask(self, child: Process, job: worker.Job, source: _Source) -> tuple[int, Answer, bool]:
        assert child.stdin is not None
        assert child.stdout is not None
        seconds, megabytes = self._settings.query_seconds, self._settings.query_megabytes
        try:
            # The time that a process takes to start is not the query's.
            await child.stdout.readuntil()
            async with asyncio.timeout(seconds):
                child.stdin.write(json.dumps([vars(job), str(source.folder), mark(source.position)]).encode() + b"\n")
                head = json.loads(await child.stdout.readuntil())
                body = await child.stdout.readexactly(head["size"])
                return head["status"], Answer(head["type"], body, source.position.digest), head["spent"]
        except TimeoutError:
            raise HTTPException(504, f"the query was stopped at the time limit of {seconds:g} seconds") from None
        except asyncio.IncompleteReadError:
            if await child.wait() == worker.OUT_OF_MEMORY:
                raise HTTPException(507, f"the query was stopped at the memory limit of {megabytes} MB") from None
            raise HTTPException(500, "the query stopped the engine. It may be nested too deeply.") from None
