"""Which edits of a query count as a change, and of what. DuckDB says whether the rows really differ."""

import duckdb
import pytest

import kg
from tests.dbt.artifacts import catalog, model, source, target

SETUP = """
attach ':memory:' as dw; create schema dw.s;
create table dw.s.a as from (values (1, 10, 'x'), (2, 20, 'y'), (2, 20, 'y'), (3, null, 'x'), (5, 10, 'X')) t(id, n, s);
create table dw.s.b as from (values (1, 7), (2, 8), (4, 9)) t(id, k);
"""
A, B = "dw.s.a", "dw.s.b"
ROWS = None
EDITS = [
    (f"select id, n + 1 as m from {A}", 'SELECT t.ID, (t.n + 1) m /* note */ FROM "dw"."s"."a" AS t', set()),
    (
        f"select id, n from {A}",
        f"with one as (select * from {A}), two as (select id, n from one) select * from two",
        set(),
    ),
    (f"select s, sum(n) as t from {A} group by s", f"select s, sum(n) as t from {A} group by 1", set()),
    (
        f"select s, k from {A} x inner join {B} y on x.id = y.id",
        f"select a.s, b.k from {A} join {B} on a.id = b.id",
        set(),
    ),
    (
        f"select sum(n) over (order by id rows unbounded preceding) as m, trim(leading 'x' from s) as t from {A}",
        f"select SUM(n) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) m, TRIM(LEADING 'x' FROM s) t from {A}",
        set(),
    ),
    ("""select '{"k": 1}' ->> 'k' as m""", """select '{"k": 1}' ->> 'K' as m""", {"m"}),
    (f"select id from {A} where n != 1", f"select id from {A} where n <> 1", set()),
    (f"select id, n + 1 as m from {A}", f"select id, n + 2 as m from {A}", {"m"}),
    (f"select id, (n + 1) * 2 as m from {A}", f"select id, n + 1 * 2 as m from {A}", {"m"}),
    (f"select id, s || 'a' as m from {A}", f"select id, s || 'A' as m from {A}", {"m"}),
    (f"select id as x, n as y from {A}", f"select n as x, id as y from {A}", {"x", "y"}),
    (f"select id from {A} where s = 'x'", f"select id from {A} where s = 'X'", {ROWS}),
    (f"select id from {A}", f"select distinct id from {A}", {ROWS}),
    (f"select id from {A} order by id limit 1", f"select id from {A} order by id desc limit 1", {ROWS}),
    (f"select s from {A} join {B} using (id)", f"select s from {A} left join {B} using (id)", {ROWS}),
    (f"select id from {A} union all select id from {B}", f"select id from {A} union select id from {B}", {ROWS}),
    (f"select id from {A} union all select id from {B}", f"select id from {A} union all select k from {B}", {"id"}),
    (f"select id from {A} except select id from {B}", f"select id from {A} except select k from {B}", {ROWS, "id"}),
    (f"select x.id from {A} x join {A} y on x.n < y.n", f"select y.id from {A} x join {A} y on x.n < y.n", {"id"}),
    (
        f"with c as (select id, n * 2 as m from {A}) select id, m from c",
        f"with c as (select id, n * 3 as m from {A}) select id, m from c",
        {"m"},
    ),
    (
        f"select coalesce(y.k, 0) as k from {A} x left join {B} y on x.id = y.id",
        f"select y.k from {A} x left join (select id, coalesce(k, 0) as k from {B}) y on x.id = y.id",
        {"k"},
    ),
    (
        f"select id, count(*) over () as c from {A} where id > 1",
        f"select * from (select id, count(*) over () as c from {A}) where id > 1",
        {"c"},
    ),
    (
        f"select id, (select max(y.n) from {A} y where y.id = x.id) as m from {A} x",
        f"select id, (select max(y.n) from {A} y where y.id = y.id) as m from {A} x",
        {"m"},
    ),
    (
        f"select id from {A} where id in (select id from {B} where k > 7)",
        f"select id from {A} where id in (select id from {B} where k > 6)",
        {ROWS},
    ),
    (f"select * replace (n + 1 as n) from {A}", f"select * replace (n + 2 as n) from {A}", {"n"}),
    (f"select id, unnest([1, 2]) as u from {A}", f"select id, unnest([1, 2, 3]) as u from {A}", {ROWS, "u"}),
    (f"select id, {{'p': n}} as o from {A}", f"select id, {{'q': n}} as o from {A}", {"o"}),
    (f"select id, cast(n as int) / 3 as m from {A}", f"select id, cast(n as int) // 3 as m from {A}", {"m"}),
    (
        "with recursive r(i) as (select 1 union all select i + 1 from r where i < 3) select i from r",
        "with recursive r(i) as (select 1 union all select i + 1 from r where i < 4) select i from r",
        {ROWS},
    ),
]


@pytest.fixture(scope="module")
def engine():
    with duckdb.connect() as connection:
        yield connection.execute(SETUP)


@pytest.mark.parametrize(("before", "after", "changed"), EDITS)
def test_an_edit_changes_what_the_engine_says_it_does(engine, tmp_path, before, after, changed):
    rows = [sorted(map(repr, engine.execute(sql).fetchall())) for sql in (before, after)]
    assert (rows[0] != rows[1]) == bool(changed)
    for name, sql in (("base", before), ("head", after)):
        nodes = source("a"), source("b"), model("m", sql, "source.p.a", "source.p.b")
        catalog(target(tmp_path / name, *nodes, adapter="duckdb"), a=["id", "n", "s"], b=["id", "k"])
    result = kg.open(tmp_path / "none").check(tmp_path / "head", base=tmp_path / "base")
    assert {(change.kind, change.at.column) for change in result.changes} == {("logic-changed", c) for c in changed}
    assert not result.gaps
