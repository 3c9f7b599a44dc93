from contextlib import nullcontext

import pytest

import kg
from kg.write import intake
from tests.support import EXAMPLES, Command

pytest_plugins = ["tests.savings"]


@pytest.fixture(autouse=True)
def _faults_fail_tests(monkeypatch):
    """An ingest sets aside a document that trips a bug. A test must not take that for a refusal of bad input."""

    def reraise(error):
        raise error

    monkeypatch.setattr(intake, "blame_on_input", reraise)


@pytest.fixture
def store(tmp_path, request):
    """A workspace whose folder does not exist yet. Under the mark `held` it is empty, and stays open between calls."""
    workspace, mark = kg.open(tmp_path / "store"), request.node.get_closest_marker("held")
    with workspace.held() if mark and mark.args != (False,) else nullcontext():
        yield workspace


@pytest.fixture
def run(store):
    """The command line, on `store`."""
    return Command(store)


@pytest.fixture(scope="session")
def airflow(tmp_path_factory):
    """The real Airflow example, ingested. Tests must not write to it."""
    workspace = kg.open(tmp_path_factory.mktemp("airflow") / "store")
    workspace.ingest(EXAMPLES / "airflow")
    return workspace
