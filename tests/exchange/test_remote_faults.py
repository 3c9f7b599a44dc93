"""A server that misbehaves gives an error or the whole answer. Never a part, a traceback or a secret."""

import base64
import json
import threading
import time
import urllib.request

import pytest

from kg.errors import QueryError, StoreError
from kg.index.remote.address import Address
from kg.index.remote.connection import Connection
from kg.index.remote.paging import RemoteGraph
from kg.index.remote.replies import read_results
from kg.sparql.clauses import split
from kg.sparql.lexer import nests_exists
from tests.exchange.mocks import Answer, rows
from tests.exchange.servers import free_ports
from tests.exchange.support import triples_of
from tests.support import feed, job, stored_bytes

QUERY = "SELECT ?x { ?x ?p ?o }"


def ask(mock, timeout=None):
    store = RemoteGraph(Connection(Address(f"{mock.url}/query"), timeout))
    return [row["x"].value for row in store.select(QUERY)]


def capping(forward, cap):
    def answer(asked):
        reply = forward(asked)
        if asked.query and "results" in (document := json.loads(reply.body)):
            del document["results"]["bindings"][cap:]
            reply.body = json.dumps(document).encode()
        return reply

    return answer


def test_a_limit_on_rows_that_the_server_does_not_admit_is_paged(store, proxied, mock):
    feed(store, *(job(f"job{n}", n, [f"t{n}"], [f"t{n + 1}"]) for n in range(3)))
    proxied.publish(store)
    mock.answer = capping(mock.answer, 20)
    there = proxied.view(store)
    assert triples_of(there) == triples_of(store)
    query = "SELECT ?s ?p { ?s ?p ?o } ORDER BY DESC(?p) ?s OFFSET 3 LIMIT 50"
    assert there.query(query).rows == store.query(query).rows
    with pytest.raises(QueryError, match="put in order"):
        there.query("SELECT ?s { ?s ?p ?o } ORDER BY ?p")
    with pytest.raises(StoreError, match="other rows each time"):
        there.query("SELECT (RAND() AS ?x) { ?s ?p ?o }")


def test_pages_that_do_not_add_up_are_an_error(store, proxied, mock):
    feed(store, job("one", 0, ["a"], ["b"]))
    proxied.publish(store)
    capped = capping(mock.answer, 20)
    mock.answer = lambda asked: rows() if '>= "00000000"' in asked.query else capped(asked)
    with pytest.raises(StoreError, match="counted"):
        proxied.view(store).query("SELECT * { ?s ?p ?o }")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Answer(body=rows(1).body, headers={"X-SQL-State": "S1TAT", "X-SQL-Message": "timeout"}), "stopped early"),
        (Answer(body=rows(1).body[:-3]), "no whole SPARQL result"),
        (Answer(body=rows(1).body, headers={"Content-Length": 9999}), "broke off"),
        (Answer(body=b"<html>Sign in</html>"), "no whole SPARQL result"),
        (Answer(body=rows(1).body[:-1]), "no whole SPARQL result"),
        (Answer(body=rows(1).body + b"query timed out"), "no whole SPARQL result"),
        (Answer(body=b'{"head": {}, "boolean": true'), "no whole SPARQL result"),
        (Answer(body=b"[]"), "no whole SPARQL result"),
        (Answer(body=b'{"head": {}, "boolean": true}'), "true or false"),
        (Answer(206, rows(1).body), "HTTP 206"),
        (Answer(500, b"out of memory\nat line 3"), "HTTP 500: out of memory"),
        (Answer(401), "Set KG_SPARQL_USER"),
    ],
)
def test_a_bad_reply_is_no_answer(mock, run, answer, message):
    mock.answer = lambda _: answer
    result = run("edges", "--endpoint", f"{mock.url}/query")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_reply_at_the_admitted_limit_needs_a_count(mock):
    mock.answer = lambda _: Answer(body=rows(1).body, headers={"X-SPARQL-MaxRows": 1})
    with pytest.raises(StoreError, match="did not count"):
        ask(mock)


def test_a_silent_server_is_given_up_on(mock):
    done = threading.Event()
    mock.answer = lambda _: done.wait() and rows(1)
    try:
        with pytest.raises(StoreError, match="no whole reply within"):
            ask(mock, timeout=0.05)
    finally:
        done.set()


