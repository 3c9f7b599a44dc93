"""`kg ingest --server`, and runs that are recorded from another host."""

import gzip
import io
import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

import kg
from kg.journal.documents import Documents, freeze
from kg.model.documents import Document
from kg.sources import feed, files, registry
from kg.sources.reading import Options
from kg.web import feeds
from kg.write import sending
from kg.write.names import KnownNames
from kg.write.spool import Spool
from tests.authored.support import a_correction, a_run
from tests.redaction import test_ways_in as ways
from tests.support import EXAMPLES, ROOT, Command, event, stored_bytes, table, write_events
from tests.web.support import LINEAGE, bearer, serving, until

GZIP = {"Content-Type": "application/gzip"}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """A running server, its store, and a token of each role. Each test keeps to names of its own."""
    store = kg.open(tmp_path_factory.mktemp("hub") / "store")
    tokens = {role: store.token_add(f"a {role}", role=role).token for role in ("reader", "producer", "steward")}
    with serving(store) as server:
        server.store, server.tokens = store, tokens
        yield server


@pytest.fixture
def send(hub, store, monkeypatch):
    """Ingests from a host that has no store."""

    def ingest(role, *paths, **options):
        monkeypatch.setenv("KG_TOKEN", hub.tokens[role])
        return store.ingest(*paths, server=hub.url, **options)

    yield ingest
    assert not store.path.exists()


def yaml(path, **sections):
    path.write_text(json.dumps({"namespace": "db", **sections}))
    return path


def documents(*paths, namespace=None):
    with closing(Spool()) as spool:
        read = registry.read(files.find(paths), Options(namespace, KnownNames(spool, None)))
        return [spool.add(item) or item for item in read if isinstance(item, Document)]


def text_of(*items):
    return feed.HEADER + b"".join(map(feed.line_of, items)) + feed.END


def readmitted(*items, from_steward=True):
    return list(feed.read(io.BytesIO(text_of(*items)), from_steward=from_steward))


def statements(store):
    """All that a store holds, but for when it came to know it."""
    lines = store.export(format="ntriples").splitlines()
    return {line for line in lines if "#recordedAt>" not in line and not line.startswith("<urn:lineage-kg:export>")}


def test_an_honest_document_of_every_kind_is_taken_as_it_is(tmp_path, store):
    history = {"query_id": "q", "execution_status": "SUCCESS", "user_name": "A", "start_time": "2026-03-02 04:00:00Z"}
    texts = ["create table dw.s.t (a int)", "create procedure p() returns int language sql as $$ delete from t $$"]
    rows = [history | {"query_id": text, "query_text": text, "database_name": "DW"} for text in texts]
    (tmp_path / "history.json").write_text(json.dumps(rows))
    path = {
        "timestamp": "2026-03-02 04:00:00.000 UTC",
        "user": "a",
        "dbname": "d",
        "pid": 1,
        "session_id": "69a50b40.1",
    }
    path |= {"session_start": "2026-03-02 04:00:00 UTC", "error_severity": "LOG", "backend_type": "client backend"}
    said = ["statement: alter role a set search_path to s", "statement: select 1", "disconnection: session time: 0"]
    write_events(tmp_path / "log.json", *(path | {"line_num": n, "message": text} for n, text in enumerate(said, 1)))
    (log := tmp_path / "lake" / "_delta_log").mkdir(parents=True)
    (log / f"{0:020}.json").write_text(json.dumps({"commitInfo": {"timestamp": 1772424000000, "operation": "WRITE"}}))
    store.run(
        [sys.executable, "-c", "", "--password", "HUSH"], pipeline="nothing", code=[tmp_path / "log.json"], watch=False
    )
    (tmp_path / "copy.ttl").write_text(store.export())
    for way in (ways.events, ways.dbt, ways.sql, ways.yaml, ways.sheet, ways.prov):
        way(tmp_path)
    with store._session() as session:
        stored = session.log.db.execute("SELECT digest FROM documents").fetchall()
        sealed = [Documents(session.log).get(digest) for (digest,) in stored]
    (tmp_path / "store").rename(tmp_path / ".store")
    found = [*documents(tmp_path, namespace="pg://h"), *documents(EXAMPLES), *sealed]
    kinds = {kind for importer in registry.IMPORTERS for kind in importer.kinds} | {"copy"}
    assert {document.kind for document in found} == kinds
    for document in found:
        assert [(item.digest, freeze(item)) for item in readmitted(document)] == [(document.digest, freeze(document))]


