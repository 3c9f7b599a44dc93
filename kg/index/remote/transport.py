"""HTTP to a SPARQL server, by httpx: credentials, a deadline, bounded retries, and errors that hold no secret."""

import base64
import math
import os
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from functools import cache, partial
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from kg.errors import KgError, StoreError
from kg.index.remote.address import shown

PAUSES = (0.25, 1.0, 2.0)
"""Seconds before each retry. Every request that is sent can safely arrive twice."""
_TIMEOUT = 120.0
_LONGEST_PAUSE = 30
_TEMPORARY = (429, 502, 503, 504)
_BAD_CHALLENGE = (KeyError, ValueError, NotImplementedError, httpx.ProtocolError)
"""What httpx raises for a digest challenge that it cannot meet."""
_VIRTUOSO_DEADLOCK = b"Virtuoso 40001"


# The system's certificates, which include an organisation's own, in place of the bundle that httpx would use.
_certificates = cache(ssl.create_default_context)


class BadRequestError(StoreError):
    """The server answered HTTP 400."""


class _Timed(httpx.SyncByteStream):
    """A body with a deadline. httpx limits only each read, so a server that trickles could go on for ever."""

    def __init__(self, body: httpx.SyncByteStream, deadline: float) -> None:
        self._body, self._deadline = body, deadline

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._body:
            if time.monotonic() > self._deadline:
                raise httpx.ReadTimeout("the deadline has passed")
            yield piece

    def close(self) -> None:
        self._body.close()


