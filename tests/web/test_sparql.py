"""The SPARQL 1.1 Protocol: read-only, negotiated, and within limits."""

import io
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result
from SPARQLWrapper import GET, JSON, POST, POSTDIRECTLY, URLENCODED, XML, SPARQLWrapper

from kg.model.times import format_time, now
from tests.exchange.mocks import Mock
from tests.support import event
from tests.web.support import PATIENCE, serving, until

LIN = rdflib.Namespace("urn:lineage-kg:ns#")
NAMES = """PREFIX lin: <urn:lineage-kg:ns#>
SELECT ?name { ?d a lin:DatasetReference ; lin:name ?name FILTER STRSTARTS(?name, "raw.") } ORDER BY ?name"""
EXPECTED = ["raw.orders", "raw.rates"]
BOUNDARIES = "CONSTRUCT WHERE { ?b a lin:BoundaryNode }"
_DIGITS = " ".join(f"VALUES ?v{n} {{ 0 1 2 3 4 5 6 7 8 9 }}" for n in range(12))
RUNAWAY = f"SELECT (COUNT(*) AS ?n) {{ {_DIGITS} }}"
_DOUBLINGS = " ".join(f"BIND (CONCAT(?s{n}, ?s{n}) AS ?s{n + 1})" for n in range(9))
GREEDY = f'SELECT ?big {{ {_DIGITS} BIND ("{"x" * 200}" AS ?s0) {_DOUBLINGS} BIND (CONCAT(?s9, STRUUID()) AS ?big) }}'


@pytest.mark.parametrize(("method", "way"), [(GET, URLENCODED), (POST, URLENCODED), (POST, POSTDIRECTLY)])
def test_sparqlwrapper_queries_it(site, method, way):
    client = SPARQLWrapper(f"{site.url}/sparql", returnFormat=JSON)
    client.setMethod(method)
    client.setRequestMethod(way)
    client.setQuery(NAMES)
    assert [row["name"]["value"] for row in client.queryAndConvert()["results"]["bindings"]] == EXPECTED
    client.setReturnFormat(XML)
    assert [node.firstChild.data for node in client.queryAndConvert().getElementsByTagName("literal")] == EXPECTED


def test_it_asks_the_full_form_unless_told_otherwise(site):
    asked = {"query": "ASK { ?group a lin:AssertionGroup }"}
    replies = (httpx.get(f"{site.url}/sparql", params=asked | more, timeout=PATIENCE) for more in ({}, {"compact": ""}))
    assert [reply.json()["boolean"] for reply in replies] == [False, True]


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
def test_rdflibs_sparqlstore_queries_it(site, method):
    graph = rdflib.Graph(SPARQLStore(f"{site.url}/sparql", method=method), rdflib.graph.DATASET_DEFAULT_GRAPH_ID)
    assert [str(row.name) for row in graph.query(NAMES)] == EXPECTED
    assert len(list(graph.subjects(rdflib.RDF.type, LIN.BoundaryNode))) == 2


def test_an_rdflib_graph_with_no_name_queries_it(site):
    graph = rdflib.Graph("SPARQLStore")
    graph.open(f"{site.url}/sparql")
    assert [str(row.name) for row in graph.query(NAMES)] == EXPECTED


@pytest.mark.parametrize(
    ("accept", "kind", "parser"),
    [
        ("*/*", "application/sparql-results+json", "json"),
        ("application/sparql-results+xml, */*;q=0.1", "application/sparql-results+xml", "xml"),
        ("text/csv;q=0.2, text/tab-separated-values;q=0.9", "text/tab-separated-values", "tsv"),
        ("text/*, text/tab-separated-values;q=0", "text/csv", "csv"),
    ],
)
def test_a_table_comes_in_the_format_that_the_client_likes_best(site, accept, kind, parser):
    reply = site.sparql(NAMES, accept)
    assert reply.headers["Content-Type"].partition(";")[0] == kind
    assert [str(row[0]) for row in Result.parse(io.BytesIO(reply.content), format=parser)] == EXPECTED