@pytest.mark.slow
def test_the_examples_give_the_same_store(tmp_path, monkeypatch):
    examples = [EXAMPLES / name for name in ("retry-and-correction", "unexplained-write", "dbt/01-build")]
    later = tmp_path / "later.yaml"
    member = {"id": "p", "revision": 1, "systems": ["demo"], "granularity": ["dataset"], "world": "open"}
    member |= {"denominator": [{"dataset": "mart.*"}], "agent": "Steward", "date": "2026-09-03"}
    tagged = {"dataset": "mart.balance", "tags": ["pii"], "agent": "Steward", "date": "2026-09-03"}
    later.write_text(json.dumps({"datasets": [tagged], "perimeters": [member]}))
    (broken := tmp_path / "broken.jsonl").write_text("{")
    here, there = kg.open(tmp_path / "here"), kg.open(tmp_path / "there")
    monkeypatch.setenv("KG_TOKEN", there.token_add("Ada", role="steward").token)
    with serving(there) as server:
        for paths, options in (([later], {"dry_run": True}), ([*examples, broken], {}), ([later, examples[0]], {})):
            local = here.ingest(*paths, **options)
            sent = kg.open(tmp_path / "none").ingest(*paths, server=server.url, **options)
            assert replace(sent, ingest=None) == replace(local, ingest=None)
        assert (sent.accepted, sent.duplicates > 0) == (2, True)
    assert statements(there) == statements(here)
    assert [(w.agent, w.authenticated_by, len(w.set_aside)) for w in there.history().writes] == [
        ("Ada", "token", 1),
        ("Ada", "token", 0),
    ]


@pytest.mark.parametrize("way", [ways.events, ways.dbt, ways.sql, ways.yaml, ways.sheet, ways.prov])
def test_no_secret_leaves_the_host(way, tmp_path, run, monkeypatch):
    left = []

    def capture(_server, file, _intake):
        file.seek(0)
        left.append(gzip.decompress(file.read()))
        return {"accepted": 1, "duplicates": 0, "rejected": 0, "findings": [], "ingest": None}

    monkeypatch.setattr(sending.Server, "_send", capture)
    monkeypatch.setattr(sending.Server, "ask", lambda _, *question: left.append(repr(question).encode()) or [])
    arguments = way(tmp_path)
    namespace = [] if way not in (ways.sheet, ways.events) else ["--namespace", "pg://app:HUSH@h"]
    assert run("ingest", *arguments, *namespace, "--server", "http://127.0.0.1:1").exit_code == 0
    assert b"kept" in left[-1]
    assert b"HUSH" not in b"".join(left)


def _changed(value, text):
    """Each copy of the value in which one string, or one key of an object, is `text`."""
    if isinstance(value, str):
        yield text
    elif isinstance(value, dict):
        yield value | {"extra": text}
        for key, item in value.items():
            yield from (value | {key: other} for other in _changed(item, text))
    elif isinstance(value, list):
        for at, item in enumerate(value[:3]):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in _changed(item, text))


def test_the_server_redacts_or_refuses_whatever_part_holds_a_secret(tmp_path):
    ways.dbt(tmp_path)
    (tmp_path / "a.sql").write_text("create procedure p() as $$ insert into b select * from a $$")
    sql = {"sql": {"query": "insert into b select * from a"}}
    given = {"parameters": [{"key": "day", "value": "monday"}]}
    write_events(tmp_path / "e.jsonl", event("START", "r", 0, ["a"], ["b"], job_facets=sql, executionParameters=given))
    yaml(tmp_path / "c.yaml", corrections=[a_correction()], runs=[a_run()])
    log = documents(EXAMPLES / "unexplained-write" / "postgresql.json")
    tried = 0
    for document in [*documents(tmp_path), *{found.kind: found for found in log}.values()]:
        for body in _changed(json.loads(freeze(document))["body"], "'postgres://app:HUSH@h/db'"):
            tried += 1
            if b"HUSH" in (kept := text_of(*readmitted(replace(document, body=body)))):
                # These are kept as they come at the receiver too.
                assert re.search(rb'"(runId|dialect)":"[^"]*HUSH', kept), re.search(b".{0,80}HUSH", kept)
    assert tried > 100


