"""Confirming, retracting and erasing, and what the store knew when."""

import pytest

import kg
from kg.model.times import now
from tests.support import DBT, columns, event, feed, field, job, pairs, pinned, stored_bytes, table

STEWARD = {"agent": "data steward", "evidence": "GOV-7", "reason": "checked against the code"}


def field_edge(store, column):
    return next(edge for edge in store.edges().edges if edge.source.column == column)


def test_confirming_changes_neither_method_nor_confidence(store):
    feed(store, job("j", 0, ["a"], ["b"], producer=DBT))
    [before] = store.edges().edges
    store.confirm(before.id, **STEWARD)
    [after] = store.edges().edges
    assert (after.status, after.capture_method, after.confidence) == ("confirmed", "declared", "low")
    assert store.depends("b", "a").verdict == "unknown"
    step = store.explain(before.id.rpartition(":")[2][:8]).history[-1]
    assert (step.state, step.by, step.reason, step.evidence[0].name) == (
        "confirmed",
        *map(STEWARD.get, ("agent", "reason", "evidence")),
    )


def test_after_a_retraction_an_earlier_time_gives_the_earlier_answer(store, run):
    empty = now()
    feed(store, job("j", 0, ["a"], ["b"]))
    before = now()
    [edge] = store.edges().edges
    assert run("retract", edge.id, "--agent", "data steward").exit_code == 0
    assert store.depends("b", "a").verdict == "unknown"
    assert run.json("depends", "b", "a", "--as-of", before.isoformat())["verdict"] == "yes"
    assert store.as_of(empty).runs().runs == ()
    assert "prov:wasInfluencedBy" in store.as_of(before).export()
    assert "prov:wasInfluencedBy" not in store.export()


def test_an_earlier_time_shows_a_run_as_it_then_stood(store):
    feed(store, event("START", "j", 0))
    before = now()
    feed(store, event("FAIL", "j", 1))
    assert [view.runs().runs[0].status for view in (store.as_of(before), store)] == ["started", "failed"]


def test_states_only_move_forward(store, run):
    feed(store, job("j", 0, ["a"], ["b"]))
    [edge] = store.edges().edges
    assert [store.retract(edge.id, **STEWARD).changed for _ in range(2)] == [True, False]
    result = run("confirm", edge.id, "--agent", "data steward")
    assert result.exit_code == 1
    assert "append-only" in result.stdout


@pytest.mark.parametrize("verb", ["retract", "tombstone"])
def test_neither_the_same_nor_later_evidence_brings_an_ended_edge_back(store, verb):
    events = job("j", 0, ["a", "x"], ["b"])
    feed(store, events)
    getattr(store, verb)(store.edges().edges[0].id, **STEWARD)
    feed(store, events, event("COMPLETE", "j", 7, ["a", "x"], ["b"]))
    assert pairs(store.edges().edges) == [("x", "b")]
    assert store.verify().ok


def test_a_projection_stays_while_any_assertion_stands_behind_it(store):
    feed(store, job("one", 0, ["a"], ["b"]), job("two", 5, ["a"], ["b"]))
    found = []
    for edge in store.edges().edges:
        store.retract(edge.id, **STEWARD)
        found.append(store.query("ASK { ?b prov:wasInfluencedBy ?a }").boolean)
    assert found == [True, False]


def test_a_whole_ingest_can_be_retracted_and_ingested_again(store, run):
    feed(store, job("good", 0, ["a"], ["b"]))
    mistaken = job("wrong", 5, ["b"], ["c"])
    ingest = feed(store, mistaken).ingest
    [edge] = store.edges(run="wrong").edges
    assert [write["id"] for write in run.json("history")["writes"]][-1] == ingest
    assert store.retract(ingest, **STEWARD).edges == 1
    assert ([r.id for r in store.runs().runs], [d.name for d in store.datasets().datasets]) == (["good"], ["a", "b"])
    assert "data steward" in {step.by for step in store.explain(edge.id).history}
    assert store.validate().conforms
    feed(store, mistaken)
    assert store.depends("c", "a").verdict == "yes"


def test_a_tombstone_erases_the_content_and_traces_report_the_hole(store):
    secret = table(
        "b", columnLineage=columns(diagnosis_out=[field("a", "diagnosis_in")]), version={"datasetVersion": "pin-77"}
    )
    feed(store, event("COMPLETE", "j", 1, [], [secret]))
    feed(store, event("START", "j", 0))
    before = now()
    edge = field_edge(store, "diagnosis_in")
    assert store.tombstone(edge.id, **STEWARD).kept == ()
    for text in (stored_bytes(store), store.export().encode(), store.as_of(before).export().encode()):
        assert b"diagnosis" not in text
        assert b"pin-77" not in text
    for view in (store, store.as_of(before)):
        assert "tombstone" in {gap.cause for gap in view.trace("b").gaps}
    erased = store.explain(edge.id)
    assert (erased.status, str(erased.source), str(erased.target)) == ("tombstoned", "a", "b")
    assert store.runs().runs[0].status == "succeeded"
    assert (store.verify().ok, store.validate().conforms) == (True, True)


def test_evidence_that_live_edges_share_stays_and_the_command_says_so(store, run):
    lineage = columns(y=[field("a", "x")], w=[field("a", "v")])
    feed(store, job("j", 0, [pinned("a", "1")], [table("b", columnLineage=lineage)]))
    result = run("tombstone", field_edge(store, "x").id, "--agent", "data steward")
    assert "kept: the redacted evidence from" in result.stdout
    assert pairs(store.edges().edges) == [("a @1", "b"), ("a.v @1", "b.w")]
    assert '"x"' not in store.export()


def test_the_past_cannot_be_written(store):
    feed(store, job("j", 0, ["a"], ["b"]))
    with pytest.raises(kg.KgError, match="the past"):
        store.as_of("2026-01-01").retract(store.edges().edges[0].id, **STEWARD)
