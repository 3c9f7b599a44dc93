"""Runs users' queries in worker processes. An answer is sent whole, or else it is an error."""

import asyncio
import json
from asyncio.subprocess import Process
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from kg.web import children, worker
from kg.web.bodies import overloaded
from kg.web.checkpoints import Checkpoint, Checkpoints
from kg.web.queue import RequestQueue
from kg.web.settings import Settings

_AT_ONCE = 4


class Answer(NamedTuple):
    media_type: str
    body: bytes


class Workers:
    def __init__(self, store: Path, settings: Settings) -> None:
        self._settings = settings
        self._checkpoints = Checkpoints(store)
        self._checkpoints.clear()
        self._queue = RequestQueue(_AT_ONCE)
        self._idle: list[Process] = []

    async def close(self) -> None:
        while self._idle:
            await children.kill(self._idle.pop())
        self._checkpoints.clear()

    async def run(self, job: worker.Job, as_of: str | None = None) -> Answer:
        async with self._queue.turn(), self._checkpoints.use(as_of) as checkpoint:
            child, spent = await self._worker(), True
            try:
                status, answer, spent = await self._ask(child, job, checkpoint)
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

    async def _worker(self) -> Process:
        while self._idle:
            if (child := self._idle.pop()).returncode is None:
                return child
        settings = self._settings
        return await children.start(worker.__name__, str(settings.query_megabytes), str(settings.query_seconds))

    async def _ask(self, child: Process, job: worker.Job, checkpoint: Checkpoint) -> tuple[int, Answer, bool]:
        assert child.stdin is not None
        assert child.stdout is not None
        seconds, megabytes = self._settings.query_seconds, self._settings.query_megabytes
        try:
            # The time that a process takes to start is not the query's.
            await child.stdout.readuntil()
            async with asyncio.timeout(seconds):
                child.stdin.write(json.dumps([vars(job), str(checkpoint.folder), checkpoint.position]).encode() + b"\n")
                head = json.loads(await child.stdout.readuntil())
                return head["status"], Answer(head["type"], await child.stdout.readexactly(head["size"])), head["spent"]
        except TimeoutError:
            raise HTTPException(504, f"the query was stopped at the time limit of {seconds:g} seconds") from None
        except asyncio.IncompleteReadError:
            if await child.wait() == worker.OUT_OF_MEMORY:
                raise HTTPException(507, f"the query was stopped at the memory limit of {megabytes} MB") from None
            raise HTTPException(500, "the query stopped the engine. It may be nested too deeply.") from None
