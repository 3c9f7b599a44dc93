"""Each situation that real producers put runs in, and its right result."""

from datetime import UTC, datetime

import pytest

from tests.support import AIRFLOW, DBT, SPARK, at, event, feed, job, pairs, parent, table

pytestmark = pytest.mark.held


def dag(kind, minute, run_id="dag-1", version=1, states=None, **dag_run):
    facets = {
        "airflowDagRun": {"dagRun": {"dag_id": "dag", "run_id": "day-1", "dag_version_number": version, **dag_run}}
    }
    if states:
        facets["airflowState"] = {"tasksState": states}
    return event(kind, run_id, minute, job="dag", producer=AIRFLOW, **facets)


def task(run_id, minute, end="COMPLETE", number=1, index=-1, of="dag-1", ends=(["a"], ["b"])):
    airflow = {"task": {"task_id": "load"}, "taskInstance": {"try_number": number, "map_index": index}}
    return job(run_id, minute, *ends, end, job="dag.load", producer=AIRFLOW, parent=parent(of), airflow=airflow)


def kind_of(integration, job_type, processing="BATCH", **more):
    return {"jobType": {"integration": integration, "jobType": job_type, "processingType": processing, **more}}


def attempts(run):
    return [(attempt.task, attempt.index, attempt.sequence, attempt.status) for attempt in run.attempts]


def test_a_retry_is_one_task_with_two_attempts(store):
    feed(store, dag("START", 0), task("t1", 1, "FAIL"), task("t2", 3, number=2), dag("COMPLETE", 9))
    [run] = store.runs().runs
    assert attempts(run) == [("dag.load", None, 1, "failed"), ("dag.load", None, 2, "succeeded")]
    assert [edge.produced_by.id for edge in store.edges().edges] == ["t2"]


def test_each_mapped_index_is_a_task(store):
    feed(store, dag("START", 0), task("t1", 1, index=0), task("t2", 3, index=1))
    assert attempts(store.runs().runs[0]) == [("dag.load", 0, 1, "succeeded"), ("dag.load", 1, 1, "succeeded")]


def test_a_missing_try_is_a_warning(store):
    result = feed(store, dag("START", 0), task("t1", 1, "FAIL"), task("t3", 3, number=3))
    assert [f.severity for f in result.findings if f.rule == "attempt-preserved"] == ["warning"]


@pytest.mark.parametrize(("run_type", "kind"), [("scheduled", "rerun"), ("backfill", "backfill")])
def test_a_clear_is_a_successor_whose_try_numbers_carry_on(store, run_type, kind):
    again = [dag("START", 20, "dag-2", clear_number=1, run_type=run_type), *task("t2", 21, number=2, of="dag-2")]
    feed(store, again)
    assert [(run.kind, run.predecessor) for run in store.runs().runs] == [(kind, None)]
    feed(store, dag("START", 0, clear_number=0), task("t1", 1))
    assert [(run.id, run.predecessor) for run in store.runs().runs] == [("dag-1", None), ("dag-2", "dag-1")]
    assert "attempt-preserved" not in {finding.rule for finding in store.validate().findings}


def test_two_dag_versions_are_a_conflict_that_shows_both(store, run):
    feed(store, dag("START", 0, version=1), dag("COMPLETE", 9, version=2))
    [conflict] = store.runs().runs[0].conflicts
    assert (conflict.item, [said.value for said in conflict.values]) == ("revision", ["1", "2"])
    assert "Conflicts" in run("runs", "dag-1").stdout


def test_an_earlier_start_that_arrives_late_becomes_the_pin(store):
    feed(store, dag("START", 5, version=2))
    feed(store, dag("START", 0, version=1))
    [revision] = [item for item in store.runs("dag-1").runs[0].detail.pin if item.item == "revision"]
    assert (revision.pinned, [said.value for said in revision.attested]) == (("1",), ["2"])


def test_a_task_that_skipped_itself_loses_its_edges_when_the_dag_says_so(store):
    feed(store, dag("START", 0), task("t1", 1))
    [edge] = store.edges().edges
    feed(store, dag("COMPLETE", 9, states={"load": "skipped"}))
    assert attempts(store.runs().runs[0]) == [("dag.load", None, 1, "skipped")]
    assert store.edges().edges == ()
    assert store.explain(edge.id).status == "retracted"
    assert store.depends("b", "a").verdict == "unknown"