def test_a_server_that_trickles_is_given_up_on(mock):
    def trickle():
        while True:
            time.sleep(0.005)
            yield b" "

    mock.answer = lambda _: Answer(pieces=trickle(), headers={"Content-Length": 10**9})
    with pytest.raises(StoreError, match="no whole reply within"):
        ask(mock, timeout=0.3)


def test_the_opener_that_a_program_installed_stays_its_own(mock):
    mock.answer = lambda _: rows(1)
    opener = urllib.request.build_opener()
    opener.addheaders = [("X-Own", "yes")]
    urllib.request.install_opener(opener)
    try:
        assert ask(mock) == ["1"]
        urllib.request.urlopen(mock.url).close()
    finally:
        urllib.request.install_opener(None)
    assert [asked.headers["X-Own"] for asked in mock.asked] == [None, "yes"]


@pytest.mark.parametrize("challenge", ['Digest realm="r", nonce="n", algorithm=ROT13', "Digest realm", "Digest a=b"])
def test_a_digest_challenge_that_cannot_be_met_is_an_error(mock, monkeypatch, challenge):
    monkeypatch.setenv("KG_SPARQL_USER", "me")
    mock.answer = lambda _: Answer(401, headers={"WWW-Authenticate": challenge})
    with pytest.raises(StoreError, match="digest authentication"):
        ask(mock)


def test_virtuoso_s_blank_nodes_and_long_integers_are_read():
    long = {"type": "typed-literal", "datatype": "http://www.w3.org/2001/XMLSchema#decimal", "value": "12345678901"}
    bindings = [{"x": {"type": "bnode", "value": f"nodeID://b{n}"}, "y": long} for n in (1, 2, 1)]
    found = read_results(
        json.dumps({"head": {"vars": ["x", "y", "z"]}, "results": {"bindings": bindings}}).encode()
    ).rows
    assert found[0]["x"] == found[2]["x"] != found[1]["x"]
    assert (found[0]["y"].datatype.value.endswith("#integer"), found[0]["z"]) == (True, None)


def test_the_environment_s_http_proxy_is_used_unless_the_host_is_exempt(mock, monkeypatch):
    mock.answer = lambda _: rows(1)
    monkeypatch.setenv("http_proxy", mock.url)
    monkeypatch.setenv("all_proxy", mock.url.replace("http", "socks5"))
    ask(mock)
    monkeypatch.setenv("no_proxy", "")
    ask(mock)
    assert [asked.path for asked in mock.asked] == ["/query", f"{mock.url}/query"]


def test_retries_are_bounded(mock):
    answers = [Answer(503), Answer(429), rows(1)]
    mock.answer = lambda _: answers.pop(0) if answers else Answer(503)
    assert ask(mock) == ["1"]
    mock.asked.clear()
    with pytest.raises(StoreError, match="503"):
        ask(mock)
    assert len(mock.asked) == 4


def test_a_closed_port_is_named(run):
    url = f"http://127.0.0.1:{free_ports(1)[0]}/query"
    result = run("datasets", "--endpoint", url)
    assert (result.exit_code, f"{url} cannot be reached" in result.stderr) == (2, True)


def test_a_redirect_is_not_followed(mock):
    mock.answer = lambda _: Answer(302, headers={"Location": f"{mock.url}/elsewhere"})
    with pytest.raises(StoreError, match="redirect"):
        ask(mock)
    assert [asked.path for asked in mock.asked] == ["/query"]


@pytest.mark.parametrize(
    ("environment", "header"),
    [
        ({"KG_SPARQL_TOKEN": "hunter2"}, "Bearer hunter2"),
        (
            {"KG_SPARQL_USER": "me", "KG_SPARQL_PASSWORD": "hunter2"},
            f"Basic {base64.b64encode(b'me:hunter2').decode()}",
        ),
    ],
)
def test_credentials_are_sent_and_never_shown_or_kept(store, run, proxied, mock, monkeypatch, environment, header):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    forward, challenge = mock.answer, Answer(401, headers={"WWW-Authenticate": 'Basic realm="r"'})
    mock.answer = lambda asked: forward(asked) if asked.headers["Authorization"] == header else challenge
    feed(store, job("one", 0, ["a"], ["b"]))
    assert run("index", proxied.url, "--graph", proxied.graph).exit_code == 0
    mock.answer = lambda _: Answer(500, f"cannot use {header} with hunter2".encode())
    message = run("edges").stderr
    assert "cannot use" in message
    for secret in ("hunter2", header.split()[1]):
        assert secret not in message
        assert secret.encode() not in stored_bytes(store)


