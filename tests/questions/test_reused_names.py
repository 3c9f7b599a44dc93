"""A name stands for one table at a time, whatever had it before or takes it later."""

import pytest

from tests.questions.histories import changed, ran, sources, spark
from tests.support import AIRFLOW, feed, job, table

pytestmark = pytest.mark.held

FILL, MOVE, OTHER = (
    "create table t as select x from a",
    "alter table t rename to u",
    "create table u as select x from b",
)


@pytest.mark.parametrize(
    ("history", "today"),
    [
        ([FILL, MOVE, "drop table u", OTHER], ""),
        ([FILL, MOVE, "alter table u rename to v", OTHER], "a"),
        ([OTHER, "drop table u", FILL, MOVE], "a"),
    ],
)
def test_an_old_name_finds_its_own_table_and_no_other_with_the_new_name(store, history, today):
    feed(store, ran(*history))
    assert store.depends("t", "b").verdict == store.depends("t", "b", at="now").verdict == "unknown"
    assert (store.depends("t", "a", at="now").verdict == "yes") == bool(today)


@pytest.mark.parametrize("freed", [changed("u", "DROP"), changed("v", "RENAME", "u")])
def test_a_reported_rename_does_not_join_the_old_name_to_a_later_table(store, freed):
    renamed = spark(10, [], changed("u", "RENAME", "t"))
    feed(store, spark(0, ["a"], "t"), renamed, spark(20, [], freed), spark(30, ["b"], changed("u", "CREATE")))
    assert [store.depends(name, "b").verdict for name in "tu"] == ["unknown", "yes"]


def test_views_whose_names_form_a_cycle_over_time(store):
    turn = [f"create or replace view {view} as select x from {of}" for view, of in ("va", "wv", "wb", "vw")]
    feed(store, ran(*turn * 6))
    assert sources(store, "v", at="now") == "b"
    assert [lead.kind for lead in store.depends("v", "a", at="now").leads] == ["replaced"]


@pytest.mark.parametrize("statement", ["drop table t", "truncate table t"])
def test_a_statement_that_names_a_table_in_short_may_have_emptied_it(store, statement):
    source, target = (table(name, "postgres://h") for name in ("d.s.a", "d.s.t"))
    facets = {"sql": {"query": "insert into d.s.t select x from d.s.a", "dialect": "postgres"}}
    feed(store, job("fill", 0, [source], [target], producer=AIRFLOW, job_facets=facets))
    assert store.depends("d.s.t", "d.s.a", at="now").verdict == "yes"
    facets = {"sql": {"query": f"{statement}; insert into d.s.log select 1", "dialect": "postgres"}}
    feed(store, job("clear", 10, [], [table("d.s.log", "postgres://h")], producer=AIRFLOW, job_facets=facets))
    answer = store.depends("d.s.t", "d.s.a", at="now")
    assert (answer.verdict, [lead.kind for lead in answer.leads]) == ("unknown", ["uncertain"])


def test_a_script_that_failed_midway_may_have_brought_a_source_back(store):
    feed(store, ran(FILL, "truncate table t"))
    assert store.depends("t", "a").current is False
    feed(store, ran(f"drop table t; {FILL}; insert into u select x from t", start=20, end="FAIL"))
    assert store.depends("t", "a").current is None


def test_a_column_that_a_reported_change_leaves_out_has_ended(store):
    def shaped(*names):
        return {"fields": [{"name": name} for name in names]}

    lineage = {"fields": {c: {"inputFields": [{**table("a"), "field": c}]} for c in "xy"}}
    filled = spark(0, [table("a", schema=shaped(*"xy"))], table("t", schema=shaped(*"xy"), columnLineage=lineage))
    feed(store, filled, spark(10, [], changed("t", "ALTER", schema=shaped("x"))), spark(20, ["b"], "t"))
    answers = [store.depends("t", "a", target_column=c, source_column=c, at="now").verdict for c in "xy"]
    assert answers == ["yes", "unknown"]


def test_a_reported_rename_does_not_give_the_new_name_an_earlier_tables_past(store):
    before = spark(0, ["b"], "t"), spark(10, [], changed("t", "DROP"))
    feed(store, *before, spark(20, ["a"], changed("t", "CREATE")), spark(30, [], changed("u", "RENAME", "t")))
    assert sources(store, "u") == "a"


def test_a_table_that_is_rebuilt_from_itself_had_the_columns_that_it_reads(store):
    # The event lists `a` with the columns x and y, which it has after the script.
    feed(store, ran("create or replace table a as select z as x, y from a"))
    edges = store.edges().edges
    assert {(e.source.column, e.target.column) for e in edges if e.source.column} == {("z", "x"), ("y", "y")}


@pytest.mark.parametrize("end", ["drop table u", "create table t as select x from c"])
def test_an_old_name_once_depended_on_what_its_table_took_in_under_the_new_one(store, end):
    feed(store, ran(FILL, MOVE, "insert into u select x from b", end))
    answer = store.depends("t", "b")
    assert (answer.verdict, answer.current) == ("yes", None)
    assert store.depends("t", "b", at="now").verdict == "unknown"


@pytest.mark.held(False)
def test_a_rebuild_that_is_not_fully_followed_may_have_kept_a_source(store):
    feed(store, ran(FILL, "create or replace table t as select x from unseen_function(1)"))
    assert store.depends("t", "a").current is None
