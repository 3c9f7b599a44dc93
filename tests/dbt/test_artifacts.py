import json
import random

import pytest

from kg.model.assertions import CaptureGap, LineageAssertion
from kg.sources.registry import derive
from tests.dbt.artifacts import SHOP, catalog, documents, field_edges, model, source, target
from tests.support import Command, pairs, stored_bytes

COPY = (source("a"), model("b", "select * from dw.s.a", "source.p.a"))


def derived(*paths):
    records = derive(documents(*paths)).records
    edges = {
        tuple(".".join(filter(None, [end.dataset.name, end.field_name])) for end in (r.source, r.target))
        for r in records
        if isinstance(r, LineageAssertion)
    }
    return edges, {record.reason for record in records if isinstance(record, CaptureGap)}


def test_diff_shows_an_edit_to_a_macro_that_a_macro_calls(store, tmp_path):
    node = model("b", "select 1 as x", depends_on={"macros": ["macro.p.outer"]}, checksum={"checksum": "same"})
    for name, text in (("one", "2"), ("two", "3")):
        outer = {"macro_sql": "{{ inner() }}", "depends_on": {"macros": ["macro.p.inner"]}}
        macros = {"macro.p.outer": outer, "macro.p.inner": {"macro_sql": text}}
        store.ingest(target(tmp_path / name, node, model("c", "select 1 as x"), macros=macros))
    assert [d.part for d in store.diff("one", "two").differences if d.item == "logic"] == ["model.p.b (template)"]
    assert "model.p.b (template)" in Command(store)("diff", "one", "two").stdout


def test_only_the_compiled_sql_differs_between_a_first_and_an_incremental_build(shop):
    first, second = (run.id for run in shop.runs().runs[:2])
    assert [d.part for d in shop.diff(first, second).differences if d.item == "logic"] == ["model.shop.fct_orders"]


def test_a_late_catalog_fills_a_gap_and_a_distant_one_does_not(store, tmp_path):
    store.ingest(target(tmp_path / "build", *COPY), catalog(tmp_path / "distant", day=20, a=["x", "later"]))
    assert field_edges(store) == []
    assert "unparsed-code" in {gap.cause for gap in store.trace("dw.s.b").gaps}
    store.ingest(catalog(tmp_path / "docs", day=1, a=["x"]))
    assert field_edges(store) == [("dw.s.a.x", "dw.s.b.x")]
    assert "unparsed-code" not in {gap.cause for gap in store.trace("dw.s.b").gaps}


def test_a_daily_ingest_leaves_old_runs_alone(store, tmp_path, monkeypatch):
    for day in (0, 5):
        store.ingest(catalog(target(tmp_path / f"d{day}", *COPY, day=day), day, a=["x"]))
    seen = set()

    def watched(family, context):
        seen.update(document.body["invocation"] for document in family)
        return derive(family, context)

    monkeypatch.setattr("kg.write.writer.derive", watched)
    store.ingest(catalog(target(tmp_path / "d10", *COPY, day=10), 10, a=["x"]))
    assert seen == {"d10"}


def test_only_sql_that_succeeded_shows_that_a_column_exists(tmp_path):
    readers = model("c", "select x from dw.s.b", "model.p.b"), model("d", "select typo from dw.s.b", "model.p.b")
    statuses = {"model.p.b": "success", "model.p.c": "success", "model.p.d": "error"}
    edges, _ = derived(target(tmp_path, *COPY, *readers, statuses=statuses))
    assert {edge for edge in edges if edge[0].startswith("dw.s.a.")} == {("dw.s.a.x", "dw.s.b.x")}


def test_an_incremental_model_knows_its_own_columns(tmp_path):
    sql = "with t as (select id from dw.s.a) select id from t where id > (select max(id) from dw.s.b)"
    edges, gaps = derived(target(tmp_path, source("a"), model("b", sql, "source.p.a")))
    assert (("dw.s.b.id", "dw.s.b") in edges, gaps) == (True, set())


@pytest.mark.parametrize(
    ("adapter", "relation", "columns"),
    [("snowflake", "dw.s.{}", "XY"), ("bigquery", "`dw`.`s`.`{}`", "xy"), ("sqlserver", "[dw].[s].[{}]", "xy")],
)
def test_names_lose_their_quotes_in_every_adapter(tmp_path, adapter, relation, columns):
    a, b = relation.format("a"), relation.format("b")
    nodes = source("a", relation_name=a), model("b", f"select x as y from {a}", "source.p.a", relation_name=b)
    edges, _ = derived(target(tmp_path, *nodes, adapter=adapter))
    assert edges == {("dw.s.a", "dw.s.b"), (f"dw.s.a.{columns[0]}", f"dw.s.b.{columns[1]}")}


