"""The release's environment variables keep their names and their effects. The server's are in `test_routes.py`."""

import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import kg
from tests.promises.doors import command, event, events_file


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("KG_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def endpoint():
    """The URL of a server that refuses every request, and the `Authorization` headers that it was sent."""
    seen = []

    class Refuser(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_error(403)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/query", seen
        server.shutdown()


def test_kg_store_names_the_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert kg.open().path == tmp_path / ".kg"
    monkeypatch.setenv("KG_STORE", str(tmp_path / "named"))
    assert kg.open().path == tmp_path / "named"
    assert command("ingest", events_file(tmp_path / "events.jsonl", event("START", "first"))).code == 0
    assert [run.id for run in kg.open(tmp_path / "named").runs().runs] == ["first"]


@pytest.mark.parametrize(
    ("variables", "header"),
    [
        ({"KG_SPARQL_TOKEN": "made-up"}, "Bearer made-up"),
        ({"KG_SPARQL_USER": "ann", "KG_SPARQL_PASSWORD": "pw", "KG_SPARQL_AUTH": "basic"}, "Basic YW5uOnB3"),
    ],
)
def test_credentials_reach_a_remote_store(endpoint, monkeypatch, variables, header):
    url, seen = endpoint
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert command("runs", "--endpoint", url).code == 2
    assert set(seen) == {header}


def test_kg_sparql_timeout_ends_the_wait_for_a_silent_server(monkeypatch):
    monkeypatch.setenv("KG_SPARQL_TIMEOUT", "0.2")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        outcome = command("runs", "--endpoint", f"http://127.0.0.1:{silent.getsockname()[1]}/query")
    assert (outcome.code, "0.2" in outcome.err) == (2, True)
