import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from starlette.testclient import TestClient

import kg
from kg.storage import session as sessions
from kg.web.app import create_app
from kg.web.settings import Settings
from tests.support import EXAMPLES, event, feed
from tests.web.support import hostile_events, serving

_DECLARED = """
namespace: demo
declarations:
  - {id: notes, agent: Analyst, evidence: NOTE-1, date: 2026-09-06, edges: [{source: queue.sheet, target: mart.report}]}
datasets:
  - {dataset: raw.orders, tags: [{name: pii, column: amount}], agent: Analyst, date: 2026-08-01}
"""


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="session")
def showcase(tmp_path_factory):
    """The examples, a declared edge, hostile names and a dataset with 60 sources. Tests must not write to it."""
    folder = tmp_path_factory.mktemp("showcase")
    workspace = kg.open(folder / "store")
    (folder / "declared.yaml").write_text(_DECLARED)
    examples = [EXAMPLES / name for name in ("airflow", "partial-evidence", "retry-and-correction")]
    assert workspace.ingest(*examples, folder / "declared.yaml").rejected == 0
    feed(workspace, *hostile_events(), event("COMPLETE", "gather", 0, [f"part{n:02}" for n in range(60)], ["wide"]))
    return workspace


@pytest.fixture(scope="session")
def site(showcase):
    with serving(showcase) as server:
        yield server


@pytest.fixture
def app(store):
    """Makes a client of the application on `store`, with no socket and no deriver: events wait for a question."""

    def make(**settings):
        with sessions.opened(store.path, write=True, create=True):
            pass
        return TestClient(create_app(store.path, Settings(**settings)), "http://127.0.0.1:5000", follow_redirects=False)

    return make


# Playwright runs an event loop in the tests' thread for as long as this lives, so it ends with its module.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        reason = "chromium is not installed"
        if os.environ.get("KG_REQUIRE_SERVERS") == "1":
            pytest.fail(f"{reason}, and KG_REQUIRE_SERVERS is set")
        pytest.skip(reason)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as launched:
        yield launched
