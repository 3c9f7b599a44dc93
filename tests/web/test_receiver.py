"""OpenLineage's HTTP protocol: what is taken, what is turned away, and what becomes of it."""

import gzip
import json
import socket
import sqlite3
import zlib
from urllib.parse import urlsplit

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.transport.http import HttpConfig, HttpTransport

import kg
from kg.journal.inbox import Inbox
from kg.sources.jsonstream import MAX_SIZE
from kg.write import inbox
from kg.write.intake import Intake
from tests.support import EXAMPLES, Command, at, event, feed, job, pairs, stored_bytes, table
from tests.web.support import BATCH, LINEAGE, PATIENCE, READ, TOKENS, WRITE, Page, bearer, serving, until

JSON = {"Content-Type": "application/json"}
GZIP = {**JSON, "Content-Encoding": "gzip"}
GOOD = event("COMPLETE", "r", 0, ["a"], ["b"])
NO_SANDBOX = """
@prefix lin: <urn:lineage-kg:ns#> . @prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:team:NoSandbox> a sh:NodeShape ; lin:rule "no-sandbox" ; sh:targetClass lin:DatasetReference ;
    sh:property [ sh:path lin:namespace ; sh:not [ sh:hasValue "sandbox" ] ; sh:message "Not from the sandbox." ] .
"""
CLOSED = """
namespace: jobs
perimeters:
  - {id: P, revision: 1, systems: [db], granularity: [dataset], world: closed, agent: Steward, date: 2026-09-01,
     scope: {run: R, capturer: %s, interval: {start: 2026-03-01, end: 2026-03-01}, components: [R]}}
"""


