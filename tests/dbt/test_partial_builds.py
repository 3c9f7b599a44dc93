"""A model that a command did not build may have columns that its code has lost."""

import json

import pytest

from tests.dbt.artifacts import catalog, model, source, target

PARENT, CHILD = "model.p.parent", "model.p.child"


def project(parent_columns, child_columns):
    return (
        source("raw"),
        model("parent", f"select {parent_columns} from dw.s.raw", "source.p.raw", config={"materialized": "table"}),
        model("child", f"select {child_columns} from dw.s.parent", PARENT, config={"materialized": "table"}),
    )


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
    closes = {"pipelines": ["dbt-run-p"], "from": "2026-02-01T00:00:00Z", "starts_empty": True}
    perimeter = {"id": "p", "revision": 1, "systems": ["postgres"], "granularity": ["dataset", "field"]}
    perimeter |= {"world": "closed", "closes": closes, "agent": "Steward", "date": "2026-03-05"}
    (steward := tmp_path / "steward.yaml").write_text(json.dumps({"namespace": "postgres", "perimeters": [perimeter]}))
    assert not store.ingest([first, second, steward]).rejected
    answer = store.depends("dw.s.child", "dw.s.raw", source_column="email", perimeter="p")
    assert answer.verdict == verdict, answer.obstacle