def test_sql_and_settings_that_come_unredacted_are_redacted(tmp_path):
    sql = {"sql": {"query": "select 1"}}
    [sent] = documents(write_events(tmp_path / "e.jsonl", event("START", "r", 0, job_facets=sql)))
    sent.body["job"]["facets"]["sql"]["query"] = "select 'HUSH' -- HUSH"
    sent.body["run"]["facets"]["executionParameters"] = {"settings": [{"name": "db_password", "value": "HUSH"}]}
    warned, kept = readmitted(replace(sent, keys=("activity:C1",), ties=("borrows x nodes",)))
    assert (warned.rule, "HUSH" in freeze(kept), kept.keys, kept.ties) == ("redacted", False, ("run:r",), ())


_EDGE = {"source": "src", "target": "out", "evidence": "T-1"}
_SIGNED = {"agent": "Steward", "date": "2026-03-02"}


def _run_with(**edge):
    attempt = {"task": "t", "state": "started", "reads": ["src"], "edges": [_EDGE | edge]}
    return {"id": "stated", "pipeline": "p", "reported_by": "etl", "attempts": [attempt]}


@pytest.mark.parametrize(
    "sections",
    [
        {"corrections": [a_correction()]},
        {"declarations": [{"edges": [_EDGE], **_SIGNED}]},
        {"datasets": [{"dataset": "src", "tags": [], **_SIGNED}]},
        {"aliases": [{"alias": "src", "of": "out", **_SIGNED}]},
        {"accounts": [{"account": "etl", "datasets": ["out"], "reason": "loads", **_SIGNED}]},
        {"states": [{"run": "stated", "state": "succeeded", **_SIGNED}]},
        {"supplements": [{"run": "stated", "pin": {"world": "closed"}, **_SIGNED}]},
        {"runs": [_run_with(method="manual")]},
        {"runs": [_run_with()], "gaps": [{"id": "g", "closed": "2026-03-02"}]},
    ],
    ids=lambda sections: "+".join(sections),
)
def test_a_producer_brings_in_no_stewards_file(send, tmp_path, sections):
    done = send("producer", yaml(tmp_path / "file.yaml", **sections))
    assert (done.accepted, done.ingest, [f.rule for f in done.findings]) == (0, None, ["needs-steward"])


def test_a_producer_brings_in_no_sheet_export_or_supersession(send, hub, tmp_path):
    (sheet := tmp_path / "map.csv").write_text("source,target,agent,evidence,date\na,b,Steward,T-1,2026-03-02\n")
    other = kg.open(tmp_path / "other")
    other.ingest(sheet, namespace="db")
    (copy := tmp_path / "copy.ttl").write_text(other.export())
    events = write_events(tmp_path / "events.jsonl", event("COMPLETE", "beside", 0, ["p"], ["q"]))
    done = send("producer", sheet, copy, events, namespace="db")
    refused = {(f.rule, f.source) for f in done.findings if f.severity == "violation"}
    assert (done.accepted, refused) == (1, {("needs-steward", str(sheet)), ("needs-steward", str(copy))})
    edge = other.edges().edges[0].id
    assert send("steward", copy).accepted == 1
    [finding] = send("producer", yaml(tmp_path / "file.yaml", runs=[_run_with(supersedes=[edge])])).findings
    assert "steward" in finding.message
    [sent] = documents(yaml(tmp_path / "file.yaml", runs=[_run_with()]))
    sent.body["item"]["attempts"][0]["edges"][0]["supersedes"] = [edge]
    assert [item.rule for item in readmitted(sent, from_steward=False)] == ["needs-steward"]
    assert hub.store.explain(edge).status == "asserted"


