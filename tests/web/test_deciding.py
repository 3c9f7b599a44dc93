"""Decisions through the server, and who answers for each write."""

import json

import pytest

import kg
from kg.model.actors import Actor
from tests.authored.support import a_correction
from tests.support import EXAMPLES, event, feed
from tests.web.support import LINEAGE, READ, WRITE, bearer


def stewards(store, *names):
    return [bearer(store.token_add(name, role="steward").token) for name in names]


def correct(store, tmp_path, **more):
    (path := tmp_path / "fix.yaml").write_text(json.dumps({"namespace": "db", "corrections": [a_correction(**more)]}))
    assert store.ingest(path).accepted == 1
    return next(edge.id for edge in store.edges().edges if edge.manual)


def test_a_decision_is_recorded_under_the_callers_name(app, store, run):
    [ada], client = stewards(store, "Ada"), app(user_header="X-User", trusted_proxies=("127.0.0.1",))
    client.post(LINEAGE, json=event("COMPLETE", "r", 0, ["a"], ["b"]), headers=ada)
    [edge] = (edge.id for edge in store.edges().edges)
    for body in ({"id": edge, "agent": "Internal Audit"}, {"id": edge, "al": True}, {"id": edge, "all": "no"}, []):
        assert client.post("/api/v1/confirm", json=body, headers=ada).status_code == 400
    assert client.post("/api/v1/confirm", json={"id": "ffffffff"}, headers=ada).status_code == 404
    assert client.post("/api/v1/confirm", data={"id": edge}, headers=ada).status_code == 415
    assert client.post("/api/v1/confirm", json={"id": edge, "all": True}, headers=ada).json()["status"] == "confirmed"
    assert run("retract", edge, "--agent", "Internal Audit").exit_code == 0
    assert client.post("/api/v1/confirm", json={"id": edge}, headers=ada).status_code == 409

    received, *decisions = store.history().writes
    assert received.sources == ("(received over HTTP from Ada)",)
    assert [(w.action, w.about, w.agent, w.authenticated_by, w.self_declared) for w in decisions] == [
        ("confirm", (edge,), "Ada", "token", False),
        ("retract", (edge,), "Internal Audit", None, True),
    ]
    assert [write.all for write in decisions] == [True, False]
    assert "Internal Audit (self-declared)  retract" in run("history").stdout
    explained = store.explain(edge)
    assert [step.signed for step in (*explained.history[1:], *explained.standing)] == [
        "Ada",
        "Internal Audit (self-declared)",
        "Ada",
    ]
    assert (store.verify().findings, store.validate().conforms) == ((), True)


@pytest.mark.parametrize("settings", [{}, {"read_token": READ, "write_token": WRITE}])
def test_nobody_decides_through_the_server_without_a_name(app, store, settings):
    feed(store, event("COMPLETE", "r", 0, ["a"], ["b"]))
    body = {"id": store.edges().edges[0].id, "agent": "Ada"}
    for headers in ({}, bearer(READ), bearer(WRITE)):
        assert app(**settings).post("/api/v1/tombstone", json=body, headers=headers).status_code == 401


def test_nobody_confirms_a_correction_that_they_made_or_sent(app, store, tmp_path, run):
    sender, author, other = stewards(store, "Sam", "ana  LYST", "Ada")
    edge, client = correct(store.acting_as(Actor("Sam", "token")), tmp_path, agent="Ana Lyst"), app()
    for headers in (sender, author):
        for every_run in (False, True):
            reply = client.post("/api/v1/confirm", json={"id": edge, "all": every_run}, headers=headers)
            assert (reply.status_code, reply.json()["findings"][0]["rule"]) == (409, "own-correction")
    assert run("confirm", edge, "--agent", "Ana Lyst\u200b").exit_code == 1
    copy = kg.open(tmp_path / "copy")
    (tmp_path / "copy.ttl").write_text(store.export())
    copy.ingest(tmp_path / "copy.ttl")
    assert not copy.confirm(edge, agent="Ana Lyst").changed
    assert client.post("/api/v1/confirm", json={"id": edge}, headers=other).status_code == 200
    assert client.post("/api/v1/retract", json={"id": edge}, headers=author).status_code == 200


def test_who_explains_a_logged_write_cannot_confirm_it(app, store):
    ada, bo = stewards(store, "Ada", "Bo")
    store.ingest(EXAMPLES / "unexplained-write")
    writes, client = [write.id for write in store.unexplained().writes], app()
    said = {"id": writes, "evidence": "FIN-1", "reason": "a typo"}
    assert client.post("/api/v1/justify", json=said, headers=ada).json()["accepted"] == len(writes)
    assert store.history().writes[-1].agent == "Ada"
    loader = {"account": "loader", "tables": "bank.risk.exposures", "reason": "it loads them", "namespace": "postgres"}
    assert client.post("/api/v1/vouch", json=loader, headers=bo).json()["accepted"] == 1
    store.vouch(**loader, agent="Internal Audit")
    assert [(w.agent, w.self_declared) for w in store.history().writes[-2:]] == [
        ("Bo", False),
        ("Internal Audit", True),
    ]
    edge = next(edge.id for edge in store.edges().edges if edge.produced_by.kind == "activity")
    assert [client.post("/api/v1/confirm", json={"id": edge}, headers=who).status_code for who in (ada, bo)] == [
        409,
        200,
    ]
