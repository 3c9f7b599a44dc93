import json

import pytest

from kg.model.assertions import Disagreement, LineageAssertion
from kg.model.writes import Write
from kg.sources.registry import derive
from tests.dbt.artifacts import FLEET, SHOP, catalog, documents, model, source, target
from tests.support import columns, event, field, table, write_events


def writes(*paths, name="dw.s.b"):
    found = [r for r in derive(documents(*paths)).records if isinstance(r, Write)]
    return sorted((w for w in found if getattr(w.affects, "name", None) == name), key=lambda w: w.statement or 0)


def built(tmp_path, config, kind="model", **more):
    node = model("b", None if kind == "seed" else "select x from dw.s.a", "source.p.a", kind=kind, config=config)
    return target(tmp_path / "t", source("a"), node, **more)


def incremental(strategy=None, **config):
    return {"materialized": "incremental", "incremental_strategy": strategy, **config}


@pytest.mark.parametrize(
    ("adapter", "config", "refresh", "effect", "removes"),
    [
        ("postgres", {"materialized": "table"}, False, "replace", None),
        ("snowflake", {"materialized": "dynamic_table"}, False, "replace", None),
        ("postgres", {"materialized": "view"}, True, "view", None),
        ("postgres", {"materialized": "by_period"}, True, "unknown", None),
        ("postgres", incremental(), False, "update", None),
        ("postgres", incremental(unique_key="x"), False, "update", True),
        ("snowflake", incremental(unique_key="x"), False, "update", None),
        ("postgres", incremental("home_made"), False, "unknown", None),
        ("postgres", incremental(), True, "replace", None),
        ("postgres", incremental(full_refresh=False), True, "update", None),
        ("postgres", incremental(full_refresh=True), False, "replace", None),
        ("spark", incremental("insert_overwrite"), False, "replace", None),
        ("spark", incremental("insert_overwrite", partition_by=["x"]), False, "update", True),
        ("snowflake", incremental("insert_overwrite", partition_by=["x"]), False, "replace", None),
        ("athena", incremental("insert_overwrite"), False, "update", None),
    ],
)
def test_a_materialization_gives_its_effect(tmp_path, adapter, config, refresh, effect, removes):
    [write] = writes(built(tmp_path, config, adapter=adapter, args={"full_refresh": refresh}))
    assert (write.effect, write.removes_rows, write.certain) == (effect, removes, True)


@pytest.mark.parametrize(("kind", "effect"), [("snapshot", "update"), ("seed", "replace")])
def test_a_full_refresh_spares_a_snapshot(tmp_path, kind, effect):
    [write] = writes(built(tmp_path, {"materialized": kind}, kind, args={"full_refresh": True}))
    assert write.effect == effect


@pytest.mark.parametrize(
    ("adapter", "bind", "follows"), [("redshift", None, True), ("redshift", False, None), ("duckdb", None, None)]
)
def test_a_view_follows_renames_by_its_adapter(tmp_path, adapter, bind, follows):
    [write] = writes(built(tmp_path, {"materialized": "view", "bind": bind}, adapter=adapter))
    assert write.follows_renames is follows


def test_an_incremental_model_may_have_more_columns_than_its_query(tmp_path):
    assert writes(built(tmp_path, incremental()))[0].columns is None
    assert writes(built(tmp_path, incremental(on_schema_change="sync_all_columns")))[0].columns.column_name == ("x",)
    folder = catalog(built(tmp_path, incremental()), b=["x", "old"])
    assert set(writes(folder)[0].columns.column_name) == {"x", "old"}


@pytest.mark.parametrize("kind", ["model", "seed"])
def test_hooks_keep_their_place_around_the_build(tmp_path, kind):
    late = {"sql": "delete from {{ this }} where x > 1", "transaction": False}
    hooks = {
        "pre-hook": "truncate table {{ this }}",
        "post-hook": [late, "insert into {{ this }} select x from dw.s.c"],
    }
    found = writes(built(tmp_path, {"materialized": "table", **hooks}, kind))
    assert [write.effect for write in found] == ["replace", "replace", "append", "update"]
    assert len({write.statement for write in found} - {None}) == 4