class Transport:
    def __init__(self, timeout: float | None = None) -> None:
        self._timeout = _seconds(timeout)
        self._user, self._password, self._token = (
            os.environ.get(f"KG_SPARQL_{name}", "") for name in ("USER", "PASSWORD", "TOKEN")
        )
        self._token = self._token.strip()
        if not re.fullmatch(r"[!-~]*", self._token) or not (self._user + self._password).isprintable():
            raise KgError("KG_SPARQL_TOKEN, KG_SPARQL_USER or KG_SPARQL_PASSWORD has a character that HTTP forbids")
        self._basic = httpx.BasicAuth(self._user, self._password)
        unasked = self._user and not self._token and os.environ.get("KG_SPARQL_AUTH", "").lower() == "basic"
        self._unasked = self._basic if unasked else None
        self._asked_for: dict[str, httpx.Auth] = {}
        """The authentication that each host has asked for."""
        self.server = ""
        """What the server last called itself."""

    @property
    def signed_in(self) -> bool:
        return bool(self._user or self._token)

    def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
        """A whole, successful reply. Anything else raises StoreError."""
        pauses = list(PAUSES)
        while True:
            asked = 0
            try:
                reply = self._authenticated(url, body, headers)
            except httpx.TimeoutException:
                late = f"gave no whole reply within {self._timeout:g} s. KG_SPARQL_TIMEOUT allows longer."
                raise self.failure(url, late) from None
            except (httpx.HTTPError, httpx.InvalidURL, *_BAD_CHALLENGE) as error:
                problem, may_pass = _diagnose(error)
                if not (pauses and may_pass):
                    raise self.failure(url, problem) from None
            else:
                # Fuseki sends no Server header, but numbers its replies in a header of its own.
                self.server = "Fuseki" if "Fuseki-Request-Id" in reply.headers else reply.headers.get("Server", "")
                if reply.status_code in (200, 201, 204):
                    return reply
                if not pauses or not (reply.status_code in _TEMPORARY or reply.content.startswith(_VIRTUOSO_DEADLOCK)):
                    failure = self.failure(url, self._refusal(reply, url))
                    raise BadRequestError(*failure.args) if reply.status_code == 400 else failure
                after = reply.headers.get("Retry-After", "")
                asked = min(int(after), _LONGEST_PAUSE) if re.fullmatch(r"[0-9]{1,9}", after) else 0
            time.sleep(max(pauses.pop(0), asked))

    def failure(self, url: str, problem: str) -> StoreError:
        return StoreError(f"the server at {shown(url)} {problem}")

    def quoted(self, text: str, url: str) -> str:
        """The first line of a server's message, without the secrets that it may have echoed."""
        query = urlsplit(url).query
        keys = [value for name, value in parse_qsl(query) if name not in ("graph", "default-graph-uri")]
        basic = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
        for secret in (self._token, self._user and basic, self._password, query, *keys):
            text = text.replace(secret, "***") if secret else text
        text = re.sub(r"</?(!doctype|html|head|title|body|h\d|p|hr|br|pre|center)\b[^>]*>", " ", text, flags=re.I)
        return " ".join(text.strip().partition("\n")[0].split())[:300]

    def _authenticated(self, url: str, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
        """Credentials go only to a host that has asked for them, by digest if it offers that."""
        host = urlsplit(url).netloc
        reply = self._exchange(url, body, headers, self._asked_for.get(host, self._unasked))
        if reply.status_code != 401 or self._token or not self._user:
            return reply
        offers = [offer.lower() for offer in reply.headers.get_list("WWW-Authenticate")]
        if any(offer.startswith("digest ") for offer in offers):
            self._asked_for[host] = httpx.DigestAuth(self._user, self._password)
        elif any("basic" in offer for offer in offers):
            self._asked_for[host] = self._basic
        return self._exchange(url, body, headers, self._asked_for[host]) if host in self._asked_for else reply

    def _exchange(self, url: str, body: bytes, headers: Mapping[str, str], auth: httpx.Auth | None) -> httpx.Response:
        bearer = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        with httpx.Client(
            headers={"Accept-Encoding": "identity", **bearer},
            verify=_certificates(),
            proxy=_proxy(url),
            trust_env=False,
            timeout=self._timeout,
            # A redirect would turn a POST into a GET, or take credentials elsewhere.
            follow_redirects=False,
            event_hooks={"response": [partial(_limit_time, time.monotonic() + self._timeout)]},
        ) as client:
            return client.send(client.build_request("POST", url, content=body, headers=headers), auth=auth)

    def _refusal(self, reply: httpx.Response, url: str) -> str:
        if 300 <= reply.status_code < 400:
            return f"redirects (HTTP {reply.status_code}), and no redirect is followed. Give the final URL."
        if reply.status_code in (401, 403):
            advice = "Check" if self.signed_in else "Set"
            return (
                f"refused access (HTTP {reply.status_code}). "
                f"{advice} KG_SPARQL_USER and KG_SPARQL_PASSWORD, or KG_SPARQL_TOKEN, in the environment."
            )
        said = self.quoted(reply.content[:20_000].decode(errors="replace"), url)
        return f"answered HTTP {reply.status_code}{': ' if said else ''}{said}"


def _proxy(url: str) -> str | None:
    """httpx's own reading of the environment fails on a SOCKS `all_proxy`, even for a host that needs no proxy."""
    parts = urlsplit(url)
    proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
    if proxy and "://" in proxy and not proxy.lower().startswith(("http://", "https://")):
        raise StoreError(f"{parts.scheme}_proxy must name an HTTP proxy, or no_proxy must list {parts.hostname}")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def _limit_time(deadline: float, reply: httpx.Response) -> None:
    assert isinstance(reply.stream, httpx.SyncByteStream)
    reply.stream = _Timed(reply.stream, deadline)


def _diagnose(error: BaseException) -> tuple[str, bool]:
    """What went wrong, and whether a retry may help. httpx's own message can quote the request, so it is not used."""
    if isinstance(error, httpx.RemoteProtocolError):
        return "broke off its reply, or does not speak HTTP", True
    if type(error) in _BAD_CHALLENGE:
        return "asks for a kind of digest authentication that is not supported", False
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if not isinstance(cause, OSError):
        return "cannot be reached, or does not speak HTTP", False
    return f"cannot be reached: {cause.strerror or 'it closed the connection'}", isinstance(cause, ConnectionError)


def _seconds(timeout: float | None) -> float:
    try:
        seconds = float(os.environ.get("KG_SPARQL_TIMEOUT") or _TIMEOUT) if timeout is None else timeout
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise KgError("a timeout, also that in KG_SPARQL_TIMEOUT, is a number of seconds from above 0 to a million")
    return seconds
