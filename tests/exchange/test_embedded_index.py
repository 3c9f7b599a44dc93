"""The embedded index is disposable."""

import re

from kg import resources
from tests.support import EXAMPLES, feed, job


def test_damage_that_shows_only_in_a_query_costs_one_command(store, run):
    store.ingest(EXAMPLES / "airflow")
    store.rebuild()
    expected = run("export", "--compact").stdout
    for path in (store.path / "index.oxigraph").glob("*.sst"):
        # Each file names its table near its end. Opening the index does not scan those of the default graph.
        if len(content := path.read_bytes()) > 8000 and re.search(rb"d(spo|pos|osp)", content[-3000:]):
            start, end = len(content) // 10, len(content) // 2
            path.write_bytes(content[:start] + bytes(end - start) + content[end:])
    first = run("export", "--compact")
    assert (first.exit_code, "damaged" in first.stderr) == (2, True)
    assert run("export", "--compact").stdout == expected


def test_the_index_names_the_profile_of_the_release_that_opens_it(store, monkeypatch):
    feed(store, job("one", 0, ["a"], ["b"]))
    monkeypatch.setattr(resources, "profile_digest", lambda: "sha256:later")
    rows = store.query("SELECT ?digest { <urn:lineage-kg:export> lin:digest ?digest }").rows
    assert [digest.value for (digest,) in rows] == ["sha256:later"]
