"""The SPARQL 1.1 Protocol, read-only."""

from collections.abc import Iterable
from urllib.parse import parse_qsl

import pyoxigraph as ox
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from kg.index.remote.address import GRAPH
from kg.web.bodies import Bodies, media_type
from kg.web.parameters import strictly_spelled
from kg.web.worker import GRAPH_TYPES, TABLE_TYPES, Job
from kg.web.workers import Workers

MAX_QUERY = 2**20
_OPTIONS = ("as_of", "as-of", "no_wait", "no-wait", "compact")
_READ_ONLY = "this endpoint is read-only. Data comes in by `kg ingest` or the receiver, so that the gate sees it."
# rdflib names its default graph in each request, and a form sends an empty name.
_OUR_GRAPH = frozenset((GRAPH, "urn:x-rdflib:default", ""))
_DESCRIPTION = """
PREFIX sd: <http://www.w3.org/ns/sparql-service-description#>
PREFIX formats: <http://www.w3.org/ns/formats/>
<> a sd:Service ;
    sd:endpoint <> ;
    sd:supportedLanguage sd:SPARQL11Query ;
    sd:resultFormat formats:SPARQL_Results_JSON, formats:SPARQL_Results_XML, formats:SPARQL_Results_CSV,
        formats:SPARQL_Results_TSV, formats:Turtle, formats:N-Triples, formats:RDF_XML, formats:JSON-LD ;
    sd:defaultEntailmentRegime <http://www.w3.org/ns/entailment/Simple> ;
    sd:defaultDataset [ a sd:Dataset ; sd:defaultGraph [ a sd:Graph ] ] .
"""


def negotiate(accept: str, offered: Iterable[str]) -> str | None:
    """The type that the client likes best. The most specific range that fits a type gives its weight."""
    weights = {}
    for part in (accept.strip() or "*/*").lower().split(","):
        name, *options = (piece.strip() for piece in part.split(";"))
        try:
            weights[name] = next((float(option[2:]) for option in options if option.startswith("q=")), 1.0)
        except ValueError:
            continue

    def liking(kind: str) -> tuple[float, bool]:
        ranges = (kind, f"{kind.partition('/')[0]}/*", "*/*")
        return next((weights[name] for name in ranges if name in weights), 0.0), kind in weights

    best = max(offered, key=liking)
    return best if liking(best)[0] > 0 else None


class Endpoint:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._bodies = Bodies(MAX_QUERY, 64 * MAX_QUERY)

    async def answer(self, request: Request) -> Response:
        given = await self._parameters(request)
        accept = ",".join(request.headers.getlist("accept"))
        if "update" in given:
            raise HTTPException(403, _READ_ONLY)
        if request.method != "POST" and "query" not in given:
            return _description(request, accept)
        if len(queries := given.getlist("query")) != 1:
            raise HTTPException(400, "give exactly one query")
        # Another graph would be empty here, and an empty answer would pass for "there is none".
        if any(given.getlist("named-graph-uri")) or not _OUR_GRAPH.issuperset(given.getlist("default-graph-uri")):
            raise HTTPException(400, "all data is in the default graph: leave out the graph's name")
        job = Job(queries[0], {}, negotiate(accept, TABLE_TYPES), negotiate(accept, GRAPH_TYPES))
        options = strictly_spelled(pair for pair in given.multi_items() if pair[0] in _OPTIONS)
        answer = await self._workers.run(job, options)
        headers = {"Vary": "Accept", "Lineage-Commit": answer.commit}
        return Response(answer.body, media_type=answer.media_type, headers=headers)

    async def _parameters(self, request: Request) -> QueryParams:
        kind, pairs = media_type(request), request.query_params.multi_items()
        if request.method != "POST":
            return request.query_params
        if kind == "application/sparql-update":
            raise HTTPException(403, _READ_ONLY)
        if kind not in ("application/sparql-query", "application/x-www-form-urlencoded"):
            raise HTTPException(415, "send application/sparql-query or application/x-www-form-urlencoded")
        async with self._bodies.read(request) as body:
            try:
                text = body.decode()
                direct = kind == "application/sparql-query"
                sent = [("query", text)] if direct else parse_qsl(text, keep_blank_values=True, errors="strict")
            except ValueError:
                raise HTTPException(400, "the query is not UTF-8") from None
        return QueryParams([*pairs, *sent])


def _description(request: Request, accept: str) -> Response:
    kind = negotiate(accept, GRAPH_TYPES)
    if kind is None:
        raise HTTPException(406, f"the service is described as one of: {', '.join(GRAPH_TYPES)}")
    triples = ox.parse(_DESCRIPTION, ox.RdfFormat.TURTLE, base_iri=str(request.url.replace(query="")))
    return Response(ox.serialize(triples, format=GRAPH_TYPES[kind]), media_type=kind, headers={"Vary": "Accept"})