def test_one_skip_for_a_mapped_task_vouches_for_none_of_its_indexes(store):
    feed(store, task("t1", 1, index=0), task("t2", 1, index=1), dag("COMPLETE", 9, states={"load": "skipped"}))
    assert {attempt.status for attempt in store.runs().runs[0].attempts} == {"unknown"}
    assert store.edges().edges == ()


def test_a_task_that_died_without_an_end_is_failed_by_its_dag(store):
    feed(store, task("t1", 1)[0], dag("FAIL", 9, states={"load": "failed", "later": "upstream_failed"}))
    [run] = store.runs().runs
    assert attempts(run) == [("dag.load", None, 1, "failed")]
    assert [(silent.task, silent.status) for silent in run.tasks_without_events] == [("dag.later", "skipped")]


@pytest.mark.parametrize(("end", "status"), [("FAIL", "failed"), ("ABORT", "cancelled")])
def test_outputs_of_a_bad_end_may_have_been_written(store, end, status):
    feed(store, job("j", 0, ["a"], ["b"], end))
    assert store.runs().runs[0].status == status
    assert store.edges().edges == ()
    assert "failed-attempt" in {gap.cause for gap in store.trace("b").gaps}
    assert "failed-attempt" in {gap.cause for gap in store.impact("a").gaps}


@pytest.mark.parametrize("word", ["query", "sql"])
def test_statements_belong_to_their_parents_attempt_and_say_which_fed_which(store, word):
    def statement(number, source, target, end="COMPLETE"):
        name, of = f"dag.load.{word}.{number}", parent("t1", "dag.load")
        return job(f"q{number}", 1, [source], [target], end, job=name, producer=AIRFLOW, parent=of)

    feed(store, statement(1, "a", "b"), statement(2, "c", "d"), statement(3, "e", "f", "FAIL"))
    assert store.edges().edges == ()
    feed(store, dag("START", 0), task("t1", 1, ends=([], [])))
    assert [attempts(run) for run in store.runs().runs] == [[("dag.load", None, 1, "succeeded")]]
    assert pairs(store.edges().edges) == [("a", "b"), ("c", "d")]
    assert {edge.produced_by.id for edge in store.edges().edges} == {"t1"}


def test_a_pipeline_that_an_attempt_started_is_its_own_run(store):
    application = {"job": "app", "producer": SPARK, "job_facets": kind_of("SPARK", "APPLICATION")}
    feed(
        store,
        dag("START", 0),
        task("t1", 1, ends=([], [])),
        job("app-1", 1, [], [], parent=parent("t1", "dag.load"), **application),
        job("sql-1", 1, ["a"], ["b"], producer=SPARK, parent=parent("app-1", "app")),
    )
    found = {run.id: (run.started_by, len(run.attempts)) for run in store.runs().runs}
    assert found == {"dag-1": (None, 1), "app-1": ("t1", 1)}
    assert store.depends("b", "a", run="dag-1").verdict == "yes"


def test_events_that_dbt_sends_again_under_new_ids_are_one_run(store):
    def invocation(suffix, minute):
        shared = {"producer": DBT, "dbt_run": {"invocation_id": "inv"}}
        model = {**kind_of("DBT", "MODEL"), "dbt_node": {"unique_id": "model.p.b"}}
        tests = {**kind_of("DBT", "TEST"), "dbt_node": {"unique_id": "model.p.b"}}
        of = parent(f"root-{suffix}", "dbt-run-p")
        return [
            *job(f"root-{suffix}", minute, [], [], job="dbt-run-p", job_facets=kind_of("DBT", "JOB"), **shared),
            *job(f"m-{suffix}", 1, ["a"], ["b"], job="p.b.run", job_facets=model, parent=of, **shared),
            *job(f"t-{suffix}", 3, ["b"], [], "FAIL", job="p.b.test", job_facets=tests, parent=of, **shared),
        ]

    feed(store, invocation("again", 60))
    feed(store, invocation("first", 0))
    [run] = store.runs().runs
    assert run.id == "root-first"
    assert attempts(run) == [("model.p.b", None, 1, "succeeded"), ("p.b.test", None, 1, "failed")]
    assert store.runs("inv").runs[0].id == store.runs("root-again").runs[0].id == "root-first"
    assert pairs(store.edges().edges) == [("a", "b")]


