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
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from kg.errors import KgError, NotFoundError, StoreError
from kg.model.actors import Role
from kg.web import api, deciding, deriver
from kg.web.access import WRITE_PATHS, Guard
from kg.web.callers import Callers
from kg.web.endpoint import Endpoint
from kg.web.explorer import Explorer, error_page
from kg.web.feeds import Feeds
from kg.web.health import Health
from kg.web.metrics import Metrics
from kg.web.queue import RequestQueue
from kg.web.receiver import GroupCommit, Receiver
from kg.web.rendering import STATIC
from kg.web.review import ReviewPages
from kg.web.rules import ANYONE, NotAllowedError, Rule, all_ruled, allow
from kg.web.settings import Settings
from kg.web.signin import SignIn
from kg.web.workers import Workers

_FOR_PROGRAMS = ("/api/", "/sparql", "/healthz", "/metrics")


def create_app(store: Path, settings: Settings) -> ASGIApp:
    """The store must exist."""
    commits, workers, queue = GroupCommit(store, settings.backlog), Workers(store, settings), RequestQueue()
    metrics = Metrics(store, queue)
    receiver, health = Receiver(commits, metrics), Health(store, commits, settings.stall_seconds)
    callers = Callers(store, settings)
    sign_in, feeds = SignIn(callers), Feeds(store, callers, queue, metrics)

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
            await feeds.close()
            await workers.close()
            commits.close()
            callers.close()

    single, batch = WRITE_PATHS
    routes = [
        *allow(
            Role.PRODUCER,
            Route(single, receiver.single, methods=["POST"]),
            Route(batch, receiver.batch, methods=["POST"]),
            *feeds.routes(),
        ),
        *allow(Role.STEWARD, *deciding.routes(store, queue)),
        *ReviewPages(store, queue).routes(),
        *allow(
            Role.READER,
            Route("/api/v1/{command}", partial(api.answer, store, queue)),
            Route("/metrics", metrics.answer),
            Route("/sparql", Endpoint(workers).answer, methods=["GET", "POST"]),
            *Explorer(store, queue, workers).routes(),
        ),
        *allow(
            ANYONE,
            Route("/healthz", health.answer),
            Mount("/static", StaticFiles(directory=STATIC)),
            *sign_in.routes(),
        ),
    ]
    handlers = dict.fromkeys((HTTPException, KgError, Exception), partial(_failure, sign_in))
    app = Starlette(routes=all_ruled(routes), lifespan=lifespan, exception_handlers=handlers)
    # OpenLineage's client takes a redirect for a delivery, and the event is lost.
    app.router.redirect_slashes = False
    app.router.default = Rule(app.router.not_found, Role.READER)
    return Guard(app, settings, callers, metrics)


async def _failure(sign_in: SignIn, request: Request, error: Exception) -> Response:
    for_programs = request.scope["path"].startswith(_FOR_PROGRAMS)
    if isinstance(error, NotAllowedError):
        return sign_in.refusal(request, error, for_programs=for_programs)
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
    if for_programs:
        return JSONResponse(
            {"error": message, **({"suggestions": suggestions} if suggestions else {})}, status, headers
        )
    return error_page(request, status, message, suggestions, headers)
