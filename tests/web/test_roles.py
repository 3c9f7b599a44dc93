"""Named tokens, sign-in and single sign-on. Every route of the application is held against every role."""

import re

import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from starlette.testclient import TestClient

import kg
from kg.model.actors import Role
from kg.web.app import create_app
from kg.web.forms import posted
from kg.web.rules import all_ruled, allow
from kg.web.settings import Settings
from tests.support import event
from tests.web.support import LINEAGE, READ, WRITE, Page, bearer

BROWSER = {"Accept": "text/html,*/*"}
PROXY = {"user_header": "X-Forwarded-User", "trusted_proxies": ("127.0.0.1",)}
FOR_ANYONE = ("/healthz", "/static", "/sign-in", "/sign-out")
POSTS_FOR_READERS = ("/sparql",)
POSTS_FOR_PRODUCERS = ("/api/v1/lineage", "/api/v1/lineage/batch", "/api/v1/ingest", "/api/v1/ingest/names")


def let_in(method, path):
    """Any other GET is a reader's, and any other POST a steward's alone."""
    if path in FOR_ANYONE:
        return {"nobody", "revoked", "unknown", "reader", "producer", "steward"}
    if method in ("GET", "HEAD") or path in POSTS_FOR_READERS:
        return {"reader", "steward"}
    return {"producer", "steward"} if path in POSTS_FOR_PRODUCERS else {"steward"}


def client_of(store, peer="127.0.0.1", **settings):
    application = create_app(store.path, Settings(**settings))
    return TestClient(application, "http://127.0.0.1:5000", follow_redirects=False, client=(peer, 50000))


def every_route(client):
    for route in client.app.app.routes:
        address = f"{route.path}/base.css" if isinstance(route, Mount) else re.sub(r"\{\w+\}", "history", route.path)
        yield from ((method, route.path, address) for method in getattr(route, "methods", None) or ["GET"])


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    store = kg.open(tmp_path_factory.mktemp("team") / "store")
    tokens = {role: store.token_add(f"a {role}", role=role).token for role in ("reader", "producer", "steward")}
    tokens["revoked"] = store.token_add("gone", role="steward").token
    store.token_revoke("gone")
    return store, tokens


def sign_in(client, token, **more):
    return client.post("/sign-in", data={"token": token, **more}, headers=BROWSER)


def test_every_route_against_every_role(team):
    store, tokens = team
    client = client_of(store, read_token=READ, write_token=WRITE, **PROXY)
    callers = [("nobody", {}), ("unknown", bearer("kg_guess")), ("reader", bearer(READ)), ("producer", bearer(WRITE))]
    callers += [(role, bearer(token)) for role, token in tokens.items()]
    callers += [("reader", {"X-Forwarded-User": name}) for name in ("anyone", "gone", "a producer")]
    routes = list(every_route(client))
    assert len(routes) > 30
    for method, path, address in routes:
        for role, headers in callers:
            # A question with this time is let in or not, and then fails at once.
            reply = client.request(method, address, params={"as_of": "never"}, headers=headers)
            assert reply.status_code < 500
            assert (reply.status_code not in (401, 403)) == (role in let_in(method, path)), (method, path, role)


def test_no_route_serves_another_origin(team):
    store, tokens = team
    client = client_of(store)
    sign_in(client, tokens["steward"])
    for method, _, address in every_route(client):
        for headers in ({"Origin": "http://127.0.0.1:5001"}, {"Sec-Fetch-Site": "same-site"}):
            assert client.request(method, address, headers=headers).status_code == 403, address


def test_a_route_without_a_rule_stops_the_start():
    with pytest.raises(TypeError, match="/new"):
        all_ruled([Route("/new", PlainTextResponse)])


def test_tokens_at_the_command_line(run, store):
    token = run("token", "add", "Zoë Ito", "--role", "steward").stdout.removesuffix("\n")
    assert re.fullmatch(r"kg_[\w-]{43}", token)
    assert not any(token[3:].encode() in file.read_bytes() for file in store.path.rglob("*") if file.is_file())
    for name in ("ZOË  ito", " ", "two\nlines"):
        assert run("token", "add", name, "--role", "reader").exit_code == 2
    assert run("token", "revoke", "nobody").exit_code == 2
    assert [run("token", "revoke", "zoë ito").exit_code for _ in range(2)] == [0, 0]
    assert run("token", "add", "Zoë Ito", "--role", "reader").exit_code == 0
    assert "1 token in use, 1 revoked" in run("token", "list").stdout
    assert [(t.role, t.revoked_at is None) for t in store.token("list").tokens] == [
        ("steward", False),
        ("reader", True),
    ]


