"""Signing in and out in a browser, and what a caller who is refused gets."""

import re
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from kg.model.actors import Role
from kg.storage.tokens import digest_of
from kg.web.bodies import Bodies
from kg.web.callers import SIGN_IN_SECONDS, Callers, cookie_name
from kg.web.forms import read_form
from kg.web.rendering import Links, render
from kg.web.rules import NotAllowedError

_OUR_PAGE = re.compile(r"/(?![/\\]|sign-)[!-~]*")
"""An address such as //elsewhere would lead off this server."""


class SignIn:
    def __init__(self, callers: Callers) -> None:
        self._callers = callers
        # Anyone may post here, so these bodies have a small room of their own.
        self._bodies = Bodies(2**20, 8 * 2**20)

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/sign-in", self._sign_in, methods=["GET", "POST"]),
            Route("/sign-out", self._sign_out, methods=["POST"]),
        ]

    async def _sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return _page(request, 200, None, request.query_params.get("next"))
        form = await read_form(request, self._bodies)
        digest = digest_of(form.text("token") or "")
        caller = self._callers.holder(digest, "cookie")
        if caller.role not in (Role.READER, Role.STEWARD):
            fault = caller.fault or "a producer's token sends lineage, and cannot sign in"
            return _page(request, 403 if caller.role else 401, fault, form.text("next"))
        self._callers.sign_out(request)
        response = RedirectResponse(_onward(form.text("next")), 303)
        # Behind a proxy for TLS, only the browser's Origin tells that the page came over HTTPS.
        secure = request.headers.get("origin", "").startswith("https:")
        cookie = self._callers.sign_in(digest)
        response.set_cookie(cookie_name(request), cookie, SIGN_IN_SECONDS, secure=secure, httponly=True, samesite="lax")
        return response

    async def _sign_out(self, request: Request) -> Response:
        self._callers.sign_out(request)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(cookie_name(request))
        return response

    def refusal(self, request: Request, error: NotAllowedError, *, for_programs: bool) -> Response:
        named, in_browser = self._callers.are_named, "text/html" in request.headers.get("accept", "")
        response: Response
        if for_programs or not (named or in_browser):
            response = JSONResponse({"error": error.detail}, error.status_code)
        else:
            here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            told = error.detail if request.user.by or request.user.fault or request.method != "GET" else None
            response = _page(request, error.status_code, told, here if request.method == "GET" else None)
        if error.status_code == 401:
            # A Basic challenge makes a browser show its own prompt, which has no sign-out, in the place of our page.
            prompts = error.needs is Role.READER and not (named and in_browser)
            for scheme in ["Basic", "Bearer"] if prompts else ["Bearer"]:
                response.headers.append("www-authenticate", f'{scheme} realm="lineage-kg"')
        return response


def _onward(address: str | None) -> str:
    return address if address and _OUR_PAGE.fullmatch(address) else "/"


def _page(request: Request, status: int, fault: str | None, onward: str | None) -> Response:
    values: Mapping[str, object] = {"fault": fault, "onward": _onward(onward), "status": status}
    return HTMLResponse(render("sign_in", Links("/", {}, request.user), **values), status)
