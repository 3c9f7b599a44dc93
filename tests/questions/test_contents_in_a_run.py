"""A closed perimeter gives a no only where the run's edges show all the ways that contents took."""

import json

import pytest

from tests.questions.histories import changed, ran, spark
from tests.support import at, feed

FILL = "create table t as select x, y from a"


def closed(store, tmp_path, run, namespace):
    capturer = store.explain(store.edges(run=run).edges[0].id).captured_by
    scope = {"run": run, "capturer": capturer, "components": [run], "interval": {"start": at(-9), "end": at(999)}}
    perimeter = {"id": run, "revision": 1, "systems": [namespace], "granularity": ["dataset"], "world": "closed"}
    perimeter |= {"scope": scope, "agent": "Steward", "date": "2026-03-02"}
    (tmp_path / "closed.yaml").write_text(json.dumps({"perimeters": [perimeter]}))
    assert store.ingest(tmp_path / "closed.yaml").rejected == 0


def test_a_run_that_read_a_view_used_the_views_sources(store, tmp_path):
    feed(
        store,
        ran(
            "create view v as select x from b",
            "create or replace view v as select x from t",
            FILL,
            "create table r as select x from v",
        ),
    )
    closed(store, tmp_path, "task30", "duckdb://db")
    answers = {name: store.depends("r", name, run="task30") for name in "tab"}
    assert {name: answer.verdict for name, answer in answers.items()} == {"t": "yes", "a": "no", "b": "no"}
    assert answers["a"].assumptions[0] == "outside this run, edges lead from a to its input t"


def test_an_overwrite_that_may_be_partial_allows_no_no(store, tmp_path):
    feed(store, spark(0, ["a"], "t"), spark(5, ["c"], "u"), spark(10, ["b"], changed("t", "OVERWRITE")))
    closed(store, tmp_path, "spark10", "db")
    assert [store.depends("t", name, run="spark10").verdict for name in "ac"] == ["unknown", "no"]


def test_a_run_that_renames_a_table_used_it_under_its_old_name(store, tmp_path):
    feed(store, spark(0, ["a"], "t"), spark(10, [], changed("u", "RENAME", "t")))
    closed(store, tmp_path, "spark10", "db")
    assert [store.depends("u", name, run="spark10").verdict for name in "ta"] == ["unknown", "no"]


def test_a_table_that_a_script_made_and_dropped_may_have_been_used(store, tmp_path):
    script = "drop table t; create table t as select x from b; create table r as select x from t; drop table t"
    feed(store, ran(FILL, script))
    closed(store, tmp_path, "task10", "duckdb://db")
    assert [store.depends("r", name, run="task10").verdict for name in "bta"] == ["yes", "unknown", "no"]


@pytest.mark.parametrize(
    ("system", "read"),
    [("duckdb", "create table r as select x from w"), ("postgres", "create table r as select x from o")],
)
def test_a_run_that_read_a_renamed_view_used_the_sources_of_its_definition(store, tmp_path, system, read):
    views = "create view v as select x from a; create view o as select x from v", "alter view v rename to w"
    feed(store, ran(*views, "create view v as select x from b", read, system=system))
    closed(store, tmp_path, "task30", f"{system}://db")
    assert store.depends("r", "a", run="task30").verdict == "yes"
    assert store.depends("r", "b", run="task30").verdict != "yes"
