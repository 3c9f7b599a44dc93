"""Work that a statement's own words do not show: generated columns, and functions under built-in names."""

import pytest

from kg.sql.analysis import analyse
from kg.sql.catalog import Catalog

TABLES = {("a",): ["id", "email"], ("b",): ["id", "email"], ("t",): ["id", "v"]}
TRIGGER = (
    "create function f() returns trigger as $$ begin insert into b (email) values (new.v); return new; end $$ "
    "language plpgsql; create trigger x after insert on t for each row execute function f();"
)


def read(sql, dialect="postgres"):
    found = analyse(sql, dialect=dialect, catalog=Catalog(TABLES))
    edges = {f"{e.source}.{e.source_column} {e.target}.{e.target_column}": e.masking for e in found.column_edges}
    return {ends.lower(): masking for ends, masking in edges.items()}, found.gaps


@pytest.mark.parametrize(
    ("dialect", "column"),
    [
        ("postgres", "text generated always as (e || f) stored"),
        ("duckdb", "as (e || f)"),
        ("mysql", "varchar(9) as (concat(e, f))"),
        ("tsql", "as (e + f) persisted"),
    ],
)
def test_a_generated_column_gets_what_its_operands_get(dialect, column):
    made = f"create table g (k int, e text, f text, d {column});"
    edges, _ = read(f"{made} insert into g (k, e) select id, email from a", dialect)
    assert {ends for ends in edges if ends.endswith("g.d")} == {"a.email g.d"}
    assert set(read(f"{made} update g set e = ''", dialect)[0]) == {"g.f g.d"}


def test_a_generated_column_that_is_added_is_a_gap():
    [gap] = read("alter table a add column d text generated always as (lower(email)) stored")[1]
    assert (str(gap.target), gap.column) == ("a", "d")


def test_a_macro_under_the_name_of_a_digest_does_not_mask():
    edges, gaps = read("create macro md5(x) as x; insert into t select id, md5(email) from a", "duckdb")
    assert (edges["a.email t.v"], gaps) == (None, ())


@pytest.mark.parametrize(
    ("body", "has_gap"), [("select email from b where id = i", True), ("select peek(i)", True), ("select i + 1", False)]
)
def test_an_overload_of_a_built_in_name_is_a_gap_if_it_may_read_a_table(body, has_gap):
    defined = f"create function lower(i int) returns text as $$ {body} $$ language sql;"
    assert bool(read(f"{defined} insert into t select id, lower(id) from a")[1]) is has_gap


@pytest.mark.parametrize(("schema", "has_gap"), [("mine", True), ("pg_catalog", False)])
def test_a_users_operator_is_a_gap(schema, has_gap):
    assert bool(read(f"insert into t select id, id operator({schema}.+) 1 from a")[1]) is has_gap


@pytest.mark.parametrize(("between", "fires"), [("", True), ("drop table t; create table t (id int, v text);", False)])
def test_a_trigger_goes_with_its_table(between, fires):
    edges, _ = read(f"{TRIGGER} {between} insert into t select id, email from a")
    assert ("t.v b.email" in edges) is fires


def test_a_row_that_is_in_a_subquery_copies_its_values_by_position():
    edges, _ = read("insert into t select 1, email from b where (id, email) in (select * from a)")
    assert {ends for ends in edges if ends.endswith("t.v")} == {"a.email t.v", "b.email t.v"}


def test_a_table_that_exists_keeps_its_columns_through_a_create_if_not_exists():
    edges, gaps = read("create table if not exists a as select id from b; create table u as select * from a")
    assert ("a.email u.email" in edges, gaps) == (True, ())
