"""Reports that contradict each other, runIds that are shared, and streams that stop."""

import pytest

from kg.model.assertions import CaptureGap, LineageAssertion
from kg.model.runs import Materialization, PossibleWrite
from kg.sources.build.records import build
from kg.sources.facts import Addition
from kg.sources.merge import join
from kg.sources.openlineage.derivation import facts_of
from kg.sources.openlineage.envelope import to_document
from tests.openlineage.test_runs import attempts, dag, kind_of, task
from tests.support import AIRFLOW, DBT, SPARK, columns, event, feed, field, job, pairs, parent, pinned, table

pytestmark = pytest.mark.held


def doubts(answer):
    return [gap.reason for gap in answer.gaps if gap.cause == "failed-attempt" and "did not succeed" not in gap.reason]


@pytest.mark.parametrize(
    ("ends", "status"),
    [(("FAIL", "COMPLETE"), "failed"), (("COMPLETE", "FAIL"), "failed"), (("ABORT", "COMPLETE"), "cancelled")],
)
@pytest.mark.parametrize("arrival", [(0, 1, 2), (2, 0, 1)])
def test_a_success_and_a_failure_of_one_try_are_a_possible_write(store, ends, status, arrival):
    events = [event(kind, "j", n, ["a"], ["b"], producer=SPARK) for n, kind in enumerate(("START", *ends))]
    for n in arrival:
        feed(store, events[n])
    assert (attempts(store.runs().runs[0]), store.edges().edges) == ([("j", None, 1, status)], ())
    [reason] = doubts(store.trace("b"))
    assert all(word in reason for word in ("conflict", *ends))
    assert doubts(store.impact("a")) == [reason]


def test_a_retry_under_one_run_id_is_evidence(store):
    feed(store, job("j", 0, ["a"], ["b"], "FAIL"), job("j", 5, ["a"], ["b"]))
    assert (store.depends("b", "a").verdict, doubts(store.trace("b"))) == ("yes", [])


def test_a_retry_does_not_make_evidence_of_what_only_the_failed_try_read(store):
    tries = [("START", ["gone", pinned("a", "1")]), ("FAIL", []), ("START", [pinned("a", "2")]), ("COMPLETE", [])]
    feed(store, [event(kind, "j", n, read, ["b"], producer=SPARK) for n, (kind, read) in enumerate(tries)])
    found = {(edge.source.name, edge.source.snapshot, edge.capture_method) for edge in store.edges().edges}
    assert found == {("a", "2", "observed"), ("gone", None, "declared")}


@pytest.mark.parametrize(
    ("end", "states"),
    [
        ("FAIL", ["success"]),
        ("FAIL", ["failed", "success"]),
        ("COMPLETE", ["failed"]),
        ("COMPLETE", ["success", "failed"]),
    ],
)
def test_a_dag_that_contradicts_its_task_is_a_conflict(store, end, states):
    feed(store, task("t1", 1, end), [dag("COMPLETE", 9 + n, states={"load": said}) for n, said in enumerate(states)])
    assert (attempts(store.runs().runs[0]), store.edges().edges) == ([("dag.load", None, 1, "failed")], ())
    assert ["conflict" in reason for reason in doubts(store.trace("b"))] == [True]


def test_a_dag_that_speaks_of_the_retry_does_not_contradict_the_first_try(store):
    feed(store, task("t1", 1, "FAIL"), task("t2", 3, number=2), dag("COMPLETE", 9, states={"load": "success"}))
    assert (store.depends("b", "a").verdict, doubts(store.trace("b"))) == ("yes", [])


def test_a_running_task_that_a_person_marks_as_a_success_is_no_evidence(store):
    shared = {"job": "dag.load", "producer": AIRFLOW, "parent": parent("dag-1")}
    start = event("START", "t1", 1, ["a"], ["b"], airflow={"task": {"task_id": "load"}}, **shared)
    feed(store, start, event("COMPLETE", "t1", 2, **shared), dag("COMPLETE", 9, states={"load": "success"}))
    assert (attempts(store.runs().runs[0]), store.edges().edges) == ([("dag.load", None, 1, "unknown")], ())
    assert ["a person marked" in reason for reason in doubts(store.trace("b"))] == [True]


def test_a_success_that_only_the_dag_reports_is_a_possible_write_until_the_task_confirms_it(store):
    start, end = task("t1", 1)
    feed(store, {**start, "outputs": [table("b")]}, dag("COMPLETE", 9, states={"load": "success"}))
    assert (attempts(store.runs().runs[0]), store.edges().edges) == ([("dag.load", None, 1, "unknown")], ())
    assert ["reported no end" in reason for reason in doubts(store.trace("b"))] == [True]
    feed(store, end)
    assert (store.depends("b", "a").verdict, doubts(store.trace("b"))) == ("yes", [])


