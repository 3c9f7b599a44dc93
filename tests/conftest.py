import os
import shutil
import tempfile
from pathlib import Path

import pytest

import kg
from kg.write import intake
from tests.support import EXAMPLES, Command

_IN_MEMORY = Path("/dev/shm")


def pytest_configure():
    """Each commit is synced to disk, which is a fifth of the tests' time. Folders in memory spare them that."""
    if "TMPDIR" not in os.environ and os.access(_IN_MEMORY, os.W_OK) and shutil.disk_usage(_IN_MEMORY).free > 2**32:
        os.environ["TMPDIR"] = tempfile.tempdir = str(_IN_MEMORY)


@pytest.fixture(autouse=True)
def _faults_fail_tests(monkeypatch):
    """An ingest sets aside a document that trips a bug. A test must not take that for a refusal of bad input."""

    def reraise(error):
        raise error

    monkeypatch.setattr(intake, "blame_on_input", reraise)


@pytest.fixture
def store(tmp_path):
    """A workspace whose folder does not exist yet."""
    return kg.open(tmp_path / "store")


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
