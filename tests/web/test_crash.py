"""A 2xx is a promise that survives SIGKILL."""

import json
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

import httpx
import pytest

from kg.model.digests import digest_json
from tests.support import event
from tests.web.support import LINEAGE, PATIENCE, serving, until

pytestmark = pytest.mark.slow

CLIENTS, RUNS, EVENTS_PER_RUN = 8, 100, 40


def _events():
    """5,000 in all. Every fourth comes twice in a row, so two clients send it at the same time."""
    kinds = ["START", *["RUNNING"] * (EVENTS_PER_RUN - 2), "COMPLETE"]
    for run in range(RUNS):
        for step, kind in enumerate(kinds):
            ends = (["source"], [f"made{run}"]) if kind == "COMPLETE" else ()
            yield from [event(kind, f"run{run}", step, *ends, job="load")] * (1 if step % 4 else 2)


def _send(server, pending, acknowledged):
    """Until all is sent, or the server is gone."""
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=PATIENCE)) as connection:
        for place, sent in pending:
            try:
                connection.request("POST", LINEAGE, json.dumps(sent), {"Content-Type": "application/json"})
                reply = connection.getresponse()
                reply.read()
            except (ConnectionError, HTTPException):
                return
            assert reply.status == 200
            acknowledged.append(place)


def _ask(server, path, answered, stop):
    with server.client() as http, suppress(httpx.TransportError):
        while not stop.wait(0.2):
            http.get(path).raise_for_status()
            answered.add(path)


def _journalled(store):
    with store.held(), closing(sqlite3.connect(store.path / "journal.sqlite")) as journal:
        return Counter(name for (name,) in journal.execute("SELECT name FROM entries WHERE action = 'document'"))


def test_every_acknowledged_event_is_there_once_after_a_kill(store, run):
    events, acknowledged, answered, stop = list(_events()), [], set(), threading.Event()
    questions = ["/api/v1/datasets", "/sparql?query=ASK%7B?s%20?p%20?o%7D"]
    numbered = list(enumerate(events))
    assert len(events) == 5000

    with ThreadPoolExecutor(CLIENTS + len(questions)) as pool, serving(store) as server:
        tasks = [pool.submit(_ask, server, path, answered, stop) for path in questions]
        until(lambda: len(answered) == len(questions))
        pending = iter(numbered)
        tasks += [pool.submit(_send, server, pending, acknowledged) for _ in range(CLIENTS)]
        until(lambda: len(acknowledged) >= 2000)
        server.process.kill()
        stop.set()
        for task in tasks:
            task.result()
    before = set(acknowledged)
    assert len(before) < len(events)

    with ThreadPoolExecutor(CLIENTS) as pool, serving(store) as server:
        until(lambda: not server.get("/healthz").json()["deriving"])
        kept = _journalled(store)
        assert {kept[digest_json(events[place])] for place in before} == {1}

        pending = iter([(place, sent) for place, sent in numbered if place not in before])
        for task in [pool.submit(_send, server, pending, acknowledged) for _ in range(CLIENTS)]:
            task.result()
        assert len(acknowledged) == len(events)
        assert sorted(edge["target"]["name"] for edge in server.ask("edges")["edges"]) == sorted(
            f"made{number}" for number in range(RUNS)
        )
    assert _journalled(store) == dict.fromkeys(map(digest_json, events), 1)
    assert (run("verify").exit_code, run.json("refused")["events"]) == (0, [])
