"""Real producers' events."""

import json
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kg
from tests.support import EXAMPLES, feed, pairs, public, stored_bytes

R1, R2 = "01a05a43-fc00-72c3-9ed1-f957ed8d4ca5", "01a05f6a-5800-7ef8-952c-1d5b224fd74b"
R3, R4 = "01a05a43-fc00-7281-81fb-8b41822d8139", "01a05f6a-5800-73d2-9d69-8929735da022"
EVENTS = [json.loads(line) for line in (EXAMPLES / "airflow" / "events.jsonl").read_text().splitlines()]


def test_airflow_gives_four_runs_with_their_reruns_and_the_conflict(airflow):
    runs = airflow.runs().runs
    assert [(run.id, run.predecessor, len(run.attempts), [c.item for c in run.conflicts]) for run in runs] == [
        (R1, None, 7, []),
        (R2, None, 7, []),
        (R3, R1, 6, ["revision"]),
        (R4, R2, 6, []),
    ]


def test_airflows_failed_tries_are_kept_without_edges(airflow):
    failed = [attempt for run in airflow.runs().runs for attempt in run.attempts if attempt.status == "failed"]
    assert [(attempt.task, attempt.sequence) for attempt in failed] == [("clinic_daily.aggregate_wards", 1)] * 2
    assert not {attempt.id for attempt in failed} & {edge.produced_by.id for edge in airflow.edges().edges}


def test_airflows_table_edges_are_the_true_ones_that_events_can_reveal(airflow):
    tables = (edge for edge in airflow.edges().edges if edge.granularity == "dataset")
    assert {tuple(name.removeprefix("clinic.") for name in pair) for pair in pairs(tables)} == {
        ("raw.visits", "stg.visits"),
        ("raw.patients", "stg.visits"),
        ("stg.visits", "mart.ward_daily"),
        ("stg.visits", "mart.load_audit"),
        ("mart.ward_daily", "mart.ward_export"),
    }


def test_airflows_planted_secret_is_nowhere(airflow):
    assert "CANARY" in json.dumps(EVENTS)
    assert b"CANARY" not in stored_bytes(airflow) + airflow.export().encode()


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(random=st.randoms(use_true_random=True))
@pytest.mark.slow
def test_order_split_and_repetition_do_not_change_the_answers(airflow, tmp_path_factory, random):
    events = EVENTS + random.sample(EVENTS, 15)
    random.shuffle(events)
    cuts = [0, *sorted(random.sample(range(1, len(events)), 5)), len(events)]
    store = kg.open(tmp_path_factory.mktemp("shuffled") / "store")
    with store.held():
        results = [feed(store, events[start:end]) for start, end in pairwise(cuts)]
    assert (sum(r.accepted for r in results), sum(r.duplicates for r in results)) == (len(EVENTS), 15)
    for question in ("edges", "runs", "datasets"):
        assert getattr(store, question)() == getattr(airflow, question)()
    assert store.runs(R3) == airflow.runs(R3)
    assert store.trace("clinic.mart.ward_export") == airflow.trace("clinic.mart.ward_export")
    assert store.validate().findings == airflow.validate().findings


def test_the_compatibility_events_all_land_and_sparks_columns_come_out_as_sent(store):
    folder = public("openlineage-compatibility-tests")
    result = store.ingest(folder)
    assert (result.accepted + result.duplicates, result.rejected, store.validate().conforms) == (74, 0, True)
    [output] = json.loads((folder / "CLL" / "events" / "8.json").read_text())["outputs"]
    sent = Counter(
        (f"{item['name']}.{item['field']}", f"{output['name']}.{column}", *words, step["masking"], "observed")
        for column, entry in output["facets"]["columnLineage"]["fields"].items()
        for item in entry["inputFields"]
        for step in item["transformations"]
        for words in [(step["type"].lower(), step["subtype"].lower().replace("_", "-"))]
    )
    found = (edge for edge in store.edges().edges if edge.target.name == output["name"] and edge.source.column)
    assert Counter(pairs(found, "mode", "subtype", "masking", "capture_method")) == sent


@pytest.mark.parametrize("folder", ["marquez", "openlineage/fluentd"])
def test_each_edge_case_lands_or_is_refused_by_name(tmp_path, folder):
    refused = {}
    for number, path in enumerate(sorted(public(folder).rglob("*.json"))):
        result = kg.open(tmp_path / str(number)).ingest(path)
        assert result.accepted + result.rejected == 1
        refused |= {path.name: result.findings[0].message} if result.rejected else {}
    assert refused == ({} if folder == "marquez" else {"event_no_run_id.json": "run.runId is missing"})


def test_no_example_facet_of_the_specification_is_malformed(store):
    base = {**EVENTS[2], "inputs": [], "outputs": []}
    events = []
    for number, path in enumerate(sorted(public("openlineage/spec/tests").glob("*/*.json"))):
        facets = json.loads(path.read_text())
        on_job = "JobFacet" in path.parent.name or "entries" in facets.get("lineage", {})
        on_run = "RunFacet" in path.parent.name
        run = {"runId": f"run-{number}", "facets": facets if on_run else {}}
        job = {"namespace": "jobs", "name": f"job-{number}", "facets": facets if on_job else {}}
        outputs = [{"namespace": "db", "name": f"table-{number}", "facets": {} if on_job or on_run else facets}]
        events.append({**base, "run": run, "job": job, "outputs": outputs})
    assert [finding for finding in feed(store, events).findings if finding.rule.endswith("-facet")] == []
