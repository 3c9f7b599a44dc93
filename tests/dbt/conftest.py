import pytest

import kg
from tests.dbt.artifacts import SHOP


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The real dbt example, ingested. Tests must not write to it."""
    workspace = kg.open(tmp_path_factory.mktemp("shop") / "store")
    assert workspace.ingest(SHOP).rejected == 0
    return workspace