def test_a_producer_adds_nothing_to_a_stewards_run(send, hub, tmp_path):
    times = {"state": "succeeded", "started": "2026-03-01T01:00:00Z", "ended": "2026-03-01T02:00:00Z"}
    attempt = {"task": "t", "reads": ["ledger"], "writes": ["summary"], **times}
    attempt["edges"] = [{"source": "ledger", "target": "summary", "evidence": "T-1"}]
    run = {"id": "by-hand", "pipeline": "close", "pin": {"others_unknown": "by hand"}, "attempts": [attempt], **times}
    assert send("steward", yaml(tmp_path / "file.yaml", runs=[run | {"agent": "Steward"}])).accepted == 1
    report = {"run": "by-hand", "date": "2026-04-01", "reported_by": "etl"}
    for sections in (
        {"states": [report | {"attempt": "by-hand/t/1", "state": "failed"}]},
        {"supplements": [report | {"pin": {"revision": "abc"}, "evidence": "none"}]},
        {"runs": [run | {"reported_by": "etl"}]},
    ):
        done = send("producer", yaml(tmp_path / "file.yaml", **sections))
        assert (done.accepted, [finding.rule for finding in done.findings]) == (0, ["needs-steward"])
    assert "ledger" in {edge.source.name for edge in hub.store.edges().edges}


