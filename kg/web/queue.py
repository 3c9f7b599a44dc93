"""The queue of requests that need the store. They wait here, and not in threads."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from kg.web.bodies import overloaded

T = TypeVar("T")
_MAX_QUEUED = 64


class RequestQueue:
    """Requests that do not wait for received events have places of their own, which the others cannot fill."""

    def __init__(self, places: int = 8) -> None:
        self._places = {waits: asyncio.Semaphore(places) for waits in (True, False)}
        self._threads = ThreadPoolExecutor(2 * places)
        self._queued = 0

    @asynccontextmanager
    async def turn(self, *, waits: bool = True) -> AsyncIterator[None]:
        if self._queued >= _MAX_QUEUED:
            raise overloaded("too many questions are waiting")
        self._queued += 1
        try:
            async with self._places[waits]:
                yield
        finally:
            self._queued -= 1

    async def run(self, work: Callable[[], T], *, waits: bool = True) -> T:
        async with self.turn(waits=waits):
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