@pytest.mark.parametrize("kind", ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"])
def test_a_graph_and_the_service_description_come_in_each_rdf_format(site, kind):
    assert len(rdflib.Graph().parse(data=site.sparql(BOUNDARIES, kind).text, format=kind)) == 2
    described = rdflib.Graph().parse(data=site.http.get("/sparql", headers={"Accept": kind}).text, format=kind)
    endpoint = rdflib.URIRef("http://www.w3.org/ns/sparql-service-description#endpoint")
    assert [str(url) for url in described.objects(None, endpoint)] == [f"{site.url}/sparql"]


def test_a_request_that_cannot_be_answered_as_asked_gets_an_error(site):
    plain = {"Content-Type": "application/sparql-query"}
    replies = [
        (406, site.sparql(NAMES, "text/turtle")),
        (406, site.sparql(BOUNDARIES, "text/csv")),
        (400, site.sparql("SELECT nonsense")),
        (400, site.sparql("")),
        (400, site.sparql([NAMES, NAMES])),
        (400, site.sparql("queries/upstream.rq")),
        (400, site.sparql(NAMES, **{"default-graph-uri": "urn:other"})),
        (400, site.sparql(NAMES, as_of="lately")),
        (400, site.sparql(NAMES, as_of="")),
        (400, site.http.post("/sparql", content=b"\xff", headers=plain)),
        (413, site.http.post("/sparql", content=b" " * (2**20 + 1), headers=plain)),
        (415, site.http.post("/sparql", json={"query": NAMES})),
        (405, site.http.put("/sparql")),
    ]
    assert [reply.status_code for _, reply in replies] == [status for status, _ in replies]


def test_updates_service_load_and_from_are_refused_and_reach_nothing(site):
    with Mock() as other:
        updates = ["INSERT DATA { <urn:x> <urn:x> <urn:x> }", "DROP ALL", f"LOAD <{other.url}/data>"]
        queries = [
            f"SELECT * {{ SERVICE <{other.url}> {{ ?s ?p ?o }} }}",
            f"ASK {{ sErViCe SILENT <{other.url}> {{ ?s ?p ?o }} }}",
            f"ASK {{ \\u0053ERVICE <{other.url}> {{ ?s ?p ?o }} }}",
            f"SELECT * FROM <{other.url}> {{ ?s ?p ?o }}",
        ]
        assert {site.sparql(text).status_code for text in updates + queries} == {400}
        for text in updates:
            direct = site.http.post("/sparql", content=text, headers={"Content-Type": "application/sparql-update"})
            assert (direct.status_code, site.http.post("/sparql", data={"update": text}).status_code) == (403, 403)
    assert other.asked == []
    assert site.sparql("ASK { ?s ?p ?o FILTER NOT EXISTS { <urn:x> ?q ?r } }").json()["boolean"] is True


def test_a_runaway_query_is_stopped_and_the_next_is_answered(store):
    with serving(store, "--query-seconds", "1") as server:
        reply = server.sparql(RUNAWAY)
        assert (reply.status_code, "time limit of 1 seconds" in reply.json()["error"]) == (504, True)
        assert server.sparql("ASK {}").json()["boolean"] is True


@pytest.mark.slow
def test_other_requests_go_on_beside_a_query_that_runs_and_one_that_takes_too_much_memory(store):
    options = ("--query-seconds", str(PATIENCE), "--query-megabytes", "160")
    with ThreadPoolExecutor(1) as pool, serving(store, *options) as server:
        runaway = pool.submit(httpx.post, f"{server.url}/sparql", data={"query": RUNAWAY}, timeout=PATIENCE)
        until(lambda: list(store.path.glob("generations/*/position")))
        greedy = server.sparql(GREEDY)
        assert (greedy.status_code, "memory limit" in greedy.json()["error"]) == (507, True)
        assert server.sparql("ASK " + "{" * 50_000 + "}" * 50_000).status_code in (400, 500, 507)
        server.send(event("COMPLETE", "r", 0, ["a"], ["b"]))
        assert len(server.ask("edges")["edges"]) == 1
        assert server.sparql('ASK { ?d lin:name "b" }').json()["boolean"] is True
        assert not runaway.done()
    assert runaway.result().status_code == 503


def test_a_query_sees_each_acknowledged_event_the_past_and_nothing_that_was_erased(store):
    def knows(name, **more):
        return server.sparql(f'ASK {{ ?x ?p "{name}" }}', **more).json()["boolean"]

    def copies():
        return list(store.path.glob("generations/*"))

    version = {"version": {"datasetVersion": "private-pin"}}
    with serving(store) as server:
        server.send(event("COMPLETE", "first", 0, [{"namespace": "db", "name": "a", "facets": version}], ["b"]))
        assert (knows("private-pin"), knows("later")) == (True, False)
        moment, [edge] = format_time(now()), store.edges().edges
        server.send(event("COMPLETE", "second", 1, ["b"], ["later"]))
        assert (knows("later"), knows("later", as_of=moment), knows("b", as_of=moment)) == (True, False, True)
        before = copies()
        assert server.sparql("ASK {}", no_wait="true").headers["lineage-commit"] == store.history().head
        assert server.ask("edges", no_wait="true")["commit"] == store.history().head

        store.tombstone(edge.id, agent="Counsel", reason="on request")
        assert (len(copies()), set(copies()) & set(before)) == (1, set())
        for more in ({}, {"as_of": moment}):
            assert server.sparql(f"ASK {{ <{edge.id}> lin:captureMethod ?m }}", **more).json()["boolean"] is False
