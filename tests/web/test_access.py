"""Tokens, Host and Origin. The application is called in place, so no test listens beyond the loopback address."""

import pytest

from kg.web import server
from tests.support import event
from tests.web.support import BATCH, LINEAGE, READ, TOKENS, WRITE, bearer

EVENT = event("COMPLETE", "r", 0, ["a"], ["b"])
BOTH = {"read_token": READ, "write_token": WRITE}
READS = ["/", "/api/v1/datasets", "/sparql", "/query", "/?format=csv"]


@pytest.fixture
def started(monkeypatch):
    """The settings with which `kg serve` would have started."""
    found = []
    monkeypatch.setattr(server, "serve", lambda _, settings, __: found.append(settings))
    for name in TOKENS:
        monkeypatch.delenv(name, raising=False)
    return found


def test_it_listens_on_loopback_unless_told_otherwise(run, started):
    run("serve")
    assert [settings.host for settings in started] == ["127.0.0.1"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "lineage.example"])
def test_another_address_needs_both_tokens(run, started, monkeypatch, host):
    for name, token in TOKENS.items():
        result = run("serve", "--host", host)
        assert (result.exit_code, started, "KG_WRITE_TOKEN" in result.stderr) == (2, [], True)
        monkeypatch.setenv(name, token)
    assert run("serve", "--host", host).exit_code == 0
    assert READ not in repr(started)
    assert WRITE not in repr(started)


@pytest.mark.parametrize("write", [READ, "has a space", "größe"])
def test_a_token_that_is_shared_or_cannot_be_sent_is_refused_unquoted(run, started, monkeypatch, write):
    monkeypatch.setenv("KG_READ_TOKEN", READ)
    monkeypatch.setenv("KG_WRITE_TOKEN", write)
    result = run("serve")
    assert (result.exit_code, started, write in result.output) == (2, [], False)


def test_each_token_opens_only_its_own_routes(app, store):
    client = app(**BOTH)
    wrong = [{}, bearer(""), bearer(READ[:-1]), {"Authorization": "Basic %%%"}, {"Authorization": b"Basic \xff"}]
    for headers in [*wrong, bearer(WRITE)]:
        assert {client.get(path, headers=headers).status_code for path in READS} == {401}
    for headers in [*wrong, bearer(READ)]:
        assert {client.post(path, json=EVENT, headers=headers).status_code for path in (LINEAGE, BATCH)} == {401}
    assert store.edges().edges == ()
    assert {client.get(path, headers=bearer(READ)).status_code for path in READS} == {200}
    assert client.post(LINEAGE, json=EVENT, headers=bearer(WRITE)).status_code == 200
    assert client.get("/healthz").status_code == 200


def test_a_browser_gives_the_read_token_as_a_password_and_cannot_write_that_way(app):
    client = app(**BOTH)
    assert "Basic" in client.get("/").headers["WWW-Authenticate"]
    assert client.get("/", auth=("anyone", READ)).status_code == 200
    assert client.post(LINEAGE, json=EVENT, auth=("anyone", WRITE)).status_code == 401


FOREIGN = [
    {"Origin": "https://other.example"},
    {"Origin": "http://127.0.0.1:5001"},
    {"Origin": "null"},
    {"Host": "rebound.example:5000"},
    {"Host": "rebound.example:5000", "Origin": "http://rebound.example:5000"},
    {"Host": "127.0.0.1.rebound.example"},
    {"Host": "localhost@rebound.example"},
    {"Host": ""},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
]


@pytest.mark.parametrize("settings", [{}, BOTH, {**BOTH, "host": "0.0.0.0"}], ids=["open", "tokens", "public"])
def test_another_origin_can_neither_read_nor_write(app, store, settings):
    client = app(**settings)
    for headers in FOREIGN:
        replies = [client.get(path, headers={**bearer(READ), **headers}) for path in [*READS, "/healthz"]]
        replies += [client.post(LINEAGE, json=EVENT, headers={**bearer(WRITE), **headers})]
        replies += [client.options(LINEAGE, headers={"Access-Control-Request-Method": "POST", **headers})]
        assert {reply.status_code for reply in replies} == {403}, headers
        assert not any("access-control-allow-origin" in reply.headers for reply in replies)
    assert store.edges().edges == ()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost:5000"},
        {"Host": "[::1]:5000"},
        {"Origin": "http://127.0.0.1:5000"},
        {"Host": "Lineage.Example", "Origin": "https://lineage.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_its_own_names_and_a_followed_link_are_answered(app, headers):
    reply = app(allowed_hosts=("lineage.example",)).get("/", headers=headers)
    assert reply.status_code == 200
    assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
