"""A client of the release's server keeps working. This also covers `KG_READ_TOKEN` and `KG_WRITE_TOKEN`."""

from tests.promises import routes
from tests.promises.doors import kept_store, served
from tests.promises.lists import lost


def test_routes_answer_as_they_did(tmp_path):
    with served(kept_store(tmp_path / "store"), **routes.TOKENS) as client:
        assert lost("routes", routes.routes(client)) == []
