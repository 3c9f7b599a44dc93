"""The part of a script that an edge was read from is quoted word for word, or not at all."""

import pytest

from kg.model.codes import Subtype
from kg.sql.excerpts import Wanted, excerpt, with_blanks_shown


def quoted(sql, column="y", source="x", subtype="transformation", dialect="postgres"):
    found = excerpt(sql, dialect, Wanted("db.s.t", column, source, Subtype(subtype)), query_is_target=True)
    return found and [f"{quote.within}: {quote.text}" if quote.within else quote.text for quote in found.quotes]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select z, DATEADD(day,1,\n  x) y from a", ["DATEADD(day,1, x) y"]),
        ("select x is distinct from z as y from a", ["x is distinct from z as y"]),
        ('select distinct on (k) x + 1 as "Y" from a', ['x + 1 as "Y"']),
        (
            "with c as (select x * 2 as h, x + 9 as y from a) select sum(h) as y from c",
            ["sum(h) as y", "c: x * 2 as h"],
        ),
        ("with c as (select x * 2 as y from a), d as (select * from c) select * from d", ["c: x * 2 as y"]),
        ("with c as (select -x as y from a), d as (select +x as y from a) select d.y from c, d", ["d: +x as y"]),
        ("with c(y, z) as (select -x, +x from a) select y from c", ["c: -x"]),
        ("select q.h as y from (select abs(x) h from a) as q", ["q.h as y", "q: abs(x) h"]),
        ("select 0 as k, -x as y from a union all select x + 1 as y, x + 2 from b", ["-x as y", "x + 2"]),
        ("select (select max(x) from b) as y from a", ["(select max(x) from b) as y", "max(x)"]),
        ("insert into s.t (z, y) select x + 1 as y, x + 2 from a", ["x + 2"]),
        ("create table t (y, z) as select x + 1, x + 2 as y from a", ["x + 1"]),
        ("insert into other (y) select -x from a; insert into t (y) select +x from a", ["+x"]),
        ("insert into r.t (y) select -x from a; insert into s.t (y) select +x from a", ["+x"]),
        ("create temp table w as select x * 2 as y from a; insert into t (y) select y from w", ["w: x * 2 as y"]),
        ("create table t__dbt_tmp as (select -x as y from a)", ["-x as y"]),
    ],
)
def test_a_column_is_followed_through_the_querys_own_steps(sql, expected):
    assert quoted(sql) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "insert into t select x + 1 as z, x + 2 as y from a",
        "update t set y = x + 1 where k = 2",
        "select -x as y from a union all select * from b",
        "select * replace (x + 1 as y) from a",
        "insert into t (y) select -x from a on conflict (k) do update set y = 0",
    ],
)
def test_where_the_item_is_not_certain_the_whole_statement_is_given(sql):
    assert quoted(sql) == [sql]


def test_a_copy_of_what_was_computed_elsewhere_is_not_passed_off_as_the_formula():
    sql = "insert into t (x) select x from filled_earlier"
    assert quoted(sql, "x") == [sql]
    assert quoted(sql, "x", subtype="identity") == ["x"]


@pytest.mark.parametrize(
    ("subtype", "expected"),
    [("join", ["left join b on b.k = c.h"]), ("group-by", ["group by 2"]), ("sort", ["order by h desc"])],
)
def test_an_edge_that_steers_rows_gets_its_clause(subtype, expected):
    sql = (
        "delete from t where z = 1; with c as (select x as h, z from a group by 1 + z) "
        "select z, h from c left join b on b.k = c.h join e on e.z = c.z where z > 0 group by 2 order by h desc"
    )
    assert quoted(sql, None, subtype=subtype) == expected


@pytest.mark.parametrize("sql", ["", "insert into", "with c as", "update u set y = x", "create (", "select , from"])
def test_sql_that_does_not_give_the_column_gives_nothing(sql):
    assert quoted(sql) is None


def test_a_value_that_was_not_kept_is_not_shown_as_a_value():
    sql = "update t set y = y + 9.9, s = '' where k = $9 and password = 0 group by 1"
    shown = "update t set y = y + …, s = '…' where k = $9 and password = … group by 1"
    assert with_blanks_shown(sql, "postgres", numbers=True) == shown
    assert with_blanks_shown("y + 9", "postgres", numbers=False) == "y + 9"
