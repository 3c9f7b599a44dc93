"""OpenLineage's HTTP protocol. A 2xx means that the redacted event is on disk."""

import asyncio
import json
import logging
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from kg.errors import InputError
from kg.journal.documents import freeze
from kg.journal.inbox import Inbox
from kg.sources.jsonstream import MAX_SIZE, TOO_DEEP, too_deep
from kg.sources.openlineage.envelope import to_document
from kg.web.bodies import Bodies, media_type, overloaded
from kg.web.metrics import Metrics

_MAX_BATCH = 10_000
_READ_IN_PLACE = 2**16
# A form on any page can send these types without the browser asking us first.
_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data", "text/plain")
_log = logging.getLogger("kg.serve")

Frozen = tuple[str, str]


class _Read(NamedTuple):
    events: list[Frozen]
    faults: dict[int, str]
    """Keyed by the event's position in the batch."""
    warnings: list[str]


class GroupCommit:
    """Events that arrive during one fsync are written together in the next."""

    def __init__(self, folder: Path, backlog: int) -> None:
        self._inbox, self._backlog = Inbox(folder), backlog
        self._thread = ThreadPoolExecutor(1, "inbox")
        self._next: list[tuple[list[Frozen], asyncio.Future[bool | None]]] = []
        """Each future gets whether the backlog had room, or None if the write failed."""
        self._writing: asyncio.Task[None] | None = None
        self.failed_at: float | None = None
        """The monotonic time of the last write, if it failed."""

    def close(self) -> None:
        self._thread.shutdown()
        self._inbox.close()

    async def keep(self, events: list[Frozen]) -> None:
        done: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()
        self._next.append((events, done))
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_groups())
        if (stored := await done) is None:
            raise overloaded("the event could not be stored", 5)
        if not stored:
            raise overloaded(f"{self._backlog} events are waiting to be derived", 2)

    async def _write_groups(self) -> None:
        while self._next:
            group, self._next = self._next, []
            events = dict(event for part, _ in group for event in part)
            stored = None
            try:
                stored = await asyncio.wrap_future(self._thread.submit(self._inbox.add, events, self._backlog))
                self.failed_at = None
            except (sqlite3.Error, OSError, MemoryError) as error:
                self.failed_at = time.monotonic()
                _log.error("events could not be stored, and their senders were told to try again: %s", error)
            finally:
                for _, done in group:
                    if not done.cancelled():
                        done.set_result(stored)


class Receiver:
    def __init__(self, commits: GroupCommit, metrics: Metrics) -> None:
        self._commits, self._metrics = commits, metrics
        self._bodies = Bodies(MAX_SIZE, 4 * MAX_SIZE)
        # One at a time, since parsed JSON takes many times the room of its text.
        self._large = asyncio.Lock()

    async def single(self, request: Request) -> Response:
        read = await self._take(request, batch=False)
        if read.faults:
            raise HTTPException(400, f"the event cannot be read: {read.faults[0]}")
        # The protocol asks for no body, and one costs a second packet for each event.
        return JSONResponse({"status": "success", "warnings": read.warnings}) if read.warnings else Response()

    async def batch(self, request: Request) -> Response:
        read = await self._take(request, batch=True)
        good, bad = len(read.events), len(read.faults)
        answer = {
            "status": "success" if not bad else "partial_success" if good else "failure",
            "summary": {
                "received": good + bad,
                "successful": good,
                "failed": bad,
                "retriable": 0,
                "non_retriable": bad,
            },
            "failed_events": [{"index": n, "reason": why, "retriable": False} for n, why in read.faults.items()],
            "warnings": read.warnings,
        }
        return JSONResponse(answer, 400 if bad and not good else 200)

    async def _take(self, request: Request, *, batch: bool) -> _Read:
        source = f"(received over HTTP from {request.user.name})" if request.user.name else "(received over HTTP)"
        try:
            if media_type(request) in _FORM_TYPES:
                raise HTTPException(415, "send events with Content-Type: application/json")
            async with self._bodies.read(request) as body:
                if len(body) <= _READ_IN_PLACE:
                    read = _read(body, batch, source)
                else:
                    async with self._large:
                        read = await asyncio.to_thread(_read, body, batch, source)
                if read.events:
                    await self._commits.keep(read.events)
        except HTTPException as refusal:
            # Producers drop an event on a 4xx, and few of them say so. No reason quotes the event.
            if refusal.status_code < 500:
                _log.warning("a request was not taken: %s", refusal.detail)
            raise
        if read.faults:
            self._metrics.unreadable.inc(len(read.faults))
            _log.warning("%d event(s) were not taken: %s", len(read.faults), next(iter(read.faults.values())))
        return read


def _read(body: bytearray, batch: bool, source: str) -> _Read:
    value = _parse(body)
    if batch and not isinstance(value, list):
        raise HTTPException(400, "a batch is a JSON array of events")
    if batch and len(value) > _MAX_BATCH:
        raise HTTPException(413, f"a batch holds at most {_MAX_BATCH} events")
    events, faults, warnings = [], {}, []
    for number, event in enumerate(value if batch else [value]):
        try:
            if not isinstance(event, dict):
                raise InputError("it is not a JSON object. Arrays of events go to /api/v1/lineage/batch.")
            if too_deep(event):
                raise InputError(TOO_DEEP)
            document, found = to_document(event, source, None)
        except InputError as error:
            faults[number] = error.reason.removesuffix("; give one with --namespace")
        else:
            events.append((document.digest, freeze(document)))
            warnings += [finding.message for finding in found]
    return _Read(events, faults, list(dict.fromkeys(warnings)))


def _parse(body: bytearray) -> Any:
    try:
        return json.loads(body.decode("utf-8-sig"))
    except UnicodeError:
        reason = "it is not UTF-8"
    except RecursionError:
        reason = TOO_DEEP
    except json.JSONDecodeError as error:
        reason = f"the JSON is malformed at line {error.lineno}, column {error.colno}"
    except ValueError:
        reason = "it has a number with too many digits"
    raise HTTPException(400, f"the body cannot be read: {reason}")
