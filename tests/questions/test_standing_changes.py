"""Histories in which data arrives by an old version, a reshaped view or a surviving trigger. None is ruled out."""

import pytest

from kg.sql.routines import InForce, definitions_in
from kg.sql.warehouse import Warehouse
from tests.questions.histories import COLUMNS, changed
from tests.questions.test_standing import DB, append, closed, fill, in_the_way, sql, standing
from tests.support import SPARK, at, columns, field, job, pinned, table

pytestmark = [pytest.mark.slow, pytest.mark.held]
EMPTY = [standing(closes={"starts_empty": True})]
ENDS = "COMPLETE", "FAIL"


def postgres(minute, query, reads="a", writes="", end="COMPLETE"):
    events = sql(minute, query, reads, writes, end=end)
    for event in events:
        event["job"]["facets"]["sql"]["dialect"] = "postgres"
    return events


def view(query, end):
    events = sql(20, f"create view t as {query}", "s", "t", end=end)
    events[-1]["inputs"] = [table("s", DB, schema=COLUMNS)]
    return events


@pytest.mark.parametrize("end", ENDS)
def test_sql_that_reads_a_table_as_it_was_blocks_a_no(store, end):
    travel = sql(30, "insert into t (x) select x from s at (version => 1)", "s", "t", end=end)
    closed(store, fill(10, "s", "c"), fill(20, "s", "a"), fill(25, "t", "a"), travel)
    assert in_the_way(store, at="now")


@pytest.mark.held(False)
@pytest.mark.parametrize("source", ["s version as of 1", "s@v1"])
def test_an_engines_column_lineage_does_not_say_which_version_was_read(store, source):
    output = changed("t", "CREATE", columnLineage=columns(x=[field("s", "x", "DIRECT/IDENTITY")]))
    query = {"sql": {"query": f"create table t as select x from {source}"}}
    events = job("run20", 20, ["s"], [output], job="bank", producer=SPARK, job_facets=query)
    closed(store, events, perimeters=EMPTY)
    assert "as it was at another time" in in_the_way(store, at="now")


def test_a_table_that_seems_to_be_there_may_have_gone_with_its_schema(store):
    reset = sql(20, "drop schema main cascade; create schema main", "", "")
    closed(store, fill(10, "t", "a"), reset, fill(30, "t", "c", "create table if not exists {} as"))
    assert store.depends("t", "c", perimeter="risk", at="now").verdict == "unknown"


def test_a_view_may_keep_to_a_table_that_a_failed_script_renamed(store):
    made = postgres(15, "create view t as select x from s", "s", "t")
    renamed = postgres(20, "alter table s rename to u; select 1", "", "u", "FAIL")
    closed(store, fill(10, "s", "a"), made, renamed, append(25, "u", "b"), perimeters=EMPTY)
    assert in_the_way(store, source="b", at="now")
    assert in_the_way(store, at="now") is None


@pytest.mark.parametrize(("version", "is_clear"), [("10", False), ("20", True)])
def test_a_failed_attempt_is_followed_to_the_version_that_it_read(store, version, is_clear):
    def spark(minute, inputs, output, end="COMPLETE"):
        return job(f"run{minute}", minute, inputs, [output], end, job="bank", producer=SPARK)

    made = spark(10, ["p"], changed("s", "CREATE", version={"datasetVersion": "10"}))
    emptied = spark(20, [], changed("s", "TRUNCATE", version={"datasetVersion": "20"}))
    closed(store, made, emptied, spark(30, [pinned("s", version)], "t", "FAIL"), perimeters=EMPTY)
    assert (in_the_way(store, source="p", at="now") is None) == is_clear


@pytest.mark.parametrize("end", ENDS)
def test_the_star_of_a_view_shows_a_column_that_its_table_gains(store, end):
    gain = sql(30, "create or replace table s as select a.x, a.y, c.x as z from a, c", "a c", "s")
    closed(store, fill(10, "s", "a"), view("select * exclude (y) from s", end), gain, perimeters=EMPTY)
    assert in_the_way(store, source_column="x", at="now")
    assert in_the_way(store, source_column="y", at="now") is None
    assert end == "FAIL" or in_the_way(store, source="a", source_column="y", at="now") is None


def test_a_view_of_a_failed_attempt_may_show_another_column_for_a_lost_one(store):
    loss = sql(30, "create or replace table s as select y from c", "c", "s")
    closed(store, fill(10, "s", "a"), view("select y as x, x as y from s", "FAIL"), loss, perimeters=EMPTY)
    assert in_the_way(store, target_column="y", source_column="y", at="now")