def test_a_producers_facets_take_nothing_from_a_steward(send, hub, tmp_path):
    said = {
        "dataset": "people",
        "tags": ["pii"],
        "owners": ["Privacy office"],
        "agent": "Steward",
        "date": "2020-01-01",
    }
    assert send("steward", yaml(tmp_path / "file.yaml", datasets=[said])).accepted == 1
    emptied = table("people", tags={"tags": []}, ownership={"owners": []})
    deleted = table("people", tags={"_deleted": True}, ownership={"_deleted": True})
    sent = [
        event("COMPLETE", f"facets{n}", n, ["x"], [out], producer="Steward") for n, out in enumerate([emptied, deleted])
    ]
    assert send("producer", write_events(tmp_path / "events.jsonl", *sent)).accepted == 2
    [people] = hub.store.datasets("people").datasets
    assert "Privacy office" in people.owners
    assert "people" in json.dumps(hub.store.tagged("pii").to_json())


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"{}", "not gzip"),
        (gzip.compress(b"runs: []\n"), "no feed"),
        (gzip.compress(feed.HEADER + b'{"document":{"kind":"copy"}}\n' + feed.END), "line 2"),
        (gzip.compress(feed.HEADER + b"[" * 100_000 + b"\n" + feed.END), "nested"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_broken_feed_is_refused(hub, body, reason):
    reply = hub.http.post(feeds.FEEDS, content=body, headers=GZIP | bearer(hub.tokens["producer"]))
    assert reason in json.loads(reply.text.splitlines()[-1])["error"]


def test_a_feed_that_is_cut_short_or_too_large_writes_nothing(hub, app, tmp_path, monkeypatch):
    text = text_of(*documents(write_events(tmp_path / "e.jsonl", event("START", "cut", 0))))
    head = hub.store.history().head
    reply = hub.http.post(feeds.FEEDS, content=gzip.compress(text[:-3]), headers=GZIP | bearer(hub.tokens["producer"]))
    assert ("cut short" in reply.text, hub.store.history().head) == (True, head)
    monkeypatch.setattr(feeds, "MAX_SENT", 100)
    for content in (text, iter([text])):
        assert app().post(feeds.FEEDS, content=content, headers=GZIP).status_code == 413
    monkeypatch.setattr(feed, "MAX_FEED", 100)
    with pytest.raises(kg.InputError, match="Send fewer files"):
        list(feed.read(io.BytesIO(text), from_steward=True))


def test_the_command_says_why_it_could_not_send(hub, run, monkeypatch):
    for token, url, reason in [
        ("", hub.url, "KG_TOKEN"),
        (hub.tokens["reader"], hub.url, "a reader is a reader"),
        (hub.tokens["steward"], f"{hub.url}/elsewhere", "404"),
        ("", hub.url.replace("//", "//me:HUSH@"), "http://HOST:PORT"),
        ("two words", hub.url, "one token"),
    ]:
        monkeypatch.setenv("KG_TOKEN", token)
        done = run("ingest", EXAMPLES / "unexplained-write" / "events.jsonl", "--server", url)
        assert (done.exit_code, reason in done.stderr, "HUSH" in done.stderr) == (2, True, False)


def test_a_producer_records_runs_and_one_that_cannot_be_sent_is_kept(hub, store, tmp_path, monkeypatch):
    monkeypatch.setenv("KG_TOKEN", hub.tokens["producer"])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("a\n1\n")
    options = {"namespace": "shop", "inputs": ["in.csv"], "parameters": {"password": "HUSH"}, "server": hub.url}
    with store.record("recorded", run_id="rec-1", **options) as recorder, recorder.attempt() as attempt:
        shutil.copy(attempt.read("in.csv"), attempt.declare("out.csv"))
        attempt.materialized("out.csv", rows=1)
    with pytest.raises(kg.KgError, match="already recorded"), store.record("recorded", run_id="rec-1", **options):
        pass
    assert not store.path.exists()

    real = sending.Server._send

    def only_the_seal(server, *arguments):
        if server.runs:
            raise sending.UnreachableError("the server is away")
        return real(server, *arguments)

    command = ["run", "--pipeline", "copy", "--run-id", "cmd-1", "--input", "in.csv", "--output", "copy.csv"]
    with monkeypatch.context() as away:
        away.setattr(sending.Server, "_send", only_the_seal)
        away.setattr(sending, "_PATIENCE", 0)
        done = Command(store)(*command, "--no-watch", "--server", hub.url, "--", "cp", "in.csv", "copy.csv")
    [kept] = (store.path / "unsent").iterdir()
    assert (done.exit_code, f"kg ingest {kept}" in done.stderr) == (2, True)
    assert hub.store.runs("cmd-1").runs[0].status == "started"
    assert [store.ingest(kept, server=hub.url).accepted for _ in range(2)] == [1, 0]
    assert [hub.store.runs(name).runs[0].status for name in ("rec-1", "cmd-1")] == ["succeeded"] * 2
    assert b"HUSH" not in stored_bytes(hub.store)


def _samples(reply):
    families = text_string_to_metric_families(reply.raise_for_status().text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_are_read_from_the_store(app, store):
    client, name = app(), 'a "quoted"\npipeline'
    for sent in (event("START", "r1", 0, job=name), event("RUNNING", "r1", 7, job=name), {"eventTime": "never"}):
        client.post(LINEAGE, json=sent)
    before = _samples(client.get("/metrics"))
    assert (before["kg_backlog_events",], before["kg_unreadable_events_total",]) == (2, 1)
    assert before["kg_refused_requests_total", "events", "400"] == 1
    started = store.runs("r1").runs[0].started_at.timestamp()
    for server in (client, app()):
        after = _samples(server.get("/metrics"))
        [last] = (value for key, value in after.items() if "pipeline_last_event" in key[0] and name in key)
        assert (after["kg_backlog_events",], after["kg_refused_events",], last) == (0, 0, started + 7 * 60)


@pytest.mark.slow
def test_a_server_that_is_killed_part_way_loses_and_doubles_nothing(tmp_path, store, monkeypatch):
    # The padding makes several commits of few events.
    padded = {"jobType": {"processingType": "BATCH" * 20_000}}
    events = (event("COMPLETE", f"r{n}", n, [f"t{n}"], [f"t{n + 1}"], job_facets=padded) for n in range(100))
    inputs = [write_events(tmp_path / "events.jsonl", *events), EXAMPLES / "retry-and-correction"]
    monkeypatch.setenv("KG_TOKEN", store.token_add("Ada", role="steward").token)
    command = [sys.executable, "-m", "kg", "--store", tmp_path / "none", "ingest", *inputs, "--json", "--server"]

    def stored():
        with closing(sqlite3.connect(store.path / "journal.sqlite")) as journal:
            return journal.execute("SELECT count(*) FROM documents").fetchone()[0]

    with serving(store) as server, subprocess.Popen([*command, server.url], cwd=ROOT, stderr=subprocess.PIPE) as first:
        until(stored)
        server.process.kill()
        assert (b"Repeat the command" in first.communicate()[1], first.returncode) == (True, 2)
    with serving(store) as server:
        again = json.loads(subprocess.check_output([*command, server.url], cwd=ROOT))
    assert again["accepted"] > 0 < again["duplicates"]
    here = kg.open(tmp_path / "here")
    here.ingest(*inputs)
    assert statements(store) == statements(here)
    assert store.verify().findings == ()