def test_a_wrong_password_fails_digest_authentication(store, virtuoso_server, monkeypatch):
    feed(store, job("one", 0, ["a"], ["b"]))
    monkeypatch.setenv("KG_SPARQL_USER", "nobody")
    monkeypatch.setenv("KG_SPARQL_PASSWORD", "wrong")
    with pytest.raises(StoreError, match="refused access"):
        store.publish(virtuoso_server.url, graph="urn:test:never")


@pytest.mark.parametrize("url", ["http://me:hunter2@{}/query", "hunter2@{}", "http://{}/query?key=hunter2", "ftp://{}"])
def test_a_secret_in_a_url_is_not_repeated(mock, run, url):
    mock.answer = lambda asked: Answer(404, asked.path.encode())
    result = run("edges", "--endpoint", url.format(mock.url.removeprefix("http://")))
    assert (result.exit_code, "hunter2" in result.output) == (2, False)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * {{ SERVICE <{}> {{ ?s ?p ?o }} }}",
        "SELECT * {{ OPTIONAL {{ service silent<{}>{{ ?s ?p ?o }} }} }}",
        "SELECT * {{ \\u0053ERVICE <{}> {{ ?s ?p ?o }} }}",
        "SELECT * FROM <{}> {{ ?s ?p ?o }}",
        "LOAD <{}>",
    ],
)
def test_a_query_causes_no_request(store, run, mock, oxigraph_server, query):
    feed(store, job("one", 0, ["a"], ["b"]))
    graph = f"urn:test:{mock.url}"
    store.publish(oxigraph_server.url, graph=graph, replace=True)
    for options in ((), ("--endpoint", oxigraph_server.url, "--graph", graph)):
        result = run("query", query.format(mock.url), *options)
        assert (result.exit_code, "refused" in result.stderr) == (2, True)
    assert mock.asked == []


@pytest.mark.parametrize(
    ("endpoint", "server", "update", "graph_store"),
    [
        ("/repositories/x", "", "/repositories/x/statements", "/repositories/x/rdf-graphs/service"),
        ("/ds/sparql", "Apache Jena Fuseki", "/ds/update", None),
        ("/db/query", "", "/db/update", None),
        ("/sparql", "", "/sparql", None),
        ("/sparql/", "Virtuoso/07", "/sparql-auth", "/sparql-graph-crud-auth"),
    ],
)
def test_write_endpoints_follow_from_the_query_endpoint(endpoint, server, update, graph_store):
    host = "http://127.0.0.1:1"
    assert Address(host + endpoint).write_urls(server, True) == (host + update, graph_store and host + graph_store)


def test_clauses_are_not_confused_by_what_strings_names_and_comments_hold():
    parts = split(
        "PREFIX select: <urn:x#> # ASK {\nSELECT ?limit (EXISTS { ?a select:from '''}'#''' } AS ?b)"
        '{ ?limit ?p "} LIMIT 1"@from FILTER (?a < 2 && ?b > 1) { SELECT ?a {} LIMIT 9 } } '
        "ORDER BY ?limit LIMIT 5 OFFSET 2 VALUES ?a { 1 }"
    )
    assert (parts.form, parts.limit, parts.offset, parts.names_graphs) == ("SELECT", 5, 2, False)
    assert (parts.order.strip(), parts.values) == ("ORDER BY ?limit", "VALUES ?a { 1 }")
    assert parts.head.endswith("'''}'#''' } AS ?b)")
    assert parts.pattern.strip().endswith("LIMIT 9 } }")


def test_a_server_that_misreads_nested_exists_is_not_asked_one_and_is_still_validated(estate, proxied, mock):
    proxied.publish(estate)
    forward, there = mock.answer, proxied.view(estate)
    mock.answer = lambda asked: rows("wrong") if nests_exists(asked.query) else forward(asked)
    with pytest.raises(QueryError, match="evaluates wrongly"):
        there.query("ASK { ?s ?p ?o FILTER EXISTS { ?s ?q ?v FILTER NOT exists { ?v ?p ?s } } }")
    assert there.query("ASK { ?s ?p ?o FILTER EXISTS { ?s ?q ?v } FILTER NOT EXISTS { ?s ?p 'EXISTS {' } }").boolean
    assert there.validate().findings == estate.validate().findings != ()
