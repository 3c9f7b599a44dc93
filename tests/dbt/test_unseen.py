"""What dbt runs beside a model's compiled SQL gives an edge or a gap, and so keeps a perimeter from a false no."""

import json

import pytest

import kg
from tests.dbt.artifacts import catalog, documents, field_edges, model, source, target

PEOPLE, SALES = "source.p.people", "source.p.sales"
TAGGED = {"columns": {name: {"name": name, "tags": [tag]} for name, tag in (("email", "pii"), ("born", "age"))}}
ALL = "select id, email, born, town from dw.s.people"
MACROS = {
    "values_of": ("{{ return(run_query('select distinct ' ~ column ~ ' from ' ~ table)) }}", ["macro.dbt.run_query"]),
    "flags": ("{% for value in values_of(table, column) %} '{{ value }}', {% endfor %}", ["macro.p.values_of"]),
    "star": ("{{ adapter.get_columns_in_relation(table) }}", ["macro.dbt.run_query"]),
    "grant": ("{% call statement() %} grant select, update on {{ this }} to bi {% endcall %}", []),
    "enrich": ("{% do run_query('update dw.s.plain set n = email from dw.s.people') %}", []),
}


def merged(name, kind="model", **config):
    config = {"materialized": "incremental" if kind == "model" else kind, **config}
    return model(name, ALL, PEOPLE, kind=kind, config=config) | reader(name, "town", kind)


def reader(name, column, kind="model"):
    query = f"select {column} from dw.s.{name}"
    return model(f"{name}_{column}", query, f"{kind}.p.{name}", config={"materialized": "table"})


def templated(name, macro, *depends, kind="model", sql="select id, '' as n from dw.s.sales", **config):
    needs = {"nodes": [SALES, *depends], "macros": [f"macro.p.{macro}"]}
    code = sql if config.keys() - {"materialized"} else f"{{{{ {macro}() }}}}"
    return model(name, sql, kind=kind, raw_code=code, depends_on=needs, config={"materialized": "table", **config})


def built(folder, *nodes):
    macros = {f"macro.p.{n}": {"macro_sql": t, "depends_on": {"macros": calls}} for n, (t, calls) in MACROS.items()}
    macros["macro.dbt.run_query"] = {"macro_sql": "{% call statement('x') %}{{ sql }}{% endcall %}"}
    plain = model("plain", "select id, '' as n from dw.s.sales", SALES, config={"materialized": "table"})
    made = target(folder / "build", source("people", **TAGGED), source("sales"), plain, *nodes, macros=macros)
    results = json.loads((made / "run_results.json").read_text())
    for minute, result in enumerate(results["results"]):
        times = {"started_at": f"2026-03-01T11:{minute:02}:00Z", "completed_at": f"2026-03-01T11:{minute:02}:30Z"}
        result["timing"] = [{"name": "execute", **times}]
    (made / "run_results.json").write_text(json.dumps(results))
    catalog(made, people=["id", "email", "born", "town"], sales=["id"])
    closes = {"pipelines": ["dbt-run-p"], "from": "2026-01-01", "starts_empty": True}
    known = {"id": "risk", "revision": 1, "systems": ["db"], "granularity": ["dataset", "field"], "world": "closed"}
    signed = {"closes": closes, "agent": "Steward", "date": "2026-03-02"}
    (folder / "risk.yaml").write_text(json.dumps({"perimeters": [known | signed]}))
    store = kg.open(folder / "store")
    assert not store.ingest(made, folder / "risk.yaml", namespace="db").rejected
    return store


def verdict(store, name, column="email"):
    return store.depends(f"dw.s.{name}", "dw.s.people", source_column=column, perimeter="risk").verdict


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    header = "create temp table seen as select email from dw.s.people;"
    return built(
        tmp_path_factory.mktemp("unseen"),
        merged("by_email", unique_key="email"),
        merged("by_expression", unique_key=["id", "coalesce(EMAIL, 'hunter2')"], incremental_strategy="merge"),
        merged("by_id", unique_key="id"),
        merged("appended", unique_key="email", incremental_strategy="append"),
        merged("refreshed", unique_key="email", full_refresh=True),
        merged("overwritten", partition_by={"field": "email"}, incremental_strategy="insert_overwrite"),
        merged("checked", "snapshot", unique_key="id", strategy="check", check_cols="all"),
        merged("timed", "snapshot", unique_key="id", strategy="timestamp", updated_at="born"),
        reader("timed", "dbt_valid_from", "snapshot"),
        templated("baked", "flags", PEOPLE),
        templated("starred", "star", PEOPLE),
        templated("inlined", "flags", PEOPLE, materialized="ephemeral"),
        model("outer", "select '' as n from dw.s.sales", "model.p.inlined", config={"materialized": "table"}),
        templated("granted", "grant", **{"post-hook": ["{{ grant() }}", "delete from {{ this }} where {{ x }}"]}),
        model("headed", "select email from seen", config={"materialized": "table", "sql_header": header}),
        templated("p-on-run-end-0", "grant", kind="operation", sql="\n  \n"),
        templated("p-on-run-end-1", "star", kind="operation", sql=""),
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"{name}_town", "yes") for name in ("by_email", "by_expression", "overwritten", "checked")),
        *((f"{name}_town", "no") for name in ("by_id", "appended", "refreshed", "timed")),
        *((name, "unknown") for name in ("baked", "outer", "granted")),
        ("starred", "no"),
        ("plain", "no"),
        ("headed", "yes"),
    ],
)
def test_keys_macros_and_headers(project, name, expected):
    assert verdict(project, name) == expected


def test_a_snapshots_own_columns_carry_the_tag_of_its_time(project):
    flows = {(flow.name, flow.column): flow.masked for flow in project.tagged("age").flows}
    assert (flows["dw.s.timed_dbt_valid_from", "dbt_valid_from"], flows["dw.s.timed", "dbt_scd_id"]) == (False, True)


def test_a_tag_may_reach_a_model_whose_macro_read_it(project):
    assert project.tagged("pii", deny="dw.s.baked").denied[0].failed


def test_a_literal_in_a_key_is_not_stored(project):
    assert "hunter2" not in str([document.body for document in documents(project.path.parent / "build")])


@pytest.mark.parametrize(
    "writer",
    [
        templated("later", "enrich", **{"post-hook": ["{{ enrich() }}"]}),
        templated("later", "enrich"),
        templated("p-on-run-end-0", "enrich", kind="operation", sql="\n"),
    ],
    ids=["hook", "model", "project hook"],
)
def test_a_macro_that_writes_may_have_written_any_table(tmp_path, writer):
    assert verdict(built(tmp_path, writer), "plain") == "unknown"


@pytest.mark.parametrize(("config", "is_copied"), [({}, True), ({"on_schema_change": "sync_all_columns"}, False)])
def test_a_star_copies_a_column_that_an_incremental_models_query_has_dropped(store, tmp_path, config, is_copied):
    kept = model("kept", "select id from dw.s.people", PEOPLE, config={"materialized": "incremental", **config})
    made = target(tmp_path / "build", source("people"), kept, reader("kept", "*"))
    store.ingest(catalog(made, people=["id", "email"], kept=["id", "email"]))
    assert any(source == "dw.s.kept.email" for source, _ in field_edges(store)) is is_copied
