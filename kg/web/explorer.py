"""The explorer's routes. Each view is a URL, and works without JavaScript."""

import codecs
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from kg.errors import KgError, NotFoundError
from kg.index import querylib
from kg.questions.sparql import library
from kg.rdf.terms import LIN
from kg.web import parameters
from kg.web.pages import PAGES, Download, Page
from kg.web.pages.asking import Choice, Fault, as_meant, fault_of
from kg.web.pages.replies import wants_sheet
from kg.web.queue import RequestQueue
from kg.web.rendering import Links, render
from kg.web.view import View
from kg.web.worker import PREVIEW, Job
from kg.web.workers import Workers
from kg.write.inbox import count_refused

_MEDIA_TYPES = {"csv": "text/csv", "svg": "image/svg+xml", "html": "text/html", "ttl": "text/turtle"}
_FAULTY_LINE = re.compile(r"malformed at line (\d+)")
_PARAMETER = "param_"


def _links(request: Request) -> Links:
    """Where two fields of a form have one name, the last that was filled in counts."""
    pairs = sorted(request.query_params.multi_items(), key=lambda pair: bool(pair[1]))
    return Links(request.scope["path"], parameters.spelled(dict(pairs)), request.user)


def _file(name: str, content: str | bytes) -> Response:
    kind = _MEDIA_TYPES.get(name.rpartition(".")[2], "text/plain")
    # The name can be a dataset's, so only its letters, digits and dots are kept.
    safe = re.sub(r"[^\w.-]+", "-", name)[-120:].lstrip(".-")
    spelled = f'filename="{safe}"' if safe.isascii() else f"filename*=UTF-8''{quote(safe)}"
    return Response(content, media_type=kind, headers={"Content-Disposition": f"attachment; {spelled}"})


def _ask(view: View, links: Links) -> Page | Download:
    links.given = as_meant(view.graph, links.path, links.given)
    try:
        return PAGES[links.path](view, links.given)
    except NotFoundError as error:
        began = next((time for _, time in view.session.log.ingests()), None) if view.moment else None
        return Page("error", 404, fault=fault_of(error, view.graph, links.given), began=began)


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
                page = _ask(view, links)
                frame = {"moment": view.moment, "head": view.head, "refused": count_refused(self._store)}
            if isinstance(page, Download):
                return _file(page.name, page.write())
            return HTMLResponse(render(page.template, links, **frame, **page.values), page.status)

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
        if wants_sheet(given):
            answer = await self._workers.run(Job(text, bound, "text/csv", "text/turtle"), given)
            if answer.media_type != "text/csv":
                return _file("result.ttl", answer.body)
            return _file("result.csv", codecs.BOM_UTF8 * (given["format"] == "sheet") + answer.body)
        result: Any = None
        status, fault = 200, None
        if text:
            try:
                answer = await self._workers.run(Job(text, bound, PREVIEW, PREVIEW), given)
                result = json.loads(answer.body)
            except HTTPException as error:
                status, fault = error.status_code, error.detail
        values = {"library": queries, "chosen": chosen, "text": text, "names": names, "result": result, "fault": fault}
        lines, place = re.split(r"\r?\n", text), _FAULTY_LINE.search(fault or "")
        values |= {"lines": lines, "line": min(int(place[1]), len(lines)) if place else None}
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
    fault = Fault(status, message, [Choice(suggestion, None) for suggestion in suggestions])
    page = render("error", links, moment=moment, head=None, refused=0, fault=fault, began=None)
    return HTMLResponse(page, status, headers)
