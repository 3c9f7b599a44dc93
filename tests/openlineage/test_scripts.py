"""The writes and edges that an event's SQL gives. DuckDB runs the scripts, and shows where rows really arrive."""

import duckdb
import pytest

from tests.support import AIRFLOW, SPARK, event, feed, job, pairs, parent, table

pytestmark = pytest.mark.held

DUCKDB = "duckdb://shop"
SOURCES, TABLES = ("s1", "s2", "s3"), ("t", "u", "w")


def task(name, minute, sql, inputs=(), outputs=(), namespace=DUCKDB, **more):
    inputs, outputs = ([table(n, namespace) if isinstance(n, str) else n for n in side] for side in (inputs, outputs))
    return job(name, minute, inputs, outputs, job_facets={"sql": {"query": sql}}, **more)


def in_database(events):
    return [{**item, "job": {**item["job"], "namespace": DUCKDB}} for item in events]


def loads():
    return [
        task(f"load_{t}", 0, f"create table {t} as select v from {s}", [s], [t]) for s, t in [("s1", "t"), ("s2", "u")]
    ]


def now(store, target, source):
    return store.depends(target, source, at="now").verdict


SCRIPTS = [
    "truncate t",
    "drop table t",
    "delete from t where 1 = 1; insert into t select v from s3",
    "insert into u select v from t; create or replace table t as select v from s3; create table w as select v from t",
    "alter table t rename to x; alter table u rename to t; alter table x rename to u",
    "alter table t rename to w; alter table u rename to t",
    "alter table t rename to x; alter table u rename to t; drop table x",
    "create table x as select v from t; alter table t rename to w; alter table x rename to t",
    "create table x as select v from t; drop table t; alter table x rename to t",
    "create temp table k as select v from t; truncate t; insert into t select v from k; insert into t select v from s3",
    "create temp table k as select v from t; truncate t; insert into u select v from k",
    "create temp table k as select v from t; insert into t select v from s3; insert into u select v from k",
    "create or replace table t as select v from s3; insert into u select v from t; drop table t",
    "create table x as select v from s3; create view w as select v from x; drop table x; create table x as from t",
    "begin; truncate t; insert into u select v from s3; rollback; create table w as select v from t",
    "with c as (select v from u) insert into t select v from c; delete from u",
]


@pytest.mark.parametrize("producer", [AIRFLOW, "urn:program"])
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_that_lists_nothing_leaves_the_contents_that_duckdb_leaves(store, script, producer):
    engine = duckdb.connect()
    for source in SOURCES:
        engine.execute(f"create table {source} as select '{source}' as v")
    engine.execute(f"create table t as from s1; create table u as from s2; {script}")
    present = {name for (name,) in engine.execute("show tables").fetchall()}
    truth = {(v, name) for name in present & {*TABLES} for (v,) in engine.execute(f"from {name}").fetchall()}

    feed(store, *loads(), in_database(task("script", 10, script, producer=producer)))
    known = {dataset.name for dataset in store.datasets().datasets}
    # The name that a table had before a rename still finds it, so such names are not asked about.
    names = [name for name in TABLES if name in present or f"table {name} rename" not in script]
    asked = [(source, name) for source in SOURCES for name in names if {source, name} <= known]
    assert {(source, name) for source, name in asked if now(store, name, source) == "yes"} == truth


@pytest.mark.parametrize("producer", [AIRFLOW, SPARK, "urn:program"])
@pytest.mark.parametrize("sql", ["drop table t", "truncate table t"])
def test_a_statement_that_lists_nothing_is_placed_by_the_other_tasks_of_its_run(store, producer, sql):
    within = {"producer": producer, "parent": parent("run")}
    run = [
        event(kind, "run", minute, job="dag", producer=producer) for kind, minute in [("START", 5), ("COMPLETE", 20)]
    ]
    other = task("other", 6, "insert into w select v from u", ["u"], ["w"], **within)
    feed(store, *loads(), run, other, task("end", 10, sql, **within))
    assert now(store, "t", "s1") != "yes"
    assert store.depends("t", "s1").verdict == "yes"


def test_a_table_that_is_only_dropped_becomes_no_dataset(store):
    feed(store, task("j", 0, "drop table if exists x; insert into t select v from s1", ["s1"], ["t"]))
    assert {dataset.name for dataset in store.datasets().datasets} == {"s1", "t"}


@pytest.mark.parametrize("producer", [AIRFLOW, "urn:program"])
def test_a_listed_write_that_was_rolled_back_gives_no_edge(store, producer):
    feed(store, task("j", 0, "begin; insert into t select v from s1; rollback", ["s1"], ["t"], producer=producer))
    assert not store.edges().edges


@pytest.mark.parametrize(
    ("sql", "verdict"),
    [
        ("truncate t; insert into t select v from s3", "unknown"),
        ("begin; truncate t; insert into t select v from s3; commit", "yes"),
        ("create or replace table t as select v from s3", "yes"),
    ],
)
def test_a_failed_script_may_have_ended_contents_before_it_failed(store, sql, verdict):
    feed(store, *loads(), task("j", 10, sql, ["s3"], ["t"], end="FAIL", producer=AIRFLOW))
    assert now(store, "t", "s1") == verdict


@pytest.mark.held(False)
def test_the_sql_shows_that_a_reported_overwrite_was_of_one_partition(store):
    overwritten = table("t", DUCKDB, lifecycleStateChange={"lifecycleStateChange": "OVERWRITE"})
    sql = "insert overwrite table t partition (d=1) select v from s3"
    feed(store, *loads(), task("j", 10, sql, ["s3"], [overwritten], producer=SPARK))
    assert now(store, "t", "s1") == "yes"


def test_a_column_that_the_script_drops_still_feeds_what_read_it_before(store):
    after = table("u", DUCKDB, schema={"fields": [{"name": "k"}]})
    sql = "create table t as select k, v from u; alter table u drop column v"
    feed(store, task("j", 0, sql, [after], ["t", after], producer=AIRFLOW))
    assert ("u.v", "t.v") in pairs(store.edges().edges)


JOIN = "insert into mart.t select a.v from raw.a a join raw.b b on a.k = b.k"


def test_a_table_that_an_engine_left_out_is_placed_beside_those_it_lists(store):
    feed(store, task("j", 0, JOIN, ["raw.a"], ["mart.t"], "hive://meta", producer=SPARK))
    assert ("raw.b", "mart.t") in pairs(store.edges().edges)


@pytest.mark.parametrize(("paths", "gap"), [(["/lake/a"], True), (["/lake/a", "/lake/b"], False)])
def test_it_is_a_gap_where_inputs_are_listed_by_path_and_are_too_few(store, paths, gap):
    inputs = [table(path, "s3://lake") for path in paths]
    feed(store, task("j", 0, JOIN, inputs, ["mart.t"], "hive://meta", producer=SPARK))
    assert {source for source, _ in pairs(store.edges().edges)} == set(paths)
    assert any("raw.b" in found.reason for found in store.trace("mart.t").gaps) == gap
