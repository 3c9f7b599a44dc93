"""The server's routes, and the start and shutdown of its background work."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from kg.errors import KgError, NotFoundError, StoreError
from kg.web import api, deriver
from kg.web.access import WRITE_PATHS, Guard
from kg.web.endpoint import Endpoint
from kg.web.explorer import Explorer, error_page
from kg.web.health import Health
from kg.web.queue import RequestQueue
from kg.web.receiver import GroupCommit, Receiver
from kg.web.settings import Settings
from kg.web.workers import Workers

_FOR_PROGRAMS = ("/api/", "/sparql", "/healthz")


def create_app(store: Path, settings: Settings) -> ASGIApp:
    """The store must exist."""
    commits, workers, queue = GroupCommit(store, settings.backlog), Workers(store, settings), RequestQueue()
    receiver, health = Receiver(commits), Health(store, commits, settings.stall_seconds)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(work) for work in (deriver.supervise(store), health.watch())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task
            await workers.close()
            commits.close()

    single, batch = WRITE_PATHS
    routes = [
        Route(single, receiver.single, methods=["POST"]),
        Route(batch, receiver.batch, methods=["POST"]),
        Route("/api/v1/{command}", partial(api.answer, store, queue)),
        Route("/sparql", Endpoint(workers).answer, methods=["GET", "POST"]),
        Route("/healthz", health.answer),
        *Explorer(store, queue, workers).routes(),
    ]
    handlers = dict.fromkeys((HTTPException, KgError, Exception), _failure)
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers=handlers)
    # OpenLineage's client takes a redirect for a delivery, and the event is lost.
    app.router.redirect_slashes = False
    return Guard(app, settings)


async def _failure(request: Request, error: Exception) -> Response:
    headers: dict[str, str] = {}
    suggestions = error.suggestions if isinstance(error, NotFoundError) else ()
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, StoreError):
        status, message, headers = 503, str(error), {"Retry-After": "5"}
    elif isinstance(error, KgError):
        status = 404 if isinstance(error, NotFoundError) else 400
        message = str(error).removesuffix("".join(f"\n  {name}" for name in suggestions))
    else:
        status, message = 500, "a fault in lineage-kg stopped this request. The server's log has the details."
    if request.scope["path"].startswith(_FOR_PROGRAMS):
        return JSONResponse(
            {"error": message, **({"suggestions": suggestions} if suggestions else {})}, status, headers
        )
    return error_page(request, status, message, suggestions, headers)
