import os

import pytest

from tests.logs import server as servers


@pytest.fixture(scope="session")
def server():
    if servers.PROGRAMS is None or not (servers.PROGRAMS / "initdb").exists():
        reason = "PostgreSQL 15 or later is not installed (apt-get install postgresql)"
        (pytest.fail if os.environ.get("KG_REQUIRE_SERVERS") == "1" else pytest.skip)(reason)
    with servers.cluster() as made:
        yield made
