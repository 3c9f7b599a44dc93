"""What may change about authored records, and what stays when it does."""

from itertools import permutations

import pytest

import kg
from kg.model.times import now
from tests.authored.support import (
    PIN,
    SIGNED,
    a_correction,
    a_definition,
    a_run,
    attempt,
    ingest_text,
    offer,
    record,
    rules,
)
from tests.support import EXAMPLES, pairs, stored_bytes

pytestmark = pytest.mark.held

OPERATOR = {"agent": "Operator", "date": "2026-03-02"}


def intended(store):
    return pairs(store.trace("out", intended=True).edges)


def reading(source, **more):
    return a_definition(components=[{"name": "load", "edges": [{"source": source, "target": "out"}]}], **more)


def definition_states(store):
    query = "SELECT ?s WHERE { ?d a <urn:lineage-kg:ns#Definition> ; <urn:lineage-kg:ns#state> ?s }"
    return [row["s"]["value"].partition("#")[2] for row in store.query(query).to_json()["results"]["bindings"]]


def test_a_draft_changes_and_a_release_only_moves_on(store):
    record(store, definitions=[reading("first", state="draft", date="2026-01-01")])
    record(store, definitions=[reading("second", state="draft", date="2026-01-02")])
    assert intended(store) == [("second", "out")]
    record(store, definitions=[reading("final", date="2026-01-03")])
    record(
        store,
        definitions=[reading("backdated", state="draft", date="2026-01-02T23:59:59.999999Z") | {"state": "approved"}],
    )
    record(store, definitions=[a_definition("paused", "2026-01-09", components=None)])
    assert (intended(store), definition_states(store)) == ([("final", "out")], ["Paused"])


def test_a_successor_version_takes_the_place_of_a_release(store):
    record(store, definitions=[reading("old"), reading("new", version="2", previous="1", date="2026-02-05")])
    assert intended(store) == [("new", "out")]


@pytest.mark.parametrize(
    "second", [reading("other", state="draft"), a_definition("published", "2026-02-02", components=None)]
)
def test_it_is_never_left_open_which_content_counts(store, second):
    record(store, definitions=[reading("in", state="draft")])
    assert "bad-input" in rules(offer(store, definitions=[second]))


def test_a_run_finds_its_definition_whichever_came_first(store):
    warned = record(store, runs=[a_run(pin=PIN | {"definition": "1"})])
    assert any("not recorded" in finding.message for finding in warned.findings)
    assert store.reproducible("R").level == "explainable"
    record(store, definitions=[a_definition()])
    assert store.reproducible("R").level == "reproducible"
    assert not store.reconcile("R").not_observed


def test_a_run_grows_to_the_same_answers_in_any_order(tmp_path):
    running = attempt("running", minute=10, sequence=2, ended=None)
    stages = [
        a_run(state="started", ended=None, attempts=[]),
        a_run(state="retrying", ended=None, attempts=[attempt("failed"), running]),
        a_run(attempts=[attempt("failed"), attempt(minute=10)]),
    ]
    answers = set()
    for number, order in enumerate(list(permutations(stages))[::2]):
        store = kg.open(tmp_path / str(number))
        for stage in order:
            record(store, runs=[stage])
        answers.add((store.runs("R"), tuple(edge.id for edge in store.edges().edges)))
    [(runs, edges)] = answers
    assert (runs.runs[0].status, [a.status for a in runs.runs[0].attempts]) == ("succeeded", ["failed", "succeeded"])
    assert len(edges) == 1


def test_an_edge_keeps_its_id_as_its_file_grows(store):
    record(store, runs=[a_run()])
    [before] = store.edges().edges
    record(store, runs=[a_run(attempts=[attempt(), attempt("skipped", minute=10, task="tidy")])])
    assert [edge.id for edge in store.edges().edges] == [before.id]


