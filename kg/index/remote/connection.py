"""Single requests to a SPARQL server: the SPARQL Protocol through SPARQLWrapper, and the Graph Store Protocol."""

import urllib.request
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import cast
from urllib.parse import urlencode

import httpx
from SPARQLWrapper import INSERT, JSON, POST, SELECT, SPARQLWrapper

from kg.index.remote.address import DEFAULT, Address
from kg.index.remote.replies import Results, read_results
from kg.index.remote.transport import Transport
from kg.rdf.terms import Triple, to_ntriples

# Virtuoso compiles a statement into SQL, and refuses a long one.
TRIPLES_PER_STATEMENT = 200
# Each update is a transaction in Fuseki, which costs time and disk space however small it is.
_TRIPLES_PER_FUSEKI_STATEMENT = 1000
_TRIPLES_PER_UPLOAD = 5000
_AGENT = "lineage-kg"
_post: ContextVar[Callable[[str, bytes, Mapping[str, str]], httpx.Response]] = ContextVar("post")


class _Handler(urllib.request.BaseHandler):
    """Opens `lineagekg:URL` through the calling connection's transport, and leaves every other URL alone.

    SPARQLWrapper sends by urllib's global opener, which would follow redirects and has no deadline.
    """

    def lineagekg_open(self, request: urllib.request.Request) -> httpx.Response:
        return _post.get()(request.full_url.partition(":")[2], cast(bytes, request.data), dict(request.header_items()))

    def install(self) -> None:
        # The program may have installed an opener of its own, which must stay. urllib has no getter for it.
        opener = getattr(urllib.request, "_opener", None) or urllib.request.build_opener()
        if getattr(self, "parent", None) is not opener:
            opener.add_handler(self)
            urllib.request.install_opener(opener)


_HANDLER = _Handler()


class Connection:
    def __init__(self, address: Address, timeout: float | None = None) -> None:
        self.address = address
        self.transport = Transport(timeout)

    def query(self, text: str, graph: str) -> tuple[Results, bool]:
        """The results, and whether the server says that they reached its limit on rows."""
        url = self.address.endpoint
        reply = self._request(url, SELECT, text, None if graph == DEFAULT else graph)
        if (results := read_results(reply.content)) is None:
            problem = "sent no whole SPARQL result. It gave up on the query half way, or this is no query endpoint."
            raise self.transport.failure(url, problem)
        return results, "X-SPARQL-MaxRows" in reply.headers

    @cached_property
    def _write_urls(self) -> tuple[str, str | None]:
        """Every write comes after a query, so the server has named itself by now."""
        return self.address.write_urls(self.transport.server, self.transport.signed_in)

    @property
    def triples_per_insert(self) -> int:
        if self._write_urls[1] is not None:
            return _TRIPLES_PER_UPLOAD
        return _TRIPLES_PER_FUSEKI_STATEMENT if "Fuseki" in self.transport.server else TRIPLES_PER_STATEMENT

    def update(self, text: str) -> None:
        self._request(self._write_urls[0], INSERT, text)

    def insert(self, triples: Collection[Triple]) -> None:
        """Add triples to the graph: by the Graph Store Protocol where its URL is known."""
        url, graph = self._write_urls[1], self.address.graph
        if url is None:
            self.update(f"INSERT DATA {{ GRAPH <{graph}> {{\n{to_ntriples(triples)}}} }}")
        else:
            url += ("&" if "?" in url else "?") + urlencode({"graph": graph})
            headers = {"Content-Type": "text/turtle", "User-Agent": _AGENT}
            self._send(url, to_ntriples(triples).encode(), headers)

    def _request(self, url: str, kind: str, text: str, graph: str | None = None) -> httpx.Response:
        client = SPARQLWrapper(f"lineagekg:{url}", returnFormat=JSON, defaultGraph=graph, agent=_AGENT)
        client.setMethod(POST)
        client.setOnlyConneg(True)
        # `setQuery` would guess the kind with regular expressions, which a string in the query can mislead.
        client.queryType, client.queryString = kind, text
        _HANDLER.install()
        previous = _post.set(self._send)
        try:
            return cast(httpx.Response, client.query().response)
        finally:
            _post.reset(previous)

    def _send(self, url: str, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
        reply = self.transport.post(url, body, headers)
        # Virtuoso answers 200 with what it has found when its time runs out.
        if reply.headers.get("X-SQL-State", "00000") != "00000":
            said = self.transport.quoted(reply.headers.get("X-SQL-Message", ""), url).partition(" Activity:")[0]
            raise self.transport.failure(url, f"stopped early, so its reply is incomplete: {said}")
        return reply
