"""The queue of requests that need the store. Its lock admits one at a time, so they wait here, not in threads."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from kg.web.bodies import overloaded

T = TypeVar("T")
_MAX_QUEUED = 64


class RequestQueue:
    def __init__(self, places: int = 1) -> None:
        self._places = asyncio.Semaphore(places)
        self._queued = 0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self._queued >= _MAX_QUEUED:
            raise overloaded("too many questions are waiting")
        self._queued += 1
        try:
            async with self._places:
                yield
        finally:
            self._queued -= 1

    async def run(self, work: Callable[[], T]) -> T:
        async with self.turn():
            return await asyncio.to_thread(work)
