"""A store that the release made opens whole. `make_store.py` shows what it holds.

A later version may migrate it, to a new format or by appending commits. So these tests never read its files,
and allow more records and a newer head.
"""

import pytest

import kg
from tests.promises.doors import ROOT, answer, command, event, events_file, kept_ids, kept_store

IDS = kept_ids()
CHOSEN = IDS["chosen"]
DECIDED = ("confirmed", "retracted", "tombstoned")


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """A copy for the tests that only read."""
    return kg.open(kept_store(tmp_path_factory.mktemp("kept") / "store"))


def decisions(store):
    return tuple(store.explain(CHOSEN[state]).status for state in DECIDED)


def test_it_verifies_against_the_kept_head_and_conforms(kept):
    assert command("--store", kept.path, "verify", "--head", IDS["head"]).code == 0
    assert command("--store", kept.path, "verify", "--head", "sha256:" + "0" * 64).code == 1
    assert kept.validate().conforms


def test_every_id_is_there(kept):
    runs = kept.runs().runs
    today = {
        "assertions": {row[0].value for row in kept.query("SELECT ?edge { ?edge a lin:LineageAssertion }").rows},
        "runs": {run.id for run in runs},
        "attempts": {attempt.id for run in runs for attempt in run.attempts},
        "datasets": {f"{dataset.namespace} {dataset.name}" for dataset in kept.datasets().datasets},
        "ingests": {write.id for write in kept.history().writes},
        "refused": {item["id"] for item in answer(kept.path, "refused")["events"]},
    }
    assert {kind: set(IDS[kind]) - ids for kind, ids in today.items() if set(IDS[kind]) - ids} == {}


def test_records_that_are_derived_again_keep_their_ids(kept):
    kinds = "lin:Description lin:Tagging lin:StateReport lin:Task lin:InputBinding lin:Materialization lin:Component"
    query = f"SELECT ?record {{ VALUES ?kind {{ {kinds} }} ?record a ?kind }}"
    then, now = ({row[0].value for row in view.query(query).rows} for view in (kept.as_of(IDS["finished"]), kept))
    assert (any(":description:" in iri for iri in then), then - now) == (True, set())


def test_every_ingest_keeps_its_documents(kept):
    assert IDS["ingests"].items() <= {write.id: write.documents for write in kept.history().writes}.items()


def test_decisions_stand(kept):
    assert decisions(kept) == DECIDED
    assert "tombstone" in {gap.cause for gap in kept.trace("mart.report").gaps}


def test_it_gives_the_same_verdicts(kept):
    assert kept.depends("clinic.mart.ward_export", "clinic.raw.patients").verdict == "yes"
    assert kept.depends("mart.balance", "core.holidays", run="R1").verdict == "no"
    assert kept.depends("mart.revenue", "vendor.drop").verdict == "unknown"


def test_as_of_its_last_write_every_status_is_as_it_was(kept):
    then = kept.as_of(IDS["finished"])
    assert {edge.id: f"{edge.status} {edge.capture_method}" for edge in then.edges().edges} == IDS["current"]
    runs = then.runs().runs
    assert {run.id: run.status for run in runs} == IDS["runs"]
    assert {attempt.id: attempt.status for run in runs for attempt in run.attempts} == IDS["attempts"]


def test_as_of_an_earlier_time_only_the_erasure_shows(kept):
    earlier = {e["id"]: e["status"] for e in answer(kept.path, "edges", "--as-of", IDS["before_decisions"])["edges"]}
    assert [earlier.get(CHOSEN[state]) for state in DECIDED] == ["asserted", "asserted", None]


def test_it_takes_more_under_the_same_rules(tmp_path):
    store = kg.open(kept_store(tmp_path / "store"))

    refused = store.ingest(events_file(tmp_path / "scratch.jsonl", event("START", "scratch-2")))
    assert (store.shapes().shapes, refused.rejected) == (("team.ttl",), 1)
    assert "no-scratch-runs" in {finding.rule for finding in refused.findings}

    # The same evidence again brings back nothing that was retracted or erased.
    assert store.ingest(ROOT / "examples/partial-evidence", ROOT / "examples/retry-and-correction").rejected == 0
    assert decisions(store) == DECIDED
    assert [edge.source.name for edge in store.edges(run="R2").edges] == ["mart.balance"]

    # A late event is judged together with the stored events of its run.
    assert len(store.edges(run="received").edges) == 1
    late = events_file(tmp_path / "late.jsonl", event("START", "received"), event("FAIL", "received", 7))
    assert store.ingest(late).duplicates == 1
    assert store.edges(run="received").edges == ()

    assert store.verify(head=IDS["head"]).ok