def test_a_running_server_asks_from_the_first_token_on_and_after_the_last(app, store):
    client = app()

    def statuses(**options):
        sent = client.post(LINEAGE, json=event("START", "r", 0), **options)
        return client.get("/api/v1/history", **options).status_code, sent.status_code

    assert statuses() == (200, 200)
    token = store.token_add("ada", role="steward").token
    assert (statuses(), statuses(headers=bearer(token))) == ((401, 401), (200, 200))
    assert statuses(auth=("anyone", token)) == (200, 401)
    sign_in(client, token)
    assert statuses() == (200, 401)
    store.token_revoke("ada")
    assert (statuses(), statuses(headers=bearer(token))) == ((401, 401), (401, 401))
    assert "was revoked" in client.get("/", headers=BROWSER).text
    assert app().get("/api/v1/history").status_code == 401


def test_a_damaged_token_list_lets_nobody_in(app, store):
    store.token_add("ada", role="reader")
    (store.path / "tokens.sqlite").write_bytes(b"damaged" * 1000)
    with pytest.raises(kg.KgError, match=r"tokens\.sqlite"):
        app()


def test_a_browser_signs_in_and_out(team):
    store, tokens = team
    client = client_of(store)
    asked = client.get("/runs?page=2", headers=BROWSER)
    assert (asked.status_code, "Basic" in asked.headers["WWW-Authenticate"]) == (401, False)
    assert "kg token add" in Page(asked.text).text
    assert Page(asked.text).values("value") == ["/runs?page=2"]
    assert [sign_in(client, token).status_code for token in ("", tokens["revoked"], tokens["producer"])] == [
        401,
        401,
        403,
    ]
    for elsewhere in ("//other.example", "/\\other.example", "https://other.example", "/\t/other.example"):
        assert sign_in(client, tokens["reader"], next=elsewhere).headers["Location"] == "/"
    done = sign_in(client, tokens["reader"], next="/runs?page=2")
    assert done.headers["Location"] == "/runs?page=2"
    assert "HttpOnly" in done.headers["Set-Cookie"]
    assert tokens["reader"] not in done.headers["Set-Cookie"]
    assert "a reader reader Sign out" in Page(client.get("/runs").text).text
    cookies = {"Cookie": done.headers["Set-Cookie"].partition(";")[0]}
    client.post("/sign-out")
    assert [client.get("/", headers=headers).status_code for headers in ({}, cookies)] == [401, 401]


def test_a_name_counts_only_from_the_proxy_and_only_once(team):
    store, _ = team
    name = ("X-Forwarded-User", "A Steward")
    assert "a steward steward" in Page(client_of(store, **PROXY).get("/", headers=[name]).text).text
    assert client_of(store, **PROXY).get("/", headers=[name, (name[0], "anyone")]).status_code == 401
    assert client_of(store, "127.0.0.2", **PROXY).get("/", headers=[name]).status_code == 401
    assert client_of(store).get("/", headers=[name]).status_code == 401


@pytest.mark.parametrize("proxies", [(), ("0.0.0.0/0",), ("proxy.example",)])
def test_a_user_header_needs_its_proxy(proxies):
    with pytest.raises(kg.KgError, match="--trusted-proxy"):
        Settings(user_header="X-Forwarded-User", trusted_proxies=proxies)


def test_a_form_needs_its_own_callers_key_and_works_once(team):
    store, tokens = team
    client, done = client_of(store), []

    async def handle(request, form):
        done.append((request.user.name, form.text("reason"), form.files["sheet"]))
        return PlainTextResponse(str(len(done)))

    client.app.app.routes.extend(
        allow(
            Role.STEWARD,
            Route("/key", lambda request: PlainTextResponse(request.user.form_key())),
            Route("/act", posted(handle), methods=["POST"]),
        )
    )

    def post(key):
        return client.post("/act", data={"key": key, "reason": "why"}, files={"sheet": ("a.csv", b"x")})

    sign_in(client, tokens["steward"])
    earlier = client.get("/key").text
    sign_in(client, tokens["steward"])
    assert {post(key).status_code for key in ("", "a.b", earlier)} == {403}
    key = client.get("/key").text
    assert [post(key).text, post(key).text] == ["1", "1"]
    assert done == [("a steward", "why", [("a.csv", b"x")])]
