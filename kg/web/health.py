"""`/healthz`: whether the server can still take events, and derive them."""

import asyncio
import shutil
import time
from contextlib import suppress
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from kg.errors import StoreError
from kg.journal import inbox
from kg.storage import files
from kg.web.receiver import GroupCommit

_MIN_FREE_BYTES = 64 * 2**20
"""The room for one event of the largest size."""
_FAILURE_SECONDS = 60
"""A load balancer sends no events to a server that fails, so a failed write must not count for ever."""
_LOOK_SECONDS = 5


class Health:
    def __init__(self, store: Path, commits: GroupCommit, stall_seconds: float) -> None:
        self._store, self._commits, self._stall_seconds = store, commits, stall_seconds
        self._front: tuple[int | None, float] = None, time.monotonic()
        """The number of the oldest event that waits, and when it was first seen there."""

    async def watch(self) -> None:
        """Keeps an eye on the backlog, so that the first request after a stall already shows it."""
        while True:
            with suppress(StoreError):
                await asyncio.to_thread(self._look)
            await asyncio.sleep(_LOOK_SECONDS)

    def _look(self) -> tuple[range, int]:
        with inbox.opened(self._store) as received:
            waiting, refused = received.span(), received.count_refused()
        if (front := waiting.start if waiting else None) != self._front[0]:
            self._front = front, time.monotonic()
        return waiting, refused

    def answer(self, _: Request) -> Response:
        """No problem names a path, since the route needs no token."""
        problems, waiting, refused = [], range(0), 0
        try:
            if not files.exists(self._store):
                raise StoreError
            if shutil.disk_usage(self._store).free < _MIN_FREE_BYTES:
                problems.append(f"the disk is full: less than {_MIN_FREE_BYTES >> 20} MB are free")
            waiting, refused = self._look()
        except (StoreError, OSError):
            problems.append("the store's journal or inbox cannot be used")
        if (failed := self._commits.failed_at) is not None and time.monotonic() - failed < _FAILURE_SECONDS:
            problems.append("the last events could not be stored: the disk is full or failing")
        if waiting and (still := time.monotonic() - self._front[1]) > self._stall_seconds:
            problems.append(f"the backlog has not moved for {still:.0f} s")
        state = {"deriving": bool(waiting), "refused": refused, "waiting": len(waiting), "problems": problems}
        return JSONResponse({"status": "failing" if problems else "ok", **state}, 503 if problems else 200)
