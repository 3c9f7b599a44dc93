"""Single requests to a SPARQL server: the SPARQL Protocol through SPARQLWrapper, and the Graph Store Protocol."""

from collections.abc import Collection
from functools import cached_property
from urllib.parse import urlencode
from urllib.request import Request

from SPARQLWrapper import INSERT, JSON, POST, SELECT, SPARQLWrapper

from kg.index.remote.address import DEFAULT, Address
from kg.index.remote.replies import Results, read_results
from kg.index.remote.transport import Reply, Transport
from kg.rdf.terms import Triple, to_ntriples

_AGENT = "lineage-kg"


class _Requests(SPARQLWrapper):
    """Only builds requests. SPARQLWrapper would send them through a global opener that follows redirects."""

    def build(self, kind: str, text: str) -> Request:
        # Set directly, since `setQuery` guesses the kind with regular expressions.
        self.queryType, self.queryString = kind, text
        self.setMethod(POST)
        self.setOnlyConneg(True)
        return self._createRequest()


class Connection:
    def __init__(self, address: Address, timeout: float | None = None) -> None:
        self.address = address
        self.transport = Transport(timeout)

    def query(self, text: str, graph: str) -> tuple[Results, bool]:
        """The results, and whether the server says that they reached its limit on rows."""
        url = self.address.endpoint
        requests = _Requests(url, returnFormat=JSON, defaultGraph=None if graph == DEFAULT else graph, agent=_AGENT)
        reply = self._send(requests.build(SELECT, text))
        try:
            return read_results(reply.body), "X-SPARQL-MaxRows" in reply.headers
        except ValueError:
            problem = "sent no whole SPARQL result. It gave up on the query half way, or this is no query endpoint."
            raise self.transport.failure(url, problem) from None

    @cached_property
    def _write_urls(self) -> tuple[str, str | None]:
        """Every write comes after a query, so the server has named itself by now."""
        return self.address.write_urls(self.transport.server, self.transport.signed_in)

    @property
    def has_graph_store(self) -> bool:
        return self._write_urls[1] is not None

    def update(self, text: str) -> None:
        self._send(_Requests(self._write_urls[0], agent=_AGENT).build(INSERT, text))

    def insert(self, triples: Collection[Triple]) -> None:
        """Add triples to the graph: by the Graph Store Protocol where its URL is known."""
        url, graph = self._write_urls[1], self.address.graph
        if url is None:
            self.update(f"INSERT DATA {{ GRAPH <{graph}> {{\n{to_ntriples(triples)}}} }}")
        else:
            url += ("&" if "?" in url else "?") + urlencode({"graph": graph})
            headers = {"Content-Type": "text/turtle", "User-Agent": _AGENT}
            self._send(Request(url, to_ntriples(triples).encode(), headers))

    def _send(self, request: Request) -> Reply:
        reply, url = self.transport.send(request), request.full_url
        # Virtuoso answers 200 with what it has found when its time runs out.
        if reply.headers.get("X-SQL-State", "00000") != "00000":
            said = self.transport.quoted(reply.headers.get("X-SQL-Message", ""), url).partition(" Activity:")[0]
            raise self.transport.failure(url, f"stopped early, so its reply is incomplete: {said}")
        return reply