def test_a_corrected_state_is_one_more_report(store):
    record(store, runs=[a_run()])
    record(store, states=[{"run": "R", "state": "failed", **OPERATOR}])
    [run] = store.runs().runs
    assert (run.status, [(r.value, r.source) for r in run.reports]) == (
        "failed",
        [("succeeded", "db"), ("failed", "Operator")],
    )
    assert [conflict.item for conflict in run.conflicts] == ["state"]


@pytest.mark.held(False)
def test_an_attempt_reported_as_failed_loses_its_edges_and_its_output(store):
    record(store, runs=[a_run()])
    [edge], earlier = store.edges().edges, now()
    record(store, states=[{"run": "R", "attempt": "R/load/1", "state": "failed", **OPERATOR}])
    assert store.explain(edge.id).status == "retracted"
    assert [output.stage for output in store.runs("R").runs[0].detail.outputs] == ["may-have-written"]
    assert store.depends("out", "in").verdict == "unknown"
    assert store.as_of(earlier).depends("out", "in").verdict == "yes"


def test_a_replay_with_equal_pins_is_another_run_with_an_equal_manifest(store):
    later = {"started": "2026-03-05T00:00:00Z", "ended": "2026-03-05T01:00:00Z", "attempts": []}
    replay = a_run("S", kind="replay", predecessor="R", pin=PIN | {"sealed": later["started"]}, **later)
    record(store, runs=[a_run(), replay, a_run("T", kind="backfill", predecessor="unknown", attempts=[])])
    assert {run.id: run.predecessor for run in store.runs().runs} == {"R": None, "S": "R", "T": None}
    assert store.diff("R", "S").equal is True


def test_a_late_seal_cannot_be_backdated(store):
    record(store, runs=[a_run(pin=PIN | {"sealed": "2026-03-04"})])
    record(store, runs=[a_run()])
    assert "seal" in {missing.item for missing in store.reproducible("R").unknowns}


def test_a_pin_from_a_sheet_is_attested_and_the_run_stays_explainable(store):
    store.ingest(EXAMPLES / "airflow")
    run = next(run for run in store.runs().runs if run.external_ids)
    sheet = f"run,item,value,agent,date\n{run.id},region,eu-west-1,Platform lead,2026-10-01"
    assert ingest_text(store, sheet, "pins.csv").accepted == 1
    answer = store.reproducible(run.id)
    [[said]] = [missing.attested for missing in answer.unknowns if missing.item == "region"]
    assert (said.value, said.source, str(said.at.date())) == ("eu-west-1", "Platform lead", "2026-10-01")
    assert answer.level == "explainable"


def test_a_gap_is_closed_by_a_later_entry(store):
    gap = {"id": "G", "dataset": "out", "cause": "manual-entry", "owner": "Lead", "horizon": "2026-06-30"}

    def is_open():
        return "manual-entry" in {found.cause for found in store.trace("out").gaps}

    record(store, gaps=[gap | {"date": "2026-03-01"}])
    assert is_open()
    record(store, gaps=[{"id": "G", "closed": "2026-04-01"}])
    assert not is_open()
    record(store, gaps=[{"id": "G", "date": "2026-05-01"}])
    assert is_open()


def test_two_undated_causes_are_refused_and_a_dated_one_wins(store):
    record(store, boundaries=[{"dataset": "feed", "cause": "other"}])
    assert rules(offer(store, boundaries=[{"dataset": "feed", "cause": "history-lost"}])) == {"bad-input"}
    record(store, boundaries=[{"dataset": "feed", "cause": "history-lost", "date": "2026-03-01"}])
    assert [gap.reason for gap in store.trace("feed").gaps] == ["history lost"]


def test_a_correction_is_not_rewritten(store):
    record(store, corrections=[a_correction()])
    assert rules(offer(store, corrections=[a_correction(to_snapshot="o3")])) == {"append-only"}