def test_a_view_of_a_failed_attempt_outlasts_a_delete_through_it(store):
    events = view("select x, y from s", "FAIL"), postgres(25, "delete from t", "", "t"), append(30, "s", "c")
    closed(store, fill(10, "s", "a"), *events, perimeters=EMPTY)
    assert in_the_way(store, at="now")


@pytest.mark.parametrize("end", ENDS)
def test_a_view_keeps_to_a_column_that_is_renamed(store, end):
    made = postgres(20, "create view t as select x from s", "s", "t", end)
    renamed = postgres(25, "alter table s rename column x to z", "", "s")
    later = postgres(30, "insert into s (z, y) select x, y from c", "c", "s")
    closed(store, fill(10, "s", "a"), made, renamed, later, perimeters=EMPTY)
    assert in_the_way(store, source_column="x", at="now")
    assert in_the_way(store, source_column="y", at="now") is None


@pytest.mark.parametrize(("query", "is_clear"), [("insert into t (x) select x from c", False), ("select 1", True)])
def test_sql_that_moves_rows_and_lists_no_dataset_may_have_written_anywhere(store, query, is_clear):
    closed(store, fill(10, "t", "a"), sql(20, query, "", ""))
    assert (in_the_way(store, at="now") is None) == is_clear


COPIES = """create function f() returns trigger language plpgsql as
    $$ begin insert into t (x) values (new.x); return new; end $$"""
TRIGGER = "create trigger g after insert on s for each row execute function f()"
FIRES = "insert into s (x, y) select x, y from c"


@pytest.mark.parametrize(
    ("between", "last"),
    [
        ('drop table if exists "S"', FIRES),
        ("select x into temp s from a; drop table s", FIRES),
        ("create table pg_temp.s (x int); drop table s", FIRES),
        ("create temp table q (x int); alter table q rename to s; drop table s", FIRES),
        ("begin; set local search_path to stage; drop table if exists s; commit", FIRES),
        ("select 1", f"create temp table s (x int); drop table s; {FIRES}"),
        ("drop table s", f"create temp table s (x int, y int); {TRIGGER}; {FIRES}; drop table s"),
        ("drop table s", f"create table s (x int, y int); {TRIGGER}; {FIRES}; drop table s"),
    ],
)
def test_a_trigger_ends_only_with_its_own_table(store, between, last):
    made = postgres(10, f"create table s (x int, y int); {COPIES}; {TRIGGER}", "", "s")
    closed(store, fill(5, "t", "a"), made, postgres(20, between), postgres(30, last, "c", "s"))
    assert store.depends("t", "c", perimeter="risk", at="now").verdict != "no"


@pytest.mark.parametrize(
    ("failed", "is_masked"),
    [
        ("insert into t (x) select x from c", False),
        ("insert into s (x) select x from c", False),
        ("insert into t (x) select secret(x) from c", False),
        ("insert into s (x) select secret(x) from c", False),
        ("insert into t (x) select count(*) from c", True),
        ("insert into u (x) select secret(x) from c", True),
        ("insert into t (x) select md5(x) from c", True),
        ("insert into t (x) select y from c where x > 0", True),
    ],
)
def test_what_a_failed_attempt_may_have_copied_is_not_masked(store, failed, is_masked):
    hashed, rebuilt = (sql(m, "create or replace table t as select md5(x) as x, y from c", "c", "t") for m in (10, 40))
    hashed[-1]["inputs"][0]["facets"]["tags"] = {"tags": [{"key": "pii", "value": "true", "field": "x"}]}
    spill = sql(20, failed, "c", failed.split()[2], end="FAIL")
    closed(store, fill(5, "s", "a"), hashed, spill, append(30, "t", "s"), rebuilt)

    def masked(**when):
        return next(flow.masked for flow in store.tagged("pii", **when).flows if flow.name == "t")

    assert masked() == masked(at=at(35)) == is_masked
    assert masked(at=at(15))
    assert masked(at="now")


@pytest.mark.parametrize(
    ("then", "is_left"), [("", True), ("; drop table u", False), ("; alter table u rename to s", False)]
)
def test_a_rename_that_later_sql_does_not_hear_of_is_a_gap_if_it_moves_a_trigger(then, is_left):
    warehouse = Warehouse("postgres://db", "postgres", shares_renames=False)
    warehouse.use(InForce({routine: () for _, routine, _ in definitions_in(f"{COPIES}; {TRIGGER}", "postgres")}))
    reasons = [part.reason for part in warehouse.read(f"alter table s rename to u{then}").unresolved]
    assert reasons == ["the trigger g is not followed to the new name of its table"] * is_left


def test_sp_rename_moves_the_triggers_of_a_table():
    [(action, routine, _)] = definitions_in("exec sp_rename 's', 'u'", "tsql")
    assert (action, routine.key, routine.name[-1]) == ("rename-table", "s", "u")
