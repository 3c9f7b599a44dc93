"""Every request passes here first. Other origins are turned away, and the rest get their caller: see `rules.py`."""

import logging
import re
import socket

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kg.errors import StoreError
from kg.web.callers import Callers
from kg.web.feeds import FEEDS
from kg.web.metrics import Metrics
from kg.web.settings import Settings, address_of, is_loopback

WRITE_PATHS = ("/api/v1/lineage", "/api/v1/lineage/batch")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_POLICY = (
    b"default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_FOR_BROWSERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", _POLICY),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
]


def host_names(settings: Settings) -> frozenset[str]:
    """This stops DNS rebinding: the attacking page still sends its own name as Host, and only ours are answered."""
    names = {"localhost", settings.host, *settings.allowed_hosts}
    if not is_loopback(settings.host):
        names.add(socket.gethostname())
    return frozenset(_host_name(name) or name.lower() for name in names)


def _host_name(header: str) -> str | None:
    match = _HOST.fullmatch(header.lower())
    return match and (match[1] or match[2])


def _purpose(scope: Scope) -> str:
    """A path is no label, since callers could make up any number of them."""
    path = scope["path"]
    return "events" if path.startswith(WRITE_PATHS[0]) else "feeds" if path.startswith(FEEDS) else "other"


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, callers: Callers, metrics: Metrics) -> None:
        self.app, self._callers, self._metrics = app, callers, metrics
        self._names, self._loopback = host_names(settings), is_loopback(settings.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        writes = scope["path"] in WRITE_PATHS

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A browser never shows or keeps the receiver's answer, and each header costs it time.
                message["headers"] = [*message["headers"], *(() if writes else _FOR_BROWSERS)]
                if message["status"] >= 400:
                    self._metrics.count_refusal(_purpose(scope), message["status"])
            await send(message)

        await (self._refusal(scope) or self.app)(scope, receive, send_protected)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._is_ours(_host_name(headers.get("host", ""))):
            reason = "this server does not answer to that host name. `kg serve --allow-host NAME` adds one."
            return JSONResponse({"error": reason}, 403)
        if self._is_foreign(scope, headers):
            return JSONResponse({"error": "a page from another origin may neither read nor write"}, 403)
        try:
            scope["user"] = self._callers.of(HTTPConnection(scope))
        except StoreError as error:
            logging.getLogger("kg.serve").error("%s", error)
            return JSONResponse({"error": "the store's tokens cannot be read, so nobody is let in"}, 503)
        return None

    def _is_ours(self, name: str | None) -> bool:
        if name is None or name in self._names:
            return name is not None
        return is_loopback(name) if self._loopback else address_of(name) is not None

    def _is_foreign(self, scope: Scope, headers: Headers) -> bool:
        if (origin := headers.get("origin")) is not None:
            return origin.lower().partition("://")[2] != headers["host"].lower()
        if headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
            return False
        # A link in a ticket may open a page. The page that holds the link sees nothing of it.
        return not (scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document")
