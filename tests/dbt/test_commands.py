"""Targets, deferral, clones and batches. `mill` holds dbt-duckdb's own artifacts, without their macros."""

import json
from dataclasses import replace
from itertools import permutations

import pytest

import kg
from kg.model.assertions import LineageAssertion
from kg.model.runs import Attempt, InputBinding, Materialization, QualityResult
from kg.model.writes import Write
from kg.sources.registry import derive, renewed
from tests.dbt.artifacts import FLEET, catalog, documents, field_edges, model, source, target, write

MILL = FLEET.parent / "mill"


def records(kind, *paths):
    return [record for record in derive(documents(*paths)).records if isinstance(record, kind)]


def edges(*paths):
    return {(edge.source.dataset.name, edge.target.dataset.name) for edge in records(LineageAssertion, *paths)}


def batches(folder):
    return sorted((a.interval.start.day, a.state) for a in records(Attempt, folder) if a.interval)


@pytest.mark.parametrize("other", ["ci", None])
def test_another_target_never_takes_the_known_namespace(tmp_path, other):
    def build(name, day, chosen):
        return target(tmp_path / name, model("b", f"select x from dw.s.{name}"), day=day, args={"target": chosen})

    builds = [(build("one", 0, "live"), "pg://live"), (build("two", 1, other), None), (build("three", 2, "live"), None)]
    for number, order in enumerate(permutations(builds)):
        with kg.open(tmp_path / f"store{number}").held() as store:
            for folder, namespace in order:
                store.ingest(folder, namespace=namespace)
            found = {edge.source.name: edge.target.namespace for edge in store.edges().edges}
        assert found == {"dw.s.one": "pg://live", "dw.s.two": "postgres", "dw.s.three": "pg://live"}


@pytest.mark.parametrize(("documented", "count"), [("live", 1), ("ci", 0)])
def test_a_catalog_serves_only_its_own_target(store, tmp_path, documented, count):
    nodes = source("a"), model("b", "select * from dw.s.a", "source.p.a")
    store.ingest(target(tmp_path / "build", *nodes, args={"target": "live"}))
    store.ingest(catalog(tmp_path / "docs", day=1, a=["x"]))
    store.ingest(target(tmp_path / "docs", *nodes, day=1, args={"which": "generate", "target": documented}))
    assert len(field_edges(store)) == count


def test_deferred_models_hooks_and_tests_read_the_other_environment():
    folder = MILL / "3-defer"
    assert edges(folder) == {("mill.prod.base", name) for name in ("mill.dev.ids", "mill.dev.py", "mill.raw.log")}
    assert {read.reads.dataset.name for read in records(InputBinding, folder)} == {"mill.prod.base"}
    assert [result.checks.dataset.name for result in records(QualityResult, folder)] == ["mill.prod.base"]


@pytest.mark.parametrize(("named", "read"), [("dw.live.live_a", "dw.live.live_a"), ("dw.s.a", "dw.s.a"), ("", None)])
def test_a_deferred_python_model_reads_what_its_compiled_code_names(tmp_path, named, read):
    code = f"def model(dbt, con): ...\ndef ref():\n    refs = {json.dumps({'a': named})}\n"
    nodes = model("a", None), model("b", code, "model.p.a", language="python")
    folder = target(tmp_path / "t", *nodes, statuses={"model.p.b": "success"}, args={"defer": True})
    assert edges(folder) == ({(read, "dw.s.b")} if read else set())


def test_a_clone_writes_only_what_was_not_there():
    folder = MILL / "4-clone"
    assert {made.writes.dataset.name for made in records(Materialization, folder)} == {
        "mill.dev.base",
        "mill.dev.daily",
    }
    assert {write.effect for write in records(Write, folder)} == {"view"}


def test_a_clone_has_an_edge_where_the_manifest_names_its_origin(tmp_path):
    node = model(
        "b", None, "model.p.a", config={"materialized": "table"}, defer_relation={"relation_name": "dw.live.b"}
    )
    more = {"statuses": {"model.p.b": "success"}, "args": {"which": "clone"}, "adapter": "snowflake"}
    folder = target(tmp_path / "t", model("a", None), node, **more)
    assert edges(folder) == {("dw.live.b", "dw.s.b")}
    assert [write.effect for write in records(Write, folder)] == ["replace"]


def test_the_batches_that_succeeded_wrote_though_the_model_failed(store):
    folder = MILL / "1-partial"
    assert batches(folder) == [(1, "succeeded"), (2, "failed"), (3, "succeeded")]
    assert ("mill.prod.base", "mill.prod.daily") in edges(folder)
    daily = [(w.effect, w.removes_rows) for w in records(Write, folder) if w.affects.name == "mill.prod.daily"]
    assert daily == [("update", True)] * 2
    assert store.ingest(*sorted(MILL.iterdir())).rejected == 0


def test_a_retry_holds_only_the_batches_that_it_ran():
    assert batches(MILL / "2-retry") == [(2, "succeeded")]


def batched(tmp_path, status, done, failed, **args):
    config = {"materialized": "incremental", "incremental_strategy": "microbatch"}
    folder = target(tmp_path / "t", model("b", "select x from dw.s.a", config=config))
    listed = {
        key: [[f"2026-02-0{day}T00:00:00Z", f"2026-02-0{day + 1}T00:00:00Z"] for day in days]
        for key, days in (("successful", done), ("failed", failed))
    }
    results = [{"unique_id": "model.p.b", "status": status, "batch_results": listed}]
    return write(folder, "run_results.json", "run-results/v6", "t", results=results, args={"which": "run", **args})


def test_only_the_first_batch_of_a_full_refresh_replaces(tmp_path):
    folder = batched(tmp_path, "partial success", [1, 3], [2], full_refresh=True)
    assert sorted(write.effect for write in records(Write, folder)) == ["replace", "update"]


@pytest.mark.parametrize(("status", "done", "failed"), [("success", [], []), ("error", [1], [2])])
def test_no_batch_of_its_own_succeeded_so_nothing_was_written(tmp_path, status, done, failed):
    folder = batched(tmp_path, status, done, failed)
    assert records(Materialization, folder) == []
    assert batches(folder) == [(day, "failed") for day in failed]


def test_a_batch_with_no_valid_time_is_refused(store, tmp_path):
    report = store.ingest(batched(tmp_path, "success", [0], []))
    assert report.rejected == 1
    assert "batch_results" in str(report)


def test_run_results_of_an_older_store_offer_their_target_again(tmp_path):
    [results] = documents(target(tmp_path / "t", model("b", "select 1"), args={"target": "ci"}) / "run_results.json")
    assert results.offers
    assert renewed(replace(results, offers=())) == results
