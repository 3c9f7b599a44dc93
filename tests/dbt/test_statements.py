"""Telling a model's query from its hooks, among the statements that dbt sent."""

import gzip
import json

import pytest

from kg.sources.dbt import statements
from tests.dbt.artifacts import FLEET


@pytest.mark.parametrize(
    ("sql", "query"),
    [
        ('create table "dw"."s"."orders__dbt_tmp" as (select 1 as a);', "select 1 as a"),
        ("create or replace transient table dw.s.ORDERS as (select ')' as a)", "select ')' as a"),
        ("create or replace table `my-project`.`s`.`orders` options(a='') as select 1", "select 1"),
        ("create table my-project.s.orders as select 1", "select 1"),
        ("create table `my-project.s.orders` as select 1", "select 1"),
        ("create view [dw].[my schema].[orders] as select 1", "select 1"),
        ("create table #orders as select 1", "select 1"),
        ("create table view.orders as select 1", "select 1"),
        ("create table s . orders (a int) as (select a[b[1]] as a)", "select a[b[1]] as a"),
        ("create view orders as (select 1) with no schema binding", "select 1"),
        ("create view orders as (select 1) union (select 2)", "(select 1) union (select 2)"),
        ("create table other as select 1", None),
        ("create table orders (a int)", None),
        ("create", None),
    ],
)
def test_the_query_is_taken_out_of_its_create(sql, query):
    assert statements.model_query([sql], "orders", snapshot=False) == query


@pytest.mark.parametrize("wrapped", ["with snapshot_query as (select 1) select 2", "select *, 2 from (select 1) q"])
def test_a_snapshots_query_is_taken_out_of_dbts_own(wrapped):
    assert statements.model_query([f"create table t as ({wrapped})"], "t", snapshot=True) == "select 1"


def test_hooks_are_what_moves_data_apart_from_the_build():
    hooks = ["insert into audit select 1", "call refresh()", "delete from orders where a"]
    own = ["begin", "create table orders as select 1", "alter table orders__dbt_tmp rename to orders", "grant a to b"]
    assert statements.hooks([*own, *hooks], "orders") == hooks


def test_names_that_sql_reads_keep_their_spelling():
    sql = "select 'from a.b.c' from \"Dw\".s.Orders o"
    assert next(statements.relations_read(sql)) == ["Dw", "s", "Orders"]
    assert list(statements.relations_read("select 1 from `p-1.s.t` t, x")) == [["p-1", "s", "t"]]


def test_a_models_statements_can_arrive_without_the_models_own_events(store, tmp_path):
    folder = FLEET / "1-structured"
    lines = gzip.decompress((folder / "events.jsonl.gz").read_bytes()).decode().splitlines()
    names = [json.loads(line)["job"]["name"] for line in lines]
    kept = [line for line, name in zip(lines, names, strict=True) if ".sql." in name or name.startswith("dbt-run-")]
    (tmp_path / "events.jsonl").write_text("\n".join(kept))
    store.ingest(tmp_path / "events.jsonl", folder / "manifest.json.gz")
    assert [run.pipeline for run in store.runs().runs] == ["dbt-run-fleet"]
