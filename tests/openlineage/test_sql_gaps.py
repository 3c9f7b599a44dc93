"""What the SQL analysis cannot tell reaches the store, whoever reported the SQL."""

import pytest

from tests.support import columns, feed, field, job, table

pytestmark = pytest.mark.held

KINDS = {"spark": "SQL_JOB", "airflow": "TASK", "other": "JOB"}


def ran(sql, integration, target="s.r", name="load", minute=0, **output):
    kind = {"integration": integration.upper(), "jobType": KINDS[integration], "processingType": "BATCH"}
    facets = {"sql": {"query": sql, "dialect": "spark"}, "jobType": kind}
    return job(name, minute, ["s.a"], [table(target, **output)], job_facets=facets)


def unparsed(store):
    return {gap.at.name for gap in store.gaps().gaps if gap.cause == "unparsed-code"}


@pytest.mark.parametrize("integration", KINDS)
@pytest.mark.parametrize(
    ("query", "gaps"),
    [
        ("select upper(x) from s.a", set()),
        ("select lookup(x) from s.a", {"s.r"}),
        ("select count(*) from (select distinct * from s.a) t", {"s.r"}),
    ],
)
def test_an_incomplete_analysis_is_a_gap_at_the_written_table(store, integration, query, gaps):
    feed(store, ran(f"insert into s.r (v) {query}", integration))
    assert unparsed(store) == gaps


@pytest.mark.parametrize(("value", "gaps"), [("*", set()), ("lookup(x)", {"s.r"})])
def test_an_engines_column_lineage_settles_a_star_but_not_a_function(store, value, gaps):
    lineage = columns(v=[field("s.a", "x", "DIRECT/IDENTITY")])
    feed(store, ran(f"insert into s.r (v) select {value} from s.a", "spark", columnLineage=lineage))
    assert unparsed(store) == gaps


def test_the_columns_that_decide_rows_are_added_to_an_engines_column_lineage(store):
    lineage = columns(v=[field("s.a", "x", "DIRECT/IDENTITY")])
    sql = "insert into s.r (v) select x from (select distinct x, y from s.a) t"
    feed(store, ran(sql, "spark", columnLineage=lineage))
    assert store.depends("s.r", "s.a", target_column="v", source_column="y").verdict == "yes"


@pytest.mark.parametrize(
    "change",
    [
        "delete from s.t where secret = 1",
        "update s.t set v = 0 where secret = 1",
        "merge into s.t using s.a on t.secret = 1 when matched then delete",
    ],
)
def test_a_column_that_picks_rows_of_its_own_table_reaches_the_other_columns(store, change):
    feed(
        store,
        ran("insert into s.t (v, secret) select x, y from s.a", "other", "s.t", "fill", 0),
        ran(change, "other", "s.t", "change", 2),
    )
    assert store.depends("s.t", "s.a", target_column="v", source_column="y").verdict == "yes"
