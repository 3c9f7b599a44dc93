"""`kg match` proposes, and what it records can never pass for evidence."""

import pytest

from tests.authored.support import record, state_of
from tests.support import pairs


@pytest.fixture(autouse=True)
def estate(store):
    columns = ["CustomerID", "amount", "note"]
    record(
        store,
        boundaries=[{"dataset": name, "cause": "external-supplier", "columns": columns} for name in ("drop", "feed")],
        datasets=[
            {"dataset": "orders", "columns": ["customer_id", "amounts"]},
            {"dataset": "sums", "columns": "amount"},
        ],
    )


def test_it_proposes_equal_names_and_writes_nothing(run, store):
    before = state_of(store)
    assert pairs(store.match("drop").matches, "status") == [
        ("drop.CustomerID", "orders.customer_id", "proposed"),
        ("drop.amount", "sums.amount", "proposed"),
    ]
    assert "Nothing was written" in run("match", "drop").output
    assert state_of(store) == before


def test_what_it_records_is_only_a_lead(run, store):
    assert run("match", "drop", "--target", "sums", "--record", "--agent", "Data steward").exit_code == 0
    [edge] = store.edges().edges
    assert (edge.capture_method, edge.mode, edge.confidence) == ("inferred", "indirect", "lowest")
    assert store.explain(edge.id).producer_event.kind == "harvest"
    assert store.depends("sums", "drop").verdict == "unknown"


@pytest.mark.parametrize("decision", ["confirm", "retract", "tombstone"])
def test_it_neither_repeats_a_match_nor_brings_one_back(store, decision):
    options = {"columns": ["amount"], "record": True, "agent": "Data steward"}
    store.match("drop", **options)
    getattr(store, decision)(store.edges().edges[0].id, agent="Data steward")
    record(store, datasets=[{"dataset": name, "columns": ["amount", "more"]} for name in ("drop", "sums")])
    again = store.match("drop", **options)
    assert ([found.status for found in again.matches], again.ingest) == (["known"], None)


def test_it_says_why_it_cannot_run(run):
    for arguments, words in [
        (["orders"], "no boundary"),
        (["drop", "--record"], "agent"),
        (["drop", "--column", "x"], "Known"),
    ]:
        result = run("match", *arguments)
        assert (result.exit_code, words in result.output) == (2, True)
