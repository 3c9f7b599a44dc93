"""The explorer's routes. Each view is a URL, and works without JavaScript."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from kg.errors import KgError, NotFoundError
from kg.index import querylib
from kg.questions.sparql import library
from kg.rdf.terms import LIN
from kg.web import parameters
from kg.web.pages import PAGES, Download
from kg.web.queue import RequestQueue
from kg.web.rendering import Links, render
from kg.web.view import View
from kg.web.worker import PREVIEW, Job
from kg.web.workers import Workers
from kg.write.inbox import count_refused

_MEDIA_TYPES = {"csv": "text/csv", "svg": "image/svg+xml", "html": "text/html", "ttl": "text/turtle"}
_CHOICE = re.compile(r"--(\w+) (.+)", re.DOTALL)
_PARAMETER = "param_"


def _links(request: Request) -> Links:
    return Links(request.scope["path"], parameters.spelled(request.query_params), request.user)


def _file(name: str, content: str | bytes) -> Response:
    kind = _MEDIA_TYPES.get(name.rpartition(".")[2], "text/plain")
    return Response(content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})


class Explorer:
    def __init__(self, store: Path, queue: RequestQueue, workers: Workers) -> None:
        self._store, self._queue, self._workers = store, queue, workers

    def routes(self) -> list[BaseRoute]:
        pages = [Route(path, self._page) for path in PAGES]
        return [*pages, Route("/query", self._query)]

    async def _page(self, request: Request) -> Response:
        links = _links(request)

        def answer() -> Response:
            with View.of(self._store, links.given.get("as_of"), wait=parameters.waits(links.given)) as view:
                page = PAGES[links.path](view, links.given)
                frame = {"moment": view.moment, "head": view.head, "refused": count_refused(self._store)}
            if isinstance(page, Download):
                return _file(page.name, page.write())
            return HTMLResponse(render(page.template, links, **frame, **page.values))

        return await self._queue.run(answer, waits=parameters.waits(links.given))

    async def _query(self, request: Request) -> Response:
        links, queries = _links(request), library()
        given = links.given
        chosen = next((query for query in queries if query.name == given.get("library")), None)
        if "library" in given and chosen is None:
            raise NotFoundError(f"the library has no query named {given['library']!r}")
        text = given.get("query") or (querylib.text(chosen.name) if chosen else "")
        names = chosen.parameters if chosen else ()
        bound = {name: given[_PARAMETER + name] for name in names if _PARAMETER + name in given}
        if given.get("format") == "csv":
            answer = await self._workers.run(Job(text, bound, "text/csv", "text/turtle"), given)
            return _file("result.csv" if answer.media_type == "text/csv" else "result.ttl", answer.body)
        result: Any = None
        status, fault = 200, None
        if text:
            try:
                answer = await self._workers.run(Job(text, bound, PREVIEW, PREVIEW), given)
                result = json.loads(answer.body)
            except HTTPException as error:
                status, fault = error.status_code, error.detail
        values = {"library": queries, "chosen": chosen, "text": text, "names": names, "result": result, "fault": fault}
        frame = {"moment": View(self._store).as_of(given.get("as_of")).moment, "head": None}
        page = render("query", links, **frame, refused=count_refused(self._store), lin=LIN, **values)
        return HTMLResponse(page, status)


def error_page(
    request: Request, status: int, message: str, suggestions: Sequence[str], headers: Mapping[str, str]
) -> Response:
    links, moment = _links(request), None
    if links.path not in (*PAGES, "/query"):
        # As a link, a path such as //elsewhere would lead off this server.
        links = Links("/", links.given, links.caller)
    try:
        moment = View().as_of(links.given.get("as_of")).moment
    except KgError:
        links.given = {name: value for name, value in links.given.items() if name != "as_of"}
    choices = [_choice(links, message, suggestion) for suggestion in suggestions]
    page = render("error", links, moment=moment, head=None, refused=0, status=status, message=message, choices=choices)
    return HTMLResponse(page, status, headers)


def _choice(links: Links, message: str, suggestion: str) -> tuple[str, str | None]:
    """A suggestion's text, and the same page with it in the place of the value that the message quotes."""
    quoted = [name for name, value in links.given.items() if repr(value) in message]
    if option := _CHOICE.fullmatch(suggestion):
        name = "source_namespace" if "source" in quoted and "target" not in quoted else option[1]
        return option[2], links.here(**{name: option[2]})
    return suggestion, links.here(**{quoted[0]: suggestion}) if quoted else None
