"""The review queue, and the page for deciding on one edge. Each is posted to at its own address."""

from collections.abc import Callable
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from kg.errors import KgError
from kg.model.actors import Role
from kg.model.grouping import grouped
from kg.presentation import review as words
from kg.web import parameters
from kg.web.acting import Outcome, act
from kg.web.forms import Form, posted
from kg.web.pages.replies import Given, paged
from kg.web.queue import RequestQueue
from kg.web.rendering import Links, render
from kg.web.rules import allow
from kg.web.view import View
from kg.write.inbox import count_refused

_ITEMS_A_PAGE = 25


def _queue(view: View, given: Given) -> dict[str, object]:
    answer = view.review(**parameters.read(given, (), ("owner", "kind")))
    part = paged(answer.items, given, size=_ITEMS_A_PAGE)
    return {"answer": answer, "part": part, "owned": grouped(part.rows, lambda item: item.owners), "words": words}


def _edge(view: View, given: Given) -> dict[str, object]:
    return {"chosen": view.explain(**parameters.read(given, ("id",)))}


_PAGES: dict[str, Callable[[View, Given], dict[str, object]]] = {"review": _queue, "decide": _edge}


class ReviewPages:
    def __init__(self, store: Path, queue: RequestQueue) -> None:
        self._store, self._queue = store, queue

    def routes(self) -> list[BaseRoute]:
        return [
            *allow(Role.READER, *(Route(f"/{name}", self._show) for name in _PAGES)),
            *allow(Role.STEWARD, *(Route(f"/{name}", posted(self._act), methods=["POST"]) for name in _PAGES)),
        ]

    async def _show(self, request: Request) -> Response:
        return await self._queue.run(lambda: self._page(request, None))

    async def _act(self, request: Request, form: Form) -> Response:
        def work() -> Response:
            if request.query_params.get("as_of") or request.query_params.get("as-of"):
                raise KgError("the past cannot be written to: leave out the as-of time")
            return self._page(request, act(request.user.acting_on(self._store), request.user.name, form))

        return await self._queue.run(work)

    def _page(self, request: Request, outcome: Outcome | None) -> Response:
        links = Links(request.scope["path"], parameters.spelled(request.query_params), request.user)
        name = links.path.removeprefix("/")
        with View.of(self._store, links.given.get("as_of")) as view:
            values = _PAGES[name](view, links.given)
            frame = {"moment": view.moment, "head": view.head, "refused": count_refused(self._store)}
        may_act = request.user.may(Role.STEWARD) and not view.moment
        page = render(name, links, **frame, **values, outcome=outcome, may_act=may_act)
        return HTMLResponse(page, 422 if outcome and outcome.is_refused else 200)