@pytest.mark.parametrize(
    ("kinds", "started"),
    [
        ([("COMPLETE", 5)], None),
        ([*(("START", minute) for minute in (3, 1, 4, 2, 0)), ("COMPLETE", 5)], 0),
        ([("START", 0), ("COMPLETE", 5), ("COMPLETE", 6)], 0),
        ([("START", 0), ("COMPLETE", 5), ("START", 7)], 0),
    ],
)
def test_missing_and_repeated_reports_make_one_attempt(store, kinds, started):
    for kind, minute in kinds:
        feed(store, event(kind, "j", minute, ["a"], ["b"]))
    [attempt] = store.runs().runs[0].attempts
    assert attempt.status == "succeeded"
    assert attempt.started_at == (started if started is None else datetime.fromisoformat(at(started)))
    assert pairs(store.edges().edges) == [("a", "b")]


def test_a_late_failure_retracts_an_edge_and_a_retry_gives_it_a_new_key(store):
    feed(store, job("j", 0, ["a"], ["b"]))
    [first] = store.edges().edges
    feed(store, event("FAIL", "j", 2))
    [run] = store.runs().runs
    assert (run.status, store.edges().edges) == ("failed", ())
    assert [said.value for said in run.conflicts[0].values] == ["succeeded", "failed"]
    feed(store, event("START", "j", 3), event("COMPLETE", "j", 4))
    [second] = store.edges().edges
    assert second.id != first.id
    assert [step.state for step in store.explain(first.id).history] == ["asserted", "retracted"]


def test_an_edge_comes_back_under_a_new_key_even_from_the_same_reports(store):
    feed(store, task("t1", 1))
    [first] = store.edges().edges
    mistake = feed(store, dag("COMPLETE", 9, states={"load": "skipped"}))
    store.retract(mistake.ingest, agent="steward")
    [second] = store.edges().edges
    assert second.id != first.id
    feed(store, dag("COMPLETE", 9, states={"load": "success"}))
    assert [edge.id for edge in store.edges().edges] == [second.id]


def test_late_evidence_supersedes_an_edge(store):
    feed(store, event("COMPLETE", "j", 1, ["a"], ["b"]))
    [old] = store.edges().edges
    feed(store, event("START", "j", 0))
    [new] = store.edges().edges
    assert (store.explain(old.id).superseded_by, store.explain(new.id).supersedes) == ((new.id,), (old.id,))


def test_an_application_that_completes_does_not_mend_its_failed_child(store):
    feed(
        store,
        job("app-1", 0, [], [], job="app", producer=SPARK, job_facets=kind_of("SPARK", "APPLICATION")),
        job("sql-1", 0, ["a"], ["b"], "FAIL", producer=SPARK, parent=parent("app-1", "app")),
    )
    [run] = store.runs().runs
    assert (run.status, attempts(run)) == ("succeeded", [("sql-1", None, 1, "failed")])
    assert [said.value for said in run.conflicts[0].values] == ["succeeded", "failed"]


def test_a_parent_that_never_arrives_is_a_run_in_state_unknown(store):
    feed(store, task("t1", 1))
    [run] = store.runs().runs
    assert (run.id, run.pipeline, run.status, len(run.attempts)) == ("dag-1", "dag", "unknown", 1)


def test_a_lone_run_stops_being_an_attempt_when_its_children_arrive(store):
    feed(store, job("root", 0, [], []))
    assert attempts(store.runs().runs[0]) == [("root", None, 1, "succeeded")]
    feed(store, job("child", 0, ["a"], ["b"], parent=parent("root", "root")))
    assert attempts(store.runs().runs[0]) == [("child", None, 1, "succeeded")]


def test_parents_that_name_each_other_still_land(store):
    feed(store, job("x", 0, ["a"], ["b"], parent=parent("y")), job("y", 0, [], [], parent=parent("x")))
    feed(store, job("z", 0, ["c"], ["d"], parent=parent("z")))
    assert pairs(store.edges().edges) == [("a", "b"), ("c", "d")]


