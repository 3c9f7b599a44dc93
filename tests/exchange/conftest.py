import os
import secrets

import pytest

import kg
from kg.index.remote import transport
from tests.exchange import servers
from tests.exchange.mocks import Mock, forwarding
from tests.exchange.support import ESTATE, Remote, edge_between
from tests.logs.support import NAMESPACE, Log
from tests.support import EXAMPLES


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("KG_SPARQL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transport, "PAUSES", (0, 0, 0))


@pytest.fixture(scope="session")
def oxigraph_server(tmp_path_factory):
    with servers.oxigraph(tmp_path_factory.mktemp("oxigraph")) as server:
        yield server


@pytest.fixture(scope="session")
def virtuoso_server(tmp_path_factory):
    with servers.virtuoso(tmp_path_factory.mktemp("virtuoso")) as server:
        yield server


@pytest.fixture(scope="session")
def fuseki_server(tmp_path_factory):
    with servers.fuseki(tmp_path_factory.mktemp("fuseki")) as server:
        yield server


@pytest.fixture(scope="session")
def default_blazegraph(tmp_path_factory):
    with servers.blazegraph(tmp_path_factory.mktemp("blazegraph")) as server:
        yield server


@pytest.fixture(scope="session")
def blazegraph_server(default_blazegraph):
    return servers.with_exact_times(default_blazegraph)


# The marks keep the Java servers out of a plain run. `make interop` selects them.
_JAVA_SERVERS = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("fuseki", "blazegraph")]


@pytest.fixture(scope="session", params=["oxigraph", pytest.param("virtuoso", marks=pytest.mark.slow), *_JAVA_SERVERS])
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def remote(server, monkeypatch):
    """A graph that no other test uses, with the credentials to write it."""
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return Remote(server.url, f"urn:test:{secrets.token_hex(6)}")


@pytest.fixture
def mock():
    with Mock() as made:
        yield made


@pytest.fixture
def proxied(mock, oxigraph_server):
    """The same on Oxigraph, behind a mock that a test can make misbehave."""
    mock.answer = forwarding(oxigraph_server.url)
    return Remote(f"{mock.url}/query", f"urn:test:{secrets.token_hex(6)}")


@pytest.fixture(scope="session")
def estate(tmp_path_factory):
    """The examples and estate.yaml, with a retraction and a tombstone. Tests must not write to it."""
    workspace = kg.open(tmp_path_factory.mktemp("estate") / "store")
    examples = [EXAMPLES / name for name in ("airflow", "partial-evidence", "retry-and-correction")]
    assert workspace.ingest(*examples, ESTATE).rejected == 0
    workspace.retract(edge_between(workspace, "lab.wrong", "lab.summary"), agent="Auditor", reason="a mix-up")
    workspace.tombstone(edge_between(workspace, "lab.private", "lab.summary"), agent="Counsel", reason="on request")
    log = Log()
    for account in ("loader", "clerk", "analyst"):
        log.session(account, "INSERT INTO notes (text) VALUES ('checked')")
    workspace.ingest(log.save(workspace.path.parent / "log.json"), namespace=NAMESPACE)
    workspace.vouch("loader", "shop.public.notes", agent="Steward", reason="the load", since="2026-01-01")
    workspace.vouch("analyst", "shop.public.notes", agent="Steward", reason="a stand-in", until="2026-01-01")
    workspace.justify(
        workspace.unexplained(account="clerk").writes[0].id, agent="Clerk", evidence="T-7", reason="a note"
    )
    return workspace


@pytest.fixture(scope="session")
def published(estate, server):
    remote = Remote(server.url, "urn:test:estate")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        remote.publish(estate)
    return remote
