"""The name of an erased column does not stay in another store's list of a table's columns."""

import pytest

import kg
from tests.support import columns, feed, field, job, stored_bytes, table

SIGNED = {"agent": "Privacy officer", "evidence": "GOV-1"}


def exported(folder, *events):
    other = kg.open(folder / "other")
    feed(other, *events)
    (path := folder / "other.ttl").write_text(other.export())
    return path


def erase(store):
    [edge] = (edge for edge in store.edges().edges if "diagnosis" in (edge.source.column, edge.target.column))
    return store.tombstone(edge.id, **SIGNED)


@pytest.mark.parametrize("again", [False, True])
def test_a_reported_order_is_erased_and_does_not_come_back(store, tmp_path, again):
    source = table("a", schema={"fields": [{"name": "x"}, {"name": "diagnosis"}]})
    made = columns(x=[field("a", "x", "DIRECT/IDENTITY")], y=[field("a", "diagnosis", "DIRECT/IDENTITY")])
    path = exported(tmp_path, job("copy", 0, [source], [table("b", columnLineage=made)]))
    store.ingest(path)
    assert b"diagnosis" in stored_bytes(store)
    erase(store)
    if again:
        path = exported(tmp_path, job("more", 5, ["c"], ["d"]))
        assert store.ingest(path).accepted == 1
    assert b"diagnosis" not in stored_bytes(store)
    assert store.verify().ok


def test_a_name_that_a_write_lists_is_said_to_be_kept(store, tmp_path):
    sql = {"sql": {"query": "create table b as select x, w as diagnosis from a", "dialect": "postgres"}}
    store.ingest(exported(tmp_path, job("copy", 0, ["a"], ["b"], job_facets=sql)))
    assert [kept for kept in erase(store).kept if "diagnosis" in kept] == ["the name b.diagnosis, which a write lists"]
