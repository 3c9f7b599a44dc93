"""A call is followed into the body that was in force then, wherever it was defined and whenever that arrived."""

import os
from datetime import datetime

import pytest

import kg
from tests.dbt import artifacts
from tests.support import AIRFLOW, at, event, feed, job, pairs, parent, stored_bytes, table

pytestmark = pytest.mark.held

DB = "postgres://db:5432"
DAY = 24 * 60


def procedure(source, name="load", column="v"):
    body = f"begin insert into t (v) select {column} from {source} where k = 'HUSH'; end"
    return f"create or replace procedure {name}() language plpgsql as $$ {body} $$"


def ran(name, minute, sql, namespace=DB, **more):
    events = job(name, minute, [], [], job_facets={"sql": {"query": sql}}, **more)
    return [{**each, "job": {**each["job"], "namespace": namespace}} for each in events]


def written(store, minute, sql, name="routines.sql"):
    path = store.path.parent / name
    path.write_text(sql)
    os.utime(path, (datetime.fromisoformat(at(minute)).timestamp(),) * 2)
    return store.ingest(path, namespace=DB)


def flows(store):
    return sorted({(str(e.source), str(e.target)) for e in store.edges().edges if not e.source.column})


def reasons(store):
    found = store.gaps()
    return " ".join(gap.reason for gap in (*found.gaps, *found.unplaced))


HISTORY = [
    ran("outer", 0, "create procedure nightly() language plpgsql as $$ begin call load(); end $$"),
    ran("first", 10, procedure("a")),
    ran("monday", 3 * DAY, "call nightly()"),
    ran("second", 6 * DAY, procedure("b")),
    ran("failed", 7 * DAY, procedure("c"), end="FAIL"),
    ran("elsewhere", 8 * DAY, procedure("d"), "postgres://other:5432"),
    ran("friday", 9 * DAY, "call nightly()"),
    ran("third", 9 * DAY + 10, procedure("e")),
]


@pytest.mark.held(False)
@pytest.mark.parametrize(
    "order", ["76543210", *(pytest.param(o, marks=pytest.mark.slow) for o in ("01234567", "26013457"))]
)
def test_each_call_gets_the_body_of_its_time_in_any_order(store, order):
    for index in order:
        feed(store, HISTORY[int(index)])
    edges = [edge for edge in store.edges().edges if not edge.source.column]
    assert sorted((str(edge.source), edge.occurred_at.day) for edge in edges) == [("a", 4), ("b", 10)]
    assert "not seen" not in reasons(store)
    assert b"HUSH" not in stored_bytes(store)


def test_retracting_a_definition_takes_its_edges_along(store):
    feed(store, ran("call", 20, "call load()"))
    brought = feed(store, ran("define", 0, procedure("a")))
    assert flows(store) == [("a", "t")]
    store.retract(brought.ingest, agent="steward", reason="wrong database")
    assert flows(store) == []
    assert "not seen" in reasons(store)


@pytest.mark.parametrize(
    "change",
    [
        ran("during", 20, procedure("b")),
        ran("unplaced", 10, procedure("b"), "airflow"),
        ran("unended", 10, procedure("b"))[:1],
        ran("dropped", 10, "drop procedure load"),
    ],
)
def test_a_body_that_may_have_been_replaced_gives_a_gap_and_no_edge(store, change):
    feed(store, ran("define", 0, procedure("a")), change, ran("call", 20, "call load()"))
    assert flows(store) == []
    assert "which definition" in reasons(store) or "not seen" in reasons(store)


@pytest.mark.parametrize(("minute", "doubted"), [(0, False), (5 * DAY, True)])
def test_a_file_defines_without_running_and_a_later_one_is_followed_with_a_gap(store, minute, doubted):
    feed(store, ran("call", 20, "call load()", producer=AIRFLOW))
    brought = written(store, minute, f"{procedure('a')};\n{procedure('b', 'unused')}")
    assert "sql-not-resolved" not in {finding.rule for finding in brought.findings}
    assert flows(store) == [("a", "t")]
    assert ("dated after" in reasons(store)) == doubted


def test_a_write_fires_the_trigger_of_its_time(store):
    function = (
        "create function f() returns trigger as $$ begin insert into audit (v) values (new.v); return new; end $$"
    )
    feed(
        store, [ran(f"load{n}", n * 10, f"insert into t (v) select v from s{n}")[i] for n in (1, 3, 5) for i in (0, 1)]
    )
    feed(store, ran("on", 20, "create trigger g after insert on t for each row execute function f()"))
    feed(store, ran("off", 40, "drop trigger g on t"))
    written(store, 0, f"{function} language plpgsql")
    assert [edge.occurred_at.minute for edge in store.edges().edges if str(edge.target) == "audit"] == [31]
    assert store.depends("audit", "s3").verdict == "yes"
    assert store.depends("audit", "s5").verdict != "yes"


TRIGGER = (
    "create function f() returns trigger as $$ begin insert into audit (v) values (new.v); return new; end $$ "
    "language plpgsql; create trigger g after insert on t for each row execute function f()"
)
BETWEEN = [
    (["drop table if exists other, public.t cascade", "create table t (v int)"], False),
    (["alter table t rename to old; create table t (v int)"], False),
    (["alter table t set schema archive", "create table t (v int)"], False),
    (["alter table t rename to aside", "alter table aside rename to t"], True),
    (["create table t2 (v int); drop table t; alter table t2 rename to t"], False),
    (["begin; drop table t; rollback"], True),
    (["create temp table t (v int); drop table t"], True),
    (["drop table archive.t", "alter table t rename v to w"], True),
]