def test_an_authored_edge_supersedes_an_earlier_one_for_good(store):
    first = {**SIGNED, "edges": [{"source": "old", "target": "out"}]}
    record(store, declarations=[first])
    [old] = store.edges().edges
    better = {"source": "new", "target": "out", "supersedes": old.id.rpartition(":")[2][:10]}
    record(store, declarations=[{**SIGNED, "evidence": "T-2", "edges": [better]}])
    record(store, declarations=[first])
    [new] = store.edges().edges
    told = store.explain(old.id)
    assert (new.source.name, told.status, told.superseded_by) == ("new", "superseded", (new.id,))
    assert told.history[-1].by == "Data steward"


def test_a_bare_date_spans_its_day(store):
    links = [{"source": "a", "target": "b"}]
    record(store, declarations=[{**SIGNED, "edges": links}])
    turtle = store.export()
    assert 'notBefore "2026-03-02T00:00:00Z"' in turtle
    assert 'occurredAt "2026-03-02T23:59:59.999999Z"' in turtle


ERASED = {
    "source": {"dataset": "in", "column": "hiv_status", "snapshot": "pin-of-the-edge"},
    "target": {"dataset": "out", "column": "risk_score"},
    "evidence": "memo on the patient",
}
KEPT = {"source": "in", "target": "out"}


@pytest.mark.held(False)
@pytest.mark.parametrize(
    ("sections", "left"),
    [
        ({"declarations": [{**SIGNED, "edges": [ERASED, KEPT]}]}, 1),
        ({"declarations": [{**SIGNED, "evidence": ERASED["evidence"], "edges": [ERASED | {"evidence": None}]}]}, 0),
        ({"runs": [a_run(attempts=[attempt(edges=[ERASED, KEPT])])]}, 1),
        ({"corrections": [a_correction(edges=[ERASED])]}, 1),
        ({"runs": [a_run()], "edges": [ERASED | {"attempt": "R/load/1", "date": "2026-03-02"}]}, 1),
    ],
    ids=["declaration", "row", "attempt", "correction", "lone edge"],
)
def test_a_tombstone_takes_the_edge_out_of_its_document_for_good(store, sections, left):
    record(store, **sections)
    edges = {edge.source.column: edge.id for edge in store.edges().edges}
    words = [b"hiv_status", b"risk_score", b"pin-of-the-edge", b"memo on the patient"]
    stored = stored_bytes(store)
    assert all(word in stored for word in words)
    assert store.tombstone(edges.pop("hiv_status"), agent="Privacy officer").changed
    assert record(store, **sections).accepted == 0
    stored = stored_bytes(store)
    assert [word for word in words if word in stored] == []
    assert [edge.id for edge in store.edges().edges] == list(edges.values())
    assert len(edges) == left
    assert "tombstone" in {gap.cause for gap in store.trace("out").gaps}


@pytest.mark.held(False)
def test_a_retracted_edge_can_still_be_erased(store):
    record(store, declarations=[{**SIGNED, "edges": [ERASED]}])
    [edge] = store.edges().edges
    store.retract(edge.id, agent="Data steward")
    store.tombstone(edge.id, agent="Privacy officer")
    assert b"hiv_status" not in stored_bytes(store)


def test_a_mistaken_ingest_is_taken_back_and_its_run_id_is_free_again(store):
    wrong = record(store, runs=[a_run()])
    assert store.retract(wrong.ingest, agent="Data steward").changed
    record(store, runs=[a_run(pin=PIN | {"revision": "right"})])
    assert store.depends("out", "in").verdict == "yes"


@pytest.mark.held(False)
@pytest.mark.parametrize("decision", ["retract", "tombstone"])
def test_a_file_that_has_grown_brings_back_nothing_that_was_taken_out(store, decision):
    record(store, declarations=[{**SIGNED, "edges": [ERASED, KEPT]}])
    edges = {edge.source.column: edge.id for edge in store.edges().edges}
    getattr(store, decision)(edges["hiv_status"], agent="Data steward")
    record(store, declarations=[{**SIGNED, "edges": [ERASED, KEPT, {"source": "more", "target": "out"}]}])
    assert pairs(store.edges().edges) == [("in", "out"), ("more", "out")]