def test_hooks_are_rendered_where_that_is_certain_and_else_are_gaps(tmp_path):
    hooks = [
        {"sql": "insert into s.log (x, run) select x, '{{ invocation_id }}' from {{ this }}"},
        {"sql": "insert into s.log (y) select x from {{ source('raw', 'a') }}"},
        {"sql": "{{ audit(this) }}"},
    ]
    edges, gaps = derived(target(tmp_path, source("a"), model("b", "select 1 as x", config={"post-hook": hooks})))
    assert {("dw.s.b.x", "dw.s.log.x"), ("dw.s.a.x", "dw.s.log.y")} <= edges
    assert "a hook is a template that only dbt can render" in gaps


def test_sql_that_cannot_be_read_leaves_the_dependency_declared(store, tmp_path):
    store.ingest(target(tmp_path / "t", source("a"), model("b", "selec nonsense (", "source.p.a")))
    assert pairs(store.edges().edges, "capture_method") == [("dw.s.a", "dw.s.b", "declared")]
    assert "unparsed-code" in {gap.cause for gap in store.trace("dw.s.b").gaps}


def test_a_clone_did_not_run_the_models_sql(tmp_path):
    assert derived(target(tmp_path, *COPY, args={"which": "clone"}))[0] == set()


def test_a_retry_follows_only_a_run_that_left_its_nodes_unfinished(store, tmp_path):
    nodes, retry = (model("b", "select 1 as x"), model("c", "select 1 as x")), {"invocation_command": "dbt retry"}
    store.ingest(target(tmp_path / "retry", *nodes, day=2, statuses={"model.p.b": "success"}, args=retry))
    store.ingest(target(tmp_path / "other", *nodes, day=1, statuses={"model.p.b": "success", "model.p.c": "error"}))
    assert store.runs("retry").runs[0].predecessor is None
    store.ingest(target(tmp_path / "failed", *nodes, statuses={"model.p.b": "error", "model.p.c": "success"}))
    assert store.runs("retry").runs[0].predecessor == "failed"


def test_the_namespace_is_the_events_else_the_option_else_the_adapter(store, tmp_path):
    def namespaces():
        return {dataset.namespace for dataset in store.datasets().datasets}

    store.ingest(SHOP / "02-docs")
    assert namespaces() == {"duckdb"}
    store.ingest(SHOP / "05-retry", namespace="ignored")
    assert namespaces() == {"duckdb://shop.duckdb"}
    store.ingest(target(tmp_path / "t", *COPY), namespace="given")
    assert namespaces() == {"duckdb://shop.duckdb", "given"}


def test_a_target_folder_is_read_once_and_a_newer_version_is_tried(store, tmp_path):
    folder = target(tmp_path / "target", *COPY, version=13)
    (folder / "run" / "p").mkdir(parents=True)
    (folder / "run" / "p" / "b.sql").write_text("create table b__dbt_tmp as select * from a")
    (folder / "sources.json").write_text((folder / "manifest.json").read_text().replace("manifest/v13", "sources/v3"))
    result = store.ingest(folder)
    assert (result.accepted, len(result.skipped)) == (2, 2)
    assert "dbt-unknown-version" in {finding.rule for finding in result.findings}
    assert pairs(store.edges().edges) == [("dw.s.a", "dw.s.b")]


def test_a_tombstone_erases_the_sql_that_only_its_edge_needed(store, tmp_path):
    store.ingest(
        target(tmp_path / "t", source("a"), model("b", "select count(*) as n from dw.s.a telltale", "source.p.a"))
    )
    [edge] = store.edges().edges
    assert b"telltale" in stored_bytes(store)
    store.tombstone(edge.id, agent="privacy")
    assert not store.edges().edges
    assert b"telltale" not in stored_bytes(store)


def test_a_cut_artifact_is_refused(run, tmp_path):
    (tmp_path / "manifest.json").write_text((SHOP / "01-build" / "manifest.json").read_text()[:5000])
    result = run("ingest", tmp_path / "manifest.json")
    assert (result.exit_code, "not valid JSON" in result.output) == (1, True)


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_artifact_is_refused_or_read_and_never_raises(tmp_path, seed):
    chance = random.Random(seed)
    for path in (*SHOP.glob("05-retry/*.json"), SHOP / "06-docs" / "catalog.json"):
        artifact = json.loads(path.read_text())
        for holder, key in chance.sample(list(_places(artifact)), 6):
            holder[key] = chance.choice([None, None, "", "\ud800", -1, [], {}, [None], "x.y"])
        (tmp_path / path.name).write_text(json.dumps(artifact))
    found = documents(tmp_path)
    assert derive(found).records or len(found) < 3
