"""HTTP to a SPARQL server: authentication, a deadline, bounded retries, and errors that hold no secret."""

import base64
import math
import os
import re
import time
from email.message import Message
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import NamedTuple
from urllib import request as urllib
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qsl, urlsplit

from kg.errors import KgError, StoreError
from kg.index.remote.address import shown

PAUSES = (0.25, 1.0, 2.0)
"""Seconds before each retry. Every request that is sent can safely arrive twice."""
_TIMEOUT = 120.0
_LONGEST_PAUSE = 30
_PASSING = (429, 502, 503, 504)
_VIRTUOSO_DEADLOCK = b"Virtuoso 40001"


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes


class Transport:
    def __init__(self, timeout: float | None = None) -> None:
        self._timeout = _seconds(timeout)
        self._user, self._password, self._token = (
            os.environ.get(f"KG_SPARQL_{name}", "") for name in ("USER", "PASSWORD", "TOKEN")
        )
        self._token = self._token.strip()
        if not re.fullmatch(r"[!-~]*", self._token) or not (self._user + self._password).isprintable():
            raise KgError("KG_SPARQL_TOKEN, KG_SPARQL_USER or KG_SPARQL_PASSWORD has a character that HTTP forbids")
        self._basic = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
        self._unasked = os.environ.get("KG_SPARQL_AUTH", "").lower() == "basic"
        self._challenges: dict[str, str] = {}
        self._passwords = urllib.HTTPPasswordMgrWithDefaultRealm()
        self._digest = urllib.HTTPDigestAuthHandler(self._passwords)
        # No handler for redirects: one would turn a POST into a GET, or take credentials elsewhere.
        self._opener = urllib.OpenerDirector()
        for handler in (urllib.ProxyHandler(), urllib.HTTPHandler(), urllib.HTTPSHandler()):
            self._opener.add_handler(handler)
        self.server = ""
        """What the server last called itself."""

    @property
    def signed_in(self) -> bool:
        return bool(self._user or self._token)

    def send(self, request: urllib.Request) -> Reply:
        """A whole, successful reply. Anything else raises StoreError."""
        url, pauses = request.full_url, list(PAUSES)
        while True:
            asked = 0
            try:
                reply = self._authenticated(request)
            except (OSError, HTTPException, UnicodeError) as error:
                cause = error.reason if isinstance(error, URLError) else error
                if isinstance(cause, TimeoutError):
                    late = f"gave no whole reply within {self._timeout:g} s. KG_SPARQL_TIMEOUT allows longer."
                    raise self.failure(url, late) from None
                if not pauses or not isinstance(cause, ConnectionError | IncompleteRead):
                    raise self.failure(url, _broken(cause)) from None
            else:
                if reply.status in (200, 201, 204):
                    return reply
                if not pauses or not (reply.status in _PASSING or reply.body.startswith(_VIRTUOSO_DEADLOCK)):
                    raise self.failure(url, self._refusal(reply, url))
                after = reply.headers.get("Retry-After", "")
                asked = min(int(after), _LONGEST_PAUSE) if re.fullmatch(r"[0-9]{1,9}", after) else 0
            time.sleep(max(pauses.pop(0), asked))

    def failure(self, url: str, problem: str) -> StoreError:
        return StoreError(f"the server at {shown(url)} {problem}")

    def quoted(self, text: str, url: str) -> str:
        """The first line of what a server said. It may repeat what it was sent."""
        query = urlsplit(url).query
        keys = [value for name, value in parse_qsl(query) if name not in ("graph", "default-graph-uri")]
        for secret in (self._token, self._user and self._basic, self._password, query, *keys):
            text = text.replace(secret, "***") if secret else text
        text = re.sub(r"</?(!doctype|html|head|title|body|h\d|p|hr|br|pre|center)\b[^>]*>", " ", text, flags=re.I)
        return " ".join(text.strip().partition("\n")[0].split())[:300]

    def _authenticated(self, request: urllib.Request) -> Reply:
        reply = self._exchange(request)
        if reply.status == 401 and self._user and not self._token:
            offers = reply.headers.get_all("WWW-Authenticate", [])
            found = [m[0] for name in ("digest ", "basic") for o in offers if (m := re.search(f"(?i){name}.*", o))]
            if found:
                self._challenges[request.host] = found[0]
                return self._exchange(request)
        return reply

    def _authorization(self, request: urllib.Request) -> str | None:
        if self._token:
            return f"Bearer {self._token}"
        scheme, _, rest = self._challenges.get(request.host, "").partition(" ")
        if scheme.lower() != "digest":
            return f"Basic {self._basic}" if self._user and (scheme or self._unasked) else None
        self._passwords.add_password(None, request.full_url, self._user, self._password)
        try:
            challenge = urllib.parse_keqv_list([item for item in urllib.parse_http_list(rest) if "=" in item])
            return f"Digest {self._digest.get_authorization(request, challenge)}"
        except (ValueError, IndexError, URLError):
            raise self.failure(request.full_url, "asks for a digest authentication other than MD5 or SHA-1") from None

    def _exchange(self, request: urllib.Request) -> Reply:
        if authorization := self._authorization(request):
            request.add_unredirected_header("Authorization", authorization)
        deadline = time.monotonic() + self._timeout
        response: HTTPResponse
        with self._opener.open(request, timeout=self._timeout) as response:
            pieces = []
            # The socket's timeout alone would let a server that trickles go on for ever.
            while piece := response.read1(1 << 20):
                pieces.append(piece)
                if time.monotonic() > deadline:
                    raise TimeoutError
            if response.length:
                raise IncompleteRead(b"", response.length)
            self.server = response.headers.get("Server", "")
            return Reply(response.status, response.headers, b"".join(pieces))

    def _refusal(self, reply: Reply, url: str) -> str:
        if 300 <= reply.status < 400:
            return f"redirects (HTTP {reply.status}), and no redirect is followed. Give the final URL."
        if reply.status in (401, 403):
            advice = "Check" if self.signed_in else "Set"
            return (
                f"refused access (HTTP {reply.status}). "
                f"{advice} KG_SPARQL_USER and KG_SPARQL_PASSWORD, or KG_SPARQL_TOKEN, in the environment."
            )
        said = self.quoted(reply.body[:20_000].decode(errors="replace"), url)
        return f"answered HTTP {reply.status}{': ' if said else ''}{said}"


def _broken(cause: object) -> str:
    if isinstance(cause, IncompleteRead):
        return "broke off its reply"
    if isinstance(cause, OSError) and not isinstance(cause, HTTPError):
        return f"cannot be reached: {cause.strerror or 'it closed the connection'}"
    return "cannot be reached, or does not speak HTTP"


def _seconds(timeout: float | None) -> float:
    try:
        seconds = float(os.environ.get("KG_SPARQL_TIMEOUT") or _TIMEOUT) if timeout is None else timeout
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise KgError("a timeout, also that in KG_SPARQL_TIMEOUT, is a number of seconds from above 0 to a million")
    return seconds
