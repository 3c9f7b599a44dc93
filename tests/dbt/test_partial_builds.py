"""A model that a command did not build may have columns that its code has lost, or show columns that it has gained."""

import json
from functools import partial

import pytest

from tests.dbt.artifacts import catalog, model, source, target

pytestmark = pytest.mark.held

PARENT, CHILD = "model.p.parent", "model.p.child"


def project(parent_columns, child_columns):
    return (
        source("raw"),
        model("parent", f"select {parent_columns} from dw.s.raw", "source.p.raw", config={"materialized": "table"}),
        model("child", f"select {child_columns} from dw.s.parent", PARENT, config={"materialized": "table"}),
    )


def vouched(folder, namespace):
    closes = {"pipelines": ["dbt-run-p"], "from": "2026-02-01T00:00:00Z", "starts_empty": True}
    perimeter = {"id": "p", "revision": 1, "systems": [namespace], "granularity": ["dataset", "field"]}
    perimeter |= {"world": "closed", "closes": closes, "agent": "Steward", "date": "2026-03-05"}
    (steward := folder / "steward.yaml").write_text(json.dumps({"namespace": namespace, "perimeters": [perimeter]}))
    return steward


@pytest.mark.parametrize(
    ("selected", "statuses", "verdict"),
    [
        ("*", {CHILD: "success"}, "unknown"),
        pytest.param("*", {CHILD: "error"}, "unknown", marks=pytest.mark.slow),
        pytest.param("*", {PARENT: "success", CHILD: "success"}, "no", marks=pytest.mark.slow),
        pytest.param("id, count(*) over () as n", {CHILD: "success"}, "no", marks=pytest.mark.slow),
    ],
)
def test_a_star_may_copy_a_column_that_the_parents_code_has_lost(store, tmp_path, selected, statuses, verdict):
    first = catalog(target(tmp_path / "first", *project("id, email", "id")), raw=["id", "email"])
    second = target(tmp_path / "second", *project("id", selected), day=1, statuses=statuses)
    assert not store.ingest([first, second, vouched(tmp_path, "postgres")]).rejected
    answer = store.depends("dw.s.child", "dw.s.raw", source_column="email", perimeter="p")
    assert answer.verdict == verdict, answer.obstacle


@pytest.mark.parametrize(
    ("adapter", "query", "verdict"),
    [
        ("duckdb", "select * from dw.s.parent", "unknown"),
        pytest.param("duckdb", "with p as (select * from dw.s.parent) select id from p", "no", marks=pytest.mark.slow),
        pytest.param("postgres", "select * from dw.s.parent", "no", marks=pytest.mark.slow),
    ],
)
def test_the_star_of_a_view_that_is_not_built_again_shows_its_parents_new_column(
    store, tmp_path, adapter, query, verdict
):
    def built(day, columns, **more):
        nodes = *project(columns, "id")[:2], model("child", query, PARENT, config={"materialized": "view"})
        folder = target(tmp_path / f"day{day}", *nodes, day=day, adapter=adapter, **more)
        return catalog(folder, day, raw=["id", "email", "phone"])

    builds = [built(0, "id"), built(1, "id, email", statuses={PARENT: "success"})]
    assert not store.ingest([*builds, vouched(tmp_path, adapter)]).rejected
    asked = partial(store.depends, "dw.s.child", "dw.s.raw", perimeter="p", at="now")
    answer = asked(source_column="email")
    assert answer.verdict == verdict, answer.obstacle
    assert verdict == "no" or "dw.s.parent may have gained the column email" in answer.obstacle
    assert asked(source_column="phone").verdict == asked(source_column="email", target_column="id").verdict == "no"
