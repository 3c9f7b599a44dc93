"""`kg publish` ends with the remote graph equal to the local one, and harms nothing else."""

import os
import subprocess
import sys

import pytest

import kg
from kg.errors import StoreError
from kg.index.remote import changes
from kg.rdf.terms import LIN
from tests.exchange.mocks import Answer
from tests.exchange.support import Remote, edge_between, parsed, triples_of
from tests.support import EXAMPLES, columns, event, feed, field, job, table

pytestmark = pytest.mark.slow

NOTE = "<http://www.w3.org/2000/01/rdf-schema#comment>"


@pytest.fixture
def small(store):
    made = table("b", columnLineage=columns(salary=[field("a", "diagnosis", "DIRECT/IDENTITY")]))
    feed(store, job("one", 0, ["a"], [made]), job("two", 5, ["b"], ["c"]))
    return store


def field_edge(workspace):
    return next(edge.id for edge in workspace.edges().edges if edge.source.column)


def test_a_compact_graph_answers_questions_and_is_never_taken_for_the_full_one(small, remote):
    there, count = small.at_endpoint(remote.url, remote.graph), "SELECT (COUNT(*) AS ?n) { ?e a lin:LineageAssertion }"
    remote.publish(small, compact=True)
    feed(small, job("three", 9, ["b"], ["c"]))
    small.tombstone(field_edge(small), agent="Counsel")
    remote.publish(small, compact=True)
    assert remote.triples() == parsed(small.export("ntriples", compact=True), "ntriples")
    assert there.trace("c") == small.trace("c")
    for refused in (lambda: there.query(count), there.export, there.validate, lambda: remote.publish(small)):
        with pytest.raises(StoreError, match="holds the compact form"):
            refused()

    remote.publish(small, replace=True)
    assert remote.triples() == triples_of(small)
    with pytest.raises(StoreError, match="holds the full form"):
        there.query(count, compact=True)


def test_a_compact_graph_follows_reports_as_they_fold_and_unfold(store, remote):
    there = store.at_endpoint(remote.url, remote.graph)
    for minute, kind in ((2, "START"), (3, "COMPLETE"), (1, "START"), (4, "FAIL")):
        last = feed(store, event(kind, "one", minute, ["a"], ["b"])).ingest
        remote.publish(store, compact=True, quick=True)
    assert there.runs("one") == store.runs("one")
    store.retract(last, agent="Steward", evidence="T-1")
    remote.publish(store, compact=True, quick=True)
    assert remote.triples() == parsed(store.export("ntriples", compact=True), "ntriples")


def test_a_compact_graph_keeps_the_times_of_an_attempts_parts_when_the_attempt_gets_an_earlier_one(store, remote):
    earlier, path = kg.open(store.path.parent / "earlier"), store.path.parent / "earlier.ttl"
    started, ended = job("one", 0, ["a"], ["b"])
    feed(earlier, started)
    feed(store, started, ended)
    remote.publish(store, compact=True)
    path.write_text(earlier.export(), encoding="utf-8")
    store.ingest(path)
    remote.publish(store, compact=True, quick=True)
    assert remote.triples() == parsed(store.export("ntriples", compact=True), "ntriples")


@pytest.mark.parametrize("quick", [False, True])
def test_each_kind_of_change_travels_by_itself(small, remote, quick, monkeypatch):
    remote.publish(small, quick=quick)
    monkeypatch.setattr(
        "kg.index.remote.publish.Publisher._compare_all", lambda *_: pytest.fail("it compared everything")
    )
    started, ended = job("three", 9, ["b"], ["c"])
    changes = [
        lambda: feed(small, started),
        lambda: feed(small, ended),
        lambda: small.retract(small.edges(run="two").edges[0].id, agent="Auditor"),
        lambda: small.tombstone(field_edge(small), agent="Counsel"),
        lambda: small.retract(small.history().writes[0].id, agent="Auditor"),
    ]
    for change in changes:
        before = triples_of(small)
        change()
        result, after = remote.publish(small, quick=quick), triples_of(small)
        assert remote.triples() == after
        assert (result.added, result.removed) == (len(after - before), len(before - after)) != (0, 0)
    assert not any("diagnosis" in value for _, _, value in remote.triples())