@pytest.mark.parametrize(("sent", "told"), [("COMPLETE", "FAIL"), ("FAIL", "COMPLETE")])
def test_another_sources_result_that_contradicts_the_events_is_a_conflict(sent, told):
    def facts(end):
        return facts_of([to_document(e, None, None)[0] for e in job("j", 0, ["a"], ["b"], end, producer=DBT)], ())

    given = facts(sent)
    join(given.runs[0].attempts[0], Addition("j", facts(told).runs[0].work.reports))
    records = build(given).records
    kinds = {type(record) for record in records}
    assert PossibleWrite in kinds
    assert not kinds & {LineageAssertion, Materialization}
    assert ["conflict" in record.reason for record in records if isinstance(record, CaptureGap)] == [True]


def test_a_statement_in_conflict_costs_only_its_own_edges(store):
    shared = {"job": "dag.load.query.1", "producer": AIRFLOW, "parent": parent("t1", "dag.load")}
    feed(store, task("t1", 1), job("q", 1, ["c"], ["d"], "FAIL", **shared), event("COMPLETE", "q", 3, **shared))
    assert pairs(store.edges().edges) == [("a", "b")]
    assert (len(doubts(store.trace("d"))), doubts(store.trace("b"))) == (1, [])


def test_two_jobs_under_one_run_id_are_apart_and_the_first_keeps_its_edge(store):
    feed(store, job("same", 0, ["a"], ["b"], job="north"))
    [first] = store.edges().edges
    result = feed(store, job("same", 0.5, ["c"], ["d"], job="south"))
    assert "shared-run-id" in {finding.rule for finding in result.findings}
    assert pairs(store.edges().edges) == [("a", "b"), ("c", "d")]
    assert first.id in {edge.id for edge in store.edges().edges}
    assert {run.id for run in store.runs().runs} == {"same", "same/jobs/south"}


def test_two_mapped_indexes_under_one_run_id_are_apart_whichever_arrives_first(store):
    feed(store, task("t", 2, index=1, ends=(["c"], ["b"])))
    feed(store, task("t", 1, "FAIL", index=0))
    assert attempts(store.runs().runs[0]) == [("dag.load", 0, 1, "failed"), ("dag.load", 1, 1, "succeeded")]
    assert pairs(store.edges().edges) == [("c", "b")]


def test_a_statement_goes_to_the_job_that_it_names(store):
    statement = job("q", 2, ["c"], ["d"], job="south.query.1", parent=parent("same", "south"))
    feed(store, job("same", 0, [], [], "FAIL", job="north"), job("same", 2, [], [], job="south"), statement)
    assert pairs(store.edges().edges) == [("c", "d")]


@pytest.mark.parametrize("names", [("app.plan", "app.plan.b"), ("unknown.plan", "app.plan")])
def test_a_spark_job_that_changes_its_name_is_one_attempt(store, names):
    start = event("START", "j", 0, ["a"], [], job=names[0], producer=SPARK)
    feed(store, start, event("COMPLETE", "j", 1, [], ["b"], job=names[1], producer=SPARK))
    assert [edge.produced_by.id for edge in store.edges().edges] == ["j"]


def test_two_spark_applications_under_one_run_id_are_apart(store):
    feed(store, [e for app in "ac" for e in job("j", 0, [app], [app * 2], job=f"{app}.plan", producer=SPARK)])
    assert pairs(store.edges().edges) == [("a", "aa"), ("c", "cc")]


@pytest.mark.parametrize("end", ["ABORT", "FAIL", "COMPLETE"])
def test_a_stream_that_stops_keeps_its_edges(store, end):
    stream = {"job_facets": kind_of("FLINK", "JOB", "STREAMING")}
    lineage = columns(y=[field("a", "x", "DIRECT/IDENTITY", masking=False)])
    feed(store, event("START", "s", 0, ["a"], [table("b", columnLineage=lineage)], **stream))
    before = {edge.id for edge in store.edges().edges}
    feed(store, event(end, "s", 9, ["a"], [pinned("b", "7")], **stream))
    assert len(before) == 2
    assert {edge.id for edge in store.edges().edges if edge.capture_method == "declared"} == before


def test_a_stream_known_only_by_its_abort_has_its_edges(store):
    feed(store, event("ABORT", "s", 9, ["a"], ["b"], job_facets=kind_of("FLINK", "JOB", "STREAMING")))
    assert pairs(store.edges().edges, "capture_method") == [("a", "b", "declared")]
