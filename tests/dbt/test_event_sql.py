"""The `sql` facet of events that are not dbt's, and plain `.sql` files."""

import os

from tests.dbt.artifacts import field_edges
from tests.support import AIRFLOW, SPARK, columns, event, feed, field, job, pairs, parent, table

PG = "postgres://h:5432"


def pg(name, *fields, **facets):
    schema = {"schema": {"fields": [{"name": name} for name in fields]}} if fields else {}
    return table(f"db.s.{name}", PG, **schema, **facets)


def task(name, sql, inputs, outputs, minute=0, producer=AIRFLOW, **more):
    return job(name, minute, inputs, outputs, producer=producer, job_facets={"sql": {"query": sql}}, **more)


def test_a_temporary_table_is_no_dataset(store):
    sql = "create temp table t as select x from s.a; insert into s.b select * from t"
    feed(store, task("r", sql, [pg("a", "x"), pg("t")], [pg("t"), pg("b", "y")]))
    assert pairs(store.edges().edges, "confidence") == [
        ("db.s.a", "db.s.b", "medium"),
        ("db.s.a.x", "db.s.b.y", "medium"),
    ]
    assert [dataset.name for dataset in store.datasets().datasets] == ["db.s.a", "db.s.b"]


def test_the_statements_of_a_hook_are_one_script(store):
    first = task(
        "s1",
        "create temp table t as select x from s.a",
        [pg("a")],
        [pg("t")],
        1,
        job="r.query.1",
        parent=parent("r", "r"),
    )
    second = task(
        "s2", "insert into s.b (y) select x from t", [pg("t")], [pg("b")], 3, job="r.query.2", parent=parent("r", "r")
    )
    feed(store, event("START", "r", 0, producer=AIRFLOW), first, second, event("COMPLETE", "r", 9, producer=AIRFLOW))
    assert pairs(store.edges().edges) == [("db.s.a", "db.s.b"), ("db.s.a.x", "db.s.b.y")]


def test_a_task_that_lists_nothing_is_placed_only_by_a_table_of_its_run(store):
    dag = {"parent": parent("dag")}
    feed(
        store,
        task("one", "insert into s.b select * from s.a", [pg("a", "x")], [pg("b", "x")], **dag),
        task("two", "create table s.c as select * from s.b", [], [], 2, **dag),
        task("three", "create table s.e as select x from s.d", [], [], 4, **dag),
    )
    assert field_edges(store) == [("db.s.a.x", "db.s.b.x"), ("db.s.b.x", "db.s.c.x")]


def test_an_operator_that_sends_a_querys_rows_elsewhere_keeps_its_edge(store):
    feed(store, task("r", "select x from s.a", [pg("a")], [table("other.a", "mysql://h")]))
    assert pairs(store.edges().edges) == [("db.s.a", "other.a")]


def test_the_facet_stands_as_declared_only_where_our_parse_has_a_gap(store):
    def said(name, column):
        return [{**field(f"db.s.{name}", column), "namespace": PG}]

    output = pg("c", columnLineage=columns(x=said("b", "x"), y=said("b", "y")))
    feed(store, task("r", "insert into s.c (x, y) select a.x, y from s.a, s.b", [pg("a"), pg("b")], [output]))
    fields = [edge for edge in store.edges().edges if edge.source.column]
    assert pairs(fields, "capture_method") == [("db.s.a.x", "db.s.c.x", "parsed"), ("db.s.b.y", "db.s.c.y", "declared")]
    assert {dispute.target.column for dispute in store.disagreements().disagreements} == {"x"}


def test_a_renamed_table_brings_its_rows(store):
    sql = "alter table s.b rename to old; alter table s.a rename to b; drop table s.old"
    feed(store, task("r", sql, [pg("a", "x"), pg("b", "x")], [pg("old"), pg("b", "x")]))
    assert pairs(store.edges().edges) == [("db.s.a", "db.s.b"), ("db.s.a.x", "db.s.b.x")]


def test_an_engines_edges_stay_and_its_tables_get_no_second_name(store):
    def stored(name):
        return table(
            f"/warehouse/{name}", "hdfs://h", symlinks={"identifiers": [{"namespace": "hive", "name": f"d.{name}"}]}
        )

    sql = "create table b as select a.x, c.y from a, c"
    feed(store, task("r", sql, [stored("a")], [stored("b")], producer=SPARK))
    assert pairs(store.edges().edges, "capture_method") == [
        ("/warehouse/a", "/warehouse/b", "observed"),
        ("/warehouse/a.x", "/warehouse/b.x", "parsed"),
    ]
    assert len(store.datasets().datasets) == 2


def test_the_sql_of_a_job_event_or_a_failure_gives_no_edge(store):
    sql = "insert into s.b (y) select x from s.a"
    planned = task("plan", sql, [pg("a")], [pg("b")])[1]
    del planned["run"], planned["eventType"]
    feed(store, planned, task("r", sql, [pg("a")], [pg("b")], end="FAIL"))
    assert not store.edges().edges
    assert pairs(store.trace("db.s.b", column="y", intended=True).edges) == [("db.s.a.x", "db.s.b.y")]


def test_sql_files_are_intent_and_share_their_tables(store, tmp_path):
    def upstream():
        return pairs(store.trace("c", column="y", intended=True).edges)

    (tmp_path / "sql").mkdir()
    first = tmp_path / "sql" / "z.sql"
    first.write_text("create table b as select x as y from a")
    (tmp_path / "sql" / "a.sql").write_text("-- dialect: mysql\ncreate table `c` as select * from b")
    store.ingest(tmp_path / "sql")
    assert upstream() == [("a.x", "b.y"), ("b.y", "c.y")]
    assert not store.edges().edges
    first.write_text("create table b as select z as y from a; call more()")
    os.utime(first, (2**32, 2**32))
    assert "sql-not-resolved" in {finding.rule for finding in store.ingest(first).findings}
    assert upstream() == [("a.z", "b.y"), ("b.y", "c.y")]