def test_a_second_publish_sends_nothing(small, proxied, mock, run):
    proxied.publish(small)
    mock.asked.clear()
    result = run.json("publish", proxied.url, "--graph", proxied.graph)
    assert (result["added"], result["removed"], mock.writes) == (0, 0, [])


def test_what_the_gate_refused_is_not_sent(small, proxied, mock, tmp_path):
    proxied.publish(small)
    (tmp_path / "bad.ttl").write_text(f"<urn:test:edge> a <{LIN}LineageAssertion> .")
    assert small.ingest(tmp_path / "bad.ttl").rejected == 1
    mock.asked.clear()
    proxied.publish(small)
    assert not any(b"urn:test:edge" in asked.body for asked in mock.writes)
    assert proxied.triples() == triples_of(small)


def test_a_publish_that_is_killed_half_way_is_finished_by_the_next(estate, proxied, mock, run):
    forward = mock.answer

    def kill_after_the_first_triples(asked):
        answer = forward(asked)
        if asked.path.startswith("/store"):
            process.kill()
        return answer

    mock.answer = kill_after_the_first_triples
    command = [sys.executable, "-m", "kg", "publish", proxied.url, "--graph", proxied.graph]
    process = subprocess.Popen(command, env={**os.environ, "KG_STORE": str(estate.path)})
    assert process.wait() != 0
    mock.answer = forward
    half, whole = proxied.triples(), triples_of(estate)
    assert set() < half < whole
    refused = run("trace", "mart.report", *proxied.options)
    assert (refused.exit_code, "incomplete" in refused.stderr) == (2, True)
    result = proxied.publish(estate)
    assert (result.resumed, result.added) == (True, len(whole - half))
    assert proxied.triples() == whole


def test_a_stop_at_any_write_leaves_no_false_answer(small, remote, monkeypatch):
    """Every request of a publish that erases, retracts and adds is made to be the last, each time in a new graph."""
    old, backup = triples_of(small), small.path.parent / "before"
    small.backup(backup)
    small.tombstone(field_edge(small), agent="Counsel")
    feed(small, job("three", 9, ["b"], ["c"]))
    new, send, writes = triples_of(small), changes.Connection._send, []

    def stopping(connection, url, body, headers):
        if not body.startswith(b"default-graph-uri="):
            writes.append(body)
            if len(writes) > allowed:
                raise KeyboardInterrupt
        return send(connection, url, body, headers)

    for allowed in range(50):
        target = Remote(remote.url, f"{remote.graph}:{allowed}")
        target.publish(kg.open(backup))
        writes.clear()
        with monkeypatch.context() as patch:
            patch.setattr(changes.Connection, "_send", stopping)
            try:
                target.publish(small)
                break
            except KeyboardInterrupt:
                pass
        if target.triples() not in (old, new):
            with pytest.raises(StoreError, match="incomplete"):
                target.view(small).edges()
        target.publish(small)
        assert target.triples() == new
        assert target.view(small).edges() == small.edges()
    assert 5 < allowed < 49


def test_triples_that_do_not_arrive_fail_the_publish(small, proxied, mock, run):
    forward = mock.answer

    def lose_a_triple(asked):
        if asked.path.startswith("/store"):
            asked.body = asked.body.partition(b"\n")[2]
        return forward(asked)

    mock.answer = lose_a_triple
    result = run("publish", proxied.url, "--graph", proxied.graph)
    assert (result.exit_code, "did not arrive" in result.stderr) == (2, True)
    assert run("edges", *proxied.options).exit_code == 2


def test_a_server_that_ignores_writes_is_noticed(small, proxied, mock):
    forward = mock.answer
    mock.answer = lambda asked: Answer(204) if asked.is_write else forward(asked)
    with pytest.raises(StoreError, match="does not show"):
        proxied.publish(small)


def test_a_question_is_not_answered_across_a_publish(small, proxied, mock):
    proxied.publish(small)
    feed(small, job("three", 9, ["c"], ["d"]))
    forward = mock.answer

    def publish_meanwhile(asked):
        if "lin:hop ?hop" in asked.query:
            mock.answer = forward
            proxied.publish(small)
        return forward(asked)

    mock.answer = publish_meanwhile
    with pytest.raises(StoreError, match="while it was being read"):
        proxied.view(small).edges()


