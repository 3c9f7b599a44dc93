"""Events that are damaged in the inbox or kill their deriver, and what `/healthz` says."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from kg.journal.inbox import Inbox
from kg.web import health
from kg.write import inbox, writer
from tests.support import event, pairs

BATCH = "/api/v1/lineage/batch"
GOOD, ODD = event("COMPLETE", "load", 0, ["a"], ["b"]), event("COMPLETE", "odd", 0, ["x"], ["y"])
DIES_ON_ODD = """
import os, sys, kg
from kg.write import writer
derive = writer.derive
writer.derive = lambda docs, more: os._exit(9) if "run:odd" in docs[0].keys else derive(docs, more)
kg.open(sys.argv[1]).edges()
"""


def edit(store, statement):
    with closing(sqlite3.connect(store.path / "inbox.sqlite")) as db, db:
        assert db.execute(statement).rowcount == 1


@pytest.mark.slow
def test_an_event_that_kills_its_process_is_set_aside_and_the_rest_go_on(app, store, run):
    client = app()
    client.post(BATCH, json=[ODD, GOOD])
    ends = [subprocess.run([sys.executable, "-c", DIES_ON_ODD, store.path]).returncode for _ in range(5)]
    assert (ends, pairs(store.edges().edges)) == ([9, 9, 9, 9, 0], [("a", "b")])
    [kept] = run.json("refused")["events"]
    assert (kept["run"], kept["findings"][0]["rule"]) == ("odd", "deriver-died")
    assert client.get("/healthz").json()["refused"] == 1
    assert run.json("refused", "--retry")["accepted"] == 1


def test_a_fault_of_the_disk_is_not_held_against_an_event(app, store, run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    app().post(BATCH, json=[GOOD])
    with monkeypatch.context() as patch:
        patch.setattr(writer.Change, "commit", full)
        assert [run("edges").exit_code for _ in range(4)] == [2] * 4
    assert pairs(store.edges().edges) == [("a", "b")]


@pytest.mark.parametrize(
    "change",
    ["content = replace(content, '\"x\"', '\"z\"')", "content = CAST(x'ff' AS TEXT)", "digest = ''", "received_at = 1"],
)
def test_a_damaged_row_is_never_derived_and_fails_verification(app, store, run, tmp_path, change):
    app().post(BATCH, json=[ODD, GOOD])
    edit(store, f"UPDATE waiting SET {change} WHERE seq = 1")
    assert pairs(store.edges().edges) == [("a", "b")]
    assert [finding.rule for finding in store.verify().findings] == ["inbox-digest"]
    assert "any run" in inbox.refused_runs(store.path)
    assert (run("refused", "--retry").exit_code, run("backup", tmp_path / "backup").exit_code) == (1, 2)
    assert run.json("refused", "--drop", run.json("refused")["events"][0]["id"])["dropped"] == 1
    assert store.verify().ok


def test_health_fails_while_the_backlog_stands_still(app, store, monkeypatch):
    timer = [0]
    monkeypatch.setattr(health, "time", SimpleNamespace(monotonic=lambda: timer[0]))
    client = app()
    timer[0] = 1000
    client.post(BATCH, json=[GOOD])
    assert client.get("/healthz").status_code == 200
    timer[0] += 61
    reply = client.get("/healthz")
    assert (reply.status_code, reply.json()["problems"]) == (503, ["the backlog has not moved for 61 s"])
    store.edges()
    assert client.get("/healthz").status_code == 200


def test_health_fails_while_the_disk_is_full(app, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    client = app()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
        assert client.get("/healthz").status_code == 503
    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "add", full)
        client.post(BATCH, json=[GOOD])
    assert client.get("/healthz").status_code == 503
    client.post(BATCH, json=[GOOD])
    assert client.get("/healthz").status_code == 200
