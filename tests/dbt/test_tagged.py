import pytest

from kg.errors import NotFoundError
from tests.dbt.artifacts import SHOP, model, source, target
from tests.support import Command, columns, feed, field, job, table

PII = {"columns": {"email": {"tags": ["pii"]}}}


def flows(workspace, tag="pii", **options):
    answer = workspace.tagged(tag, **options)
    return {(flow.name.rpartition(".")[2], flow.column): (flow.masked, flow.basis) for flow in answer.flows}


def test_pii_reaches_the_dashboard_masked_and_not_the_revenue(shop):
    answer = Command(shop).json("tagged", "pii")
    assert [(flow["name"], flow["column"], flow["masked"], flow["basis"]) for flow in answer["flows"]] == [
        (f"shop.main.{name}", "email_hash", True, "evidenced")
        for name in ("customer_ltv", "customers", "stg_customers")
    ]
    assert [exposure["name"] for exposure in answer["exposures"]] == ["sales_dashboard"]
    assert "sales_dashboard" in Command(shop)("tagged", "pii").stdout


@pytest.mark.parametrize("tag", ["PII", "Restricted", "classification=restricted"])
def test_a_tag_is_found_by_name_or_value_in_any_case(shop, tag):
    assert flows(shop, tag) == flows(shop)


def test_intent_is_followed_only_when_asked(store):
    store.ingest(SHOP / "02-docs")
    assert flows(store) == {}
    assert flows(store, intended=True)["customer_ltv", "email_hash"] == (False, "intended")


def test_one_plain_path_unmasks_and_steering_carries_nothing(store, tmp_path):
    hashed = model("b", "select md5(email) as h, email as e, 1 as n from dw.s.a where email > ''", "source.p.a")
    joined = model("c", "select h || e as both, h, case when e > '' then 1 end as flag from dw.s.b", "model.p.b")
    counted = model("d", "select count(*) as n from dw.s.a", "source.p.a")
    store.ingest(target(tmp_path / "t", source("a", **PII), hashed, joined, counted))
    masked = {place: masked for place, (masked, _) in flows(store).items()}
    assert masked == {("b", "h"): True, ("b", "e"): False, ("c", "both"): False, ("c", "h"): True}


def test_a_tagged_hash_with_a_plain_ingredient_is_not_masked(store, tmp_path):
    mixed = model("b", "select md5(email) || phone as email from dw.s.a", "source.p.a", **PII)
    store.ingest(target(tmp_path / "t", source("a", **PII), mixed))
    assert flows(store) == {("b", "email"): (False, "evidenced")}


def test_values_may_pass_where_columns_are_not_known(store, tmp_path):
    nodes = model("b", "select * from dw.s.a", "source.p.a"), model("c", "select x from dw.s.b", "model.p.b")
    store.ingest(target(tmp_path / "t", source("a", **PII), *nodes))
    assert flows(store)["b", None] == (False, "possible")
    assert ("dw.s.a", "unparsed-code") in {(gap.at.name, gap.cause) for gap in store.tagged("pii").gaps}


def test_a_tag_that_is_denied_or_taken_off_finds_nothing(store, tmp_path):
    store.ingest(target(tmp_path / "one", source("a", **PII), model("b", "select 1 as x")))
    assert store.tagged("pii").tagged
    denied = source("a", columns={"email": {"meta": {"pii": False}}})
    store.ingest(target(tmp_path / "two", denied, model("b", "select 1 as x"), day=1))
    with pytest.raises(NotFoundError):
        store.tagged("pii")


def test_a_whole_dataset_tagged_by_an_event_flows_along_untyped_edges_in_time_order(store):
    tagged = table("a", tags={"tags": [{"key": "classification", "value": "PII"}]})
    feed(
        store,
        job("late", 10, [tagged], [table("b", columnLineage=columns(y=[field("a", "x")]))]),
        job("early", 0, ["b"], [table("c", columnLineage=columns(z=[field("b", "y")]))]),
    )
    assert flows(store) == {("b", "y"): (False, "evidenced"), ("c", "z"): (False, "possible")}