def test_other_data_is_left_alone_even_by_a_takeover(small, remote, tmp_path):
    neighbour = Remote(remote.url, f"{remote.graph}:other")
    dataset = small.query("SELECT ?d { ?d lin:name 'a' }").rows[0][0]
    theirs = {(str(dataset), NOTE, '"checked"'), ("<urn:test:thing>", NOTE, '"theirs"')}
    for target in (remote, neighbour):
        target.change("INSERT", " . ".join(map(" ".join, theirs)))
    assert remote.publish(small).foreign == 2
    small.tombstone(field_edge(small), agent="Counsel")
    assert remote.publish(small).foreign == 2
    assert remote.triples() == triples_of(small) | theirs

    other = kg.open(tmp_path / "other")
    other.ingest(EXAMPLES / "retry-and-correction")
    with pytest.raises(StoreError, match="another store"):
        remote.publish(other)
    assert remote.triples() == triples_of(small) | theirs
    remote.publish(other, replace=True)
    assert remote.triples() == triples_of(other) | theirs
    assert neighbour.triples() == theirs


def test_lineage_that_someone_else_loaded_is_not_removed_unasked(small, remote):
    remote.change("INSERT", f"<urn:test:edge> a <{LIN}LineageAssertion>")
    with pytest.raises(StoreError, match="never had"):
        remote.publish(small)
    assert len(remote.triples()) == 1


def test_a_changed_value_is_noticed_and_restored(small, remote):
    remote.publish(small)
    dataset = small.query("SELECT ?d { ?d lin:name 'a' }").rows[0][0]
    remote.change("DELETE", f'{dataset} <{LIN}name> "a"')
    remote.change("INSERT", f'{dataset} <{LIN}name> "z"')
    result = remote.publish(small)
    assert (result.changed_elsewhere, result.added, result.removed) == (True, 1, 1)
    assert remote.triples() == triples_of(small)
    assert not remote.publish(small).changed_elsewhere


@pytest.mark.parametrize("quick", [False, True])
def test_a_dropped_graph_is_filled_again(small, proxied, quick):
    proxied.publish(small)
    proxied.store.connection.update(f"DROP GRAPH <{proxied.graph}>")
    assert proxied.publish(small, quick=quick).changed_elsewhere
    assert proxied.triples() == triples_of(small)


def test_sparql_update_alone_is_enough(estate, remote, server):
    remote.publish(estate, update_url=server.update_url)
    assert remote.triples() == triples_of(estate)


def test_a_store_can_keep_its_index_in_a_server(small, remote, run, tmp_path):
    assert run.json("index", remote.url, "--graph", remote.graph)["index"] == "remote"
    assert not (small.path / "index.oxigraph").exists()
    assert "dba" not in (small.path / "index.json").read_text().replace(remote.graph, "")

    assert small.ingest(EXAMPLES / "retry-and-correction").rejected == 0
    for report in job("three", 9, ["c"], ["d"]):
        feed(small, report)
    small.retract(edge_between(small, "b", "c"), agent="Auditor")
    (tmp_path / "bad.ttl").write_text(f"<urn:test:edge> a <{LIN}LineageAssertion> .")
    assert small.ingest(tmp_path / "bad.ttl").rejected == 1
    assert run("verify").exit_code == 0
    small.tombstone(field_edge(small), agent="Counsel")
    answer, held = small.trace("mart.report").to_json(), remote.triples()
    assert not (small.path / "index.oxigraph").exists()

    assert run.json("index", "embedded")["index"] == "embedded"
    assert triples_of(small) == held
    assert small.trace("mart.report").to_json() == answer


def test_a_remote_index_catches_up_after_an_outage(small, proxied, mock):
    small.index(proxied.url, graph=proxied.graph)
    forward = mock.answer
    mock.answer = lambda asked: Answer(503) if asked.path.startswith("/store") else forward(asked)
    with pytest.raises(StoreError, match="is kept"):
        feed(small, job("three", 9, ["c"], ["d"]))
    with pytest.raises(StoreError, match="503"):
        small.edges()
    mock.answer = forward
    assert small.depends("d", "a").verdict == "yes"


def test_an_index_that_does_not_work_is_not_chosen(small, mock, run):
    assert run("index", f"{mock.url}/query").exit_code == 2
    assert "key" in run("index", f"{mock.url}/query?token=hunter2").stderr
    assert run.json("index")["index"] == "embedded"