@pytest.mark.parametrize(
    ("scripts", "fires"), [pytest.param(*case, marks=[pytest.mark.slow] * (n > 0)) for n, case in enumerate(BETWEEN)]
)
def test_a_trigger_goes_with_its_table(store, scripts, fires):
    loads = [ran(f"load{n}", n * DAY, f"insert into public.t (v) select v from s{n}") for n in (1, 5)]
    feed(store, ran("on", 0, TRIGGER), *loads)
    feed(store, *(ran(f"script{n}", 3 * DAY + 10 * n, sql) for n, sql in enumerate(scripts)))
    days = {edge.occurred_at.day for edge in store.edges().edges if str(edge.target) == "audit"}
    assert days == ({2, 6} if fires else {2})


@pytest.mark.slow
def test_a_trigger_fires_under_the_name_that_the_script_gave_its_table(store):
    feed(store, ran("on", 0, TRIGGER), ran("load", 10, "alter table t rename to u; insert into u (v) select v from s"))
    assert ("u", "audit") in flows(store)


@pytest.mark.slow
def test_a_drop_in_a_file_ends_no_trigger(store):
    written(store, 0, TRIGGER)
    written(store, 5, "drop table if exists t; create table t (v int references k on delete cascade)", "tables.sql")
    feed(store, ran("load", 10, "insert into t (v) select v from s"))
    assert ("t", "audit") in flows(store)


def test_a_refresh_runs_the_query_of_the_view(store):
    written(store, 0, "create materialized view m as select v from a")
    feed(store, ran("refresh", 10, "refresh materialized view m"))
    assert flows(store) == [("a", "m")]


@pytest.mark.held(False)
@pytest.mark.parametrize("from_file", [True, False])
def test_a_tombstone_erases_the_body_and_no_older_one_stands_in(store, from_file):
    feed(store, ran("old", 0, procedure("b")))
    sql = procedure("a", column="diagnosis_code")
    written(store, 5, sql) if from_file else feed(store, ran("define", 5, sql))
    feed(store, ran("call", 20, "call load()"))
    store.tombstone([edge.id for edge in store.edges().edges], agent="steward", reason="a legal order")
    assert b"diagnosis_code" not in stored_bytes(store)
    feed(store, ran("again", 30, "call load()"))
    assert flows(store) == []


def test_the_statements_of_an_attempt_share_temporary_tables_and_routines(store):
    statements = [
        "create temp table k as select v from a",
        "create procedure p() language sql as $$ insert into t (v) select v from k $$",
        "call p()",
    ]
    children = [
        event(
            "COMPLETE",
            f"q{n}",
            1,
            job=f"task.query.{n}",
            job_facets={"sql": {"query": sql}},
            parent=parent("task", "task"),
        )
        for n, sql in enumerate(statements, start=1)
    ]
    feed(store, job("task", 0, [table("a", DB)], [table("t", DB)], producer=AIRFLOW), children)
    assert pairs(edge for edge in store.edges().edges if edge.source.column) == [("a.v", "t.v")]


def test_a_temporary_table_that_is_left_to_another_attempt_is_a_gap(store):
    fill = job("fill", 0, [table("a", DB)], [], job_facets={"sql": {"query": "create temp table k as select v from a"}})
    feed(store, fill, ran("use", 5, "insert into t (v) select v from k"))
    assert "temporary table" in " ".join(gap.reason for gap in store.depends("t", "a").gaps)


def test_an_export_is_a_write_to_a_place_outside(store):
    feed(store, ran("export", 0, "copy (select email from a) to stdout"))
    assert store.depends("client", "a").verdict == "yes"


def test_dbt_follows_functions_and_hooks(tmp_path):
    store = kg.open(tmp_path / "store")
    function = "create function s.{}(n int) returns int language sql as $$ select max(v) + n from dw.s.{} $$"
    hooks = {
        "pre-hook": [{"sql": "create temp table k as select v from dw.s.c"}],
        "post-hook": [{"sql": "call load(); insert into dw.s.u (v) select v from k"}],
    }
    nodes = [
        artifacts.model("p-on-run-start-0", function.format("g", "b"), kind="operation"),
        artifacts.model("m", "select s.f(1) as x, s.g(1) as y", config={"materialized": "table", **hooks}),
    ]
    store.ingest(artifacts.target(tmp_path / "target", *nodes), namespace=DB)
    written(store, -1000 * DAY, f"{function.format('f', 'a')};\n{procedure('dw.s.d')}")
    found = {edge for edge in artifacts.field_edges(store) if edge[0].endswith(".v")}
    assert found == {("dw.s.a.v", "dw.s.m.x"), ("dw.s.b.v", "dw.s.m.y"), ("dw.s.c.v", "dw.s.u.v"), ("dw.s.d.v", "t.v")}
    assert "not seen" not in reasons(store)


def test_a_trigger_reads_the_values_that_an_update_overwrites_and_those_that_it_writes(store):
    body = "begin insert into audit (was, now) values (old.v, new.v); return null; end"
    sql = f"create function f() returns trigger as $$ {body} $$ language plpgsql"
    written(store, 0, f"{sql}; create trigger g after update on t for each row execute function f()")
    feed(
        store,
        ran("load", 10, "insert into t (v) select v from a"),
        ran("set", 20, "update t set v = (select b.v from b)"),
    )
    for column, source in [("was", "a"), ("now", "b")]:
        assert store.depends("audit", source, target_column=column, source_column="v").verdict == "yes"