def test_a_stream_has_declared_edges_and_no_interval(store):
    stream = {"job_facets": kind_of("FLINK", "JOB", "STREAMING")}
    window = {"nominalStartTime": at(0), "nominalEndTime": at(5)}
    feed(store, event("START", "s", 0, ["a"], ["b"], nominalTime=window, **stream))
    before = store.edges().edges
    feed(store, [event("RUNNING", "s", minute, ["a"], ["b"], **stream) for minute in (5, 10)])
    [run] = store.runs().runs
    assert (run.status, run.interval) == ("running", None)
    assert pairs(before, "capture_method") == [("a", "b", "declared")]
    assert store.edges().edges == before


def test_a_streams_closed_window_is_an_observed_attempt(store):
    pattern = {"eventTrigger": "PERIODIC", "eventContentMode": "COMPLETE_SNAPSHOT"}
    stream = {"job_facets": kind_of("FLINK", "JOB", "STREAMING", emissionPattern=pattern)}
    closed, still_open = ({"nominalStartTime": at(start), "nominalEndTime": at(start + 5)} for start in (0, 5))
    feed(store, event("RUNNING", "s", 5, ["a"], ["b"], nominalTime=closed, **stream))
    feed(store, event("RUNNING", "s", 6, ["a"], ["b"], nominalTime=still_open, **stream))
    assert sorted(attempt.status for attempt in store.runs().runs[0].attempts) == ["running", "succeeded"]
    assert pairs(store.edges().edges, "capture_method") == [("a", "b", "declared"), ("a", "b", "observed")]


def test_a_batch_that_is_still_running_has_no_edges(store):
    feed(store, event("RUNNING", "j", 0, ["a"], ["b"], job_facets=kind_of("SPARK", "SQL_JOB")))
    assert store.edges().edges == ()


@pytest.mark.parametrize(
    ("times", "interval", "unknown"),
    [
        (None, None, "does not say"),
        ({"nominalStartTime": at(0), "nominalEndTime": None}, None, "has no end"),
        ({"nominalStartTime": at(0), "nominalEndTime": at(0)}, (0, 0), None),
        ({"nominalStartTime": at(0), "nominalEndTime": at(60)}, (0, 60), None),
        ({"nominalStartTime": at(60), "nominalEndTime": at(0)}, None, "does not say"),
    ],
)
def test_only_two_ends_make_an_interval(store, times, interval, unknown):
    feed(store, event("START", "j", 0, nominalTime=times))
    [run] = store.runs("j").runs
    assert (run.interval and (run.interval.start, run.interval.end)) == (
        interval and tuple(datetime.fromisoformat(at(minute)) for minute in interval)
    )
    [item] = [item for item in run.detail.pin if item.item == "interval"]
    assert unknown in item.unknown if unknown else item.unknown is None


@pytest.mark.parametrize(
    ("text", "microsecond", "warned"),
    [
        ("2026-03-01T10:00:00", 0, True),
        ("2026-03-01T10:00:00.123456789Z", 123456, False),
        ("2026-03-01T20:00:00.5+10:00", 500000, False),
    ],
)
def test_times_are_taken_to_utc(store, text, microsecond, warned):
    result = feed(store, {**event("START", "j", 0), "eventTime": text})
    assert store.runs().runs[0].started_at == datetime(2026, 3, 1, 10, 0, 0, microsecond, UTC)
    assert ("time-without-zone" in {finding.rule for finding in result.findings}) is warned


def test_an_event_without_a_type_settles_no_state(store):
    untyped = event("OTHER", "j", 0, ["a"], ["b"])
    del untyped["eventType"]
    feed(store, untyped)
    assert (store.runs().runs[0].status, store.edges().edges) == ("unknown", ())


def test_checks_are_quality_results_whatever_the_state(store):
    assertions = {"assertions": [{"assertion": "not_null", "success": False, "column": "id", "actual": 3}]}
    checked = table("a", dataQualityAssertions=assertions, dataQualityMetrics={"rowCount": 9})
    written = {**table("b"), "outputFacets": {"outputStatistics": {"rowCount": 7}}}
    feed(store, job("j", 0, [checked], [written], test={"tests": [{"name": "fresh", "status": "pass"}]}))
    detail = store.runs("j").runs[0].detail
    assert {(check.metric, check.outcome, str(check.dataset), check.value) for check in detail.quality} == {
        ("not_null", "fail", "a.id", "3"),
        ("rowCount", "measured", "a", "9"),
        ("fresh", "pass", "None", None),
    }
    assert [(output.stage, output.row_count) for output in detail.outputs] == [("materialized", 7)]