@pytest.mark.parametrize("kind", ["model", "seed"])
def test_a_failed_nodes_pre_hook_may_have_run(tmp_path, kind):
    config = {"materialized": "table", "pre-hook": "truncate table dw.s.log"}
    folder = built(tmp_path, config, kind, statuses={f"{kind}.p.b": "error"})
    assert [(write.effect, write.certain) for write in writes(folder, name="dw.s.log")] == [("replace", False)]
    assert writes(folder) == []


def test_events_alone_give_the_effects(tmp_path):
    events = SHOP / "03-build" / "events.jsonl"
    assert [w.effect for w in writes(events, name="shop.main.stg_customers")] == ["view"]
    assert [(w.effect, w.removes_rows) for w in writes(events, name="shop.main.fct_orders")] == [("update", True)]
    refreshed = tmp_path / "events.jsonl"
    refreshed.write_text(events.read_text().replace('"dbt_runtime"', '"full_refresh": true, "dbt_runtime"'))
    assert [w.effect for w in writes(refreshed, name="shop.main.fct_orders")] == ["replace"]


def test_structured_events_alone_give_the_effects():
    records = derive(documents(*(FLEET / "1-structured").glob("events*"))).records
    assert {"replace", "view"} <= {record.effect for record in records if isinstance(record, Write)}


@pytest.mark.parametrize(("code", "effect"), [("CREATE VIEW", "view"), ("MERGE", "update"), (None, "unknown")])
def test_run_results_alone_go_by_the_warehouses_answer(tmp_path, code, effect):
    path = built(tmp_path, {}) / "run_results.json"
    artifact = json.loads(path.read_text())
    artifact["results"][0] |= {"relation_name": "dw.s.b", "adapter_response": {"code": code}}
    path.write_text(json.dumps(artifact))
    assert [write.effect for write in writes(path)] == [effect]


@pytest.mark.parametrize("sql", ["select x from dw.s.a", "this is no sql"])
def test_a_facet_gives_no_table_a_column_that_it_lacks(tmp_path, sql):
    folder = catalog(target(tmp_path / "t", source("a"), model("b", sql, "source.p.a")), a=["x"])
    output = table("dw.s.b", columnLineage=columns(x=[field("dw.s.a", "ghost")]))
    node = {"dbt_node": {"unique_id": "model.p.b"}, "jobType": {"integration": "DBT", "jobType": "MODEL"}}
    sent = event("COMPLETE", "r", 1, [table("dw.s.a")], [output], job_facets=node, dbt_run={"invocation_id": "t"})
    records = derive(documents(folder, write_events(tmp_path / "e.jsonl", sent))).records
    assert any(isinstance(record, LineageAssertion) for record in records)
    assert not any("field_name='ghost'" in repr(record) for record in records)
    assert any("ghost" in str(r) for r in records if isinstance(r, Disagreement)) == sql.startswith("select")


@pytest.mark.parametrize(("config", "replaces"), [(incremental(), True), ({"materialized": "snapshot"}, None)])
def test_an_incremental_model_takes_the_place_of_a_view(tmp_path, config, replaces):
    [write] = writes(built(tmp_path, config))
    assert (write.effect, write.replaces_view) == ("update", replaces)


@pytest.mark.parametrize(("status", "columns_read"), [(None, {"x", "y"}), ("error", {"x", "y"}), ("success", {"x"})])
def test_a_parent_that_was_not_built_may_have_a_column_that_its_code_has_lost(tmp_path, status, columns_read):
    nodes = model("a", "select 1 as x"), model("b", "select x, y from dw.s.a", "model.p.a")
    statuses = {"model.p.b": "success"} | ({"model.p.a": status} if status else {})
    records = derive(documents(target(tmp_path / "t", *nodes, statuses=statuses))).records
    assert {r.source.field_name for r in records if isinstance(r, LineageAssertion)} - {None} == columns_read