def _transport(server, **more):
    auth = {"type": "api_key", "apiKey": WRITE}
    return HttpTransport(HttpConfig.from_dict({"url": server.url, "auth": auth, "timeout": PATIENCE, **more}))


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A server with tokens, and its store. Each test uses names of its own."""
    workspace = kg.open(tmp_path_factory.mktemp("live") / "store")
    with serving(workspace, **TOKENS) as server:
        yield server, workspace


def _timeless(value):
    if isinstance(value, dict):
        return {key: _timeless(item) for key, item in value.items() if key not in ("recorded_at", "seconds_late")}
    return [_timeless(item) for item in value] if isinstance(value, list) else value


def test_the_real_client_delivers_airflow_and_the_answers_equal_those_from_the_file(store, airflow):
    with serving(store, **TOKENS) as server:
        plain, packed = _transport(server), _transport(server, compression="gzip")
        for number, line in enumerate((EXAMPLES / "airflow" / "events.jsonl").read_text().splitlines()):
            (packed if number % 2 else plain).emit(json.loads(line))
        server.http.headers.update(bearer(READ))
        questions = [(name, {}) for name in ("datasets", "runs", "edges", "gaps")] + [
            ("trace", {"name": "clinic.mart.ward_export"}),
            ("impact", {"name": "clinic.raw.patients", "column": "email"}),
            ("depends", {"target": "clinic.mart.ward_export", "source": "clinic.raw.patients"}),
        ]
        questions += [(name, {"run": r.id}) for r in airflow.runs().runs for name in ("reproducible", "reconcile")]
        for name, arguments in questions:
            expected = getattr(airflow, name)(**arguments).to_json() | {"commit": store.history().head}
            assert _timeless(server.ask(name, **arguments)) == _timeless(expected), name
    assert store.ingest(EXAMPLES / "airflow", dry_run=True).accepted == 0


def test_events_are_derived_with_nobody_asking_and_the_command_line_works_meanwhile(live, monkeypatch):
    server, workspace = live
    monkeypatch.setenv("OPENLINEAGE_URL", server.url)
    monkeypatch.setenv("OPENLINEAGE_API_KEY", WRITE)
    ends = {"inputs": [InputDataset("db", "sent.in")], "outputs": [OutputDataset("db", "sent.out")]}
    run_id = "0190a5f2-0000-7000-8000-000000000001"
    typed = RunEvent(eventType=RunState.COMPLETE, eventTime=at(0), run=Run(run_id), job=Job("jobs", "send"), **ends)
    OpenLineageClient().emit(typed)
    until(lambda: not server.get("/healthz").json()["deriving"])

    run = Command(workspace)
    feed(workspace, job("by-file", 5, ["sent.out"], ["filed.out"]))
    assert run.json("depends", "filed.out", "sent.in")["verdict"] == "yes"
    assert (run("verify").exit_code, run("rebuild").exit_code) == (0, 0)
    seen = server.http.post("/sparql", data={"query": 'ASK { ?x lin:name "filed.out" }'}, headers=bearer(READ))
    assert seen.json()["boolean"] is True


def test_a_second_server_on_the_store_does_not_start(live):
    result = Command(live[1])("serve", "--port", "0")
    assert (result.exit_code, "another `kg serve`" in result.stderr) == (2, True)


def _bomb():
    packer = zlib.compressobj(1, wbits=31)
    return b"".join(packer.compress(b" " * 2**20) for _ in range(MAX_SIZE // 2**20 + 8)) + packer.flush()


BAD_BODIES = {
    "gzip bomb": (_bomb, GZIP, 413),
    "endless gzip members": (lambda: gzip.compress(b"") * 5000, GZIP, 413),
    "not gzip": (lambda: b"{}", GZIP, 400),
    "cut gzip": (lambda: gzip.compress(json.dumps(GOOD).encode())[:-4], GZIP, 400),
    "brotli": (lambda: b"{}", {**JSON, "Content-Encoding": "br"}, 415),
    "form": (lambda: json.dumps(GOOD), {"Content-Type": "text/plain"}, 415),
    "empty": (lambda: b"", JSON, 400),
    "bad JSON": (lambda: b'{"eventTime": ', JSON, 400),
    "not UTF-8": (lambda: b'{"a": "\xff"}', JSON, 400),
    "deep": (lambda: b"[" * 100_000, JSON, 400),
    "deep facet": (lambda: json.dumps(GOOD)[:-1] + ', "x": ' + "[" * 500 + "]" * 500 + "}", JSON, 400),
    "long number": (lambda: "9" * 5000, JSON, 400),
    "array": (lambda: json.dumps([GOOD]), JSON, 400),
    "no time": (lambda: json.dumps({**GOOD, "eventTime": None}), JSON, 400),
    "time out of range": (lambda: json.dumps({**GOOD, "eventTime": "0001-01-01T00:00:00+14:00"}), JSON, 400),
    "wrong token": (lambda: json.dumps(GOOD), {**JSON, **bearer(READ)}, 401),
}


@pytest.mark.parametrize("kind", BAD_BODIES)
def test_a_bad_request_gets_its_status_and_the_server_goes_on(live, kind):
    (server, _), (body, headers, status) = live, BAD_BODIES[kind]
    reply = server.http.post(LINEAGE, content=body(), headers={**bearer(WRITE), **headers})
    assert (reply.status_code, list(reply.json())) == (status, ["error"])
    assert server.http.post(LINEAGE, json=GOOD, headers=bearer(WRITE)).status_code == 200


def test_an_oversized_body_is_turned_away_before_it_is_sent(live):
    address = urlsplit(live[0].url)
    with socket.create_connection((address.hostname, address.port), PATIENCE) as connection:
        head = f"POST {LINEAGE} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {WRITE}\r\n"
        connection.sendall(f"{head}Content-Length: {MAX_SIZE + 1}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_an_oversized_body_that_names_no_length_is_turned_away_too(live):
    chunks = (b" " * 2**20 for _ in range(MAX_SIZE // 2**20 + 1))
    assert live[0].http.post(LINEAGE, content=chunks, headers={**JSON, **bearer(WRITE)}).status_code == 413


def test_no_token_is_logged_or_stored(live):
    server, workspace = live
    server.http.post(LINEAGE, content=b"{", headers={**JSON, **bearer(WRITE)})
    server.http.get("/", headers=bearer(WRITE))
    server.http.get("/", headers=bearer(READ))
    until(lambda: not server.get("/healthz").json()["deriving"])
    with workspace.held():
        written = server.log.read_bytes() + stored_bytes(workspace)
    assert b"was not taken" in written
    assert READ.encode() not in written
    assert WRITE.encode() not in written


def test_a_batch_names_the_events_that_failed_and_keeps_the_rest(app, store):
    client = app()
    reply = client.post(BATCH, content=gzip.compress(json.dumps([7, GOOD, {}]).encode()), headers=GZIP).json()
    assert (reply["status"], reply["summary"]["successful"]) == ("partial_success", 1)
    assert [failed["index"] for failed in reply["failed_events"]] == [0, 2]
    assert pairs(store.edges().edges) == [("a", "b")]
    assert [client.post(BATCH, json=body).status_code for body in ([{}], GOOD, [{}] * 10_001)] == [400, 400, 413]


def test_a_sender_is_told_of_a_part_that_was_not_read(app):
    reply = app().post(LINEAGE, json=event("START", "r", 0, homemade={"a": 1}))
    assert reply.json()["warnings"] == ["The run facet 'homemade' is not read."]


def test_a_path_with_a_slash_too_many_is_an_error_and_no_redirect(app):
    assert app().post(f"{LINEAGE}/", json=GOOD).status_code == 404


def test_an_event_is_redacted_before_it_reaches_the_disk(app, store):
    secret = {"parameters": [{"key": "db_password", "value": "hunter2"}]}
    sql = {"sql": {"query": "INSERT INTO b SELECT * FROM a WHERE who = 'Ada Quill'"}}
    sent = event("START", "kept-run", 0, job_facets=sql, executionParameters=secret)
    client = app()
    assert client.post(LINEAGE, json=sent).status_code == 200
    assert inbox.has_waiting(store.path)
    stored = stored_bytes(store)
    assert [text in stored for text in (b"kept-run", b"hunter2", b"Ada Quill")] == [True, False, False]


def test_a_full_backlog_gets_503_until_it_is_derived(app, store):
    client, events = app(backlog=2), [event("COMPLETE", f"r{n}", n, ["a"], [f"b{n}"]) for n in range(3)]
    replies = [client.post(LINEAGE, json=sent) for sent in events]
    assert [reply.status_code for reply in replies] == [200, 200, 503]
    assert int(replies[2].headers["Retry-After"]) > 0
    assert len(store.edges().edges) == 2
    assert client.post(LINEAGE, json=events[2]).status_code == 200


def test_an_event_that_cannot_be_stored_is_not_acknowledged(app, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    client = app()
    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "add", full)
        reply = client.post(LINEAGE, json=GOOD)
    assert (reply.status_code, "Retry-After" in reply.headers) == (503, True)
    assert client.post(LINEAGE, json=GOOD).status_code == 200


def test_a_crash_between_the_commit_and_the_inbox_leaves_the_event_once(app, store, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    app().post(LINEAGE, json=GOOD)
    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "settle", crash)
        with pytest.raises(KeyboardInterrupt):
            store.edges()
    assert inbox.has_waiting(store.path)
    assert pairs(store.edges().edges) == [("a", "b")]
    assert (inbox.has_waiting(store.path), inbox.count_refused(store.path)) == (False, 0)


@pytest.fixture
def refusing(app, store, tmp_path):
    """A client whose store has refused one event, sent twice, and taken its neighbour."""
    (tmp_path / "team.ttl").write_text(NO_SANDBOX)
    store.shapes(add=tmp_path / "team.ttl")
    client, bad = app(), event("COMPLETE", "play", 0, [table("toy", "sandbox")], ["c"])
    assert client.post(BATCH, json=[bad, GOOD, bad]).status_code == 200
    return client


def test_a_refused_event_is_kept_listed_and_can_be_tried_again(refusing, store, run):
    [kept] = run.json("refused")["events"]
    assert (kept["run"], [finding["rule"] for finding in kept["findings"]]) == ("play", ["no-sandbox"])
    assert pairs(store.edges().edges) == [("a", "b")]
    assert refusing.get("/api/v1/refused").json()["events"] == [kept]
    assert refusing.get("/healthz").json()["refused"] == 1
    assert "Not from the sandbox." in Page(refusing.get("/findings").text).text
    for page in (refusing.get("/").text, run("dossier", "b").stdout):
        assert "The gate refused 1 received event" in Page(page).text

    assert run("refused", "--retry").exit_code == 1
    store.shapes(remove="team.ttl")
    assert run.json("refused", "--retry") == {"events": [], "accepted": 1, "dropped": 0}
    assert pairs(store.edges().edges) == [("a", "b"), ("toy", "c")]


def test_a_run_with_a_refused_event_gets_no_closed_answer(refusing, store, run, tmp_path):
    start, end = job("R", 10, ["a"], ["out"])
    refusing.post(BATCH, json=[start, event("RUNNING", "R", 10.5, ["b", table("toy", "sandbox")], ["out"]), end])
    capturer = store.explain(store.trace("out").edges[0].id).captured_by
    (tmp_path / "closed.yaml").write_text(CLOSED % json.dumps(capturer))
    assert store.ingest(tmp_path / "closed.yaml").rejected == 0
    assert inbox.refused_runs(store.path) == {"play", "R"}

    asked = {"target": "out", "source": "b", "run": "R"}
    assert store.depends(**asked).verdict == "unknown"
    assert refusing.get("/api/v1/depends", params=asked).json()["verdict"] == "unknown"
    assert store.trace("out", run="R").world == "open"
    run("refused", "--drop", *(kept["id"] for kept in run.json("refused")["events"] if kept["run"] == "R"))
    assert store.depends(**asked).verdict == "no"


def test_a_refused_event_can_be_erased(refusing, store, run):
    [kept] = run.json("refused")["events"]
    assert [run("refused", "--drop", *ids).exit_code for ids in ([], ["nothing"])] == [2, 2]
    assert run.json("refused", "--drop", kept["id"][7:17])["dropped"] == 1
    assert b'"toy"' not in stored_bytes(store)


def test_an_event_that_trips_a_fault_is_set_aside_and_does_not_shut_the_store(app, store, run, monkeypatch):
    read = Intake.read

    def faulty(intake, documents):
        documents = list(documents)
        if any(document.body["run"]["runId"] == "odd" for document in documents):
            raise ZeroDivisionError
        read(intake, iter(documents))

    app().post(BATCH, json=[event("START", "odd", 0), GOOD])
    monkeypatch.setattr(Intake, "read", faulty)
    assert pairs(store.edges().edges) == [("a", "b")]
    assert [kept["findings"][0]["rule"] for kept in run.json("refused")["events"]] == ["internal-error"]
